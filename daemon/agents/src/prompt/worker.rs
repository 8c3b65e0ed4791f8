//! The prompt of a worker: for its work, or at red or green.

use devrag_proto::{BranchName, Change, Gate, Phase, RedTest, Stage};

use super::briefing::{Briefing, Related, related};
use super::text::{bullets, quoted, section};
use super::{feedback, sizes};

const TEMPLATE: &str = include_str!("templates/worker.md");
const RED: &str = "The tests must cover the criteria, other than those about prose, and fail until the feature exists; \
    not compiling or importing for want of it counts. Beside those, tests of behaviour that works already are allowed. Once \
    approved they are frozen, and another attempt writes the feature. So fix now whatever a linter or a type checker has \
    against them, other than the missing feature; the check shows that as a `note`.";
const GREEN: &str =
    "The tests for this task are written, approved and frozen. Make them pass without changing them; you may add more.";
const EXPERIMENTS: &str = "devrag also tries the tests on the old code, and with parts of your work taken out. So there \
    must be tests that fail without your change, and that notice if a new function does nothing.";
const PROOF: &str = "\n- `proof` names the tests that show each criterion, by its number; a bare name will do. \
    Each must exist and pass. Leave out a criterion about prose.";
const LESSONS: &str = "\n- `lessons` is optional: a short fact or two about this repository that cost you time, and would save it in other tasks.";

/// What a worker finds in its checkout, and what will be run on it.
pub struct Situation<'a> {
    pub base: &'a BranchName,
    pub conflicts: &'a [String],
    /// The tasks that have changed those files meanwhile.
    pub collisions: Vec<Related<'a>>,
    pub setup_failure: Option<&'a str>,
    pub commands: Vec<&'a str>,
    pub max_attempts: u32,
}

pub fn for_worker(briefing: &Briefing, situation: &Situation) -> String {
    let (record, is_red) = (briefing.record, briefing.record.stage() == Stage::Red);
    let number = record.failures + 1;
    let only_tests = if is_red { " Write only tests for now, and not the feature." } else { "" };
    let attempt = format!("This is attempt {number} of {}.{only_tests}", situation.max_attempts.max(number));
    let (mut done, mut fields) = (r#""message":"a summary""#.to_owned(), String::new());
    if !is_red && !record.spec.criteria.is_empty() && !situation.commands.is_empty() {
        (done, fields) = (done + r#","proof":{"1":["test_name"]}"#, PROOF.to_owned());
    }
    if !is_red {
        (done, fields) = (done + r#","lessons":[]"#, fields + LESSONS);
    }
    let id = record.id.to_string();
    let values = [
        ("attempt", &*attempt),
        ("tests", &tests(briefing, &situation.commands)),
        ("check", &briefing.command("task check", &id)),
        ("comment", &briefing.command("task comment", &format!("{id} TEXT"))),
        ("create", &briefing.command("task create", "TITLE --criterion TEXT")),
        ("id", &id),
        ("done", &done),
        ("fields", &fields),
    ];
    briefing.render(Phase::Work, TEMPLATE, &context(briefing, situation), &values)
}

fn context(briefing: &Briefing, Situation { base, conflicts, collisions, setup_failure, .. }: &Situation) -> String {
    let Briefing { record, changelog, .. } = briefing;
    let research = if record.spec.specified { feedback::last_document(changelog, Phase::Research) } else { "" };
    let mut context = section("The research; check what you rely on", &quoted(research, sizes::DOCUMENT));
    if feedback::has_changed_since_the_last_attempt(changelog) {
        context += &section("The task has changed", "Check the work so far against what it asks now.");
    }
    context += &section("Why the last attempt failed", &feedback::last_failure(changelog));
    let challenges: Vec<_> =
        record.open_flags().filter(|flag| flag.gate == Gate::Challenge).map(|flag| &*flag.message).collect();
    context += &section(
        "Fresh tests that your last attempt failed; fix the behaviour in general, as others will follow",
        &quoted(&challenges.join("\n\n"), sizes::LIST),
    );
    if !conflicts.is_empty() {
        let files = quoted(&bullets(*conflicts), sizes::REMARK);
        let mut text = format!(
            "{base} has been merged into your work, which is the first side of each conflict. Resolve those in:\n\n{files}"
        );
        if !collisions.is_empty() {
            text += &format!(
                "\n\nThe other side is the work of these tasks, which must go on working:\n\n{}",
                related(collisions)
            );
        }
        context += &section("Conflicts", &text);
    }
    context
        + &section(
            "The checkout's set-up fails on your work; fix that",
            &quoted(setup_failure.unwrap_or(""), sizes::REMARK),
        )
}

fn tests(briefing: &Briefing, commands: &[&str]) -> String {
    if commands.is_empty() {
        return "The project has no test command.".to_owned();
    }
    let runs =
        format!("On a clean checkout of your work, devrag runs:\n\n{}", quoted(&commands.join("\n"), sizes::REMARK));
    match briefing.record.stage() {
        Stage::Work => format!("All the tests must pass. {runs}\n\n{EXPERIMENTS}"),
        Stage::Red => format!("{RED} {runs}"),
        Stage::Green { .. } => {
            let names = quoted(&bullets(frozen_tests(briefing).iter().map(|test| &test.name)), sizes::REMARK);
            [GREEN, &names, &runs, EXPERIMENTS]
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n\n")
        }
    }
}

fn frozen_tests<'a>(briefing: &'a Briefing) -> &'a [RedTest] {
    let at_red = briefing.changelog.iter().rev().find_map(|event| match &event.change {
        Change::GatesJudged { evidence } if evidence.stage == Stage::Red => Some(&evidence.red_tests[..]),
        _ => None,
    });
    at_red.unwrap_or_default()
}
