//! One step in the making, and what every rule may ask of it.

use devrag_proto::{CommitId, Phase, Role, RunEnd, TaskId, Time, Usage};

use super::job::{Effect, Job, JobId, Sponsor};
use super::memory::{ActiveRun, Agenda, RunStage};
use crate::rules::{Draft, Ruling};
use crate::{Actor, Facet, Policy, Record, State, Tips};

pub struct StepBuilder<'a> {
    pub draft: Draft,
    pub agenda: Agenda,
    pub policy: &'a Policy,
    pub tips: &'a Tips,
    pub now: Time,
}

impl StepBuilder<'_> {
    pub fn state(&self) -> &State {
        &self.draft.state
    }

    /// Applies a rule as the daemon. If it is refused, someone else has moved the task first, and nothing changes.
    pub fn apply(&mut self, rule: impl FnOnce(&mut Draft) -> Ruling) {
        _ = self.apply_as(&Actor::daemon(), rule);
    }

    pub fn apply_as(&mut self, actor: &Actor, rule: impl FnOnce(&mut Draft) -> Ruling) -> Ruling {
        self.draft.all_or_nothing(actor, rule)
    }

    pub fn start(&mut self, sponsor: Sponsor, job: Job) {
        self.agenda.jobs_started += 1;
        let id = JobId(self.agenda.jobs_started);
        self.agenda.effects.insert(id, Effect { id, job, sponsor, is_wanted: true, usage: Usage::default() });
    }

    pub fn has_job_for(&self, task: TaskId) -> bool {
        self.agenda.jobs().any(|job| job.task() == Some(task))
    }

    pub fn has_free_test_slot(&self) -> bool {
        let slots = if self.is_serial() { 1 } else { self.policy.test_slots };
        self.agenda.jobs().filter(|job| job.is_test_run()).count() < slots
    }

    pub fn wake_at(&mut self, time: Time) {
        self.agenda.wake_at = Some(self.agenda.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Does nothing unless the run is still in the stage `after`.
    pub fn start_working(&mut self, after: RunStage) {
        if let Some(run) = self.agenda.run.as_mut().filter(|run| run.stage == after) {
            run.stage = RunStage::Working;
            self.agenda.queue.push_due = Some(Sponsor::Run);
        }
    }

    /// The first reason to end stands, except that any other replaces a pause for a question (`RunEnd::Asked`).
    pub fn begin_ending(&mut self, end: RunEnd) {
        if let Some(run) = &mut self.agenda.run
            && matches!(
                run.stage,
                RunStage::Preparing | RunStage::FirstSync | RunStage::Working | RunStage::Ending(RunEnd::Asked)
            )
        {
            run.stage = RunStage::Ending(end);
        }
    }

    pub fn halt(&mut self, reason: String) {
        self.begin_ending(RunEnd::Halted { reason });
    }

    /// The run, if it may start something new.
    pub fn working_run(&self) -> Option<&ActiveRun> {
        let has_to_ask =
            |run: &ActiveRun| run.options.pause_on_needs_human && self.state().escalations() > run.escalations_before;
        self.agenda.run.as_ref().filter(|run| run.stage == RunStage::Working && !has_to_ask(run))
    }

    /// With one worker, one thing happens at a time, so that the events depend on the log alone.
    pub fn is_serial(&self) -> bool {
        self.agenda.run.as_ref().is_some_and(|run| run.workers == 1)
    }

    pub fn limited_until(&self) -> Option<Time> {
        self.state().run()?.limited_until.filter(|until| *until > self.now)
    }

    /// Whether the agent of this phase is at its limit, and the fallback is to stand in for it.
    pub fn falls_back(&self, phase: Phase) -> bool {
        let (agents, limits) = (&self.policy.agents, self.agenda.run.as_ref().map(|run| &run.limits));
        let until = limits.and_then(|limits| limits.get(&agents.of(phase, false).name));
        agents.fallback.is_some() && until.is_some_and(|until| *until > self.now)
    }

    pub fn free_slot(&self) -> Option<u32> {
        let run = self.working_run().filter(|_| self.may_start_a_step())?;
        (1..=run.workers).find(|slot| self.agenda.jobs().all(|job| job.slot() != Some(*slot)))
    }

    /// With one worker, only when all else is at rest: the queue is empty, or waits for its batch to fill.
    pub fn may_start_a_step(&self) -> bool {
        !self.is_serial()
            || self.agenda.effects.is_empty() && (self.agenda.queue.entries.is_empty() || self.is_filling_a_batch())
    }

    /// Those that a run may start an agent for, by priority and then id. One whose last agent is still ending is left
    /// until that is over.
    pub fn ready_tasks(&self) -> impl Iterator<Item = &Record> {
        let [mut ready, mut to_plan] =
            [Facet::Ready, Facet::AwaitsPlanner].map(|it| self.state().having(&it).peekable());
        let rank = |record: &&Record| (record.spec.priority, record.id);
        let merged = std::iter::from_fn(move || match (ready.peek().map(rank), to_plan.peek().map(rank)) {
            (Some(first), Some(second)) if second < first => to_plan.next(),
            _ => ready.next().or_else(|| to_plan.next()),
        });
        merged
            .filter(|record| record.assigned_to.is_none() && self.is_in_the_run(record) && !self.has_job_for(record.id))
    }

    pub fn is_in_the_run(&self, record: &Record) -> bool {
        let Some(options) = self.agenda.run.as_ref().map(|run| &run.options) else { return true };
        match options.only {
            Some(goal) if options.plans_only => record.id == goal,
            Some(root) => self.state().lineage(record.id).any(|it| it.id == root),
            None => true,
        }
    }

    /// The tip of the base. If it cannot be read, the run ends.
    pub fn base_tip(&mut self) -> Option<CommitId> {
        match self.tips.get(&self.policy.base)? {
            Ok(tip) => Some(tip.clone()),
            Err(error) => {
                self.begin_ending(RunEnd::Failed { error: error.clone() });
                None
            }
        }
    }

    pub fn may_fix_the_base(&self) -> bool {
        self.agenda.run.as_ref().is_some_and(|run| run.options.allow_red_base)
    }

    /// With one worker the queue and the agents take turns, so a batch is tested only when it is full.
    pub fn is_filling_a_batch(&self) -> bool {
        let queue = &self.agenda.queue;
        let is_all_ours = queue.entries.values().all(|entry| entry.sponsor == Sponsor::Run);
        self.is_serial() && !queue.is_draining && queue.entries.len() < self.policy.batch_size && is_all_ours
    }

    /// Where the move or the publication that is under way starts from, and its tasks.
    pub fn landing(&self) -> Option<(&CommitId, &[TaskId])> {
        self.agenda.jobs().find_map(|job| match job {
            Job::Land { from, tasks, .. } => Some((from, &tasks[..])),
            Job::Publish { from, task, .. } => Some((from, std::slice::from_ref(task))),
            _ => None,
        })
    }
}

/// The name in the log of the planner in this slot. It has a worker's rights, and so cannot approve.
pub fn planner_actor(slot: u32) -> Actor {
    Actor::new(format!("run-planner-{slot}"), Role::Worker)
}

/// The name in the log of the agent in this slot.
pub fn agent_actor(role: Role, slot: u32) -> Actor {
    Actor::new(format!("run-{role}-{slot}"), role)
}
