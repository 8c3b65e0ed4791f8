//! Turns Ctrl-C and its kin into a request, so that a command can wind up in order.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use devrag_proto::{ErrorKind, Exit, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

#[derive(Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// From here on the first signal is only noted. A Ctrl-C after it exits at once.
    pub fn catch() -> Result<Self> {
        let interrupt = Self::default();
        match interrupt.register() {
            Ok(()) => Ok(interrupt),
            Err(error) => Err(ErrorKind::UnexpectedError.because(format!("cannot catch signals: {error}"))),
        }
    }

    pub fn raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn register(&self) -> io::Result<()> {
        // Handlers run in this order, so this one sees the flag as an earlier signal left it.
        flag::register_conditional_shutdown(SIGINT, Exit::Interrupted as i32, Arc::clone(&self.0))?;
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            flag::register(signal, Arc::clone(&self.0))?;
        }
        Ok(())
    }
}
