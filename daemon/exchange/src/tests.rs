//! Readers into the engine, with no daemon: round trips, and files as they really are.

use devrag_engine::{Action, Actor, Command, State, Tally, decide, import};
use devrag_proto::{Change, Edge, Error, ErrorKind, Event, Kind, Result, Role, Spec, Status, TaskId, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

#[derive(Default)]
struct Store {
    state: State,
    log: Vec<Event>,
}

fn human() -> Actor {
    Actor::new("ada", Role::Human)
}

impl Store {
    fn take_in(&mut self, files: &[(&str, &str)]) -> Result<Tally, Error> {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
            fs::write(dir.path().join(name), text).unwrap();
        }
        let path = if files[0].0.ends_with(".md") { dir.path().to_owned() } else { dir.path().join(files[0].0) };
        let Source::Plan(compiled) = read(&path, files[0].0, &Input::default())? else { panic!("a backup") };
        let (decision, mut tally) = import(&self.state, &human(), &compiled.plan, Time::from_millis(5))?;
        tally.warnings.extend(compiled.warnings);
        self.state = decision.state;
        self.log.extend(decision.events);
        Ok(tally)
    }

    fn try_to(&mut self, command: Command) {
        if let Ok(decision) = decide(&self.state, &human(), command, Time::from_millis(self.state.seq() as i64)) {
            self.state = decision.state;
            self.log.extend(decision.events);
        }
    }

    fn changelog(&self, id: TaskId) -> Vec<Event> {
        self.log.iter().filter(|event| event.task == Some(id)).cloned().collect()
    }

    /// Each task as `key status parent needs`.
    fn outline(&self) -> Vec<String> {
        let key = |id: &TaskId| self.state[*id].origin.as_ref().unwrap().key.clone();
        let line = |it: &devrag_engine::Record| {
            let links = it
                .parent
                .iter()
                .map(|id| format!(" in {}", key(id)))
                .chain(it.needs.iter().map(|id| format!(" after {}", key(id))));
            format!("{} {}{}", key(&it.id), it.status, links.collect::<String>())
        };
        self.state.records().map(line).collect()
    }
}

#[test]
fn a_plans_faults_come_all_at_once_each_with_its_line() {
    let plan = "[[task]]\nkey = 'a'\ntitle = ' '\nneds = []\nneeds = ['b', 'ghost']\n\n[[task]]\nkey = 'b'\ntitle = 'B'\n\
        priority = 9\nneeds = ['a']\n[[task]]\nkey = 'b'\ntitle = 'Again'\n[[task]]\ntitle = 'No key'\n[other]\n";
    let error = Store::default().take_in(&[("p.toml", plan)]).unwrap_err();
    let mut lines: Vec<u32> =
        error.message.lines().map(|line| line.split(':').nth(1).unwrap().parse().unwrap()).collect();
    lines.sort();
    assert_eq!((error.kind, lines), (ErrorKind::ImportError, vec![2, 3, 4, 5, 10, 13, 15, 17]), "{error}");
}

#[test]
fn an_edited_plan_updates_what_has_not_started_and_another_plan_does_not_collide() {
    let task = |key: &str, more: &str| format!("[[task]]\nkey = '{key}'\ntitle = 'Work'\n{more}\n");
    let (mut store, first) =
        (Store::default(), [task("a", ""), task("b", "needs = ['a']"), task("c", ""), task("d", "")].concat());
    store.take_in(&[("p.toml", &first)]).unwrap();
    store.try_to(Command::On(TaskId(3), Action::Claim { ttl_secs: None }));
    let second = [task("a", "needs = ['b', 'e']"), task("b", ""), task("c", "tdd = true"), task("e", "")].concat();
    let tally = store.take_in(&[("p.toml", &second)]).unwrap();
    assert_eq!((tally.created, tally.updated, tally.unchanged, tally.warnings.len()), (1, 2, 1, 2));
    assert_eq!(store.outline(), ["a todo after b after e", "b todo", "c in_progress", "d todo", "e todo"]);
    assert_eq!(store.take_in(&[("other.toml", &first)]).unwrap().created, 4);
}

#[test]
fn every_beads_record_is_accounted_for() {
    let link = |to: &str, kind: &str| format!(r#"{{"depends_on_id":"{to}","type":"{kind}"}}"#);
    let lines = [
        format!(r#"{{"id":"epic","title":"E","issue_type":"epic","dependencies":[{}]}}"#, link("kid", "blocks")),
        format!(r#"{{"id":"kid","title":"Two\nlines","status":"in_progress","dependencies":[{},{},{},{}]}}"#, link("epic", "parent_child"), link("shut", "parent-child"), link("gone", "blocked-by"), link("ghost", "blocks")),
        r#"{"id":"shut","title":"S","status":"Closed","created_at":"2020-01-01T01:00:00+01:00","updated_at":"2020-02-01T00:00:00Z","acceptance_criteria":"- [ ] one\n- two","comments":[{"author":"bo","text":"Hi","created_at":"2020-01-02T00:00:00Z"}],"owner":"cy"}"#.into(),
        format!(r#"{{"id":"late","title":"L","dependencies":[{},{}]}}"#, link("shut", "parent-child"), link("shut", "Blocked-By")),
        r#"{"id":"gone","title":"G","status":"tombstone"}"#.into(),
        r#"{"id":7,"title":"N","status":"triage"}"#.into(),
        r#"{"id":"bot","title":"B","issue_type":"agent"}"#.into(),
    ];
    let mut store = Store::default();
    let tally = store.take_in(&[("issues.jsonl", &lines.join("\n"))]).unwrap();
    assert_eq!(
        store.outline(),
        [
            "epic todo",
            "kid todo in epic",
            "shut done",
            "late todo after shut",
            "gone cancelled",
            "7 blocked",
            "bot blocked"
        ]
    );
    assert_eq!(tally.warnings.len(), 9, "{:#?}", tally.warnings);
    let shut = store.state.task(TaskId(3)).unwrap();
    assert_eq!(
        (shut.created_at.to_string(), shut.updated_at.to_string()),
        ("2020-01-01T00:00:00.000Z".into(), "2020-02-01T00:00:00.000Z".into())
    );
    assert_eq!(
        (shut.criteria, shut.body.unwrap()),
        (vec!["one".into(), "two".into()], "## Imported fields\n\n- owner: cy".into())
    );
    assert_eq!(store.changelog(TaskId(3))[1].actor, "bo");
    let resaved = format!("\u{feff}{}\r\n", lines.join("\r\n\r\n"));
    assert_eq!(store.take_in(&[("COPY.JSONL", &resaved)]).map(|it| (it.created, it.unchanged)), Ok((0, 7)));
}

#[test]
fn backlog_md_is_read_as_it_is_written() {
    let child = "---\r\nid: BACK-24.02\r\ntitle: 2024\r\nstatus: To Do\r\nassignee: @ada\r\nlabels: [no]\r\nparent_task_id: task-24\r\n\
        dependencies:\r\n  - task-24.1\r\n---\r\n## Description\r\nText\r\n## Acceptance Criteria\r\n<!-- AC:BEGIN -->\r\n- [x] #1 Works\r\n<!-- AC:END -->\r\n\
        ## Comments\r\n<!-- COMMENTS:BEGIN -->\r\nauthor: @bo\r\ncreated: 2026-07-09 22:13\r\n---\r\nHi\r\n---\r\n<!-- COMMENTS:END -->";
    let file = |id: &str| format!("---\nid: {id}\ntitle: Work\nassignee: [@a, @b]\n---\n");
    let (parent, done) = (file("BACK-24"), file("BACK-24.1"));
    let mut store = Store::default();
    let files = [
        ("tasks/b-24.02.md", child),
        ("tasks/b-24.md", &parent),
        ("completed/b-24.1.md", &done),
        ("archive/tasks/b-24.md", &parent),
        ("README.md", "Hi"),
    ];
    assert_eq!(store.take_in(&files).unwrap().warnings.len(), 1);
    assert_eq!(
        store.outline(),
        ["BACK-24 cancelled", "BACK-24 todo", "BACK-24.1 done", "BACK-24.02 todo in BACK-24 after BACK-24.1"]
    );
    let spec = &store.state[TaskId(4)].spec;
    assert_eq!((spec.title.as_str(), &*spec.labels[0], &*spec.criteria[0]), ("2024", "no", "Works"));
    assert_eq!(
        (&*spec.body, &*store.changelog(TaskId(4))[1].actor),
        ("Text\n\n## Imported fields\n\n- assignee: @ada", "@bo")
    );
}

#[test]
fn rauf_and_task_master_ids_may_be_numbers_or_strings() {
    let rauf = r#"{"items":[{"id":"001","title":"A","status":"done"},{"id":2,"title":"B","needsHuman":true,"dependsOn":[1]}]}"#;
    let tagged = r#"{"ui":{"tasks":[{"id":1,"title":"U","status":"deferred"}]},"master":{"tasks":[{"id":"1","title":"A"},{"id":3,"title":"C"},
        {"id":2,"title":"B","subtasks":[{"id":1,"title":"x","dependencies":[3]},{"id":2,"title":"y","dependencies":[1]}]}]}}"#;
    let mut store = Store::default();
    store.take_in(&[("backlog.json", rauf)]).and(store.take_in(&[("tasks.json", tagged)])).unwrap();
    let expected = [
        "001 done",
        "2 devreview after 001",
        "1 todo",
        "3 todo",
        "2 todo",
        "2.1 todo in 2 after 3",
        "2.2 todo in 2 after 2.1",
        "ui/1 blocked",
    ];
    assert_eq!(store.outline(), expected);
    assert!(store.take_in(&[("t.json", "{\n\"tasks\": [,]}")]).unwrap_err().message.starts_with("t.json:2:"));
}

#[test]
fn a_no_break_space_is_a_space_in_backlog_mds_headings_and_lists() {
    let text = "## Acceptance Criteria\n- [ ] #1 One\n\n## Definition of Done\n- [ ] Two\n".replace(' ', "\u{a0}");
    let mut store = Store::default();
    store.take_in(&[("tasks/1.md", &format!("---\nid: task-1\ntitle: A\n---\n{text}"))]).unwrap();
    assert_eq!(store.state[TaskId(1)].spec.criteria, ["One"]);
}

#[test]
fn a_task_master_parent_gives_its_priority_and_ends_with_its_subtasks() {
    let tasks = r#"{"tasks":[{"id":1,"title":"A","priority":"high","subtasks":[{"id":1,"title":"x"}]},
        {"id":2,"title":"B","subtasks":[{"id":1,"title":"y","status":"done"},{"id":2,"title":"z","status":"cancelled"}]}]}"#;
    let mut store = Store::default();
    store.take_in(&[("tasks.json", tasks)]).unwrap();
    assert_eq!(store.state[TaskId(2)].spec.priority.get(), 1);
    store.try_to(Command::On(TaskId(2), Action::Take { edge: Edge::Close, reason: Some("Done".into()), lease: None }));
    assert_eq!(store.outline(), ["1 done", "1.1 done in 1", "2 done", "2.1 done in 2", "2.2 cancelled in 2"]);
}

#[test]
fn a_boards_own_columns_say_what_is_new_and_what_is_done() {
    let task = |id: u32, status: &str| format!("---\nid: task-{id}\ntitle: Work\nstatus: {status}\n---\n");
    let tasks = [task(1, "Inbox"), task(2, "QA"), task(3, "🚀"), task(4, "Doing")];
    let config = "statuses: [Inbox, Doing, QA, 🚀]\n";
    let mut store = Store::default();
    let files = [
        ("tasks/1.md", &*tasks[0]),
        ("tasks/2.md", &tasks[1]),
        ("tasks/3.md", &tasks[2]),
        ("archive/tasks/4.md", &tasks[3]),
        ("config.yml", config),
    ];
    let warnings = store.take_in(&files).unwrap().warnings;
    assert_eq!(store.outline(), ["task-1 todo", "task-2 blocked", "task-3 done", "task-4 cancelled"]);
    assert_eq!(
        warnings[1],
        "archive/tasks/4.md: task-4: it was Doing, and nobody holds it here (it is T-4, cancelled)"
    );
}

#[test]
fn ralphs_stories_go_by_priority_unless_they_name_their_needs() {
    let story = |id: &str, more: &str| format!(r#"{{"id":"{id}","title":"Story {id}",{more}}}"#);
    let ranked =
        [story("c", r#""priority":12"#), story("a", r#""priority":1"#), story("b", r#""priority":2,"passes":true"#)];
    let linked = [story("x", r#""passes":false"#), story("y", r#""passes":false"#), story("z", r#""dependsOn":["x"]"#)];
    let mut store = Store::default();
    for stories in [ranked, linked] {
        let tally = store.take_in(&[("prd.json", &format!(r#"{{"userStories":[{}]}}"#, stories.join(",")))]).unwrap();
        assert_eq!(tally.warnings, [""; 0]);
    }
    assert_eq!(store.outline(), ["a todo", "b done", "c todo after a", "x todo", "y todo", "z todo after x"]);
}

#[test]
fn the_prose_around_ralphs_criteria_joins_the_body() {
    let prd = r#"{"stories":[{"id":1,"title":"A","passes":false,"acceptance":"On Linux only:\n- It starts"}]}"#;
    let mut store = Store::default();
    store.take_in(&[("prd.json", prd)]).unwrap();
    let spec = &store.state.records().next().unwrap().spec;
    assert_eq!(spec.criteria, ["It starts"]);
    assert_eq!(spec.body, "## On the criteria\n\nOn Linux only:");
}

#[test]
fn ralphs_forks_have_other_names_for_the_list_and_the_status() {
    let prd = r#"{"tasks":[{"id":1,"title":"A","passes":true},{"id":2,"title":"B","passes":false,"status":"done","priority":"low"},
        {"id":3,"title":"C","passes":false,"priority":"high"},{"id":4,"title":"D","passes":false,"blocked":true}]}"#;
    let mut store = Store::default();
    store.take_in(&[("prd.json", prd)]).unwrap();
    assert_eq!(store.outline(), ["3 todo", "2 todo after 3", "1 done", "4 blocked after 2"]);
}

#[test]
fn a_spec_kit_list_keeps_its_phases_and_order() {
    let list = "---\ndescription: Tasks\n---\n# Tasks\n```\n- [ ] T000 An example\n```\n## Phase 1: Set-up\n- [X] T001 Folders\n\
        ## Phase 2: Search\n**Goal**: find notes\n### Tests\n- [ ] T002 [P] [US1] A test\n- [ ] T003 [P] Another (depends on T002)\n\
        ### Code\n- [ ] **T004** [P] The index\n  - in one file\n- [ ] T004 The query\n## Checklist\n- [ ] All is well\n";
    let mut store = Store::default();
    let warnings = store.take_in(&[("specs/1/tasks.md", list)]).unwrap().warnings;
    let expected = [
        "Phase 1 done",
        "T001 done in Phase 1",
        "Phase 2 todo",
        "T002 todo in Phase 2",
        "T003 todo in Phase 2 after T002",
        "T004 todo in Phase 2 after T002 after T003",
        "T004~2 todo in Phase 2 after T004",
    ];
    assert_eq!((store.outline(), warnings.len()), (expected.map(String::from).to_vec(), 2));
    let spec = |id| &store.state[TaskId(id)].spec;
    assert_eq!((spec(4).title.as_str(), &*spec(4).labels[0]), ("A test", "US1"));
    assert!(spec(3).body.starts_with("**Goal**: find notes") && spec(6).body.starts_with("- in one file"));
}

#[test]
fn a_renumbered_list_adds_only_its_new_task() {
    let mut store = Store::default();
    store.take_in(&[("tasks.md", "- [ ] 1. Alpha\n- [ ] 2. Beta\n- [ ] 3. Gama\n")]).unwrap();
    let renumbered = [("tasks.md", "- [ ] 1. Alpha\n- [ ] 2. New\n- [ ] 3. Beta\n- [ ] 4. Gama\n")];
    assert_eq!([0, 1].map(|_| store.take_in(&renumbered).unwrap().created), [1, 0]);
    assert_eq!(store.state[TaskId(4)].spec.title.as_str(), "New");
    let reworded = [("tasks.md", "- [ ] 1. Alpha, reworded\n")];
    assert_eq!(store.take_in(&reworded).unwrap().created, 0);
}

#[test]
fn a_written_need_goes_before_the_order() {
    let mut store = Store::default();
    store.take_in(&[("tasks.md", "- [ ] T1 Use it (depends on T2)\n- [ ] T2 Make it\n")]).unwrap();
    assert_eq!(store.outline(), ["T1 todo after T2", "T2 todo"]);
}

#[test]
fn a_kiro_list_has_groups_steps_and_optional_tasks() {
    let list = "# Implementation Plan\n- [-] 1. The cache\n\n  - Keep 100 entries\n- [ ]\\* 1.1 A property test\n\
        - [ ] 2. The hook\n  - _Requirements: 1.1_\n  - [x] 2.1 Types\n  - [ ] 2.2 Code\n    - Debounce\n- [ ] 3. Docs\n";
    let mut store = Store::default();
    store.take_in(&[("tasks.md", list)]).unwrap();
    let expected = ["1 todo", "1.1 cancelled", "2 todo", "2.1 done in 2", "2.2 todo in 2 after 1", "3 todo after 2.2"];
    assert_eq!(store.outline(), expected);
}

#[test]
fn a_beads_task_for_after_a_failure_is_not_ready_after_a_success() {
    let lines = r#"{"id":"a","title":"A","status":"closed"}
        {"id":"b","title":"Undo","dependencies":[{"depends_on_id":"a","type":"conditional-blocks"}]}"#;
    let mut store = Store::default();
    store.take_in(&[("issues.jsonl", lines)]).unwrap();
    assert_eq!(store.outline(), ["a done", "b blocked"]);
}

#[test]
fn a_file_in_another_format_is_called_that() {
    let files = [
        ("a.json", r#"{"cards":[]}"#),
        ("a.json", r#"[{"number":1,"title":"A"}]"#),
        ("a.csv", "id,title\n1,A"),
        ("a.txt", "# To do\n- [ ] A"),
    ];
    for (name, text) in files {
        let message = Store::default().take_in(&[(name, text)]).unwrap_err().message;
        assert_eq!(message, format!("{name} is in a format that devrag does not know"));
    }
}

#[test]
fn what_was_in_review_elsewhere_cannot_be_approved_without_its_work() {
    let mut store = Store::default();
    store.take_in(&[("T-1.md", "---\ndevrag: 1\nid: T-1\ntitle: A\nstatus: review\n---\n")]).unwrap();
    let approve = Command::On(TaskId(1), Action::Take { edge: Edge::Approve, reason: None, lease: None });
    let refusal = decide(&store.state, &human(), approve, Time::from_millis(9)).err().unwrap();
    assert!(refusal.to_string().contains("imported without its work"), "{refusal}");
}

#[test]
fn a_malformed_id_and_a_malformed_title_are_different_errors() {
    let refusal = |front: &str| {
        Store::default().take_in(&[("a.md", &format!("---\ndevrag: 1\n{front}\n---\n"))]).unwrap_err().kind
    };
    assert_eq!(refusal("id: banana\ntitle: A"), ErrorKind::InvalidTaskIdError);
    assert_eq!(refusal("id: T-1\ntitle: ' '"), ErrorKind::InvalidTitleError);
    assert_eq!(refusal("id: T-1\ntitle: A\nlables: []"), ErrorKind::ImportError);
}

fn any_text() -> impl Strategy<Value = String> {
    let pieces = [
        "---",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "no",
        "1.10",
        "null",
        "~",
        "# ",
        ": ",
        "- ",
        "'",
        "\"",
        "\\",
        "\t",
        "@a",
        "é🚀",
        "\u{1b}",
        "\u{2028}",
        "\u{85}",
        "0x1f",
        "  > ",
        "[",
        "<!-- devrag: the changelog follows -->",
        " commented:",
    ];
    vec(proptest::sample::select(pieces.to_vec()), 0..6).prop_map(|pieces| pieces.concat())
}

fn any_command() -> impl Strategy<Value = Command> {
    let id = || (1..5u32).prop_map(TaskId);
    let create = (
        any_text(),
        any_text(),
        vec(any_text(), 0..3),
        vec(any_text(), 0..2),
        proptest::option::of(id()),
        vec(id(), 0..2),
    );
    let edge = proptest::sample::select(vec![Edge::Block, Edge::Close, Edge::Cancel]);
    prop_oneof![
        3 => create.prop_map(|(title, body, criteria, labels, parent, needs)| {
            let title = title.parse().unwrap_or_else(|_| "Work".parse().unwrap());
            Command::Create { spec: Spec { body, criteria, labels, kind: Kind::Bug, ..Spec::titled(title) }, parent, needs }
        }),
        1 => (id(), any_text()).prop_map(|(id, text)| Command::On(id, Action::Comment(text))),
        1 => (id(), edge, any_text()).prop_map(|(id, edge, why)| Command::On(id, Action::Take { edge, reason: Some(why), lease: None })),
    ]
}

fn store_of(commands: Vec<Command>) -> Store {
    let mut store = Store::default();
    store.try_to(Command::Create { spec: Spec::titled("First".parse().unwrap()), parent: None, needs: Vec::new() });
    commands.into_iter().for_each(|command| store.try_to(command));
    store
}

proptest! {
    #![proptest_config(Config { cases: std::env::var("CASES").map_or(64, |it| it.parse().unwrap()), rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn task_files_round_trip(commands in vec(any_command(), 0..25)) {
        let mut first = store_of(commands);
        let files: Vec<_> = first.state.records().map(|it| (format!("{}.md", it.id), render(it, Some(&first.changelog(it.id))).unwrap())).collect();
        let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        let mut second = Store::default();
        second.take_in(&files).unwrap();
        let essence = |store: &Store| -> Vec<_> {
            let comments = |id| store.changelog(id).into_iter().filter(|it| matches!(it.change, Change::TaskCommented { .. })).map(|it| (it.time, it.change));
            let record = |it: &devrag_engine::Record| (it.spec.clone(), it.status, it.reason.clone(), it.parent, it.needs.clone(), it.created_at, comments(it.id).collect::<Vec<_>>());
            store.state.records().map(record).collect()
        };
        prop_assert_eq!(essence(&second), essence(&first));
        for store in [&mut first, &mut second] {
            prop_assert_eq!(store.take_in(&files).unwrap().unchanged, files.len());
        }
    }

    #[test]
    fn a_backup_round_trips(commands in vec(any_command(), 0..25)) {
        let (store, file) = (store_of(commands), tempfile::NamedTempFile::new().unwrap());
        fs::write(&file, store.log.iter().map(|event| format!("{}\n", serde_json::json!(event))).collect::<String>()).unwrap();
        let Ok(Source::Backup(backup)) = read(file.path(), "", &Input::default()) else { panic!("no backup") };
        prop_assert_eq!((backup.events, backup.state), (store.log, store.state));
    }

    #[test]
    fn whatever_a_tracker_links_the_result_is_sound(links in vec((0..6u8, any::<bool>(), vec((0..7u8, any::<bool>()), 0..4)), 1..8)) {
        let line = |(id, closed, links): &(u8, bool, Vec<(u8, bool)>)| {
            let links: Vec<_> = links.iter().map(|(to, parent)| serde_json::json!({"depends_on_id": to, "type": if *parent { "parent-child" } else { "blocks" }})).collect();
            format!("{}\n", serde_json::json!({"id": id, "title": format!("{closed}"), "status": if *closed { "closed" } else { "open" }, "dependencies": links}))
        };
        let mut store = Store::default();
        store.take_in(&[("issues.jsonl", &links.iter().map(line).collect::<String>())]).unwrap();
        // With no cycle and no open subtask under a done task, all of it can be worked off.
        let ready = |store: &Store| store.state.records().find(|it| it.is_ready()).map(|it| it.id);
        while let Some(id) = ready(&store) {
            store.try_to(Command::On(id, Action::Take { edge: Edge::Close, reason: Some("done".into()), lease: None }));
        }
        prop_assert!(store.state.records().all(|it| it.status == Status::Done), "{:?}", store.outline());
    }
}

#[test]
fn shelved_work_takes_its_subtasks_along_and_no_tag_or_project_is_mistaken_for_another() {
    let tags = r#"{"a-b":{"tasks":[{"id":1,"title":"A","status":"deferred","subtasks":[{"id":1,"title":"x"}]}]},"a_b":{"tasks":[{"id":1,"title":"A"}]},
        "items":{"tasks":[{"id":1,"title":"A"}]}}"#;
    let mut store = Store::default();
    store.take_in(&[("tasks.json", tags)]).unwrap();
    assert_eq!(store.outline(), ["a-b/1 blocked", "a-b/1.1 blocked in a-b/1", "a_b/1 todo", "items/1 todo"]);
    for project in ["shop", "blog"] {
        let backlog =
            format!(r#"{{"project":"{project}","items":[{{"id":1,"title":"Set up","description":"{project}"}}]}}"#);
        assert_eq!(store.take_in(&[("backlog.json", &backlog)]).unwrap().created, 1);
    }
    assert!(store.take_in(&[("package.json", r#"{"type":"module"}"#)]).is_err());
}

#[test]
fn a_second_import_keeps_edits_made_here_and_reports_changes_made_there() {
    let (mut store, plan) = (Store::default(), "[[task]]\nkey = 'a'\ntitle = 'A'\n");
    store.take_in(&[("p.toml", plan)]).unwrap();
    let edit = serde_json::from_value(serde_json::json!({"id": "T-1", "body": "Mine"})).unwrap();
    store.try_to(Command::On(TaskId(1), Action::Update(Box::new(edit))));
    assert_eq!(
        (store.take_in(&[("p.toml", plan)]).unwrap().unchanged, &*store.state[TaskId(1)].spec.body),
        (1, "Mine")
    );
    assert!(store.take_in(&[("p.toml", &plan.to_uppercase())]).unwrap().warnings[0].contains("replaces the edits"));

    let twins = "{\"id\":\"b\",\"title\":\"One\"}\n{\"id\":\"b\",\"title\":\"Two\"}";
    store.take_in(&[("i.jsonl", twins)]).unwrap();
    let later = format!("{{\"id\":\"c\",\"title\":\"New\"}}\n{}", twins.replacen('}', ",\"status\":\"closed\"}", 1));
    let tally = store.take_in(&[("i.jsonl", &later)]).unwrap();
    assert!(tally.created == 1 && tally.warnings[0].contains("is done there"), "{tally:?}");
}

#[test]
fn front_matter_keeps_what_was_typed_and_prose_is_no_criterion() {
    let file = "---\nid: task-1.10\ntitle: Fix #12: - @all\nreporter: @a\nassignee: [\"@a\", @b]\nlabels: [007]\nparent_task_id: 5\n---\n\
        ## Acceptance Criteria\n- [ ] Works\n### Design\nUse X.\n";
    let mut store = Store::default();
    store
        .take_in(&[
            ("docs/backlog/archive/tasks/b.md", file),
            ("docs/backlog/archive/tasks/a.md", "---\nid: task-5\ntitle: A\n---\n"),
        ])
        .unwrap();
    assert_eq!(store.outline(), ["task-5 cancelled", "task-1.10 cancelled in task-5"]);
    let spec = &store.state[TaskId(2)].spec;
    assert_eq!(
        (spec.title.as_str(), &*spec.labels[0], &spec.criteria),
        ("Fix #12: - @all", "007", &vec!["Works".to_owned()])
    );
    assert!(spec.body.starts_with("### Design\nUse X."));
}
