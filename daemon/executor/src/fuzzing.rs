//! What holds for anything that a runner or a cluster sends.

use std::io::BufReader;
use std::path::{Component, Path};
use std::sync::mpsc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

use crate::channel::read_all;
use crate::fuzz::{Parser, owned};
use crate::kubernetes::status::{Standing, standing};
use crate::near::returned::is_fit;
use crate::protocol::Reply;

pub const PARSERS: &[Parser] = &[
    ("frames", || owned(&[REPLIES]), frames),
    ("paths", || owned(&["src/.gitignore", "a/../.git/b"]), path),
    ("pods", || owned(&[POD]), pod),
];

const REPLIES: &str = r#"{"Ready":{"git":"2.40","can_confine":true}}

    {"File":["YS9i","Plain"]}
    {"Chunk":"aGk="}
    {"Saved":{"visit":null,"left_out":{"message":"m","needs_human":false}}}
    "Done"
"#;

const POD: &str = r#"{"metadata":{"name":"p","deletionTimestamp":null},"status":{"phase":"Running",
    "conditions":[{"type":"PodScheduled","reason":"Unschedulable"}],
    "containerStatuses":[{"name":"c","state":{"running":{},"waiting":{"reason":"Pulling"}}}]}}"#;

/// The same replies are read wherever the stream is cut.
fn frames(text: &str) {
    let read = |size| {
        let (sender, replies) = mpsc::sync_channel(text.lines().count());
        let gone =
            read_all::<Reply>(BufReader::with_capacity(size, text.as_bytes()), &Mutex::new(Instant::now()), &sender);
        let replies: Vec<_> = replies.try_iter().map(|reply| serde_json::to_value(reply.unwrap()).unwrap()).collect();
        (replies, gone.0)
    };
    assert_eq!(read(3), read(text.len() + 1));
}

/// A path that is taken stays inside the checkout, and out of Git's folder.
fn path(text: &str) {
    let is_inside = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    assert!(!is_fit(text.as_bytes()) || !text.is_empty() && Path::new(text).components().all(is_inside));
}

fn pod(text: &str) {
    let Ok(pod) = text.parse::<Value>() else { return };
    if let Standing::Running(_) = standing(&pod, "c") {
        assert!(pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] != "Failed");
    }
}

#[test]
fn the_properties_hold_for_fuzzed_samples() {
    crate::fuzz::fuzz_each(PARSERS);
}
