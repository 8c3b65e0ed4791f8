//! Running a trusted tool to its end, or to its deadline.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::slots::TOOL_SLOTS;
use crate::{Cancel, Program, identity};

/// Git removes its lock files on SIGTERM, so it gets that first.
const GRACE: Duration = Duration::from_secs(2);
/// A tool that is nearly done may still finish.
const AFTER_CANCEL: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(100);
/// A tool that takes longer may be waiting for the network, or for a hook that calls the daemon, so it gives up its slot.
const SLOT_TIME: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Program {
    /// Fails with `TimedOut` past `timeout`. `lock` is a locked file that the tool keeps open as its standard input,
    /// in place of `input`: the next daemon can then wait for a tool that outlived this one.
    pub fn output(&self, timeout: Duration, cancel: &Cancel, lock: Option<File>) -> io::Result<Output> {
        let slot = TOOL_SLOTS.acquire();
        // Files, not pipes: a hook's background child cannot hold us up, and our death breaks no write.
        let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let stdin = match lock {
            Some(lock) => lock,
            None => {
                let mut file = tempfile::tempfile()?;
                file.write_all(&self.input)?;
                file.rewind()?;
                file
            }
        };
        let mut command = self.command();
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
        let (mut child, _registration) = identity::spawn(&mut command, self.identity.as_ref())?;

        let group = Pid::from_child(&child);
        let (running, ended) = mpsc::channel::<()>();
        let (started, cancel) = (Instant::now(), cancel.clone());
        let watchdog = thread::spawn(move || {
            let (mut deadline, mut overdue, mut slot) = (started + timeout, false, Some(slot));
            while !overdue && ended.recv_timeout(TICK.min(timeout)) == Err(RecvTimeoutError::Timeout) {
                if started.elapsed() >= SLOT_TIME {
                    drop(slot.take());
                }
                if cancel.is_cancelled() {
                    deadline = deadline.min(Instant::now() + AFTER_CANCEL);
                }
                overdue = Instant::now() >= deadline;
            }
            if overdue {
                let _ = kill_process_group(group, Signal::TERM);
                let _ = ended.recv_timeout(GRACE);
                let _ = kill_process_group(group, Signal::KILL);
            }
            overdue
        });
        let status = child.wait()?;
        drop(running);
        if watchdog.join().unwrap_or(false) {
            return Err(io::Error::new(
                io::ErrorKind::TimedOut,
                format!("no end after {} s", started.elapsed().min(timeout).as_secs()),
            ));
        }
        Ok(Output { code: status.code(), stdout: read_back(&mut stdout)?, stderr: read_back(&mut stderr)? })
    }
}

pub(crate) fn read_back(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use devrag_proto::Env;

    use super::*;
    use crate::slots::tool_slots;

    fn shell(script: &str) -> Program {
        Program::shell(script, "/", Env::default().with("PATH", "/usr/bin:/bin").with("GIVEN", "yes"))
    }

    #[test]
    fn a_tool_gets_its_input_and_only_its_own_environment() {
        let program =
            Program { input: "in".into(), ..shell("cat; echo \" $GIVEN ${HOME-none}\"; echo no >&2; exit 3") };
        let output = program.output(Duration::from_secs(30), &Cancel::default(), None).unwrap();
        assert_eq!(
            (output.code, &output.stdout[..], &output.stderr[..]),
            (Some(3), &b"in yes none\n"[..], &b"no\n"[..])
        );
    }

    #[test]
    fn tools_wait_for_a_slot_but_a_slow_one_does_not_keep_it() {
        let _all_but_one: Vec<_> = (1..tool_slots()).map(|_| TOOL_SLOTS.acquire()).collect();
        let (folder, started) = (tempfile::tempdir().unwrap(), Instant::now());
        let run = |script: &str| {
            let program = Program { dir: folder.path().to_owned(), ..shell(script) };
            program.output(Duration::from_secs(30), &Cancel::default(), None).unwrap().code
        };
        let meet = |own, other| run(&format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done"));
        thread::scope(|scope| {
            let first = scope.spawn(|| meet("a", "b"));
            assert_eq!((meet("b", "a"), first.join().unwrap()), (Some(0), Some(0)));
        });
        assert!(started.elapsed() >= SLOT_TIME, "both ran at once");
    }

    #[test]
    fn a_tool_that_hangs_is_a_bounded_error() {
        let error = shell("sleep 600").output(Duration::from_millis(50), &Cancel::default(), None).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
