//! Which step goes to which slot, and when the run is over. With one worker the order depends on the log alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use devrag_engine::{Action, Actor, Command, Facet, Record, State};
use devrag_proto::methods::RunStart;
use devrag_proto::{ErrorKind, Result, Run, RunEnd, Status, TaskId, Time};

use super::attempt::{Shift, Sign};
use super::{Board, review};
use crate::workflow::Site;

/// How soon an answer, an approval or a new task is picked up.
const TICK: Duration = Duration::from_millis(50);
/// How often a merge that has to wait is tried again.
const MERGE_RETRY: Duration = Duration::from_secs(60);
const BREAKER_TRIPS_AT: usize = 3;

type News = (u32, Result<Sign>);

struct Scheduler<'a> {
    site: Site,
    params: &'a RunStart,
    board: Board,
    workers: u32,
    busy: BTreeMap<u32, TaskId>,
    /// Tasks whose work this run has paid for. Their review is not new work.
    begun: HashSet<TaskId>,
    merges_tried: HashMap<TaskId, Instant>,
    /// The tasks of the latest workers, and of the latest managers, that all broke down without doing any work.
    breakdowns: [Vec<TaskId>; 2],
    /// The tasks that needed a human when last looked at.
    asking: HashSet<TaskId>,
    /// Once set, nothing new is started.
    end: Option<RunEnd>,
    started: Instant,
    active_before: Duration,
}

pub fn run(site: Site, params: &RunStart, workers: u32, board: Board) -> RunEnd {
    let state = site.project.state();
    let mut scheduler = Scheduler {
        asking: asking(&state),
        active_before: Duration::from_millis(state.run().map_or(0, |run| run.active_millis)),
        site,
        params,
        board,
        workers,
        busy: BTreeMap::new(),
        begun: HashSet::new(),
        merges_tried: HashMap::new(),
        breakdowns: Default::default(),
        end: None,
        started: Instant::now(),
    };
    match scheduler.tidy_up() {
        Ok(()) => scheduler.work(),
        Err(error) => RunEnd::Failed { error },
    }
}

impl Scheduler<'_> {
    /// Saves the work that a crash left in checkouts, removes the surplus ones, and pushes what is owed.
    fn tidy_up(&self) -> Result<()> {
        self.site.salvage_all()?;
        for slot in self.site.used_slots().into_iter().filter(|slot| *slot > self.workers) {
            self.site.slot(slot).checkout.discard()?;
        }
        self.site.remove_stale_claims();
        self.site.project.bench.prune_results(&self.site.gates()?);
        self.site.push()
    }

    fn work(&mut self) -> RunEnd {
        let (sender, news) = mpsc::channel();
        loop {
            let state = self.site.project.state();
            let now_asking = asking(&state);
            if self.params.pause_on_needs_human && !now_asking.is_subset(&self.asking) {
                self.end.get_or_insert(RunEnd::Asked);
            }
            self.asking = now_asking;
            let stopped = self.site.cancel.is_cancelled();
            if self.end.is_none() && !stopped {
                self.fill(&state, &sender);
            }
            if self.busy.is_empty()
                && let Some(end) =
                    self.end.take().or(stopped.then_some(RunEnd::Stopped)).or_else(|| self.why_idle(&state))
            {
                return self.conclude(end);
            }
            if let Ok((slot, sign)) = news.recv_timeout(TICK) {
                self.take_in(slot, sign);
            }
        }
    }

    fn fill(&mut self, state: &State, news: &Sender<News>) {
        while let Some(slot) = (1..=self.workers).find(|slot| !self.busy.contains_key(slot)) {
            let (limited, spent) = (limited_until(state).is_some(), self.spent(state).is_some());
            let affordable = |it: &&Record| !self.needs_agent(it) || !limited && (!spent || self.is_under_way(it));
            let Some(record) = self.candidates(state).find(affordable).cloned() else { return };
            // A file that is broken in mid-run leaves the last good settings in force.
            if let Ok(site) =
                Site::new(self.site.project.clone(), &self.site.git, self.site.env.clone(), self.site.cancel.clone())
            {
                self.site = Site { mends_base: self.site.mends_base, trace: self.site.trace.clone(), ..site };
            }
            self.busy.insert(slot, record.id);
            self.begun.insert(record.id);
            let name = if record.status == Status::Todo { "attempt" } else { "review" };
            let traced = self
                .site
                .trace
                .span(name)
                .with("task", record.id)
                .with("slot", slot)
                .with("attempt", record.failures + 1);
            let shift = Shift {
                site: Site { trace: traced.children(), ..self.site.clone() },
                slot,
                board: self.board.clone(),
                needs_cost: self.params.budget_usd.is_some(),
            };
            let (news, span) = (news.clone(), tracing::info_span!("attempt", task = %record.id, slot));
            thread::spawn(move || {
                let step = || if record.status == Status::Todo { shift.work(&record) } else { shift.review(&record) };
                let sign = span.in_scope(|| catch_unwind(AssertUnwindSafe(step)));
                drop(traced);
                news.send((slot, sign.unwrap_or_else(|panic| Err(crate::panicked(&panic)))))
            });
        }
    }

    /// Finishing comes before starting.
    fn candidates<'s>(&self, state: &'s State) -> impl Iterator<Item = &'s Record> {
        let submitted = state.having(&Facet::Status(Status::Review)).filter(|record| record.branch.is_some());
        let approved = state.having(&Facet::Status(Status::Devreview)).filter(|record| record.approved.is_some());
        let is_due = |record: &&Record| {
            let tried = self.merges_tried.get(&record.id).is_some_and(|at| at.elapsed() < MERGE_RETRY);
            record.merging.is_none() && !(record.waiting && tried)
        };
        // After a breakdown another task goes first, which tells a broken agent from a task that breaks it.
        let ready = |suspect: bool| {
            let free = state.having(&Facet::Ready).filter(|record| record.assigned_to.is_none());
            free.filter(move |record| self.breakdowns[0].contains(&record.id) == suspect)
        };
        let ready = ready(false).chain(ready(true));
        submitted.chain(approved).filter(is_due).chain(ready).filter(|it| !self.busy.values().any(|id| *id == it.id))
    }

    fn needs_agent(&self, record: &Record) -> bool {
        record.status == Status::Todo || review::needs_manager(&self.site.config, record)
    }

    fn is_under_way(&self, record: &Record) -> bool {
        record.status != Status::Todo && self.begun.contains(&record.id)
    }

    /// The budget that is used up, if one is.
    fn spent(&self, state: &State) -> Option<String> {
        let (Run { usage, attempts, .. }, params) = (state.run()?, self.params);
        let working = self.busy.values().filter(|id| {
            let record = &state[**id];
            record.status == Status::Todo || record.attempt.is_some() && record.status == Status::InProgress
        });
        let (attempts, time) = (attempts + working.count() as u32, self.active_before + self.started.elapsed());
        let dollars =
            params.budget_usd.filter(|budget| usage.cost_usd.unwrap_or(0.0) >= *budget).map(|it| format!("${it}"));
        let attempts = params.budget_attempts.filter(|budget| attempts >= *budget).map(|it| format!("{it} attempts"));
        let time = params.budget_secs.filter(|budget| time.as_secs() >= u64::from(*budget)).map(|it| format!("{it} s"));
        dollars.or(attempts).or(time).map(|budget| format!("its budget of {budget} is spent"))
    }

    /// With no slot busy. `None` where it should sleep until a usage limit resets.
    fn why_idle(&self, state: &State) -> Option<RunEnd> {
        if self.candidates(state).next().is_none() {
            return Some(RunEnd::Finished);
        }
        let limit = || limited_until(state).filter(|_| self.params.no_wait);
        let reason = self.spent(state).or_else(|| {
            Some(format!("the agent is at its usage limit until {}; `devrag stop` forgets that", limit()?))
        });
        reason.map(|reason| RunEnd::Paused { reason })
    }

    fn take_in(&mut self, slot: u32, sign: Result<Sign>) {
        let Some(id) = self.busy.remove(&slot) else { return };
        if self.site.project.state()[id].waiting {
            self.merges_tried.insert(id, Instant::now());
        } else if self.busy.is_empty() && self.site.project.state().count(&Facet::Ready) == 0 {
            // The run may be about to end, so the merges that have waited get a last try.
            self.merges_tried.clear();
        }
        let end = match sign {
            Ok(Sign::None) => return,
            Ok(Sign::Alive { manager }) if self.end.is_none() => return self.breakdowns[usize::from(manager)].clear(),
            Ok(Sign::Alive { .. }) => return,
            Ok(Sign::BrokeDown { manager, output }) => {
                let streak = &mut self.breakdowns[usize::from(manager)];
                streak.push(id);
                if streak.len() < BREAKER_TRIPS_AT {
                    return;
                }
                let (count, key) = (streak.len(), if manager { "agent.manager" } else { "agent.worker" });
                let message = format!("{count} agents in a row failed without doing any work. Last, {output}");
                let hint = format!("mend {key} or its login; `devrag logs {id}` has all that it printed");
                RunEnd::Failed { error: ErrorKind::CircuitBreakerError.because(message).hint(hint) }
            }
            Ok(Sign::Halt(reason)) => RunEnd::Halted { reason },
            // Someone else moved the task first, or the run is being stopped.
            Err(error) if is_overtaken(error.kind) || self.site.cancel.is_cancelled() => return,
            Err(error) => RunEnd::Failed { error },
        };
        if self.end.as_ref().is_none_or(|end| *end == RunEnd::Asked) {
            self.end = Some(end);
        }
    }

    fn conclude(&mut self, end: RunEnd) -> RunEnd {
        if matches!(&end, RunEnd::Failed { error } if error.kind == ErrorKind::CircuitBreakerError) {
            for id in self.breakdowns[0].drain(..) {
                _ = self.site.project.write(&Actor::daemon(), Command::On(id, Action::RefundAttempt));
            }
        }
        end
    }
}

fn is_overtaken(kind: ErrorKind) -> bool {
    use ErrorKind::{ClaimConflictError, InvalidTransitionError, LeaseLostError, TaskBusyError, TaskNotReadyError};
    matches!(kind, LeaseLostError | ClaimConflictError | TaskNotReadyError | TaskBusyError | InvalidTransitionError)
}

fn limited_until(state: &State) -> Option<Time> {
    state.run()?.limited_until.filter(|until| *until > SystemTime::now().into())
}

fn asking(state: &State) -> HashSet<TaskId> {
    state.having(&Facet::Status(Status::Devreview)).map(|record| record.id).collect()
}
