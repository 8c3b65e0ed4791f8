//! One module for each gate.

pub mod doctests;
pub mod frozen;
pub mod harness;
pub mod idle;
pub mod integrity;
pub mod scope;
pub mod special;
pub mod stubs;

mod answers;
mod config;
mod equality;
mod examples;
mod literals;
mod misdirection;
mod reach;
