//! Python: the test runner and the linters.

use std::collections::BTreeMap;

use super::project::{Project, lookup, quoted};
use super::python_packages::setup;
use super::toolchain::{ProposedCheck, Toolchain};
use crate::diff::paths::file_name;
use crate::{Format, Suite};

const PYTEST: &str = r#"python3 -m pytest --continue-on-collection-errors --junitxml="$DEVRAG_JUNIT""#;
const CONFIG_FILES: [&str; 4] = ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini"];
const PYTHON_FILES: Option<&str> = Some("*.py,*.pyi,*.toml");
/// How many test files are read to tell their runner.
const SAMPLE: usize = 50;

pub(super) fn wraps_rust(project: &Project) -> bool {
    let manifest = project.read("pyproject.toml");
    ["maturin", "setuptools-rust"].iter().any(|tool| manifest.contains(tool)) && test_files(project).next().is_some()
}

pub(super) fn detect(project: &Project) -> Option<Toolchain> {
    let requirements = project.files().filter(|path| path.contains("requirements") && path.ends_with(".txt"));
    let config: String = CONFIG_FILES.into_iter().chain(requirements).map(|name| project.read(name)).collect();
    let is_python = project.has_any(&CONFIG_FILES) || project.has_any(&["requirements.txt", "Pipfile"]);
    // In a project of another language, only tests in the usual places count.
    let is_in_a_usual_place =
        |path: &&str| ["", "test", "tests"].contains(&folder_of(path)) && project.read(path).contains("def test");
    let tests: Vec<_> = test_files(project).filter(|path| is_python || is_in_a_usual_place(path)).collect();
    let names_pytest =
        config.contains("pytest") || project.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"]);
    let needs_pytest = |path: &&str| {
        let source = project.read(path);
        source.contains("pytest") || !source.contains("Test") || source.lines().any(|line| line.starts_with("def test"))
    };
    let is_named_for_pytest = |path: &&&str| path.contains("test_") || path.ends_with("_test.py");
    let has_test_cases = tests.iter().take(SAMPLE).any(|path| project.read(path).contains("TestCase"));
    let uses_pytest = names_pytest
        || tests.iter().filter(is_named_for_pytest).take(SAMPLE).any(|path| needs_pytest(path) || !has_test_cases);
    let suite = match uses_pytest {
        true => Some(Suite::new(PYTEST, Format::Junit)),
        false if project.has("manage.py") => Some(Suite::new("python3 manage.py test", Format::ExitCode)),
        false => has_test_cases.then(|| Suite::new(unittest(project, &tests), Format::Junit)),
    };
    (is_python || suite.is_some()).then(|| Toolchain {
        name: "python",
        suite,
        setup: setup(project, uses_pytest),
        checks: linters(project, &config),
    })
}

fn test_files<'a>(project: &'a Project) -> impl Iterator<Item = &'a str> {
    project.files().filter(|path| {
        let name = file_name(path);
        name.ends_with(".py") && name.starts_with("test") || name.ends_with("_test.py")
    })
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Discovery goes only into packages, so it must start from the folder above the tests' own.
fn unittest(project: &Project, tests: &[&str]) -> String {
    let mut starts: BTreeMap<&str, usize> = BTreeMap::new();
    for test in tests {
        let mut folder = folder_of(test);
        while !folder.is_empty() && project.has(&format!("{folder}/__init__.py")) {
            folder = folder_of(folder);
        }
        *starts.entry(folder).or_default() += 1;
    }
    let mut command = "python3 -m unittest discover".to_owned();
    if let Some((start, _)) = starts.into_iter().max_by_key(|(_, count)| *count).filter(|(start, _)| !start.is_empty())
    {
        command += &format!(" -s {}", quoted(start));
    }
    if tests.iter().any(|path| path.ends_with("_test.py")) {
        command += " -p '*test*.py'";
    }
    command
}

/// `config` is the text of the manifests.
fn linters(project: &Project, config: &str) -> Vec<ProposedCheck> {
    let is_configured = |sections: &[&str], files: &[&str]| {
        sections.iter().any(|section| config.contains(section)) || project.has_any(files)
    };
    let automation = project.automation();
    let manifest = project.read_toml("pyproject.toml");
    let ini = ["mypy.ini", ".mypy.ini"].map(|name| project.read(name)).concat();
    let gives = |key: &&str| {
        lookup(&manifest, &["tool", "mypy", key]).is_some() || ini.lines().any(|line| line.starts_with(key))
    };
    let mypy = match ["files", "packages", "modules"].iter().any(gives) {
        true => "mypy",
        false if project.has("src") => "mypy src",
        false => "mypy .",
    };
    let candidates = [
        ("ruff", "ruff check --no-fix", is_configured(&["[tool.ruff"], &["ruff.toml", ".ruff.toml"])),
        (
            "ruff-format",
            "ruff format --check",
            automation.contains("ruff format") || automation.contains("ruff-format"),
        ),
        ("black", "black --check .", is_configured(&["[tool.black]"], &[])),
        ("flake8", "flake8 --extend-exclude=.venv", is_configured(&["[flake8]"], &[".flake8"])),
        ("mypy", mypy, is_configured(&["[tool.mypy]", "[mypy]"], &["mypy.ini", ".mypy.ini"])),
        ("pyright", "pyright", is_configured(&["[tool.pyright]"], &["pyrightconfig.json"])),
    ];
    let configured = candidates.into_iter().filter(|(_, _, is_configured)| *is_configured);
    configured.map(|(name, command, _)| ProposedCheck::new(name, command, PYTHON_FILES)).collect()
}
