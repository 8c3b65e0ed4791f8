//! One task's state, and what each event does to it.

use std::path::PathBuf;
use std::sync::Arc;

use devrag_proto::{
    Attempt, AttemptEnd, BranchName, Change, CommitId, Edge, Event, Evidence, Finding, Kind, Lease, MergeFailure,
    Origin, Spec, Stage, Status, TaskId, Time, Transition, Usage,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: TaskId,
    pub spec: Arc<Spec>,
    pub origin: Option<Box<Origin>>,
    /// Of its source's record, as last imported.
    pub(crate) digest: Option<String>,
    /// When its specification was last changed, other than by an import.
    pub(crate) edited_at: Option<Time>,
    pub status: Status,
    /// The `seq` of its last transition. Work begun in one turn is void in the next.
    pub turn: u64,
    pub reason: Option<String>,
    pub created_at: Time,
    pub updated_at: Time,
    /// The length of its changelog.
    pub events: u32,

    pub parent: Option<TaskId>,
    pub needs: Vec<TaskId>,
    pub(crate) open_subtasks: u32,
    pub(crate) unmet_needs: u32,
    /// It or an ancestor has an unmet need.
    pub(crate) held_back: bool,

    /// The only actor who may claim it.
    pub assigned_to: Option<String>,
    /// Who claimed it last.
    pub worker: Option<String>,
    pub lease: Option<Box<Lease>>,

    pub branch: Option<BranchName>,
    pub worktree: Option<PathBuf>,
    pub commits: Vec<CommitId>,
    /// Those of its commits that hold what an agent of a run left, oldest first.
    pub attempts: Vec<CommitId>,
    /// Each commit of the base that its work has been begun on or compared with.
    pub bases: Vec<CommitId>,
    /// Its last holder was a run's worker.
    claimed_by_run: bool,
    pub evidence: Option<Arc<Evidence>>,
    /// The names of the findings in `evidence` that have been accepted.
    accepted: Vec<String>,
    /// The commit with its frozen tests.
    pub red: Option<CommitId>,
    pub submitted: Option<CommitId>,
    /// Stands while a merge waits or was interrupted, so that nobody is asked twice.
    pub approved: Option<CommitId>,
    pub merging: Option<Box<Merging>>,
    /// Its merge waits for something that only a human can clear.
    pub waiting: bool,
    /// Its merge failed, so the next attempt starts by merging the base.
    pub needs_base: bool,
    pub merged: Option<CommitId>,
    pub verified: bool,

    pub attempt: Option<Box<Attempt>>,
    /// Where the base was when its latest attempt began.
    pub attempt_base: Option<CommitId>,
    /// How the last agent ended, until that has been acted on.
    pub reported: Option<AttemptEnd>,
    /// Someone other than its agent has moved it since the attempt began.
    pub taken_away: bool,
    /// The actor of its latest attempt.
    pub(crate) agent: Option<String>,
    /// The turn in which its latest attempt began.
    pub(crate) attempt_turn: u64,
    pub failures: u32,
    pub(crate) conflicts: u32,
    pub usage: Usage,
}

/// A merge that has started and has no outcome yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Merging {
    pub base: BranchName,
    pub push_to: Option<String>,
    /// The commit that the base is about to move to.
    pub candidate: Option<CommitId>,
    pub verified: bool,
}

impl Record {
    pub(super) fn new(id: TaskId, spec: Spec, event: &Event) -> Self {
        Self {
            id,
            spec: Arc::new(spec),
            origin: None,
            digest: None,
            edited_at: None,
            status: Status::Todo,
            turn: event.seq,
            reason: None,
            created_at: event.time,
            updated_at: event.time,
            events: 0,
            parent: None,
            needs: Vec::new(),
            open_subtasks: 0,
            unmet_needs: 0,
            held_back: false,
            assigned_to: None,
            worker: None,
            lease: None,
            branch: None,
            worktree: None,
            commits: Vec::new(),
            attempts: Vec::new(),
            bases: Vec::new(),
            claimed_by_run: false,
            evidence: None,
            accepted: Vec::new(),
            red: None,
            submitted: None,
            approved: None,
            merging: None,
            waiting: false,
            needs_base: false,
            merged: None,
            verified: false,
            attempt: None,
            attempt_base: None,
            reported: None,
            taken_away: false,
            agent: None,
            attempt_turn: 0,
            failures: 0,
            conflicts: 0,
            usage: Usage::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        self.status == Status::Todo && self.spec.kind != Kind::Epic && self.open_subtasks == 0 && !self.held_back
    }

    /// What its next submit is judged as.
    pub fn stage(&self) -> Stage {
        match &self.red {
            Some(red) => Stage::Green { red: red.clone() },
            None if self.spec.tdd => Stage::Red,
            None => Stage::Work,
        }
    }

    /// The flagged findings that nobody has accepted yet.
    pub fn open_flags(&self) -> impl Iterator<Item = &Finding> {
        self.evidence.iter().flat_map(|evidence| evidence.flags()).filter(|flag| !self.accepted.contains(&flag.name))
    }

    pub fn assignee(&self) -> Option<&str> {
        self.assigned_to.as_deref().or(self.worker.as_deref().filter(|_| self.status != Status::Todo))
    }

    pub fn is_free_for(&self, actor: &str) -> bool {
        self.assigned_to.as_deref().is_none_or(|name| name == actor)
    }

    pub fn is_held_by(&self, actor: &str) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.holder == actor)
    }

    /// Whether a run holds it. Such a lease never runs out, so it must not outlive its daemon.
    pub fn is_held_by_attempt(&self) -> bool {
        self.lease.is_some() && self.attempt_turn == self.turn
    }

    pub(super) fn apply(&mut self, event: &Event) {
        (self.updated_at, self.events) = (self.updated_at.max(event.time), self.events.saturating_add(1));
        match &event.change {
            Change::TaskImported { origin, digest, status, reason, assignee, updated_at, .. } => {
                (self.origin, self.status, self.updated_at) = (Some(Box::new(origin.clone())), *status, *updated_at);
                (self.reason, self.assigned_to, self.digest) = (reason.clone(), assignee.clone(), Some(digest.clone()));
            }
            Change::TaskReimported { digest } => (self.digest, self.edited_at) = (Some(digest.clone()), None),
            Change::TaskUpdated { patch } => {
                patch.clone().apply_to(Arc::make_mut(&mut self.spec));
                (self.reported, self.edited_at) = (None, Some(event.time));
                self.red.take_if(|_| patch.tdd.is_some());
            }
            Change::TaskTransitioned(transition) => self.transition(transition, event),
            Change::TaskAssigned { assignee } => self.assigned_to = assignee.clone(),
            Change::NeedAdded { need } => self.needs.push(*need),
            Change::NeedRemoved { need } => self.needs.retain(|id| id != need),
            Change::ParentSet { parent } => self.parent = *parent,
            Change::LeaseRenewed { expires_at } => self.lease.iter_mut().for_each(|it| it.expires_at = *expires_at),
            Change::CommitRecorded { commit } => {
                self.commits.push(commit.clone());
                if self.claimed_by_run && event.role.is_none() {
                    self.attempts.push(commit.clone());
                }
            }
            Change::BranchRecorded { branch } => {
                self.branch = Some(branch.clone());
                (self.worktree, self.approved) = (None, None);
            }
            Change::WorktreeAssigned { path, base } => {
                self.worktree = Some(path.clone());
                base.iter().for_each(|base| self.add_base(base));
            }
            Change::GatesJudged { evidence } => {
                self.add_base(&evidence.base);
                let same = |old: &Arc<Evidence>| old.commit == evidence.commit && old.findings == evidence.findings;
                if !self.evidence.as_ref().is_some_and(same) {
                    self.accepted.clear();
                }
                self.evidence = Some(Arc::new(evidence.clone()));
            }
            Change::FindingAccepted { finding, .. } => self.accepted.push(finding.clone()),

            Change::MergeStarted { commit, base, push_to } => {
                let (base, push_to) = (base.clone(), push_to.clone());
                self.merging = Some(Box::new(Merging { base, push_to, candidate: None, verified: false }));
                self.approved = Some(commit.clone());
                self.stop_waiting();
            }
            Change::MergePrepared { candidate, verified } => {
                if let Some(merging) = &mut self.merging {
                    (merging.candidate, merging.verified) = (Some(candidate.clone()), *verified);
                }
            }
            Change::MergeFinished { commit, .. } => (self.merging, self.merged) = (None, Some(commit.clone())),
            Change::MergeFailed { cause, reason } => self.fail_merge(*cause, reason),

            &Change::AttemptStarted { attempt: number, phase, slot, ref base } => {
                self.attempt_base = Some(base.clone());
                self.add_base(base);
                self.attempt = Some(Box::new(Attempt { number, phase, slot, seq: event.seq, started_at: event.time }));
                self.hand_to_agent(event);
            }
            Change::AttemptResumed => self.hand_to_agent(event),
            Change::AttemptFinished { usage, outcome, .. } => {
                self.attempt = None;
                self.reported = Some(*outcome).filter(|_| self.attempt_turn == self.turn);
                self.usage += *usage;
            }
            Change::AttemptFailed { .. } => (self.failures, self.reported) = (self.failures + 1, None),
            Change::AttemptRefunded => self.failures = self.failures.saturating_sub(1),
            _ => {}
        }
    }

    fn add_base(&mut self, base: &CommitId) {
        if !self.bases.contains(base) {
            self.bases.push(base.clone());
        }
    }

    fn hand_to_agent(&mut self, event: &Event) {
        self.claimed_by_run |= self.status == Status::InProgress;
        (self.agent, self.attempt_turn, self.taken_away) = (Some(event.actor.clone()), self.turn, false);
    }

    fn transition(&mut self, transition: &Transition, event: &Event) {
        let by_worker = self.worker.as_ref() == Some(&event.actor);
        (self.status, self.turn) = (transition.to, event.seq);
        self.lease = transition.lease.clone().map(Box::new);
        self.verified = transition.verified.unwrap_or(false);
        self.taken_away |= self.agent.as_ref() != Some(&event.actor);
        self.approved = None;
        // A stop or a crash frees the task, but what its agent had finished stays finished.
        if !matches!((transition.edge, event.role), (Edge::Release, None) | (Edge::Claim, _)) {
            self.reported = None;
        }
        self.stop_waiting();
        match transition.edge {
            // Whoever lost the task may still be at work in its worktree, so the next holder gets another.
            Edge::Claim | Edge::Release | Edge::Block | Edge::Cancel if !by_worker => self.worktree = None,
            Edge::Submit => (self.submitted, self.needs_base) = (transition.commit.clone(), false),
            // The daemon unblocks only to give one attempt back.
            Edge::Answer | Edge::Unblock if event.role.is_some() => (self.failures, self.conflicts) = (0, 0),
            Edge::Unblock => self.reason = None,
            Edge::Validate => (self.red, self.submitted, self.reason) = (transition.commit.clone(), None, None),
            Edge::Reopen => (self.failures, self.conflicts, self.merged, self.red) = (0, 0, None, None),
            _ => {}
        }
        match transition.edge {
            Edge::Claim => {
                (self.worker, self.submitted, self.claimed_by_run) = (Some(event.actor.clone()), None, false)
            }
            Edge::Release | Edge::Rework | Edge::Escalate | Edge::Block | Edge::Cancel | Edge::Close => {
                self.reason = transition.reason.clone().or(self.reason.take());
            }
            _ => {}
        }
    }

    fn fail_merge(&mut self, cause: MergeFailure, reason: &str) {
        self.merging = None;
        if cause == MergeFailure::Interrupted {
            return;
        }
        self.reason = Some(reason.to_owned());
        self.waiting = cause == MergeFailure::Waiting;
        if !self.waiting {
            // Mending it takes new commits, so the next approval is for the branch's tip.
            (self.approved, self.submitted, self.needs_base) = (None, None, true);
            self.conflicts += u32::from(cause == MergeFailure::Conflict);
        }
    }

    fn stop_waiting(&mut self) {
        if std::mem::take(&mut self.waiting) {
            self.reason = None;
        }
    }
}
