//! Sending a runner the commits that it lacks, with their history, tags and submodules.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use devrag_git::Repo;
use devrag_jobs::{JobError, Result};
use devrag_process::Cancel;
use devrag_proto::CommitId;

use super::runner::Runner;
use crate::protocol::{Bytes, CHUNK_BYTES, Offer, Order, Reply};

/// For a large history on a slow link.
const TRANSFER_TIME: Duration = Duration::from_secs(3600);
const HAVES: usize = 256;

/// The first commit is the one that is checked out.
pub fn send(runner: &mut Runner, git: &Repo, commits: &[CommitId], cancel: &Cancel) -> Result<()> {
    let mut transfer = Transfer { runner, cancel };
    transfer.send_with_submodules(git, Vec::new(), commits)?;
    if !transfer.runner.has_tags {
        let tags = git.tags_in(&commits[0])?;
        let packed_refs = tags.iter().map(|(name, object)| format!("{object} {name}\n")).collect();
        let objects = tags.into_iter().map(|(_, object)| object).collect();
        transfer.offer(
            git,
            Offer { submodule: Vec::new(), objects, packed_refs: Some(packed_refs), shallow: None },
            commits,
        )?;
        transfer.runner.has_tags = true;
    }
    Ok(())
}

struct Transfer<'a> {
    runner: &'a mut Runner,
    cancel: &'a Cancel,
}

impl Transfer<'_> {
    fn send_with_submodules(&mut self, git: &Repo, submodule: Vec<PathBuf>, commits: &[CommitId]) -> Result<()> {
        let is_new = |commit: &&CommitId| !self.runner.known.contains(&(submodule.clone(), (*commit).clone()));
        let mut objects: Vec<CommitId> = commits.iter().filter(is_new).cloned().collect();
        objects.dedup();
        if !objects.is_empty() {
            let shallow = fs::read_to_string(git.location().common_dir.join("shallow")).ok();
            self.offer(
                git,
                Offer { submodule: submodule.clone(), objects: objects.clone(), packed_refs: None, shallow },
                &[],
            )?;
            self.runner.known.extend(objects.into_iter().map(|commit| (submodule.clone(), commit)));
        }
        for (path, commit, repository) in git.submodules_at(&commits[0])? {
            self.send_with_submodules(&repository, [&submodule[..], &[path]].concat(), &[commit])?;
        }
        Ok(())
    }

    /// `known` are commits that it is sure to have.
    fn offer(&mut self, git: &Repo, offer: Offer, known: &[CommitId]) -> Result<()> {
        let offered = offer.objects.clone();
        self.runner.begin(&Order::Offer(offer), TRANSFER_TIME)?;
        let answer = self.runner.finish(self.cancel, |reply| match reply {
            Reply::Done => Some(None),
            Reply::Lacks { objects, has } => Some(Some((objects, has))),
            _ => None,
        })?;
        let Some((mut lacking, mut has)) = answer else { return Ok(()) };
        // Until it has the pack, it keeps other runners from its repository.
        self.runner.is_sound = false;
        // It gets what it was offered, and nothing else of the repository.
        lacking.retain(|object| offered.contains(object));
        has.truncate(HAVES);
        has.retain(|commit| git.has_commit(commit).unwrap_or(false));
        has.extend_from_slice(known);

        let (_folder, pack) = git.with_cancel(self.cancel.clone()).pack(&lacking, &has)?;
        let mut pack = File::open(pack)?;
        loop {
            let mut chunk = Vec::new();
            if pack.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? == 0 {
                break;
            }
            if self.cancel.is_cancelled() {
                return Err(JobError::Cancelled);
            }
            self.runner.send(&Order::Pack(Bytes(chunk)))?;
        }
        self.runner.begin(&Order::PackEnd, TRANSFER_TIME)?;
        self.runner.finish(self.cancel, |reply| matches!(reply, Reply::Done).then_some(()))
    }
}
