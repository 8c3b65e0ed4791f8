//! Where a test or a set-up may write: its checkout, temporary folders and the tools' caches.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use devrag_proto::Env;
use tempfile::TempDir;

use crate::caches;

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
    let usual = ["/tmp", "/dev"].map(PathBuf::from).into_iter().chain(caches::prepare(env, checkout));
    let mut paths = vec![checkout.to_owned(), scratch.to_owned()];
    usual.filter_map(|path| path.canonicalize().ok()).for_each(|path| carve(path, protected, &mut paths));
    paths.extend_from_slice(extra);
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
