//! Sending an agent's files back: each time, only those that have changed since the last.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use devrag_git::TreeId;
use devrag_jobs::{JobError, Result, Workspace};
use devrag_proto::CommitId;

use crate::channel::Sender;
use crate::protocol::{Bytes, CHUNK_BYTES, FileState, Reply, Save, Terms};

/// A file that is younger may change again within the same tick of the file system's clock.
const SETTLED: Duration = Duration::from_secs(2);
const PATHS_NAMED: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Stamp {
    Removed,
    /// Its inode, its size, and the seconds and nanoseconds of its last change.
    File(u64, u64, i64, i64),
}

pub struct Saver<'a> {
    workspace: &'a Workspace,
    replies: &'a Sender,
    start: CommitId,
    given: TreeId,
    /// What this holds already is no secret.
    public: TreeId,
    /// `None` where it must be sent again.
    sent: HashMap<PathBuf, Option<Stamp>>,
}

impl<'a> Saver<'a> {
    pub fn new(workspace: &'a Workspace, terms: &Terms, replies: &'a Sender) -> Result<Self> {
        let (git, start) = (&workspace.settings().git, terms.commit.clone());
        let public = git.tree_of(terms.base.as_ref().map_or(&start, |(_, base)| base))?;
        Ok(Self { workspace, replies, given: git.tree_of(&start)?, public, start, sent: HashMap::new() })
    }

    pub fn save(&mut self, has_ended: bool) -> Result<()> {
        let checkout = &self.workspace.checkout;
        let changed = match self.workspace.changed_files(&self.public) {
            Err(_) if has_ended => {
                checkout.repair(&self.given)?;
                self.workspace.changed_files(&self.public)?
            }
            changed => changed?,
        };
        let Some((files, withheld)) = changed else {
            let left_out = Some("its checkout was deleted during the attempt".to_owned());
            return self.send(&Reply::Saved(Save { visit: None, left_out }));
        };
        // One that was sent and is no change now has been put back, or removed.
        let mut paths: BTreeSet<PathBuf> = self.sent.keys().cloned().chain(files).collect();
        for (path, _) in &withheld {
            paths.remove(path);
        }
        for path in paths {
            self.send_if_changed(path)?;
        }
        let reasons: Vec<_> =
            withheld.iter().take(PATHS_NAMED).map(|(path, why)| format!("{}: {why}", path.display())).collect();
        let left_out = (!reasons.is_empty()).then(|| reasons.join("\n"));
        self.send(&Reply::Saved(Save { visit: checkout.last_visit(&self.start), left_out }))
    }

    fn send_if_changed(&mut self, path: PathBuf) -> Result<()> {
        let file = self.workspace.path().join(&path);
        let entry = file.symlink_metadata().ok().filter(|entry| entry.is_file() || entry.is_symlink());
        let entry = entry.filter(|_| self.workspace.checkout.has_file(&path));
        let stamp =
            entry.as_ref().map_or(Stamp::Removed, |it| Stamp::File(it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        if self.sent.get(&path) == Some(&Some(stamp)) {
            return Ok(());
        }
        let changed_at =
            entry.as_ref().map(|it| SystemTime::UNIX_EPOCH + Duration::from_secs(it.ctime().unsigned_abs()));
        let is_settled = changed_at.is_none_or(|time| time.elapsed().is_ok_and(|age| age > SETTLED));
        self.sent.insert(path.clone(), None);
        match entry {
            None => self.send_file(&path, FileState::Removed, io::empty())?,
            Some(entry) if entry.is_symlink() => {
                self.send_file(&path, FileState::Link, &fs::read_link(file)?.into_os_string().into_vec()[..])?
            }
            Some(entry) if entry.mode() & 0o100 != 0 => {
                self.send_file(&path, FileState::Executable, File::open(file)?)?
            }
            Some(_) => self.send_file(&path, FileState::Plain, File::open(file)?)?,
        }
        self.sent.insert(path, is_settled.then_some(stamp));
        Ok(())
    }

    fn send_file(&self, path: &Path, state: FileState, mut content: impl Read) -> Result<()> {
        self.send(&Reply::File(Bytes(path.as_os_str().as_bytes().to_vec()), state))?;
        loop {
            let mut chunk = Vec::new();
            if content.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? == 0 {
                return Ok(());
            }
            self.send(&Reply::Chunk(Bytes(chunk)))?;
        }
    }

    fn send(&self, reply: &Reply) -> Result<()> {
        self.replies.send(reply).map_err(|gone| JobError::Lost(gone.0))
    }
}
