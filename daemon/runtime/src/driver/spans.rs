//! A run's trace: a span for the run, one for each stage that a task is in, and one for each agent and test run.
//! An agent's calls are below its span, where devrag hears of them.

use std::collections::HashMap;
use std::time::SystemTime;

use devrag_engine::{Agenda, Job, JobId, Outcome, Purpose, Record, State};
use devrag_proto::agent::FinishedCall;
use devrag_proto::{Env, Phase, Run, RunEnd, Status, TaskId, Usage, Verdict};

use crate::trace::{Span, Trace};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Attempt,
    Review,
    Merge,
}

#[derive(Default)]
pub struct Spans {
    run: Option<Span>,
    /// Each with the task's version when it began.
    stages: HashMap<(TaskId, Stage), (Span, u64)>,
    jobs: HashMap<JobId, Span>,
    last_seen: Option<JobId>,
}

impl Spans {
    pub fn start_run(&mut self, env: &Env) {
        self.run = Some(Trace::from_env(env).span("run"));
    }

    pub fn end_run(&mut self, run: Option<&Run>) {
        self.stages.clear();
        if let (Some(span), Some(Run { number, workers, end: Some(end), .. })) = (self.run.take(), run) {
            let span = span.with("run", number).with("workers", workers);
            span.end(&serde_json::json!(end)["cause"], matches!(end, RunEnd::Failed { .. }));
        }
    }

    pub fn follow(&mut self, agenda: &Agenda, state: &State) {
        let is_over = |&(task, stage): &(TaskId, Stage), (_, version): &mut (Span, u64)| match stage {
            Stage::Merge => state[task].delivery.queued().is_none(),
            Stage::Attempt | Stage::Review => state[task].version != *version,
        };
        for ((task, stage), (span, _)) in self.stages.extract_if(is_over) {
            if stage == Stage::Merge {
                let is_merged = state[task].status == Status::Done;
                span.end(if is_merged { "merged" } else { "not merged" }, !is_merged);
            }
        }
        for effect in agenda.effects() {
            if Some(effect.id) > self.last_seen {
                self.last_seen = Some(effect.id);
                self.start_job(effect.id, &effect.job, state);
            }
        }
    }

    fn start_job(&mut self, id: JobId, job: &Job, state: &State) -> Option<()> {
        let (stage, name) = match job {
            Job::Agent { phase: Phase::Challenge | Phase::Review, .. } => (Stage::Review, Some("agent")),
            Job::Agent { .. } => (Stage::Attempt, Some("agent")),
            Job::Judge { purpose: Purpose::Submit, .. } => (Stage::Attempt, Some("gates")),
            Job::Judge { .. } => (Stage::Review, Some("gates")),
            Job::Build { .. } => (Stage::Merge, None),
            Job::Test { .. } => (Stage::Merge, Some("gates")),
            _ => return None,
        };
        let record = &state[job.task()?];
        let mut span = self.stage(record, stage)?.span(name?).with("task", record.id);
        match job {
            Job::Agent { phase, slot, .. } => span = span.with("phase", phase).with("slot", slot),
            Job::Test { commit, .. } => span = span.with("commit", commit),
            _ => {}
        }
        self.jobs.insert(id, span);
        Some(())
    }

    /// Where the spans of this stage go.
    fn stage(&mut self, record: &Record, stage: Stage) -> Option<Trace> {
        if !self.stages.contains_key(&(record.id, stage)) {
            let span = match stage {
                Stage::Attempt => self.run.as_ref()?.children().span("attempt"),
                Stage::Review => self.run.as_ref()?.children().span("review"),
                Stage::Merge => self.stage(record, Stage::Review)?.span("merge"),
            };
            let span = span.with("task", record.id).with("attempt", record.failures + 1);
            self.stages.insert((record.id, stage), (span, record.version));
        }
        Some(self.stages[&(record.id, stage)].0.children())
    }

    pub fn add_call(&self, id: JobId, call: FinishedCall, ended: SystemTime) {
        let Some(agent) = self.jobs.get(&id) else { return };
        let name = if call.tool.is_some() { "tool" } else { "model" };
        let mut span = agent.children().past_span(name, call.took, ended).with("tool", call.tool);
        if let Some(usage) = call.usage {
            span = with_usage(span, usage);
        }
        span.end(if call.failed { "failed" } else { "ok" }, call.failed);
    }

    pub fn finish_job(&mut self, id: JobId, outcome: &Outcome) {
        let Some(span) = self.jobs.remove(&id) else { return };
        match outcome {
            Outcome::AgentEnded(end) => with_usage(span, end.usage).end(end.end, end.is_breakdown()),
            Outcome::Judged { evidence, .. } => {
                span.with("commit", &evidence.commit).end(evidence.verdict, evidence.verdict == Verdict::Fail)
            }
            Outcome::Tested { failure: None, .. } => span.end(Verdict::Pass, false),
            Outcome::Tested { .. } => span.end(Verdict::Fail, true),
            _ => span.end("cut short", true),
        }
    }
}

fn with_usage(span: Span, usage: Usage) -> Span {
    span.with("input_tokens", usage.input_tokens)
        .with("output_tokens", usage.output_tokens)
        .with("cost_usd", usage.cost_usd)
}
