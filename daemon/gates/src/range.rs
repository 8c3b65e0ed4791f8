//! Two commits, and what differs between them.

use devrag_git::History;
use devrag_proto::CommitId;

use crate::Result;
use crate::diff::code::is_among;
use crate::diff::{is_test_file, paths};
use crate::results::Sources;
use crate::snapshot::Tree;

pub(crate) struct Range<'a> {
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    pub before: Tree<'a>,
    pub after: Tree<'a>,
    pub changed: Vec<String>,
}

impl<'a> Range<'a> {
    pub fn new(git: &'a dyn History, base: &'a CommitId, head: &'a CommitId) -> Result<Self> {
        Ok(Self {
            base,
            head,
            before: Tree::of(git, base)?,
            after: Tree::of(git, head)?,
            changed: changed(git, base, head)?,
        })
    }

    pub fn ensure_readable(&self) -> Result<()> {
        self.before.ensure_readable().and(self.after.ensure_readable())
    }

    pub fn sources(&self) -> Sources<'_> {
        let differs = |path: &String| {
            self.after.test_code_digest(path).is_some_and(|now| Some(now) != self.before.test_code_digest(path))
        };
        Sources {
            before: self.before.tests(&self.changed),
            after: self.after.tests(&self.changed),
            tests_changed: self.changed.iter().any(differs),
        }
    }
}

/// Whether the change is one that tests are expected for.
pub fn changes_product(git: &dyn History, base: &CommitId, head: &CommitId) -> Result<bool> {
    let is_code = |path: &String| !is_test_file(path) && !paths::is_prose(path) && !is_among(path, "*.md|*.rst|*.adoc");
    Ok(changed(git, base, head)?.iter().any(is_code))
}

pub(crate) fn changed(git: &dyn History, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
    let mut paths: Vec<_> =
        git.changes(&git.tree_of(base)?, &git.tree_of(head)?)?.into_iter().map(|it| it.path).collect();
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}
