//! The Git implementation.

mod advance;
mod branches;
mod checkout;
mod command;
mod config;
mod folder;
mod handle;
mod merging;
mod reading;
mod settings;
mod transfer;
mod unsaved_submodules;
mod worktrees;

pub use self::advance::helper as move_helper;
pub use self::checkout::{Changes, Checkout, Head, Keep, Visit, declares_submodule, folders_of};
use self::command::{Git, Ran};
pub use self::command::{Shared, neutral_env};
pub use self::handle::{open, open_mirror};
