//! A folder of files that is read and written through the user's repository, with an index of its own.
//!
//! So the user's filters, attributes and excludes apply, and nothing in the folder's own `.git` has any say.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devrag_proto::CommitId;

use super::reading::commit_id;
use super::{Git, Ran};
use crate::{GitError, Result, TreeId, disk};

/// Settings of the user's that suit their own checkout alone, or would hide a change.
const SETTINGS: [&str; 11] = [
    "core.fileMode=true",
    "core.sparseCheckout=false",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "index.sparse=false",
    "index.skipHash=false",
    "submodule.recurse=false",
];

#[derive(Clone, Debug)]
pub(super) struct Folder {
    pub git: Git,
    pub root: PathBuf,
    pub index: PathBuf,
}

/// Paths are relative to the folder.
#[derive(Debug, Default)]
pub(super) struct Listing {
    pub tracked: Vec<PathBuf>,
    pub submodules: Vec<(PathBuf, CommitId)>,
    /// Tracked files that differ from the index, or are gone.
    pub modified: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
}

impl Folder {
    pub fn new(git: &Git, root: &Path, index: PathBuf) -> Self {
        let mut git = git.without_hooks();
        git.settings.extend(SETTINGS);
        git.dir = root.to_owned();
        git.env = git.env.with("GIT_DIR", git.location.git_dir.display()).with("GIT_WORK_TREE", root.display());
        git.env = git.env.with("GIT_INDEX_FILE", index.display());
        Self { git, root: root.to_owned(), index }
    }

    /// The same folder, with a copy of the index in `scratch`.
    pub fn with_index_copy(&self, scratch: &Path) -> Result<Self> {
        let index = scratch.join("index");
        disk::copy_with_time(&self.index, &index)?;
        Ok(Self::new(&self.git, &self.root, index))
    }

    /// Makes the index and the tracked files match `tree`. Whatever is in the way is lost.
    pub fn check_out(&self, tree: &TreeId) -> Result<()> {
        self.git.run(["read-tree", "--reset", "-u", tree.as_str()])
    }

    /// Makes a new index of `tree`, and leaves the files as they are.
    pub fn rebuild_index(&self, tree: &TreeId) -> Result<()> {
        disk::remove(&self.index)?;
        self.git.run(["read-tree", tree.as_str()])
    }

    /// Writes these files again from the index.
    pub fn restore(&self, paths: &[PathBuf]) -> Result<()> {
        let args = ["checkout-index", "--force", "--index", "-z", "--stdin"];
        self.git.try_run_with(args, Some(nul_separated(paths)))?.checked().map(drop)
    }

    /// What is untracked, ignored or not, without what is inside untracked folders.
    pub fn list_all(&self) -> Result<Listing> {
        self.list(&["--directory"])
    }

    /// What has changed, and each new file that is not ignored. A nested repository is listed as one path.
    pub fn list_changes(&self) -> Result<Listing> {
        self.list(&["--modified", "--exclude-standard"])
    }

    /// Each ignored file.
    pub fn list_ignored(&self) -> Result<Vec<PathBuf>> {
        let ran = self.git.try_run(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?.checked()?;
        Ok(ran.fields().map(relative_path).collect())
    }

    fn list(&self, options: &[&str]) -> Result<Listing> {
        let ran = self.git.try_run([&["ls-files", "-z", "-t", "--stage", "--others"], options].concat())?.checked()?;
        // Git only warns of a folder that it cannot read, and leaves its files out.
        if ran.complains_of("Permission denied") {
            return Err(ran.into_error());
        }
        let mut listing = Listing::default();
        for entry in ran.fields() {
            if let Some(path) = entry.strip_prefix(b"? ") {
                listing.untracked.push(relative_path(path));
                continue;
            }
            // Such as `H 100644 OBJECT 0\tPATH`.
            let tab = entry.iter().position(|byte| *byte == b'\t').unwrap_or(0);
            let (facts, path) = (String::from_utf8_lossy(&entry[..tab]), relative_path(&entry[tab + 1..]));
            match facts.split(' ').collect::<Vec<_>>()[..] {
                ["C", "160000", ..] => {}
                ["C", ..] => listing.modified.push(path),
                [_, "160000", commit, _] => listing.submodules.push((path, commit_id(commit)?)),
                _ => listing.tracked.push(path),
            }
        }
        Ok(listing)
    }

    /// Those of these files that are, byte for byte, what checking them out gives. A file that was committed with the
    /// wrong line ends, or past its filter, looks modified although nobody has touched it.
    pub fn as_checked_out(&self, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        let is_file = |path: &&PathBuf| self.root.join(path).symlink_metadata().is_ok_and(|file| file.is_file());
        let files: Vec<PathBuf> = paths.iter().filter(is_file).cloned().collect();
        let mut same = HashSet::new();
        if files.is_empty() {
            return Ok(same);
        }
        let scratch = tempfile::tempdir_in(self.index.parent().unwrap_or(&self.root))?;
        let prefix = format!("--prefix={}/", scratch.path().display());
        self.git.try_run_with(["checkout-index", &prefix, "-z", "--stdin"], Some(nul_separated(&files)))?.checked()?;
        for path in files {
            if disk::is_same_file(&scratch.path().join(&path), &self.root.join(&path))? {
                same.insert(path);
            }
        }
        Ok(same)
    }

    /// Puts these files into the index as they are now, takes out those that are gone, and moves these submodules.
    pub fn stage(&self, paths: &[PathBuf], submodules: &[(PathBuf, CommitId)]) -> Result<()> {
        let (present, gone): (Vec<PathBuf>, Vec<PathBuf>) = paths.iter().cloned().partition(|path| self.has_file(path));
        if !gone.is_empty() {
            let args = ["update-index", "--force-remove", "-z", "--stdin"];
            self.git.try_run_with(args, Some(nul_separated(&gone)))?.checked()?;
        }
        if !present.is_empty() {
            let args = ["update-index", "--add", "--replace", "-z", "--stdin"];
            let ran = self.git.try_run_with(args, Some(nul_separated(&present)))?.checked()?;
            // It passes over a name such as `.GIT`, and still exits with 0.
            if ran.complains_of("Ignoring path") {
                return Err(ran.into_error());
            }
        }
        for (path, commit) in submodules {
            let entry = [format!("160000 {commit}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat();
            self.git.try_run_with(["update-index", "-z", "--index-info"], Some(entry))?.checked()?;
        }
        Ok(())
    }

    pub fn filtered(&self, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        let ran =
            self.git.try_run_with(["check-attr", "-z", "--stdin", "filter"], Some(nul_separated(paths)))?.checked()?;
        let fields: Vec<_> = ran.output.stdout.split(|byte| *byte == 0).collect();
        let filtered = fields.chunks_exact(3).filter(|entry| !matches!(entry[2], b"unspecified" | b"unset" | b"lfs"));
        Ok(filtered.map(|entry| std::ffi::OsStr::from_bytes(entry[0]).into()).collect())
    }

    pub fn write_tree(&self) -> Result<TreeId> {
        Ok(TreeId(self.git.text(["write-tree"])?))
    }

    pub fn has_file(&self, path: &Path) -> bool {
        disk::has_file(&self.root, path)
    }
}

impl Git {
    /// Those of these untracked paths that Git ignores.
    pub(super) fn ignored_among(&self, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // With `./`, a name that starts with a colon is no pathspec magic.
        let paths: Vec<PathBuf> = paths.iter().map(|path| Path::new(".").join(path)).collect();
        let ran = self.try_run_with(["check-ignore", "--no-index", "-z", "--stdin"], Some(nul_separated(&paths)))?;
        // It exits with 1 where none is.
        let ran = if ran.output.code == Some(1) { ran } else { ran.checked()? };
        Ok(ran.fields().map(|path| relative_path(path.strip_prefix(b"./").unwrap_or(path))).collect())
    }
}

impl Ran {
    pub(super) fn complains_of(&self, words: &str) -> bool {
        String::from_utf8_lossy(&self.output.stderr).contains(words)
    }

    fn into_error(self) -> GitError {
        GitError::Command { output: String::from_utf8_lossy(&self.output.stderr).into_owned(), command: self.command }
    }
}

/// Paths go to Git on its standard input, because thousands of them would overflow a command line.
pub(super) fn nul_separated(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

/// Without the slash that Git puts after a folder.
pub(super) fn relative_path(bytes: &[u8]) -> PathBuf {
    Path::new(OsStr::from_bytes(bytes)).components().collect()
}
