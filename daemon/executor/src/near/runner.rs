//! The connection to one runner. After anything unforeseen it is closed, so a job that was given up has no way back.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use devrag_jobs::{JobError, Result};
use devrag_process::{Attached, Cancel, Excerpt};
use devrag_proto::{CommitId, Error, ErrorKind};

use super::stderr::StderrTail;
use crate::channel::{Channel, Gone, Sender, TICK};
use crate::kubernetes::Pod;
use crate::protocol::{Failure, Order, Reply};

/// After a stop it must end its processes and send their files. One that is silent gets less.
const STOP_TIME: Duration = Duration::from_secs(120);
const SILENT_STOP_TIME: Duration = Duration::from_secs(6);
/// The runner keeps a job's own deadlines. This is added to those, for a runner that does not.
const SLACK: Duration = Duration::from_secs(900);
const CLOSE_TIME: Duration = Duration::from_secs(2);

/// What carries the streams.
pub struct Transport {
    pub process: Attached,
    pub stderr: Arc<StderrTail>,
    pub pod: Option<Pod>,
}

pub struct Runner {
    channel: Option<Channel<Reply>>,
    transport: Transport,
    /// What it said of itself.
    pub description: String,
    /// By submodule: the objects that it is known to have.
    pub known: HashSet<(Vec<PathBuf>, CommitId)>,
    pub has_tags: bool,
    /// No job is under way, and none has gone wrong.
    pub is_sound: bool,
    deadline: Instant,
    is_stopping: bool,
}

impl Runner {
    pub fn new(channel: Channel<Reply>, transport: Transport) -> Self {
        Self {
            channel: Some(channel),
            transport,
            description: String::new(),
            known: HashSet::new(),
            has_tags: false,
            is_sound: true,
            deadline: Instant::now(),
            is_stopping: false,
        }
    }

    fn channel(&self) -> &Channel<Reply> {
        self.channel.as_ref().expect("only a drop takes it")
    }

    pub fn sender(&self) -> Sender {
        self.channel().sender.clone()
    }

    /// For one that has been idle.
    pub fn is_alive(&self) -> bool {
        matches!(self.channel().receive(Duration::ZERO), Ok(None))
    }

    /// `time` is the most that the job itself may take.
    pub fn begin(&mut self, order: &Order, time: Duration) -> Result<()> {
        (self.is_sound, self.is_stopping, self.deadline) = (false, false, Instant::now() + time + SLACK);
        self.send(order)
    }

    pub fn send(&self, order: &Order) -> Result<()> {
        self.channel().sender.send(order).map_err(|gone| self.lost(gone))
    }

    pub fn stop(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_stopping, true) {
            return Ok(());
        }
        self.deadline = self.deadline.min(Instant::now() + STOP_TIME);
        self.send(&Order::Stop)
    }

    pub fn was_stopped(&self) -> bool {
        self.is_stopping
    }

    /// Returns after a moment, with `None` if nothing has come.
    pub fn next(&mut self, cancel: &Cancel) -> Result<Option<Reply>> {
        if cancel.is_cancelled() {
            self.stop()?;
        }
        if Instant::now() > self.deadline {
            return Err(self.lost(Gone("it has not ended its job in time".to_owned())));
        }
        let failure = match self.channel().receive(TICK).map_err(|gone| self.lost(gone))? {
            Some(Reply::Failed(failure)) => failure,
            None if self.is_stopping => {
                let heard = self.channel().sender.ensure_heard_within(SILENT_STOP_TIME);
                return heard.map(|()| None).map_err(|gone| self.lost(gone));
            }
            reply => return Ok(reply),
        };
        let clipped = |text: &str| Excerpt::of(text.as_bytes()).to_string();
        let error = match failure {
            Failure::Broken(why) => return Err(self.lost(Gone(clipped(&why)))),
            Failure::Cancelled if !self.is_stopping => return Err(self.left()),
            Failure::Cancelled => JobError::Cancelled,
            Failure::Setup(why) => JobError::Setup(clipped(&why)),
            Failure::OutOfMemory(what) => JobError::OutOfMemory(clipped(&what)),
            Failure::Unusable(Error { message, hint, .. }) => JobError::Unusable(Error {
                hint: hint.map(|hint| clipped(&hint)),
                ..ErrorKind::ExecutorError.because(format!("on the executor, {}", clipped(&message)))
            }),
        };
        self.is_sound = true;
        Err(error)
    }

    /// For an order with one reply, which `expected` picks out.
    pub fn finish<T>(&mut self, cancel: &Cancel, expected: impl FnOnce(Reply) -> Option<T>) -> Result<T> {
        loop {
            if let Some(reply) = self.next(cancel)? {
                let value = expected(reply).ok_or_else(|| self.out_of_turn())?;
                self.is_sound = true;
                return Ok(value);
            }
        }
    }

    pub fn out_of_turn(&self) -> JobError {
        self.lost(Gone("it has sent a message out of turn".to_owned()))
    }

    /// It has ended a job by itself, as in a pod that is told to go.
    pub fn left(&self) -> JobError {
        self.lost(Gone("it is shutting down".to_owned()))
    }

    pub fn lost(&self, Gone(why): Gone) -> JobError {
        if let Some(fate) = self.transport.pod.as_ref().and_then(Pod::fate) {
            return fate;
        }
        let words = self.transport.stderr.text();
        JobError::Lost(if words.is_empty() { why } else { format!("{why}:\n{words}") })
    }
}

/// The end of its input makes it exit, and with it `ssh` or `srun`, which a kill would keep from tidying up.
impl Drop for Runner {
    fn drop(&mut self) {
        if let Some(channel) = self.channel.take() {
            channel.close(Duration::ZERO);
        }
        self.transport.process.await_exit(CLOSE_TIME);
    }
}
