//! A checkout that is ready to work or test in. It is reused, so that caches stay warm; nothing else carries over.

mod capture;
mod content;
mod files;
mod inputs;
mod inventory;
mod isolation;
mod python;
mod receipt;
mod setup;

pub use self::capture::{Captured, Withheld};
pub use self::content::Content;
pub use self::files::Workspace;
