//! Refs, ancestry, trees and blobs, read in this process.

use std::collections::BTreeMap;

use devrag_proto::{BranchName, CommitId};
use git2::{Commit, ErrorCode, ObjectType, Oid, Repository, Tree};

use super::Git;
use crate::{GitError, Result, TreeId};

const FOLDER: i32 = 0o040000;
const SUBMODULE: i32 = 0o160000;

/// A file that differs between two trees. A side is `None` where the file is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub old: Option<BlobId>,
    pub new: Option<BlobId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlobId(Oid);

pub(super) fn commit_id(text: impl ToString) -> Result<CommitId> {
    let text = text.to_string();
    text.parse().map_err(|_| GitError::CommitNotFound(text))
}

fn find_commit<'r>(repository: &'r Repository, rev: &str) -> Result<Commit<'r>> {
    let commit = repository.revparse_single(rev).and_then(|object| object.peel_to_commit());
    commit.map_err(|_| GitError::CommitNotFound(rev.to_owned()))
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
    /// Afresh each time, so that nothing is stale.
    fn open(&self) -> Result<Repository> {
        Ok(Repository::open(&self.location.git_dir)?)
    }

    pub fn resolve(&self, rev: &str) -> Result<CommitId> {
        commit_id(find_commit(&self.open()?, rev)?.id())
    }

    /// The commit at a full ref name, if there is one.
    pub fn find_ref(&self, name: &str) -> Result<Option<CommitId>> {
        optional(self.open()?.refname_to_id(name))?.map(commit_id).transpose()
    }

    pub fn tip(&self, branch: &BranchName) -> Result<CommitId> {
        self.find_ref(&branch.reference())?.ok_or_else(|| GitError::BranchNotFound(branch.to_string()))
    }

    /// The ref that a symbolic ref such as `HEAD` names, whether or not that has a commit.
    pub fn symbolic_ref(&self, name: &str) -> Result<Option<String>> {
        let repository = self.open()?;
        let reference = optional(repository.find_reference(name))?;
        Ok(reference.and_then(|it| it.symbolic_target_bytes().map(|name| String::from_utf8_lossy(name).into_owned())))
    }

    pub fn current_branch(&self) -> Result<Option<BranchName>> {
        Ok(self.symbolic_ref("HEAD")?.and_then(|name| name.strip_prefix("refs/heads/")?.parse().ok()))
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(TreeId(find_commit(&self.open()?, commit.as_str())?.tree_id().to_string()))
    }

    pub fn find_tree(&self, id: &str) -> Result<TreeId> {
        Ok(TreeId(self.open()?.revparse_single(id)?.peel_to_tree()?.id().to_string()))
    }

    pub fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>> {
        find_commit(&self.open()?, commit.as_str())?.parent_ids().map(commit_id).collect()
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        let repository = self.open()?;
        let (a, b) = (find_commit(&repository, a.as_str())?.id(), find_commit(&repository, b.as_str())?.id());
        optional(repository.merge_base(a, b))?.map(commit_id).transpose()
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(self.merge_base(tip, commit)?.as_ref() == Some(commit))
    }

    /// The commits that `tip` has and `since` has not, each with its committer's name.
    pub fn commits_since(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<(CommitId, String)>> {
        let repository = self.open()?;
        let mut walk = repository.revwalk()?;
        walk.push_range(&format!("{since}..{tip}"))?;
        let describe = |commit: Commit| {
            Ok((commit_id(commit.id())?, String::from_utf8_lossy(commit.committer().name_bytes()).into_owned()))
        };
        walk.map(|id| describe(repository.find_commit(id?)?)).collect()
    }

    /// Whether the branch's reflog shows it at `commit`.
    pub fn was_ever_at(&self, branch: &BranchName, commit: &CommitId) -> Result<bool> {
        let repository = self.open()?;
        let reflog = repository.reflog(&branch.reference())?;
        Ok(reflog.iter().any(|entry| entry.id_new().to_string() == commit.as_str()))
    }

    /// Whether `tree` has a file or folder at `path`.
    pub fn tracks(&self, tree: &TreeId, path: &str) -> Result<bool> {
        let repository = self.open()?;
        Ok(optional(find_tree(&repository, tree)?.get_path(path.as_ref()))?.is_some())
    }

    /// By path. A rename is a deletion and an addition, and a submodule has neither side.
    /// It enters only the folders that differ, where libgit2's own diff would visit every file.
    pub fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<FileChange>> {
        let repository = self.open()?;
        differences(&repository, [Some(find_tree(&repository, old)?.id()), Some(find_tree(&repository, new)?.id())])
    }

    /// Every file, by path.
    pub fn files(&self, tree: &TreeId) -> Result<Vec<(String, BlobId)>> {
        let repository = self.open()?;
        let added = differences(&repository, [None, Some(find_tree(&repository, tree)?.id())])?;
        Ok(added.into_iter().filter_map(|change| Some((change.path, change.new?))).collect())
    }

    /// The file or link at `path`, if `tree` has one.
    pub fn find_blob(&self, tree: &TreeId, path: &str) -> Result<Option<BlobId>> {
        let repository = self.open()?;
        let entry = optional(find_tree(&repository, tree)?.get_path(path.as_ref()))?;
        Ok(entry.filter(|entry| entry.kind() == Some(ObjectType::Blob)).map(|entry| BlobId(entry.id())))
    }

    /// `None` unless `tree` has an ordinary file at `path`.
    pub fn read_file(&self, tree: &TreeId, path: &str) -> Result<Option<Vec<u8>>> {
        let repository = self.open()?;
        let entry = optional(find_tree(&repository, tree)?.get_path(path.as_ref()))?;
        let is_file = |entry: &git2::TreeEntry| {
            entry.kind() == Some(ObjectType::Blob) && entry.filemode() != i32::from(git2::FileMode::Link)
        };
        entry.filter(is_file).map(|entry| self.read(BlobId(entry.id()))).transpose()
    }

    pub fn read(&self, blob: BlobId) -> Result<Vec<u8>> {
        match optional(self.open()?.find_blob(blob.0).map(|blob| blob.content().to_vec()))? {
            Some(content) => Ok(content),
            // Only the program can fetch what a partial clone lacks.
            None => Ok(self.attempt(["cat-file", "blob", &blob.0.to_string()])?.checked()?.output.stdout),
        }
    }

    /// A unified diff, made by no program that the change itself could name.
    pub fn diff(&self, old: &CommitId, new: &CommitId) -> Result<String> {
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
