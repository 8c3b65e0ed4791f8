//! The methods that the page may call.
//!
//! A browser has six connections to one host, for all its tabs. So no request is ever held: the page asks again for
//! news, and a slow call gets a ticket.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, RawQuery, State};
use devrag_link::Link;
use devrag_proto::methods::{
    Events, Logs, PlanGoal, Report, RunStart, RunStatus, RunStop, TaskAnswer, TaskApprove, TaskClose, TaskComment,
    TaskCreate, TaskDiff, TaskEdit, TaskFile, TaskGraph, TaskList, TaskRevert, TaskShow, TaskSteer, TaskTransition,
    TaskUpdate,
};
use devrag_proto::{ErrorKind, Method, Result};
use serde_json::{Value, json};

use crate::dashboard::{Dashboard, Tickets};

const HELD_FOR: Duration = Duration::from_millis(250);
/// Past this, the oldest are forgotten: their pages were closed.
const TICKETS: usize = 1024;

type Forward = fn(&mut Link, Value) -> Result<Value>;

const METHODS: [(&str, Forward); 22] = [
    allow::<RunStatus>(),
    allow::<TaskList>(),
    allow::<TaskGraph>(),
    allow::<TaskShow>(),
    allow::<TaskDiff>(),
    allow::<TaskFile>(),
    allow::<Logs>(),
    allow::<Events>(),
    allow::<Report>(),
    allow::<TaskCreate>(),
    allow::<TaskUpdate>(),
    allow::<TaskEdit>(),
    allow::<TaskComment>(),
    allow::<TaskAnswer>(),
    allow::<TaskApprove>(),
    allow::<TaskTransition>(),
    allow::<TaskClose>(),
    allow::<TaskSteer>(),
    allow::<TaskRevert>(),
    allow::<PlanGoal>(),
    allow::<RunStart>(),
    allow::<RunStop>(),
];

const fn allow<M: Method>() -> (&'static str, Forward) {
    (M::NAME, Link::relay::<M>)
}

/// Only a call with `?start`, which a person has asked for, starts the daemon.
pub(crate) async fn call(
    State(dashboard): State<Arc<Dashboard>>,
    Path((_, method)): Path<(String, String)>,
    RawQuery(query): RawQuery,
    Json(params): Json<Value>,
) -> Json<Value> {
    let link = dashboard.link.clone();
    let mut link = if query.as_deref() == Some("start") { link } else { link.never_starting() };
    let mut call = tokio::task::spawn_blocking(move || {
        let unknown = || ErrorKind::UsageError.because(format!("the dashboard has no method {method:?}"));
        METHODS.iter().find(|(name, _)| *name == method).ok_or_else(unknown)?.1(&mut link, params)
    });
    if let Ok(ended) = tokio::time::timeout(HELD_FOR, &mut call).await {
        return reply(ended);
    }
    let Tickets { last, calls } = &mut *dashboard.tickets.lock().await;
    *last += 1;
    calls.insert(*last, call);
    if calls.len() > TICKETS {
        calls.pop_first();
    }
    Json(json!({"status": "pending", "ticket": last}))
}

pub(crate) async fn redeem(
    State(dashboard): State<Arc<Dashboard>>,
    Path((_, ticket)): Path<(String, u64)>,
) -> Json<Value> {
    let calls = &mut dashboard.tickets.lock().await.calls;
    if calls.get(&ticket).is_some_and(|call| !call.is_finished()) {
        return Json(json!({"status": "pending", "ticket": ticket}));
    }
    reply(match calls.remove(&ticket) {
        Some(call) => call.await,
        None => Ok(Err(ErrorKind::UsageError.because("the result of that call is no longer known"))),
    })
}

fn reply(ended: std::result::Result<Result<Value>, tokio::task::JoinError>) -> Json<Value> {
    Json(match ended.unwrap_or_else(|panic| Err(ErrorKind::UnexpectedError.because(panic.to_string()))) {
        Ok(data) => json!({"status": "ok", "data": data}),
        Err(error) => json!({"status": "error", "error": error}),
    })
}
