//! What is checked before an agent is paid.

use devrag_engine::Facet;
use devrag_proto::agent::Peer;
use devrag_proto::methods::RunStart;
use devrag_proto::{CommitId, Phase, Role, TaskId, limits};

use super::hooks;
use super::message::Headline;
use super::refusals::HookProbe;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// What is known to be wrong is refused before any money is spent.
pub fn check_agents(context: &RepoContext, options: &RunStart) -> Result<()> {
    if options.workers.is_some_and(|workers| workers.get() > limits::WORKERS) {
        return Err(RuntimeError::TooManyWorkers);
    }
    if options.budget_usd.is_some_and(|budget| budget < 0.0) {
        return Err(RuntimeError::NegativeBudget);
    }
    let settings = &context.settings.run;
    let mut agents =
        if options.plans_only { vec![(Phase::Plan, settings.agent_for(Phase::Plan)?.1)] } else { settings.agents()? };
    agents.retain(|(phase, _)| {
        *phase != Phase::Plan || options.plans_only || context.state().count(&Facet::AwaitsPlanner) > 0
    });
    let agents = agents.into_iter().map(|(phase, spec)| (phase.agent(), spec));
    for (role, spec) in agents.chain(settings.fallback.as_ref().map(|fallback| ("fallback", &fallback.worker))) {
        let agent = spec.agent();
        if !context.settings.runs_agents_elsewhere() {
            agent.check_installed(&context.env).map_err(|error| RuntimeError::AgentMissing(role, error))?;
        }
        if options.budget_usd.is_some() && agent.abilities().lacks_dollars {
            return Err(match spec.peer() {
                Some(Peer::Model(_, model)) => RuntimeError::NoPrices(model),
                _ => RuntimeError::NoDollars(spec.name.clone()),
            });
        }
    }
    Ok(())
}

/// What no agent can fix is found before one is paid.
pub(super) fn ensure_work_can_be_committed(context: &RepoContext, id: TaskId, base: &CommitId) -> Result<()> {
    // By now it has its branch.
    let record = context.record(id)?;
    let git = hooks::git_for_task(context, &record, Role::Worker).with_cancel(context.cancel.clone());
    git.check_committer()?;
    HookProbe { context, git: &git, headline: Headline::of(&record), base }.ensure_message_passes()
}
