//! The dashboard's guards, and the page itself in a browser: `cargo test -- --ignored dashboard::`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::harness::*;

fn serve(repo: &Shell) -> (Background, String) {
    let (mut server, mut url) = (repo.start("ui"), String::new());
    BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut url).unwrap();
    (server, url.trim().to_owned())
}

#[test]
fn it_needs_the_secret_our_host_and_our_origin() {
    let repo = Shell::repo();
    let (_server, url) = serve(&repo);
    let (host, token) = url.strip_prefix("http://").and_then(|rest| rest.split_once("/?token=")).unwrap();
    let ask = |line: &str, headers: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
        write!(stream, "{line} HTTP/1.1\r\n{headers}\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{{}}").unwrap();
        _ = stream.read_to_string(&mut reply);
        reply
    };
    let (ours, status) = (format!("host: {host}"), format!("POST /{token}/rpc/status"));
    for (code, line, headers) in [
        ("200", format!("GET /?token={token}"), ours.clone()),
        ("200", status.clone(), format!("{ours}\r\norigin: http://{host}")),
        ("401", "GET /".into(), ours.clone()),
        ("401", "GET /wrong/assets/app.js".into(), ours.clone()),
        ("401", format!("POST /wrong/rpc/status?token={token}"), ours.clone()),
        ("403", status.clone(), "host: rebound.invalid".into()),
        ("403", status.clone(), format!("{ours}\r\norigin: http://127.0.0.1:1")),
    ] {
        assert_has(ask(&line, &headers).lines().next().unwrap(), code);
    }
    assert_has(ask(&format!("POST /{token}/rpc/config.list"), &ours), "the dashboard has no method");
}

#[test]
#[ignore = "needs Chromium, and playwright-core on the NODE_PATH"]
fn a_person_follows_a_run_answers_and_approves() {
    let worker = r#"echo '<b>thinking</b>'; await go
        grep -q 'Use SQLite' $prompt && echo '<i>sqlite</i>' > choice || report needs_human '"message":"Which database?"'"#;
    let repo = Shell::crew(worker, "true", 0);
    repo.set("review.by", "human").ok(r#"task create '<img src=x onerror="document.title=1">'"#);
    let (_server, url) = serve(&repo);
    let repo = repo.with("NODE_PATH", std::env::var("NODE_PATH").unwrap_or_default());
    repo.sh(&format!("node {}/tests/dashboard/browser.cjs '{url}'", env!("CARGO_MANIFEST_DIR")));
    assert_eq!((repo.read("choice"), repo.task("1")["verified"].take()), ("<i>sqlite</i>\n".into(), json!(true)));
}
