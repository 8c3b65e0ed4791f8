//! `snapshot.db`: the state as it was at some event, with an index for searching. It is derived from the log, is used
//! only by the build that wrote it, and may be deleted at any time.

mod file;
mod queries;
mod rows;
#[cfg(test)]
mod tests;
mod words;

pub use self::file::SnapshotFile;
