//! A worktree that devrag made, and so may reset. Nothing here runs a hook.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use devrag_proto::{BranchName, CommitId};

use super::reading::commit_id;
use super::{Git, Ran};
use crate::{GitError, RepoBackend, Result, TreeId};

/// What an interrupted `git` of an agent's may leave behind.
const LEFTOVERS: [&str; 6] = ["index.lock", "HEAD.lock", "rebase-merge", "rebase-apply", "sequencer", "BISECT_START"];

const PATHS_PER_COMMAND: usize = 256;

#[derive(Debug)]
pub struct Owned {
    git: Git,
    /// Untracked paths that count as ignored: never cleaned, never staged.
    pub spared: Vec<PathBuf>,
}

impl Owned {
    /// The worktree at `path`, as it is. If there is none, an empty one is made at `commit`.
    pub fn open(git: &Git, path: &Path, commit: &CommitId) -> Result<Self> {
        if !path.exists() || !relink(git, path)? {
            // Where Git has forgotten it, what it holds cannot be judged.
            path.exists().then(|| git.set_aside(path)).transpose()?;
            git.add_worktree(path, commit)?;
        }
        Self::existing(git, path)
    }

    pub fn existing(git: &Git, path: &Path) -> Result<Self> {
        if !relink(git, path)? {
            return Err(GitError::NotARepository { dir: path.to_owned(), why: "it is no worktree of this one".into() });
        }
        Ok(Self { git: git.at(path)?.without_hooks(), spared: Vec::new() })
    }

    pub fn path(&self) -> &Path {
        &self.git.location.root
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Detaches HEAD at `commit`, and makes the files match it but for ignored ones. Whatever differs is lost.
    /// Returns the untracked files and folders that it met, of which the ignored and the spared are still there.
    pub fn reset(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        self.remove_leftovers()?;
        // Each pass over the files counts in a large repository, so one listing says what else is needed.
        let check_out = || {
            self.git.run(["checkout", "--quiet", "--force", "--detach", commit.as_str()])?;
            self.git.attempt(["ls-files", "-z", "-v", "--cached", "--others", "--directory"])?.checked()
        };
        let listing = match check_out() {
            Ok(listing) if !hides_changes(&listing) => listing,
            _ => self.rebuild_index().and_then(|()| check_out())?,
        };
        let untracked: Vec<_> =
            listing.fields().filter_map(|entry| entry.strip_prefix(b"? ")).map(relative_path).collect();
        // Git itself never looks at a `.git` in a tracked folder.
        let tracked = listing.fields().filter_map(|entry| entry.strip_prefix(b"H "));
        let folders: HashSet<_> = tracked.filter_map(|file| Path::new(OsStr::from_bytes(file)).parent()).collect();
        for folder in
            folders.iter().flat_map(|it| it.ancestors()).filter(|it| *it != Path::new("")).collect::<HashSet<_>>()
        {
            self.remove(&folder.join(".git"))?;
        }
        let spared: HashSet<_> = self.spared.iter().collect();
        if untracked.iter().any(|path| !spared.contains(path)) {
            let kept = self.spared.iter().map(|path| format!("--exclude=/{}", escape_glob(&path.to_string_lossy())));
            self.git.run(["clean", "--quiet", "-ffd"].map(String::from).into_iter().chain(kept))?;
        }
        if self.path().join(".gitmodules").exists() {
            self.git.run(["submodule", "update", "--quiet", "--init", "--recursive", "--force"])?;
        }
        Ok(untracked)
    }

    /// Puts HEAD on `branch`, and leaves index and files as they are.
    pub fn attach(&self, branch: &BranchName) -> Result<()> {
        if self.git.current_branch()?.as_ref() == Some(branch) {
            return Ok(());
        }
        self.git.run(["symbolic-ref", "HEAD", &branch.reference()])
    }

    /// Lets go of the branch, and leaves index and files as they are.
    pub fn detach(&self) -> Result<()> {
        self.git.current_branch()?.map_or(Ok(()), |_| self.move_head(&self.git.resolve("HEAD")?))
    }

    /// Detaches HEAD at `commit`, and leaves index and files as they are.
    pub fn move_head(&self, commit: &CommitId) -> Result<()> {
        self.git.run(["update-ref", "--no-deref", "HEAD", commit.as_str()])
    }

    /// Makes the tracked files match the index again.
    pub fn restore_tracked(&self) -> Result<()> {
        self.git.run(["checkout-index", "--all", "--force", "--index"])
    }

    /// Only for when no process is left in the worktree.
    pub fn clear_leftovers(&self) -> Result<()> {
        self.remove_leftovers()?;
        let listing = self.git.attempt(["ls-files", "-z", "-v"])?.checked()?;
        if !hides_changes(&listing) {
            return Ok(());
        }
        self.rebuild_index()?;
        // A sparse checkout has left these out, and nobody has deleted them.
        let skipped = listing.fields().filter_map(|entry| entry.strip_prefix(b"S ")).map(OsStr::from_bytes);
        let absent: Vec<_> = skipped.filter(|name| self.path().join(name).symlink_metadata().is_err()).collect();
        // With `--quiet`, a name that HEAD lacks is no error.
        let restore = ["checkout-index", "--quiet", "--index", "--"].map(OsStr::new);
        absent.chunks(PATHS_PER_COMMAND).try_for_each(|names| self.git.run([&restore, names].concat()))
    }

    fn remove_leftovers(&self) -> Result<()> {
        relink(&self.git, self.path())?;
        LEFTOVERS.iter().try_for_each(|name| remove(&self.git.location.git_dir.join(name)))
    }

    fn rebuild_index(&self) -> Result<()> {
        remove(&self.git.location.git_dir.join("info/sparse-checkout"))?;
        remove(&self.git.location.git_dir.join("index"))?;
        self.git.run(["read-tree", "HEAD"])
    }

    /// Stages everything that is not ignored.
    pub fn stage_all(&self) -> Result<TreeId> {
        // Git refuses a pathspec that names an ignored path, even to exclude it.
        let untracked = if self.spared.is_empty() { Vec::new() } else { self.untracked_files()? };
        let untracked: HashSet<&Path> = untracked.iter().flat_map(|file| file.ancestors()).collect();
        let spared = self.spared.iter().filter(|spared| untracked.contains(spared.as_path()));
        let excluded = spared.map(|path| format!(":(exclude,literal){}", path.display()));
        let args = ["add", "--all", "--", "."].map(String::from).into_iter().chain(excluded);
        self.git.attempt(args)?.or_fail(GitError::CommitRejected)?;
        Ok(TreeId(self.git.text(["write-tree"])?))
    }

    /// What `stage_all` would give, without touching the index: it may hold conflicts, or someone be at work here.
    pub fn peek(&self) -> Result<TreeId> {
        let scratch = tempfile::tempdir()?;
        let (index, mut git) = (scratch.path().join("index"), self.git.clone());
        // Its time goes with it, because Git trusts only the entries that are older.
        let own = git.location.git_dir.join("index");
        let written = own.metadata()?.modified()?;
        fs::copy(own, &index).and_then(|_| fs::File::open(&index)?.set_modified(written))?;
        git.env = git.env.with("GIT_INDEX_FILE", index.display());
        Self { git, spared: self.spared.clone() }.stage_all()
    }

    /// A commit of `tree` that is on no branch, and needs no hook, signer or identity.
    pub fn snapshot(&self, tree: &TreeId, message: &str) -> Result<CommitId> {
        let parents = [Some(self.git.resolve("HEAD")?), self.git.merge_head()?];
        let mut args = vec!["commit-tree", tree.as_str(), "-m", message];
        args.extend(parents.iter().flatten().flat_map(|parent| ["-p", parent.as_str()]));
        let mut git = self.git.clone();
        for who in ["GIT_AUTHOR", "GIT_COMMITTER"] {
            git.env = git.env.with(&format!("{who}_NAME"), "devrag").with(&format!("{who}_EMAIL"), "devrag@localhost");
        }
        commit_id(git.text(args)?)
    }

    /// Makes it look as it would just before `tree` is committed with these parents.
    pub fn show(&self, tree: &TreeId, parents: &[&CommitId]) -> Result<()> {
        self.reset(parents[0])?;
        self.git.run(["read-tree", "-u", "--reset", tree.as_str()])?;
        if let Some(theirs) = parents.get(1) {
            fs::write(self.git.location.git_dir.join("MERGE_HEAD"), format!("{theirs}\n"))?;
        }
        Ok(())
    }

    /// Merges `commit` without committing. Returns the files that conflict, which are left with their markers.
    pub fn start_merge(&self, commit: &CommitId) -> Result<Vec<String>> {
        let flags = ["--no-ff", "--no-commit", "--no-squash", "--no-autostash", "--no-verify-signatures"];
        let ran = self.git.attempt([&["merge", "--quiet"], &flags[..], &[commit.as_str()]].concat())?;
        let conflicts = self.git.attempt(["diff", "--name-only", "--diff-filter=U", "-z"])?.checked()?.names();
        if conflicts.is_empty() {
            ran.or_fail(GitError::Merge)?;
        }
        Ok(conflicts)
    }

    /// The ignored files and folders, without what is inside those folders.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let args = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal", "--no-renames"];
        let ran = self.git.attempt(args)?.checked()?;
        Ok(ran.fields().filter_map(|entry| entry.strip_prefix(b"!! ")).map(relative_path).collect())
    }

    /// Each file that is neither tracked nor ignored.
    pub fn untracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .git
            .attempt(["ls-files", "-z", "--others", "--exclude-standard"])?
            .checked()?
            .fields()
            .map(relative_path)
            .collect())
    }

    pub fn remove(&self, relative: &Path) -> Result<()> {
        remove(&self.path().join(relative))
    }
}

impl Git {
    /// Moves one of our worktrees out of the way, as plain files, and says where to.
    pub fn set_aside(&self, path: &Path) -> Result<PathBuf> {
        _ = Owned::existing(self, path).and_then(|tree| tree.detach());
        let shelf = path.parent().unwrap_or(path).with_extension("aside");
        fs::create_dir_all(&shelf)?;
        let aside = tempfile::Builder::new().prefix("").tempdir_in(shelf)?.keep();
        fs::rename(path, &aside)?;
        _ = fs::remove_file(aside.join(".git"));
        Ok(aside)
    }

    /// The ignored files of this worktree that match the patterns in `file`, which has the form of a `.gitignore`.
    pub fn ignored_matching(&self, file: &Path) -> Result<Vec<PathBuf>> {
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-from"].map(OsStr::new);
        let matching = self.attempt(args.into_iter().chain([file.as_os_str()]))?.checked()?.text();
        let ignored = self.attempt_with(["check-ignore", "-z", "--stdin"], Some(matching))?;
        Ok(ignored.fields().map(relative_path).collect())
    }
}

/// Whether the repository has a worktree at `path`. Whatever ran there may have removed its `.git`, or pointed that
/// at the user's checkout, so it is written afresh from the repository's own record.
fn relink(git: &Git, path: &Path) -> Result<bool> {
    let link = path.join(".git");
    let records = fs::read_dir(git.location.common_dir.join("worktrees")).into_iter().flatten().flatten();
    let leads_here = |dir: &PathBuf| {
        let named = fs::read_to_string(dir.join("gitdir")).map(|named| dir.join(named.trim_end()));
        named.is_ok_and(|named| named.parent().and_then(|it| it.canonicalize().ok()).is_some_and(|it| it == path))
    };
    let Some(git_dir) = records.map(|record| record.path()).find(leads_here) else { return Ok(false) };
    let text = [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat();
    if !link.symlink_metadata().is_ok_and(|file| file.is_file()) || fs::read(&link)? != text {
        remove(&link)?;
        fs::write(link, text)?;
    }
    Ok(true)
}

/// Whether `ls-files -v` shows a file as skipped or assumed unchanged, so that Git overlooks its edits.
fn hides_changes(listing: &Ran) -> bool {
    listing.fields().any(|entry| entry[0] == b'S' || entry[0].is_ascii_lowercase())
}

fn escape_glob(name: &str) -> String {
    name.chars().flat_map(|c| ["*?[\\ ".contains(c).then_some('\\'), Some(c)]).flatten().collect()
}

fn relative_path(bytes: &[u8]) -> PathBuf {
    Path::new(OsStr::from_bytes(bytes)).components().collect()
}

fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(entry) if entry.is_dir() => Ok(fs::remove_dir_all(path)?),
        Ok(_) => Ok(fs::remove_file(path)?),
        Err(_) => Ok(()),
    }
}
