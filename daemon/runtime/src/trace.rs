//! A run's spans, sent to an OpenTelemetry collector as OTLP over HTTP with JSON.
//!
//! The daemon has no context of its own, so each run has an exporter made from that run's environment. A span holds
//! ids, numbers and verdicts, and never a prompt, a message or a variable.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use devrag_proto::{Env, VERSION};
use serde_json::{Value, json};

/// Past this many unsent spans, more are dropped: a collector never holds a run up.
const QUEUED_SPANS: usize = 2048;
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// Where new spans go, and whose children they are. By default, nowhere.
#[derive(Clone, Default)]
pub struct Trace {
    exporter: Option<SyncSender<Value>>,
    id: String,
    parent: String,
}

/// It ends when it is dropped.
pub struct Span {
    trace: Trace,
    id: String,
    name: &'static str,
    started: SystemTime,
    ended: Option<SystemTime>,
    attributes: Vec<Value>,
    failed: bool,
}

impl Trace {
    pub fn from_env(env: &Env) -> Self {
        let general = || Some(format!("{}/v1/traces", env.get("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
        let url = env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").map(str::to_owned).or_else(general);
        let is_off = env.get("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"))
            || env.get("OTEL_TRACES_EXPORTER") == Some("none");
        let Some(url) = url.filter(|_| !is_off) else { return Self::default() };
        let (exporter, spans) = mpsc::sync_channel(QUEUED_SPANS);
        let env = env.clone();
        thread::spawn(move || export(&url, &env, &spans));
        Self { exporter: Some(exporter), id: random_id() + &random_id(), parent: String::new() }
    }

    pub fn span(&self, name: &'static str) -> Span {
        Span {
            trace: self.clone(),
            id: random_id(),
            name,
            started: SystemTime::now(),
            ended: None,
            attributes: Vec::new(),
            failed: false,
        }
    }
}

impl Span {
    pub fn children(&self) -> Trace {
        Trace { parent: self.id.clone(), ..self.trace.clone() }
    }

    pub fn with(mut self, name: &str, value: impl serde::Serialize) -> Self {
        self.attributes.extend(attribute(&format!("devrag.{name}"), json!(value)));
        self
    }

    /// For what is heard of only when it is over.
    pub fn lasting(mut self, time: Duration, ended: SystemTime) -> Self {
        (self.started, self.ended) = (ended.checked_sub(time).unwrap_or(ended), Some(ended));
        self
    }

    pub fn end(mut self, outcome: impl serde::Serialize, failed: bool) {
        self.failed = failed;
        self.with("outcome", outcome);
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let Some(exporter) = &self.trace.exporter else { return };
        let nanos =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos().to_string();
        _ = exporter.try_send(json!({
            "traceId": self.trace.id,
            "spanId": self.id,
            "parentSpanId": self.trace.parent,
            "name": self.name,
            "kind": 1,
            "startTimeUnixNano": nanos(self.started),
            "endTimeUnixNano": nanos(self.ended.unwrap_or_else(SystemTime::now)),
            "attributes": self.attributes,
            "status": {"code": if self.failed { 2 } else { 0 }},
        }));
    }
}

fn attribute(key: &str, value: Value) -> Option<Value> {
    let value = match value {
        Value::Null => return None,
        Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        other => json!({"stringValue": other}),
    };
    Some(json!({"key": key, "value": value}))
}

fn random_id() -> String {
    format!("{:016x}", getrandom::u64().unwrap_or(1))
}

fn export(url: &str, env: &Env, spans: &Receiver<Value>) {
    let client = ureq::Agent::config_builder().timeout_global(Some(SEND_TIMEOUT)).max_redirects(0).build().new_agent();
    let headers =
        env.get("OTEL_EXPORTER_OTLP_TRACES_HEADERS").or(env.get("OTEL_EXPORTER_OTLP_HEADERS")).unwrap_or_default();
    let service = attribute("service.name", env.get("OTEL_SERVICE_NAME").unwrap_or("devrag").into());
    let mut has_warned = false;
    while let Ok(first) = spans.recv() {
        let batch: Vec<_> = [first].into_iter().chain(spans.try_iter()).collect();
        let scope = json!({"scope": {"name": "devrag", "version": VERSION}, "spans": batch});
        let body = json!({"resourceSpans": [{"resource": {"attributes": [service]}, "scopeSpans": [scope]}]});
        let mut request = client.post(url).content_type("application/json");
        for (name, value) in headers.split(',').filter_map(|pair| pair.split_once('=')) {
            request =
                request.header(name.trim(), &*percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy());
        }
        if let Err(error) = request.send(body.to_string())
            && !std::mem::replace(&mut has_warned, true)
        {
            tracing::warn!(%error, "spans are being dropped");
        }
    }
}
