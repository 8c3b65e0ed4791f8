//! Conflict markers that a change adds.

use devrag_git::{BlobId, FileChange, Git};
use devrag_proto::{Finding, Gate};

use crate::Result;

/// A file may well hold markers already, as a test fixture or in a manual; only further ones count.
pub fn conflict_markers(git: &Git, changes: &[FileChange]) -> Result<Vec<Finding>> {
    let lines = |blob: Option<BlobId>| {
        Ok::<_, crate::GateError>(opening_lines(&blob.map_or(Ok(Vec::new()), |it| git.read(it))?))
    };
    let moved: Vec<_> = changes.iter().filter(|change| change.new.is_none()).map(|change| change.old).collect();
    let mut findings = Vec::new();
    for change in changes.iter().filter(|change| !moved.contains(&change.new)) {
        let new = lines(change.new)?;
        if !new.is_empty() && new.len() > lines(change.old)?.len() {
            let message = "a conflict is not resolved: keep what is right of both sides, and remove the markers";
            findings.push(Finding::fail(Gate::Change, message).at(&change.path, new[0]));
        }
    }
    Ok(findings)
}

/// The lines that open or close a conflict. `=======` alone is also a heading's underline.
fn opening_lines(content: &[u8]) -> Vec<u32> {
    let lines = (1..).zip(content.split(|byte| *byte == b'\n'));
    lines.filter(|(_, line)| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ")).map(|(at, _)| at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_conflict_counts_and_a_heading_does_not() {
        assert_eq!(opening_lines(b"Title\n=======\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\r\n"), [3, 7]);
        assert_eq!(opening_lines(b"b\n>>>>>>> topic\n"), [2]);
    }
}
