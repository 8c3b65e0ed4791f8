//! The bounds on input. Each is far above real use; past it the answer is a `LimitError`.

pub const REQUEST_BYTES: usize = 16 << 20;
/// All the connections' lines that are not whole yet, past the first 64 KiB of each.
pub const UNFINISHED_BYTES: usize = 256 << 20;
pub const BATCH_CALLS: usize = 1_000;
pub const CONNECTIONS: usize = 4_096;
pub const SUBSCRIPTIONS_PER_CONNECTION: u32 = 64;
/// A body, a comment, a reason or a commit message.
pub const TEXT_BYTES: usize = 2 << 20;
/// A title, a label, a glob, an actor's name or an idempotency key.
pub const LINE_BYTES: usize = 1_024;
/// The criteria, labels or globs of one task, and the ids in one request.
pub const LIST_ITEMS: usize = 10_000;
pub const IMPORT_BYTES: u64 = 2 << 30;
pub const IMPORT_TASKS: usize = 1_000_000;
pub const WORKERS: u32 = 64;
/// A plan, a specification or the notes of research.
pub const DOCUMENT_BYTES: usize = 192 << 10;
/// A specification, which a prompt must hold whole. Research is cut to this.
pub const SPECIFICATION_BYTES: usize = 32 << 10;
/// The text of `task steer`, which a prompt must hold whole.
pub const CORRECTION_BYTES: usize = 16 << 10;
pub const LESSON_BYTES: usize = 1_024;
pub const LESSONS_PER_ATTEMPT: usize = 10;
/// All that the built-in agent and its model have said in an attempt and those that it continues.
pub const TRANSCRIPT_BYTES: u64 = 64 << 20;
/// Of the idempotency keys, only the newest are remembered.
pub const KEYS_KEPT: u32 = 100_000;
