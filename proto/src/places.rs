//! Where client and daemon meet.

use std::path::PathBuf;

use crate::Env;

/// The socket for the user `uid`. It never depends on a repository's path, which may be too long for one.
pub fn socket_path(env: &Env, uid: u32) -> PathBuf {
    if let Some(path) = env.get("DEVRAG_SOCKET") {
        return path.into();
    }
    match env.dir("XDG_RUNTIME_DIR") {
        Some(dir) => dir.join("devrag/devragd.sock"),
        None => format!("/tmp/devrag-{uid}/devragd.sock").into(),
    }
}
