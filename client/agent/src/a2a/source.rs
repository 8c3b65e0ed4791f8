//! The checkout's files on their way out, and a patch on its way in.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use devrag_process::{Excerpt, Program};
use devrag_proto::agent::Ending;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::session::{Result, Session};

const SOURCE_BYTES: usize = 32 << 20;
const GIT_TIME: Duration = Duration::from_secs(120);

type Archive = tar::Builder<GzEncoder<Vec<u8>>>;

/// As a tar.gz. What Git ignores, such as `.env`, stays here.
pub fn archive(session: &Session) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    archive.follow_symlinks(false);
    let packed = add(session, &mut archive, "".as_ref()).and_then(|()| archive.into_inner()?.finish());
    packed.map_err(|error| Ending::denied(format!("the source cannot be sent: {error}")))
}

fn add(session: &Session, archive: &mut Archive, folder: &Path) -> io::Result<()> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"];
    let names = git(session, folder, &list, &[]).map_err(io::Error::other)?;
    for name in names.split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let relative = folder.join(OsStr::from_bytes(name));
        let path = session.checkout.join(&relative);
        match path.symlink_metadata() {
            Ok(entry) if entry.is_dir() && path.join(".git").exists() => add(session, archive, &relative)?,
            Ok(entry) if !entry.is_dir() => archive.append_path_with_name(path, relative)?,
            _ => {}
        }
        if archive.get_ref().get_ref().len() > SOURCE_BYTES {
            return Err(io::Error::other(format!("it has more than {SOURCE_BYTES} bytes when packed")));
        }
    }
    Ok(())
}

/// Git refuses a path that leaves the checkout, goes through a link or is in `.git`.
pub fn apply(session: &Session, mut patch: Vec<u8>, may_be_applied: bool) -> Result<()> {
    if !patch.ends_with(b"\n") {
        patch.push(b'\n');
    }
    if may_be_applied && git(session, "".as_ref(), &["apply", "--reverse", "--check"], &patch).is_ok() {
        return Ok(());
    }
    let applied = git(session, "".as_ref(), &["apply", "--whitespace=nowarn"], &patch);
    applied.map(drop).map_err(|why| Ending::failed(format!("the agent's patch does not apply:\n{why}")))
}

fn git(session: &Session, folder: &Path, args: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let program = Program::new(["git"].iter().chain(args), session.checkout.join(folder), session.env.clone());
    let output = Program { input: input.to_vec(), ..program }.output(GIT_TIME, &session.cancel, None);
    let output = output.map_err(|error| error.to_string())?;
    if output.code == Some(0) { Ok(output.stdout) } else { Err(Excerpt::of(&output.stderr).to_string()) }
}
