//! A commit's files, for the rules.

use std::cell::{OnceCell, RefCell};

use devrag_git::{BlobId, GitError, History, TreeId};
use devrag_proto::CommitId;

use crate::Result;
use crate::diff::{self, Snapshot, TestCase};

pub(crate) struct Tree<'a> {
    git: &'a dyn History,
    id: TreeId,
    /// Most changes are judged without it, and in a large repository it would be most of the work.
    listing: OnceCell<(Vec<String>, Vec<BlobId>)>,
    /// The checks take a file that cannot be read for absent, so their findings count only after `ensure_readable`.
    failure: RefCell<Option<GitError>>,
}

impl<'a> Tree<'a> {
    pub fn of(git: &'a dyn History, commit: &CommitId) -> Result<Self> {
        Ok(Self { git, id: git.tree_of(commit)?, listing: OnceCell::new(), failure: RefCell::new(None) })
    }

    /// Fails if any read so far has.
    pub fn ensure_readable(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |error| Err(error.into()))
    }

    fn noting_failure<T>(&self, result: Result<T, GitError>) -> Option<T> {
        result.map_err(|error| self.failure.replace(Some(error))).ok()
    }

    fn listing(&self) -> &(Vec<String>, Vec<BlobId>) {
        self.listing
            .get_or_init(|| self.noting_failure(self.git.files(&self.id)).unwrap_or_default().into_iter().unzip())
    }

    /// The tests that these files define.
    pub fn tests<'p>(&self, paths: &'p [String]) -> Vec<(&'p str, TestCase)> {
        let in_file = |path: &'p String| {
            let tests = self.read(path).map(|source| diff::tests_in(path, &source)).unwrap_or_default();
            tests.into_iter().map(|test| (path.as_str(), test))
        };
        paths.iter().flat_map(in_file).collect()
    }

    pub fn test_code_digest(&self, path: &str) -> Option<u64> {
        diff::test_code_digest(path, &self.read(path)?)
    }
}

impl Snapshot for Tree<'_> {
    fn paths(&self) -> &[String] {
        &self.listing().0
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
