//! A run's spans, on their way to the process that exports them.
//!
//! A span holds ids, numbers and verdicts, and never a prompt, a message or a variable.

use std::io::{self, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use devrag_agents::{AGENT_PROGRAM, companion};
use devrag_process::Program;
use devrag_proto::Env;
use devrag_proto::spans::{EXPORT_SPANS, SpanNews};
use serde_json::{Value, json};

/// Past this many unsent lines, more are dropped: a collector never holds a run up.
const QUEUED_NEWS: usize = 4096;
/// After the run, for the exporter to send what it has.
const LAST_EXPORT_TIME: Duration = Duration::from_secs(30);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Where new spans go, and whose children they are. By default, nowhere.
#[derive(Clone, Default)]
pub struct Trace {
    exporter: Option<SyncSender<SpanNews>>,
    parent: Option<u64>,
}

/// It ends when it is dropped.
pub struct Span {
    trace: Trace,
    id: u64,
    ended: Option<SystemTime>,
    attributes: Vec<(String, Value)>,
    failed: bool,
}

impl Trace {
    pub fn from_env(env: &Env) -> Self {
        let has_collector =
            env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(env.get("OTEL_EXPORTER_OTLP_ENDPOINT")).is_some();
        // The SDK leaves these two to the application.
        let is_off = env.get("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
            || env.get("OTEL_TRACES_EXPORTER") == Some("none");
        if is_off || !has_collector {
            return Self::default();
        }
        let ((exporter, news), env) = (mpsc::sync_channel(QUEUED_NEWS), env.clone());
        thread::spawn(move || {
            if let Err(error) = export(env, news) {
                tracing::warn!(%error, "spans are being dropped");
            }
        });
        Self { exporter: Some(exporter), parent: None }
    }

    pub fn span(&self, name: &str) -> Span {
        self.span_since(name, SystemTime::now())
    }

    /// For what is heard of only when it is over.
    pub fn past_span(&self, name: &str, took: Duration, ended: SystemTime) -> Span {
        let mut span = self.span_since(name, ended.checked_sub(took).unwrap_or(ended));
        span.ended = Some(ended);
        span
    }

    fn span_since(&self, name: &str, time: SystemTime) -> Span {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        self.tell(SpanNews::Started { id, parent: self.parent, name: name.to_owned(), time });
        Span { trace: self.clone(), id, ended: None, attributes: Vec::new(), failed: false }
    }

    fn tell(&self, news: SpanNews) {
        if let Some(exporter) = &self.exporter {
            _ = exporter.try_send(news);
        }
    }
}

impl Span {
    pub fn children(&self) -> Trace {
        Trace { parent: Some(self.id), ..self.trace.clone() }
    }

    pub fn with(mut self, name: &str, value: impl serde::Serialize) -> Self {
        self.attributes.push((format!("devrag.{name}"), json!(value)));
        self
    }

    pub fn end(mut self, outcome: impl serde::Serialize, failed: bool) {
        self.failed = failed;
        self.with("outcome", outcome);
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let (time, attributes) = (self.ended.unwrap_or_else(SystemTime::now), std::mem::take(&mut self.attributes));
        self.trace.tell(SpanNews::Ended { id: self.id, time, attributes, failed: self.failed });
    }
}

fn export(env: Env, news: Receiver<SpanNews>) -> io::Result<()> {
    let program = companion(AGENT_PROGRAM, &env).map_err(io::Error::other)?;
    let (mut exporter, mut input, _) =
        Program::new([program, EXPORT_SPANS.into()], "/", env).attach(Stdio::inherit())?;
    for news in news {
        input.write_all(format!("{}\n", json!(news)).as_bytes())?;
    }
    drop(input);
    exporter.await_exit(LAST_EXPORT_TIME);
    Ok(())
}
