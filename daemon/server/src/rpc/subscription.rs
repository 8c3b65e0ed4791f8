//! `events.subscribe`. Each subscriber reads the log at its own pace, so a slow one costs nobody anything.

use std::sync::Arc;

use devrag_proto::methods::EventsSubscribe;
use devrag_proto::{ErrorKind, Method, Role};
use jsonrpsee::core::{SubscriptionError, SubscriptionResult};
use jsonrpsee::types::Params;
use jsonrpsee::{Extensions, PendingSubscriptionSink};
use serde_json::value::to_raw_value;

use super::admission::{admit, blocking, typed};
use super::call::Call;
use super::daemon::Daemon;

pub async fn stream(
    params: Params<'static>,
    pending: PendingSubscriptionSink,
    daemon: Arc<Daemon>,
    extensions: Extensions,
) -> SubscriptionResult {
    let _counted = daemon.subscriptions.enter();
    let opened = blocking(move || {
        let parse = |_: &_, params| serde_json::from_value(params);
        let (peer, caller, EventsSubscribe { since }) =
            admit(EventsSubscribe::NAME, Role::Worker, &params, &extensions, parse)?;
        Ok((Call::open(&daemon, &peer, caller, false).map_err(typed)?.project, peer, since))
    });
    let (project, peer, mut seen) = match opened.await {
        Ok(opened) => opened,
        Err(error) => {
            pending.reject(error).await;
            return Ok(());
        }
    };
    let (sink, mut state) = (pending.accept().await?, project.log.watch());
    loop {
        let is_open = tokio::select! {
            more = state.wait_for(|state| state.seq() > seen) => more.is_ok(),
            () = sink.closed() => return Ok(()),
            () = peer.gone.cancelled() => return Ok(()),
        };
        let project = Arc::clone(&project);
        let page = tokio::task::spawn_blocking(move || match is_open {
            true => project.log.events(seen).map_err(Into::into),
            false => Err(ErrorKind::DaemonUnavailableError.because("the daemon has closed this repository")),
        });
        match page.await? {
            Ok(events) => {
                for event in events {
                    sink.send(to_raw_value(&event)?).await?;
                    seen = event.seq;
                }
            }
            Err(error) => return Err(SubscriptionError::from_json(to_raw_value(&error)?)),
        }
    }
}
