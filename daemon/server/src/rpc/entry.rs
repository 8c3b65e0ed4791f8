//! One method in the table, and how a call to it is answered. Only parsing and encoding are compiled for each method.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use devrag_engine::State;
use devrag_process::return_free_memory;
use devrag_proto::methods::Init;
use devrag_proto::{Caller, Method, Result, Role};
use jsonrpsee::Extensions;
use jsonrpsee::types::{ErrorObjectOwned, Params};
use serde_json::Value;
use serde_json::value::RawValue;

use super::admission::{admit, blocking, typed};
use super::call::{Call, Peer, encode};
use super::daemon::Daemon;
use super::openrpc::Document;

/// A call that takes this long, such as `doctor`, may have used much memory.
const LONG_CALL: Duration = Duration::from_millis(100);

type Reply = Result<Box<RawValue>>;
type Work = Box<dyn FnOnce(&Arc<Daemon>, &Peer, Caller) -> Reply + Send>;
/// From the params, and the repository's state if that is open, to the work and whether it is brief.
type Parse = Box<dyn Fn(Value, Option<&State>) -> serde_json::Result<(Work, bool)> + Send + Sync>;
type InRepo<M> = for<'a> fn(&Call<'a>, M) -> Result<<M as Method>::Reply>;
type WithoutRepo<M> = fn(&Arc<Daemon>, &Peer, Caller, M) -> Result<<M as Method>::Reply>;

pub struct Entry {
    pub name: &'static str,
    pub least: Role,
    pub describe: fn(&mut Document, Role),
    parse: Parse,
}

pub fn without_repo<M: Method>(least: Role, handler: WithoutRepo<M>) -> Entry {
    let parse: Parse = Box::new(move |params, _| {
        let params = M::deserialize(params)?;
        Ok((Box::new(move |daemon, peer, caller| encode(&handler(daemon, peer, caller, params)?)), false))
    });
    Entry { name: M::NAME, least, describe: Document::describe::<M>, parse }
}

pub fn in_repo<M: Method>(least: Role, handler: InRepo<M>) -> Entry {
    brief(least, |_, _| false, handler)
}

/// A call for which `is_brief` holds is answered on the spot: handing it to a thread would cost more than it does.
pub fn brief<M: Method>(least: Role, is_brief: fn(&M, &State) -> bool, handler: InRepo<M>) -> Entry {
    let parse: Parse = Box::new(move |params, state| {
        let params = M::deserialize(params)?;
        let is_brief = state.is_some_and(|state| is_brief(&params, state));
        let work: Work = Box::new(move |daemon, peer, caller| {
            let write = (!M::READS).then(|| (M::NAME, serde_json::json!(params)));
            let call = Call::open(daemon, peer, caller, M::NAME == Init::NAME)?;
            call.once(write, Box::new(move |call| encode(&handler(call, params)?)))
        });
        Ok((work, is_brief))
    });
    Entry { name: M::NAME, least, describe: Document::describe::<M>, parse }
}

impl Entry {
    pub async fn answer(
        self: Arc<Self>,
        params: Params<'static>,
        daemon: Arc<Daemon>,
        extensions: Extensions,
    ) -> Result<Box<RawValue>, ErrorObjectOwned> {
        let parse = |caller: &Caller, params| (self.parse)(params, daemon.warm_state(&caller.cwd).as_deref());
        let (peer, caller, (work, is_brief)) = admit(self.name, self.least, &params, &extensions, parse)?;
        let answer = move || {
            let (_span, started) = (tracing::debug_span!("request", method = self.name).entered(), Instant::now());
            let reply = catch_unwind(AssertUnwindSafe(|| work(&daemon, &peer, caller)));
            if started.elapsed() > LONG_CALL {
                return_free_memory();
            }
            let reply = reply.unwrap_or_else(|panic| Err(devrag_runtime::panicked(&panic).into()));
            reply.inspect_err(|error| tracing::debug!(%error, "refused")).map_err(typed)
        };
        if is_brief { answer() } else { blocking(answer).await }
    }
}
