//! An agent on a runner. Its output goes to the same watcher as here, and its files into the slot's checkout here, from
//! which they are saved like any others.

use std::time::Duration;

use devrag_agents::AgentJob;
use devrag_jobs::{Result, Workspace};
use devrag_process::{Ending, Excerpt, Watcher};

use super::pool::Lease;
use super::relay::Relay;
use super::returned::Returned;
use crate::channel::Gone;
use crate::left_out::LeftOut;
use crate::protocol::{Bytes, Order, Reply};

/// A runner whose checkout is ready.
pub struct AgentSeat {
    pub(super) runner: Lease,
    pub(super) save_interval: Duration,
}

impl AgentSeat {
    /// `hold` is kept while files are written here, and while `note` is told what a save has left out.
    pub fn run<Guard>(
        mut self,
        job: &AgentJob,
        workspace: &Workspace,
        (relay, hold): (&Relay, impl Fn() -> Guard),
        mut note: impl FnMut(Option<LeftOut>) -> Result<()>,
        watcher: &mut dyn Watcher,
    ) -> Result<Ending> {
        let (runner, cancel) = (&mut *self.runner, &workspace.settings().cancel);
        let (mut returned, mut left_out) = (Returned::default(), None);
        runner.begin(&Order::Agent { job: Box::new(job.clone()), save_interval: self.save_interval }, job.timeout)?;
        let ending = loop {
            if watcher.has_seen_enough() {
                runner.stop()?;
            }
            let taken = match runner.next(cancel)? {
                None => Ok(()),
                Some(Reply::Output(stream, Bytes(bytes))) => {
                    watcher.output(stream, &bytes);
                    Ok(())
                }
                Some(Reply::File(Bytes(path), state)) => returned.begin_file(path, state),
                Some(Reply::Chunk(Bytes(bytes))) => returned.add_chunk(&bytes),
                Some(Reply::Saved(save)) => {
                    let _held = hold();
                    let earlier = std::mem::replace(&mut left_out, returned.apply(workspace, save)?);
                    if earlier.is_some() || left_out.is_some() {
                        note(left_out.clone())?;
                    }
                    Ok(())
                }
                Some(Reply::Call { call, line }) => {
                    relay.answer(call, &line, runner.sender());
                    Ok(())
                }
                Some(Reply::Ended(ending)) => break ending,
                Some(_) => return Err(runner.out_of_turn()),
            };
            // The runner is not sound, so it is closed, and that ends the agent.
            if let Err(why) = taken {
                let _held = hold();
                return note(Some(why.into())).map(|()| Ending::Exited(1));
            }
        };
        let ending = match ending {
            Ok(Ending::Cancelled) if !runner.was_stopped() => return Err(runner.left()),
            Ok(Ending::Cancelled) if !cancel.is_cancelled() => Ending::Dismissed,
            Ok(ending) => ending,
            // As when the machine is going down, and has killed the guard first.
            Err(why) => {
                return Err(runner.lost(Gone(format!("the agent could not run ({})", Excerpt::of(why.as_bytes())))));
            }
        };
        runner.is_sound = true;
        Ok(ending)
    }
}
