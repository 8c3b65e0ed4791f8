//! One repository's runners. A job takes whichever is ready first: one that another job gives back, or a new one.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use devrag_jobs::{JobError, Result};
use devrag_process::Cancel;
use parking_lot::{Condvar, Mutex};

use super::runner::Runner;
use super::start::{RunnerStarter, Start};
use crate::protocol::Purpose;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
const TENDING_INTERVAL: Duration = Duration::from_secs(1);

/// Runners are alike if they have the same purpose, and were started in the same way.
type Kind = (Purpose, String);

#[derive(Clone, Default)]
pub struct Runners(Arc<(Mutex<Pool>, Condvar)>);

#[derive(Default)]
struct Pool {
    groups: HashMap<Kind, Group>,
    /// Those that threads of their own are closing.
    closing: usize,
    is_tended: bool,
    /// During a run: whether a runner has started in it.
    has_worked: Option<bool>,
}

#[derive(Default)]
struct Group {
    /// Each with when it is to be closed.
    idle: Vec<(Runner, Instant)>,
    busy: usize,
    waiting: usize,
    starts: Vec<Arc<Start>>,
    /// Of starts, for those who wait.
    failures: Vec<JobError>,
}

impl Group {
    fn is_starved(&self) -> bool {
        self.waiting > 0 && self.busy == 0 && self.starts.iter().any(|start| start.is_crowded())
    }
}

/// Dropping it gives the runner back, or closes it if its job did not end in order.
pub struct Lease {
    runner: Option<Runner>,
    runners: Runners,
    kind: Kind,
    idle_time: Duration,
}

impl Runners {
    pub(super) fn take(&self, starter: &RunnerStarter, purpose: Purpose, cancel: &Cancel) -> Result<Lease> {
        let kind = (purpose, format!("{} {:?}", starter.destination(), starter.settings.silence));
        let (mut pool, changed) = (self.0.0.lock(), &self.0.1);
        pool.groups.entry(kind.clone()).or_default().waiting += 1;
        let taken = loop {
            let is_patient = pool.has_worked == Some(true);
            let group = pool.group(&kind);
            if cancel.is_cancelled() {
                break Err(JobError::Cancelled);
            } else if let Some((runner, _)) = group.idle.pop() {
                if runner.is_alive() {
                    group.busy += 1;
                    break Ok(runner);
                }
                self.close(&mut pool, runner);
            } else if let Some(failure) = group.failures.pop() {
                break Err(failure);
            } else if group.starts.len() < group.waiting {
                group.starts.push(self.start(starter.clone(), kind.clone(), is_patient));
                self.tend(&mut pool);
            } else {
                changed.wait_for(&mut pool, CHECK_INTERVAL);
            }
        };
        let group = pool.group(&kind);
        group.waiting -= 1;
        group.failures.truncate(group.waiting);
        Ok(Lease { runner: Some(taken?), runners: self.clone(), kind, idle_time: starter.settings.idle_time })
    }

    fn start(&self, starter: RunnerStarter, kind: Kind, is_patient: bool) -> Arc<Start> {
        let start = Arc::new(Start::default());
        let (runners, own) = (self.clone(), Arc::clone(&start));
        thread::spawn(move || {
            let started = starter.start(kind.0, &own, is_patient);
            let mut pool = runners.0.0.lock();
            let is_any_busy = pool.groups.values().any(|group| group.busy > 0);
            pool.has_worked = pool.has_worked.map(|has_worked| has_worked || started.is_ok());
            let group = pool.group(&kind);
            group.starts.retain(|start| !Arc::ptr_eq(start, &own));
            match started {
                Ok(runner) if own.cancel.is_cancelled() => runners.close(&mut pool, runner),
                Ok(runner) => group.idle.push((runner, Instant::now() + starter.settings.idle_time)),
                Err(JobError::Cancelled) => {}
                // The cluster is full, and some of that is our own doing.
                Err(_) if is_any_busy && own.is_crowded() => {}
                Err(failure) if group.failures.len() < group.waiting => group.failures.push(failure),
                Err(_) => {}
            }
            runners.0.1.notify_all();
        });
        start
    }

    fn close(&self, pool: &mut Pool, runner: Runner) {
        pool.closing += 1;
        let runners = self.clone();
        thread::spawn(move || {
            drop(runner);
            runners.0.0.lock().closing -= 1;
            runners.0.1.notify_all();
        });
    }

    /// For as long as there are any: closes the idle that are due or in the way, and ends starts that nobody waits for.
    fn tend(&self, pool: &mut Pool) {
        if std::mem::replace(&mut pool.is_tended, true) {
            return;
        }
        let runners = self.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(TENDING_INTERVAL);
                let mut pool = runners.0.0.lock();
                let (is_in_the_way, mut due) = (pool.groups.values().any(Group::is_starved), Vec::new());
                for group in pool.groups.values_mut() {
                    due.extend(group.idle.extract_if(.., |(_, until)| is_in_the_way || *until <= Instant::now()));
                    let surplus = group.starts.iter().skip(group.waiting);
                    surplus.filter(|start| start.obstacle.lock().is_some()).for_each(|start| start.cancel.cancel());
                }
                due.into_iter().for_each(|(runner, _)| runners.close(&mut pool, runner));
                if pool.groups.values().all(|group| group.idle.len() + group.starts.len() + group.busy == 0) {
                    pool.is_tended = false;
                    return;
                }
            }
        });
    }

    pub fn begin_run(&self) {
        self.0.0.lock().has_worked = Some(false);
    }

    pub fn end_run(&self) {
        self.0.0.lock().has_worked = None;
        self.close_idle();
    }

    /// Returns once the runners that nobody uses or waits for are gone.
    pub fn close_idle(&self) {
        let mut pool = self.0.0.lock();
        let mut idle = Vec::new();
        for group in pool.groups.values_mut().filter(|group| group.waiting == 0) {
            idle.append(&mut group.idle);
            group.starts.iter().for_each(|start| start.cancel.cancel());
        }
        idle.into_iter().for_each(|(runner, _)| self.close(&mut pool, runner));
        self.0.1.wait_while(&mut pool, |pool| {
            let mut starts = pool.groups.values().flat_map(|group| &group.starts);
            pool.closing > 0 || starts.any(|start| start.cancel.is_cancelled())
        });
    }

    /// What keeps a job from getting its runner, if anything does.
    pub fn obstacle(&self) -> Option<String> {
        let pool = self.0.0.lock();
        let mut starts = pool.groups.values().filter(|group| group.waiting > 0).flat_map(|group| &group.starts);
        starts.find_map(|start| Some(start.obstacle.lock().clone()?.what.trim().to_owned()))
    }
}

impl Pool {
    fn group(&mut self, kind: &Kind) -> &mut Group {
        self.groups.get_mut(kind).expect("no group is ever removed")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(runner) = self.runner.take() else { return };
        let mut pool = self.runners.0.0.lock();
        // Agents would otherwise hand a full cluster on among themselves, and no test would ever run.
        let is_in_the_way = pool.groups.iter().any(|(kind, group)| *kind != self.kind && group.is_starved());
        let group = pool.group(&self.kind);
        group.busy -= 1;
        if runner.is_sound && !is_in_the_way {
            group.idle.push((runner, Instant::now() + self.idle_time));
            self.runners.0.1.notify_all();
        } else {
            self.runners.close(&mut pool, runner);
        }
    }
}

impl Deref for Lease {
    type Target = Runner;

    fn deref(&self) -> &Runner {
        self.runner.as_ref().expect("only a drop takes it")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Runner {
        self.runner.as_mut().expect("only a drop takes it")
    }
}
