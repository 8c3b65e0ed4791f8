//! What every adapter has: the checkout, the way to the daemon, and the request to stop.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use devrag_link::Link;
use devrag_process::Cancel;
use devrag_proto::agent::{Ending, News};
use devrag_proto::methods::{RunRecord, RunTurn, Turn};
use devrag_proto::{AttemptEnd, Env, Error, ErrorKind, Method, Usage};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The error is how the attempt ends.
pub type Result<T, E = Ending> = std::result::Result<T, E>;

/// The guard kills what is left two seconds after it has asked for a stop.
pub const FAREWELL_TIME: Duration = Duration::from_millis(1500);

pub struct Session {
    pub env: Env,
    pub checkout: PathBuf,
    pub link: Link,
    pub runtime: Handle,
    /// For commands. `stop` is the same, for futures.
    pub cancel: Cancel,
    stop: CancellationToken,
}

impl Session {
    pub fn new() -> io::Result<Self> {
        let (env, checkout) = (Env::from_os(std::env::vars_os()), std::env::current_dir()?.canonicalize()?);
        // It lives as long as the process: a drop would wait for a lookup of a name that hangs.
        let runtime = Box::leak(Box::new(Builder::new_multi_thread().worker_threads(1).enable_all().build()?));
        let (cancel, stop) = (Cancel::default(), CancellationToken::new());
        let mut terminate = runtime.block_on(async { signal(SignalKind::terminate()) })?;
        let stops = (cancel.clone(), stop.clone());
        runtime.spawn(async move {
            terminate.recv().await;
            stops.0.cancel();
            stops.1.cancel();
        });
        let link = Link::new(checkout.clone(), env.clone());
        Ok(Self { env, checkout, link, runtime: runtime.handle().clone(), cancel, stop })
    }

    pub fn ensure_not_stopped(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }

    pub fn until_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.runtime.block_on(self.stop.run_until_cancelled(work)).ok_or_else(stopped)
    }

    pub fn sleep(&self, time: Duration) -> Result<()> {
        self.until_stopped(async { tokio::time::sleep(time).await })
    }

    /// Returns the entry as the transcript has it, which is with secrets masked.
    pub fn record<Entry: Serialize + DeserializeOwned>(&self, entry: &Entry) -> Result<Entry> {
        let recorded = self.call(&RunRecord { entry: serde_json::json!(entry) })?;
        serde_json::from_value(recorded).map_err(|error| Ending::denied(format!("the transcript is garbled: {error}")))
    }

    pub fn turn(&self, spent: Usage) -> Result<Turn> {
        self.call(&RunTurn { spent })
    }

    pub fn call<M: Method>(&self, params: &M) -> Result<M::Reply> {
        self.link.clone().call(params).map_err(|Error { kind, message, .. }| match kind {
            ErrorKind::LimitError => Ending::failed(message),
            _ => Ending::denied(format!("the agent cannot go on: {message}")),
        })
    }
}

fn stopped() -> Ending {
    Ending::new(AttemptEnd::Interrupted, "it was stopped")
}

/// If the daemon has gone, the guard is about to end this process.
pub fn tell(news: News) {
    _ = writeln!(io::stdout(), "{}", serde_json::json!(news));
}

/// A line of the log that is also what the agent is doing now.
pub fn announce(activity: String) {
    eprintln!("{activity}");
    tell(News::Activity(activity));
}

/// The entries of a transcript, less its header.
pub fn entries<Entry: DeserializeOwned>(transcript: &str) -> Result<Vec<Entry>, String> {
    let lines = (1..).zip(transcript.lines()).filter(|(_, line)| !line.trim().is_empty()).skip(1);
    lines.map(|(number, line)| serde_json::from_str(line).map_err(|error| format!("line {number}: {error}"))).collect()
}
