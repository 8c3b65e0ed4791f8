//! Hands out the numbers of the gates' checkouts, so that each has one user and only so many are busy.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use devrag_jobs::JobError;
use devrag_process::Cancel;
use devrag_proto::methods::TestRun;
use parking_lot::{Condvar, Mutex};

use crate::Result;

const CANCEL_CHECK: Duration = Duration::from_millis(100);

/// The busy numbers, each with what it is busy with.
#[derive(Debug, Default)]
pub(crate) struct Pool {
    busy: Mutex<BTreeMap<usize, (String, TestRun)>>,
    freed: Condvar,
}

pub(crate) struct Seat<'a> {
    pool: &'a Pool,
    pub number: usize,
}

impl Pool {
    pub fn under_way(&self) -> Vec<TestRun> {
        self.busy.lock().values().map(|(_, shown)| shown.clone()).collect()
    }

    /// The lowest free number, whose caches are warmest. Waits for whoever does the same `job`, so that its result
    /// can be reused.
    pub fn take(&self, size: usize, job: &str, shown: TestRun, cancel: &Cancel) -> Result<Seat<'_>> {
        let mut busy = self.busy.lock();
        while !cancel.is_cancelled() {
            let free = (1..=size).find(|number| !busy.contains_key(number));
            if let Some(number) = free.filter(|_| busy.values().all(|(other, _)| other != job)) {
                busy.insert(number, (job.to_owned(), TestRun { started_at: SystemTime::now().into(), ..shown }));
                return Ok(Seat { pool: self, number });
            }
            self.freed.wait_for(&mut busy, CANCEL_CHECK);
        }
        Err(JobError::Cancelled)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.pool.busy.lock().remove(&self.number);
        self.pool.freed.notify_all();
    }
}
