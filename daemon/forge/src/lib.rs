//! GitHub and Gitea behind one trait, [`Forge`]. It reads and writes, and decides nothing.

mod address;
mod connect;
mod error;
mod forge;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gitea;
mod github;
mod http;
mod shapes;
mod text;
mod token;

pub use crate::address::{Address, ForgeKind};
pub use crate::connect::connect;
pub use crate::error::{ForgeError, Result};
pub use crate::forge::Forge;
pub use crate::http::Memory;
pub use crate::shapes::{Check, CheckState, Issue, Remark, Request, Squash, TimelineEntry};
pub use crate::text::{checklist, closing_nothing, defused, failing_part, visible};
pub use crate::token::TOKEN_VARIABLES;
