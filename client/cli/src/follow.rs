//! Starts a run and stays with it to its end, through Ctrl-C and through crashes of the daemon.

use std::time::Duration;

use devrag_link::{Link, Raw};
use devrag_proto::methods::{RunStart, RunStatus, RunStop, RunWait, Summary};
use devrag_proto::{AttemptEnd, Change, ErrorKind, Event, Result, RunEnd};

use crate::interrupt::Interrupt;

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
/// How often in a row the daemon may go away with no agent getting to its end in between.
const RECOVERIES: u32 = 25;

/// Hands every event of the run to `observe`, the last being its `run_finished`, and returns how things then stand.
/// While none comes, `observe` gets `None` several times a second.
pub fn run(
    link: &mut Link,
    params: RunStart,
    interrupt: &Interrupt,
    observe: &mut dyn FnMut(Option<Raw<Event>>) -> Result<()>,
) -> Result<Raw<Summary>> {
    let params = RunStart { detach: true, ..params };
    let seen = link.call(&params)?.seq;
    // The key named that request; on any other it would be a KeyReuseError.
    link.caller_mut().key = None;

    let resumption = RunStart { after_crash: true, ..params };
    let mut follower = Follower { link, interrupt, observe, resumption, seen, last: None, stopped: false, setbacks: 0 };
    let mut outcome = follower.follow();
    while follower.setbacks < RECOVERIES
        && outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::DaemonUnavailableError)
    {
        follower.setbacks += 1;
        outcome = follower.recover().and_then(|()| follower.follow());
    }
    outcome?;
    link.call_raw(&RunWait {})
}

struct Follower<'a> {
    link: &'a mut Link,
    interrupt: &'a Interrupt,
    observe: &'a mut dyn FnMut(Option<Raw<Event>>) -> Result<()>,
    resumption: RunStart,
    /// The `seq` of the last event that was observed.
    seen: u64,
    /// The `seq` to read up to, once the run is known to be over.
    last: Option<u64>,
    stopped: bool,
    setbacks: u32,
}

impl Follower<'_> {
    fn follow(&mut self) -> Result<()> {
        let mut events = self.link.subscribe(self.seen)?;
        while self.last.is_none_or(|last| self.seen < last) {
            if self.interrupt.raised() && !self.stopped {
                self.stop()?;
            }
            let Some(raw) = events.next_within(TICK)? else {
                (self.observe)(None)?;
                continue;
            };
            let event = raw.parse()?;
            match event.change {
                // Recovered before it is passed on, so that a reader is not left with it as the last word.
                Change::RunFinished { end: RunEnd::Crashed, .. } => self.recover()?,
                Change::RunFinished { .. } => self.last = Some(event.seq),
                Change::AttemptFinished { outcome, .. } if outcome != AttemptEnd::Interrupted => self.setbacks = 0,
                _ => {}
            }
            self.seen = event.seq;
            (self.observe)(Some(raw))?;
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        self.link.call_raw(&RunStop {})?;
        self.stopped = true;
        Ok(())
    }

    /// Has a new daemon take the run up. The environment is never stored, so only this client can do that.
    fn recover(&mut self) -> Result<()> {
        if self.interrupt.raised() {
            self.stop()?;
        } else if let Err(error) = self.link.call_raw(&self.resumption)
            && error.kind != ErrorKind::RunActiveError
        {
            return Err(error);
        }
        // If no run is active now, no further `run_finished` is to be waited for.
        let summary = self.link.call(&RunStatus {})?;
        self.last = summary.run.is_none_or(|run| run.end.is_some()).then_some(summary.seq);
        Ok(())
    }
}
