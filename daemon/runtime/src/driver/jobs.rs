//! From each of the engine's jobs to the step that does it, on a thread of its own.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use devrag_agents::Live;
use devrag_engine::{Agenda, Effect, Job, JobId, Outcome, Sponsor, State, Trouble};
use devrag_process::Cancel;
use devrag_proto::AttemptEnd;
use devrag_proto::methods::TestPurpose;

use super::shared::{Message, Shared};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError, panicked};
use crate::repository::Repository;
use crate::steps::forge::{self, publishing};
use crate::steps::gating::Failure;
use crate::steps::launch::Observers;
use crate::steps::{
    acquire, agent, branch, claim, executing, gating, gc, history, merging, recovery, remote, review, salvage, saving,
};

pub struct Jobs {
    shared: Arc<Shared>,
    repo: Arc<Repository>,
    running: HashMap<JobId, (Cancel, JoinHandle<()>)>,
    /// The engine numbers its jobs in order, so any up to this one have been started.
    last_started: Option<JobId>,
}

impl Jobs {
    pub fn new(shared: Arc<Shared>, repo: Arc<Repository>) -> Self {
        Self { shared, repo, running: HashMap::new(), last_started: None }
    }

    /// Starts what is missing, and cancels what is no longer wanted.
    pub fn follow(&mut self, agenda: &Agenda, state: &State, contexts: &BTreeMap<Sponsor, RepoContext>) {
        for effect in agenda.effects() {
            if Some(effect.id) > self.last_started {
                self.start(effect, state.clone(), contexts.get(&effect.sponsor));
            }
            if let Some((cancel, _)) = self.running.get(&effect.id).filter(|_| !effect.is_wanted) {
                cancel.cancel();
            }
        }
    }

    pub fn finish(&mut self, id: JobId) {
        self.running.remove(&id);
    }

    /// Ends all jobs, and drops their outcomes.
    pub fn abandon(&mut self) {
        self.running.values().for_each(|(cancel, _)| cancel.cancel());
        self.running.drain().for_each(|(_, (_, thread))| _ = thread.join());
        self.shared.drop_messages_of_jobs();
        self.last_started = None;
    }

    fn start(&mut self, effect: &Effect, state: State, context: Option<&RepoContext>) {
        let (id, job, cancel) = (effect.id, effect.job.clone(), Cancel::default());
        let context = context.map(|context| RepoContext { cancel: cancel.clone(), ..context.clone() });
        let (shared, repo) = (Arc::clone(&self.shared), Arc::clone(&self.repo));
        let span = tracing::info_span!("job", task = job.task().map(tracing::field::display));
        let thread = thread::spawn(move || {
            let work = || match (&job, &context) {
                (Job::Settle { branch, candidate, .. }, _) => {
                    Ok(Outcome::Settled(recovery::settle(&repo.plain_git()?, branch, candidate)?))
                }
                (job, Some(context)) => perform(context, &state, (id, job), &shared),
                (_, None) => Err(RuntimeError::Stopped),
            };
            let outcome =
                span.in_scope(|| catch_unwind(AssertUnwindSafe(work))).unwrap_or_else(|panic| Err(panicked(&panic)));
            let outcome =
                outcome.unwrap_or_else(|error| Outcome::Trouble(Trouble { owner: error.owner(), error: error.into() }));
            shared.post(Message::Outcome(id, Box::new(outcome)));
        });
        self.running.insert(id, (cancel, thread));
        self.last_started = Some(id);
    }
}

/// `state` is that in which the engine asked for the job.
fn perform(context: &RepoContext, state: &State, (id, job): (JobId, &Job), shared: &Shared) -> Result<Outcome> {
    Ok(match job {
        Job::Prepare { workers } => {
            salvage::prepare_slots(context, *workers)?;
            claim::remove_stale_claims(context);
            executing::clear_leftovers(context)?;
            branch::tidy_merged(context, state)?;
            gc::collect_if_due(context);
            Outcome::Done
        }
        Job::CheckBase { commit } => Outcome::Objection(gating::test_base(context, commit)?),
        Job::CheckFoundations { task, .. } => Outcome::Objection(history::lost_foundation(context, state, *task)?),
        Job::Agent { task, .. } => {
            let (live, on_news) =
                (Arc::new(Live::default()), |news| shared.post(Message::News(id, news, SystemTime::now())));
            shared.view.lock().agents.insert(*task, Arc::clone(&live));
            let end = agent::run(context, state, *task, &Observers { live: &live, on_news: &on_news });
            shared.view.lock().agents.remove(task);
            Outcome::AgentEnded(end?)
        }
        Job::Save { task, slot, end, .. } => saving::save_slot(context, *slot, *task, end.end == AttemptEnd::Done)?,
        Job::Resume { task, slot, base, .. } => {
            acquire::acquire_for_work(context, *slot, &state[*task], base)?;
            saving::save_slot(context, *slot, *task, true)?
        }
        Job::Discard { slot, commit } => {
            acquire::free_after_review(context, *slot, commit)?;
            Outcome::Done
        }
        Job::Judge { task, .. } => {
            let (evidence, red_base) = review::judge_for_run(context, &state[*task])?;
            Outcome::Judged { evidence, red_base }
        }

        Job::Build { task, parent } => Outcome::Built(merging::build(context, &state[*task], parent)?),
        Job::Test { task, commit, since, with_retries } => {
            let mut settings = gating::gates(context, TestPurpose::Queue, Some(*task))?;
            settings.with_retries = *with_retries;
            let failure = context.repo.tests.test_candidate(&settings, commit, since)?;
            Outcome::Tested { failure, verified: settings.suite.is_some() }
        }
        Job::Blame { base, commit, .. } => Outcome::Objection(gating::shared_failure(
            context,
            base,
            &Failure { commit, since: base, was_quick: false },
        )?),
        Job::Land { branch, from, to, tasks } => {
            let records: Vec<_> = tasks.iter().map(|task| &state[*task]).collect();
            Outcome::Settled(merging::move_base(context, branch, from, to, &records)?)
        }
        Job::Settle { .. } => unreachable!("recovery has no context"),
        Job::Tidy { task, tip } => {
            if let Err(error) = branch::tidy(context, &state[*task], tip) {
                tracing::info!(%error, "its branch and worktree stay");
            }
            gc::collect_if_due(context);
            Outcome::Done
        }
        Job::Push { .. } => {
            if let Some(owed) = state.unpushed() {
                remote::push_owed(context, owed)?;
            }
            Outcome::Done
        }
        Job::Publish { task, head, work, verified, .. } => {
            Outcome::Published(publishing::publish(context, &state[*task], [head, work], *verified)?)
        }
        Job::Sync { .. } => Outcome::Synced { has_news: !forge::sync(context)?.is_empty() },
    })
}
