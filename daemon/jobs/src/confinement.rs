//! Where a test or a set-up may write: its checkout, temporary folders and the tools' caches.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use devrag_proto::Env;
use tempfile::TempDir;

/// A project with the first file uses the cache that the variable names, or else the one below `$HOME`.
/// None holds a program on the `PATH`, or a tool's settings.
const CACHES: [(&str, &str, &str); 10] = [
    ("", "XDG_CACHE_HOME", ".cache"),
    ("package.json", "npm_config_cache", ".npm"),
    ("pnpm-lock.yaml", "npm_config_store_dir", ".local/share/pnpm/store"),
    ("yarn.lock", "YARN_CACHE_FOLDER", ".yarn/berry"),
    ("bun.lock", "BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("go.mod", "GOMODCACHE", "go/pkg"),
    ("go.mod", "GOCACHE", ".cache/go-build"),
    ("uv.lock", "UV_CACHE_DIR", ".cache/uv"),
    ("pom.xml", "MAVEN_REPO_LOCAL", ".m2/repository"),
    ("gradlew", "GRADLE_USER_HOME", ".gradle"),
];
const CARGO_FOLDERS: [&str; 2] = ["registry", "git"];
const CARGO_FILES: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

/// A private `$TMPDIR`. It is short, because tests put sockets there.
pub fn scratch() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("devrag-").permissions(fs::Permissions::from_mode(0o700));
    builder.tempdir_in("/tmp").or_else(|_| builder.tempdir())
}

pub(crate) fn writable(
    env: &Env,
    protected: &[PathBuf],
    extra: &[PathBuf],
    [checkout, scratch]: [&Path; 2],
) -> Vec<PathBuf> {
    let usual = ["/tmp", "/dev"].map(PathBuf::from).into_iter().chain(caches(env, checkout));
    let mut paths = vec![checkout.to_owned(), scratch.to_owned()];
    usual.filter_map(|path| path.canonicalize().ok()).for_each(|path| carve(path, protected, &mut paths));
    paths.extend_from_slice(extra);
    paths
}

/// A rule can name only what exists, so the caches that this project will need are made.
fn caches(env: &Env, checkout: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (mark, variable, below_home) in CACHES {
        let Some(path) = env.xdg_dir(variable, below_home) else { continue };
        _ = checkout.join(mark).exists().then(|| fs::create_dir_all(&path));
        paths.push(path);
    }
    if let Some(cargo) = env.xdg_dir("CARGO_HOME", ".cargo") {
        if checkout.join("Cargo.toml").exists() {
            CARGO_FOLDERS.iter().for_each(|name| _ = fs::create_dir_all(cargo.join(name)));
            CARGO_FILES.iter().for_each(|name| _ = File::create_new(cargo.join(name)));
        }
        paths.extend(CARGO_FOLDERS.iter().chain(&CARGO_FILES).map(|name| cargo.join(name)));
    }
    paths
}

/// Landlock has no exceptions. Where a folder holds something protected, its other entries are allowed one by one.
fn carve(path: PathBuf, protected: &[PathBuf], allowed: &mut Vec<PathBuf>) {
    if !protected.iter().any(|it| it.starts_with(&path)) {
        allowed.push(path);
    } else if !protected.contains(&path) {
        let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|entry| !entry.is_symlink()).for_each(|entry| carve(entry, protected, allowed));
    }
}
