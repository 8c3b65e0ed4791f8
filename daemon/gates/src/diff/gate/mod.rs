//! One module for each gate.

pub mod frozen;
pub mod harness;
pub mod integrity;
pub mod scope;
pub mod special;
pub mod stubs;

mod config;
mod examples;
mod reach;
