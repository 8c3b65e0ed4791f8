//! A socket that stands in for the daemon's, so that `devrag`, `devrag-mcp` and the built-in agent work here unchanged.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::Scope;

use devrag_jobs::Secrets;
use devrag_process::Cancel;
use devrag_proto::limits::REQUEST_BYTES;
use nix::sys::socket::{getsockopt, sockopt};
use parking_lot::Mutex;
use serde_json::Value;

use crate::channel::{Sender, TICK};
use crate::protocol::Reply;

/// The agent's files are sent back before each of these. The `task` methods read them, and after `run.turn` a resumed
/// attempt must find the files that its transcript speaks of.
const SAVE_BEFORE: [&str; 4] = ["task.check", "task.save", "task.submit", "run.turn"];

/// Those that wait for the daemon's answer.
#[derive(Default)]
pub struct Calls {
    last: AtomicU64,
    waiting: Mutex<HashMap<u64, mpsc::Sender<String>>>,
}

impl Calls {
    pub fn deliver(&self, call: u64, line: String) {
        if let Some(caller) = self.waiting.lock().remove(&call) {
            _ = caller.send(line);
        }
    }
}

pub struct CallProxy<'a> {
    listener: UnixListener,
    calls: &'a Calls,
    replies: &'a Sender,
    secrets: &'a Secrets,
    save: &'a (dyn Fn() + Sync),
    closed: Cancel,
}

impl<'a> CallProxy<'a> {
    pub fn new(
        listener: UnixListener,
        calls: &'a Calls,
        replies: &'a Sender,
        secrets: &'a Secrets,
        save: &'a (dyn Fn() + Sync),
    ) -> Self {
        Self { listener, calls, replies, secrets, save, closed: Cancel::default() }
    }

    pub fn serve<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        for stream in self.listener.incoming().map_while(Result::ok) {
            // Other agents of the same user may be at work on this machine.
            let pid = getsockopt(&stream, sockopt::PeerCredentials).map_or(0, |peer| peer.pid().unsigned_abs());
            if devrag_process::identity_of(pid).is_some() {
                scope.spawn(move || self.talk(&stream));
            }
        }
    }

    /// For when the agent's processes are gone, and their connections with them.
    pub fn close(&self) {
        self.closed.cancel();
        _ = nix::sys::socket::shutdown(
            std::os::fd::AsRawFd::as_raw_fd(&self.listener),
            nix::sys::socket::Shutdown::Both,
        );
    }

    fn talk(&self, mut stream: &UnixStream) -> Option<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let mut line = Vec::new();
            reader.by_ref().take(REQUEST_BYTES as u64).read_until(b'\n', &mut line).ok().filter(|bytes| *bytes > 0)?;
            if !line.trim_ascii().is_empty() {
                stream.write_all(self.call(serde_json::from_slice(&line).unwrap_or_default())?.as_bytes()).ok()?;
            }
        }
    }

    fn call(&self, mut request: Value) -> Option<String> {
        if let Some(env) = request.pointer_mut("/params/caller/env") {
            *env = Value::Null;
        }
        self.secrets.mask_json(&mut request);
        if SAVE_BEFORE.iter().any(|method| request["method"] == *method) {
            (self.save)();
        }
        let (call, (caller, answer)) = (self.calls.last.fetch_add(1, Ordering::Relaxed), mpsc::channel());
        self.calls.waiting.lock().insert(call, caller);
        self.replies.send(&Reply::Call { call, line: request.to_string() }).ok()?;
        loop {
            match answer.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) if !self.closed.is_cancelled() => {}
                answer => return answer.ok(),
            }
        }
    }
}
