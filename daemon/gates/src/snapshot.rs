//! A commit's files, for the rules.

use std::collections::HashMap;
use std::sync::OnceLock;

use devrag_git::{BlobId, GitError, History, TreeId};
use devrag_proto::CommitId;
use parking_lot::Mutex;

use crate::Result;
use crate::diff::{Files, Snapshot};

pub(crate) struct Tree<'a> {
    git: &'a dyn History,
    id: TreeId,
    /// Most changes are judged without it, and in a large repository it would be most of the work.
    listing: OnceLock<(Vec<String>, Vec<BlobId>)>,
    /// By their paths. The rules, the runs and the experiments all ask for the same files.
    parsed: Mutex<HashMap<Vec<String>, Files>>,
    /// The checks take a file that cannot be read for absent, so their findings count only after `ensure_readable`.
    failure: Mutex<Option<GitError>>,
}

impl<'a> Tree<'a> {
    pub fn of(git: &'a dyn History, commit: &CommitId) -> Result<Self> {
        Ok(Self {
            git,
            id: git.tree_of(commit)?,
            listing: OnceLock::new(),
            parsed: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    /// Fails if any read so far has.
    pub fn ensure_readable(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), |error| Err(error.into()))
    }

    fn noting_failure<T>(&self, result: Result<T, GitError>) -> Option<T> {
        result.map_err(|error| self.failure.lock().replace(error)).ok()
    }

    fn listing(&self) -> &(Vec<String>, Vec<BlobId>) {
        self.listing
            .get_or_init(|| self.noting_failure(self.git.files(&self.id)).unwrap_or_default().into_iter().unzip())
    }
}

impl Snapshot for Tree<'_> {
    fn paths(&self) -> &[String] {
        &self.listing().0
    }

    fn parse(&self, paths: &[String]) -> Files {
        self.parsed.lock().entry(paths.to_vec()).or_insert_with(|| Files::load(self, paths)).clone()
    }

    fn is_executable(&self, path: &str) -> bool {
        self.noting_failure(self.git.is_executable(&self.id, path)).unwrap_or(false)
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        // A name that is not UTF-8 cannot be looked up by its text, and must not hide a file.
        let blob = if path.contains(char::REPLACEMENT_CHARACTER) {
            let (paths, blobs) = self.listing();
            blobs[paths.binary_search_by(|known| known.as_str().cmp(path)).ok()?]
        } else {
            self.noting_failure(self.git.find_blob(&self.id, path))??
        };
        self.noting_failure(self.git.read(blob))
    }
}
