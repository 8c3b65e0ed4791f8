//! One repository's driver: a thread that gives the engine its inputs and carries out its effects.
//!
//! The thread exists only while there is a run, a merge or a recovery. It sleeps until the log changes, a message
//! comes, or the time that the engine named.

mod event_loop;
mod jobs;
mod notify;
mod shared;
mod spans;

use std::sync::{Arc, mpsc};

use devrag_agents::Live;
use devrag_engine::{Actor, Approval, Departure, Input, Reversal, State};
use devrag_process::files;
use devrag_proto::methods::{QueueEntry, RunStart, Summary, TestPurpose};
use devrag_proto::{Env, TaskId, Usage};

use self::event_loop::EventLoop;
use self::shared::{Message, Reply, Shared};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};
use crate::repository::Repository;
use crate::steps::{forge, gating, preflight, recovery};
use crate::summary;

#[derive(Clone, Default)]
pub struct Driver(Arc<Shared>);

impl Driver {
    /// The log has changed or closed, or a context has been cancelled.
    pub fn wake(&self) {
        self.0.wake();
    }

    /// Settles what the last daemon left unfinished. The engine does that as soon as it is asked anything.
    pub fn recover(&self, repo: &Arc<Repository>) -> Result<()> {
        let state = repo.journal.state();
        let was_busy = state.active_run().is_some() || state.queue().next().is_some();
        recovery::clear_leftovers(repo, was_busy)?;
        if was_busy { self.ask(repo, Message::Recover) } else { Ok(()) }
    }

    /// Returns the `seq` of the last event before the run. `keep_alive` is dropped when the run is over.
    pub fn start_run(&self, context: RepoContext, options: RunStart, keep_alive: Box<dyn Send>) -> Result<u64> {
        preflight::check_agents(&context, &options)?;
        context.base_tip()?;
        forge::connect(&context)?;
        gating::gates(&context, TestPurpose::Base, None)?;
        let (repo, context) = (Arc::clone(&context.repo), Box::new(context));
        self.ask(&repo, |reply| Message::StartRun { context, options, keep_alive, reply })
    }

    /// Returns once there is no run, and the last one's notifications have been delivered.
    pub fn wait_for_run(&self) {
        self.0.run_ended.wait_while(&mut self.0.view.lock(), |view| !view.runs.is_empty());
    }

    /// Also ends a run that is paused, so that the next starts afresh.
    pub fn stop_run(&self, repo: &Arc<Repository>) -> Result<()> {
        let mut view = self.0.view.lock();
        while !view.runs.is_empty() {
            view.runs.values().for_each(|run| run.cancel.cancel());
            self.wake();
            self.0.run_ended.wait(&mut view);
        }
        drop(view);
        self.ask(repo, Message::StopRun)
    }

    /// Returns once the task has left the merge queue; with `None` if it had only tests to freeze.
    pub fn approve(&self, context: RepoContext, actor: Actor, approval: Approval) -> Result<Option<Departure>> {
        self.enqueue(context, approval.id, Input::Approve { actor, approval: Box::new(approval) })
    }

    /// Returns once the inverse has left the merge queue.
    pub fn revert(&self, context: RepoContext, actor: Actor, reversal: Reversal) -> Result<Option<Departure>> {
        self.enqueue(context, reversal.id, Input::Revert { actor, reversal })
    }

    fn enqueue(&self, context: RepoContext, task: TaskId, input: Input) -> Result<Option<Departure>> {
        let (repo, context) = (Arc::clone(&context.repo), Box::new(context));
        self.ask(&repo, |reply| Message::Enqueue { context, task, input, reply })
    }

    /// The task's agent, if one is at work.
    pub fn live(&self, task: TaskId) -> Option<Arc<Live>> {
        self.0.view.lock().agents.get(&task).cloned()
    }

    /// `spent` is what the task's agent has used by now.
    pub fn are_dollars_spent(&self, state: &State, task: TaskId, spent: Usage) -> bool {
        self.0.view.lock().agenda.are_dollars_spent(state, Some((task, spent)))
    }

    /// The environment that the run was started with.
    pub fn run_env(&self) -> Option<Env> {
        self.0.view.lock().runs.values().next_back().map(|run| run.env.clone())
    }

    /// How things stand, with what each agent is doing, the queue, and the test runs.
    pub fn summary(&self, repo: &Repository) -> Summary {
        let state = repo.journal.state();
        let executor_wait = repo.runners.obstacle().map(|what| repo.secrets.mask(&what).into_owned());
        let (mut summary, view) = (summary::of(&state), self.0.view.lock());
        for activity in &mut summary.active {
            let (doing, usage) =
                view.agents.get(&activity.task).map(|live| live.progress.lock().clone()).unwrap_or_default();
            activity.doing = doing;
            activity.usage += usage;
        }
        let entry = |(task, _)| QueueEntry {
            task,
            title: state[task].spec.title.clone(),
            state: view.agenda.queue_state(task),
        };
        Summary { queue: state.queue().map(entry).collect(), tests: repo.tests.under_way(), executor_wait, ..summary }
    }

    fn ask<T>(&self, repo: &Arc<Repository>, message: impl FnOnce(Reply<T>) -> Message) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        if let Some(alarm) = self.0.post_or_start(message(reply)).map_err(files::failure(&repo.dir))? {
            let event_loop = EventLoop::new(Arc::clone(&self.0), Arc::clone(repo), alarm);
            std::thread::spawn(move || event_loop.run());
        }
        answer.recv().unwrap_or(Err(RuntimeError::Stopped))
    }
}
