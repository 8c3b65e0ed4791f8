//! The files that a runner sends back. They are held until their save is whole, and written only inside the checkout.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use devrag_git::disk;
use devrag_jobs::{Result, Workspace};
use devrag_process::Excerpt;

use crate::left_out::LeftOut;
use crate::protocol::{FileState, MAX_BYTES, MAX_FILES, Save};

const PATH_BYTES: usize = 2048;
const NAME_BYTES: usize = 255;

#[derive(Default)]
pub struct Returned {
    pending: BTreeMap<PathBuf, (FileState, Vec<u8>)>,
    /// The one whose chunks are coming.
    current: Option<PathBuf>,
    /// Of the newest version of each file so far.
    sizes: HashMap<PathBuf, usize>,
    bytes: usize,
    /// The files that could not be written, until they come again.
    refused: BTreeMap<PathBuf, LeftOut>,
}

impl Returned {
    /// The errors of these two are the work's own fault.
    pub fn begin_file(&mut self, path: Vec<u8>, state: FileState) -> Result<(), String> {
        if !is_fit(&path) {
            return Err(format!("{:?} cannot be the path of a file of the task's", Excerpt::of(&path).to_string()));
        }
        let path = PathBuf::from(OsString::from_vec(path));
        self.bytes -= self.sizes.insert(path.clone(), 0).unwrap_or(0);
        if self.sizes.len() > MAX_FILES {
            return Err(format!("the agent has changed more than {MAX_FILES} files; should Git ignore some?"));
        }
        self.pending.insert(path.clone(), (state, Vec::new()));
        self.current = Some(path);
        Ok(())
    }

    pub fn add_chunk(&mut self, chunk: &[u8]) -> Result<(), String> {
        let Some(path) = &self.current else { return Err("the runner has sent a part of no file".to_owned()) };
        self.bytes += chunk.len();
        if self.bytes > MAX_BYTES {
            return Err(format!(
                "with {}, the agent's change has more than {MAX_BYTES} bytes; should Git ignore it?",
                path.display()
            ));
        }
        self.sizes.entry(path.clone()).and_modify(|size| *size += chunk.len());
        self.pending.entry(path.clone()).and_modify(|(_, content)| content.extend(chunk));
        Ok(())
    }

    /// Returns why some of the work is left out, if any is.
    pub fn apply(&mut self, workspace: &Workspace, Save { visit, left_out }: Save) -> Result<Option<LeftOut>> {
        let git = &workspace.settings().git;
        let (files, root) = (std::mem::take(&mut self.pending), workspace.path());
        self.current = None;
        let left_out = left_out.map(|why| LeftOut { message: Excerpt::of(why.message.as_bytes()).to_string(), ..why });
        // Such files would look like a revert, or bring in what nobody has asked for.
        if visit.iter().flat_map(|visit| &visit.commits).any(|commit| !git.has_commit(commit).unwrap_or(false)) {
            self.pending = files;
            return Ok(Some(
                "the work was done on a commit from elsewhere; do not fetch or check out another".to_owned().into(),
            ));
        }
        workspace.checkout.note_visit(visit.as_ref().filter(|visit| !visit.commits.is_empty()))?;
        self.refused.retain(|path, _| !files.contains_key(path));
        let filtered = workspace.checkout.filtered(files.keys())?;
        // First, since a file may have become a folder.
        for (path, _) in files.iter().filter(|(_, (state, _))| *state == FileState::Removed) {
            if !path.ancestors().skip(1).any(|folder| root.join(folder).is_symlink()) {
                disk::remove(&root.join(path))?;
            }
        }
        for (path, (state, content)) in files.iter().filter(|(_, (state, _))| *state != FileState::Removed) {
            let refusal = if filtered.contains(path) {
                // It is in the form that Git stores, and would be filtered a second time.
                let kept = workspace.checkout.new_shelf()?.join(path.file_name().unwrap_or_default());
                fs::write(&kept, content)?;
                let message =
                    format!("it has a Git filter, which the executor lacks, so it is kept as {}", kept.display());
                LeftOut { message, needs_human: true }
            } else {
                match write(workspace, path, *state, content) {
                    Ok(()) => continue,
                    Err(error) if is_the_files_fault(&error) => error.to_string().into(),
                    Err(error) => return Err(error),
                }
            };
            self.refused.insert(path.clone(), refusal);
        }
        let needs_human = self.refused.values().any(|why| why.needs_human);
        let refused = LeftOut::listing(self.refused.iter().map(|(path, why)| (path, &why.message)), needs_human);
        Ok(LeftOut::join(refused, left_out))
    }
}

fn write(workspace: &Workspace, path: &Path, state: FileState, content: &[u8]) -> Result<()> {
    // That follows no link.
    workspace.put(path, content)?;
    let file = workspace.path().join(path);
    match state {
        FileState::Executable => fs::set_permissions(file, fs::Permissions::from_mode(0o755))?,
        FileState::Link => fs::remove_file(&file).and_then(|()| symlink(OsStr::from_bytes(content), file))?,
        FileState::Plain | FileState::Removed => {}
    }
    Ok(())
}

fn is_the_files_fault(error: &devrag_jobs::JobError) -> bool {
    use std::io::ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, NotADirectory, NotFound};
    let devrag_jobs::JobError::Io(error) = error else { return false };
    matches!(error.kind(), AlreadyExists | InvalidFilename | InvalidInput | NotADirectory | NotFound)
}

pub fn is_fit(path: &[u8]) -> bool {
    let is_a_name = |name: &[u8]| {
        !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git") && name.len() <= NAME_BYTES
    };
    path.len() <= PATH_BYTES && !path.contains(&0) && path.split(|byte| *byte == b'/').all(is_a_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_inside_the_checkout_is_taken() {
        assert!(is_fit(b"src/.gitignore") && is_fit(b"..a/\xff"));
        for path in ["", "/etc/x", "../x", "a/../../x", "a//b", "./a", ".git/config", "a/.GIT/x", "a\0b", "a/"] {
            assert!(!is_fit(path.as_bytes()), "{path}");
        }
    }

    #[test]
    fn a_file_that_is_sent_again_counts_once() {
        let (mut returned, half) = (Returned::default(), vec![0; MAX_BYTES / 2]);
        for name in ["a", "a", "a", "b"] {
            returned.begin_file(name.into(), FileState::Plain).and_then(|()| returned.add_chunk(&half)).unwrap();
        }
        assert!(returned.add_chunk(b"x").unwrap_err().contains("more than"));
    }
}
