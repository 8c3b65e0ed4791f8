//! JSON-RPC with an ACP agent, a line at a time on its standard streams.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use devrag_process::{Attached, Program};
use serde_json::{Value, json};

use crate::text::headline;

/// A tool's result may hold a whole file.
const LINE_BYTES: u64 = 64 << 20;
const TICK: Duration = Duration::from_millis(50);

pub struct Connection {
    outgoing: Sender<String>,
    incoming: Receiver<Value>,
    last_id: u64,
    _process: Attached,
}

pub enum Received {
    Message(Value),
    Nothing,
    Closed,
}

impl Connection {
    pub fn open(program: &Program) -> std::io::Result<Self> {
        let (process, mut input, output) = program.attach(Stdio::inherit())?;
        let ((outgoing, lines), (messages, incoming)) = (mpsc::channel::<String>(), mpsc::sync_channel(16));
        // On a thread, because a prompt is larger than a pipe, and the agent may not be reading.
        thread::spawn(move || lines.iter().try_for_each(|line| input.write_all(line.as_bytes())));
        thread::spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while output.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
                match serde_json::from_slice(&line) {
                    Ok(message) => _ = messages.send(message),
                    Err(_) => eprintln!("{}", headline(&String::from_utf8_lossy(&line), 500)),
                }
                line.clear();
            }
        });
        Ok(Self { outgoing, incoming, last_id: 0, _process: process })
    }

    /// Returns its id.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// If the agent has gone, `receive` says so.
    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        _ = self.outgoing.send(format!("{message}\n"));
    }

    /// Waits only for a moment, so that the caller can notice a stop.
    pub fn receive(&self) -> Received {
        match self.incoming.recv_timeout(TICK) {
            Ok(message) => Received::Message(message),
            Err(RecvTimeoutError::Timeout) => Received::Nothing,
            Err(RecvTimeoutError::Disconnected) => Received::Closed,
        }
    }
}
