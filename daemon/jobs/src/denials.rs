//! Telling from a job's output that confinement has refused it something. Landlock itself leaves no trace.

use std::path::{Path, PathBuf};

use devrag_process::{Stream, Watcher};

/// How shells, Python, Node, Go, Rust and Java say `EACCES`, and sudo that it may not gain privileges.
const SIGNS: [&str; 6] =
    ["ermission denied", "EACCES", "PermissionDenied", "AccessDeniedException", "no new privileges", "os error 13"];
/// Cargo names the path a few lines before the cause.
const LINES_BEFORE: usize = 3;
const CONTEXT_BYTES: usize = 2048;
const WAYS_OUT: &str = "to test.writable, or set test.confine to false.";

/// Passes all output on to another watcher.
pub(crate) struct DenialWatch<'a> {
    pub inner: &'a mut dyn Watcher,
    pub dir: &'a Path,
    /// `None` where the job is not confined.
    pub writable: Option<&'a [PathBuf]>,
    pub recent: Vec<u8>,
    pub denial: Option<Denial>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error("Confinement refused a write to {}. If that is needed, add its folder {WAYS_OUT}", .0.display())]
    Path(PathBuf),
    #[error(
        "Confinement may be what denied that permission: tests and set-up can write only to their checkout, temporary folders and caches. If more is needed, add the folder {WAYS_OUT}"
    )]
    Unknown,
}

impl Watcher for DenialWatch<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.inner.output(stream, bytes);
        let Some(writable) = self.writable.filter(|_| !matches!(self.denial, Some(Denial::Path(_)))) else { return };
        self.recent.drain(..self.recent.len().saturating_sub(CONTEXT_BYTES));
        self.recent.extend(bytes);
        if let Some(denial) = find_denial(&String::from_utf8_lossy(&self.recent), self.dir, writable) {
            self.denial = Some(denial);
        }
    }
}

fn find_denial(text: &str, dir: &Path, writable: &[PathBuf]) -> Option<Denial> {
    let has_sign = |text: &str| SIGNS.iter().any(|sign| text.contains(sign));
    if !has_sign(text) {
        return None;
    }
    let (lines, mut found): (Vec<&str>, _) = (text.lines().collect(), None);
    for at in (0..lines.len()).filter(|at| has_sign(lines[*at])) {
        match lines[at.saturating_sub(LINES_BEFORE)..=at].iter().rev().find_map(|line| last_path(line)) {
            Some(path) if is_refused(&dir.join(path), writable) => return Some(Denial::Path(path.into())),
            Some(path) if lines[at].contains(path) => {}
            _ => found = Some(Denial::Unknown),
        }
    }
    found
}

/// A line's first word names the program that speaks.
fn last_path(line: &str) -> Option<&str> {
    let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’():,".contains(c)).skip(1);
    words.filter(|word| word.len() > 1 && ["/", "./", "../"].iter().any(|start| word.starts_with(start))).last()
}

/// Whether the user may write there, and the job may not.
fn is_refused(path: &Path, writable: &[PathBuf]) -> bool {
    let Some(existing) = path.ancestors().find_map(|part| part.canonicalize().ok()) else { return false };
    rustix::fs::access(&existing, rustix::fs::Access::WRITE_OK).is_ok()
        && !writable.iter().any(|allowed| existing.starts_with(allowed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denied_path_is_named_only_if_it_lies_outside() {
        let top = tempfile::tempdir().unwrap();
        let (top, checkout) = (top.path().display().to_string(), top.path().join("checkout"));
        std::fs::create_dir(&checkout).unwrap();
        let outside = |path: &str| Some(Denial::Path(path.replace("TOP", &top).into()));
        for (output, expected) in [
            ("/bin/sh: 1: cannot create TOP/a/b: Permission denied", outside("TOP/a/b")),
            ("Error: EACCES: permission denied, mkdir 'TOP/a'", outside("TOP/a")),
            ("error: failed to create `TOP/a`\n\nCaused by:\n  Permission denied (os error 13)", outside("TOP/a")),
            ("ln: failed to create symbolic link '../lib': Permission denied", outside("../lib")),
            ("/bin/sh: 1: ./run-tests: Permission denied", None),
            ("Os { code: 13, kind: PermissionDenied }", Some(Denial::Unknown)),
            ("cannot open TOP/a: No such file", None),
        ] {
            let found = find_denial(&output.replace("TOP", &top), &checkout, std::slice::from_ref(&checkout));
            assert_eq!(found, expected, "{output}");
        }
    }
}
