//! Making a long history short, with no call to the model: the newest turns stay nearly whole, and older ones get a line.
//!
//! The result is plain text. A provider would refuse signed reasoning whose earlier turns had changed.

use crate::conversation::{BYTES_PER_TOKEN, Message, Reply, ToolResult};
use crate::text::{clipped, headline};
use crate::tools::subject;

const LEAD: &str = "Your earlier turns no longer fit, and this is a record of them. The files are as you left them; read \
    again what you need.\n\n";

/// By what the provider last counted, unless that is less than the text can be, as when a server silently drops some.
pub fn tokens_in(conversation: &[Message], tool_bytes: usize) -> usize {
    let (mut counted, mut bytes) = (tool_bytes / BYTES_PER_TOKEN, tool_bytes);
    for message in conversation {
        if let Message::Model(reply, _) = message
            && reply.usage.input_tokens > 0
        {
            counted = reply.usage.input_tokens as usize;
        }
        counted += message.bytes() / BYTES_PER_TOKEN;
        bytes += message.bytes();
    }
    counted.max(bytes / (BYTES_PER_TOKEN + 2))
}

pub fn summary(turns: &[(Reply, Vec<ToolResult>)], max_bytes: usize) -> String {
    let (mut parts, mut bytes, mut is_recent) = (Vec::new(), LEAD.len(), true);
    for (reply, results) in turns.iter().rev() {
        let whole = is_recent.then(|| in_full(reply, results, max_bytes / 4));
        let whole = whole.filter(|text| bytes + text.len() <= max_bytes * 2 / 3);
        is_recent = whole.is_some();
        let part = whole.unwrap_or_else(|| in_brief(reply, results));
        bytes += part.len();
        if bytes > max_bytes {
            break;
        }
        parts.push(part);
    }
    let left_out = turns.len() - parts.len();
    parts.extend((left_out > 0).then(|| format!("({left_out} older turns are left out.)\n")));
    parts.push(LEAD.to_owned());
    parts.into_iter().rev().collect()
}

fn in_full(reply: &Reply, results: &[ToolResult], max_bytes: usize) -> String {
    let mut text = said(&clipped(&reply.text, max_bytes / 2));
    for (call, result) in reply.calls.iter().zip(results) {
        let output = clipped(&result.text(), max_bytes / results.len());
        text += &format!("You called {}, which gave this data:\n<result>\n{output}\n</result>\n", subject(call));
    }
    text
}

fn in_brief(reply: &Reply, results: &[ToolResult]) -> String {
    let mut text = said(&clipped(&reply.text, 600));
    for (call, result) in reply.calls.iter().zip(results) {
        text += &format!("You called {}: {}\n", subject(call), headline(&result.text(), 80));
    }
    text
}

fn said(words: &str) -> String {
    if words.trim().is_empty() { String::new() } else { format!("You said: {words}\n") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::conversation::{Standing, ToolCall};

    #[test]
    fn it_fits_and_keeps_the_newest_best() {
        let turn = |number: usize| {
            let input = json!({"path": format!("file-{number}")});
            let calls = vec![ToolCall { id: String::new(), name: "read".into(), input, signatures: None }];
            let output = format!("start\n{}\nend-{number}", "é".repeat(2000));
            (Reply { calls, ..Reply::default() }, vec![ToolResult::new(Standing::Done, output)])
        };
        let turns: Vec<_> = (0..500).map(turn).collect();
        for max_bytes in [2_000, 20_000, 200_000] {
            let text = summary(&turns, max_bytes);
            assert!(text.len() <= max_bytes + 50 && text.contains("end-499") && !text.contains("end-400"), "{text}");
        }
        assert!(summary(&turns, 200_000).contains("read file-0:"));
    }
}
