//! A virtualenv for each worktree, so that `pip install -e .` as set-up leaves the user's own alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use devrag_process::{Ending, Excerpt, Program};
use devrag_proto::Env;

use crate::outside::{entries, installed_packages};
use crate::{JobError, JobSettings, Result};

const MARKS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini", "conftest.py"];

/// The new environment sees the caller's packages, pip and pytest among them, but installs only into itself.
const CREATE: &str = r#"
import glob, os, sys, venv
venv.create(".venv", symlinks=True)
packages = [path for path in sys.path if path.endswith("-packages")]
open(glob.glob(".venv/lib/*/site-packages")[0] + "/devrag-caller.pth", "w").write("\n".join(packages))
open(".venv/.gitignore", "w").write("*\n")
for pip in (".venv/bin/pip", ".venv/bin/pip3"):
    with open(pip, "w") as script:
        script.write('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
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

pub(super) fn own_environment(root: &Path) -> Option<PathBuf> {
    Some(root.join(".venv")).filter(|venv| venv.join("pyvenv.cfg").exists())
}

pub(super) fn give_own_environment(settings: &JobSettings, root: &Path, caller: &Env) -> Result<()> {
    if !is_project(root) || own_environment(root).is_some() {
        return Ok(());
    }
    let mut output = Excerpt::default();
    // `-I` keeps the worktree's own modules from standing in for the standard library.
    let script = r#"command -v python3 >/dev/null || exit 0; exec python3 -I -"#;
    let scratch = crate::confinement::scratch()?;
    match settings.run(
        Program { input: CREATE.into(), ..Program::shell(script, root, caller.clone()) },
        scratch.path(),
        &mut output,
    )? {
        Ending::Exited(0) => Ok(()),
        ending => Err(JobError::Setup(format!("needs a virtualenv of its own, and making it {ending}:\n{output}"))),
    }
}
