//! A scratch folder, and stand-ins for the daemon that follow a script.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use devrag_proto::{Env, Error};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Link;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A link whose own socket is `home`, and whose `PATH` is this folder alone.
    pub fn link(&self) -> Link {
        let env = Env::default().with("DEVRAG_SOCKET", "home").with("PATH", self.0.path().display());
        Link::new(self.0.path().to_owned(), env.with("API_TOKEN", "secret").with("XDG_STATE_HOME", "/state"))
    }

    /// Listens on the socket `name` for as long as `script` runs.
    pub fn serve(&self, name: &str, script: impl FnOnce(&Daemon) + Send + 'static) -> JoinHandle<()> {
        let daemon = Daemon(UnixListener::bind(self.path(name)).unwrap());
        thread::spawn(move || script(&daemon))
    }

    /// Puts a `devragd` on the link's `PATH`, which runs the shell commands `script` in this folder.
    pub fn install(&self, script: &str) {
        fs::write(self.path("devragd.sh"), script).unwrap();
        // Executing a file that was just written can fail while another test's fork holds it open.
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/devragd.sh"), self.path("devragd")).unwrap();
    }
}

pub struct Daemon(UnixListener);

impl Daemon {
    /// Reads the next connection's request.
    pub fn accept(&self) -> Call {
        let (stream, _) = self.0.accept().unwrap();
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line).unwrap();
        Call { request: serde_json::from_str(&line).unwrap(), stream }
    }

    /// The next call of `method`, hanging up on any probe that comes before it.
    pub fn expect(&self, method: &str) -> Call {
        loop {
            let call = self.accept();
            if call.request["method"] == method {
                return call;
            }
            assert_eq!(call.request["method"], "daemon.status");
        }
    }

    /// Hangs up on the next connection with its request unread.
    pub fn ignore(&self) {
        self.0.accept().unwrap().0.read_exact(&mut [0]).unwrap();
    }
}

pub struct Call {
    pub request: Value,
    stream: UnixStream,
}

impl Call {
    pub fn reply(&mut self, result: Value) {
        self.write(&format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": result})));
    }

    pub fn refuse(&mut self, error: Error) {
        let error = json!({"code": -32000, "message": error.message, "data": error});
        self.write(&format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "error": error})));
    }

    pub fn write(&mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).unwrap();
    }
}
