//! However a file is damaged, it is refused with a typed error or gives a state that can be worked with.

use std::sync::LazyLock;

use devrag_engine::{Actor, Agenda, Fact, Policy, State, Tips, import, next, record};
use devrag_proto::{Role, Time};

use super::*;
use crate::fuzz::{Parser, owned};

pub const PARSERS: &[Parser] = &[
    ("backlogs", || SAMPLES.map(|(name, text)| format!("{name}\n{text}")).into(), backlog),
    ("backups", || (0..).zip(events()).map(|(at, event)| format!("{at}\n{event}")).collect(), backup),
    ("edits", || vec![EDITED.1.clone()], edit),
    ("documents", || owned(&[SAMPLES[2].1, "```toml\nsummary = 'A'\nscope = ['src/**']\n```"]), document),
];

/// What each sample gives.
static IMPORTED: LazyLock<[State; 8]> =
    LazyLock::new(|| SAMPLES.map(|(name, text)| take_in(&State::default(), name, text).unwrap()));

/// A state of one task, and that task's file.
static EDITED: LazyLock<(&State, String)> =
    LazyLock::new(|| (&IMPORTED[3], render(IMPORTED[3].records().next().unwrap(), None).unwrap()));

const BACKUP: &str = include_str!("../../../tests/stores/1.ndjson");

const SAMPLES: [(&str, &str); 8] = [
    (
        "prd.json",
        r#"{"userStories":[{"id":"a","title":"A","priority":2,"passes":true},{"id":"b","description":"B","acceptanceCriteria":["x"]}]}"#,
    ),
    (
        "tasks.md",
        "## Phase 1: A\n- [x] T001 [P] One\n- [ ] T002 Two (depends on T001)\n  - More\n- [ ] 3. Group\n  - [ ]* 3.1 Part\n",
    ),
    (
        "plan.toml",
        "name = 'shop'\n[[task]]\nkey = 'a'\ntitle = 'A'\nkind = 'epic'\npriority = 1\n[[task]]\nkey = 'b'\ntitle = 'B'\n\
         parent = 'a'\nscope = ['src/**']\n[[task]]\nkey = 'c'\ntitle = 'C'\nneeds = ['b']\nscope = ['src/*.rs']\ntdd = true\n",
    ),
    (
        "T-1.md",
        "---\ndevrag: 1\nid: T-1\ntitle: Fix #1\nstatus: blocked\nneeds: [T-2]\ncriteria:\n  - One\ncreated_at: 2026-01-01T00:00:00Z\n\
         ---\n\nBody\n\n<!-- devrag: the changelog follows -->\n- 2026-01-02T00:00:00.000Z ada commented:\n  > Hi\n",
    ),
    (
        "task-1.md",
        "---\nid: task-1.02\ntitle: A\nstatus: Done\nassignee: [@a, @b]\ncreated_date: '2026-07-09 22:13'\nparent_task_id: task-1\n\
         dependencies:\n  - task-2\n---\n## Acceptance Criteria\n- [x] #1 Works\n## Comments\ncreated: 2026-07-09\n---\nHi\n---\n",
    ),
    (
        "issues.jsonl",
        r#"{"id":"a","title":"A","issue_type":"epic","priority":1,"created_at":"2026-01-01T00:00:00+01:00","labels":["x"]}
           {"id":"b","title":"B","status":"closed","dependencies":[{"depends_on_id":"a","type":"parent-child"}]}
           {"id":"c","title":"C","acceptance_criteria":"- one","comments":[{"author":"bo","text":"Hi"}],"dependencies":["b"]}"#,
    ),
    ("backlog.json", r#"{"items":[{"id":"001","title":"A","type":"bug"},{"id":2,"title":"B","dependsOn":[1]}]}"#),
    (
        "tasks.json",
        r#"{"master":{"tasks":[{"id":1,"title":"A","subtasks":[{"id":1,"title":"x"},{"id":2,"title":"y","dependencies":[1]}]},
           {"id":2,"title":"B","status":"deferred","dependencies":["1.2"],"testStrategy":"Run it"}]}}"#,
    ),
];

/// The state that importing `text` on top of `state` gives.
fn take_in(state: &State, name: &str, text: &str) -> Option<State> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(name), text).unwrap();
    let taken =
        read(&dir.path().join(name), name, &Input::default()).map_err(devrag_proto::Error::from).and_then(|source| {
            match source {
                Source::Backup(backup) => Ok(backup.state),
                Source::Plan(compiled) => {
                    preview(&compiled);
                    let (decision, _) =
                        import(state, &Actor::new("ada", Role::Human), &compiled.plan, Time::from_millis(5))?;
                    for event in &decision.events {
                        let stored = serde_json::to_string(event).unwrap();
                        assert_eq!(serde_json::from_str(&stored).as_ref().ok(), Some(event), "the log must read back");
                    }
                    Ok(decision.state)
                }
            }
        });
    taken.inspect_err(|error| assert_ne!(error.kind, devrag_proto::ErrorKind::UnexpectedError)).ok()
}

/// What the daemon does unasked must not fail, and no task may be its own ancestor.
fn assert_workable(state: &State) {
    let end_of_time = Time::from_millis(i64::MAX);
    next(state, &Agenda::default(), (&Policy::default(), &Tips::new()), None, end_of_time).unwrap();
    record(state, Fact::TimePassed, end_of_time).unwrap();
    for record in state.records() {
        assert!(state.lineage(record.id).nth(100).is_none());
        let file = render(record, None).unwrap();
        edits(record, &file, &file)
            .map(drop)
            .unwrap_or_else(|error| assert!(!matches!(error, crate::ExchangeError::Render(_))));
    }
}

/// The first line is the name of a sample's file.
fn backlog(input: &str) {
    let Some((name, text)) = input.split_once('\n') else { return };
    let Some(at) = SAMPLES.iter().position(|sample| sample.0 == name) else { return };
    for state in [&State::default(), &IMPORTED[at]] {
        take_in(state, name, text).iter().for_each(assert_workable);
    }
}

/// Without the header a log may end anywhere, so that damage is not always refused for what follows it.
fn events() -> impl Iterator<Item = &'static str> {
    BACKUP.split_inclusive('\n').skip(1)
}

/// The first line says how many sound events come before the rest.
fn backup(input: &str) {
    let Some((count, rest)) = input.split_once('\n') else { return };
    let log = events().take(count.parse().unwrap_or(0)).collect::<String>() + rest;
    take_in(&State::default(), "log", &log).iter().for_each(assert_workable);
}

fn edit(text: &str) {
    let (state, original) = &*EDITED;
    if let Err(error) = edits(state.records().next().unwrap(), original, text) {
        assert_ne!(devrag_proto::Error::from(error).kind, devrag_proto::ErrorKind::UnexpectedError);
    }
}

/// A plan that is taken has work in it, and refers only to its own tasks.
fn document(text: &str) {
    _ = read_specification(text);
    let Ok(plan) = read_plan(text) else { return };
    assert!(!plan.waves.is_empty());
    for task in &plan.tasks {
        for key in task.needs.iter().chain(&task.parent) {
            assert_eq!(plan.tasks.iter().filter(|other| other.key == *key).count(), 1, "{key}");
        }
    }
}

#[test]
fn the_properties_hold_for_fuzzed_samples() {
    crate::fuzz::fuzz_each(PARSERS);
}

#[test]
fn a_backup_cannot_hold_what_the_engine_would_never_decide() {
    let events = BACKUP.split_once('\n').unwrap().1;
    let with = |task: &str, change: &str| {
        let seq = events.lines().count() + 1;
        let head =
            format!(r#""seq":{seq},"schema_version":1,"time":"2027-01-01T00:00:00Z","actor":"ada","task":"{task}""#);
        take_in(&State::default(), "log", &format!("{events}{{{head},{change}}}"))
    };
    assert!(with("T-8", r#""type":"parent_set","parent":"T-10""#).is_some());
    for (task, change) in [
        ("T-8", r#""type":"parent_set","parent":"T-9""#),
        ("T-9", r#""type":"task_transitioned","edge":"claim","from":"todo","to":"in_progress""#),
        ("T-7", &format!(r#""type":"merge_started","commit":"{}","base":"main","push_to":null"#, "0".repeat(40))),
    ] {
        assert!(with(task, change).is_none(), "{change}");
    }
}
