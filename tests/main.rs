//! End-to-end tests with the real binaries. The rules themselves are tested on the engine.

#![expect(clippy::disallowed_methods, reason = "the tests stand outside the daemon")]

mod agents;
mod config;
mod crashes;
mod daemon;
mod dashboard;
mod exchange;
mod experiments;
mod fail_closed;
mod faults;
mod gates;
mod gc;
mod harness;
mod history;
mod hook_managers;
mod hooks;
mod isolation;
mod layouts;
mod planning;
mod policy;
mod queue;
mod reference;
mod remote;
mod repo;
mod run;
mod runners;
mod secrets;
mod soak;
mod socket;
mod speculation;
mod steering;
mod supervision;
mod systemd;
mod tasks;
mod terminal;
mod traces;
mod trial;
mod tutorial;
mod users_checkout;
mod worktrees;
