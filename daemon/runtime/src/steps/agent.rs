//! What an agent is given in each phase, and what is taken from it afterwards.

use devrag_agents::prompt::{self, Briefing, Situation, sizes};
use devrag_engine::{AgentEnd, Record, Refusal, Running, State};
use devrag_gates::changes_product;
use devrag_git::NewCommit;
use devrag_proto::{AttemptEnd, Document, Evidence, Phase, TaskId};

use super::acquire::Acquired;
use super::launch::{Observers, launch};
use super::preflight::ensure_work_can_be_committed;
use super::{acquire, briefing, documents, review, saving};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// Runs the agent of the attempt that `state` shows as started.
pub(crate) fn run(context: &RepoContext, state: &State, id: TaskId, observers: &Observers) -> Result<AgentEnd> {
    let record = &state[id];
    let call =
        AgentCall { context, state, record, running: record.agent.running().ok_or(Refusal::Moved(id))?, observers };
    match (call.running.attempt.phase, record.proposed()) {
        (Phase::Work | Phase::Red | Phase::Green, _) => call.run_worker(),
        (Phase::Plan | Phase::Research | Phase::Spec | Phase::Synthesize, _) => call.run_planner(),
        (Phase::Challenge, _) => call.run_challenger(),
        (Phase::Review, Some(specification)) => call.review_specification(specification),
        (Phase::Review, None) => call.review_change(),
    }
}

#[derive(Clone, Copy)]
struct AgentCall<'a> {
    context: &'a RepoContext,
    state: &'a State,
    record: &'a Record,
    running: &'a Running,
    observers: &'a Observers<'a>,
}

impl<'a> AgentCall<'a> {
    /// Its work stays in the checkout, for the job that saves it.
    fn run_worker(self) -> Result<AgentEnd> {
        let Self { context, state, record, running: Running { attempt, base, .. }, .. } = self;
        let (acquired, reservation) = acquire::acquire_for_work(context, attempt.slot, record, base)?;
        let setup_failure = acquired.setup_failure.as_ref().map(ToString::to_string);
        let ask = || {
            ensure_work_can_be_committed(context, record.id, base)?;
            let situation = Situation {
                base: &context.base,
                conflicts: &reservation.conflicts,
                collisions: briefing::collisions(context, state, record, base, &reservation.conflicts)?,
                setup_failure: setup_failure.as_deref(),
                commands: briefing::commands(context),
                max_attempts: context.settings.run.max_attempts,
            };
            self.launch(acquired, &prompt::for_worker(&self.briefing("worker")?, &situation))
        };
        ask().inspect_err(|_| _ = saving::save_slot(context, attempt.slot, record.id, false))
    }

    fn run_planner(self) -> Result<AgentEnd> {
        let Self { context, state, record, running: Running { attempt, base, .. }, .. } = self;
        let acquired = acquire::acquire_for_reading(context, attempt.slot, base)?;
        let (briefing, commands) = (self.briefing(&attempt.phase.to_string())?, briefing::commands(context));
        let prompt = match attempt.phase {
            Phase::Plan => prompt::for_plan(&briefing, &commands, &briefing::backlog(state, record.id)),
            Phase::Research => prompt::for_research(&briefing, &commands),
            Phase::Spec => prompt::for_spec(&briefing),
            _ => {
                let (base, commit) = review::range(context, record, None)?;
                prompt::for_synthesis(&briefing, &review::diff(context, base, commit, sizes::DIFF)?)
            }
        };
        let mut end = self.launch(acquired, &prompt)?;
        // Notes need no form, so an agent's last words will do.
        if attempt.phase == Phase::Research && end.end == AttemptEnd::Done {
            end.document = end.document.or(end.message.clone());
        }
        if let Some(text) = end.document.as_ref().filter(|_| end.end == AttemptEnd::Done) {
            end.linted = documents::lint(context, record, attempt.phase, base, text)?;
        }
        Ok(end)
    }

    fn review_specification(self, specification: &Document) -> Result<AgentEnd> {
        let acquired = acquire::acquire_for_reading(self.context, self.running.attempt.slot, &self.running.base)?;
        self.launch(acquired, &prompt::for_spec_review(&self.briefing("spec-review")?, specification))
    }

    /// The manager gets the submitted commit on no branch.
    fn review_change(self) -> Result<AgentEnd> {
        let (Self { context, record, running, .. }, evidence) = (self, self.evidence()?);
        let acquired = acquire::acquire_for_review(context, running.attempt.slot, record, &evidence.commit)?;
        let change = review::diff(context, evidence.base.clone(), evidence.commit.clone(), sizes::DIFF)?;
        let changes =
            context.git.changes(&context.git.tree_of(&evidence.base)?, &context.git.tree_of(&evidence.commit)?)?;
        let files: Vec<_> = changes
            .into_iter()
            .map(|it| if it.new.is_none() { format!("{} (deleted)", it.path) } else { it.path })
            .collect();
        let changes_product = changes_product(&*context.git, &evidence.base, &evidence.commit)?;
        self.launch(
            acquired,
            &prompt::for_manager(&self.briefing("manager")?, evidence, (&change, &files), changes_product),
        )
    }

    /// It gets the base with the worker's tests, and no branch that leads to the work.
    fn run_challenger(self) -> Result<AgentEnd> {
        let (Self { context, record, running, .. }, git, evidence) = (self, &self.context.git, self.evidence()?);
        let (acquired, given) = acquire::acquire_for_challenge(context, running.attempt.slot, evidence)?;
        let workspace = acquired.workspace.reopen();
        let tests = review::diff(context, evidence.base.clone(), given.clone(), sizes::DIFF)?;
        let mut end = self.launch(acquired, &prompt::for_challenger(&self.briefing("challenger")?, &tests))?;
        if end.end == AttemptEnd::Done {
            let written = workspace
                .capture(&git.tree_of(&given)?, &git.tree_of(&evidence.base)?)?
                .ok_or(RuntimeError::CheckoutDeleted)?;
            saving::move_withheld(&workspace, &written, |left_out| {
                end = AgentEnd { usage: end.usage, ..AgentEnd::bare(AttemptEnd::Failed, left_out.message) };
                Ok(())
            })?;
            if !written.withheld.is_empty() {
                return Ok(end);
            }
            let commit =
                git.snapshot(&NewCommit { tree: &written.tree, parents: &[given], message: "The challenger's tests" })?;
            git.set_ref(&format!("refs/devrag/challenge/{}", record.id), Some(&commit))?;
            end.tests = Some(commit);
        }
        Ok(end)
    }

    fn evidence(self) -> Result<&'a Evidence> {
        Ok(self.record.work.evidence.as_deref().ok_or(Refusal::Unjudged(self.record.id))?)
    }

    fn briefing(self, template: &str) -> Result<Briefing<'a>> {
        briefing::briefing(self.context, self.state, self.record.id, self.running, template)
    }

    fn launch(self, acquired: Acquired, prompt: &str) -> Result<AgentEnd> {
        launch(self.context, self.record.id, self.running, acquired, prompt, self.observers)
    }
}
