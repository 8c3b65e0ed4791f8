//! An agent at work here: its output is sent as it comes, and its files at intervals and at its end.

use std::os::unix::net::UnixListener;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use devrag_agents::{AgentJob, JobContext};
use devrag_jobs::{MaskedStream, Result, Workspace, scratch};
use devrag_process::{Ending, ProcessIdentity, Stream, Watcher};
use devrag_proto::Env;
use parking_lot::Mutex;

use super::calls::{CallProxy, Calls};
use super::saves::Saver;
use crate::channel::Sender;
use crate::protocol::{Bytes, JobConfig, Reply};

pub struct AgentRun<'a> {
    pub workspace: Workspace,
    /// With the agent's keys.
    pub env: Env,
    pub config: JobConfig,
    pub calls: &'a Calls,
    pub replies: &'a Sender,
}

impl AgentRun<'_> {
    pub fn run(&self, job: &AgentJob, save_interval: Duration) -> Result<io::Result<Ending>> {
        let Self { workspace, env, config, calls, replies } = self;
        let (secrets, folder) = (&workspace.settings().secrets, scratch()?);
        let socket = folder.path().join("devragd.sock");
        let saver = Mutex::new(Saver::new(workspace, config, replies)?);
        let listener = UnixListener::bind(&socket)?;
        let save = || saver.lock().save();
        let proxy = CallProxy::new(listener, calls, replies, secrets, &save);
        let mut output = Output { replies, streams: [0, 1].map(|_| MaskedStream::new(secrets.clone())) };

        let ending = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(save_interval) == Err(RecvTimeoutError::Timeout) {
                    save();
                }
            });
            scope.spawn(|| proxy.serve(scope));
            let context = JobContext { workspace, env, socket: &socket, identity: ProcessIdentity::least("agent") };
            let ending = job.run(&context, &mut output);
            drop(running);
            proxy.close();
            ending
        })?;
        for stream in [Stream::Stdout, Stream::Stderr] {
            let rest = output.streams[stream as usize].finish();
            output.send(stream, rest);
        }
        saver.lock().save_last()?;
        Ok(ending)
    }
}

struct Output<'a> {
    replies: &'a Sender,
    streams: [MaskedStream; 2],
}

impl Output<'_> {
    /// If the daemon is gone, the job is about to be cancelled.
    fn send(&self, stream: Stream, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            _ = self.replies.send(&Reply::Output(stream, Bytes(bytes)));
        }
    }
}

impl Watcher for Output<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let masked = self.streams[stream as usize].push(bytes);
        self.send(stream, masked);
    }
}
