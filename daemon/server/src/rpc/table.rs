//! Which methods there are, and the least role that may call each. What this does not list is denied.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use devrag_engine::State;
use devrag_proto::Role::{Human, Manager, Worker};
use devrag_proto::methods::{Discover, EVENT_NOTIFICATION, EVENTS_UNSUBSCRIBE, EventsSubscribe, Init};
use devrag_proto::{Caller, ErrorKind, Method, Result, Role};
use jsonrpsee::types::Params;
use jsonrpsee::{Extensions, Methods, RpcModule};
use serde_json::Value;
use serde_json::value::RawValue;

use super::admission::{admit, blocking, typed};
use super::call::{Call, Peer};
use super::daemon::Daemon;
use super::methods::{
    attempt, config, daemon, doctor, exchange, history, memory, moves, plan, repo, run, setup, task, verify,
};
use super::subscription;
use crate::project::mask_error;

/// `describe` gives the document that is made from this very list.
pub(super) fn list(table: &mut impl Table, describe: fn() -> Value) {
    table.free(Worker, move |_: &Arc<Daemon>, _: &Peer, _, Discover {}| Ok(describe()));
    table.free(Worker, daemon::status);
    table.free(Worker, daemon::stop);
    table.free(Worker, config::slugify);
    table.free(Worker, history::replay);
    table.free(Worker, doctor::doctor);
    table.add(Human, setup::init);

    table.add(Worker, config::get);
    table.add(Worker, config::list);
    table.add(Human, config::set);
    table.add(Human, config::unset);

    // The engine then decides by the task's state, and by who holds it.
    table.add(Worker, task::create);
    table.read(Worker, task::is_short_history, task::show);
    table.read(Worker, task::is_short_list, task::list);
    table.add(Worker, task::graph);
    table.add(Worker, task::diff);
    table.add(Worker, task::update);
    table.add(Manager, task::assign);
    table.add(Worker, task::comment);
    table.add(Worker, task::commit);
    table.add(Worker, task::branch);
    table.add(Worker, task::subtasks);
    table.add(Worker, task::fork);
    table.add(Worker, moves::transition);
    table.add(Worker, moves::claim);
    table.add(Worker, moves::renew);
    table.add(Worker, repo::save);
    table.add(Worker, verify::check);
    table.add(Worker, moves::submit);
    table.add(Worker, moves::approve);
    table.add(Worker, moves::answer);
    table.add(Worker, moves::close);
    table.add(Manager, task::steer);
    table.add(Manager, moves::revert);
    table.add(Manager, moves::unblock);
    table.add(Human, plan::plan);
    table.add(Worker, verify::verify);

    table.add(Worker, repo::create_branch);
    table.add(Worker, repo::checkout);
    table.add(Worker, repo::commit);
    table.add(Worker, repo::push);
    table.add(Manager, repo::merge);
    table.add(Manager, repo::delete_branch);

    table.add(Human, exchange::import);
    table.add(Worker, exchange::progress);
    table.add(Worker, exchange::files);
    table.add(Worker, exchange::file);
    table.add(Worker, exchange::edit);

    table.add(Worker, history::events);
    table.add(Human, run::start);
    table.add(Human, run::stop);
    table.add(Human, run::sync);
    table.add(Worker, run::wait);
    table.add(Worker, run::status);
    table.add(Worker, run::logs);
    table.add(Worker, run::report);
    table.free(Worker, attempt::own);
    table.add(Worker, attempt::report);
    table.add(Worker, attempt::record);
    table.add(Worker, attempt::turn);

    table.add(Manager, memory::add);
    table.add(Worker, memory::search);
    table.add(Worker, memory::list);
    table.add(Manager, memory::forget);
}

pub(super) trait Handler<M: Method>:
    Fn(&Arc<Daemon>, &Peer, Caller, M) -> Result<M::Reply> + Copy + Send + Sync + 'static
{
}

impl<M: Method, F> Handler<M> for F where
    F: Fn(&Arc<Daemon>, &Peer, Caller, M) -> Result<M::Reply> + Copy + Send + Sync + 'static
{
}

pub(super) type IsBrief<M> = fn(&M, &State) -> bool;
type InRepository<M> = for<'a> fn(&Call<'a>, M) -> Result<<M as Method>::Reply>;

pub(super) trait Table {
    /// A call for which `is_brief` holds is answered on the spot: handing it to a thread would cost more than it does.
    fn register<M: Method>(&mut self, least: Role, is_brief: IsBrief<M>, handler: impl Handler<M>);

    /// A method that needs no repository.
    fn free<M: Method>(&mut self, least: Role, handler: impl Handler<M>) {
        self.register(least, |_, _| false, handler);
    }

    fn add<M: Method>(&mut self, least: Role, handler: InRepository<M>) {
        self.read(least, |_, _| false, handler);
    }

    fn read<M: Method>(&mut self, least: Role, is_brief: IsBrief<M>, handler: InRepository<M>) {
        self.register(least, is_brief, move |daemon: &Arc<Daemon>, peer: &Peer, caller, params| {
            let call = Call::open(daemon, peer, caller, M::NAME == Init::NAME)?;
            let secrets = call.project.repo.secrets.clone();
            call.once(params, handler).map_err(|error| mask_error(&secrets, error))
        });
    }
}

pub fn methods(daemon: &Arc<Daemon>, describe: fn() -> Value) -> Methods {
    let mut module = RpcModule::new(Arc::clone(daemon));
    list(&mut module, describe);
    let subscribe = |params, sink, daemon: Arc<Arc<Daemon>>, extensions| {
        subscription::stream(params, sink, Arc::clone(&*daemon), extensions)
    };
    module
        .register_subscription(EventsSubscribe::NAME, EVENT_NOTIFICATION, EVENTS_UNSUBSCRIBE, subscribe)
        .expect("each method is listed once");
    module.into()
}

impl Table for RpcModule<Arc<Daemon>> {
    fn register<M: Method>(&mut self, least: Role, is_brief: IsBrief<M>, handler: impl Handler<M>) {
        let method = move |params: Params<'static>, daemon: Arc<Arc<Daemon>>, extensions: Extensions| async move {
            let (peer, caller, params) = admit::<M>(&params, &extensions, least)?;
            let on_the_spot = daemon.warm_state(&caller.cwd).is_some_and(|state| is_brief(&params, &state));
            let answer = move || {
                let _span = tracing::debug_span!("request", method = M::NAME).entered();
                let reply = catch_unwind(AssertUnwindSafe(|| handler(&daemon, &peer, caller, params)));
                let reply = reply
                    .unwrap_or_else(|panic| Err(devrag_runtime::panicked(&panic).into()))
                    .and_then(|reply| encode(&reply));
                reply.inspect_err(|error| tracing::debug!(%error, "refused")).map_err(typed)
            };
            if on_the_spot { answer() } else { blocking(answer).await }
        };
        self.register_async_method(M::NAME, method).expect("each method is listed once");
    }
}

fn encode(reply: &impl serde::Serialize) -> Result<Box<RawValue>> {
    // A path may be no UTF-8.
    serde_json::value::to_raw_value(reply).map_err(|error| ErrorKind::FileError.because(error.to_string()))
}
