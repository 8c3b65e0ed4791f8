//! The prompts of those who judge: the manager, on a change or a specification, and the challenger.

use devrag_proto::methods::Diff;
use devrag_proto::{AttemptEnd, Change, Document, Evidence, Phase, RedTest, Stage};
use serde_json::Value;

use super::briefing::Briefing;
use super::text::{bullets, clipped, quoted, section};
use super::{feedback, sizes};

const MANAGER: &str = include_str!("templates/manager.md");
const SPEC_REVIEW: &str = include_str!("templates/spec-review.md");
const CHALLENGER: &str = include_str!("templates/challenger.md");
const AT_RED: &str = "Approve only if the change holds only tests, if they fail for want of the feature, and if passing them \
    would show that each criterion is met; one about prose needs none. They are then frozen, and the work is held to them. So \
    send them back if a note shows that a linter or a type checker dislikes more than the missing feature.";
const WITH_TESTS: &str = "Approve only if the change meets every criterion, and its tests would fail without it.";
const WITHOUT_TESTS: &str =
    "Approve only if the change meets every criterion. It changes only prose or tests, so it needs no new test.";
const FLAGS: &str = "The gates flagged what follows. Send the work back unless each is honest and called for by the task. \
    To approve, accept each by its name, with your reason";
const NAMES_SHOWN: usize = 50;
const FAILURES_IN_FULL: usize = 6;
const LAST_LINE_BYTES: usize = 200;
const LESSONS: &str = "The worker's lessons; if it lands, later tasks get them. To drop or correct one, approve with `lessons` as they should be";

pub fn for_challenger(briefing: &Briefing, tests: &Diff) -> String {
    briefing.render(Phase::Challenge, CHALLENGER, "", &[("diff", &quoted(&tests.text, sizes::DIFF))])
}

pub fn for_spec_review(briefing: &Briefing, specification: &Document) -> String {
    let research = quoted(feedback::last_document(&briefing.changelog, Phase::Research), sizes::DOCUMENT);
    let values = [("document", &*quoted(&specification.text, sizes::DIFF))];
    briefing.render(Phase::Review, SPEC_REVIEW, &section("The research", &research), &values)
}

/// `changes_product` is false for a change to prose or tests alone.
pub fn for_manager(
    briefing: &Briefing,
    evidence: &Evidence,
    (change, files): (&Diff, &[String]),
    changes_product: bool,
) -> String {
    let mut diff = quoted(&change.text, sizes::DIFF);
    if change.truncated {
        diff += &format!(
            "\n\nThat is only its start: the rest is in the files, or `git diff {} HEAD`. All that it changes:\n{}",
            change.base.short(),
            quoted(&files.join("\n"), sizes::LIST)
        );
    }
    let standard = match evidence.stage {
        Stage::Red => AT_RED,
        _ if changes_product => WITH_TESTS,
        _ => WITHOUT_TESTS,
    };
    let verdict = format!("{}\n\n{standard}", verdict(briefing, evidence));
    let context = section("What the worker says of it; check that", &quoted(workers_word(briefing), sizes::LIST))
        + &section(LESSONS, &quoted(&bullets(briefing.record.work.lessons()), sizes::LIST));
    let subject = if evidence.stage == Stage::Red { "tests, written before its feature and" } else { "change," };
    let create = briefing.command("task create", "TITLE --body TEXT");
    let values = [("subject", subject), ("evidence", &verdict), ("diff", &diff), ("create", &create)];
    briefing.render(Phase::Review, MANAGER, &context, &values)
}

/// With the work that is under review, if an agent of a run did that.
fn workers_word<'a>(briefing: &'a Briefing) -> &'a str {
    let last = briefing.changelog.iter().rev().find_map(|event| match &event.change {
        Change::AttemptFinished { phase, outcome: AttemptEnd::Done, message, .. } if phase.is_work() => Some(message),
        _ => None,
    });
    last.filter(|_| briefing.record.was_claimed_by_run()).and_then(Option::as_deref).unwrap_or_default()
}

fn verdict(briefing: &Briefing, evidence: &Evidence) -> String {
    let mut text = format!("devrag ran the tests on {} itself: {}.", evidence.commit.short(), evidence.tests);
    if let Some(challenge) = &evidence.challenge {
        text += &format!(" Then {challenge}.");
    }
    let how_it_fails = |(at, RedTest { name, failure }): (usize, &RedTest)| match failure {
        Some(why) if at < FAILURES_IN_FULL => format!("{name} fails:\n{why}\n"),
        Some(why) => format!("{name} fails: {}", clipped(why.lines().last().unwrap_or_default(), LAST_LINE_BYTES)),
        None => format!("{name} passes already"),
    };
    let accept: Value =
        briefing.record.open_flags().take(NAMES_SHOWN).map(|flag| (flag.name.as_str(), "why")).collect();
    let flags = format!(r#"{FLAGS}: `{{"outcome":"approve","accept":{accept}}}`"#);
    let lists: [(&str, Vec<String>); 4] = [
        (
            "The new tests, as they end without the feature:",
            evidence.red_tests.iter().enumerate().map(how_it_fails).collect(),
        ),
        (
            "The worker names these tests for the criteria. Check that they show them, and any criterion that has none:",
            evidence.proof.iter().map(ToString::to_string).collect(),
        ),
        ("Notes, which need no acceptance:", evidence.notes.iter().map(ToString::to_string).collect()),
        (&flags, briefing.record.open_flags().map(ToString::to_string).collect()),
    ];
    for (lead, rows) in lists.into_iter().filter(|(_, rows)| !rows.is_empty()) {
        text += &format!("\n\n{lead}\n\n{}", quoted(&rows.join("\n"), sizes::LIST));
    }
    text
}
