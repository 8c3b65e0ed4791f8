//! Undoes what in a caller's environment would make a checkout build, import or alter another one.

use std::path::Path;

use devrag_proto::Env;

use super::python;
use crate::{JobSettings, caches};

/// Each names one folder that every checkout would share.
const SHARED: [&str; 5] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "UV_PROJECT_ENVIRONMENT", "OLDPWD"];

pub(super) fn environment(mut env: Env, root: &Path, settings: &JobSettings) -> Env {
    env.0.retain(|name, _| !SHARED.contains(&name.as_str()));
    env = env.with("PWD", root.display());
    // If its `.git` is removed, Git must not go on to a repository above, such as one of the user's dotfiles.
    env = prepend(env, "GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root));
    if root.join("Cargo.toml").exists() {
        // Cargo's own config can share them too, and it judges freshness by time: a stale build would be tested.
        let target = root.join("target");
        env = env.with("CARGO_TARGET_DIR", target.display()).with("CARGO_BUILD_BUILD_DIR", target.display());
    }
    let mut imported = python::import_roots(&env, &settings.git.location().root);
    if python::is_project(root) {
        imported.extend(["", "src"].map(Into::into));
    }
    // Ahead of an editable install, which points at the user's checkout.
    for sources in imported.iter().map(|dir| root.join(dir)).filter(|dir| dir.is_dir()) {
        env = prepend(env, "PYTHONPATH", sources.components().as_path());
    }
    if root.join("pnpm-lock.yaml").exists()
        && let Some(store) = caches::pnpm_store(&env)
    {
        // Unless told, pnpm tries a write beside its store, and when that is refused makes one in the project.
        env = env.with("npm_config_store_dir", store.display()).with("pnpm_config_store_dir", store.display());
    }
    if let Some(venv) = python::own_environment(root) {
        if let Some(inactive) = python::inactive_environment(settings) {
            env = prepend(env, "PATH", &inactive.join("bin"));
        }
        env = prepend(env, "PATH", &venv.join("bin")).with("VIRTUAL_ENV", venv.display());
    }
    env
}

fn prepend(env: Env, name: &str, dir: &Path) -> Env {
    let rest = env.get(name).map(|rest| format!(":{rest}")).unwrap_or_default();
    env.with(name, format!("{}{rest}", dir.display()))
}
