//! Each everyday call through each interface, in a small backlog and in a large one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use crate::harness::*;
use crate::history::{import, with_history};
use crate::*;

const ROUNDS: usize = 31;

/// It is killed when dropped.
struct Gateway(Child, BufReader<std::process::ChildStdout>);

impl Gateway {
    fn start(repo: &Shell, line: &str) -> Self {
        let mut child = repo.devrag(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        line
    }

    fn ask(&mut self, method: &str, params: Value) -> String {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.0.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        self.line()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn post(url: &str, method: &str, params: &Value) -> String {
    let (host, token) = url.trim().trim_start_matches("http://").split_once("/?token=").unwrap();
    let (mut stream, body, mut reply) = (TcpStream::connect(host).unwrap(), params.to_string(), String::new());
    let head = format!(
        "Host: {host}\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    stream.write_all(format!("POST /{token}/rpc/{method} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

/// Milliseconds for each call: as a command, on the socket, through MCP, and from the dashboard.
fn time_calls(repo: &Shell) -> Vec<(&'static str, [f64; 4])> {
    let (mut wire, mut mcp, mut ui) =
        (Wire::open(repo), Gateway::start(repo, "mcp --as human"), Gateway::start(repo, "ui"));
    let client = json!({"name": "bench", "version": "1"});
    mcp.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
    let url = ui.line();
    let calls = [
        ("task show T-504", "task.show", json!({"id": "T-504"})),
        ("task list", "task.list", json!({})),
        ("task list --status done", "task.list", json!({"status": "done"})),
        ("task list --search part777z", "task.list", json!({"search": "part777z"})),
        ("status", "status", json!({})),
        ("report --since 7d", "report", json!({"since": "7d"})),
        ("task comment T-2 Seen", "task.comment", json!({"id": "T-2", "text": "Seen"})),
        ("task create New", "task.create", json!({"title": "New"})),
    ];
    let millis = |call: &mut dyn FnMut()| median((0..ROUNDS).map(|_| seconds(&mut *call))) * 1e3;
    let time = |(line, method, params): (&'static str, &str, Value)| {
        let tool = json!({"name": method.replace('.', "_"), "arguments": params});
        let times = [
            millis(&mut || _ = process_seconds(&mut repo.devrag(line))),
            millis(&mut || assert!(wire.call(method, params.clone()).get("result").is_some())),
            millis(&mut || assert_has(mcp.ask("tools/call", tool.clone()), r#""isError":false"#)),
            millis(&mut || assert_has(post(&url, method, &params), r#""status":"ok""#)),
        ];
        (line, times)
    };
    calls.into_iter().map(time).collect()
}

pub fn reads() {
    let (small, large) = (with_history(100), with_history(100_000));
    import(&large, 200_000..300_000, "open");
    println!("ms at 1,100 tasks and at 201,000: command, socket, MCP, dashboard");
    for ((line, small), (_, large)) in time_calls(&small).into_iter().zip(time_calls(&large)) {
        println!("{line:30} {small:5.2?}  {large:5.2?}");
    }
}
