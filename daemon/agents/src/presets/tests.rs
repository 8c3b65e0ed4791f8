//! The ends of streams that the real programs printed against a scripted model, cut to the fields that we read.

use std::fs;

use super::*;
use crate::stream::StreamState;

const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/presets/streams");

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
        ("gemini", "daily", AttemptEnd::Limit, "usage limit"),
    ] {
        for program in programs.split(' ') {
            let outcome = recorded(program, name).result.unwrap();
            assert!(outcome.end == end && outcome.message.unwrap().contains(words), "{program} {name}");
        }
    }
    assert_eq!(recorded("gemini", "limit").result.unwrap().retry_after, Some(Duration::from_secs(7200)));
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
    assert_eq!(wait(r#""status":"allowed","overageStatus":"rejected""#), THROTTLE_PAUSE);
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

#[test]
fn a_fuzzed_stream_is_heard_without_a_panic() {
    let mut streams: Vec<_> = fs::read_dir(STREAMS).unwrap().map(|entry| entry.unwrap().path()).collect();
    streams.sort();
    let mut samples: Vec<_> = streams.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    samples.push(r#"{"outcome":"limit","cost_usd":0.5,"input_tokens":1,"retry_after_secs":9,"accept":{}}"#.into());
    crate::fuzz::fuzz(&samples, |_, text| {
        for adapter in PRESETS.map(|preset| preset.adapter).into_iter().chain([crate::shell::read_line as Adapter]) {
            let mut stream = StreamState::default();
            text.lines().for_each(|line| adapter(line.as_bytes(), &mut stream));
            assert!(stream.usage.cost_usd.is_none_or(|dollars| dollars >= 0.0));
        }
    });
}
