//! Locks by name, so that one slow holder delays only those who want the same thing.

use std::collections::BTreeSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct NamedLocks {
    held: Mutex<BTreeSet<String>>,
    freed: Condvar,
}

impl NamedLocks {
    pub const fn new() -> Self {
        Self { held: Mutex::new(BTreeSet::new()), freed: Condvar::new() }
    }

    pub fn hold(&self, name: String) -> impl Drop {
        let mut held = self.held.lock();
        while !held.insert(name.clone()) {
            self.freed.wait(&mut held);
        }
        Held(self, name)
    }
}

struct Held<'a>(&'a NamedLocks, String);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.held.lock().remove(&self.1);
        self.0.freed.notify_all();
    }
}
