//! Refs, ancestry, trees and blobs, read in this process.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use devrag_proto::{BranchName, CommitId};
use git2::{Commit, ErrorClass, ErrorCode, Oid, Repository, Tree};

use super::Git;
use crate::{BlobId, FileChange, GitError, History, Result, TreeId};

const FOLDER: i32 = 0o040000;
const LINK: i32 = 0o120000;
const EXECUTABLE: i32 = 0o100755;
const SUBMODULE: i32 = 0o160000;
const KEPT_OPEN: Duration = Duration::from_millis(250);

thread_local! {
    static LAST_OPENED: Cell<Option<(PathBuf, Instant, Rc<Repository>)>> = const { Cell::new(None) };
}

impl History for Git {
    fn resolve(&self, rev: &str) -> Result<CommitId> {
        resolve(&*self.open()?, rev)
    }

    fn has_commit(&self, commit: &CommitId) -> Result<bool> {
        Ok(optional(self.open()?.revparse_single(commit.as_str()).map(drop))?.is_some())
    }

    fn message_of(&self, commit: &CommitId) -> Result<String> {
        Ok(String::from_utf8_lossy(find_commit(&*self.open()?, commit.as_str())?.message_bytes()).into_owned())
    }

    fn find_ref(&self, name: &str) -> Result<Option<CommitId>> {
        optional(self.open()?.refname_to_id(name))?.map(commit_id).transpose()
    }

    fn refs_starting(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let (repository, mut refs) = (self.open()?, Vec::new());
        for reference in repository.references_glob(&format!("{prefix}*"))? {
            let reference = reference?;
            if let Some(target) = reference.target() {
                refs.push((String::from_utf8_lossy(reference.name_bytes()).into_owned(), commit_id(target)?));
            }
        }
        Ok(refs)
    }

    fn commits_of_refs_in(&self, prefix: &str, commit: &CommitId) -> Result<Vec<CommitId>> {
        let args = ["for-each-ref", "--format=%(objectname)", "--merged", commit.as_str(), prefix];
        self.text(args)?.lines().map(commit_id).collect()
    }

    fn branches_starting(&self, prefix: &str) -> Result<Vec<String>> {
        let repository = self.open()?;
        let mut names = Vec::new();
        for reference in repository.references_glob(&format!("refs/heads/{prefix}*"))? {
            names.push(String::from_utf8_lossy(reference?.shorthand_bytes()).into_owned());
        }
        Ok(names)
    }

    fn tip(&self, branch: &BranchName) -> Result<CommitId> {
        self.find_ref(&branch.reference())?.ok_or_else(|| GitError::BranchNotFound(branch.to_string()))
    }

    fn symbolic_ref(&self, name: &str) -> Result<Option<String>> {
        let repository = self.open()?;
        let reference = optional(repository.find_reference(name))?;
        Ok(reference.and_then(|it| it.symbolic_target_bytes().map(|name| String::from_utf8_lossy(name).into_owned())))
    }

    fn current_branch(&self) -> Result<Option<BranchName>> {
        Ok(self.symbolic_ref("HEAD")?.and_then(|name| name.strip_prefix("refs/heads/")?.parse().ok()))
    }

    fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(TreeId(find_commit(&*self.open()?, commit.as_str())?.tree_id().to_string()))
    }

    fn find_tree(&self, id: &str) -> Result<TreeId> {
        Ok(TreeId(self.open()?.revparse_single(id)?.peel_to_tree()?.id().to_string()))
    }

    fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        find_commit(&*self.open()?, commit.as_str())?.parent_ids().map(commit_id).collect()
    }

    fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        // From a linked worktree, libgit2 does not see where a shallow history ends.
        let repository = open(&self.location.common_dir)?;
        let (a, b) = (find_commit(&repository, a.as_str())?.id(), find_commit(&repository, b.as_str())?.id());
        match repository.merge_base(a, b) {
            Ok(base) => commit_id(base).map(Some),
            // The same code stands for a commit that cannot be read, but with another class.
            Err(error) if error.code() == ErrorCode::NotFound && error.class() == ErrorClass::Merge => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        let unrelated = || GitError::Merge(format!("{} shares no history with {}", head.short(), base.short()));
        self.merge_base(base, head)?.ok_or_else(unrelated)
    }

    fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(self.merge_base(tip, commit)?.as_ref() == Some(commit))
    }

    fn commits_since(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        self.text(["rev-list", &format!("{since}..{tip}"), "--"])?.lines().map(commit_id).collect()
    }

    fn subjects(&self, tip: &CommitId, count: usize) -> Result<Vec<String>> {
        let args =
            ["rev-list", "--no-merges", "--no-commit-header", "--format=%s", &format!("-n{count}"), tip.as_str(), "--"];
        Ok(self.text(args)?.lines().map(str::to_owned).collect())
    }

    fn has_message_line(&self, since: Option<&CommitId>, tip: &CommitId, pattern: &str) -> Result<bool> {
        if since == Some(tip) {
            return Ok(false);
        }
        let range = since.map_or(tip.to_string(), |since| format!("{since}..{tip}"));
        Ok(!self
            .text(["rev-list", "-n1", "--basic-regexp", &format!("--grep=^ *{pattern}$"), &range, "--"])?
            .is_empty())
    }

    fn tree_has_content(&self, tree: &TreeId, content: &[u8]) -> Result<bool> {
        let id = self.try_run_with(["hash-object", "--no-filters", "--stdin"], Some(content.into()))?.checked()?.text();
        Ok(self.files(tree)?.iter().any(|(_, blob)| blob.0.to_string() == id))
    }

    fn tree_has_text(&self, tree: &TreeId, text: &str) -> Result<bool> {
        let args = ["grep", "--quiet", "--fixed-strings", "--no-textconv", "-f", "-", tree.as_str(), "--", ":/"];
        let ran = self.try_run_with(args, Some(text.into()))?;
        if ran.output.code == Some(1) { Ok(false) } else { ran.checked().map(|_| true) }
    }

    fn was_ever_at(&self, branch: &BranchName, commit: &CommitId) -> Result<bool> {
        let repository = self.open()?;
        let reflog = repository.reflog(&branch.reference())?;
        Ok(reflog.iter().any(|entry| entry.id_new().to_string() == commit.as_str()))
    }

    fn tracks(&self, tree: &TreeId, path: &str) -> Result<bool> {
        Ok(self.entry(tree, path)?.is_some())
    }

    fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<FileChange>> {
        self.read_trees(&[old, new], |repository| {
            differences(repository, [Some(find_tree(repository, old)?.id()), Some(find_tree(repository, new)?.id())])
        })
    }

    fn files(&self, tree: &TreeId) -> Result<Vec<(String, BlobId)>> {
        let added = self.read_trees(&[tree], |repository| {
            differences(repository, [None, Some(find_tree(repository, tree)?.id())])
        })?;
        Ok(added.into_iter().filter_map(|change| Some((change.path, change.new?))).collect())
    }

    fn find_blob(&self, tree: &TreeId, path: &str) -> Result<Option<BlobId>> {
        let entry = self.entry(tree, path)?;
        Ok(entry.filter(|(_, mode)| ![FOLDER, SUBMODULE].contains(mode)).map(|(id, _)| BlobId(id)))
    }

    fn is_executable(&self, tree: &TreeId, path: &str) -> Result<bool> {
        Ok(self.entry(tree, path)?.is_some_and(|(_, mode)| mode == EXECUTABLE))
    }

    fn read_file(&self, tree: &TreeId, path: &str) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(tree, path)?;
        entry
            .filter(|(_, mode)| ![FOLDER, SUBMODULE, LINK].contains(mode))
            .map(|(id, _)| self.read(BlobId(id)))
            .transpose()
    }

    fn read(&self, blob: BlobId) -> Result<Vec<u8>> {
        match optional(self.open()?.find_blob(blob.0).map(|blob| blob.content().to_vec()))? {
            Some(content) => Ok(content),
            // Only the program can fetch what a partial clone lacks.
            None => Ok(self.try_run(["cat-file", "blob", &blob.0.to_string()])?.checked()?.output.stdout),
        }
    }

    fn diff(&self, old: &CommitId, new: &CommitId) -> Result<String> {
        self.text([
            "-c",
            "core.quotePath=false",
            "diff-tree",
            "-p",
            "-M",
            "--no-ext-diff",
            "--no-textconv",
            old.as_str(),
            new.as_str(),
        ])
    }
}

/// Opening costs ten times as much as a read, and loses the commits that were parsed, so a thread keeps the last one for
/// a moment. Refs and new objects are always read from disk.
fn open(git_dir: &Path) -> Result<Rc<Repository>> {
    let last = LAST_OPENED.take().filter(|(dir, opened_at, _)| dir == git_dir && opened_at.elapsed() < KEPT_OPEN);
    let (dir, opened_at, repository) = match last {
        Some(last) => last,
        None => (git_dir.to_owned(), Instant::now(), Rc::new(Repository::open(git_dir)?)),
    };
    LAST_OPENED.set(Some((dir, opened_at, Rc::clone(&repository))));
    Ok(repository)
}

pub(super) fn commit_id(text: impl ToString) -> Result<CommitId> {
    let text = text.to_string();
    text.parse().map_err(|_| GitError::CommitNotFound(text))
}

fn find_commit<'r>(repository: &'r Repository, rev: &str) -> Result<Commit<'r>> {
    let commit = repository.revparse_single(rev).and_then(|object| object.peel_to_commit());
    commit.map_err(|error| if is_a_bad_name(&error) { GitError::CommitNotFound(rev.to_owned()) } else { error.into() })
}

/// Whether the revision is at fault, and not the disk or what is on it.
fn is_a_bad_name(error: &git2::Error) -> bool {
    use ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
    matches!(error.code(), NotFound | InvalidSpec | Ambiguous | Peel | UnbornBranch)
        || matches!(error.class(), ErrorClass::Invalid | ErrorClass::Regex)
}

pub(super) fn resolve(repository: &Repository, rev: &str) -> Result<CommitId> {
    commit_id(find_commit(repository, rev)?.id())
}

/// The object and mode at `path`. libgit2's own lookup gives the same error for a folder that it cannot read as for a
/// name that is not there.
fn find_entry(repository: &Repository, tree: &TreeId, path: &str) -> Result<Option<(Oid, i32)>> {
    let mut found = (find_tree(repository, tree)?.id(), FOLDER);
    for name in path.split('/').filter(|name| !name.is_empty()) {
        if found.1 != FOLDER {
            return Ok(None);
        }
        let folder = repository.find_tree(found.0)?;
        let Some(entry) = folder.get_name(name) else { return Ok(None) };
        found = (entry.id(), entry.filemode());
    }
    Ok(Some(found))
}

fn find_tree<'r>(repository: &'r Repository, tree: &TreeId) -> Result<Tree<'r>> {
    Ok(repository.revparse_single(tree.as_str())?.peel_to_tree()?)
}

fn optional<T>(result: std::result::Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.code(), ErrorCode::NotFound | ErrorCode::UnbornBranch) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn differences(repository: &Repository, trees: [Option<Oid>; 2]) -> Result<Vec<FileChange>> {
    let (mut changes, mut pending) = (Vec::new(), vec![(String::new(), trees)]);
    while let Some((folder, trees)) = pending.pop() {
        let mut entries: BTreeMap<Vec<u8>, [Option<(Oid, i32)>; 2]> = BTreeMap::new();
        for (side, tree) in trees.into_iter().enumerate() {
            for entry in tree.map(|id| repository.find_tree(id)).transpose()?.iter().flatten() {
                entries.entry(entry.name_bytes().to_vec()).or_default()[side] = Some((entry.id(), entry.filemode()));
            }
        }
        for (name, sides) in entries.into_iter().filter(|(_, [old, new])| old != new) {
            let path = format!("{folder}{}", String::from_utf8_lossy(&name));
            let with_mode = |wanted: fn(i32) -> bool| sides.map(|side| side.filter(|it| wanted(it.1)).map(|it| it.0));
            if let folders @ ([Some(_), _] | [_, Some(_)]) = with_mode(|mode| mode == FOLDER) {
                pending.push((format!("{path}/"), folders));
            }
            if with_mode(|mode| mode != FOLDER) != [None, None] {
                let [old, new] = with_mode(|mode| mode != FOLDER && mode != SUBMODULE).map(|id| id.map(BlobId));
                changes.push(FileChange { path, old, new });
            }
        }
    }
    changes.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

impl Git {
    pub(super) fn open(&self) -> Result<Rc<Repository>> {
        open(&self.location.git_dir)
    }

    /// A treeless clone lacks trees until Git fetches them.
    fn read_trees<T>(&self, trees: &[&TreeId], read: impl Fn(&Repository) -> Result<T>) -> Result<T> {
        match read(&*self.open()?) {
            Err(GitError::Read(error)) if error.code() == ErrorCode::NotFound && self.config()?.is_partial_clone() => {
                trees.iter().try_for_each(|tree| self.run(["ls-tree", "-r", "-d", "--full-tree", tree.as_str()]))?;
                read(&*self.open()?)
            }
            result => result,
        }
    }

    fn entry(&self, tree: &TreeId, path: &str) -> Result<Option<(Oid, i32)>> {
        self.read_trees(&[tree], |repository| find_entry(repository, tree, path))
    }

    /// Whether this worktree's reflog shows that it was switched away from `branch`.
    pub(super) fn has_been_on(&self, branch: &BranchName) -> bool {
        let words = format!("checkout: moving from {branch} to ");
        let Ok(repository) = self.open() else { return false };
        let Ok(reflog) = repository.reflog("HEAD") else { return false };
        reflog.iter().any(|entry| entry.message_bytes().is_some_and(|message| message.starts_with(words.as_bytes())))
    }
}
