//! Carries out what the engine decides. It holds no rule about runs or merges.
//!
//! The [`Driver`] asks the engine what should be under way, and gives each job a thread. The [`steps`] are the work on
//! Git, checkouts, agents and tests that those jobs are made of; a caller on the socket takes the same ones.

mod context;
mod driver;
mod error;
mod locks;
mod places;
mod report;
mod repository;
pub mod settings;
mod slug;
pub mod steps;
mod summary;
mod trace;

pub use context::{RepoContext, base_branch};
pub use driver::Driver;
pub use error::{RuntimeError, panicked};
pub use locks::NamedLocks;
pub use places::Places;
pub use report::report;
pub use repository::{Journal, Repository, Rule};
pub use slug::slug;
