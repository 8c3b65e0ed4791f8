//! Exports a run's spans with the OpenTelemetry SDK. That reads its settings from the environment of its process, so
//! each run has a process of its own for it.

use std::collections::HashMap;
use std::io;
use std::process::ExitCode;

use devrag_proto::VERSION;
use devrag_proto::spans::SpanNews;
use opentelemetry::trace::{SpanBuilder, Status, TraceContextExt, TracerProvider};
use opentelemetry::{Context, InstrumentationScope, Key, KeyValue};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::Value;
use tracing::Level;

pub fn export() -> ExitCode {
    tracing_subscriber::fmt().with_max_level(Level::WARN).with_writer(io::stderr).init();
    let provider = match provider() {
        Ok(provider) => provider,
        Err(error) => {
            tracing::warn!(%error, "no spans are exported");
            return ExitCode::FAILURE;
        }
    };
    let tracer = provider.tracer_with_scope(InstrumentationScope::builder("devrag").with_version(VERSION).build());
    let (root, mut open) = (Context::new(), HashMap::new());
    for news in serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter().map_while(Result::ok) {
        match news {
            SpanNews::Started { id, parent, name, time } => {
                let parent = parent.and_then(|parent| open.get(&parent)).unwrap_or(&root);
                let span = SpanBuilder::from_name(name).with_start_time(time).start_with_context(&tracer, parent);
                open.insert(id, root.with_span(span));
            }
            SpanNews::Ended { id, time, attributes, failed } => {
                let Some(context) = open.remove(&id) else { continue };
                context.span().set_attributes(attributes.into_iter().filter_map(attribute));
                if failed {
                    context.span().set_status(Status::error(""));
                }
                context.span().end_with_timestamp(time);
            }
        }
    }
    // Any that are left were cut short by the daemon's death.
    drop(open);
    if provider.shutdown().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn provider() -> Result<SdkTracerProvider, ExporterBuildError> {
    let name = Resource::builder().build().get(&Key::from_static_str("service.name"));
    let mut resource = Resource::builder();
    if name.is_none_or(|name| name.as_str().starts_with("unknown_service")) {
        resource = resource.with_service_name("devrag");
    }
    let exporter = SpanExporter::builder().build()?;
    Ok(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build())
}

fn attribute((key, value): (String, Value)) -> Option<KeyValue> {
    match value {
        Value::String(text) => Some(KeyValue::new(key, text)),
        Value::Number(number) if number.is_i64() => Some(KeyValue::new(key, number.as_i64()?)),
        Value::Number(number) => Some(KeyValue::new(key, number.as_f64()?)),
        _ => None,
    }
}
