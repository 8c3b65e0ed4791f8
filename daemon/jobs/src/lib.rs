//! Where agents, set-up and tests run: checkouts that are ready to work in, confinement, and the user's secrets.

mod caches;
mod confinement;
mod denials;
mod error;
#[cfg(any(test, fuzzing))]
#[path = "../../../tests/harness/fuzz.rs"]
mod fuzz;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod outside;
mod secrets;
mod settings;
mod workspace;

pub use confinement::scratch;
pub use denials::Denial;
pub use error::{JobError, Result};
pub use outside::virtualenv_in;
pub use secrets::{MaskedStream, Secrets};
pub use settings::JobSettings;
pub use workspace::{Captured, Content, Withheld, Workspace};
