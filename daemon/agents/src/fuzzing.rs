//! What holds for anything that an agent prints, and for any `.env` file of Gemini's.

use std::fs;

use jiff::ZonedDateTime;

use crate::fuzz::{Parser, owned};
use crate::lines::Lines;
use crate::presets::{PRESETS, gemini, reset};
use crate::shell;
use crate::stream::{Adapter, StreamState};

pub const PARSERS: &[Parser] = &[
    ("streams", recorded_streams, preset_stream),
    ("shell", || owned(&[SHELL_OUTPUT]), shell_output),
    (
        "resets",
        || owned(&["at Jan 1st, 2027 2:57 PM.", "at Dec 31, 9999 11:59pm (Pacific/Apia)", "at 8h44m7.5s"]),
        reset_time,
    ),
    ("gemini-env", || owned(&["export KEY = a=b # mine\nOTHER=\"a b\"\n"]), env_file),
];

pub(crate) const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/presets/streams");

const SHELL_OUTPUT: &str = r#"working
    {"cost_usd":0.25,"output_tokens":7}
    {"outcome":"limit","cost_usd":0.5,"input_tokens":1,"retry_after_secs":9}
    {"outcome":"done","message":"Hi","accept":{}}"#;

fn recorded_streams() -> Vec<String> {
    let mut paths: Vec<_> = fs::read_dir(STREAMS).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// Calls `check` after each line.
fn read(adapter: Adapter, text: &str, mut check: impl FnMut(&StreamState)) {
    let mut stream = StreamState::default();
    Lines::default().push(format!("{text}\n").as_bytes(), |line| {
        adapter(line, &mut stream);
        assert!(stream.usage.cost_usd.is_none_or(|dollars| dollars.is_finite() && dollars >= 0.0));
        check(&stream);
    });
}

fn preset_stream(text: &str) {
    for preset in PRESETS {
        read(preset.adapter, text, |_| {});
    }
}

/// What has been spent stays spent.
fn shell_output(text: &str) {
    let mut before = (None, 0, 0);
    read(shell::read_line, text, |StreamState { usage, .. }| {
        assert!(usage.cost_usd >= before.0 && usage.input_tokens >= before.1 && usage.output_tokens >= before.2);
        before = (usage.cost_usd, usage.input_tokens, usage.output_tokens);
    });
}

fn reset_time(text: &str) {
    let now: ZonedDateTime = "2026-12-31T22:00:00[UTC]".parse().unwrap();
    assert!(reset::in_text(text, "at ", &now).is_none_or(|wait| wait >= reset::ROUNDING));
    reset::after(text, "at ");
}

/// A process can be started with each variable.
fn env_file(text: &str) {
    for (name, value) in text.lines().filter_map(gemini::assignment) {
        assert!(!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'));
    }
}

#[test]
fn the_properties_hold_for_fuzzed_samples() {
    crate::fuzz::fuzz_each(PARSERS);
}
