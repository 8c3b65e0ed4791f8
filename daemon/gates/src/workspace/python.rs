//! A virtualenv for each worktree, so that `pip install -e .` as set-up leaves the user's own alone.

use std::fs;
use std::path::{Path, PathBuf};

use devrag_process::{Ending, Excerpt, Program};
use devrag_proto::Env;

use crate::{GateError, Result, Settings};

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

/// The folders of the user's checkout that the caller's Python imports from, relative to it.
pub(super) fn import_roots(caller: &Env, checkout: &Path) -> Vec<PathBuf> {
    let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let prefixes = [caller.dir("VIRTUAL_ENV"), caller.dir("CONDA_PREFIX"), Some(checkout.join(".venv"))];
    let installed = prefixes
        .into_iter()
        .flatten()
        .flat_map(|prefix| entries(prefix.join("lib")))
        .flat_map(|it| entries(it.join("site-packages")));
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

pub(super) fn give_own_environment(settings: &Settings, root: &Path, caller: &Env) -> Result<()> {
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
        ending => Err(GateError::Setup(format!("needs a virtualenv of its own, and making it {ending}:\n{output}"))),
    }
}
