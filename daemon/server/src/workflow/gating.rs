//! From the config to what the gates are told.

use std::fs;
use std::path::{Path, PathBuf};

use devrag_gates::{Check, Settings, Suite, globs};
use devrag_jobs::JobSettings;
use devrag_proto::{ErrorKind, Gate, Result, TaskId};

use super::Site;
use crate::config::{self, List, seconds};
use crate::files;

const HELD_OUT_BYTES: usize = 64 << 20;

impl Site {
    pub fn gates(&self) -> Result<Settings> {
        let config = &self.config;
        let set = |key: &str, list: &Option<List>| {
            let malformed = |error| ErrorKind::ConfigValueError.because(format!("{key}: {error}"));
            globs(&list.iter().flat_map(List::items).collect::<Vec<_>>()).map_err(malformed)
        };
        let mut checks = Vec::new();
        for (name, check) in &config.checks {
            let unset = || ErrorKind::ConfigValueError.because(format!("check.{name}.command is not set"));
            let suite =
                Suite { gate: Gate::Check, ..Suite::new(check.command.as_deref().ok_or_else(unset)?, check.format) };
            checks.push(Check { suite, paths: set(&format!("check.{name}.paths"), &check.paths)? });
        }
        Ok(Settings {
            jobs: self.jobs(),
            home: self.places.gates(),
            suite: config.test_command.as_deref().map(|command| Suite::new(command, config.test_format)),
            checks,
            known_failures: set("test.known_failures", &config.known_failures)?,
            concurrency: config.test_concurrency.get() as usize,
        })
    }

    pub fn jobs(&self) -> JobSettings {
        let config = &self.config;
        let writable = config.test_writable.iter().flat_map(List::items).map(|path| self.expand(&path)).collect();
        let held_out = config.held_out.as_deref().map(|dir| self.expand(dir));
        let protected = [self.places.root.parent().map(Path::to_owned), config::user_file(&self.env), held_out];
        JobSettings {
            git: self.git.clone(),
            env: self.env.clone(),
            writable: config.test_confine.then_some(writable),
            protected: protected.into_iter().flatten().collect(),
            timeout: seconds(config.test_timeout_secs),
            setup: config.worktree_setup.as_deref().map(str::to_owned),
            keep: config.worktree_keep.items(),
            secrets: self.project.secrets.clone(),
            cancel: self.cancel.clone(),
            lock: self.project.children_lock().to_owned(),
        }
    }

    /// Says so where code that an agent wrote could write anywhere.
    pub fn confinement_warning(&self) -> Option<String> {
        let warning = "this kernel has no Landlock (Linux 5.19 or later), so tests and set-up run unconfined";
        (self.config.test_confine && !devrag_process::can_confine()).then(|| warning.to_owned())
    }

    /// The files of `test.held_out`. A folder in it that is named for a task holds that task's alone.
    pub fn held_out(&self, task: Option<TaskId>) -> Result<Vec<(String, Vec<u8>)>> {
        let Some(root) = self.config.held_out.as_deref().map(|dir| self.expand(dir)) else { return Ok(Vec::new()) };
        let (mut found, mut bytes) = (Vec::new(), 0);
        let mut pending = vec![(root.clone(), PathBuf::new())];
        while let Some((dir, place)) = pending.pop() {
            for entry in fs::read_dir(&dir).map_err(files::failure(&dir))? {
                let entry = entry.map_err(files::failure(&dir))?;
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                match name.parse::<TaskId>().ok().filter(|_| dir == root && name.starts_with("T-")) {
                    Some(owner) => pending.extend((Some(owner) == task).then(|| (path, PathBuf::new()))),
                    None if name == ".git" => {}
                    None if entry.file_type().is_ok_and(|kind| kind.is_dir()) => pending.push((path, place.join(name))),
                    None => {
                        bytes += path.metadata().map_err(files::failure(&path))?.len() as usize;
                        if bytes > HELD_OUT_BYTES {
                            return Err(ErrorKind::LimitError
                                .because(format!("held-out tests may have {HELD_OUT_BYTES} bytes")));
                        }
                        found.push((
                            place.join(name).display().to_string(),
                            fs::read(&path).map_err(files::failure(&path))?,
                        ));
                    }
                }
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }

    /// A path in the config may start with `~/`, or be relative to the user's checkout.
    fn expand(&self, path: &str) -> PathBuf {
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(self.env.dir("HOME")?.join(rest)));
        in_home.unwrap_or_else(|| self.git.location().root.join(path))
    }
}
