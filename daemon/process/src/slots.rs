//! How many tools run at once. With hundreds of them ready to run, the thread that answers calls would get no processor.

use std::sync::LazyLock;
use std::thread;

use parking_lot::{Condvar, Mutex};

/// More than one, since a tool also waits for the disk.
const SLOTS_PER_CORE: usize = 3;

pub static TOOL_SLOTS: LazyLock<Slots> =
    LazyLock::new(|| Slots { free: Mutex::new(tool_slots()), freed: Condvar::new() });

pub fn tool_slots() -> usize {
    SLOTS_PER_CORE * thread::available_parallelism().map_or(1, usize::from)
}

pub struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Held until it is dropped.
pub struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn acquire(&self) -> Slot<'_> {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.freed.notify_one();
    }
}
