//! Finds, starts and calls the daemon. Blocking; a plain call is one connect and one round trip.

mod connection;
mod delivery;
mod launch;
mod subscription;
#[cfg(test)]
mod tests;
mod wire;

use std::path::{Path, PathBuf};
use std::time::Duration;

use devrag_proto::methods::{DaemonInfo, DaemonStatus, DaemonStop, EventsSubscribe, Stopping};
use devrag_proto::{Caller, Env, Error, ErrorKind, Method, Result, VERSION};
use serde_json::Value;

use crate::delivery::Answer;
pub use crate::launch::installed;
pub use crate::subscription::Subscription;
pub use crate::wire::Raw;
use crate::wire::Request;

/// How long a daemon may take to end its runs and exit.
const EXIT_TIME: Duration = Duration::from_secs(60);

/// One caller's way to the daemon. It holds no connection, so it may be kept for any length of time.
#[derive(Clone, Debug)]
pub struct Link {
    caller: Caller,
    /// The caller's own socket, and the only one on which a daemon is ever started.
    home: PathBuf,
    /// The socket of another daemon, which holds the repository's lock.
    owner: Option<PathBuf>,
    may_start: bool,
}

/// What came of asking the daemon to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shutdown {
    NotRunning,
    Stopped,
    /// It was to stop only if idle.
    Busy,
}

impl Link {
    /// A link for a caller in the absolute directory `cwd`. `env` also decides where the socket is.
    pub fn new(cwd: PathBuf, mut env: Env) -> Self {
        let home = cwd.join(devrag_proto::socket_path(&env, nix::unistd::geteuid().as_raw()));
        if env.get("DEVRAG_SOCKET").is_some() {
            // Hooks and agents inherit it, and run in other directories.
            env = env.with("DEVRAG_SOCKET", home.display());
        }
        let caller = Caller { cwd, env: Some(env), version: Some(VERSION.to_owned()), ..Caller::default() };
        Self { caller, home, owner: None, may_start: true }
    }

    /// For calls that no person has asked for, which must not undo a `daemon stop`.
    pub fn never_starting(self) -> Self {
        Self { may_start: false, ..self }
    }

    /// The actor, role and idempotency key of the calls from here on.
    pub fn caller_mut(&mut self) -> &mut Caller {
        &mut self.caller
    }

    /// Calls a method, starting the daemon if none listens.
    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Reply> {
        self.call_raw(params)?.parse()
    }

    /// As [`call`](Self::call), but keeps the fields that this build does not know.
    pub fn call_raw<M: Method>(&mut self, params: &M) -> Result<Raw<M::Reply>> {
        let request = Request::new(params, &self.caller)?;
        Ok(Raw::new(self.route(&request)?.result))
    }

    /// For gateways: checks params that came as JSON, and gives the reply as JSON.
    pub fn relay<M: Method>(&mut self, params: Value) -> Result<Value> {
        Ok(self.call_raw(&serde_json::from_value::<M>(params).map_err(|error| Error::from_serde(&error))?)?.json)
    }

    /// Streams the events after `since`: first those in the log, then each new one.
    pub fn subscribe(&mut self, since: u64) -> Result<Subscription> {
        let request = Request::new(&EventsSubscribe { since }, &self.caller)?;
        Ok(Subscription::new(self.route(&request)?.connection))
    }

    /// The daemon on the caller's own socket, if one runs. Never starts one.
    pub fn daemon_status(&self) -> Result<Option<Raw<DaemonInfo>>> {
        let request = Request::new(&DaemonStatus {}, &self.caller)?;
        Ok(delivery::to_running(&self.home, &request)?.map(|answer| Raw::new(answer.result)))
    }

    /// Stops the daemon on the caller's own socket, and returns once it is gone. Never starts one.
    pub fn daemon_stop(&self, params: &DaemonStop) -> Result<Shutdown> {
        self.stop_at(&self.home, params)
    }

    /// Gets the request to a daemon that can serve it: past an outdated one, and on to a repository's owner.
    fn route(&mut self, request: &Request) -> Result<Answer> {
        // Each way round is tried once; a refusal that comes again is the answer.
        let (mut followed, mut replaced) = (Vec::new(), Vec::new());
        loop {
            let refusal = match self.deliver(request) {
                Err(refusal) => refusal,
                answer => return answer,
            };
            match (refusal.kind, owner_named_by(&refusal)) {
                (ErrorKind::RepoLockedError, Some(owner)) if !followed.contains(&owner) => {
                    followed.push(owner.clone());
                    self.owner = Some(owner);
                }
                (ErrorKind::VersionMismatchError, _) if self.may_start => {
                    let socket = self.owner.as_ref().unwrap_or(&self.home);
                    if replaced.contains(socket) {
                        return Err(refusal.hint("the installed devragd is older than devrag; install both together"));
                    }
                    if self.stop_at(socket, &DaemonStop { if_idle: true })? == Shutdown::Busy {
                        return Err(refusal.hint("it is busy: let it finish, or end it with `devrag daemon stop`"));
                    }
                    replaced.push(socket.clone());
                }
                _ => return Err(refusal),
            }
        }
    }

    fn deliver(&mut self, request: &Request) -> Result<Answer> {
        if let Some(owner) = &self.owner
            && let Some(answer) = delivery::to_running(owner, request)?
        {
            return Ok(answer);
        }
        self.owner = None;
        if !self.may_start {
            let absent = || ErrorKind::DaemonUnavailableError.because("the daemon is not running");
            return delivery::to_running(&self.home, request)?.ok_or_else(absent);
        }
        delivery::starting(&self.home, self.caller.env.as_ref().unwrap_or(&Env::default()), request)
    }

    fn stop_at(&self, socket: &Path, params: &DaemonStop) -> Result<Shutdown> {
        let request = Request::new(params, &self.caller)?;
        let Some(Answer { result, connection }) = delivery::to_running(socket, &request)? else {
            return Ok(Shutdown::NotRunning);
        };
        if !Raw::<Stopping>::new(result).parse()?.stopping {
            return Ok(Shutdown::Busy);
        }
        connection.await_close(EXIT_TIME)?;
        Ok(Shutdown::Stopped)
    }
}

fn owner_named_by(error: &Error) -> Option<PathBuf> {
    error.data.as_ref()?.get("socket")?.as_str().map(PathBuf::from)
}
