//! The two methods that work between any two versions.

use std::sync::Arc;

use devrag_proto::methods::{DaemonInfo, DaemonStatus, DaemonStop, Stopping};
use devrag_proto::{Caller, ErrorKind, Result, VERSION};

use crate::rpc::call::Peer;
use crate::rpc::daemon::Daemon;

pub fn status(daemon: &Arc<Daemon>, _: &Peer, _: Caller, DaemonStatus {}: DaemonStatus) -> Result<DaemonInfo> {
    Ok(DaemonInfo { running: true, pid: std::process::id(), version: VERSION.into(), socket: daemon.socket.clone() })
}

pub fn stop(daemon: &Arc<Daemon>, peer: &Peer, _: Caller, params: DaemonStop) -> Result<Stopping> {
    if peer.identity.is_some() {
        return Err(ErrorKind::RoleError.because("a process that devrag started cannot stop the daemon"));
    }
    // This call counts too.
    let stopping = !params.if_idle || daemon.work.count() == 1 && daemon.subscriptions.count() == 0;
    if stopping {
        daemon.stopping.cancel();
    }
    Ok(Stopping { stopping })
}
