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

fn node(repo: &Shell, script: &str, argument: &str) {
    let inherited = |name| std::env::var(name).unwrap_or_default();
    let repo = repo.with("NODE_PATH", inherited("NODE_PATH")).with("SCREENSHOTS", inherited("SCREENSHOTS"));
    repo.sh(&format!("node {}/tests/dashboard/{script}.cjs '{argument}'", env!("CARGO_MANIFEST_DIR")));
}

/// Each task's worker is the script `$NOTES/T-N`, which the scenario writes.
fn in_a_browser(scenario: &str) {
    let repo = Shell::crew(". $NOTES/$task", "while [ -e $NOTES/hold ]; do sleep 0.02; done; test ! -e broken", 0);
    repo.agent("planner", ". $NOTES/$DEVRAG_PHASE").set("review.by", "human");
    let (_server, url) = serve(&repo);
    node(&repo, scenario, &url);
}

#[test]
#[ignore = "needs typescript and json-schema-to-typescript on the NODE_PATH"]
fn the_scripts_have_the_types_of_the_protocol() {
    let repo = Shell::repo();
    repo.write("../openrpc.json", &Wire::open(&repo).call("rpc.discover", json!({}))["result"].to_string());
    node(&repo, "types", &repo.outside("openrpc.json").to_string_lossy());
}

macro_rules! scenarios {
    ($($name:ident),*) => {$(
        #[test]
        #[ignore = "needs Chromium, and playwright-core on the NODE_PATH"]
        fn $name() {
            in_a_browser(stringify!($name));
        }
    )*};
}

scenarios!(running, reviewing, planning, finding);
