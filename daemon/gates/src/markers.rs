//! What no commit may bring: conflict markers, secrets, and links to repositories that exist nowhere else.

use devrag_git::{BlobId, FileChange, History, TreeId};
use devrag_jobs::JobSettings;
use devrag_proto::{Finding, Gate};

use crate::Result;

/// Git's default; `conflict-marker-size` can only sensibly make it longer.
const MARKER_LENGTH: usize = 7;

/// A file may well hold markers already, as a test fixture or in a manual; only further ones count.
pub fn conflict_markers(git: &dyn History, changes: &[FileChange]) -> Result<Vec<Finding>> {
    let lines =
        |blob: Option<BlobId>| -> Result<_> { Ok(marker_lines(&blob.map_or(Ok(Vec::new()), |it| git.read(it))?)) };
    let moved: Vec<_> = changes.iter().filter(|change| change.new.is_none()).map(|change| change.old).collect();
    let mut findings = Vec::new();
    for change in changes {
        let new = lines(change.new)?;
        if !new.is_empty() && !moved.contains(&change.new) && new.len() > lines(change.old)?.len() {
            let message = "a conflict is not resolved: keep what is right of both sides, and remove the markers";
            findings.push(Finding::fail(Gate::Change, message).at(&change.path, new[0]));
        }
    }
    Ok(findings)
}

/// Git commits a folder with a `.git` of its own as a link, without its files.
pub(crate) fn nested_repositories(git: &dyn History, changes: &[FileChange], new: &TreeId) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let declared = String::from_utf8_lossy(&git.read_file(new, ".gitmodules")?.unwrap_or_default()).into_owned();
    for change in changes.iter().filter(|change| change.old.is_none() && change.new.is_none()) {
        if git.tracks(new, &change.path)? && !devrag_git::declares_submodule(&declared, &change.path) {
            let message = "this is a Git repository of its own, so its files would not be committed; remove its .git";
            findings.push(Finding::fail(Gate::Change, message).at(&change.path, None));
        }
    }
    Ok(findings)
}

/// What `public` holds already is no secret.
pub fn secrets(jobs: &JobSettings, changes: &[FileChange], public: &TreeId) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if jobs.secrets.is_empty() {
        return Ok(findings);
    }
    for change in changes {
        if let Some(blob) = change.new
            && let Some(line) = jobs.find_secret(&jobs.git.read(blob)?, public)?
        {
            let message = "it holds a secret from your environment or from a file of .worktreeinclude; take that out";
            findings.push(Finding::fail(Gate::Change, message).at(&change.path, line));
        }
    }
    Ok(findings)
}

/// The lines that open or close a conflict. `=======` alone is also a heading's underline.
fn marker_lines(content: &[u8]) -> Vec<u32> {
    let is_marker = |line: &[u8]| {
        let run = line.iter().take_while(|byte| b"<>".contains(byte) && **byte == line[0]).count();
        run >= MARKER_LENGTH && line.get(run) == Some(&b' ')
    };
    (1..).zip(content.split(|byte| *byte == b'\n')).filter(|(_, line)| is_marker(line)).map(|(at, _)| at).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_conflict_and_a_long_marker_count_and_a_heading_does_not() {
        assert_eq!(marker_lines(b"Title\n=======\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\r\n"), [3, 7]);
        assert_eq!(marker_lines(b">>> 1\n>>>>>>>>>>>>>>>> topic\n"), [2]);
    }
}
