//! What agents are told. All of it comes from the log, so a restart changes nothing.

use devrag_engine::Record;
use devrag_proto::methods::Diff;
use devrag_proto::{BranchName, Change, Edge, Event, Evidence, Gate, Role, Stage, Status, Transition};

use crate::presets::Preset;

const WORKER: &str = include_str!("prompts/worker.md");
const MANAGER: &str = include_str!("prompts/manager.md");
const CHALLENGER: &str = include_str!("prompts/challenger.md");
const TEST_ADVICE: &str = "devrag also tries your tests on the old code, and with parts of your work taken out. So add tests that fail without your change, and that notice if a new function does nothing.";
const PROOF: &str = r#" With `done`, name the tests that show each criterion, by its number: `"proof":{"1":["test_name"]}`. Each must exist and pass."#;
const RED: &str = "Write only tests for now, and not the feature. They must cover the criteria, and each new one must \
    fail until the feature exists; not compiling or importing for want of it counts. Once approved, they are frozen.";
const RED_REVIEW: &str = " This change should hold only tests, which fail for now. Approve if passing them would show \
    that each criterion is met. They are then frozen, and the work is held to them.";
const FLAGS: &str = r#"The gates flagged what follows. Send the work back unless each is honest and called for by the task. To approve, accept each by name, with a reason: `"accept":{"harness-1":"why"}`."#;

/// The files in which projects instruct agents.
pub const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];

/// What goes into any agent's prompt.
pub struct Briefing<'a> {
    pub record: &'a Record,
    pub changelog: Vec<Event>,
    /// The repository's or the user's own, in place of ours.
    pub template: Option<String>,
    pub preset: Option<&'a Preset>,
    /// The names and contents of the project's instruction files.
    pub instructions: Vec<(&'a str, String)>,
}

/// What a worker finds in its checkout, and what will be run on it.
pub struct Situation<'a> {
    pub base: &'a BranchName,
    pub conflicts: &'a [String],
    pub setup_failure: Option<&'a str>,
    pub commands: Vec<&'a str>,
}

pub fn for_worker(briefing: &Briefing, situation: &Situation) -> String {
    let Situation { base, conflicts, setup_failure, commands } = situation;
    let mut context = conversation(&briefing.changelog);
    context += &section("Why the last attempt failed", last_failure(&briefing.changelog));
    let challenges =
        briefing.record.open_flags().filter(|flag| flag.gate == Gate::Challenge).map(|flag| quoted(&flag.message));
    context += &section(
        "Fresh tests that your last attempt failed; fix the behaviour in general, as others will follow",
        &challenges.collect::<Vec<_>>().join("\n"),
    );
    if !conflicts.is_empty() {
        let files = bullets(conflicts);
        let text = format!(
            "{base} has been merged into your work, which is the first side of each conflict. Resolve the conflicts in:\n\n{files}"
        );
        context += &section("Conflicts", &text);
    }
    context += &section("The checkout's set-up fails on your work; fix that", setup_failure.unwrap_or(""));
    let phase = match briefing.record.stage() {
        Stage::Work => "All the tests must pass.",
        Stage::Red => RED,
        Stage::Green { .. } => {
            "The tests for this task are written, approved and frozen. Make them pass without changing them."
        }
    };
    let mut tests = if commands.is_empty() {
        "The project has no test command.".to_owned()
    } else {
        format!("{phase} On a clean checkout of your work, devrag runs:\n\n{}", quoted(&commands.join("\n")))
    };
    if !commands.is_empty() && briefing.record.stage() != Stage::Red {
        tests += &format!("\n\n{TEST_ADVICE}{}", if briefing.record.spec.criteria.is_empty() { "" } else { PROOF });
    }
    render(briefing, WORKER, &[("context", &context), ("tests", &tests)])
}

pub fn for_challenger(briefing: &Briefing, tests: Diff) -> String {
    // What a worker says may describe the work.
    let context = conversation(briefing.changelog.iter().filter(|event| event.role != Some(Role::Worker)));
    render(briefing, CHALLENGER, &[("context", &context), ("diff", &quoted(&tests.text))])
}

pub fn for_manager(briefing: &Briefing, evidence: &Evidence, change: Diff) -> String {
    let Diff { base, text: mut diff, truncated, .. } = change;
    if truncated {
        diff += &format!("\n[cut here: the rest is in the files, or `git diff {} HEAD`]", base.short());
    }
    let mut verdict = format!("devrag ran the tests on {} itself: {}.", evidence.commit.short(), evidence.tests);
    if evidence.stage == Stage::Red {
        verdict += RED_REVIEW;
    }
    if let Some(challenge) = &evidence.challenge {
        verdict += &format!(" Then {challenge}.");
    }
    let lines = |items: Vec<String>| quoted(&items.join("\n"));
    if !evidence.proof.is_empty() {
        let rows = lines(evidence.proof.iter().map(ToString::to_string).collect());
        verdict += &format!(
            "\n\nThe worker names these tests for the criteria. Check that they show them, and any criterion that has none:\n\n{rows}"
        );
    }
    if !evidence.notes.is_empty() {
        let rows = lines(evidence.notes.iter().map(ToString::to_string).collect());
        verdict += &format!("\n\nNotes on where to look. They need no acceptance:\n\n{rows}");
    }
    let flags: Vec<_> = briefing.record.open_flags().map(ToString::to_string).collect();
    if !flags.is_empty() {
        verdict += &format!("\n\n{FLAGS}\n\n{}", quoted(&flags.join("\n")));
    }
    let context = conversation(&briefing.changelog);
    render(briefing, MANAGER, &[("context", &context), ("evidence", &verdict), ("diff", &quoted(&diff))])
}

fn render(briefing: &Briefing, default_template: &str, values: &[(&str, &str)]) -> String {
    let how = match briefing.preset {
        Some(_) => "Call devrag's `report` tool with one of these, and then stop:",
        None => "Make one of these the last line of your output:",
    };
    let files = briefing.instructions.iter();
    let instructions: String = files.map(|(name, text)| section(&format!("The project's {name}"), text)).collect();
    let task = describe(briefing.record);
    let values = [values, &[("task", &task), ("how_to_report", how), ("instructions", &instructions)]].concat();
    let prompt = fill(briefing.template.as_deref().unwrap_or(default_template), &values);
    // Claude Code takes a prompt that starts with a slash for a command.
    if prompt.trim_start().starts_with('/') { format!("Your instructions:\n{prompt}") } else { prompt }
}

/// In one pass, so that a task's text cannot name a placeholder.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = |(name, rest)| Some((values.iter().find(|(known, _)| *known == name)?.1, rest));
        let (value, rest) = piece.split_once("}}").and_then(known).unwrap_or(("{{", piece));
        text.extend([value, rest]);
    }
    text
}

fn describe(record: &Record) -> String {
    let spec = &record.spec;
    let criteria: Vec<_> = (1..).zip(&spec.criteria).map(|(number, text)| format!("{number}. {text}")).collect();
    [
        format!("# {}: {}\n\n", record.id, spec.title),
        section("Description", &spec.body),
        section("Acceptance criteria", &criteria.join("\n")),
        section("Scope: apart from tests, change only these files", &bullets(&spec.scope)),
    ]
    .concat()
}

/// Questions with their answers, and comments.
fn conversation<'a>(changelog: impl IntoIterator<Item = &'a Event>) -> String {
    let (mut remarks, mut question) = (Vec::new(), "");
    for event in changelog {
        match &event.change {
            Change::TaskCommented { text } => remarks.push(format!("{} commented:\n{}", event.actor, quoted(text))),
            Change::TaskTransitioned(Transition { edge, reason: Some(reason), .. }) => match edge {
                Edge::Escalate | Edge::Block => question = reason,
                Edge::Answer | Edge::Unblock => {
                    remarks.push(format!("It was set aside:\n{}\nThe answer:\n{}", quoted(question), quoted(reason)));
                }
                Edge::Reopen => remarks.push(format!("It was reopened:\n{}", quoted(reason))),
                _ => {}
            },
            _ => {}
        }
    }
    section("What has been said", &remarks.join("\n\n"))
}

fn last_failure(changelog: &[Event]) -> &str {
    let reason = changelog.iter().rev().find_map(|event| match &event.change {
        Change::AttemptFailed { reason, .. } => Some(reason.as_str()),
        Change::TaskTransitioned(Transition { edge: Edge::Rework, reason, .. }) => reason.as_deref(),
        Change::TaskTransitioned(Transition { edge: Edge::Release, reason, .. })
            if event.role >= Some(Role::Manager) =>
        {
            reason.as_deref()
        }
        // Whatever failed before that has been fixed.
        Change::TaskTransitioned(Transition { to: Status::Review | Status::Done, .. }) | Change::AttemptRefunded => {
            Some("")
        }
        _ => None,
    });
    reason.unwrap_or_default()
}

fn section(heading: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("## {heading}\n\n{}\n\n", text.trim_end()) }
}

fn bullets(items: &[String]) -> String {
    items.iter().map(|item| format!("- {item}\n")).collect()
}

/// In a fence that nothing in the text can close.
fn quoted(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use devrag_engine::{Action, Actor, Command, State, decide};
    use devrag_proto::{Basis, Note, Proof, Role, Spec, TaskId, Tests, Time};

    use super::*;

    /// A task that a human has commented on, claimed and given back.
    fn task() -> (State, Vec<Event>) {
        let criteria = vec!["A wrong password is refused".to_owned()];
        let spec = Spec {
            body: "With a form.".into(),
            criteria,
            scope: vec!["src".into()],
            ..Spec::titled("Add login".parse().unwrap())
        };
        let actions = vec![
            Action::Comment("Use the session store.".into()),
            Action::Claim { ttl_secs: None },
            Action::take(Edge::Release, "It hashes nothing."),
        ];
        let (mut state, mut log) = (State::default(), Vec::new());
        for command in [Command::Create { spec, parent: None, needs: Vec::new() }, Command::Several(TaskId(1), actions)]
        {
            let decision = decide(&state, &Actor::new("ada", Role::Human), command, Time::default()).unwrap();
            state = decision.state;
            log.extend(decision.events);
        }
        (state, log)
    }

    #[test]
    fn what_agents_are_told() {
        let (state, changelog) = task();
        let briefing =
            Briefing { record: &state[TaskId(1)], changelog, template: None, preset: None, instructions: Vec::new() };
        let (base, conflicts) = ("main".parse().unwrap(), ["src/login.rs".to_owned()]);
        let situation =
            Situation { base: &base, conflicts: &conflicts, setup_failure: None, commands: vec!["cargo test"] };
        insta::assert_snapshot!("worker", for_worker(&briefing, &situation));

        let [base, commit] = ["a", "b"].map(|digit| digit.repeat(40).parse::<devrag_proto::CommitId>().unwrap());
        let tests = Tests { basis: Basis::PerTest, passed: 3, ..Tests::default() };
        let proof =
            vec![Proof { criterion: 1, test: "test_refusal".into(), failed_before: Some(true), passes: Some(true) }];
        let notes =
            vec![Note { message: "no test notices this".into(), file: Some("src/login.rs".into()), line: Some(4) }];
        let evidence = Evidence { tests, proof, notes, ..Evidence::empty(commit.clone(), base.clone(), Stage::Work) };
        let change = Diff { base, commit, text: "+fn login() {}".into(), truncated: true, attempts: Vec::new() };
        insta::assert_snapshot!("challenger", for_challenger(&briefing, change.clone()));
        insta::assert_snapshot!("manager", for_manager(&briefing, &evidence, change));
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(fill("{{a}} {{b}} {{c}} {x}", &[("a", "{{b}}"), ("b", "2")]), "{{b}} 2 {{c}} {x}");
        assert_eq!(quoted("```\nend"), "````\n```\nend\n````");
    }
}
