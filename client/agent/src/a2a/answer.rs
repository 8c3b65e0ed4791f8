//! What a remote agent has given back: patches, an outcome and words.

use base64::prelude::{BASE64_STANDARD, Engine};
use devrag_proto::Usage;
use devrag_proto::agent::{Ending, News};
use serde_json::{Map, Value};

use super::remote::{Fault, Remote};
use super::source;
use crate::outcome;
use crate::session::{Result, Session, tell};
use crate::text::clipped;

const SUMMARY_BYTES: usize = 16 << 10;

pub fn parts_of(message: &Value) -> impl Iterator<Item = &Value> {
    message["parts"].as_array().into_iter().flatten()
}

pub fn words_of(message: &Value) -> String {
    clipped(&parts_of(message).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"), SUMMARY_BYTES)
}

fn is_named_as_a_patch(name: &Value) -> bool {
    name.as_str().is_some_and(|name| name.ends_with(".patch") || name.ends_with(".diff"))
}

fn starts_as_a_patch(part: &Value) -> bool {
    part["text"].as_str().is_some_and(|text| text.starts_with("diff --git ") || text.starts_with("--- "))
}

/// `so_far` is what the artifact's earlier parts have of a patch, since one that was streamed is in several.
fn is_patch(artifact: &Value, part: &Value, so_far: &[u8]) -> bool {
    let kind = part["mediaType"].as_str().unwrap_or_default();
    let is_marked = kind.contains("x-diff") || kind.contains("x-patch") || is_named_as_a_patch(&part["filename"]);
    let is_of_a_hunk = |line: &str| line.starts_with([' ', '+', '-', '@', '\\']);
    let goes_on = so_far.ends_with(b"\n") && part["text"].as_str().is_some_and(|text| text.lines().all(is_of_a_hunk));
    let is_the_artifact = so_far.is_empty() && is_named_as_a_patch(&artifact["name"]) && part.get("data").is_none();
    is_marked || starts_as_a_patch(part) || goes_on || is_the_artifact
}

/// Applies the patches among `pieces`, which are artifacts and messages, and reports the outcome. Returns the words.
pub fn take(
    session: &Session,
    remote: &Remote,
    pieces: &[&Value],
    may_write: bool,
    is_resumed: bool,
) -> Result<String> {
    let (mut patches, mut words, mut outcome) = (Vec::new(), Vec::new(), None);
    for piece in pieces {
        let mut patch = Vec::new();
        for part in parts_of(piece) {
            if is_patch(piece, part, &patch) {
                if starts_as_a_patch(part) && patch.last().is_some_and(|byte| *byte != b'\n') {
                    patch.push(b'\n');
                }
                patch.extend(content(session, remote, part)?);
            } else if let Some(text) = part["text"].as_str() {
                outcome = outcome::parse(text).or_else(|| outcome::last_line(text)).or(outcome);
                words.push(text);
            } else if part["data"].get("outcome").is_some() {
                outcome = Some(part["data"].clone());
            }
        }
        if may_write && !patch.trim_ascii().is_empty() {
            patches.push(patch);
        }
    }
    let words = clipped(&words.join("\n"), SUMMARY_BYTES);
    eprintln!("{words}");
    if let Some(outcome) = outcome.as_mut().and_then(Value::as_object_mut) {
        tell(News::Usage(take_usage(outcome)));
    }
    let has_patch = !patches.is_empty();
    for patch in patches {
        eprintln!("> applying a patch of {} bytes", patch.len());
        source::apply(session, patch, is_resumed)?;
    }
    match outcome {
        Some(outcome) => match outcome::report(session, outcome) {
            Ok(()) => Ok(String::new()),
            Err(why) => Err(Ending::failed(format!("the agent's outcome makes no sense: {why}"))),
        },
        None if words.contains("\"outcome\"") => {
            Err(Ending::failed(format!("the agent's outcome cannot be read: {words}")))
        }
        None if has_patch => Ok(words),
        None => Err(Ending::failed(format!("the agent has given neither a patch nor an outcome: {words}"))),
    }
}

/// As in a shell agent's last line, these may stand beside a report's own fields. A2A has only floats for numbers.
fn take_usage(outcome: &mut Map<String, Value>) -> Usage {
    let mut figure = |name: &str| outcome.remove(name)?.as_f64().filter(|number| *number >= 0.0);
    let [input_tokens, output_tokens] =
        ["input_tokens", "output_tokens"].map(|name| figure(name).unwrap_or(0.0) as u64);
    Usage { cost_usd: figure("cost_usd"), input_tokens, output_tokens }
}

fn content(session: &Session, remote: &Remote, part: &Value) -> Result<Vec<u8>> {
    match (part["text"].as_str(), part["raw"].as_str(), part["url"].as_str()) {
        (Some(text), ..) => Ok(text.into()),
        (_, Some(raw), _) => {
            BASE64_STANDARD.decode(raw).map_err(|error| Ending::failed(format!("the patch is garbled: {error}")))
        }
        (.., Some(url)) => session.until_stopped(remote.fetch(url))?.map_err(Fault::ending),
        _ => Err(Ending::failed("the agent's patch has no text, bytes or address")),
    }
}
