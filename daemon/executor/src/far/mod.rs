//! `devragd runner`: it carries out one daemon's orders, and ends with all its processes once that is gone or silent.

mod agent;
mod calls;
mod hold;
mod home;
mod jobs;
mod memory;
mod mirror;
mod saves;

use std::io::{self, BufReader, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use devrag_jobs::{JobError, Result};
use devrag_process::Cancel;
use devrag_proto::Env;

use self::hold::PodLock;
pub use self::hold::hold;
use self::home::Home;
use self::jobs::JobHost;
use self::mirror::Delivery;
use crate::channel::Channel;
use crate::protocol::{Bytes, GREETING, Order, Reply, version};

const TICK: Duration = Duration::from_millis(200);
const FAREWELL_TIME: Duration = Duration::from_secs(5);

pub fn run(env: Env, silence: Duration) -> io::Result<()> {
    let pod = PodLock::take(&env)?;
    // As from `docker stop`, or at Slurm's time limit.
    let is_told_to_leave = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::clone(&is_told_to_leave))?;
    // A banner may lack its last line break.
    io::stdout().write_all(format!("\n{GREETING}{}\n", version()).as_bytes())?;
    let channel = Channel::new(BufReader::with_capacity(64 << 10, io::stdin()), io::stdout(), silence);
    let mut runner = Runner { env, host: None, delivery: None, job: None, replies: channel.sender.clone() };
    while let Ok(order) = channel.receive(TICK)
        && !pod.as_ref().is_some_and(PodLock::must_leave)
        && !is_told_to_leave.load(Ordering::Relaxed)
    {
        if let Some(order) = order
            && let Err(error) = runner.obey(order)
        {
            _ = runner.replies.send(&Reply::Failed(error.into()));
        }
    }
    runner.end_job();
    drop(runner);
    channel.close(FAREWELL_TIME);
    Ok(())
}

struct Runner {
    env: Env,
    host: Option<Arc<JobHost>>,
    delivery: Option<Delivery>,
    job: Option<(Cancel, JoinHandle<()>)>,
    replies: crate::channel::Sender,
}

impl Runner {
    fn obey(&mut self, order: Order) -> Result<()> {
        let out_of_turn = || JobError::Lost("an order came out of turn".to_owned());
        let host = self.host.clone().ok_or_else(out_of_turn);
        match order {
            Order::Begin { project, purpose } => {
                let home = Home::enter(&self.env, &project, purpose)?;
                let ready =
                    Reply::Ready { git: home.git_version(&self.env)?, can_confine: devrag_process::can_confine() };
                self.host = Some(Arc::new(JobHost::new(home, self.env.clone(), self.replies.clone())));
                _ = self.replies.send(&ready);
            }
            Order::Offer(offer) => {
                let (reply, delivery) = Delivery::consider(&host?.home, &self.env, offer)?;
                self.delivery = delivery;
                _ = self.replies.send(&reply);
            }
            Order::Pack(Bytes(bytes)) => self.delivery.as_mut().ok_or_else(out_of_turn)?.add(&bytes)?,
            Order::PackEnd => {
                let delivery = self.delivery.take().ok_or_else(out_of_turn)?;
                self.start_job(move |_| delivery.finish().map(|()| Reply::Done));
            }
            Order::Test(config, job) => self.start_job(move |cancel| host?.test(&config, &job, cancel)),
            Order::Prepare(config) => self.start_job(move |cancel| host?.prepare(config, cancel)),
            Order::Agent { job, save_interval } => {
                self.start_job(move |cancel| host?.run_agent(&job, save_interval, cancel))
            }
            Order::Examine(config, spec) => self.start_job(move |_| host?.examine(&config, &spec)),
            Order::Answer { call, line } => host?.calls.deliver(call, line),
            Order::Stop => {
                if let Some((cancel, _)) = &self.job {
                    cancel.cancel();
                }
            }
        }
        Ok(())
    }

    /// On a thread, so that a stop, an answer or the daemon's silence is noticed meanwhile.
    fn start_job(&mut self, work: impl FnOnce(Cancel) -> Result<Reply> + Send + 'static) {
        self.end_job();
        let (cancel, replies) = (Cancel::default(), self.replies.clone());
        let own = cancel.clone();
        let thread = thread::spawn(move || {
            let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(own)));
            let ended = ended.unwrap_or_else(|_| Err(JobError::Lost("the runner panicked".to_owned())));
            _ = replies.send(&ended.unwrap_or_else(|error| Reply::Failed(error.into())));
        });
        self.job = Some((cancel, thread));
    }

    fn end_job(&mut self) {
        if let Some((cancel, thread)) = self.job.take() {
            cancel.cancel();
            _ = thread.join();
        }
    }
}
