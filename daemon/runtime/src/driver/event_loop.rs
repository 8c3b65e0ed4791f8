//! The loop: give the engine an input, store the events that it decides, and only then act on its agenda.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use devrag_engine::{Agenda, Departure, Input, Policy, Sponsor, State, Step, Tips, next};
use devrag_process::Alarm;
use devrag_proto::agent::News;
use devrag_proto::{Change, Error, Event, TaskId};

use super::jobs::Jobs;
use super::notify::Notifier;
use super::shared::{Message, Reply, Shared};
use super::spans::Spans;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError, panicked};
use crate::repository::{Repository, now};
use crate::steps::{gating, remote};

/// After a failed write, which mostly means a full disk.
const RETRY_SECS: u64 = 1;

pub struct EventLoop {
    shared: Arc<Shared>,
    repo: Arc<Repository>,
    alarm: Arc<Alarm>,
    agenda: Agenda,
    jobs: Jobs,
    spans: Spans,
    /// What the jobs of each sponsor run with.
    contexts: BTreeMap<Sponsor, RepoContext>,
    notifier: Option<Notifier>,
    approvers: BTreeMap<TaskId, Reply<Option<Departure>>>,
    recoveries: Vec<Reply<()>>,
    /// Outcomes stay here until what follows from them is stored.
    pending: VecDeque<Input>,
}

impl EventLoop {
    pub fn new(shared: Arc<Shared>, repo: Arc<Repository>, alarm: Arc<Alarm>) -> Self {
        Self {
            jobs: Jobs::new(Arc::clone(&shared), Arc::clone(&repo)),
            shared,
            repo,
            alarm,
            agenda: Agenda::default(),
            spans: Spans::default(),
            contexts: BTreeMap::new(),
            notifier: None,
            approvers: BTreeMap::new(),
            recoveries: Vec::new(),
            pending: VecDeque::new(),
        }
    }

    pub fn run(mut self) {
        let _span = tracing::info_span!("driver", dir = %self.repo.dir.display()).entered();
        loop {
            let (is_idle, wake_at) = match self.catching_panics(Self::catch_up) {
                Ok(()) => (self.agenda.is_idle(), self.agenda.wake_at()),
                Err(error) => (self.after_failure(error), Some(now().plus_secs(RETRY_SECS))),
            };
            if is_idle {
                self.recoveries.drain(..).for_each(|reply| _ = reply.send(Ok(())));
                if self.shared.retire_if_empty() {
                    return;
                }
            }
            self.alarm.wait(wake_at);
        }
    }

    /// Takes in all that has happened since the last time.
    fn catch_up(&mut self) -> Result<()> {
        self.contexts.values_mut().for_each(RepoContext::reload);
        for message in self.shared.take_messages() {
            self.receive(message);
        }
        if self.repo.journal.is_closed() {
            return Err(RuntimeError::Stopped);
        }
        if self.is_cancelled(|sponsor| sponsor == Sponsor::Run) {
            self.step(Some(Input::StopRun))?;
        }
        if self.is_cancelled(|sponsor| sponsor != Sponsor::Run) {
            self.step(Some(Input::Interrupt))?;
        }
        if self.pending.is_empty() {
            self.step(None)?;
        }
        while let Some(input) = self.pending.front().cloned() {
            self.step(Some(input))?;
            self.pending.pop_front();
        }
        Ok(())
    }

    /// A caller is told of a failed write at once, and may try again.
    fn receive(&mut self, message: Message) {
        match message {
            Message::News(id, News::Usage(usage), _) => self.pending.push_back(Input::Usage(id, usage)),
            Message::News(id, News::Called(call), time) => self.spans.add_call(id, call, time),
            Message::News(..) => {}
            Message::Outcome(id, outcome) => {
                self.jobs.finish(id);
                self.spans.finish_job(id, &outcome);
                self.pending.push_back(Input::Outcome(id, outcome));
            }
            Message::Recover(reply) => self.recoveries.push(reply),
            Message::StopRun(reply) => _ = reply.send(self.step(Some(Input::StopRun))),
            Message::StartRun { context, options, keep_alive, reply } => {
                let warnings = [remote::stale_base_warning(&context), gating::confinement_warning(&context)];
                let input = Input::StartRun { options, warnings: warnings.into_iter().flatten().collect() };
                let started = self.decide(Some(input), Some(&context)).map(|(step, state)| {
                    let is_start = |event: &&Event| matches!(event.change, Change::RunStarted { .. });
                    let seq = step.decision.events.iter().find(is_start).map_or(state.seq(), |event| event.seq);
                    self.spans.start_run(&context.env);
                    self.notifier = Some(Notifier::start(&self.shared, &context, seq, keep_alive));
                    self.contexts.insert(Sponsor::Run, *context);
                    self.act(step, &state);
                    seq - 1
                });
                _ = reply.send(started);
            }
            Message::Enqueue { context, task, input, reply } => {
                // So that an earlier approver of this task has its answer first.
                _ = self.step(None);
                match self.decide(Some(input), Some(&context)) {
                    Err(error) => _ = reply.send(Err(error)),
                    Ok((step, state)) => {
                        self.contexts.insert(Sponsor::Approver(task), *context);
                        self.approvers.insert(task, reply);
                        self.act(step, &state);
                        // The tests of a TDD task are frozen, and never enter the queue.
                        if state[task].delivery.queued().is_none() && state[task].delivery.merged().is_none() {
                            self.answer_approver(task, None);
                        }
                    }
                }
            }
        }
    }

    fn step(&mut self, input: Option<Input>) -> Result<()> {
        let (step, state) = self.decide(input, None)?;
        self.act(step, &state);
        Ok(())
    }

    /// Asks the engine, and stores its events. Returns the step, and the state that it has led to.
    fn decide(&self, input: Option<Input>, newcomer: Option<&RepoContext>) -> Result<(Step, State)> {
        let state = self.repo.journal.state();
        let (policy, tips) = self.look_around(&state, newcomer);
        // Most steps decide no event, and need not wait for the writer.
        let step = next(&state, &self.agenda, (&policy, &tips), input.clone(), now())?;
        if step.decision.events.is_empty() {
            return Ok((step, State::clone(&state)));
        }
        let (agenda, (sender, decided)) = (self.agenda.clone(), mpsc::channel());
        let rule = Box::new(move |state: &State, now| {
            let step = next(state, &agenda, (&policy, &tips), input, now)?;
            let decision = step.decision.clone();
            _ = sender.send(step);
            Ok(decision)
        });
        let stored = self.repo.journal.write(rule).map_err(RuntimeError::Journal)??;
        Ok((decided.recv().expect("the rule has run"), stored.state))
    }

    /// The settings are the run's, or else an approver's.
    fn look_around(&self, state: &State, newcomer: Option<&RepoContext>) -> (Policy, Tips) {
        let Some(context) = self.contexts.get(&Sponsor::Run).or(newcomer).or(self.contexts.values().next()) else {
            return Default::default();
        };
        let mut tips = Tips::new();
        let bases = [&context.base].into_iter().chain(newcomer.map(|newcomer| &newcomer.base));
        for branch in bases.chain(state.queue().map(|(_, entry)| &entry.base)) {
            tips.entry(branch.clone()).or_insert_with(|| context.tip_of(branch).map_err(Error::from));
        }
        (context.policy(), tips)
    }

    fn act(&mut self, step: Step, state: &State) {
        self.agenda = step.agenda;
        self.shared.view.lock().agenda = self.agenda.clone();
        self.spans.follow(&self.agenda, state);
        self.jobs.follow(&self.agenda, state, &self.contexts);
        for (task, departure) in step.departures {
            self.answer_approver(task, Some(departure));
        }
        if let (Some(notifier), Some(context)) = (&mut self.notifier, self.contexts.get(&Sponsor::Run)) {
            notifier.advance(state.seq(), &context.settings.run.notify_command);
        }
        if !self.agenda.has_run() && self.contexts.remove(&Sponsor::Run).is_some() {
            let end = state.run().and_then(|run| run.end.as_ref());
            tracing::info!(?end, "the run has ended");
            self.spans.end_run(state.run());
            self.notifier = None;
        }
        let is_in_use = |sponsor: &Sponsor| match sponsor {
            Sponsor::Approver(task) => {
                self.approvers.contains_key(task) || self.agenda.effects().any(|effect| effect.sponsor == *sponsor)
            }
            Sponsor::Run | Sponsor::Nobody => true,
        };
        self.contexts.retain(|sponsor, _| is_in_use(sponsor));
    }

    fn answer_approver(&mut self, task: TaskId, departure: Option<Departure>) {
        if let Some(reply) = self.approvers.remove(&task) {
            _ = reply.send(Ok(departure));
        }
    }

    fn is_cancelled(&self, whose: impl Fn(Sponsor) -> bool) -> bool {
        self.contexts.iter().any(|(sponsor, context)| whose(*sponsor) && context.cancel.is_cancelled())
    }

    /// A failed write is tried again, unless someone waits for the work to end. Then all of it is dropped as a crash
    /// would drop it, and is settled in the same way. Returns whether the thread has no more to do.
    fn after_failure(&mut self, error: RuntimeError) -> bool {
        let is_hopeless = self.repo.journal.is_closed() || !matches!(error, RuntimeError::Journal(_));
        let error = Error::from(error);
        tracing::warn!(error = %self.repo.secrets.mask(&error.message), "the engine's step is not stored");
        self.recoveries.drain(..).for_each(|reply| _ = reply.send(Err(RuntimeError::Journal(error.clone()))));
        if !is_hopeless && !self.is_cancelled(|_| true) {
            return false;
        }
        self.drop_all_work();
        let is_settled = !self.repo.journal.is_closed() && self.catching_panics(|this| this.step(None)).is_ok();
        self.notifier = None;
        if is_settled {
            return self.agenda.is_idle();
        }
        // That step may have started jobs before it panicked.
        self.drop_all_work();
        is_hopeless
    }

    fn drop_all_work(&mut self) {
        self.jobs.abandon();
        self.agenda = Agenda::default();
        self.shared.view.lock().agenda = Agenda::default();
        self.contexts.clear();
        self.pending.clear();
        self.approvers.clear();
        self.spans = Spans::default();
    }

    /// If this thread died, no other would be started, and every later request would wait for ever.
    fn catching_panics(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| Err(panicked(&panic)))
    }
}
