//! What is on disk: the log, which is the truth, and a snapshot that is derived from it.

mod error;
mod events;
mod replay;
mod snapshot;
mod stamp;

pub use self::error::{Result, StoreError};
pub use self::events::{Answer, FILE, Store};
pub use self::replay::replay;
pub use self::snapshot::SnapshotFile;
pub use self::stamp::Stamp;
