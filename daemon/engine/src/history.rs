//! What a task's changelog says of its latest work, from its creation or its last reopening on.

use devrag_proto::methods::AcceptedFinding;
use devrag_proto::{AttemptEnd, Change, Edge, Event, Phase, Transition};

/// The events since the task last came back from `done`, that one included.
pub fn latest_work(changelog: &[Event]) -> &[Event] {
    let is_a_return = |event: &Event| {
        matches!(event.change, Change::TaskTransitioned(Transition { edge: Edge::Reopen | Edge::Revert, .. }))
    };
    &changelog[changelog.iter().rposition(is_a_return).unwrap_or(0)..]
}

/// What its worker last said with `done`.
pub fn summary_of(changelog: &[Event]) -> Option<&str> {
    latest_work(changelog).iter().rev().find_map(|event| match &event.change {
        Change::AttemptFinished { phase: Phase::Work | Phase::Green, outcome: AttemptEnd::Done, message, .. } => {
            message.as_deref()
        }
        _ => None,
    })
}

pub fn accepted_findings(changelog: &[Event]) -> Vec<AcceptedFinding> {
    let (mut accepted, mut findings) = (Vec::new(), &[][..]);
    for event in latest_work(changelog) {
        match &event.change {
            Change::GatesJudged { evidence } => findings = &evidence.findings,
            Change::FindingAccepted { finding: name, reason, .. } => {
                let finding = findings.iter().find(|it| it.name == *name).map_or(name.clone(), ToString::to_string);
                accepted.push(AcceptedFinding { finding, actor: event.actor.clone(), reason: reason.clone() });
            }
            _ => {}
        }
    }
    accepted
}
