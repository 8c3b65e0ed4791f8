//! What is read from a stream's own events, because the client library drops it: why a reply failed or was refused, and
//! the replies of servers such as llama-server, which leave out fields or interleave their calls.

use std::collections::BTreeMap;

use genai::chat::{ContentPart, MessageContent, PromptTokensDetails, StopReason, StreamEnd, ToolCall, Usage};
use serde_json::{Value, json};

/// Only an event with one of these is parsed a second time.
const MARKS: [&str; 6] = [
    "\"response.completed\"",
    "\"response.incomplete\"",
    "\"response.failed\"",
    "\"blockReason\"",
    "\"tool_use\"",
    "\"input_json_delta\"",
];

#[derive(Default)]
pub struct Frames {
    pub bytes: usize,
    /// Of Responses, which has the whole reply in it.
    last_event: Value,
    failure: Option<Value>,
    /// Of Messages, by their index: an id, a name and the input so far.
    tool_blocks: BTreeMap<u64, [String; 3]>,
}

impl Frames {
    pub fn see(&mut self, data: &str) {
        self.bytes += data.len();
        if !MARKS.iter().any(|mark| data.contains(mark)) {
            return;
        }
        let event: Value = serde_json::from_str(data).unwrap_or_default();
        let (index, block) = (event["index"].as_u64().unwrap_or(0), &event["content_block"]);
        match event["type"].as_str().unwrap_or_default() {
            "response.completed" | "response.incomplete" => self.last_event = event,
            // Azure says why only in a later event, and it is then a throttle.
            "response.failed" if event["response"]["error"].is_null() => {
                self.failure = Some(json!({"code": 429, "message": "the response failed, with no reason"}));
            }
            "response.failed" => self.failure = Some(event["response"]["error"].clone()),
            "content_block_start" if block["type"] == "tool_use" => {
                self.tool_blocks.insert(index, [text(&block["id"]), text(&block["name"]), String::new()]);
            }
            "content_block_delta" => {
                if let Some([.., input]) = self.tool_blocks.get_mut(&index) {
                    *input += event["delta"]["partial_json"].as_str().unwrap_or_default();
                }
            }
            _ if event["promptFeedback"]["blockReason"].is_string() => {
                self.failure = Some(event["promptFeedback"].clone())
            }
            _ => {}
        }
    }

    pub fn failure(&self) -> Option<&Value> {
        self.failure.as_ref()
    }

    pub fn complete(&self, end: &mut StreamEnd) {
        let response = &self.last_event["response"];
        let mut calls: Vec<_> = self.tool_blocks.values().cloned().collect();
        if response.is_object() {
            let reason = response["incomplete_details"]["reason"].as_str().unwrap_or("incomplete");
            let reason = if self.last_event["type"] == "response.completed" { "completed" } else { reason };
            end.captured_stop_reason = Some(StopReason::from(reason.to_owned()));
            end.captured_usage.get_or_insert_with(|| usage_of(&response["usage"]));
        }
        let mut parts: Vec<ContentPart> = end.captured_content.take().into_iter().flatten().collect();
        let has_text = parts.iter().any(ContentPart::is_text);
        for item in response["output"].as_array().into_iter().flatten() {
            if item["type"] == "function_call" {
                calls.push(["call_id", "name", "arguments"].map(|field| text(&item[field])));
            }
            for part in item["content"].as_array().into_iter().flatten() {
                if part["type"] == "refusal" {
                    end.captured_stop_reason = Some(StopReason::ContentFilter(text(&part["refusal"])));
                } else if part["type"] == "output_text" && !has_text {
                    parts.push(text(&part["text"]).into());
                }
            }
        }
        parts.retain(|part| calls.is_empty() || !part.is_tool_call());
        for [call_id, fn_name, input] in calls {
            let fn_arguments = serde_json::from_str(&input).unwrap_or(input.into());
            parts.push(ToolCall { call_id, fn_name, fn_arguments, thought_signatures: None }.into());
        }
        end.captured_content = Some(MessageContent::from_parts(parts));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn usage_of(usage: &Value) -> Usage {
    let count = |value: &Value| value.as_i64().and_then(|count| count.try_into().ok());
    let cached_tokens = count(&usage["input_tokens_details"]["cached_tokens"]);
    Usage {
        prompt_tokens: count(&usage["input_tokens"]),
        completion_tokens: count(&usage["output_tokens"]),
        prompt_tokens_details: Some(PromptTokensDetails { cached_tokens, ..PromptTokensDetails::default() }),
        ..Usage::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_stream_loses_no_call_that_has_started() {
        let samples = [
            r#"{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"b"}}
               {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"[1]"}}"#,
            r#"{"type":"response.completed","response":{"usage":{"input_tokens":7},"output":[{"type":"function_call"}]}}"#,
        ];
        crate::fuzz::fuzz(&samples, |text| {
            let (mut frames, mut end) = (Frames::default(), StreamEnd::default());
            text.lines().for_each(|line| frames.see(line));
            frames.complete(&mut end);
            assert!(end.captured_into_tool_calls().unwrap_or_default().len() >= frames.tool_blocks.len());
        });
    }

    #[test]
    fn calls_that_are_open_at_once_are_all_kept() {
        let (mut frames, mut end) = (Frames::default(), StreamEnd::default());
        for index in [0, 1] {
            frames.see(
                &json!({"type": "content_block_start", "index": index, "content_block": {"type": "tool_use"}})
                    .to_string(),
            );
        }
        for (index, part) in [(0, "[0"), (1, "[1]"), (0, "]")] {
            let delta = json!({"type": "input_json_delta", "partial_json": part});
            frames.see(&json!({"type": "content_block_delta", "index": index, "delta": delta}).to_string());
        }
        frames.complete(&mut end);
        let inputs: Vec<_> =
            end.captured_into_tool_calls().unwrap().into_iter().map(|call| call.fn_arguments).collect();
        assert_eq!(inputs, [json!([0]), json!([1])]);
    }
}
