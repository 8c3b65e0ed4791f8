//! Sending an agent's files back: each time, only those that have changed since the last.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use devrag_git::{TreeId, Visit};
use devrag_jobs::{JobError, Result, Withheld, Workspace};
use devrag_proto::CommitId;

use crate::channel::Sender;
use crate::left_out::LeftOut;
use crate::protocol::{Bytes, CHUNK_BYTES, FileState, JobConfig, MAX_BYTES, MAX_FILES, Reply, Save};

/// A file that is younger may change again within the same tick of the file system's clock.
const SETTLED: Duration = Duration::from_secs(2);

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
    /// What the last save has moved out of the checkout. If it is tried again, it no longer finds that there.
    set_aside: Option<LeftOut>,
}

impl<'a> Saver<'a> {
    pub fn new(workspace: &'a Workspace, config: &JobConfig, replies: &'a Sender) -> Result<Self> {
        let (git, start) = (&workspace.settings().git, config.commit.clone());
        let public = git.tree_of(config.base.as_ref().map_or(&start, |(_, base)| base))?;
        Ok(Self {
            workspace,
            replies,
            given: git.tree_of(&start)?,
            public,
            start,
            sent: HashMap::new(),
            set_aside: None,
        })
    }

    /// While the agent works. What fails now is tried again.
    pub fn save(&mut self) {
        if let Err(error) = self.send_changes(false) {
            _ = self.send_saved(None, Some(error.to_string().into()));
        }
    }

    /// Once it has ended. What cannot go back is set aside here, since the checkout is soon used again.
    pub fn save_last(&mut self) -> Result<()> {
        let checkout = &self.workspace.checkout;
        let sent = self.send_changes(true).or_else(|_| {
            checkout.repair(&self.given)?;
            self.send_changes(true)
        });
        match sent {
            Err(error) if !matches!(error, JobError::Lost(_)) => {
                let shelf = checkout.set_all_aside()?;
                let message = format!("{error}\nThe attempt's files are kept in {}.", describe_shelf(&shelf));
                self.send_saved(None, Some(message.into()))
            }
            sent => sent,
        }
    }

    fn send_changes(&mut self, has_ended: bool) -> Result<()> {
        let checkout = &self.workspace.checkout;
        let Some((files, withheld)) = self.workspace.changed_files(&self.public)? else {
            let left_out = Some("its checkout was deleted during the attempt".to_owned().into());
            return self.send_saved(None, left_out);
        };
        if files.len() > MAX_FILES {
            return Err(
                io::Error::other(format!("more than {MAX_FILES} files have changed; should Git ignore some?")).into()
            );
        }
        let needs_human =
            withheld.iter().any(|(_, why)| matches!(why, Withheld::EditedSubmodule | Withheld::MovedSubmodule));
        let mut withheld: BTreeMap<_, _> = withheld.into_iter().map(|(path, why)| (path, why.to_string())).collect();
        withheld.extend(self.unfit(&files));
        let mut left_out = LeftOut::listing(withheld.iter(), needs_human);
        // One that was sent and is no change now has been put back, or removed.
        let mut paths: BTreeSet<_> = files.into_iter().filter(|path| !withheld.contains_key(path)).collect();
        paths.extend(self.sent.keys().filter(|path| has_ended || !withheld.contains_key(*path)).cloned());
        if has_ended && let Some(listed) = left_out.take() {
            let shelf = checkout.new_shelf()?;
            // Noted first, since the move may fail halfway.
            self.set_aside = LeftOut::join(self.set_aside.take(), Some(listed.kept_in(describe_shelf(&shelf))));
            checkout.set_aside(&withheld.into_keys().collect::<Vec<_>>(), &shelf)?;
        }
        for path in paths {
            self.send_if_changed(path)?;
        }
        self.send_saved(checkout.last_visit(&self.start), left_out)
    }

    fn send_saved(&self, visit: Option<Visit>, left_out: Option<LeftOut>) -> Result<()> {
        self.send(&Reply::Saved(Save { visit, left_out: LeftOut::join(self.set_aside.clone(), left_out) }))
    }

    /// Those that cannot be read, and the largest, for as long as all together are too large.
    fn unfit(&self, files: &[PathBuf]) -> Vec<(PathBuf, String)> {
        let size_of =
            |path: &PathBuf| self.workspace.path().join(path).symlink_metadata().ok().filter(|it| it.is_file());
        let mut sized: Vec<_> = files.iter().filter_map(|path| Some((size_of(path)?.len(), path))).collect();
        sized.sort();
        let (mut unfit, mut bytes) = (Vec::new(), 0);
        for (size, path) in sized {
            bytes += size;
            if bytes > MAX_BYTES as u64 {
                unfit.push((
                    path.clone(),
                    format!("with it, the change has more than {MAX_BYTES} bytes; should Git ignore it?"),
                ));
            } else if let Err(error) = File::open(self.workspace.path().join(path)) {
                unfit.push((path.clone(), error.to_string()));
            }
        }
        unfit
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

/// A runner cannot tell whether its disk outlasts it.
fn describe_shelf(shelf: &Path) -> String {
    format!("{} on the executor. If that is a pod or a container, the folder is lost when it ends", shelf.display())
}
