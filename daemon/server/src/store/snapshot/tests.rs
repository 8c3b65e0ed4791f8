//! A state that leaves its settled tasks to snapshots must answer as one that has them all in memory.

use std::sync::Arc;

use devrag_engine::{Action, Actor, Command, Decision, Facet, State, decide};
use devrag_proto::methods::TaskList;
use devrag_proto::{Edge, Kind, Role, Spec, TaskId, Time};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::SnapshotFile;
use crate::store::{FILE, Stamp, Store, replay};

const WORDS: [&str; 7] = ["Login", "logout", "a.b-c", "修复登录", "ÉCOLE", "say \"or\"", "x"];

struct World {
    folder: TempDir,
    store: Store,
    file: Arc<SnapshotFile>,
    plain: State,
    lean: State,
}

impl World {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(FILE);
        Store::create(&path).unwrap();
        let (store, file) = (Store::open(&path).unwrap(), SnapshotFile::beside(&path));
        Stamp::of(&path).unwrap().save(&path);
        Self { folder, store, file, plain: State::default(), lean: State::default() }
    }

    fn act(&mut self, command: Command) {
        let [plain, lean] = [&self.plain, &self.lean]
            .map(|state| decide(state, &Actor::new("ada", Role::Human), command.clone(), Time::default()).ok());
        let events = |decision: &Option<Decision>| decision.as_ref().map(|decision| decision.events.clone());
        assert_eq!(events(&plain), events(&lean));
        if let Some((plain, lean)) = plain.zip(lean) {
            self.store.append(plain.events.iter(), &[]).unwrap();
            (self.plain, self.lean) = (plain.state, lean.state);
        }
    }

    fn finished(count: u32) -> Self {
        let mut world = Self::new();
        for number in 1..=count {
            world.act(create(WORDS[number as usize % WORDS.len()], Kind::Task, None, Vec::new()));
            world.act(take(TaskId(number), Edge::Close));
        }
        world.lean = world.lean.with_snapshot(world.file.write(&world.lean).unwrap(), &world.lean);
        world
    }

    fn reopened(&self) -> State {
        replay(&self.store, SnapshotFile::beside(self.store.path()).load(&self.store), None).unwrap()
    }

    fn edit_snapshot(&self, sql: &str) {
        rusqlite::Connection::open(self.folder.path().join("snapshot.db")).unwrap().execute_batch(sql).unwrap();
    }
}

fn create(title: &str, kind: Kind, parent: Option<TaskId>, needs: Vec<TaskId>) -> Command {
    Command::Create { spec: Spec { kind, ..Spec::titled(title.parse().unwrap()) }, parent, needs }
}

fn take(id: TaskId, edge: Edge) -> Command {
    Command::On(id, Action::Take { edge, reason: Some("why".into()), lease: None })
}

fn any_command() -> impl Strategy<Value = Command> {
    let id = || (1..9u32).prop_map(TaskId);
    let update = |(id, mut params): (TaskId, Value)| {
        params["id"] = json!(id);
        Command::On(id, Action::Update(serde_json::from_value(params).unwrap()))
    };
    let params = prop_oneof![
        select(&WORDS[..]).prop_map(|word| json!({"body": word})),
        (0..3u8).prop_map(|priority| json!({"priority": priority})),
        Just(json!({"add_labels": ["red"]})),
        id().prop_map(|need| json!({"add_needs": [need]})),
        id().prop_map(|need| json!({"remove_needs": [need], "no_parent": true})),
    ];
    let new = (select(&WORDS[..]), select(vec![Kind::Task, Kind::Epic]), proptest::option::of(id()));
    prop_oneof![
        2 => new.prop_map(|(title, kind, parent)| create(title, kind, parent, Vec::new())),
        5 => (id(), select(vec![Edge::Close, Edge::Cancel, Edge::Reopen])).prop_map(|(id, edge)| take(id, edge)),
        4 => (id(), params).prop_map(update),
        1 => id().prop_map(|id| Command::On(id, Action::Assign(Some("w1".into())))),
    ]
}

fn answers(state: &State) -> Value {
    let filters = [
        json!({}),
        json!({"limit": 2}),
        json!({"status": "done", "limit": 1}),
        json!({"label": "red"}),
        json!({"label": "red", "status": "cancelled"}),
        json!({"assignee": "w1", "limit": 1}),
        json!({"ready": true}),
        json!({"parent": "T-1"}),
    ];
    let searches = ["", "LOG", "gou", "B-C", "登录", "复登录", "école x", "\"or\"", "absent", "3"];
    let list = |filter: &Value, search: &str| {
        let query = TaskList { search: Some(search.into()), ..serde_json::from_value(filter.clone()).unwrap() };
        json!(state.list(&query).ok())
    };
    let lists: Vec<_> = filters.iter().flat_map(|filter| searches.map(|search| list(filter, search))).collect();
    json!([lists, state.having(&Facet::Stranded).map(|record| record.id).collect::<Vec<_>>()])
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn snapshots_change_no_answer(rounds in proptest::collection::vec(proptest::collection::vec(any_command(), 20), 5)) {
        let mut world = World::finished(2);
        let first = (world.plain.clone(), world.lean.clone());
        for commands in rounds {
            // The writer goes on while a snapshot is written.
            let (before, during) = commands.split_at(15);
            before.iter().for_each(|command| world.act(command.clone()));
            let (taken, plain) = (world.lean.clone(), world.plain.clone());
            let snapshot = world.file.write(&taken).unwrap();
            during.iter().for_each(|command| world.act(command.clone()));
            world.lean = world.lean.with_snapshot(snapshot, &taken);

            prop_assert_eq!(world.file.check(&plain), Ok(()));
            prop_assert_eq!(answers(&world.lean), answers(&world.plain));
            let reopened = world.reopened();
            prop_assert!(world.lean == world.plain && reopened == world.plain && reopened.snapshot_seq() == taken.seq());
        }
        prop_assert_eq!(answers(&first.1), answers(&first.0));
        prop_assert!(!world.file.is_discarded());
    }
}

#[test]
fn rows_that_nobody_can_read_any_more_are_removed() {
    let mut world = World::finished(1);
    for _ in 0..5 {
        world.act(Command::On(TaskId(1), Action::Comment("More".into())));
        world.lean = world.lean.with_snapshot(world.file.write(&world.lean).unwrap(), &world.lean);
    }
    let db = rusqlite::Connection::open(world.folder.path().join("snapshot.db")).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM records", [], |row| row.get(0)), Ok(2));
    assert_eq!(world.file.check(&world.plain), Ok(()));
}

#[test]
fn a_snapshot_that_cannot_be_read_is_replaced_by_the_log() {
    let world = World::finished(5);
    world.edit_snapshot("UPDATE records SET json = 'damaged' WHERE entry = 3");
    assert_eq!(answers(&world.lean), answers(&world.plain));
    assert!(world.file.is_discarded() && world.reopened().snapshot_seq() == 0);
}

#[test]
fn a_snapshot_of_another_build_or_log_is_not_used() {
    for sql in ["UPDATE head SET build = 'other'", "UPDATE head SET last_event = '{}'", "DROP TABLE head"] {
        let world = World::finished(2);
        assert_eq!(world.reopened().snapshot_seq(), 4);
        world.edit_snapshot(sql);
        assert!(world.reopened().snapshot_seq() == 0 && world.reopened() == world.plain, "{sql}");
    }
}

#[test]
fn the_check_finds_any_row_that_is_wrong() {
    for sql in [
        "UPDATE records SET json = replace(json, 'logout', 'lookout')",
        "UPDATE tasks SET text = 'other' WHERE id = 2",
        "UPDATE tasks SET is_settled = 0 WHERE id = 2",
        "DELETE FROM tags WHERE id = 1",
        "INSERT INTO tags VALUES (7, 2, 1, 1)",
        "DELETE FROM vocabulary WHERE word = 'logout'",
    ] {
        let world = World::finished(3);
        world.edit_snapshot(sql);
        assert!(world.file.check(&world.plain).is_err() && world.file.is_discarded(), "{sql}");
    }
}
