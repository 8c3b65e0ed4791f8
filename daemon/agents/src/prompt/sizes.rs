//! The most bytes that each part of a prompt may have. With the diff, their sum stays below `PROMPT`.

use devrag_proto::limits;

/// Of any prompt, less a template of the user's own and the task's description, which is never cut.
#[cfg(test)]
pub const PROMPT: usize = 512 << 10;

/// A plan, or a diff. Past this, a reviewer reads the change in its checkout.
pub const DIFF: usize = limits::DOCUMENT_BYTES;
/// A specification, or the research.
pub const DOCUMENT: usize = limits::SPECIFICATION_BYTES;
/// The criteria; the ancestors; the tasks that it needs; findings; one of the project's instruction files.
pub const LIST: usize = 16 << 10;
/// All the corrections.
pub const CORRECTIONS: usize = 32 << 10;
/// All the comments of agents.
pub const COMMENTS: usize = 8 << 10;
/// One comment, question or summary.
pub const REMARK: usize = 4 << 10;
