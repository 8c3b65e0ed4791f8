//! Learning which files a command opens, with Linux's inotify.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};
use rustix::io::Errno;

pub struct OpenWatch {
    events: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

/// Relative to the root that was watched.
#[derive(Debug, Default)]
pub struct Opened {
    pub files: BTreeSet<PathBuf>,
    /// The watched folders that were listed.
    pub folders: BTreeSet<PathBuf>,
}

impl OpenWatch {
    /// Watches the entries of each of `folders`, and nothing deeper.
    pub fn start<'a>(root: &Path, folders: impl IntoIterator<Item = &'a Path>) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut watched = HashMap::new();
        for folder in folders {
            watched.insert(inotify::add_watch(&events, root.join(folder), WatchFlags::OPEN)?, folder.to_owned());
        }
        Ok(Self { events, folders: watched })
    }

    /// Fails if the kernel had to drop events.
    pub fn finish(self) -> io::Result<Opened> {
        let mut buffer = vec![MaybeUninit::uninit(); 64 << 10];
        let (mut reader, mut opened) = (Reader::new(&self.events, &mut buffer), Opened::default());
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return Ok(opened),
                Err(error) => return Err(error.into()),
            };
            let folder = self.folders.get(&event.wd()).ok_or_else(|| io::Error::other("too many files were opened"))?;
            match event.file_name() {
                None => _ = opened.folders.insert(folder.clone()),
                Some(_) if event.events().contains(ReadFlags::ISDIR) => {}
                Some(name) => _ = opened.files.insert(folder.join(OsStr::from_bytes(name.to_bytes()))),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn files_that_are_read_and_folders_that_are_listed_are_told_apart() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a/read", "a/left", "b/left"] {
            fs::create_dir_all(root.path().join(&name[..1])).unwrap();
            fs::write(root.path().join(name), "").unwrap();
        }
        let watch = OpenWatch::start(root.path(), ["", "a", "b"].map(Path::new)).unwrap();
        fs::read(root.path().join("a/read")).unwrap();
        fs::read_dir(root.path().join("b")).unwrap();
        let Opened { files, folders } = watch.finish().unwrap();
        assert_eq!((files, folders), (["a/read".into()].into(), ["b".into()].into()));
    }
}
