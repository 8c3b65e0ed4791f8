//! The limits on what a task may hold.

use std::collections::HashSet;

use devrag_proto::limits::{LINE_BYTES, LIST_ITEMS, TEXT_BYTES};
use devrag_proto::{Spec, floor_char_boundary};

use super::draft::Ruling;
use crate::Refusal;

pub(super) fn at_most(what: &'static str, size: usize, limit: usize, unit: &str) -> Ruling {
    if size > limit { Err(Refusal::Limit { what, limit: format!("{limit} {unit}") }) } else { Ok(()) }
}

pub(super) fn items(what: &'static str, count: usize) -> Ruling {
    at_most(what, count, LIST_ITEMS, "items")
}

/// Text that is not blank.
pub(super) fn text(what: &'static str, text: &str) -> Ruling {
    if text.trim().is_empty() {
        return Err(Refusal::Usage(format!("{what} is blank")));
    }
    at_most(what, text.len(), TEXT_BYTES, "bytes")
}

/// One short line, without the space around it.
pub(super) fn word(what: &'static str, word: &str) -> Ruling<String> {
    let word = word.trim();
    at_most(what, word.len(), LINE_BYTES, "bytes")?;
    text(what, word)?;
    if word.contains(char::is_control) {
        return Err(Refusal::Usage(format!("{what} holds a line break or a control character: {word:?}")));
    }
    Ok(word.to_owned())
}

fn distinct_words(what: &'static str, words: &[String]) -> Ruling<Vec<String>> {
    let mut words = words.iter().map(|text| word(what, text)).collect::<Ruling<Vec<_>>>()?;
    let mut seen = HashSet::new();
    words.retain(|word| seen.insert(word.clone()));
    Ok(words)
}

pub(super) fn spec(spec: Spec) -> Ruling<Spec> {
    at_most("the body", spec.body.len(), TEXT_BYTES, "bytes")?;
    items("the list of criteria", spec.criteria.len())?;
    items("the list of labels", spec.labels.len())?;
    items("the scope", spec.scope.len())?;
    at_most("the text of the criteria", spec.criteria.iter().map(String::len).sum(), TEXT_BYTES, "bytes")?;
    spec.criteria.iter().try_for_each(|criterion| text("a criterion", criterion))?;
    Ok(Spec { labels: distinct_words("a label", &spec.labels)?, scope: distinct_words("a glob", &spec.scope)?, ..spec })
}

/// A reason that the daemon gives, which may quote output of any length, and must not be refused for that.
pub(super) fn clipped(mut reason: String) -> String {
    if reason.len() > TEXT_BYTES / 2 {
        let end = floor_char_boundary(&reason, TEXT_BYTES / 2);
        reason.replace_range(end.., "\n[cut here]");
    }
    if reason.trim().is_empty() { "no reason was given".to_owned() } else { reason }
}
