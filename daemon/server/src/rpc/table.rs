//! Which methods there are, and the least role that may call each. What this does not list is denied.

use std::sync::Arc;

use devrag_proto::Method;
use devrag_proto::Role::{Human, Manager, Worker};
use devrag_proto::methods::{Discover, EVENT_NOTIFICATION, EVENTS_UNSUBSCRIBE, EventsSubscribe};
use jsonrpsee::{Methods, RpcModule};
use serde_json::Value;

use super::daemon::Daemon;
use super::entry::{Entry, brief, in_repo, without_repo};
use super::methods::{
    attempt, config, daemon, doctor, exchange, history, memory, moves, plan, repo, run, setup, task, verify,
};
use super::openrpc::Document;
use super::subscription;

#[rustfmt::skip]
fn entries() -> Vec<Entry> {
    vec![
        without_repo(Worker, |_, _, _, Discover {}| Ok(openrpc())),
        without_repo(Worker, daemon::status),
        without_repo(Worker, daemon::stop),
        without_repo(Worker, config::slugify),
        without_repo(Worker, history::replay),
        without_repo(Worker, doctor::doctor),
        in_repo(Human, setup::init),
        in_repo(Human, setup::gc),

        in_repo(Worker, config::get),
        in_repo(Worker, config::list),
        in_repo(Human, config::set),
        in_repo(Human, config::unset),

        // The engine then decides by the task's state, and by who holds it.
        in_repo(Worker, task::create),
        brief(Worker, task::is_short_history, task::show),
        brief(Worker, task::is_short_list, task::list),
        in_repo(Worker, task::graph),
        in_repo(Worker, task::diff),
        in_repo(Worker, task::update),
        in_repo(Manager, task::assign),
        in_repo(Worker, task::comment),
        in_repo(Worker, task::commit),
        in_repo(Worker, task::branch),
        in_repo(Worker, task::subtasks),
        in_repo(Worker, task::fork),
        in_repo(Worker, moves::transition),
        in_repo(Worker, moves::claim),
        in_repo(Worker, moves::renew),
        in_repo(Worker, repo::save),
        in_repo(Worker, verify::check),
        in_repo(Worker, moves::submit),
        in_repo(Worker, moves::approve),
        in_repo(Worker, moves::answer),
        in_repo(Worker, moves::close),
        in_repo(Manager, task::steer),
        in_repo(Manager, moves::revert),
        in_repo(Manager, moves::unblock),
        in_repo(Human, plan::plan),
        in_repo(Worker, verify::verify),

        in_repo(Worker, repo::create_branch),
        in_repo(Worker, repo::checkout),
        in_repo(Worker, repo::commit),
        in_repo(Worker, repo::push),
        in_repo(Manager, repo::merge),
        in_repo(Manager, repo::delete_branch),

        in_repo(Human, exchange::import),
        in_repo(Worker, exchange::progress),
        in_repo(Worker, exchange::files),
        in_repo(Worker, exchange::file),
        in_repo(Worker, exchange::edit),

        in_repo(Worker, history::events),
        in_repo(Human, run::start),
        in_repo(Human, run::stop),
        in_repo(Human, run::sync),
        in_repo(Worker, run::wait),
        in_repo(Worker, run::status),
        in_repo(Worker, run::logs),
        in_repo(Worker, run::report),
        without_repo(Worker, attempt::own),
        in_repo(Worker, attempt::report),
        in_repo(Worker, attempt::record),
        in_repo(Worker, attempt::turn),

        in_repo(Manager, memory::add),
        in_repo(Worker, memory::search),
        in_repo(Worker, memory::list),
        in_repo(Manager, memory::forget),
    ]
}

pub fn methods(daemon: &Arc<Daemon>) -> Methods {
    let mut module = RpcModule::from_arc(Arc::clone(daemon));
    for entry in entries() {
        let (name, entry) = (entry.name, Arc::new(entry));
        let answer = move |params, daemon, extensions| Arc::clone(&entry).answer(params, daemon, extensions);
        module.register_async_method(name, answer).expect("each method is listed once");
    }
    module
        .register_subscription(EventsSubscribe::NAME, EVENT_NOTIFICATION, EVENTS_UNSUBSCRIBE, subscription::stream)
        .expect("each method is listed once");
    module.into()
}

/// The OpenRPC document.
pub fn openrpc() -> Value {
    let mut document = Document::default();
    entries().iter().for_each(|entry| (entry.describe)(&mut document, entry.least));
    document.describe::<EventsSubscribe>(Worker);
    document.finish()
}
