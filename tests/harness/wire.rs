//! A plain JSON-RPC connection, as an agent in any language would make.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Shell;

pub struct Wire {
    pub stream: BufReader<UnixStream>,
    cwd: PathBuf,
}

impl Wire {
    pub fn open(shell: &Shell) -> Self {
        let stream = UnixStream::connect(shell.socket()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self { stream: BufReader::new(stream), cwd: shell.dir.clone() }
    }

    pub fn request(&self, method: &str, mut params: Value) -> Value {
        params["caller"]["cwd"] = json!(self.cwd);
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    }

    /// A daemon that is gone shows in the reply.
    pub fn send(&mut self, line: impl ToString) {
        _ = self.stream.get_mut().write_all(format!("{}\n", line.to_string()).as_bytes());
    }

    /// Null at the end of the stream.
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        _ = self.stream.read_line(&mut line);
        serde_json::from_str(&line).unwrap_or_default()
    }

    pub fn exchange(&mut self, line: impl ToString) -> Value {
        self.send(line);
        self.receive()
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.exchange(self.request(method, params))
    }
}
