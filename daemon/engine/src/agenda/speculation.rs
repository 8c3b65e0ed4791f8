//! The shape of the merge queue: which commits to build and test now, and which to land.
//!
//! Each entry is built on those ahead of it, on the guess that they will land. One that fails is passed over, so
//! those behind it are built again without it; but it is only refused once it is first, on the real base. Up to a
//! batch of entries share one test of their last commit, and a failure there is bisected.

use devrag_proto::methods::QueueState;
use devrag_proto::{CommitId, TaskId};

use super::job::{Candidate, Job};
use super::memory::{Queue, TestResult};

pub(super) struct Limits<'a> {
    pub batch_size: usize,
    /// How many batches may be in doubt at once.
    pub window: usize,
    /// More entries are about to come, so a batch that is not full waits for them.
    pub awaits_more: bool,
    /// The base is known to fail, so a failure on it needs no retry.
    pub is_base_red: bool,
    pub is_being_tested: &'a dyn Fn(&CommitId) -> bool,
}

#[derive(Default)]
pub(super) struct Plan {
    /// The builds and tests that are of use, the most urgent first.
    pub jobs: Vec<Job>,
    pub head: Head,
    pub shown: Vec<(TaskId, QueueState)>,
}

/// What is decided about the front of the queue.
#[derive(Default)]
pub(super) enum Head {
    #[default]
    Undecided,
    /// The last of these commits has passed.
    Passed(Vec<(TaskId, CommitId)>),
    /// On the base as it is, no commit can be made for it.
    Refused(TaskId, Candidate),
    /// On the base as it is, it has failed with every retry.
    Failed(TaskId, CommitId),
}

/// A walk along the queue.
struct Walk<'a> {
    queue: &'a Queue,
    limits: &'a Limits<'a>,
    plan: Plan,
    /// The entries since the last commit that has a test of its own, and that commit.
    batch: Vec<(TaskId, CommitId)>,
    batch_base: CommitId,
    /// How many batches so far have not passed yet.
    in_doubt: usize,
    passed: usize,
    /// No entry so far has been passed over or put in a batch that is closed.
    is_at_head: bool,
}

pub(super) fn plan(queue: &Queue, order: &[TaskId], tip: &CommitId, limits: &Limits) -> Plan {
    let mut walk = Walk {
        queue,
        limits,
        plan: Plan::default(),
        batch: Vec::new(),
        batch_base: tip.clone(),
        in_doubt: 0,
        passed: 0,
        is_at_head: true,
    };
    for &task in order {
        // After a setback even a batch that has passed may be wasted, and the first needs the machine to land.
        let at_risk = walk.in_doubt + if queue.window.is_some() { walk.passed } else { 0 };
        if at_risk >= limits.window || !walk.visit(task) {
            return walk.plan;
        }
    }
    if !walk.batch.is_empty() && !limits.awaits_more {
        walk.test_batch(false);
    }
    walk.plan
}

impl Walk<'_> {
    /// Returns whether there is any use in going on to the entries behind it.
    fn visit(&mut self, task: TaskId) -> bool {
        let parent = self.batch.last().map_or(&self.batch_base, |(_, commit)| commit).clone();
        let commit = match self.queue.entries[&task].candidate_on(&parent) {
            Some(Candidate::Commit(commit)) => commit.clone(),
            Some(refused) => {
                self.pass_over(task, Head::Refused(task, refused.clone()));
                return true;
            }
            None => {
                self.plan.jobs.push(Job::Build { task, parent });
                self.plan.shown.push((task, QueueState::Building));
                return false;
            }
        };
        let is_in_a_batch = !self.batch.is_empty();
        match self.queue.tests.get(&commit) {
            Some(TestResult::FailedOnce | TestResult::Failed(_) | TestResult::Passed { is_blocked: true, .. })
                if is_in_a_batch =>
            {
                self.batch.truncate(self.batch.len().div_ceil(2));
                self.test_batch(false);
                return false;
            }
            Some(TestResult::Failed(_)) => self.pass_over(task, Head::Failed(task, commit)),
            Some(TestResult::FailedOnce) if self.limits.is_base_red => self.pass_over(task, Head::Failed(task, commit)),
            Some(TestResult::FailedOnce) => self.retry(task, commit),
            Some(TestResult::Passed { since, .. }) => {
                // That run left out the checks which the entries up to `since` call for, so they need one of their own.
                if let Some(last_uncovered) = self.batch.iter().position(|(_, earlier)| earlier == since) {
                    let covered = self.batch.split_off(last_uncovered + 1);
                    self.test_batch(false);
                    self.batch = covered;
                }
                self.batch.push((task, commit));
                if self.is_at_head {
                    self.plan.head = Head::Passed(self.batch.clone());
                }
                self.passed += 1;
                self.close_batch(QueueState::Passed);
            }
            None => {
                let is_closed = (self.limits.is_being_tested)(&commit);
                self.batch.push((task, commit));
                if is_closed || self.batch.len() >= self.limits.batch_size {
                    self.test_batch(false);
                }
            }
        }
        true
    }

    /// A failure counts only if it comes again. Meanwhile those behind guess that it will, unless the suite is flaky.
    fn retry(&mut self, task: TaskId, commit: CommitId) {
        if self.queue.is_flaky {
            self.batch.push((task, commit));
            return self.test_batch(true);
        }
        // While an entry ahead is in doubt, the failure may be that one's.
        if self.in_doubt == 0 {
            self.plan.jobs.push(Job::Test { task, commit, since: self.batch_base.clone(), with_retries: true });
        }
        self.pass_over(task, Head::Undecided);
    }

    fn pass_over(&mut self, task: TaskId, verdict: Head) {
        if self.is_at_head && self.batch.is_empty() {
            (self.plan.head, self.is_at_head) = (verdict, false);
        }
        self.plan.shown.push((task, QueueState::Failing));
    }

    fn test_batch(&mut self, with_retries: bool) {
        let Some((task, commit)) = self.batch.last().cloned() else { return };
        let shown = if (self.limits.is_being_tested)(&commit) { QueueState::Testing } else { QueueState::Waiting };
        self.plan.jobs.push(Job::Test { task, commit, since: self.batch_base.clone(), with_retries });
        self.in_doubt += 1;
        self.close_batch(shown);
    }

    fn close_batch(&mut self, shown: QueueState) {
        for (task, commit) in self.batch.drain(..) {
            self.plan.shown.push((task, shown));
            self.batch_base = commit;
        }
        self.is_at_head = false;
    }
}
