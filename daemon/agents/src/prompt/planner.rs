//! The prompts of the planner: for a plan, research, a specification and the synthesis.

use devrag_engine::{Record, summary_of};
use devrag_proto::methods::Diff;
use devrag_proto::{Change, Event, Phase};

use super::briefing::Briefing;
use super::text::{bullets, quoted, section};
use super::{feedback, sizes};

const PLAN: &str = include_str!("templates/plan.md");
const RESEARCH: &str = include_str!("templates/research.md");
const SPEC: &str = include_str!("templates/spec.md");
const SYNTHESIZE: &str = include_str!("templates/synthesize.md");

/// `backlog` is the other tasks that are open.
pub fn for_plan(briefing: &Briefing, commands: &[&str], backlog: &[&Record]) -> String {
    let titles = bullets(backlog.iter().map(|record| format!("{}: {}", record.id, record.spec.title)));
    let context = section("Tasks that are in the backlog already", &quoted(&titles, sizes::REMARK))
        + &last_draft(briefing, Phase::Plan);
    let spec = &briefing.record.spec;
    let pipeline = match (spec.specified, spec.tdd) {
        (true, true) => {
            "Each task will be researched and specified, and each but a chore have its tests written first."
        }
        (true, false) => {
            "Each task will be researched and specified first. Add `tdd = true` where tests should be written and reviewed before the work."
        }
        (false, true) => "Each task but a chore will have its tests written first.",
        (false, false) => {
            "For a risky task, `tdd = true` has its tests written and reviewed first, and `spec = true` has it researched and specified. Each costs more agents."
        }
    };
    briefing.render(Phase::Plan, PLAN, &context, &[("tests", &tests(commands)), ("pipeline", pipeline)])
}

pub fn for_research(briefing: &Briefing, commands: &[&str]) -> String {
    let failure = section("Why the last attempt failed", &feedback::last_failure(&briefing.changelog));
    briefing.render(Phase::Research, RESEARCH, &failure, &[("tests", &tests(commands))])
}

pub fn for_spec(briefing: &Briefing) -> String {
    let research = quoted(feedback::last_document(&briefing.changelog, Phase::Research), sizes::DOCUMENT);
    briefing.render(Phase::Spec, SPEC, &(section("The research", &research) + &last_draft(briefing, Phase::Spec)), &[])
}

pub fn for_synthesis(briefing: &Briefing, landed: &Diff) -> String {
    let failure = |event: &Event| match &event.change {
        Change::AttemptFailed { reason, .. } => Some(quoted(reason, sizes::REMARK / 2)),
        _ => None,
    };
    let mut failures: Vec<_> = briefing.changelog.iter().rev().filter_map(failure).take(FAILURES_SHOWN).collect();
    failures.reverse();
    let research = quoted(feedback::last_document(&briefing.changelog, Phase::Research), sizes::DOCUMENT);
    let context = section("The research before the work", &research)
        + &section("What went wrong on the way", &failures.join("\n"))
        + &section("The worker's summary", &quoted(summary_of(&briefing.changelog).unwrap_or_default(), sizes::REMARK))
        + &section(
            "The worker's lessons, which are kept already",
            &quoted(&bullets(briefing.record.work.lessons()), sizes::LIST),
        );
    briefing.render(Phase::Synthesize, SYNTHESIZE, &context, &[("diff", &quoted(&landed.text, sizes::DIFF))])
}

const FAILURES_SHOWN: usize = 8;

fn last_draft(briefing: &Briefing, phase: Phase) -> String {
    let draft = quoted(feedback::last_document(&briefing.changelog, phase), sizes::DIFF);
    section("The last draft; revise it, and report all of it again", &draft)
        + &section("Why the last attempt failed", &feedback::last_failure(&briefing.changelog))
}

fn tests(commands: &[&str]) -> String {
    match commands {
        [] => "The project has no test command.".to_owned(),
        _ => format!("Any change must pass:\n\n{}", quoted(&commands.join("\n"), sizes::REMARK)),
    }
}
