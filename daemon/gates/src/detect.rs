//! Guessing a project's test runner and set-up from its files.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{Format, Suite};

#[derive(Debug, Default, PartialEq)]
pub struct Detected {
    pub suite: Option<Suite>,
    pub setup: Option<String>,
}

/// By lock file. Each installs into the worktree, and exactly what is locked.
const NODE_SETUPS: [(&str, &str); 4] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
];
const PYTHON_SETUPS: [(&str, &str); 3] =
    [("uv.lock", "uv sync --frozen"), ("poetry.lock", "poetry install"), ("Pipfile.lock", "pipenv sync --dev")];

/// With these, setuptools-scm and hatch-vcs write an ignored module at install time, and nothing imports without it.
const VERSION_FILE_KEYS: [&str; 3] = ["version-file", "version_file", "write_to"];

const PYTEST: &str = r#"-m pytest --continue-on-collection-errors --junitxml="$DEVRAG_JUNIT""#;
const NODE_TEST: &str = r#"NODE_OPTIONS="$NODE_OPTIONS --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=$DEVRAG_JUNIT" npm test"#;
const VITEST: &str = r#"npm test -- --run --reporter=default --reporter=junit --outputFile.junit="$DEVRAG_JUNIT""#;
const JEST: &str = r#"npm test -- --ci --reporters=default --reporters="$DEVRAG_JEST_REPORTER""#;

pub fn detect(root: &Path) -> Detected {
    let text = |name: &str| fs::read_to_string(root.join(name)).ok();
    let package: Value =
        text("package.json").and_then(|it| it.trim_start_matches('\u{feff}').parse().ok()).unwrap_or_default();
    let locked =
        |setups: &[(&str, &'static str)]| setups.iter().find(|(file, _)| root.join(file).exists()).map(|it| it.1);
    let has_dependencies = ["dependencies", "devDependencies", "workspaces"].iter().any(|key| !package[key].is_null());
    let node_setup = locked(&NODE_SETUPS).or(has_dependencies.then_some("npm install --no-package-lock"));
    let python_setup = locked(&PYTHON_SETUPS);

    // Also for a single package, which a task may give members.
    let cargo = |_| Suite::new("cargo test --no-fail-fast --workspace", Format::Libtest);
    let make = |_| Suite::new("make test", Format::ExitCode);
    let suite = (text("Cargo.toml").map(cargo))
        .or_else(|| text("go.mod").or(text("go.work")).map(|_| Suite::new("go test -json ./...", Format::GoJson)))
        .or_else(|| pytest(root, python_setup.is_some()))
        .or_else(|| npm(package["scripts"]["test"].as_str()?))
        .or_else(|| text("Makefile").filter(|rules| rules.lines().any(|line| line.starts_with("test:"))).map(make));
    let writes_its_version =
        text("pyproject.toml").is_some_and(|it| VERSION_FILE_KEYS.iter().any(|key| it.contains(key)));
    let python_setup = python_setup.or(writes_its_version.then_some("pip install --no-deps -e ."));
    let setup =
        node_setup.into_iter().chain(python_setup).map(str::to_owned).reduce(|first, second| first + " && " + &second);
    Detected { suite, setup }
}

fn pytest(root: &Path, is_set_up: bool) -> Option<Suite> {
    let configures = |name: &&str| fs::read_to_string(root.join(name)).is_ok_and(|text| text.contains("pytest"));
    let names =
        ["", "tests", "test"].iter().flat_map(|dir| fs::read_dir(root.join(dir)).into_iter().flatten().flatten());
    let is_sign = |name: &str| {
        ["pytest.ini", "conftest.py"].contains(&name)
            || name.ends_with("_test.py")
            || name.starts_with("test_") && name.ends_with(".py")
    };
    let found =
        ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"].iter().any(configures)
            || names.into_iter().any(|entry| is_sign(&entry.file_name().to_string_lossy()));
    // With no set-up a worktree has no virtualenv, and the project's own may not be active.
    let own = Some(root.join(".venv/bin/python")).filter(|python| python.exists() && !is_set_up);
    let python =
        own.map_or("python3".to_owned(), |path| format!("'{}'", path.display().to_string().replace('\'', r"'\''")));
    found.then(|| Suite::new(format!("{python} {PYTEST}"), Format::Junit))
}

fn npm(script: &str) -> Option<Suite> {
    // Arguments after `--` reach only the script's last command.
    let last: Vec<_> = script.rsplit(['&', ';', '|']).next()?.split_whitespace().collect();
    let runs = |program: &str| {
        last.iter().any(|word| word.rsplit('/').next().is_some_and(|it| it.trim_end_matches(".js") == program))
    };
    let known = [(runs("vitest"), VITEST), (runs("jest"), JEST), (last.contains(&"--test"), NODE_TEST)];
    // A script that names its own reporter is left as it is.
    match known.into_iter().find(|(is_it, _)| *is_it && !script.contains("reporter")) {
        _ if script.contains("no test specified") => None,
        Some((_, command)) => Some(Suite::new(command, Format::Junit)),
        None => Some(Suite::new("npm test", Format::ExitCode)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_is_known_by_its_files() {
        let script = |script: &str| ("package.json", format!(r#"{{"scripts":{{"test":"{script}"}}}}"#));
        for ((name, text), expected) in [
            (("Cargo.toml", "[workspace]".to_owned()), Some("cargo test --no-fail-fast --workspace")),
            (("go.mod", String::new()), Some("go test -json")),
            (("test_calc.py", String::new()), Some("python3 -m pytest")),
            (("Makefile", "all:\ntest: all\n".into()), Some("make test")),
            (script("tsc && vitest run"), Some(VITEST)),
            (script("node --experimental-vm-modules node_modules/jest/bin/jest.js"), Some(JEST)),
            (script("node --test test/"), Some(NODE_TEST)),
            (script("echo no test specified && exit 1"), None),
        ] {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join(name), text).unwrap();
            let command = detect(dir.path()).suite.map(|suite| suite.command);
            assert_eq!(command.as_deref().map(|it| &it[..expected.unwrap().len()]), expected);
        }
        assert_eq!(npm("jest && eslint .").unwrap().format, Format::ExitCode);
    }

    #[test]
    fn a_version_file_that_is_generated_calls_for_set_up() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("pyproject.toml"), "[tool.hatch.build.hooks.vcs]\nversion-file = 'a.py'").unwrap();
        assert_eq!(detect(dir.path()).setup.unwrap(), "pip install --no-deps -e .");
    }
}
