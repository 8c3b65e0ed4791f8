//! What is in a checkout beside the commit's files, and is nobody's work.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use devrag_git::Checkout;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::inputs::Inputs;
use crate::Result;

/// The name and the first fields are those of release 0.1, whose worktrees may still hold work.
pub(super) const FILE: &str = "devrag-setup.json";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Receipt {
    /// The folders that set-up made.
    caches: Vec<Name>,
    /// The other files that it made.
    outputs: Vec<Output>,
    /// They hold secrets, and stay out of a commit even if `.gitignore` stops saying so.
    included: Vec<Name>,
    /// The caches that earlier uses left.
    kept: Vec<Name>,
    /// The last set-up, if it succeeded and all that it made is still there.
    pub succeeded: Option<Success>,
    /// The set-up command, and what it has read in any of its runs.
    pub inputs: Option<(String, Inputs)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Success {
    pub tree: String,
    pub environment: String,
}

/// A file with its time and its digest. One that has changed since is somebody's work.
#[derive(Debug, Serialize, Deserialize)]
struct Output(Name, Option<SystemTime>, #[serde(default)] String);

/// A path in JSON, which has only Unicode text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    fn of(path: &Path) -> Self {
        path.to_str()
            .map_or_else(|| Self::Bytes(path.as_os_str().as_encoded_bytes().into()), |text| Self::Text(text.into()))
    }

    fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes.clone()).into(),
        }
    }
}

impl Receipt {
    pub fn of(checkout: &Checkout) -> Self {
        let stored = fs::read(checkout.state().join(FILE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut receipt: Self = stored.unwrap_or_default();
        let count = receipt.outputs.len();
        receipt.outputs.retain(|Output(name, time, content)| {
            let file = checkout.path().join(name.path());
            // An agent may run the set-up command again.
            modified(&file) == *time || digest(&file).is_ok_and(|now| now == *content)
        });
        let lacks_a_folder = receipt.caches.iter().any(|name| modified(&checkout.path().join(name.path())).is_none());
        if receipt.outputs.len() < count || lacks_a_folder {
            receipt.succeeded = None;
        }
        receipt
    }

    pub fn save(&self, checkout: &Checkout) -> Result<()> {
        let draft = checkout.state().join(FILE).with_extension("new");
        fs::write(&draft, serde_json::to_vec(self).map_err(io::Error::from)?)?;
        Ok(fs::rename(draft, checkout.state().join(FILE))?)
    }

    /// What set-up made, less the files that have changed since.
    pub fn made(&self) -> impl Iterator<Item = PathBuf> {
        self.caches.iter().chain(self.outputs.iter().map(|output| &output.0)).map(Name::path)
    }

    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.caches.iter().map(Name::path)
    }

    pub fn included(&self) -> impl Iterator<Item = PathBuf> {
        self.included.iter().map(Name::path)
    }

    pub fn kept(&self) -> impl Iterator<Item = PathBuf> {
        self.kept.iter().map(Name::path)
    }

    /// What is never taken for a change.
    pub fn spared(&self) -> HashSet<PathBuf> {
        self.made().chain(self.included()).chain(self.kept()).collect()
    }

    pub fn set_included(&mut self, files: &[PathBuf]) {
        self.included = files.iter().map(|file| Name::of(file)).collect();
    }

    pub fn set_kept(&mut self, paths: Vec<PathBuf>) {
        let made: HashSet<PathBuf> = self.made().collect();
        self.kept = paths.iter().filter(|path| !made.contains(*path)).map(|path| Name::of(path)).collect();
    }

    pub fn set_made(&mut self, root: &Path, folders: &[PathBuf], files: &[PathBuf]) {
        self.caches = folders.iter().map(|folder| Name::of(folder)).collect();
        let output = |file: &PathBuf| {
            let path = root.join(file);
            Output(Name::of(file), modified(&path), digest(&path).unwrap_or_default())
        };
        self.outputs = files.iter().map(output).collect();
        self.kept.clear();
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}

fn digest(path: &Path) -> io::Result<String> {
    let (mut digest, entry) = (Sha256::new(), path.symlink_metadata()?);
    if entry.is_file() {
        io::copy(&mut fs::File::open(path)?, &mut digest)?;
    } else {
        digest.update(fs::read_link(path)?.as_os_str().as_encoded_bytes());
    }
    Ok(format!("{:x}", digest.finalize()))
}
