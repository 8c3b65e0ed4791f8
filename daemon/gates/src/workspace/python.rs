//! A virtualenv for each worktree, so that `pip install -e .` as set-up leaves the user's own alone.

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
    match settings.run(Program { input: CREATE.into(), ..Program::shell(script, root, caller.clone()) }, &mut output)? {
        Ending::Exited(0) => Ok(()),
        ending => Err(GateError::Setup(format!("needs a virtualenv of its own, and making it {ending}:\n{output}"))),
    }
}
