//! Each prompt as a snapshot, from a log that is written here.

use devrag_engine::State;
use devrag_proto::methods::Diff;
use devrag_proto::{Event, Lesson, LessonId, TaskId, Time};
use serde_json::{Value, json};

use super::*;

const TASK: TaskId = TaskId(3);
const HUMAN: Option<&str> = Some("human");
const MANAGER: Option<&str> = Some("manager");

#[derive(Default)]
struct Log {
    state: State,
    events: Vec<Event>,
}

impl Log {
    /// An epic, a finished task, and the task that builds on it.
    fn new(more: Value) -> Self {
        let spec = |title, kind, body| json!({"title": title, "kind": kind, "priority": 2, "body": body});
        let mut own = spec("Add login", "feature", "With a form.");
        (own["criteria"], own["scope"]) = (json!(["A wrong password is refused"]), json!(["src"]));
        more.as_object().into_iter().flatten().for_each(|(name, value)| own[name] = value.clone());
        let mut log = Self::default();
        for (id, spec) in
            (1..).zip([spec("Accounts", "epic", "No password is logged."), spec("Store users", "task", ""), own])
        {
            log.on(TaskId(id), HUMAN, json!({"type": "task_created", "spec": spec}));
        }
        log.add(HUMAN, json!({"type": "parent_set", "parent": "T-1"}));
        log
    }

    fn on(&mut self, task: TaskId, role: Option<&str>, mut event: Value) -> &mut Self {
        let actor = role.map_or("devragd", |role| if role == "human" { "ada" } else { role });
        let seq = self.state.seq() + 1;
        let head = json!({"seq": seq, "schema_version": 1, "time": Time::default(), "actor": actor, "role": role, "task": task});
        head.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
        self.events.push(serde_json::from_value(event).unwrap());
        self.state.apply(&self.events[self.events.len() - 1]).unwrap();
        self
    }

    fn add(&mut self, role: Option<&str>, event: Value) -> &mut Self {
        self.on(TASK, role, event)
    }

    fn moves(&mut self, role: Option<&str>, edge: &str, to: &str, reason: Option<&str>) -> &mut Self {
        let lease = (to == "in_progress").then(|| json!({"id": "L-1", "holder": "worker"}));
        let commit = (self.state[TASK].spec.tdd && edge == "validate").then(|| commit('b'));
        let from = self.state[TASK].status;
        self.add(role, json!({"type": "task_transitioned", "edge": edge, "from": from, "to": to, "reason": reason, "lease": lease, "commit": commit}))
    }

    fn starts(&mut self, phase: &str) -> &mut Self {
        self.moves(Some("worker"), "claim", "in_progress", None);
        self.add(
            Some("worker"),
            json!({"type": "attempt_started", "attempt": 1, "phase": phase, "slot": 1, "base": commit('a')}),
        )
    }

    fn works(&mut self, phase: &str, message: &str) -> &mut Self {
        let usage = devrag_proto::Usage::default();
        self.starts(phase).add(None, json!({"type": "attempt_finished", "attempt": 1, "phase": phase, "outcome": "done", "message": message, "usage": usage}))
    }

    fn fails(&mut self, role: Option<&str>, edge: &str, reason: &str) -> &mut Self {
        self.add(role, json!({"type": "attempt_failed", "attempt": 1, "reason": reason})).moves(
            role,
            edge,
            "todo",
            Some(reason),
        )
    }

    fn submits(&mut self, more: Value) -> &mut Self {
        let tests = json!({"basis": "per_test", "passed": 3, "failed": 0, "skipped": 0, "flaky": []});
        let mut evidence = json!({"commit": commit('b'), "base": commit('a'), "stage": "work", "verdict": "pass", "findings": [], "tests": tests});
        more.as_object().into_iter().flatten().for_each(|(name, value)| evidence[name] = value.clone());
        self.add(None, json!({"type": "gates_judged", "evidence": evidence})).moves(
            Some("worker"),
            "submit",
            "review",
            None,
        )
    }

    fn briefing(&self) -> Briefing<'_> {
        let (text, actor) = ("Sessions live in src/store.rs".to_owned(), "ada".to_owned());
        Briefing {
            record: &self.state[TASK],
            changelog: self.events.iter().filter(|event| event.task == Some(TASK)).cloned().collect(),
            ancestors: self.state.lineage(TASK).skip(1).collect(),
            foundations: vec![self.other()],
            lessons: vec![Lesson {
                id: LessonId::FIRST,
                text,
                task: None,
                actor,
                created_at: Time::default(),
                expires_at: None,
            }],
            template: None,
            has_tools: false,
            instructions: Vec::new(),
        }
    }

    fn other(&self) -> Related<'_> {
        Related { record: &self.state[TaskId(2)], summary: Some("Adds `Users::find`.".into()) }
    }

    fn worker(&self, conflicts: &[String]) -> String {
        let (base, collisions) = (&"main".parse().unwrap(), vec![self.other()]);
        let commands = vec!["cargo test"];
        for_worker(
            &self.briefing(),
            &Situation { base, conflicts, collisions, setup_failure: None, commands, max_attempts: 3 },
        )
    }

    fn manager(&self, change: &Diff, changes_product: bool) -> String {
        for_manager(
            &self.briefing(),
            self.state[TASK].work.evidence.as_ref().unwrap(),
            (change, &["src/login.rs".to_owned()]),
            changes_product,
        )
    }
}

fn commit(digit: char) -> String {
    digit.to_string().repeat(40)
}

fn diff(text: &str) -> Diff {
    let [base, commit] = ['a', 'b'].map(|digit| commit(digit).parse().unwrap());
    Diff { base, commit, text: text.into(), truncated: true, attempts: Vec::new() }
}

#[test]
fn a_correction_stands_and_a_failure_is_overtaken() {
    let mut log = Log::new(Value::Null);
    log.works("work", "First").fails(None, "release", "[tests-1] an old failure");
    log.works("work", "Second").submits(Value::Null).fails(MANAGER, "rework", "Hash the password.");
    log.add(HUMAN, json!({"type": "task_steered", "text": "Use the session store."}));
    log.add(Some("worker"), json!({"type": "task_commented", "text": "The form is in src/form.rs."}));
    log.works("work", "Third").fails(None, "release", "[tests-1] test_refusal fails");
    insta::assert_snapshot!("worker", log.worker(&["src/login.rs".to_owned()]));

    log.works("work", "Adds a login form.")
        .add(None, json!({"type": "lessons_proposed", "lessons": ["Forms need a token"]}));
    log.submits(json!({
        "verdict": "flagged",
        "findings": [{"name": "shortcut-1", "gate": "shortcut", "severity": "flag", "message": "this swallows an error"}],
        "proof": [{"criterion": 1, "test": "test_refusal", "failed_before": true, "passes": true}],
        "notes": [{"message": "no test notices this", "file": "src/login.rs", "line": 4}],
    }));
    insta::assert_snapshot!("manager", log.manager(&diff("+fn login() {}"), true));
    insta::assert_snapshot!("challenger", for_challenger(&log.briefing(), &diff("+fn test_refusal() {}")));
    insta::assert_snapshot!("synthesize", for_synthesis(&log.briefing(), &diff("+fn login() {}")));
    assert!(log.manager(&diff("+Prose"), false).contains("needs no new test"));
}

#[test]
fn tests_first() {
    let mut log = Log::new(json!({"tdd": true}));
    insta::assert_snapshot!("red", log.worker(&[]));
    log.works("red", "First").submits(json!({"stage": "red"})).fails(MANAGER, "rework", "Test the empty password.");
    let red_tests =
        json!([{"name": "test_refusal", "failure": "no function `login`"}, {"name": "test_form", "failure": null}]);
    log.works("red", "Two tests.").submits(json!({"stage": "red", "red_tests": red_tests}));
    insta::assert_snapshot!("red_review", log.manager(&diff("+fn test_refusal() {}"), false));
    insta::assert_snapshot!("green", log.moves(MANAGER, "validate", "todo", None).worker(&[]));
}

#[test]
fn a_plan_and_a_specification() {
    let mut log = Log::new(json!({"spec": true}));
    insta::assert_snapshot!("plan", for_plan(&log.briefing(), &["cargo test"], &[&log.state[TaskId(2)]]));
    insta::assert_snapshot!("research", for_research(&log.briefing(), &["cargo test"]));
    log.add(None, json!({"type": "document_written", "phase": "research", "text": "Forms are in src/form.rs."}));
    log.works("spec", "")
        .add(None, json!({"type": "document_written", "phase": "spec", "text": "summary = 'A draft'"}));
    insta::assert_snapshot!(
        "spec",
        for_spec(&log.fails(None, "release", "behaviour: none covers criterion 1").briefing())
    );

    let proposal = json!({"kind": "specification", "summary": "A form", "scope": ["src/login.rs"]});
    log.works("spec", "").add(
        None,
        json!({"type": "document_written", "phase": "spec", "text": "summary = 'A form'", "proposal": proposal}),
    );
    log.moves(Some("worker"), "submit", "review", None);
    insta::assert_snapshot!("spec_review", for_spec_review(&log.briefing(), log.state[TASK].proposed().unwrap()));
    insta::assert_snapshot!("specified_worker", log.moves(MANAGER, "validate", "todo", None).worker(&[]));
}

#[test]
fn a_prompt_stays_within_its_size_and_keeps_the_corrections() {
    let long = "word ".repeat(400_000);
    let mut log = Log::new(json!({"body": long, "criteria": [long]}));
    log.add(HUMAN, json!({"type": "task_steered", "text": "The one correction"}));
    for number in 0..2000 {
        log.add(
            [HUMAN, Some("worker")][number % 2],
            json!({"type": "task_commented", "text": format!("{number} {}", &long[..500])}),
        );
    }
    log.works("work", &long).fails(None, "release", &long);
    let worker = log.worker(std::slice::from_ref(&long));
    let manager = log.works("work", &long).submits(json!({"notes": [{"message": long}]})).manager(&diff(&long), true);
    for prompt in [worker, manager] {
        assert!(prompt.contains(long.trim_end()) && prompt.len() < sizes::PROMPT + long.len());
        assert!(prompt.contains("The one correction") && prompt.contains("1998 word"));
    }
}
