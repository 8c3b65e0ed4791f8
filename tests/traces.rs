//! Spans, against a receiver on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use crate::harness::*;

/// One request's head and body.
fn receive(listener: &TcpListener, status: &str) -> (String, Vec<u8>) {
    let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
    while !head.ends_with("\r\n\r\n") {
        assert!(stream.read_line(&mut head).unwrap() > 0);
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    let mut body = vec![0; length];
    stream.read_exact(&mut body).unwrap();
    stream
        .get_mut()
        .write_all(format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").as_bytes())
        .unwrap();
    (head, body)
}

#[test]
fn spans_nest_with_their_durations_and_hold_no_text() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repo = Shell::crew(r#"touch a; report done '"message":"s3cret"'"#, "sleep 0.3", 0);
    let repo = repo.with("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}/", listener.local_addr().unwrap()));
    repo.ok("task create s3cret --body s3cret");
    let _run = repo.with("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b").with("TOKEN", "s3cret").start("run");

    let mut spans: Vec<Value> = Vec::new();
    while spans.iter().all(|span| span["name"] != "run") {
        let (head, body) = receive(&listener, "200 OK");
        let body: Value = serde_json::from_slice(&body).unwrap();
        assert_has(body["resourceSpans"][0]["resource"].to_string(), r#""stringValue":"devrag""#);
        assert!(
            head.starts_with("POST /v1/traces ") && head.contains("x-key: a b") && !body.to_string().contains("s3cret"),
            "{head}"
        );
        spans.extend(body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone());
    }
    let parent =
        |span: &Value| spans.iter().find(|it| it["spanId"] == span["parentSpanId"]).map(|it| it["name"].clone());
    let links: Vec<_> = spans.iter().map(|span| json!([parent(span), span["name"]])).collect();
    for link in [
        [None, Some("run")],
        [Some("run"), Some("attempt")],
        [Some("attempt"), Some("gates")],
        [Some("review"), Some("merge")],
    ] {
        assert!(links.contains(&json!(link)), "{link:?} is not in {links:?}");
    }
    let gates = spans.iter().find(|span| span["name"] == "gates").unwrap();
    let nanos = |name: &str| gates[name].as_str().unwrap().parse::<u64>().unwrap();
    assert!(nanos("endTimeUnixNano") - nanos("startTimeUnixNano") >= 300_000_000);
}

#[test]
fn protobuf_is_sent_again_to_a_collector_that_was_busy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repo = Shell::crew("touch $task", "true", 1)
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()))
        .with("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
        .with("OTEL_RESOURCE_ATTRIBUTES", "team=night-shift");
    repo.ok("run");
    let (head, body) = receive(&listener, "503 Busy");
    assert_has(head, "content-type: application/x-protobuf");
    assert_has(String::from_utf8_lossy(&body), "night-shift");
    assert_eq!(receive(&listener, "200 OK").1, body);
}

#[test]
fn a_collector_that_never_answers_holds_nothing_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let repo = Shell::crew("touch $task", "true", 3)
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
    assert_eq!(repo.ok("run")["counts"]["done"], 3);
}
