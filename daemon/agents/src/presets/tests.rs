//! The ends of streams that the real programs printed against a scripted model, cut to the fields that we read.

use std::fs;
use std::time::Duration;

use devrag_engine::AgentEnd;
use devrag_proto::AttemptEnd;
use devrag_proto::trouble::{SHORT_PAUSE, Trouble};
use serde_json::{Value, json};

use super::events::end_for;
use super::*;
use crate::fuzzing::STREAMS;
use crate::stream::StreamState;

fn read_output(program: &str, output: &str) -> StreamState {
    let mut stream = StreamState::default();
    output.lines().for_each(|line| (Preset::named(program).unwrap().adapter)(line.as_bytes(), &mut stream));
    stream
}

fn recorded(program: &str, name: &str) -> StreamState {
    read_output(program, &fs::read_to_string(format!("{STREAMS}/{program}-{name}.jsonl")).unwrap())
}

#[test]
fn each_program_gives_its_final_message_and_usage() {
    for preset in PRESETS {
        let stream = recorded(preset.name, "done");
        assert_eq!(stream.result, Some(AgentEnd::bare(AttemptEnd::Done, "That is all.".to_owned())));
        assert_eq!((stream.usage.input_tokens, stream.usage.output_tokens), (200, 20), "{}", preset.name);
        assert_eq!(
            (stream.usage.cost_usd.is_some(), stream.activity.as_str()),
            (preset.reports_dollars, "That is all.")
        );
    }
}

#[test]
fn troubles_are_told_apart() {
    for (programs, name, end, words) in [
        ("claude codex gemini", "key", AttemptEnd::Denied, "key or login"),
        ("claude codex", "credit", AttemptEnd::Denied, "no credit"),
        ("claude codex gemini", "throttle", AttemptEnd::Limit, "throttled"),
        ("codex gemini", "limit", AttemptEnd::Limit, "usage limit"),
        ("claude", "offline", AttemptEnd::Limit, "unreachable"),
        ("gemini", "daily", AttemptEnd::Limit, "usage limit"),
    ] {
        for program in programs.split(' ') {
            let outcome = recorded(program, name).result.unwrap();
            assert!(outcome.end == end && outcome.message.unwrap().contains(words), "{program} {name}");
        }
    }
    assert_eq!(recorded("gemini", "limit").result.unwrap().retry_after, Some(Duration::from_secs(7200)));
}

fn assert_read_as(trouble: Trouble, program: &str, event: Value, message: &str) {
    assert_eq!(read_output(program, &event.to_string()).result, Some(end_for(trouble, message)), "{program}");
}

#[test]
fn each_kind_of_claudes_errors() {
    for (trouble, status, message) in [
        (Trouble::SpendCap, 400, "API Error: 400 You have reached your specified API usage limits."),
        (Trouble::SpendCap, 429, "You've hit your monthly spend limit"),
        (Trouble::NoCredit, 429, "Your org is out of usage · add funds to continue"),
        (Trouble::NoCredit, 402, "API Error: 402 Payment problem"),
        (Trouble::NotCovered, 400, "Your ANTHROPIC_API_KEY belongs to a disabled organization"),
        (Trouble::NotCovered, 403, "Your organization has disabled API key authentication · run /login"),
        (Trouble::NotCovered, 403, "API Error: 403 Not for this key"),
        (Trouble::NoModel, 404, "There's an issue with the selected model (x)."),
        (Trouble::NoModel, 400, "Claude Opus is not available with the Claude Pro plan. Run /login"),
        (Trouble::BadKey, 0, "Not logged in · Please run /login"),
        (Trouble::Limit(None), 429, "You've hit your weekly limit"),
        (Trouble::Throttle, 429, "Server is temporarily limiting requests (not your usage limit)"),
        (Trouble::Outage, 500, "API Error: 500 Internal server error."),
        (Trouble::Outage, 529, "API Error: 529 Overloaded."),
        (Trouble::Outage, 0, "Request timed out"),
        (Trouble::Other, 400, "Prompt is too long"),
        (Trouble::Other, 0, "API Error: This request appears to violate our Usage Policy."),
        (Trouble::Other, 400, "API Error: 400 messages.1: unexpected role"),
    ] {
        let event = json!({"type": "result", "is_error": true, "api_error_status": status, "result": message});
        assert_read_as(trouble, "claude", event, message);
    }
}

#[test]
fn each_kind_of_codexs_errors() {
    for (trouble, message) in [
        (Trouble::SpendCap, "You hit your spend cap set in your workspace."),
        (Trouble::NoCredit, "Your workspace is out of credits."),
        (Trouble::NotCovered, "To use Codex with your ChatGPT plan, upgrade to Plus."),
        (Trouble::NotCovered, "unexpected status 403 Forbidden: Not in this region"),
        (Trouble::NoModel, "The model `x` does not exist or you do not have access to it."),
        (Trouble::BadKey, "Your access token could not be refreshed."),
        (Trouble::Limit(None), "You’ve hit your usage limit. Purchase more credits or try again later."),
        (Trouble::Throttle, "exceeded retry limit, last status: 429 Too Many Requests"),
        (Trouble::Outage, "We’re currently experiencing high demand, which may cause temporary errors."),
        (Trouble::Outage, "unexpected status 502 Bad Gateway: Unknown error"),
        (Trouble::Outage, "stream disconnected before completion: idle timeout"),
        (Trouble::Other, "Codex ran out of room in the model's context window."),
        (Trouble::Other, "stream disconnected before completion: Your input exceeds the context window."),
        (Trouble::Other, "stream disconnected before completion: Incomplete response, reason: content_filter"),
        (Trouble::Other, "unexpected status 413 Payload Too Large"),
    ] {
        assert_read_as(trouble, "codex", json!({"type": "turn.failed", "error": {"message": message}}), message);
    }
}

#[test]
fn each_kind_of_geminis_errors() {
    for (trouble, message) in [
        (Trouble::SpendCap, "[API Error: Your project has exceeded its spending cap.] Request a quota increase"),
        (Trouble::NoCredit, "[API Error: Your prepayment credits are depleted.]"),
        (Trouble::NotCovered, "[API Error: User location is not supported for the API use.]"),
        (Trouble::NoModel, "[API Error: models/x is not found for API version v1beta]"),
        (Trouble::NoModel, "[API Error: You exceeded your current quota, limit: 0, model: x. Please retry in 9s]"),
        (Trouble::BadKey, "[API Error: Could not load the default credentials.]"),
        (Trouble::Limit(None), "[API Error: You have exhausted your daily quota on this model.]"),
        (Trouble::Throttle, "[API Error: You exceeded your current quota, limit: 10. Please retry in 9s]"),
        (Trouble::Outage, "[API Error: The service is currently unavailable.]"),
        (Trouble::Outage, "[API Error: An internal error has occurred.]"),
        (Trouble::Outage, "[API Error: exception TypeError: fetch failed sending request]"),
        (Trouble::Other, "[API Error: The input token count (2000000) exceeds the maximum]"),
        (Trouble::Other, "[API Error: Request contains an invalid argument.]"),
    ] {
        let event = json!({"type": "result", "status": "error", "error": {"message": message}});
        assert_read_as(trouble, "gemini", event, message);
    }
}

/// Only a subscription gets this event, so it is written from Claude Code's documentation.
#[test]
fn claudes_limit_event_gives_the_reset_and_an_overage_status_does_not() {
    let failure = r#"{"type":"result","subtype":"success","is_error":true,"api_error_status":429,"result":"No"}"#;
    let wait = |info: &str| {
        let stream = format!(
            "{{\"type\":\"rate_limit_event\",\"rate_limit_info\":{{{info},\"resetsAt\":9000000000}}}}\n{failure}"
        );
        read_output("claude", &stream).result.unwrap().retry_after.unwrap()
    };
    assert!(wait(r#""status":"rejected""#) > Duration::from_secs(86_400));
    assert_eq!(wait(r#""status":"allowed","overageStatus":"rejected""#), SHORT_PAUSE);
}

#[test]
fn a_throttle_that_speaks_of_billing_is_no_empty_account() {
    let message = "You exceeded your current quota, please check your plan and billing details. Please retry in 34s";
    let stream = format!(r#"{{"type":"result","status":"error","error":{{"message":"{message}"}}}}"#);
    assert_eq!(read_output("gemini", &stream).result.unwrap().end, AttemptEnd::Limit);
}

#[test]
fn a_task_about_limits_is_no_limit() {
    let said = "usage limit reached, resets 3am (UTC); 401 Unauthorized; credit balance";
    let claude = format!(r#"{{"type":"result","subtype":"success","is_error":false,"result":"{said}"}}"#);
    let codex = format!("{{\"type\":\"error\",\"message\":\"{said}\"}}\n{{\"type\":\"turn.completed\"}}");
    let gemini = format!(
        "{{\"type\":\"message\",\"role\":\"assistant\",\"content\":\"{said}\"}}\n{{\"type\":\"result\",\"status\":\"success\"}}"
    );
    for (program, stream) in [("claude", claude), ("codex", codex), ("gemini", gemini)] {
        assert_eq!(read_output(program, &stream).result.unwrap().end, AttemptEnd::Done);
    }
}
