//! Two commits, and what differs between them.

use std::cell::OnceCell;

use devrag_git::History;
use devrag_proto::CommitId;

use crate::Result;
use crate::diff::code::is_among;
use crate::diff::{Snapshot, is_test_file, paths};
use crate::results::Sources;
use crate::snapshot::Tree;

pub(crate) struct Range<'a> {
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    pub before: Tree<'a>,
    pub after: Tree<'a>,
    pub changed: Vec<String>,
    sources: OnceCell<Sources>,
}

impl<'a> Range<'a> {
    pub fn new(git: &'a dyn History, base: &'a CommitId, head: &'a CommitId) -> Result<Self> {
        Ok(Self {
            base,
            head,
            before: Tree::of(git, base)?,
            after: Tree::of(git, head)?,
            changed: changed(git, base, head)?,
            sources: OnceCell::new(),
        })
    }

    pub fn ensure_readable(&self) -> Result<()> {
        self.before.ensure_readable().and(self.after.ensure_readable())
    }

    pub fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| Sources::of(&self.before.parse(&self.changed), &self.after.parse(&self.changed)))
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
