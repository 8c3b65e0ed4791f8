//! What the driver's thread shares with callers and jobs: messages to it, and a view of what is under way.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::SystemTime;

use devrag_agents::Live;
use devrag_engine::{Agenda, Departure, Input, JobId, Outcome};
use devrag_process::{Alarm, Cancel};
use devrag_proto::agent::News;
use devrag_proto::methods::RunStart;
use devrag_proto::{Env, TaskId};
use parking_lot::{Condvar, Mutex};

use crate::context::RepoContext;
use crate::error::Result;

pub type Reply<T> = Sender<Result<T>>;

pub enum Message {
    Recover(Reply<()>),
    StartRun {
        context: Box<RepoContext>,
        options: RunStart,
        keep_alive: Box<dyn Send>,
        reply: Reply<u64>,
    },
    StopRun(Reply<()>),
    /// An approval or a revert of `task`, whose caller waits until it has left the queue.
    Enqueue {
        context: Box<RepoContext>,
        task: TaskId,
        input: Input,
        reply: Reply<Option<Departure>>,
    },
    News(JobId, News, SystemTime),
    Outcome(JobId, Box<Outcome>),
}

/// Neither lock is held during a write, a Git command or a spawn. `view` comes before `mailbox`.
#[derive(Default)]
pub struct Shared {
    mailbox: Mutex<Mailbox>,
    pub view: Mutex<View>,
    pub run_ended: Condvar,
}

#[derive(Default)]
struct Mailbox {
    messages: Vec<Message>,
    /// There is one while the thread runs.
    alarm: Option<Arc<Alarm>>,
}

#[derive(Default)]
pub struct View {
    pub agenda: Agenda,
    pub agents: HashMap<TaskId, Arc<Live>>,
    /// By the `seq` of their start. One that has ended stays until its last notification is delivered.
    pub runs: BTreeMap<u64, RunHandle>,
}

pub struct RunHandle {
    pub env: Env,
    pub cancel: Cancel,
}

impl Shared {
    pub fn wake(&self) {
        if let Some(alarm) = &self.mailbox.lock().alarm {
            alarm.ring();
        }
    }

    /// For jobs, which the thread outlives.
    pub fn post(&self, message: Message) {
        self.mailbox.lock().messages.push(message);
        self.wake();
    }

    /// If there is no thread, returns the alarm for the one that the caller must now start.
    pub fn post_or_start(&self, message: Message) -> io::Result<Option<Arc<Alarm>>> {
        let mut mailbox = self.mailbox.lock();
        let new_alarm = if mailbox.alarm.is_none() { Some(Arc::new(Alarm::new()?)) } else { None };
        mailbox.messages.push(message);
        mailbox.alarm = mailbox.alarm.take().or(new_alarm.clone());
        drop(mailbox);
        self.wake();
        Ok(new_alarm)
    }

    pub fn take_messages(&self) -> Vec<Message> {
        std::mem::take(&mut self.mailbox.lock().messages)
    }

    pub fn drop_messages_of_jobs(&self) {
        self.mailbox.lock().messages.retain(|message| !matches!(message, Message::News(..) | Message::Outcome(..)));
    }

    /// Returns whether the thread may exit. The next message then starts another.
    pub fn retire_if_empty(&self) -> bool {
        let mut mailbox = self.mailbox.lock();
        if mailbox.messages.is_empty() {
            mailbox.alarm = None;
        }
        mailbox.alarm.is_none()
    }
}
