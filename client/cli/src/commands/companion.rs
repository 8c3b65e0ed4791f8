//! The commands that are programs of their own, so that this one stays small.

use std::os::unix::process::CommandExt;
use std::process::Command;

use devrag_proto::{Error, ErrorKind};

use crate::session::Session;

/// Becomes `program`, as the same caller. Returns only if that fails.
#[expect(clippy::disallowed_methods, reason = "this process is replaced, so there is no child")]
pub fn exec(session: &mut Session, program: &str, args: &[String]) -> Error {
    let caller = session.link.caller_mut();
    let role = caller.role.iter().map(|role| format!("--as={role}"));
    let actor = caller.actor.iter().map(|actor| format!("--actor={actor}"));
    let error = Command::new(devrag_link::installed(program)).args(role.chain(actor)).args(args).exec();
    ErrorKind::FileError
        .because(format!("cannot run {program}: {error}"))
        .hint("install it next to devrag, or on the PATH")
}
