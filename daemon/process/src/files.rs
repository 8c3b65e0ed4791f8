//! Reading and replacing the small text files that people edit.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use devrag_proto::{Error, ErrorKind};

/// Without a byte-order mark. Fails past `max_bytes`.
pub fn read_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut text = String::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_string(&mut text)?;
    if text.len() > max_bytes {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it has more than {max_bytes} bytes")));
    }
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// A reader sees the old text or the new. A link, as dotfile managers make them, stays a link.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let dir = path.parent().unwrap_or(&path);
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    if let Ok(old) = fs::metadata(&path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(dir)?.sync_all()
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {source}", .path.display())]
pub struct FileError {
    path: PathBuf,
    source: io::Error,
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let is_too_large = error.source.kind() == io::ErrorKind::FileTooLarge;
        if is_too_large { ErrorKind::LimitError } else { ErrorKind::FileError }.because(error.to_string())
    }
}

/// For `map_err`: adds the path to an error.
pub fn failure(path: &Path) -> impl Fn(io::Error) -> FileError {
    move |source| FileError { path: path.to_owned(), source }
}
