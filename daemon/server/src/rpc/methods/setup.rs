//! `init` and `doctor`.

use std::sync::Arc;

use devrag_proto::methods::{Check, Checkup, Doctor, Health, Init, Initialized, Setting};
use devrag_proto::{Caller, Error, ErrorKind, Result};
use serde_json::{Value, json};

use super::config::edit;
use crate::config::{Config, ConfigFile, Key};
use crate::files;
use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;
use crate::store::Store;
use crate::workflow::{Site, base_branch};

const OLDEST_GIT: (u32, u32) = (2, 39);

/// What is set already stays, unless a flag says otherwise.
pub fn init(call: &Call, Init { base, config }: Init) -> Result<Initialized> {
    let created = !call.project.config_file().exists();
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

    let base_branch = base_branch(&call.git.at_home()?, &config)?;
    let guessed = guesses(call, &config, json!(base_branch));
    chosen.extend(guessed.into_iter().map(|(name, value)| Ok((Key::named(name)?, value))).collect::<Result<Vec<_>>>()?);
    edit(call, false, |file| {
        chosen.iter().for_each(|(key, value)| file.set(key, value));
        Ok(())
    })?;
    Ok(Initialized {
        created,
        path: call.project.dir.clone(),
        base_branch,
        detected: chosen.into_iter().map(|(key, value)| Setting { key: key.name.into_owned(), value }).collect(),
        next_steps: readiness(&call.config()?).into_iter().filter_map(|check| check.hint).collect(),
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

/// A store that cannot be opened is a finding, not an error.
pub fn doctor(daemon: &Arc<Daemon>, peer: &Peer, caller: Caller, Doctor {}: Doctor) -> Result<Checkup> {
    let mut checks = Vec::new();
    match Call::open(daemon, peer, caller, false) {
        Err(error) if error.kind == ErrorKind::StoreError => checks.push(check("store", Err(error))),
        Err(error) => return Err(error),
        Ok(call) => {
            checks.extend([check("store", store(&call)), check("git", git(&call))]);
            let site = call.site();
            let file = call.project.config_file().display().to_string();
            checks.push(check("config", site.as_ref().map(|_| file).map_err(Error::clone)));
            if let Ok(site) = site {
                checks.push(check("base", base(&site)));
                checks
                    .push(check("gates", site.gates().map(|_| format!("{} further checks", site.config.checks.len()))));
                checks.extend(
                    site.confinement_warning()
                        .map(|message| Check { health: Health::Warning, ..check("confinement", Ok(message)) }),
                );
                checks.extend(readiness(&site.config));
            }
        }
    }
    Ok(Checkup { healthy: checks.iter().all(|check| check.health != Health::Failed), checks })
}

fn check(name: &str, result: Result<String>) -> Check {
    match result {
        Ok(message) => Check { name: name.into(), health: Health::Ok, message, hint: None },
        Err(Error { message, hint, .. }) => Check { name: name.into(), health: Health::Failed, message, hint },
    }
}

fn store(call: &Call) -> Result<String> {
    call.project.read(Store::check_integrity)?;
    let live = call.project.state();
    if call.project.replay(Some(live.seq()))? != *live {
        let hint = "`devrag daemon stop` makes the next command start from the log";
        return Err(ErrorKind::StoreError.because("the log does not add up to the daemon's state").hint(hint));
    }
    Ok(format!("{} events; it is intact, and replay equals the live state", live.seq()))
}

fn git(call: &Call) -> Result<String> {
    let version = call.git.version()?;
    let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST_GIT {
        let (major, minor) = OLDEST_GIT;
        return Err(ErrorKind::GitError
            .because(format!("Git is {version}"))
            .hint(format!("install {major}.{minor} or later")));
    }
    call.git.check_committer()?;
    Ok(version)
}

fn base(site: &Site) -> Result<String> {
    Ok(format!("{} at {}", site.base, site.git.tip(&site.base)?.short()))
}

/// What a run needs, and tasks alone do not.
fn readiness(config: &Config) -> Vec<Check> {
    let setting = |name: &str, value: Option<&str>, missing: &str, hint: &str| match value {
        Some(value) => check(name, Ok(value.to_owned())),
        None => Check { name: name.into(), health: Health::Warning, message: missing.into(), hint: Some(hint.into()) },
    };
    vec![
        setting(
            "tests",
            config.test_command.as_deref(),
            "with no test command, every merge waits for a human",
            "devrag config set test.command COMMAND",
        ),
        setting("agent", config.worker.as_deref(), "a run needs an agent", "devrag config set agent.worker COMMAND"),
    ]
}
