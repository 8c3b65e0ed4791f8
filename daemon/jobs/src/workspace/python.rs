//! A virtualenv for each worktree, so that `pip install -e .` as set-up leaves the user's own alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devrag_process::{Ending, Excerpt, Program};
use devrag_proto::Env;

use crate::outside::{entries, installed_packages, virtualenv_in};
use crate::{JobError, JobSettings, Result};

const MARKS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini", "conftest.py"];

const LOCKS: [(&str, &str); 3] = [("uv sync", "uv.lock"), ("poetry ", "poetry.lock"), ("pipenv ", "Pipfile.lock")];

/// The new environment sees the caller's packages, pip and pytest among them, but installs only into itself.
const CREATE: &str = r#"
import glob, importlib.util, os, site, sys, venv
packages = [path for path in sys.path if path.endswith("-packages")]
if sys.prefix == sys.base_prefix:
    packages.insert(0, site.getusersitepackages())
if "DEVRAG_IS_LOCKED" in os.environ:
    packages = []
# A virtualenv that uv has made has no pip.
needs_pip = (not packages or not importlib.util.find_spec("pip")) and bool(importlib.util.find_spec("ensurepip"))
venv.create(".venv", symlinks=True, with_pip=needs_pip)
open(glob.glob(".venv/lib/*/site-packages")[0] + "/devrag-caller.pth", "w").write("\n".join(packages))
open(".venv/.gitignore", "w").write("*\n")
for pip in (".venv/bin/pip", ".venv/bin/pip3"):
    with open(pip, "w") as script:
        script.write('#!/bin/sh\nfor word; do shift; [ "$word" = --user ] || set -- "$@" "$word"; done\n')
        script.write('PIP_USER=0 exec "$(dirname "$0")/python" -m pip "$@"\n')
    os.chmod(pip, 0o755)
"#;

pub(crate) fn is_project(root: &Path) -> bool {
    MARKS.iter().any(|name| root.join(name).exists())
}

/// uv reuses its build of a local package for as long as these have their times, whatever became of the sources.
pub(super) fn touch_manifests(root: &Path, tracked: &[PathBuf]) -> Result<()> {
    for manifest in tracked.iter().filter(|file| file.ends_with("pyproject.toml") || file.ends_with("setup.py")) {
        if !root.join(manifest).is_symlink() {
            fs::File::open(root.join(manifest))?.set_modified(SystemTime::now())?;
        }
    }
    Ok(())
}

/// The folders of the user's checkout that the caller's Python imports from, relative to it.
pub(super) fn import_roots(caller: &Env, checkout: &Path) -> Vec<PathBuf> {
    let installed = installed_packages(caller, checkout).into_iter().flat_map(entries);
    let lists = installed
        .filter(|file| file.extension().is_some_and(|it| it == "pth"))
        .filter_map(|file| fs::read_to_string(file).ok());
    let lists: Vec<_> = lists.chain(caller.get("PYTHONPATH").map(|path| path.replace(':', "\n"))).collect();
    lists
        .iter()
        .flat_map(|list| list.lines())
        .filter_map(|line| Some(Path::new(line).strip_prefix(checkout).ok()?.to_owned()))
        .collect()
}

/// The virtualenv in the user's checkout, if they have not activated one, and set-up installs from no lock file.
pub(super) fn inactive_environment(settings: &JobSettings) -> Option<PathBuf> {
    let is_needed = settings.env.get("VIRTUAL_ENV").is_none() && lock_file(settings).is_none();
    virtualenv_in(&settings.git.location().root).filter(|_| is_needed)
}

fn lock_file(settings: &JobSettings) -> Option<&'static str> {
    let setup = settings.setup.as_deref().unwrap_or_default();
    LOCKS.into_iter().find(|(command, _)| setup.contains(command)).map(|(_, file)| file)
}

pub(super) fn own_environment(root: &Path) -> Option<PathBuf> {
    Some(root.join(".venv")).filter(|venv| venv.join("pyvenv.cfg").exists())
}

pub(super) fn give_own_environment(settings: &JobSettings, root: &Path, caller: &Env) -> Result<()> {
    let inactive = inactive_environment(settings);
    if !is_project(root) && inactive.is_none() || own_environment(root).is_some() {
        return Ok(());
    }
    let mut output = Excerpt::default();
    // With no Python that starts, set-up may bring its own, as uv does.
    // `-I` keeps the worktree's own modules from standing in for the standard library.
    let script = r#""$PYTHON" -I -c '' 2>/dev/null || exit 0; exec "$PYTHON" -I -"#;
    let python = inactive.map(|venv| venv.join("bin/python3"));
    let mut env = caller.clone().with("PYTHON", python.unwrap_or("python3".into()).display());
    // By hand, such a project sees none of the user's other packages, and pytest would load their plugins.
    let lock = lock_file(settings).and_then(|file| fs::read_to_string(root.join(file)).ok());
    if lock.is_some_and(|lock| lock.contains("\"pytest\"")) {
        env = env.with("DEVRAG_IS_LOCKED", 1);
    }
    let scratch = crate::confinement::scratch()?;
    match settings.run(
        Program { input: CREATE.into(), ..Program::shell(script, root, env) },
        scratch.path(),
        &mut output,
    )? {
        (Ending::Exited(0), _) => Ok(()),
        (ending, _) => {
            Err(JobError::Setup(format!("needs a virtualenv of its own, and making it {ending}:\n{output}")))
        }
    }
}
