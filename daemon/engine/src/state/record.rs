//! One task's state, and what each event does to it.

use std::sync::Arc;

use devrag_proto::{
    Attempt, AttemptEnd, Change, CommitId, DocumentStanding, Edge, Event, Evidence, Finding, Kind, Lease, MergeFailure,
    Origin, Patch, Phase, Priority, Spec, Stage, Status, TaskId, Time, Transition, Usage,
};
use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use super::substates::{
    AgentState, Delivery, ForgeLinks, Goal, Holder, MergeCommit, MovedBy, Planning, Queued, Revert, Running, Work,
};

pub type Rank = (Priority, TaskId);

/// The end of the reason that a follow-up task is blocked with.
pub(crate) const FOLLOW_UP: &str = "during a run; a human decides whether it is worked on";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: TaskId,
    pub spec: Arc<Spec>,
    /// The `seq` of the last change to what it asks for.
    pub revision: u64,
    pub origin: Option<Box<Origin>>,
    /// Of its source's record, as last imported.
    pub(crate) digest: Option<String>,
    /// When its specification was last changed, other than by an import.
    pub(crate) edited_at: Option<Time>,
    pub status: Status,
    /// The `seq` of its last transition. Slow work that was begun at one version is void at the next.
    pub version: u64,
    pub reason: Option<String>,
    /// Why it was blocked, when a person last unblocked it.
    pub(crate) overruled: Option<Box<str>>,
    pub created_at: Time,
    pub updated_at: Time,
    /// The length of its changelog.
    pub events: u32,

    pub parent: Option<TaskId>,
    pub needs: Vec<TaskId>,
    pub(super) subtasks: OrdSet<TaskId>,
    /// The tasks that need it.
    pub(super) dependents: OrdSet<TaskId>,
    pub(crate) open_subtasks: u32,
    pub(crate) unmet_needs: u32,
    pub(super) cancelled_needs: u32,
    /// It or an ancestor has an unmet need.
    pub(crate) held_back: bool,

    /// The only actor who may claim it.
    pub assigned_to: Option<String>,
    pub holder: Option<Box<Holder>>,
    pub lease: Option<Box<Lease>>,
    pub(crate) planning: Option<Box<Planning>>,
    pub links: Option<Box<ForgeLinks>>,
    pub work: Work,
    pub delivery: Delivery,
    pub agent: AgentState,
    pub failures: u32,
    pub(crate) conflicts: u32,
    pub usage: Usage,
}

impl Record {
    pub(super) fn new(id: TaskId, spec: Spec, event: &Event) -> Self {
        Self {
            id,
            spec: Arc::new(spec),
            revision: event.seq,
            origin: None,
            digest: None,
            edited_at: None,
            status: Status::Todo,
            version: event.seq,
            reason: None,
            overruled: None,
            created_at: event.time,
            updated_at: event.time,
            events: 0,
            parent: None,
            needs: Vec::new(),
            subtasks: OrdSet::new(),
            dependents: OrdSet::new(),
            open_subtasks: 0,
            unmet_needs: 0,
            cancelled_needs: 0,
            held_back: false,
            assigned_to: None,
            holder: None,
            lease: None,
            planning: None,
            links: None,
            work: Work::default(),
            delivery: Delivery::NotSubmitted,
            agent: AgentState::Idle,
            failures: 0,
            conflicts: 0,
            usage: Usage::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        let is_unhindered = self.status == Status::Todo && self.open_subtasks == 0 && !self.held_back;
        is_unhindered && self.spec.kind != Kind::Epic && !self.lacks_a_document()
    }

    /// Its place in a list.
    pub fn rank(&self) -> Rank {
        (self.spec.priority, self.id)
    }

    /// Whether it is finished, and nothing is under way or due for it.
    pub fn is_settled(&self) -> bool {
        let is_busy = self.attempt().is_some() || self.delivery.queued().is_some() || self.watched_request().is_some();
        !self.status.is_open() && !is_busy && !self.awaits_planner()
    }

    /// Whether its worker has split it up, and none of the parts is open any more.
    pub fn has_run_out_of_parts(&self) -> bool {
        let is_split = self.spec.kind == Kind::Epic && self.was_claimed_by_run() && !self.lacks_a_document();
        is_split && self.status == Status::Todo && self.open_subtasks == 0
    }

    /// Whether an agent of a run has made it, and no human has decided on it yet.
    pub fn is_follow_up(&self) -> bool {
        self.status == Status::Blocked && self.reason.as_ref().is_some_and(|reason| reason.ends_with(FOLLOW_UP))
    }

    /// What its next submit is judged as.
    pub fn stage(&self) -> Stage {
        match &self.work.red {
            // Its reviewers may change the tests, or ask for that.
            _ if self.open_request().is_some() => Stage::Work,
            Some(red) => Stage::Green { red: red.clone() },
            None if self.spec.tdd => Stage::Red,
            None => Stage::Work,
        }
    }

    /// Nobody has claimed it here, so whatever was to be reviewed has stayed where it came from.
    pub fn is_imported_without_work(&self) -> bool {
        self.origin.is_some() && self.holder.is_none() && self.work.branch.is_none()
    }

    /// It waits with something that an approval would accept as it is.
    pub fn awaits_approval(&self) -> bool {
        let has_work = match self.work.branch {
            Some(_) => self.delivery.submitted().is_some(),
            None => self.status == Status::Review && !self.is_imported_without_work() && !self.lacks_a_document(),
        };
        matches!(self.status, Status::Review | Status::Devreview)
            && self.delivery.queued().is_none()
            && (self.proposed().is_some() || has_work)
    }

    /// The flagged findings that nobody has accepted yet.
    pub fn open_flags(&self) -> impl Iterator<Item = &Finding> {
        let flags = self.work.evidence.iter().flat_map(|evidence| evidence.flags());
        flags.filter(|flag| !self.work.accepted.contains(&flag.name))
    }

    pub fn holder_name(&self) -> Option<&str> {
        self.holder.as_ref().map(|holder| holder.name.as_str())
    }

    pub fn assignee(&self) -> Option<&str> {
        self.assigned_to.as_deref().or(self.holder_name().filter(|_| self.status != Status::Todo))
    }

    pub fn is_free_for(&self, actor: &str) -> bool {
        self.assigned_to.as_deref().is_none_or(|name| name == actor)
    }

    pub fn is_held_by(&self, actor: &str) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.holder == actor)
    }

    pub fn was_claimed_by_run(&self) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.is_run)
    }

    pub fn is_held_by_run(&self) -> bool {
        self.lease.is_some() && self.was_claimed_by_run()
    }

    /// Whether it asks for something else than when its work was last taken up.
    pub fn is_outdated(&self) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.since < self.revision)
    }

    /// Whether it asks for something else than when its tests were frozen.
    pub fn has_outdated_tests(&self) -> bool {
        self.work.red.is_some() && self.work.frozen_at < self.revision
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        self.agent.running().map(|running| &running.attempt)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        (self.updated_at, self.events) = (self.updated_at.max(event.time), self.events.saturating_add(1));
        match &event.change {
            Change::TaskImported { origin, digest, status, reason, assignee, updated_at, .. } => {
                (self.origin, self.status, self.updated_at) = (Some(Box::new(origin.clone())), *status, *updated_at);
                (self.reason, self.assigned_to, self.digest) = (reason.clone(), assignee.clone(), Some(digest.clone()));
            }
            Change::TaskReimported { digest } => (self.digest, self.edited_at) = (Some(digest.clone()), None),
            Change::TaskUpdated { patch } => self.update(patch, event),
            Change::TaskTransitioned(transition) => self.transition(transition, event),
            Change::TaskAssigned { assignee } => self.assigned_to = assignee.clone(),
            Change::TaskSteered { .. } => self.steer(event.seq),
            &Change::PlanRequested { is_approved } => {
                self.planning.get_or_insert_default().goal = Some(Goal { is_approved })
            }
            Change::DocumentWritten { phase, text, proposal } => self.file_document(*phase, text, proposal.as_deref()),
            Change::NeedAdded { need } => self.needs.push(*need),
            Change::NeedRemoved { need } => self.needs.retain(|id| id != need),
            Change::ParentSet { parent } => self.parent = *parent,
            Change::LeaseRenewed { expires_at } => {
                if let Some(lease) = &mut self.lease {
                    lease.expires_at = *expires_at;
                }
            }

            Change::CommitRecorded { commit, is_attempt } => {
                self.work.commits.push(commit.clone());
                // Release 0.1 did not say.
                if is_attempt.unwrap_or(self.was_claimed_by_run() && event.role.is_none()) {
                    self.work.attempts.push(commit.clone());
                }
            }
            Change::BranchRecorded { branch } => {
                (self.work.branch, self.work.worktree) = (Some(branch.clone()), None);
                self.withdraw_approval();
            }
            Change::WorktreeAssigned { path, base } => {
                self.work.worktree = Some(path.clone());
                base.iter().for_each(|base| self.work.add_base(base));
            }
            Change::GatesJudged { evidence } => self.judge(evidence),
            Change::FindingAccepted { finding, commit, .. } => self.accept(finding, commit),
            Change::ProofClaimed { proof } => self.work.scrutiny.get_or_insert_default().proof = proof.clone(),
            Change::LessonsProposed { lessons } => self.work.scrutiny.get_or_insert_default().lessons = lessons.clone(),
            Change::Challenged { commit, tests } => {
                self.work.scrutiny.get_or_insert_default().challenge = Some((commit.clone(), tests.clone()));
            }

            Change::MergeStarted { commit, base, push_to } => {
                self.withdraw_approval();
                let (commit, base, push_to) = (commit.clone(), base.clone(), push_to.clone());
                self.enqueue(Queued { seq: event.seq, commit, base, push_to, prepared: None, revert: None });
            }
            Change::RevertStarted { base, push_to, reason } => {
                let Some(merged) = self.delivery.merged().cloned() else { return };
                if let AgentState::Running(synthesis) = &mut self.agent {
                    synthesis.moved_by = MovedBy::SomeoneElse;
                }
                let (commit, base, push_to) = (merged.commit.clone(), base.clone(), push_to.clone());
                let revert = Some(Revert { reason: reason.clone(), merged });
                self.enqueue(Queued { seq: event.seq, commit, base, push_to, prepared: None, revert });
            }
            Change::RevertFinished { .. } => self.delivery = Delivery::NotSubmitted,
            Change::MergePrepared { candidate, verified, batch_head } => {
                if let Delivery::Queued(entry) = &mut self.delivery {
                    entry.prepared = Some(MergeCommit {
                        commit: candidate.clone(),
                        verified: *verified,
                        batch_head: batch_head.clone(),
                    });
                }
            }
            Change::MergeFinished { commit, verified, batch_head } => {
                let merged =
                    MergeCommit { commit: commit.clone(), verified: *verified, batch_head: batch_head.clone() };
                (self.delivery, self.work.landed) = (Delivery::Merged(Box::new(merged)), Some(commit.clone()));
                if let Some(planning) = &mut self.planning {
                    (planning.is_synthesized, planning.synthesis_tries) = (false, 0);
                }
            }
            Change::MergeFailed { cause, reason } => self.fail_merge(*cause, reason),
            change @ (Change::IssueRead { .. }
            | Change::RequestPublished { .. }
            | Change::RequestReviewed { .. }
            | Change::RequestTakenUp { .. }
            | Change::RequestEnded { .. }
            | Change::RequestReopened) => self.apply_forge_event(change),

            &Change::AttemptStarted { attempt: number, phase, slot, ref base, fallback } => {
                self.hand_to_run();
                self.work.add_base(base);
                if let Some(scrutiny) = self.work.scrutiny.as_mut().filter(|_| phase.is_work()) {
                    (scrutiny.proof, scrutiny.lessons, scrutiny.challenge) = Default::default();
                }
                let attempt = Attempt { number, phase, slot, seq: event.seq, started_at: event.time };
                let running = Running {
                    attempt,
                    base: base.clone(),
                    actor: event.actor.clone(),
                    moved_by: MovedBy::Nobody,
                    is_fallback: fallback,
                    is_steered: false,
                    has_missed_an_edit: false,
                    briefed_at: event.seq,
                    spent: Usage::default(),
                };
                self.agent = AgentState::Running(Box::new(running));
            }
            Change::AttemptResumed { base } => {
                self.hand_to_run();
                base.iter().for_each(|base| self.work.add_base(base));
            }
            Change::SteeringHeard => {
                if let AgentState::Running(running) = &mut self.agent {
                    (running.is_steered, running.briefed_at) = (false, event.seq);
                    self.holder.iter_mut().for_each(|holder| holder.since = event.seq);
                }
            }
            Change::AttemptSpent { usage } => {
                if let AgentState::Running(running) = &mut self.agent {
                    running.spent = *usage;
                }
            }
            Change::AttemptFinished { usage, outcome, .. } => {
                self.finish_attempt(*outcome);
                self.usage += *usage;
            }
            Change::AttemptFailed { .. } => {
                self.failures += 1;
                self.agent.forget_report();
            }
            Change::AttemptRefunded => self.failures = self.failures.saturating_sub(1),
            _ => {}
        }
    }

    fn update(&mut self, patch: &Patch, event: &Event) {
        patch.clone().apply_to(Arc::make_mut(&mut self.spec));
        self.edited_at = Some(event.time);
        if patch.tdd.is_some() {
            self.work.red = None;
        }
        if let Some(planning) = self.planning.as_mut().filter(|_| patch.scope.is_some()) {
            planning.given_scope = None;
        }
        // A specification answers the task's words, and its criteria by their numbers.
        let is_voided = match self.proposed() {
            Some(_) => patch.rewords() || patch.scope.is_some(),
            // An approved plan has become tasks.
            None => patch.rewords() && self.spec.kind != Kind::Epic,
        };
        if is_voided {
            self.set_standing(DocumentStanding::Outdated);
        }
        let asks_for_the_same = Patch { kind: None, priority: None, labels: None, ..patch.clone() } == Patch::default();
        if !asks_for_the_same {
            self.work.scrutiny = None;
            if let AgentState::Running(running) = &mut self.agent {
                running.has_missed_an_edit = true;
            }
            self.revise(event.seq);
        }
    }

    /// Work that was begun or approved before this has not heard of it.
    fn revise(&mut self, seq: u64) {
        self.revision = seq;
        self.agent.forget_report();
        self.withdraw_approval();
    }

    fn steer(&mut self, seq: u64) {
        if !self.has_outdated_tests() {
            self.work.frozen_at = seq;
        }
        if let AgentState::Running(running) = &mut self.agent {
            running.is_steered = true;
        }
        self.revise(seq);
    }

    fn enqueue(&mut self, entry: Queued) {
        self.delivery = Delivery::Queued(Box::new(entry));
    }

    fn judge(&mut self, evidence: &Evidence) {
        self.work.add_base(&evidence.base);
        let is_same = |old: &Arc<Evidence>| old.commit == evidence.commit && old.findings == evidence.findings;
        if !self.work.evidence.as_ref().is_some_and(is_same) {
            self.work.accepted.clear();
        }
        self.work.evidence = Some(Arc::new(evidence.clone()));
    }

    fn accept(&mut self, name: &str, commit: &CommitId) {
        let flag = self.open_flags().find(|flag| flag.name == name);
        if let Some(digest) = flag.and_then(|flag| flag.digest.clone()) {
            self.work.scrutiny.get_or_insert_default().accepted.push((commit.clone(), digest));
        }
        self.work.accepted.push(name.to_owned());
    }

    fn hand_to_run(&mut self) {
        if let (Status::InProgress, Some(holder)) = (self.status, &mut self.holder) {
            holder.is_run = true;
        }
    }

    fn finish_attempt(&mut self, end: AttemptEnd) {
        if self.attempt().is_some_and(|attempt| attempt.phase == Phase::Synthesize) && !end.is_cut_short() {
            self.planning.get_or_insert_default().synthesis_tries += 1;
        }
        self.agent = match self.agent.running() {
            // Nothing that a challenger says is a verdict, and a planner's product is stored with its end.
            Some(running) if running.attempt.phase == Phase::Challenge => AgentState::Idle,
            Some(running) if running.attempt.phase.is_the_planners() => AgentState::Idle,
            Some(running) if running.moved_by == MovedBy::Nobody && self.revision < running.attempt.seq => {
                AgentState::Reported { end, actor: running.actor.as_str().into() }
            }
            _ => AgentState::Idle,
        };
    }

    fn transition(&mut self, transition: &Transition, event: &Event) {
        let Transition { edge, to, reason, lease, commit, .. } = transition;
        let is_by_holder = self.holder_name() == Some(&event.actor);
        (self.status, self.version, self.lease) = (*to, event.seq, lease.clone().map(Box::new));
        self.withdraw_approval();
        if let AgentState::Running(running) = &mut self.agent {
            let mover = if running.actor == event.actor { MovedBy::ItsAgent } else { MovedBy::SomeoneElse };
            running.moved_by = running.moved_by.max(mover);
        }
        // A stop or a crash frees the task, but what its agent had finished stays finished.
        if !matches!((edge, event.role), (Edge::Release, None) | (Edge::Claim, _)) {
            self.agent.forget_report();
        }
        // Whoever lost the task may still be at work in its worktree, so the next holder gets another.
        if matches!(edge, Edge::Claim | Edge::Release | Edge::Block | Edge::Cancel) && !is_by_holder {
            self.work.worktree = None;
        }
        if *to == Status::Todo && *edge != Edge::Validate && self.document(DocumentStanding::Proposed).is_some() {
            self.set_standing(DocumentStanding::Outdated);
        }
        match edge {
            Edge::Claim => {
                // A person's work is not held to what an agent claimed.
                if let Some(scrutiny) =
                    self.work.scrutiny.as_mut().filter(|_| !self.agent.has_reported(AttemptEnd::Done))
                {
                    (scrutiny.proof, scrutiny.lessons) = Default::default();
                }
                self.holder = Some(Box::new(Holder { name: event.actor.clone(), since: event.seq, is_run: false }));
                self.delivery = Delivery::NotSubmitted;
            }
            Edge::Submit => {
                self.delivery = commit.clone().map_or(Delivery::NotSubmitted, Delivery::Submitted);
                self.work.needs_base &= commit.is_none();
            }
            Edge::Validate if commit.is_none() => {
                self.approve_document();
                (self.failures, self.reason) = (0, None);
            }
            Edge::Validate => {
                (self.work.red, self.delivery, self.reason) = (commit.clone(), Delivery::NotSubmitted, None);
                self.work.frozen_at = event.seq;
            }

            Edge::Answer => (self.failures, self.conflicts) = (0, 0),
            // The daemon unblocks only to give one attempt back.
            Edge::Unblock if event.role.is_none() => self.reason = None,
            Edge::Unblock => {
                (self.failures, self.conflicts, self.overruled) = (0, 0, self.reason.as_deref().map(Into::into))
            }
            Edge::Reopen => {
                (self.failures, self.conflicts, self.delivery, self.work.red) = (0, 0, Delivery::NotSubmitted, None)
            }
            Edge::Revert => (self.work.red, self.reason) = (None, reason.clone()),
            Edge::Release | Edge::Rework | Edge::Escalate | Edge::Block | Edge::Cancel | Edge::Close => {
                self.reason = reason.clone().or(self.reason.take());
            }
            Edge::Approve | Edge::Complete => {}
        }
    }

    fn fail_merge(&mut self, cause: MergeFailure, reason: &str) {
        if let Some(revert) = self.delivery.queued().and_then(|entry| entry.revert.as_ref()) {
            self.delivery = Delivery::Merged(Box::new(revert.merged.clone()));
            return;
        }
        let Some(commit) = self.delivery.submitted().cloned() else { return };
        self.delivery = match cause {
            MergeFailure::Interrupted => Delivery::Approved(commit),
            MergeFailure::Waiting => Delivery::Waiting(commit),
            // Fixing it takes new commits, so the next approval is for the branch's tip.
            MergeFailure::Conflict | MergeFailure::Rejected | MergeFailure::Unsettled => Delivery::NotSubmitted,
        };
        if cause != MergeFailure::Interrupted {
            self.reason = Some(reason.to_owned());
        }
        self.work.needs_base |= self.delivery == Delivery::NotSubmitted;
        self.conflicts += u32::from(cause == MergeFailure::Conflict);
    }

    fn withdraw_approval(&mut self) {
        if self.delivery.is_waiting() {
            self.reason = None;
        }
        if let Some(commit) = self.delivery.approved() {
            self.delivery = Delivery::Submitted(commit.clone());
        }
    }
}
