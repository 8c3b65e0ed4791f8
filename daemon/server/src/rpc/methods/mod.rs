//! One function for each method. They translate; the rules are the engine's, and the steps the workflow's.

pub mod attempt;
pub mod config;
pub mod daemon;
pub mod doctor;
pub mod exchange;
pub mod history;
pub mod memory;
pub mod moves;
pub mod plan;
pub mod repo;
pub mod run;
pub mod setup;
pub mod task;
pub mod verify;
