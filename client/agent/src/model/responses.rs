//! The last event of a Responses stream, which has the whole reply. The client library skips it if it lacks any
//! field that OpenAI sends, as other servers' do, and drops the cause of a failure or a refusal.

use genai::chat::{MessageContent, PromptTokensDetails, StopReason, StreamEnd, ToolCall, Usage};
use serde_json::Value;

pub fn is_last_event(data: &str) -> bool {
    ["\"response.completed\"", "\"response.incomplete\"", "\"response.failed\""].iter().any(|kind| data.contains(kind))
}

pub fn complete(end: &mut StreamEnd, event: &Value) {
    let response = &event["response"];
    let reason = match event["type"].as_str() {
        Some("response.completed") => "completed",
        Some("response.incomplete") => response["incomplete_details"]["reason"].as_str().unwrap_or("incomplete"),
        _ => return,
    };
    end.captured_stop_reason = Some(StopReason::from(reason.to_owned()));
    let count = |value: &Value| value.as_i64().and_then(|count| count.try_into().ok());
    let usage = &response["usage"];
    end.captured_usage.get_or_insert_with(|| Usage {
        prompt_tokens: count(&usage["input_tokens"]),
        completion_tokens: count(&usage["output_tokens"]),
        prompt_tokens_details: Some(PromptTokensDetails {
            cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
            ..PromptTokensDetails::default()
        }),
        ..Usage::default()
    });

    let content = end.captured_content.get_or_insert_with(MessageContent::default);
    let (has_text, has_calls) = (content.first_text().is_some(), !content.tool_calls().is_empty());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for item in response["output"].as_array().into_iter().flatten() {
        if item["type"] == "function_call" && !has_calls {
            let arguments = serde_json::from_str(&text(&item["arguments"])).unwrap_or(item["arguments"].clone());
            let (call_id, fn_name) = (text(&item["call_id"]), text(&item["name"]));
            content.push(ToolCall { call_id, fn_name, fn_arguments: arguments, thought_signatures: None });
        }
        for part in item["content"].as_array().into_iter().flatten() {
            if part["type"] == "refusal" {
                end.captured_stop_reason = Some(StopReason::ContentFilter(text(&part["refusal"])));
            } else if part["type"] == "output_text" && !has_text {
                content.push(text(&part["text"]));
            }
        }
    }
}
