//! The repositories that this daemon has open. What is on disk decides: each call checks it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use devrag_engine::State;
use devrag_process::files;
use devrag_proto::{ErrorKind, Result};
use parking_lot::Mutex;

use super::open::Project;
use crate::store;

/// In the repository's Git common directory.
const DIR: &str = "devrag";

/// Each has a lock of its own, so that opening a large store holds up no other repository.
type Entry = Arc<Mutex<Option<(Arc<Project>, Instant)>>>;

pub struct Projects {
    socket: PathBuf,
    entries: Mutex<HashMap<PathBuf, Entry>>,
}

impl Projects {
    pub fn new(socket: PathBuf) -> Self {
        Self { socket, entries: Mutex::default() }
    }

    /// With `create`, makes the store if there is none.
    pub fn get(&self, common_dir: &Path, create: bool) -> Result<Arc<Project>> {
        let dir = common_dir.join(DIR);
        let entry = Arc::clone(self.entries.lock().entry(dir.clone()).or_default());
        let mut entry = entry.lock();
        if let Some((project, used)) = entry.as_mut().filter(|(project, _)| project.is_current()) {
            *used = Instant::now();
            return Ok(Arc::clone(project));
        }
        if let Some((stale, _)) = entry.take() {
            stale.close();
        }
        self.release_idle(Duration::MAX);

        if create {
            fs::create_dir_all(&dir).map_err(files::failure(&dir))?;
        } else if fs::exists(dir.join(store::FILE)).is_ok_and(|exists| !exists) {
            let message = format!("devrag is not set up in {}", common_dir.display());
            return Err(ErrorKind::NotInitializedError.because(message).hint("run `devrag init`"));
        }
        let project = Arc::new(Project::open(&dir, &self.socket, create)?);
        tracing::info!(dir = %dir.display(), events = project.state().seq(), "opened");
        // Reads must go on when the disk is full. The project is not kept, so that the next call tries again.
        match project.driver.recover(&project.repo) {
            Ok(()) => *entry = Some((Arc::clone(&project), Instant::now())),
            Err(error) => {
                tracing::warn!(%error, "cannot recover yet");
                project.close();
            }
        }
        Ok(project)
    }

    /// Never waits for a store that is being opened.
    pub fn state_if_open(&self, common_dir: &Path) -> Option<Arc<State>> {
        Some(self.entries.lock().get(&common_dir.join(DIR))?.try_lock()?.as_ref()?.0.state())
    }

    /// Lets go of those that have vanished, or that nobody has used for `idle`. Returns how many stay open.
    pub fn release_idle(&self, idle: Duration) -> usize {
        let mut closing = Vec::new();
        let mut entries = self.entries.lock();
        entries.retain(|_, entry| {
            // Entries are handed out only under this lock, so an unused one is safe to remove.
            let Some(open) = Arc::get_mut(entry).map(Mutex::get_mut) else { return true };
            closing.extend(open.take_if(|(project, used)| {
                !project.is_current() || Arc::strong_count(project) == 1 && used.elapsed() >= idle
            }));
            open.is_some()
        });
        let open = entries.len();
        drop(entries);
        closing.iter().for_each(|(project, _)| project.close());
        open
    }

    /// So that their drivers see what has been cancelled.
    pub fn wake_all(&self) {
        let entries: Vec<Entry> = self.entries.lock().values().cloned().collect();
        for entry in entries {
            entry.lock().iter().for_each(|(project, _)| project.driver.wake());
        }
    }

    pub fn close_all(&self) {
        let entries = std::mem::take(&mut *self.entries.lock());
        entries.values().filter_map(|entry| entry.lock().take()).for_each(|(project, _)| project.close());
    }
}
