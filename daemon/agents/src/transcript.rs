//! What an agent records before it acts, as JSON lines. The daemon keeps it, masked, and reads only its first line.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use devrag_jobs::Secrets;
use devrag_proto::limits::TRANSCRIPT_BYTES;
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Transcript {
    pub(crate) path: PathBuf,
    file: File,
    bytes: u64,
}

impl Transcript {
    /// Goes on with the first of `earlier` that is this agent's, under both names. Also returns what it holds so far.
    pub fn open<'a>(
        path: &Path,
        agent: &str,
        mut earlier: impl Iterator<Item = &'a Path>,
    ) -> io::Result<(Self, String)> {
        let header = format!("{}\n", json!({"entry": "header", "format": 1, "agent": agent}));
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // A store that was restored from a backup numbers its events again.
        _ = fs::remove_file(path);
        let is_its_own = |earlier: &&Path| {
            let mut start = vec![0; header.len()];
            File::open(earlier).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == header.as_bytes()
        };
        let mut kept = Vec::new();
        if let Some(earlier) = earlier.find(is_its_own) {
            fs::hard_link(earlier, path)?;
            kept = fs::read(path)?;
            // A line that a crash cut off was never acted on.
            kept.truncate(kept.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
        }
        let file = File::options().create(true).append(true).open(path)?;
        file.set_len(kept.len() as u64)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()?;
        let mut transcript = Self { path: path.to_owned(), file, bytes: kept.len() as u64 };
        if kept.is_empty() {
            transcript.write(&header)?;
        }
        Ok((transcript, String::from_utf8_lossy(&kept).into_owned()))
    }

    /// Whether `path` is another name of it.
    pub fn is_at(&self, path: &Path) -> bool {
        matches!((self.file.metadata(), path.metadata()), (Ok(own), Ok(other)) if own.ino() == other.ino())
    }

    /// Masks the entry, and returns once it is on disk.
    pub fn append(&mut self, entry: &mut Value, secrets: &Secrets) -> io::Result<()> {
        secrets.mask_json(entry);
        self.write(&format!("{entry}\n"))
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        if self.bytes + line.len() as u64 > TRANSCRIPT_BYTES {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it may have {TRANSCRIPT_BYTES} bytes")));
        }
        self.file.write_all(line.as_bytes())?;
        self.bytes += line.len() as u64;
        self.file.sync_data()
    }
}
