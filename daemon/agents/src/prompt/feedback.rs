//! What has been said of a task, less what has been overtaken.

use devrag_engine::latest_work;
use devrag_proto::{AttemptEnd, Change, Edge, Event, Phase, Role, Status, Transition, limits};

use super::sizes;
use super::text::{quoted, section};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Weight {
    WorkersComment,
    Comment,
    /// By a manager, on the tests, the specification or the work that it reviewed.
    Review,
    Correction,
}

struct Remark {
    weight: Weight,
    text: String,
    /// What devrag itself had said of the work, which a later submit overtakes.
    occasion: String,
}

/// A challenger is not told what a worker or a reviewer said, since that may describe the work.
pub fn corrections(changelog: &[Event], is_blind: bool) -> String {
    let is_a_persons = |event: &&Event| !is_blind || event.role == Some(Role::Human);
    let remarks = remarks(changelog.iter().filter(is_a_persons), latest_work(changelog).first().map_or(0, |it| it.seq));
    let (comments, corrections): (Vec<_>, Vec<_>) =
        remarks.into_iter().partition(|it| it.weight == Weight::WorkersComment);
    let heading = "Corrections and comments that still stand, oldest first; a later one overrides an earlier one";
    section("What agents have noted", &within(comments, sizes::COMMENTS))
        + &section(heading, &within(corrections, sizes::CORRECTIONS))
}

/// Reviews from before `reopened` were of work that has landed since.
fn remarks<'a>(changelog: impl Iterator<Item = &'a Event>, reopened: u64) -> Vec<Remark> {
    let (mut remarks, mut question) = (Vec::<Remark>::new(), None::<(&Event, &str)>);
    let quote = |text: &str| quoted(text, sizes::REMARK);
    let in_full = |text: &str| quoted(text, limits::CORRECTION_BYTES);
    for event in changelog {
        let (who, is_a_review) = (&event.actor, event.role == Some(Role::Manager));
        let mut occasion = String::new();
        let (weight, text) = match &event.change {
            Change::TaskCommented { text } if event.role == Some(Role::Worker) => {
                (Weight::WorkersComment, format!("{who} commented:\n{}", quote(text)))
            }
            Change::TaskCommented { text } => (Weight::Comment, format!("{who} commented:\n{}", quote(text))),
            Change::TaskSteered { text } => (Weight::Correction, format!("{who} corrected it:\n{}", in_full(text))),
            Change::RequestReviewed { text, .. } if !text.is_empty() && event.seq > reopened => {
                (Weight::Correction, format!("On its pull request:\n{}", in_full(text)))
            }
            // The daemon blocks a task whose last attempt is sent back.
            Change::AttemptFailed { reason, .. } if is_a_review && event.seq > reopened => {
                (Weight::Review, format!("A reviewer sent it back:\n{}", quote(reason)))
            }
            Change::TaskTransitioned(Transition { edge: Edge::Submit, .. }) => {
                remarks.iter_mut().for_each(|remark| remark.occasion.clear());
                continue;
            }
            Change::TaskTransitioned(Transition { edge: Edge::Validate, .. }) => {
                remarks.retain(|remark| remark.weight != Weight::Review);
                continue;
            }
            Change::TaskTransitioned(Transition { edge, reason: Some(reason), .. }) => match edge {
                Edge::Escalate | Edge::Block => {
                    question = Some((event, reason));
                    continue;
                }
                Edge::Answer | Edge::Unblock => match question.take() {
                    Some((asked, text)) if asked.role.is_some() => (
                        Weight::Correction,
                        format!("{} asked:\n{}\n{who} answered:\n{}", asked.actor, quote(text), in_full(reason)),
                    ),
                    asked => {
                        if let Some((_, text)) = asked.filter(|_| *edge == Edge::Answer) {
                            occasion = format!("It had gone to a human:\n{}\n", quote(text));
                        }
                        (Weight::Correction, format!("{who} sent it back:\n{}", in_full(reason)))
                    }
                },
                Edge::Rework | Edge::Release if is_a_review && event.seq > reopened => {
                    (Weight::Review, format!("A reviewer sent it back:\n{}", quote(reason)))
                }
                Edge::Rework | Edge::Release if event.role == Some(Role::Human) => {
                    (Weight::Correction, format!("{who} sent it back:\n{}", quote(reason)))
                }
                Edge::Reopen if event.role.is_some() => {
                    (Weight::Correction, format!("{who} reopened it:\n{}", quote(reason)))
                }
                _ => continue,
            },
            Change::RevertStarted { reason, .. } => {
                question = Some((event, reason));
                continue;
            }
            Change::RevertFinished { .. } => {
                let reason = question.take().map_or("", |(_, reason)| reason);
                (Weight::Correction, format!("Its earlier work landed, and was reverted:\n{}", quote(reason)))
            }
            _ => continue,
        };
        if remarks.last().is_none_or(|last| last.text != text) {
            remarks.push(Remark { weight, text, occasion });
        }
    }
    remarks
}

/// As many as fit, the weightiest and then the newest first, in their own order.
fn within(remarks: Vec<Remark>, max_bytes: usize) -> String {
    let mut order: Vec<usize> = (0..remarks.len()).rev().collect();
    order.sort_by_key(|at| remarks[*at].weight <= Weight::Comment);
    let mut bytes = 0;
    let fits = |at: &usize| {
        bytes += remarks[*at].occasion.len() + remarks[*at].text.len() + 2;
        bytes <= max_bytes
    };
    let mut kept: Vec<usize> = order.into_iter().take_while(fits).collect();
    kept.sort_unstable();
    let left_out = remarks.len() - kept.len();
    let note = (left_out > 0).then(|| format!("{left_out} older ones are left out; `task show` has all."));
    let texts = kept.into_iter().map(|at| format!("{}{}", remarks[at].occasion, remarks[at].text));
    note.into_iter().chain(texts).collect::<Vec<_>>().join("\n\n")
}

/// What the gates, the lints or the queue last had against the work, unless an agent has ended since.
pub fn last_failure(changelog: &[Event]) -> String {
    let mut is_rescoped = false;
    for event in latest_work(changelog).iter().rev() {
        match &event.change {
            Change::AttemptFailed { reason, .. } if event.role != Some(Role::Manager) => {
                let lines = reason.lines().filter(|line| !(is_rescoped && line.starts_with("[scope-")));
                return quoted(&lines.collect::<Vec<_>>().join("\n"), sizes::LIST);
            }
            Change::TaskUpdated { patch } => is_rescoped |= patch.scope.is_some(),
            Change::AttemptFinished {
                outcome: AttemptEnd::Done | AttemptEnd::NeedsHuman | AttemptEnd::Blocked,
                ..
            }
            | Change::TaskTransitioned(Transition { to: Status::Review, .. })
            | Change::AttemptRefunded => break,
            _ => {}
        }
    }
    String::new()
}

/// Whether the task asks for something else than when a worker last started on it.
pub fn has_changed_since_the_last_attempt(changelog: &[Event]) -> bool {
    let is_a_start = |event: &Event| matches!(event.change, Change::AttemptStarted { phase, .. } if phase.is_work());
    let is_a_rewording = |event: &Event| matches!(&event.change, Change::TaskUpdated { patch } if patch.rewords());
    // The newest start is that of the agent which is being briefed.
    let mut periods = changelog.rsplit(is_a_start).skip(1);
    periods.next().is_some_and(|events| events.iter().any(is_a_rewording)) && periods.next().is_some()
}

/// The newest that a planner has written in this phase, whether or not it was accepted.
pub fn last_document(changelog: &[Event], wanted: Phase) -> &str {
    let written = changelog.iter().rev().find_map(|event| match &event.change {
        Change::DocumentWritten { phase, text, .. } if *phase == wanted => Some(text.as_str()),
        _ => None,
    });
    written.unwrap_or_default()
}
