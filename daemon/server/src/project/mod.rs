//! The repositories that the daemon has open, each with its lock, its log and its driver.

mod lesson_index;
mod lock;
mod log;
mod masking;
mod open;
mod registry;
mod writer;

pub use self::masking::mask_error;
pub use self::open::Project;
pub use self::registry::Projects;
