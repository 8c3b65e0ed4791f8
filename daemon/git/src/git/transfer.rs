//! Packs for a mirror, and into one.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;

use devrag_proto::CommitId;
use tempfile::TempDir;

use super::reading::commit_id;
use super::{Git, Ran};
use crate::{GitError, Result, Transfers};

/// As with Git's `transfer.unpackLimit`, a pack with fewer objects is not kept as one.
const UNPACK_LIMIT: u32 = 100;

impl Transfers for Git {
    fn pack(&self, objects: &[CommitId], known: &[CommitId]) -> Result<(TempDir, PathBuf)> {
        // Git moves the pack there from its own folder, so it must be on the same file system.
        let folder =
            tempfile::Builder::new().prefix("tmp_devrag").tempdir_in(self.location.common_dir.join("objects"))?;
        let mut git = self.without_hooks();
        git.settings.extend(["core.fsync=none", "pack.packSizeLimit=0", "pack.writeReverseIndex=false"]);
        let stem = folder.path().join("for").display().to_string();
        // Or a partial clone would fetch its whole history.
        let partial = self.config()?.is_partial_clone().then_some("--missing=allow-promisor");
        let args =
            ["pack-objects", "--quiet", "--revs", "--delta-base-offset"].into_iter().chain(partial).chain([&*stem]);
        let revs = objects.iter().map(|id| format!("{id}\n")).chain(known.iter().map(|id| format!("^{id}\n")));
        let name = git.try_run_with(args, Some(revs.collect::<String>().into()))?.checked()?.text();
        Ok((folder, format!("{stem}-{name}.pack").into()))
    }

    fn unpack(&self, mut pack: File) -> Result<()> {
        let mut header = [0; 12];
        pack.rewind().and_then(|()| pack.read_exact(&mut header)).and_then(|()| pack.rewind())?;
        let args = match u32::from_be_bytes([header[8], header[9], header[10], header[11]]) {
            0 => return Ok(()),
            1..UNPACK_LIMIT => ["unpack-objects", "-q"],
            _ => ["index-pack", "--stdin"],
        };
        let command = args[0].to_owned();
        match self.program(args).output(self.timeout * 12, &self.cancel, Some(pack)) {
            Ok(output) => Ran { command, output }.checked().map(drop),
            Err(error) => Err(GitError::Command { command, output: error.to_string() }),
        }
    }

    fn tags_in(&self, commit: &CommitId) -> Result<Vec<(String, CommitId)>> {
        let args = ["for-each-ref", "--format=%(objectname) %(refname)", "--merged", commit.as_str(), "refs/tags"];
        let listing = self.text(args)?;
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, name)| Ok((name.to_owned(), commit_id(id)?)))
            .collect()
    }
}
