//! The daemon's socket and its open repositories. Each module uses only those further down this list:
//! `rpc`, `project`, then `store` and `config`.

mod config;
#[cfg(test)]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
mod project;
mod rpc;
mod startup;
mod store;

pub use devrag_exchange::plan_schema;

pub use crate::config::{Config, KEYS};
pub use crate::rpc::openrpc;
pub use crate::startup::main;
