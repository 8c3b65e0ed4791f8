//! Guessing how a project is set up, tested and linted, from its files.

mod compiled;
mod javascript;
mod project;
mod python;
mod python_packages;
#[cfg(test)]
mod tests;
mod toolchain;

use std::collections::BTreeSet;
use std::path::{Component, Path};

pub use self::project::Project;
pub use self::toolchain::ProposedCheck;
use self::toolchain::Toolchain;
use crate::{Format, Suite};

#[derive(Debug, Default)]
pub struct Detected {
    pub suite: Option<Suite>,
    pub setup: Option<String>,
    /// What the project configures beside its tests. Not all of it need pass, or be installed.
    pub checks: Vec<ProposedCheck>,
    /// The folders beside the repository that its manifests name.
    pub siblings: Vec<String>,
    /// Much of npm's world skips or refuses a file that has a dot-folder anywhere in its path.
    pub minds_dot_folders: bool,
}

const MANIFESTS: [&str; 7] =
    ["Cargo.toml", "go.mod", "go.work", "package.json", "pnpm-workspace.yaml", "pyproject.toml", "requirements.txt"];

/// The first toolchain with tests gives the suite. The others' tests are proposed as checks.
pub fn detect(project: &Project) -> Detected {
    let [first, second] =
        if python::wraps_rust(project) { [python::detect, compiled::rust] } else { [compiled::rust, python::detect] };
    let toolchains = [first, compiled::go, second, compiled::java, javascript::detect].map(|detect| detect(project));
    let mut found =
        Detected { siblings: siblings(project), minds_dot_folders: project.has("package.json"), ..Detected::default() };
    let mut setups = Vec::new();
    for Toolchain { name, suite, setup, checks } in toolchains.into_iter().flatten() {
        let is_installed = |command: &String| project.has_program(command.split(' ').next().unwrap_or_default());
        let is_main = found.suite.is_none() && suite.is_some();
        if !is_main && !setup.iter().all(is_installed) {
            continue;
        }
        setups.extend(setup);
        found.checks.extend(checks);
        match suite {
            Some(suite) if !is_main => {
                found.checks.push(ProposedCheck { name: format!("{name}-tests"), suite, paths: None })
            }
            Some(suite) => found.suite = Some(suite),
            None => {}
        }
    }
    found.setup = Some(setups.join(" && ")).filter(|all| !all.is_empty());
    found.suite = found.suite.or_else(|| make(project));
    found
}

fn make(project: &Project) -> Option<Suite> {
    let rules = ["GNUmakefile", "makefile", "Makefile"].map(|name| project.read(name)).concat();
    let heads = rules.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let targets: Vec<_> =
        heads.filter(|(_, rest)| !rest.starts_with('=')).flat_map(|(names, _)| names.split_whitespace()).collect();
    let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
    Some(Suite::new(format!("make {target}"), Format::ExitCode))
}

fn siblings(project: &Project) -> Vec<String> {
    let mut names = BTreeSet::new();
    for manifest in project.files().filter(|path| MANIFESTS.iter().any(|name| Path::new(path).ends_with(name))) {
        let (text, depth) = (project.read(manifest), manifest.matches('/').count());
        for word in text.split(|c: char| c.is_whitespace() || "\"':,[".contains(c)) {
            let parts: Vec<_> = Path::new(word).components().filter(|part| *part != Component::CurDir).collect();
            let ups = parts.iter().take_while(|part| **part == Component::ParentDir).count();
            if let Some(Component::Normal(name)) = parts.get(ups).filter(|_| ups == depth + 1)
                && project.root.with_file_name(name).is_dir()
                && project.root.file_name() != Some(name)
            {
                names.insert(name.to_string_lossy().into_owned());
            }
        }
    }
    names.into_iter().collect()
}
