//! `doctor`: what is wrong or missing, before any money is spent.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use devrag_agents::PRESETS;
use devrag_process::find_program;
use devrag_proto::methods::{Check, Checkup, Doctor, Health, TestPurpose};
use devrag_proto::{Caller, Env, Error, ErrorKind, Result};
use devrag_runtime::settings::Settings;
use devrag_runtime::steps::gating;
use devrag_runtime::steps::trial::{TrialStep, rehearse};
use devrag_runtime::{RepoContext, steps};

use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;

const OLDEST_GIT: (u32, u32) = (2, 39);
/// What `init` may propose, and the usual notifiers. Any other word may be the shell's own.
const TOOLS: &str = "cargo go mvn gradle make python3 uv poetry pipenv npm pnpm yarn bun notify-send ntfy curl mail";

/// A store that cannot be opened is a finding, not an error.
pub fn doctor(daemon: &Arc<Daemon>, peer: &Peer, caller: Caller, Doctor { trial }: Doctor) -> Result<Checkup> {
    let mut checks = Vec::new();
    match Call::open(daemon, peer, caller, false) {
        Err(error) if error.kind == ErrorKind::StoreError => checks.push(check("store", Err(error))),
        Err(error) => return Err(error),
        Ok(call) => {
            checks.extend([check("store", store(&call)), check("git", git(&call))]);
            let context = call.context();
            let file = call.project.config_file().display().to_string();
            checks.push(check("config", context.as_ref().map(|_| file).map_err(Error::clone)));
            if let Ok(context) = context {
                checks.push(check("state", Ok(context.places.root.display().to_string())));
                checks.push(check("base", base(&context)));
                checks.extend(steps::remote::stale_base_warning(&context).map(|message| warning("remote", message)));
                checks.extend(forge(&context).transpose().map(|found| check("forge", found)));
                let gates = gating::gates(&context, TestPurpose::Base, None).map_err(Error::from);
                checks.push(check("gates", gates.map(|gates| format!("{} further checks", gates.checks.len()))));
                checks.extend(gating::confinement_warning(&context).map(|message| warning("confinement", message)));
                checks.extend(readiness(&context.settings, &context.env, Some(&context.repo.children_lock)));
                match steps::executing::warnings(&context) {
                    Ok(lacks) => checks.extend(lacks.into_iter().map(|message| warning("executor", message))),
                    Err(error) => checks.push(check("executor", Err(error.into()))),
                }
                let config = call.config()?;
                if context.settings.executor.is_none()
                    && (config.executor_command.is_some() || config.executor_image.is_some())
                {
                    checks.push(warning("executor", "executor.kind is local, so everything runs here".to_owned()));
                }
                let lacks_table =
                    |name| warning("model", format!("no [model.NAME] table is named {name:?}, so none applies"));
                checks.extend(config.models_without_table().into_iter().map(lacks_table));
                if trial {
                    checks.extend(rehearse(&context).into_iter().map(trial_check));
                }
            }
            for check in &mut checks {
                check
                    .hint
                    .iter_mut()
                    .chain([&mut check.message])
                    .for_each(|it| call.project.repo.secrets.mask_in_place(it));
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

fn warning(name: &str, message: String) -> Check {
    Check { health: Health::Warning, ..check(name, Ok(message)) }
}

fn trial_check(TrialStep { name, result }: TrialStep) -> Check {
    let needs_human = result.as_ref().is_ok_and(|passed| passed.needs_human);
    let check = check(&format!("trial: {name}"), result.map(|passed| passed.what).map_err(Error::from));
    Check { health: if needs_human { Health::Warning } else { check.health }, ..check }
}

fn store(call: &Call) -> Result<String> {
    Ok(format!("{} events; it is intact, and replay equals the live state", call.project.log.check()?))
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

fn base(context: &RepoContext) -> Result<String> {
    Ok(format!("{} at {}", context.base, context.base_tip()?.short()))
}

fn forge(context: &RepoContext) -> Result<Option<String>> {
    let Some((address, forge)) = steps::forge::address(context)?.zip(steps::forge::connect(context)?) else {
        return Ok(None);
    };
    forge.probe()?;
    if context.settings.opens_requests() {
        steps::remote::fetch_base(context)?;
        // GitHub's fine-grained tokens cannot read these.
        forge.checks(&context.base_tip()?)?;
    }
    Ok(Some(format!("{} on {}", address.repo, address.url)))
}

/// What a run needs, and tasks alone do not. With the guards' lock, the agents are tried too, which may cost a call.
pub fn readiness(settings: &Settings, env: &Env, lock: Option<&Path>) -> Vec<Check> {
    let warning = |name: &str, message: String, hint: String| Check {
        name: name.into(),
        health: Health::Warning,
        message,
        hint: Some(hint),
    };
    let untested = || {
        warning(
            "tests",
            "with no test command, every merge waits for a human".into(),
            "devrag config set test.command COMMAND".into(),
        )
    };
    let test_command = settings.tests.suite.as_ref().map(|suite| suite.command.as_str());
    let mut checks = vec![test_command.map_or_else(untested, |command| check("tests", Ok(command.to_owned())))];
    let (setup, notify) = (settings.tests.setup.as_deref(), settings.run.notify_command.as_deref());
    for (key, command) in [("test.command", test_command), ("worktree.setup", setup), ("notify.command", notify)] {
        let programs = command.iter().flat_map(|it| it.split("&&")).filter_map(|it| it.split_whitespace().next());
        let mut tools = programs.filter(|name| TOOLS.split(' ').any(|tool| tool == *name));
        let missing = tools.find(|name| find_program(env, name).is_none());
        let lack =
            |name| warning(key, format!("{name} is not on the PATH"), format!("install {name}, or change {key}"));
        checks.extend(missing.map(lack));
    }
    let Ok(agents) = settings.run.by_role() else {
        let installed: Vec<_> =
            PRESETS.iter().map(|preset| preset.name).filter(|name| find_program(env, name).is_some()).collect();
        let mut hint = format!("devrag config set agent.worker {}", installed.first().unwrap_or(&"COMMAND"));
        if installed.is_empty() {
            hint += "    # or a model, such as anthropic:MODEL";
        }
        if installed.len() > 1 {
            hint += &format!("    # or {}", installed[1..].join(", "));
        }
        checks.push(warning("agent", "a run needs an agent".into(), hint));
        return checks;
    };
    let mut examined = HashMap::new();
    for (role, spec) in agents {
        let agent = spec.agent();
        let examine = || {
            if settings.runs_agents_elsewhere() {
                return Ok(format!("{}, on the executor", agent.describe()));
            }
            agent.check_installed(env)?;
            let found = match lock {
                Some(lock) => agent.examine(env, lock)?,
                None => None,
            };
            Ok(found.map_or_else(|| agent.describe(), |found| format!("{}: {found}", agent.describe())))
        };
        let servers: Vec<_> = spec.builtin.servers.iter().map(|server| &server.allowed).collect();
        checks.push(check(role, examined.entry((agent.describe(), servers)).or_insert_with(examine).clone()));
    }
    checks
}
