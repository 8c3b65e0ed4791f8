//! Keeps the user's secrets out of the log, whoever quotes them.

use std::borrow::Cow;

use devrag_engine::{Decision, State};
use devrag_jobs::Secrets;
use devrag_proto::{Change, Error, Result, RunEnd, Title};
use serde_json::Value;

/// `decision` with its texts masked, and the state that it then leads to from `before`.
pub(super) fn mask_decision(secrets: &Secrets, before: &State, mut decision: Decision) -> Result<Decision> {
    let mut has_changed = false;
    for event in &mut decision.events {
        let (title, texts) = texts(&mut event.change);
        if let Some(title) = title
            && let Cow::Owned(masked) = secrets.mask(title.as_str())
        {
            (*title, has_changed) = (masked.parse()?, true);
        }
        for text in texts {
            if let Cow::Owned(masked) = secrets.mask(text) {
                (*text, has_changed) = (masked, true);
            }
        }
    }
    if has_changed {
        decision.state = before.clone();
        for event in &decision.events {
            decision.state.apply(event).expect("no rule depends on these texts");
        }
    }
    Ok(decision)
}

/// The free text of an event. The gates mask their own evidence, which must compare equal from one time to the next.
fn texts(change: &mut Change) -> (Option<&mut Title>, Vec<&mut String>) {
    match change {
        Change::TaskCreated { spec, .. } => {
            (Some(&mut spec.title), spec.criteria.iter_mut().chain([&mut spec.body]).collect())
        }
        Change::TaskImported { spec, reason, .. } => {
            (Some(&mut spec.title), spec.criteria.iter_mut().chain([&mut spec.body]).chain(reason).collect())
        }
        Change::TaskUpdated { patch } => {
            (patch.title.as_mut(), patch.criteria.iter_mut().flatten().chain(&mut patch.body).collect())
        }
        Change::TaskTransitioned(transition) => (None, transition.reason.iter_mut().collect()),
        Change::PushFinished { error: text } | Change::AttemptFinished { message: text, .. } => {
            (None, text.iter_mut().collect())
        }
        Change::ProofClaimed { proof } => (None, proof.values_mut().flatten().collect()),
        Change::LessonsProposed { lessons: texts } | Change::RunStarted { warnings: texts, .. } => {
            (None, texts.iter_mut().collect())
        }
        Change::TaskCommented { text }
        | Change::TaskSteered { text }
        | Change::DocumentWritten { text, .. }
        | Change::LessonLearned { text, .. }
        | Change::RevertStarted { reason: text, .. }
        | Change::FindingAccepted { reason: text, .. }
        | Change::MergeFailed { reason: text, .. }
        | Change::RemoteLost { reason: text }
        | Change::RequestReviewed { text, .. }
        | Change::AttemptFailed { reason: text, .. }
        | Change::RunFinished { end: RunEnd::Paused { reason: text } | RunEnd::Halted { reason: text }, .. } => {
            (None, vec![text])
        }
        Change::RunFinished { end: RunEnd::Failed { error }, .. } => (None, error_texts(error)),
        _ => (None, Vec::new()),
    }
}

pub fn mask_error(secrets: &Secrets, mut error: Error) -> Error {
    error_texts(&mut error).into_iter().for_each(|text| secrets.mask_in_place(text));
    error
}

fn error_texts(error: &mut Error) -> Vec<&mut String> {
    let mut texts: Vec<&mut String> = error.hint.iter_mut().chain([&mut error.message]).collect();
    let mut pending: Vec<&mut Value> = error.data.as_deref_mut().into_iter().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values_mut()),
            _ => {}
        }
    }
    texts
}
