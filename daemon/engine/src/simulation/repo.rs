//! A fake Git, in which a commit is the list of the changes that it holds.

use std::collections::BTreeMap;

use devrag_proto::{CommitId, TaskId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quality {
    Good,
    /// It fails the tests.
    Broken,
    /// It passes, but not together with another of its kind.
    Clashing,
    /// It conflicts with another of its kind.
    Conflicting,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// `None` for the user's own.
    pub task: Option<TaskId>,
    pub quality: Quality,
    /// How often the task had been edited when its agent read it.
    pub edits_seen: u32,
}

pub struct Repo {
    commits: BTreeMap<CommitId, (Option<CommitId>, Vec<Work>)>,
    pub base: CommitId,
    pub remote: CommitId,
    pub branches: BTreeMap<TaskId, CommitId>,
}

fn id(number: usize) -> CommitId {
    format!("{number:040x}").parse().unwrap()
}

impl Repo {
    pub fn new() -> Self {
        Self { commits: [(id(0), (None, Vec::new()))].into(), base: id(0), remote: id(0), branches: BTreeMap::new() }
    }

    pub fn content(&self, commit: &CommitId) -> &[Work] {
        &self.commits[commit].1
    }

    pub fn parent(&self, commit: &CommitId) -> Option<&CommitId> {
        self.commits[commit].0.as_ref()
    }

    /// The change that the commit itself makes.
    pub fn work(&self, commit: &CommitId) -> Work {
        *self.content(commit).last().unwrap()
    }

    pub fn commit(&mut self, parent: &CommitId, work: Work) -> CommitId {
        self.commit_content(parent, [self.content(parent), &[work]].concat())
    }

    fn commit_content(&mut self, parent: &CommitId, content: Vec<Work>) -> CommitId {
        let commit = id(self.commits.len());
        self.commits.insert(commit.clone(), (Some(parent.clone()), content));
        commit
    }

    pub fn fix_the_base(&mut self) {
        let (base, mut content) = (self.base.clone(), self.content(&self.base).to_vec());
        content.retain(|work| work.quality != Quality::Broken);
        self.base = self.commit_content(&base, content);
    }

    pub fn count(&self, commit: &CommitId, quality: Quality) -> usize {
        self.content(commit).iter().filter(|work| work.quality == quality).count()
    }

    pub fn passes(&self, commit: &CommitId) -> bool {
        self.count(commit, Quality::Broken) == 0 && self.count(commit, Quality::Clashing) < 2
    }

    pub fn contains(&self, tip: &CommitId, commit: &CommitId) -> bool {
        std::iter::successors(Some(tip), |child| self.parent(child)).any(|ancestor| ancestor == commit)
    }

    pub fn landings_of(&self, tip: &CommitId, task: TaskId) -> usize {
        self.content(tip).iter().filter(|work| work.task == Some(task)).count()
    }
}
