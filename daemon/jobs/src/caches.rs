//! The folders that package managers and build tools download into. None holds a program on the `PATH`, or settings.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use devrag_proto::Env;

const GRADLE: &[&str] = &["gradlew", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
/// Not all of its home, where `init.d` holds scripts that every build runs.
const GRADLE_FOLDERS: [&str; 10] =
    [".tmp", "android", "build-scan-data", "caches", "daemon", "jdks", "native", "notifications", "workers", "wrapper"];
const GO: &[&str] = &["go.mod", "go.work"];
const CARGO_FILES: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

/// Confinement can allow only what exists, so those that the project in `checkout` will need are made.
pub(crate) fn prepare(env: &Env, checkout: &Path) -> Vec<PathBuf> {
    let is_used = |marks: &[&str]| marks.iter().any(|mark| checkout.join(mark).exists());
    let mut paths = Vec::new();
    for (marks, folder) in folders(env) {
        if let Some(folder) = folder.as_ref().filter(|_| is_used(marks)) {
            _ = fs::create_dir_all(folder);
        }
        paths.extend(folder);
    }
    for file in env.xdg_dir("CARGO_HOME", ".cargo").iter().flat_map(|cargo| CARGO_FILES.map(|name| cargo.join(name))) {
        if is_used(&["Cargo.toml"]) {
            _ = File::create_new(&file);
        }
        paths.push(file);
    }
    paths
}

/// Each with the files that show that a project uses it.
fn folders(env: &Env) -> Vec<(&'static [&'static str], Option<PathBuf>)> {
    let below = |folder: Option<PathBuf>, name: &str| folder.map(|folder| folder.join(name));
    let go_path = go_setting(env, "GOPATH").and_then(|list| std::env::split_paths(&list).next());
    let gradle = GRADLE_FOLDERS.map(|name| (GRADLE, below(env.xdg_dir("GRADLE_USER_HOME", ".gradle"), name)));
    let mut folders: Vec<(&[&str], _)> = vec![
        (&["."], env.xdg_dir("XDG_CACHE_HOME", ".cache")),
        (&["Cargo.toml"], below(env.xdg_dir("CARGO_HOME", ".cargo"), "registry")),
        (&["Cargo.toml"], below(env.xdg_dir("CARGO_HOME", ".cargo"), "git")),
        (&["package.json"], env.xdg_dir("npm_config_cache", ".npm")),
        (&["package.json"], env.dir("COREPACK_HOME")),
        (&["pnpm-lock.yaml"], pnpm_store(env)),
        // The version of pnpm that `packageManager` pins.
        (&["pnpm-lock.yaml"], below(pnpm_home(env), ".tools")),
        (&["pnpm-lock.yaml"], below(env.xdg_dir("XDG_STATE_HOME", ".local/state"), "pnpm")),
        (&["yarn.lock"], env.dir("YARN_CACHE_FOLDER")),
        (&["yarn.lock"], env.dir("YARN_GLOBAL_FOLDER").or(below(env.dir("XDG_DATA_HOME"), "yarn/berry"))),
        (&["yarn.lock"], below(env.dir("HOME"), ".yarn/berry")),
        (
            &["bun.lock", "bun.lockb"],
            env.dir("BUN_INSTALL_CACHE_DIR").or(below(env.xdg_dir("BUN_INSTALL", ".bun"), "install/cache")),
        ),
        (GO, below(go_path.or(below(env.dir("HOME"), "go")), "pkg")),
        (GO, go_setting(env, "GOMODCACHE").map(PathBuf::from)),
        (GO, go_setting(env, "GOCACHE").map(PathBuf::from)),
        (&["uv.lock"], env.dir("UV_CACHE_DIR")),
        (&["poetry.lock"], env.dir("POETRY_CACHE_DIR")),
        (&[], env.dir("PIP_CACHE_DIR")),
        (&["pom.xml"], env.xdg_dir("MAVEN_REPO_LOCAL", ".m2/repository")),
        (&["mvnw"], below(env.dir("HOME"), ".m2/wrapper")),
    ];
    folders.extend(gradle);
    folders
}

fn pnpm_home(env: &Env) -> Option<PathBuf> {
    env.dir("PNPM_HOME").or_else(|| Some(env.xdg_dir("XDG_DATA_HOME", ".local/share")?.join("pnpm")))
}

pub(crate) fn pnpm_store(env: &Env) -> Option<PathBuf> {
    let given = env.dir("pnpm_config_store_dir").or(env.dir("npm_config_store_dir"));
    given.or_else(|| Some(pnpm_home(env)?.join("store")))
}

/// From the environment, or as `go env -w` has stored it.
fn go_setting(env: &Env, name: &str) -> Option<String> {
    let stored = || {
        let file = env.dir("GOENV").or_else(|| Some(env.xdg_dir("XDG_CONFIG_HOME", ".config")?.join("go/env")))?;
        let text = fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
    };
    env.get(name).map(str::to_owned).or_else(stored).filter(|value| value.starts_with('/'))
}
