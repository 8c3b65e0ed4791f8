//! A commit's files, for the checks on the diff.

use devrag_git::{BlobId, Git};
use devrag_proto::CommitId;

use crate::Result;
use crate::diff::{self, Snapshot, TestCase};

pub(crate) struct Tree<'a> {
    git: &'a Git,
    paths: Vec<String>,
    blobs: Vec<BlobId>,
}

impl<'a> Tree<'a> {
    pub fn of(git: &'a Git, commit: &CommitId) -> Result<Self> {
        let mut files = git.files(&git.tree_of(commit)?)?;
        files.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (paths, blobs) = files.into_iter().unzip();
        Ok(Self { git, paths, blobs })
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
        &self.paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.git.read(self.blobs[self.paths.binary_search_by(|known| known.as_str().cmp(path)).ok()?]).ok()
    }
}
