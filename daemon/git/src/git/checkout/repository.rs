//! The checkout's own `.git`: written afresh for each use, as gitrepository-layout(5) describes it.

use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use devrag_proto::CommitId;
use git2::{Oid, Repository};

use super::visits::LENT_REFS;
use super::{Checkout, Head};
use crate::git::Git;
use crate::git::config::Config;
use crate::git::folder::Folder;
use crate::{History, Result, disk};

/// Copied from the user's Git directory. git-crypt's filter looks for its key in the repository that it runs in.
const COPIED: [&str; 5] = ["shallow", "info/exclude", "info/attributes", "info/grafts", "git-crypt"];
const SHARED_REFS: [&str; 3] = ["refs/heads/", "refs/tags/", "refs/remotes/"];
/// Where a `git push` goes. Git's error shows it.
const NO_PUSH: &str = "/devrag/commits/and/pushes/for/you/";

impl Checkout {
    /// Replaces `.git`, and leaves the files. Its index has what was last checked out or recorded.
    pub fn renew_repository(&self, head: &Head) -> Result<()> {
        let (dir, users) = (self.path().join(".git"), &self.origin.location.common_dir);
        // Submodules that were cloned here go on needing theirs.
        match disk::is_folder(&dir.join("modules")) && disk::is_folder(&dir) {
            true => disk::entries(&dir)?
                .iter()
                .filter(|entry| !entry.ends_with("modules"))
                .try_for_each(|entry| disk::remove(entry))?,
            false => disk::remove(&dir)?,
        }
        for folder in ["objects/info", "objects/pack", "refs/heads", "refs/tags", "hooks", "info"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        fs::write(dir.join("objects/info/alternates"), [users.join("objects").as_os_str().as_bytes(), b"\n"].concat())?;
        for name in COPIED {
            if let Ok(original) = users.join(name).canonicalize() {
                disk::copy_if_present(&original, &dir.join(name))?;
            }
        }
        fs::write(dir.join("config"), self.config_text(&*self.origin.config()?, &head.commit))?;
        write_refs(&self.origin, &dir, head)?;
        fs::copy(dir.join("packed-refs"), self.state.join(LENT_REFS))?;
        disk::copy_with_time(&self.folder.index, &dir.join("index"))?;
        if let Some(conflicts) = &head.conflicts {
            let index = Folder::new(&self.origin, self.path(), dir.join("index"));
            index.git.try_run_with(["update-index", "-z", "--index-info"], Some(conflicts.index_info()))?.checked()?;
        }
        Ok(())
    }

    /// The user's settings are included and not copied, since they may hold credentials.
    fn config_text(&self, users: &Config, commit: &CommitId) -> String {
        let mut text = String::new();
        let mut set =
            |section: &str, key: &str, value: &str| _ = writeln!(text, "[{section}]\n\t{key} = {}", quoted(value));
        let is_sha256 = commit.as_str().len() == 64;
        set("core", "repositoryformatversion", if is_sha256 { "1" } else { "0" });
        if is_sha256 {
            set("extensions", "objectformat", "sha256");
        }
        for file in users.files_for_this_repository() {
            set("include", "path", &file.to_string_lossy());
        }
        for key in ["bare", "sparseCheckout", "fsmonitor", "splitIndex", "ignoreStat"] {
            set("core", key, "false");
        }
        set("core", "logAllRefUpdates", "true");
        set("commit", "gpgSign", "false");
        set("gc", "auto", "0");
        set("maintenance", "auto", "false");
        if users.get("core.worktree").is_some() {
            set("core", "worktree", &self.path().to_string_lossy());
        }
        // A tool that installs hooks must not write into the user's folder of them.
        if users.get("core.hookspath").is_some_and(|path| path.starts_with(['/', '~'])) {
            set("core", "hooksPath", ".git/hooks");
        }
        let no_push = format!("url {}", quoted(NO_PUSH));
        set(&no_push, "pushInsteadOf", "");
        // A rule of the user's with a longer prefix would win, but no rule applies where a remote has a `pushurl`.
        for remote in users.remotes() {
            set(&format!("remote {}", quoted(remote)), "pushurl", NO_PUSH);
        }
        for url in users.values_ending(".pushurl") {
            set(&no_push, "insteadOf", url);
        }
        text
    }

    /// The commit that `rev` names in the checkout's own repository, copied into the user's. No ref keeps it there.
    pub fn import(&self, rev: &str) -> Result<CommitId> {
        let own = self.path().join(".git");
        let commit = crate::git::reading::resolve(&Repository::open(&own)?, rev)?;
        if !self.origin.has_commit(&commit)? {
            let mut git = self.origin.clone();
            git.env = git.env.with("GIT_ALTERNATE_OBJECT_DIRECTORIES", own.join("objects").display());
            let known: String = shared_refs(&self.origin)?.iter().map(|(_, target)| format!("^{target}\n")).collect();
            let pack = git.location.common_dir.join("objects/pack/pack");
            let args = ["pack-objects", "--quiet", "--revs", &pack.to_string_lossy()];
            git.try_run_with(args, Some(format!("{commit}\n{known}").into()))?.checked()?;
        }
        Ok(commit)
    }
}

/// The user's branches, tags and remote branches.
fn shared_refs(origin: &Git) -> Result<Vec<(String, Oid)>> {
    let (repository, mut refs) = (origin.open()?, Vec::new());
    for reference in repository.references()? {
        let reference = reference?;
        let name = String::from_utf8_lossy(reference.name_bytes()).into_owned();
        if SHARED_REFS.iter().any(|prefix| name.starts_with(prefix))
            && let Some(target) = reference.resolve().ok().and_then(|direct| direct.target())
        {
            refs.push((name, target));
        }
    }
    Ok(refs)
}

fn write_refs(origin: &Git, dir: &Path, head: &Head) -> Result<()> {
    let shown = if head.shows_refs { shared_refs(origin)? } else { Default::default() };
    let packed: String = shown.iter().map(|(name, target)| format!("{target} {name}\n")).collect();
    fs::write(dir.join("packed-refs"), packed)?;
    if head.shows_refs {
        for remote in origin.open()?.references_glob("refs/remotes/*/HEAD")? {
            let remote = remote?;
            if let Some(target) = remote.symbolic_target_bytes() {
                let file = dir.join(OsStr::from_bytes(remote.name_bytes()));
                fs::create_dir_all(file.parent().unwrap_or(dir))?;
                fs::write(file, [b"ref: ", target, b"\n"].concat())?;
            }
        }
    }
    let current = head.branch.iter().map(|branch| (branch, &head.commit));
    for (branch, commit) in head.base.iter().map(|(branch, commit)| (branch, commit)).chain(current) {
        let file = dir.join(branch.reference());
        fs::create_dir_all(file.parent().unwrap_or(dir))?;
        fs::write(file, format!("{commit}\n"))?;
    }
    if let Some(commit) = &head.merging {
        fs::write(dir.join("MERGE_HEAD"), format!("{commit}\n"))?;
    }
    match &head.branch {
        Some(branch) => Ok(fs::write(dir.join("HEAD"), format!("ref: {}\n", branch.reference()))?),
        None => Ok(fs::write(dir.join("HEAD"), format!("{}\n", head.commit))?),
    }
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
