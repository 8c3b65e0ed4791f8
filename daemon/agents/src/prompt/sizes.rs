//! The most bytes that each part of a prompt may have. With the diff, their sum stays below `PROMPT`.

/// Of any prompt, less a template of the user's own.
#[cfg(test)]
pub const PROMPT: usize = 512 << 10;

/// Past this, a reviewer reads the change in its checkout.
pub const DIFF: usize = 192 << 10;
/// The task's description; a plan, a specification or the research.
pub const DOCUMENT: usize = 32 << 10;
/// The criteria; the ancestors; the tasks that it needs; findings; one of the project's instruction files.
pub const LIST: usize = 16 << 10;
/// All the corrections.
pub const CORRECTIONS: usize = 32 << 10;
/// All the comments of agents.
pub const COMMENTS: usize = 8 << 10;
/// One comment, correction, summary or ancestor.
pub const REMARK: usize = 4 << 10;
