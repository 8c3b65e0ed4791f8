//! Guessing a project's test runner and set-up from its files.

use std::path::Path;

use crate::{Format, Suite};

#[derive(Debug, Default, PartialEq)]
pub struct Detected {
    pub suite: Option<Suite>,
    pub setup: Option<String>,
}

/// By lock file. Each installs into the worktree, and exactly what is locked.
const SETUPS: [(&str, &str); 7] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
    ("uv.lock", "uv sync --frozen"),
    ("poetry.lock", "poetry install"),
    ("Pipfile.lock", "pipenv sync --dev"),
];

pub fn detect(root: &Path) -> Detected {
    let has = |name: &str| root.join(name).exists();
    let command = [("Cargo.toml", "cargo test"), ("go.mod", "go test ./..."), ("package.json", "npm test")]
        .into_iter()
        .find_map(|(file, command)| has(file).then_some(command));
    let setups: Vec<_> = SETUPS.into_iter().filter(|(file, _)| has(file)).map(|(_, command)| command).collect();
    Detected {
        suite: command.map(|command| Suite { command: command.into(), format: Format::ExitCode }),
        setup: (!setups.is_empty()).then(|| setups.join(" && ")),
    }
}
