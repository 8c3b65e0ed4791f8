//! Locks by name. With an idempotency key, a repeat that comes early waits for the first call's answer.

use std::collections::HashSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Keys {
    held: Mutex<HashSet<String>>,
    freed: Condvar,
}

impl Keys {
    pub fn hold<'a>(&'a self, key: &'a str) -> impl Drop + 'a {
        let mut held = self.held.lock();
        while !held.insert(key.to_owned()) {
            self.freed.wait(&mut held);
        }
        Held(self, key)
    }
}

struct Held<'a>(&'a Keys, &'a str);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.held.lock().remove(self.1);
        self.0.freed.notify_all();
    }
}
