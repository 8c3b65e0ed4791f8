//! What a pull request says.

use devrag_engine::{Record, accepted_findings, summary_of};
use devrag_forge::defused;

use crate::context::RepoContext;
use crate::error::Result;
use crate::steps::briefing;
use crate::steps::message::Headline;

/// GitHub allows a body 65,536 characters, and Gitea a title 255.
const SECTION_CHARS: usize = 10_000;
const TITLE_CHARS: usize = 240;

pub(super) fn title(context: &RepoContext, record: &Record) -> String {
    let message = Headline::of(record).fill(&context.settings.merge.message);
    defused(message.lines().next().unwrap_or_default()).chars().take(TITLE_CHARS).collect()
}

pub(super) fn verdict(verified: bool) -> &'static str {
    if verified {
        "Its tests pass, and it has passed the gates and its review"
    } else {
        "A person has approved it; there is no test command"
    }
}

pub(super) fn body(context: &RepoContext, record: &Record) -> Result<String> {
    let (changelog, evidence) = (briefing::changelog(context, record.id)?, record.work.evidence.as_deref());
    let proofs = evidence.map_or(&[][..], |evidence| &evidence.proof);
    let criteria = record.spec.criteria.iter().zip(1..).map(|(text, number)| {
        let proof = proofs.iter().filter(|proof| proof.criterion == number).map(|proof| format!("\n   - {proof}"));
        format!("{number}. {text}{}", proof.collect::<String>())
    });
    let item = |text: String| format!("- {}", text.replace('\n', "\n  "));
    let accepted = accepted_findings(&changelog).into_iter();
    let accepted = accepted.map(|it| item(format!("{}\nAccepted by {}: {}", it.finding, it.actor, it.reason)));
    let notes = evidence.iter().flat_map(|evidence| &evidence.notes).map(|note| item(note.to_string()));
    let tests = evidence.map(|evidence| format!("devrag ran the tests itself: {}.", evidence.tests));
    let sections = [
        ("", summary_of(&changelog).filter(|_| record.was_claimed_by_run()).map(str::to_owned).into_iter().collect()),
        ("## Criteria\n\n", criteria.collect()),
        ("## Findings\n\n", accepted.collect()),
        ("## Notes\n\n", notes.collect()),
        (
            "## Evidence\n\n",
            tests
                .into_iter()
                .chain(record.usage.in_words().map(|cost| format!("Its agents cost {cost}.")))
                .collect::<Vec<_>>(),
        ),
    ];
    let section = |(heading, lines): (&str, Vec<String>)| {
        let text: String = defused(&context.repo.secrets.mask(&lines.join("\n"))).chars().take(SECTION_CHARS).collect();
        (!lines.is_empty()).then(|| format!("{heading}{text}"))
    };
    // First, where no unclosed block of code can swallow it.
    let closes = record.closing_line();
    Ok(closes.into_iter().chain(sections.into_iter().filter_map(section)).collect::<Vec<_>>().join("\n\n"))
}
