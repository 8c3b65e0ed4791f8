//! `init`.

use std::sync::atomic::Ordering;

use devrag_gates::{Detected, Format, Project, ProposedCheck};
use devrag_git::Repo;
use devrag_process::files;
use devrag_proto::methods::{Collected, Gc, Init, Initialized, Setting};
use devrag_proto::{BranchName, CommitId, Result};
use devrag_runtime::base_branch;
use devrag_runtime::steps::{gating, message};
use serde_json::{Value, json};

use super::config::edit;
use super::doctor::readiness;
use crate::config::{Config, ConfigFile, Key};
use crate::rpc::call::Call;

/// How many of the latest commits show the style of their messages.
const MESSAGES_READ: usize = 50;
const PLAIN_FOLDER: &str = "~/devrag-checkouts";
const TRIAL: &str = "devrag doctor --trial    # rehearses a task, with no agent";

/// What is set already stays, unless a flag says otherwise.
pub fn init(call: &Call, Init { base, config, no_checks }: Init) -> Result<Initialized> {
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
    let tip = call.git.find_ref(&format!("refs/heads/{base_branch}"))?;
    let detected = detect(call, tip.as_ref())?;
    for (name, value) in guesses(&call.git, &config, &detected, &base_branch, tip.as_ref())? {
        chosen.push((Key::named(name)?, value));
    }
    save(call, &chosen)?;

    let mut left_out = Vec::new();
    if let Some(tip) = tip.filter(|_| !no_checks && config.checks.is_empty() && !detected.checks.is_empty()) {
        let context = call.context()?;
        for check in &detected.checks {
            match gating::try_check(&context, &check.suite, &tip)? {
                Some(why) => left_out.push(why),
                None => chosen.extend(check_settings(check)?),
            }
        }
        left_out.dedup();
        save(call, &chosen)?;
    }
    let hints =
        readiness(&call.config()?.settings(&call.env), &call.env, None).into_iter().filter_map(|check| check.hint);
    Ok(Initialized {
        created,
        path: call.project.repo.dir.clone(),
        base_branch,
        detected: chosen.into_iter().map(|(key, value)| Setting { key: key.name.into_owned(), value }).collect(),
        left_out,
        next_steps: hints.chain([TRIAL.to_owned()]).collect(),
    })
}

fn save(call: &Call, chosen: &[(Key, Value)]) -> Result<()> {
    edit(call, false, |file| {
        chosen.iter().for_each(|(key, value)| file.set(key, value));
        Ok(())
    })
}

fn detect(call: &Call, tip: Option<&CommitId>) -> Result<Detected> {
    let files = tip.map(|tip| call.git.files(&call.git.tree_of(tip)?)).transpose()?.unwrap_or_default();
    let root =
        if call.git.location().is_bare() { call.git.at_home()? } else { call.git.clone() }.location().root.clone();
    Ok(devrag_gates::detect(&Project::new(&root, &call.env, files.into_iter().map(|(path, _)| path).collect())))
}

fn guesses(
    git: &Repo,
    config: &Config,
    detected: &Detected,
    base: &BranchName,
    tip: Option<&CommitId>,
) -> Result<Vec<(&'static str, Value)>> {
    let mut guesses = Vec::new();
    if config.base_branch.is_none() {
        guesses.push(("repo.base_branch", json!(base)));
    }
    if let Some(suite) = detected.suite.as_ref().filter(|_| config.test_command.is_none()) {
        guesses.extend([("test.command", json!(suite.command)), ("test.format", json!(suite.format))]);
        if !suite.reports.is_empty() {
            guesses.push(("test.reports", json!(suite.reports.join(","))));
        }
    }
    if let Some(setup) = detected.setup.as_ref().filter(|_| config.worktree_setup.is_none()) {
        guesses.push(("worktree.setup", json!(setup)));
    }
    if config.worktree_siblings.is_none() && !detected.siblings.is_empty() {
        guesses.push(("worktree.siblings", json!(detected.siblings.join(","))));
    }
    // These two would change how a repository that is in use behaves.
    if config.worktree_dir.is_none() && config.test_command.is_none() && detected.minds_dot_folders {
        guesses.push(("worktree.dir", json!(PLAIN_FOLDER)));
    }
    if let Some(tip) =
        tip.filter(|_| config.base_branch.is_none() && *config.merge_message == *Config::default().merge_message)
        && message::are_conventional(&git.subjects(tip, MESSAGES_READ)?)
    {
        guesses.push(("merge.message", json!(message::CONVENTIONAL_TEMPLATE)));
    }
    Ok(guesses)
}

fn check_settings(ProposedCheck { name, suite, paths }: &ProposedCheck) -> Result<Vec<(Key, Value)>> {
    let fields = [
        ("command", Some(json!(suite.command))),
        ("format", (suite.format != Format::ExitCode).then(|| json!(suite.format))),
        ("paths", paths.map(|paths| json!(paths))),
    ];
    let given = fields.into_iter().filter_map(|(field, value)| Some((field, value?)));
    given.map(|(field, value)| Ok((Key::named(&format!("check.{name}.{field}"))?, value))).collect()
}

pub fn gc(call: &Call, params: Gc) -> Result<Collected> {
    Ok(devrag_runtime::steps::gc::collect(&call.context()?, &params)?)
}
