//! The bare repository that stands in for the user's, and a pack on its way into it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use devrag_git::Repo;
use devrag_jobs::Result;
use devrag_process::files;
use devrag_proto::{CommitId, Env};

use super::home::{Home, lock_file};
use crate::protocol::{Offer, Reply};

/// A line for each object whose whole history is here, the newest last.
const RECEIVED_FILE: &str = "devrag-received";
const RECEIVED_KEPT: usize = 20_000;
const HAVES: usize = 64;

pub fn path_of(home: &Home, submodule: &[PathBuf]) -> PathBuf {
    submodule.iter().fold(home.root.join("mirror.git"), |above, path| above.join("modules").join(path))
}

/// While it lasts, the other runners wait, and may then lack nothing.
pub struct Delivery {
    git: Repo,
    offer: Offer,
    received: Vec<String>,
    pack: File,
    _lock: File,
}

impl Delivery {
    /// The answer to an offer, and the delivery if one must follow.
    pub fn consider(home: &Home, env: &Env, offer: Offer) -> Result<(Reply, Option<Self>)> {
        let (path, lock) = (path_of(home, &offer.submodule), lock_file(&home.root.join("locks/mirror"))?);
        lock.lock()?;
        let is_sha256 = offer.objects.first().is_some_and(|object| object.as_str().len() == 64);
        let git = devrag_git::open_mirror(&path, is_sha256, env, home.lock.clone())?;
        let received = match fs::read_to_string(path.join(RECEIVED_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text?,
        };
        let known: HashSet<&str> = received.lines().collect();
        let objects: Vec<CommitId> = offer.objects.iter().filter(|it| !known.contains(it.as_str())).cloned().collect();
        if objects.is_empty() {
            write_refs(&git, &offer)?;
            return Ok((Reply::Done, None));
        }
        let has = received.lines().rev().filter_map(|line| line.parse().ok()).take(HAVES).collect();
        let mut received: Vec<String> = received.lines().map(str::to_owned).collect();
        // Tags are old, and would push out the commits that the next ones build on.
        let at = if offer.packed_refs.is_some() { received.len().saturating_sub(HAVES) } else { received.len() };
        received.splice(at..at, objects.iter().map(ToString::to_string));
        let delivery = Self { git, offer, received, pack: tempfile::tempfile_in(&path)?, _lock: lock };
        Ok((Reply::Lacks { objects, has }, Some(delivery)))
    }

    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.pack.write_all(bytes)
    }

    pub fn finish(self) -> Result<()> {
        self.git.unpack(self.pack)?;
        write_refs(&self.git, &self.offer)?;
        let kept = &self.received[self.received.len().saturating_sub(RECEIVED_KEPT)..];
        // If a power cut loses this, the objects are only sent again.
        let (file, draft) = [RECEIVED_FILE, "devrag-draft"].map(|name| self.git.location().git_dir.join(name)).into();
        fs::write(&draft, kept.join("\n") + "\n")?;
        Ok(fs::rename(draft, file)?)
    }
}

fn write_refs(git: &Repo, offer: &Offer) -> io::Result<()> {
    for (name, text) in [("packed-refs", &offer.packed_refs), ("shallow", &offer.shallow)] {
        let path = git.location().git_dir.join(name);
        if let Some(text) = text.as_ref().filter(|text| fs::read_to_string(&path).unwrap_or_default() != **text) {
            files::replace(&path, text)?;
        }
    }
    Ok(())
}
