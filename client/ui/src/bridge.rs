//! The methods that the page may call, and the news that it should look again.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use devrag_link::Link;
use devrag_proto::methods::{
    Events, Logs, RunStatus, TaskAnswer, TaskApprove, TaskDiff, TaskList, TaskShow, TaskTransition,
};
use devrag_proto::{Error, ErrorKind, Method, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender};
use tokio_stream::wrappers::ReceiverStream;

use crate::Dashboard;

const RECONNECT: Duration = Duration::from_secs(1);

type Forward = fn(&mut Link, Value) -> Result<Value>;

const METHODS: [(&str, Forward); 9] = [
    allow::<RunStatus>(),
    allow::<TaskList>(),
    allow::<TaskShow>(),
    allow::<TaskDiff>(),
    allow::<Logs>(),
    allow::<Events>(),
    allow::<TaskAnswer>(),
    allow::<TaskApprove>(),
    allow::<TaskTransition>(),
];

const fn allow<M: Method>() -> (&'static str, Forward) {
    (M::NAME, Link::relay::<M>)
}

pub(crate) async fn call(
    State(dashboard): State<Arc<Dashboard>>,
    Path((_, method)): Path<(String, String)>,
    Json(params): Json<Value>,
) -> Json<Value> {
    let forward = move || {
        let unknown = || ErrorKind::UsageError.because(format!("the dashboard has no method {method:?}"));
        METHODS.iter().find(|(name, _)| *name == method).ok_or_else(unknown)?.1(&mut dashboard.link.clone(), params)
    };
    let panicked =
        |panic: tokio::task::JoinError| Err::<_, Error>(ErrorKind::UnexpectedError.because(panic.to_string()));
    Json(match tokio::task::spawn_blocking(forward).await.unwrap_or_else(panicked) {
        Ok(data) => json!({"status": "ok", "data": data}),
        Err(error) => json!({"status": "error", "error": error}),
    })
}

/// Sends the newest `seq` at once and after each event. When the daemon goes it ends, and the browser reconnects.
pub(crate) async fn events(State(dashboard): State<Arc<Dashboard>>) -> impl IntoResponse {
    let (sender, news) = mpsc::channel(16);
    thread::spawn(move || follow(dashboard.link.clone(), &sender));
    let opening = tokio_stream::once(Ok(Event::default().retry(RECONNECT)));
    Sse::new(tokio_stream::StreamExt::chain(opening, ReceiverStream::new(news))).keep_alive(KeepAlive::default())
}

fn follow(mut link: Link, browser: &Sender<Result<Event, Infallible>>) -> Result<()> {
    let tell = |seq: u64| _ = browser.blocking_send(Ok(Event::default().data(seq.to_string())));
    let seq = link.call(&RunStatus {})?.seq;
    let mut events = link.subscribe(seq)?;
    tell(seq);
    while !browser.is_closed() {
        events.next_within(RECONNECT)?.and_then(|event| event.json["seq"].as_u64()).map(tell);
    }
    Ok(())
}
