//! The socket: who is calling, what they may do, and the daemon's life from first connection to last.

mod admission;
mod call;
mod connection;
mod daemon;
mod dispatch;
mod entry;
mod listener;
mod methods;
mod openrpc;
mod request_id;
mod subscription;
mod table;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use devrag_process::Cancel;
use devrag_proto::{Env, limits};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use self::daemon::Daemon;
pub use self::daemon::Idle;
pub use self::listener::Listener;
pub use self::table::openrpc;

/// At shutdown, how long calls may go on before their tests are stopped, and how long after that.
const GRACE: Duration = Duration::from_secs(10);
const LAST_GRACE: Duration = Duration::from_secs(30);
/// After a failed accept, which mostly means that no descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Returns when the daemon should exit. `ready` is called once signals are handled.
pub fn serve(listener: Listener, env: &Env, idle: Idle, ready: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // One thread frames all calls and answers the brief ones: waking a second would cost as much as a read does.
    // The rest get threads of their own, and each connection may be in one, such as waiting for a run.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.max_blocking_threads(limits::CONNECTIONS + 64).enable_all().build()?;
    let daemon = Arc::new(Daemon::new(listener.path().to_owned(), env));
    let served = runtime.block_on(async {
        let connections = TaskTracker::new();
        accept(&listener, &daemon, &connections, idle, ready).await?;
        drop(listener);
        shut_down(&daemon, &connections).await;
        Ok(())
    });
    runtime.shutdown_background();
    served
}

async fn accept(
    listener: &Listener,
    daemon: &Arc<Daemon>,
    connections: &TaskTracker,
    idle: Idle,
    ready: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // With these handled, a file size limit is an error like a full disk, and a closed terminal a clean stop.
    let (_too_large, mut hangup) = (signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?, signal(SignalKind::hangup())?);
    let (socket, methods) = (listener.accepting()?, table::methods(daemon));
    let orphaned = async {
        listener.unlinked().await;
        daemon.presence.none().await;
    };
    let mut unwanted = std::pin::pin!(async {
        tokio::select! {
            () = orphaned => "its socket is gone",
            () = daemon.run_until_idle(idle) => "idle",
            () = daemon.stopping.cancelled() => "asked to stop",
        }
    });
    ready()?;
    tracing::info!(socket = %listener.path().display(), version = devrag_proto::VERSION, "listening");
    for number in 0.. {
        let reason = tokio::select! {
            accepted = socket.accept() => {
                match accepted {
                    Ok((stream, _)) => {
                        let crowded = connections.len() >= limits::CONNECTIONS;
                        connections.spawn(connection::serve(stream, number, crowded, daemon.clone(), methods.clone()));
                    }
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                }
                continue;
            }
            reason = &mut unwanted => reason,
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
            _ = hangup.recv() => "SIGHUP",
        };
        tracing::info!(reason, "stopping");
        break;
    }
    Ok(())
}

/// Runs stop at once and keep their work; calls get time to finish.
async fn shut_down(daemon: &Arc<Daemon>, connections: &TaskTracker) {
    _ = sd_notify::notify(&[sd_notify::NotifyState::Stopping]);
    daemon.stopping.cancel();
    cancel(daemon, &daemon.cancel_runs);
    if timeout(GRACE, daemon.work.none()).await.is_err() {
        cancel(daemon, &daemon.cancel_calls);
        _ = timeout(LAST_GRACE, daemon.work.none()).await;
    }
    // Subscriptions end with their projects, once they have sent all that there is.
    let closing = Arc::clone(daemon);
    _ = tokio::task::spawn_blocking(move || closing.projects.close_all()).await;
    connections.close();
    _ = timeout(Duration::from_secs(1), connections.wait()).await;
}

fn cancel(daemon: &Arc<Daemon>, work: &Cancel) {
    work.cancel();
    let daemon = Arc::clone(daemon);
    tokio::task::spawn_blocking(move || daemon.projects.wake_all());
}
