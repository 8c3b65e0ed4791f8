//! Which program plays a role, and with what command line.

use std::path::PathBuf;

use devrag_process::find_program;
use devrag_proto::{Env, Role};

use crate::presets::Preset;
use crate::shell;
use crate::stream::Adapter;

#[derive(Clone)]
pub struct Agent {
    pub preset: Option<&'static Preset>,
    /// For the shell. The model is `$DEVRAG_MODEL` in it.
    pub command: String,
    pub model: Option<String>,
}

impl Agent {
    /// `name` is a preset's, or else a shell command. `line` takes the place of a preset's own command line.
    pub fn new(role: Role, name: &str, model: Option<&str>, args: Option<&str>, line: Option<&str>) -> Self {
        let preset = Preset::named(name);
        let start = preset.map_or(name, |preset| line.unwrap_or(preset.command(role)));
        let flag = preset.and(model).map(|_| r#"--model "$DEVRAG_MODEL""#);
        let command = [Some(start), flag, args].into_iter().flatten().collect::<Vec<_>>().join(" ");
        Self { preset, command, model: model.map(str::to_owned) }
    }

    pub(crate) fn adapter(&self) -> Adapter {
        self.preset.map_or(shell::read_line, |preset| preset.adapter)
    }

    /// The preset's own program, if the command starts with that and it is not installed.
    pub fn missing_program(&self, env: &Env) -> Option<&'static str> {
        let name = self.preset?.name;
        (self.command.split(' ').next() == Some(name) && find_program(env, name).is_none()).then_some(name)
    }
}

/// The one that was installed with this daemon.
pub fn mcp_program(env: &Env) -> Option<PathBuf> {
    const NAME: &str = "devrag-mcp";
    let sibling = std::env::current_exe().ok().map(|daemon| daemon.with_file_name(NAME)).filter(|path| path.is_file());
    sibling.or_else(|| find_program(env, NAME))
}
