//! The steps that join tasks to Git, agents and tests. Each does one thing and says what came of it.

pub(crate) mod acquire;
pub(crate) mod agent;
pub mod branch;
mod briefing;
pub mod claim;
pub mod committing;
pub mod documents;
pub mod forge;
pub mod gating;
pub mod history;
pub mod hooks;
pub(crate) mod launch;
pub mod logs;
pub(crate) mod merging;
pub mod message;
pub mod preflight;
pub(crate) mod recovery;
mod refusals;
pub mod remote;
mod reservation;
pub mod revert;
pub mod review;
pub mod salvage;
pub mod saving;
pub mod trial;
pub mod upgrade;
mod wandering;
