//! Calls from an agent on a runner. The connection that they come on says whose they are, whatever they claim.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use devrag_process::ProcessIdentity;
use devrag_proto::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::channel::Sender;
use crate::protocol::Order;

/// None of these reads a file of this machine's choosing, or runs Git for the caller. They are answered before the
/// runner's next message is read, so none can take effect after its job was given up.
const BRIEF: &str = "daemon.status status run.attempt run.report run.record run.turn memory.search memory.list \
    task.show task.list task.diff task.comment task.create task.update task.transition";
/// These run tests or hooks, so the agent's output must go on meanwhile.
const LONG: &str = "task.check task.save task.submit";
const LONG_CALLS: usize = 8;
const TYPED_ERROR_CODE: i32 = -32000;

#[derive(Clone)]
pub struct Relay(Arc<Attempt>);

struct Attempt {
    socket: PathBuf,
    identity: ProcessIdentity,
    /// The slot's, here.
    checkout: PathBuf,
}

impl Relay {
    pub fn new(socket: PathBuf, identity: ProcessIdentity, checkout: PathBuf) -> Self {
        Self(Arc::new(Attempt { socket, identity, checkout }))
    }

    pub(super) fn answer(&self, call: u64, line: &str, runner: Sender) {
        let request: Value = serde_json::from_str(line).unwrap_or_default();
        let is_among = |methods: &str| methods.split_whitespace().any(|method| request["method"] == method);
        let refusal = match is_among(LONG) {
            true if Arc::strong_count(&self.0) > LONG_CALLS => {
                Some(ErrorKind::LimitError.because("too many calls are under way"))
            }
            false if !is_among(BRIEF) => {
                let method = request["method"].as_str().unwrap_or("that");
                Some(ErrorKind::RoleError.because(format!("`{method:.100}` is not for an agent on another machine")))
            }
            _ => None,
        };
        let (relay, is_long) = (self.clone(), refusal.is_none() && is_among(LONG));
        let work = move || {
            let id = request["id"].clone();
            let unreachable = |error: io::Error| ErrorKind::DaemonUnavailableError.because(error.to_string());
            let line = refusal.map_or_else(|| relay.forward(request).map_err(unreachable), Err);
            _ = runner.send(&Order::Answer { call, line: line.unwrap_or_else(|error| failure(&id, &error)) });
        };
        if is_long { drop(thread::spawn(work)) } else { work() }
    }

    fn forward(&self, request: Value) -> io::Result<String> {
        let Attempt { socket, identity, checkout } = &*self.0;
        let mut params = request["params"].as_object().cloned().unwrap_or_default();
        let key = params.get("caller").and_then(|caller| caller.get("key")).cloned();
        params.insert("caller".to_owned(), json!({"cwd": checkout, "key": key}));
        let request = json!({"jsonrpc": "2.0", "id": request["id"], "method": request["method"], "params": params});
        let (mut stream, mut line) = (UnixStream::connect(socket)?, String::new());
        // The daemon takes the first line of its own connections for their identity.
        stream.write_all(format!("{}\n{request}\n", json!(identity)).as_bytes())?;
        BufReader::new(stream).read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

fn failure(id: &Value, error: &Error) -> String {
    let error = json!({"code": TYPED_ERROR_CODE, "message": error.message, "data": error});
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "error": error}))
}
