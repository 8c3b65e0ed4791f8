//! Which program plays a role, and with what command line.

use std::path::PathBuf;

use devrag_proto::{Env, ErrorKind, Result, Role};

use crate::agent::Preset;
use crate::config::Config;

pub struct Agent {
    pub preset: Option<&'static Preset>,
    /// For the shell. The model is `$DEVRAG_MODEL` in it.
    pub command: String,
    pub model: Option<String>,
}

impl Agent {
    /// A manager that is not named is the worker's program, with the worker's model unless it has its own.
    pub fn of(config: &Config, role: Role) -> Result<Self> {
        let (name, model, args, line) = match (role, &config.manager) {
            (Role::Manager, None) => {
                let model = config.manager_model.as_ref().or(config.worker_model.as_ref());
                (&config.worker, model, &config.manager_args, &config.manager_command)
            }
            (Role::Manager, _) => {
                (&config.manager, config.manager_model.as_ref(), &config.manager_args, &config.manager_command)
            }
            _ => (&config.worker, config.worker_model.as_ref(), &config.worker_args, &config.worker_command),
        };
        let name = name.as_deref().ok_or_else(|| {
            ErrorKind::AgentNotConfiguredError
                .because("agent.worker is not set")
                .hint("`devrag config set agent.worker claude`; or codex, gemini, or a shell command")
        })?;
        let preset = Preset::named(name);
        let start = preset.map_or(name, |preset| line.as_deref().unwrap_or(preset.command(role)));
        let flag = preset.and(model).map(|_| r#"--model "$DEVRAG_MODEL""#);
        let command = [Some(start), flag, args.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Ok(Self { preset, command, model: model.map(|model| model.to_string()) })
    }

    /// The preset's own program, if the command starts with that and it is not installed.
    pub fn missing_program(&self, env: &Env) -> Option<&'static str> {
        let name = self.preset?.name;
        (self.command.split(' ').next() == Some(name) && find_program(env, name).is_none()).then_some(name)
    }
}

/// The agents that a run will launch.
pub fn crew(config: &Config) -> Result<Vec<(Role, Agent)>> {
    let manager = (config.review_by == crate::config::ReviewBy::Agent).then_some(Role::Manager);
    [Role::Worker].into_iter().chain(manager).map(|role| Ok((role, Agent::of(config, role)?))).collect()
}

pub fn find_program(env: &Env, name: &str) -> Option<PathBuf> {
    std::env::split_paths(env.get("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

/// The one that was installed with this daemon.
pub fn mcp_program(env: &Env) -> Result<PathBuf> {
    const NAME: &str = "devrag-mcp";
    let sibling = std::env::current_exe().ok().map(|daemon| daemon.with_file_name(NAME)).filter(|path| path.is_file());
    let missing = || ErrorKind::AgentNotConfiguredError.because(format!("{NAME} is not installed beside devragd"));
    sibling.or_else(|| find_program(env, NAME)).ok_or_else(missing)
}
