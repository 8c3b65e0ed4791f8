//! The daemon. Its modules use only those further down this list:
//! `rpc`, `runtime`, `workflow`, `agent`, `exchange`, `project`, then `store` and `config`.

mod agent;
mod config;
mod exchange;
mod files;
#[cfg(test)]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
mod project;
mod rpc;
mod runtime;
mod slug;
mod startup;
mod store;
mod trace;
mod workflow;

use std::any::Any;

use devrag_proto::{Error, ErrorKind};

pub use crate::config::{Config, KEYS};
pub use crate::exchange::plan_schema;
pub use crate::rpc::openrpc;
pub use crate::startup::main;

/// A panic costs its call or its run, and never the daemon.
fn panicked(panic: &Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    ErrorKind::UnexpectedError
        .because(format!("devragd panicked: {}", text.unwrap_or("no message")))
        .hint("this is a bug in devrag; please report it with the command that you ran")
}
