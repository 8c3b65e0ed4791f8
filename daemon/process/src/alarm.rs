//! Sleeping until another thread rings, or until a time of day.

use std::io;
use std::os::fd::OwnedFd;

use devrag_proto::Time;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};

/// An ordinary timeout stands still while the machine is suspended. This one does not.
#[derive(Debug)]
pub struct Alarm {
    bell: OwnedFd,
    timer: OwnedFd,
}

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { bell, timer: timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC)? })
    }

    /// Ends the present `wait`, or else the next.
    pub fn ring(&self) {
        // It fails only if the counter is full, and then it is ringing already.
        _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// May return early, so the caller looks at what it waits for.
    pub fn wait(&self, until: Option<Time>) {
        // Zero disarms the timer.
        let millis = until.map_or(0, |time| time.millis().max(1));
        let it_value = Timespec { tv_sec: millis / 1000, tv_nsec: millis % 1000 * 1_000_000 };
        let once = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &once).expect("the time is in range");
        _ = poll(&mut [PollFd::new(&self.bell, PollFlags::IN), PollFd::new(&self.timer, PollFlags::IN)], None);
        _ = rustix::io::read(&self.bell, &mut [0; 8]);
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_wait_ends_at_a_ring_that_came_before_it_or_at_its_time() {
        let alarm = Alarm::new().unwrap();
        alarm.ring();
        alarm.wait(None);
        let soon = Time::from_millis(Time::from(SystemTime::now()).millis() + 20);
        alarm.wait(Some(soon));
        assert!(Time::from(SystemTime::now()) >= soon);
    }
}
