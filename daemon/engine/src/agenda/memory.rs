//! What is under way. None of it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use devrag_proto::methods::{QueueState, RunStart};
use devrag_proto::{CommitId, RunEnd, TaskId, Time};

use super::job::{Candidate, Departure, Effect, Job, JobId, Owner, Sponsor};

#[derive(Clone, Debug, Default)]
pub struct Agenda {
    pub(super) effects: BTreeMap<JobId, Effect>,
    pub(super) jobs_started: u64,
    pub(super) run: Option<ActiveRun>,
    pub(super) queue: Queue,
    pub(super) wake_at: Option<Time>,
}

impl Agenda {
    /// What should be under way now.
    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.effects.values()
    }

    /// When to ask again if nothing else happens.
    pub fn wake_at(&self) -> Option<Time> {
        self.wake_at
    }

    pub fn has_run(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.run.is_none() && self.effects.is_empty() && self.queue.is_idle()
    }

    pub fn queue_state(&self, task: TaskId) -> QueueState {
        self.queue.entries.get(&task).map_or(QueueState::Waiting, |entry| entry.shown)
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.effects.values().map(|effect| &effect.job)
    }
}

#[derive(Clone, Debug)]
pub(super) struct ActiveRun {
    pub options: RunStart,
    /// Its end once nothing is left for it. A run that only plans leaves a paused one paused.
    pub idle_end: RunEnd,
    pub workers: u32,
    /// The `seq` of this start. A run that is continued has several.
    pub since: u64,
    pub started_at: Time,
    pub active_before: Duration,
    /// How many tasks had gone to a human by then.
    pub escalations_before: u64,
    pub stage: RunStage,
    /// The newest commit of the base that is known to pass.
    pub green_base: Option<CommitId>,
    /// That was found out in this very step, so attempts start from it even if the base has moved on.
    pub was_base_just_tested: bool,
    /// The tasks whose foundations have been checked, and that have not started yet.
    pub foundations_checked: BTreeSet<TaskId>,
    /// The tasks whose work is saved and waits for a test slot, oldest first, each with its version.
    pub to_submit: Vec<(TaskId, u64)>,
    /// For each merge that has had to wait: when it was last tried, and how many attempts had started by then.
    pub merge_tries: BTreeMap<TaskId, (Time, u64)>,
    pub attempts_started: u64,
    /// The tasks of the latest workers, and of the latest managers, that all broke down without doing any work.
    pub worker_breakdowns: Vec<TaskId>,
    pub manager_breakdowns: Vec<TaskId>,
    pub retries: BTreeMap<Option<TaskId>, u32>,
    pub syncing: Syncing,
    /// By name, the agents that the fallback stands in for, each with when its limit resets.
    pub limits: BTreeMap<String, Time>,
}

/// When a run next looks at the remote and the forge.
#[derive(Clone, Debug, Default)]
pub(super) struct Syncing {
    pub due_at: Time,
    pub gap_secs: u64,
    /// The log's `seq` when the last look that succeeded began.
    pub seen: u64,
    /// How often the remote has been lost since it was last found in order.
    pub losses: u32,
    /// How many more looks a request that was just published gets before the run ends, since a forge takes a moment.
    pub looks_left: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum RunStage {
    Preparing,
    /// Nothing starts from a base that may be stale.
    FirstSync,
    Working,
    /// What is under way is finished, and no agent starts.
    Ending(RunEnd),
    /// What is under way is cut short.
    Stopping(RunEnd),
}

impl ActiveRun {
    pub fn is_stopping(&self) -> bool {
        matches!(self.stage, RunStage::Stopping(_))
    }

    pub fn forget_trouble(&mut self, task: Option<TaskId>) {
        self.retries.remove(&task);
    }

    pub fn may_retry(&mut self, task: Option<TaskId>, owner: Owner) -> bool {
        let retries = self.retries.entry(task).or_default();
        *retries += 1;
        *retries <= owner.retries()
    }
}

/// The order of the entries is in the log.
#[derive(Clone, Debug, Default)]
pub(super) struct Queue {
    pub entries: BTreeMap<TaskId, Entry>,
    pub tests: BTreeMap<CommitId, TestResult>,
    /// Where the base was when the queue last looked, or last moved it to.
    pub root: Option<CommitId>,
    /// How many batches are tested at once, if fewer than there are test slots. It halves when an entry fails its
    /// tests or someone else moves the base, and grows by one with each landing.
    pub window: Option<usize>,
    /// A commit of the base that fails by itself, and how. It is forgotten when the queue is empty.
    pub red_base: Option<(CommitId, String)>,
    /// A commit has failed and then passed.
    pub is_flaky: bool,
    /// With one worker: the batch will get no fuller, so the queue goes on until it is empty.
    pub is_draining: bool,
    pub landings: u64,
    /// How many of those a push has been tried for.
    pub pushed_landings: u64,
    pub push_due: Option<Sponsor>,
    /// Those that wait for their tidying or their push, each with the number of its landing.
    pub departures: Vec<(TaskId, Departure, u64)>,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub sponsor: Sponsor,
    pub shown: QueueState,
    /// Each with the commit that it was built on, newest last.
    pub candidates: Vec<(CommitId, Candidate)>,
    pub overtakes: u32,
    pub retries: u32,
}

#[derive(Clone, Debug)]
pub(super) enum TestResult {
    Passed {
        verified: bool,
        /// The checks that ran are those that the changes since this commit call for.
        since: CommitId,
        /// The base could not be moved to it, because of something that one of its batch touches.
        is_blocked: bool,
    },
    FailedOnce,
    Failed(String),
}

impl Entry {
    pub fn new(sponsor: Sponsor) -> Self {
        Self { sponsor, shown: QueueState::Waiting, candidates: Vec::new(), overtakes: 0, retries: 0 }
    }

    pub fn candidate_on(&self, parent: &CommitId) -> Option<&Candidate> {
        self.candidates.iter().find(|(base, _)| base == parent).map(|(_, candidate)| candidate)
    }
}

impl Queue {
    pub fn is_idle(&self) -> bool {
        self.entries.is_empty() && self.departures.is_empty()
    }

    /// Work on the entries behind the first has just been wasted, so less of it is risked.
    pub fn narrow_window(&mut self, test_slots: usize) {
        self.window = Some((self.window.unwrap_or(test_slots) / 2).max(1));
    }

    pub fn has_passed(&self, commit: &CommitId) -> bool {
        matches!(self.tests.get(commit), Some(TestResult::Passed { .. }))
    }

    pub fn forget_unused_tests(&mut self) {
        let candidates = self.entries.values().flat_map(|entry| &entry.candidates);
        let used: BTreeSet<&CommitId> = candidates
            .filter_map(|(_, candidate)| if let Candidate::Commit(commit) = candidate { Some(commit) } else { None })
            .collect();
        self.tests.retain(|commit, _| used.contains(commit));
    }
}
