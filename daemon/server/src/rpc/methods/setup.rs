//! `init`.

use std::sync::atomic::Ordering;

use devrag_process::files;
use devrag_proto::Result;
use devrag_proto::methods::{Init, Initialized, Setting};
use devrag_runtime::base_branch;
use serde_json::{Value, json};

use super::config::edit;
use super::doctor::readiness;
use crate::config::{Config, ConfigFile, Key};
use crate::rpc::call::Call;

/// What is set already stays, unless a flag says otherwise.
pub fn init(call: &Call, Init { base, config }: Init) -> Result<Initialized> {
    let created = call.project.is_new.swap(false, Ordering::Relaxed) || !call.project.config_file().exists();
    let mut chosen: Vec<(Key, Value)> = Vec::new();
    if let Some(path) = config.map(|path| call.caller.cwd.join(path)) {
        path.metadata().map_err(files::failure(&path))?;
        chosen = ConfigFile::read(path)?.settings()?;
    }
    if let Some(base) = base {
        if call.git.current_branch()?.as_ref() != Some(&base) {
            call.git.tip(&base)?;
        }
        chosen.push((Key::named("repo.base_branch")?, json!(base)));
    }
    let mut config = call.config()?;
    chosen.iter().for_each(|(key, value)| _ = config.assign(key, value));

    let base_branch = base_branch(&call.git.at_home()?, &config.settings(&call.env))?;
    let guessed = guesses(call, &config, json!(base_branch));
    chosen.extend(guessed.into_iter().map(|(name, value)| Ok((Key::named(name)?, value))).collect::<Result<Vec<_>>>()?);
    edit(call, false, |file| {
        chosen.iter().for_each(|(key, value)| file.set(key, value));
        Ok(())
    })?;
    Ok(Initialized {
        created,
        path: call.project.repo.dir.clone(),
        base_branch,
        detected: chosen.into_iter().map(|(key, value)| Setting { key: key.name.into_owned(), value }).collect(),
        next_steps: readiness(&call.config()?.settings(&call.env), &call.env)
            .into_iter()
            .filter_map(|check| check.hint)
            .collect(),
    })
}

fn guesses(call: &Call, config: &Config, base: Value) -> Vec<(&'static str, Value)> {
    let detected = devrag_gates::detect(&call.git.location().root);
    let mut guesses = Vec::from_iter(config.base_branch.is_none().then_some(("repo.base_branch", base)));
    if let Some(suite) = detected.suite.filter(|_| config.test_command.is_none()) {
        guesses.extend([("test.command", json!(suite.command)), ("test.format", json!(suite.format))]);
    }
    guesses.extend(detected.setup.filter(|_| config.worktree_setup.is_none()).map(|it| ("worktree.setup", json!(it))));
    guesses
}
