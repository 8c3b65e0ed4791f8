//! End-to-end tests with the real binaries. The rules themselves are tested on the engine.

#![expect(clippy::disallowed_methods, reason = "the tests stand outside the daemon")]

mod agents;
mod config;
mod crashes;
mod daemon;
mod dashboard;
mod exchange;
mod faults;
mod gates;
mod harness;
mod queue;
mod reference;
mod repo;
mod run;
mod runners;
mod soak;
mod socket;
mod supervision;
mod systemd;
mod tasks;
mod terminal;
mod traces;
mod worktrees;
