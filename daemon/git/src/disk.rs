//! Files and folders that a careless process may have left in any state.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Removes whatever is at `path`, read-only folders too. It follows no link.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(entry) if entry.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_accessible(path)?;
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Removes the folders between `root` and `path` that are empty.
pub fn remove_empty_parents(root: &Path, path: &Path) {
    for folder in path.ancestors().skip(1).filter(|folder| *folder != Path::new("")) {
        // It fails unless the folder is empty.
        _ = fs::remove_dir(root.join(folder));
    }
}

/// Lets the owner read every file below `root`, and change every folder.
pub fn make_accessible(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let entry = fs::symlink_metadata(&path)?;
        let (mode, wanted) = (entry.permissions().mode(), if entry.is_dir() { 0o700 } else { 0o400 });
        if !entry.is_symlink() && mode & wanted != wanted {
            fs::set_permissions(&path, fs::Permissions::from_mode(mode | wanted))?;
        }
        if entry.is_dir() {
            pending.extend(entries(&path)?);
        }
    }
    Ok(())
}

/// The full paths of what `folder` holds.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// Whether `path` is a folder, and not a link to one.
pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|entry| entry.is_dir())
}

/// An index must keep its time, because Git trusts only the entries that are older.
pub fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    let modified = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(modified)
}

/// Copies a file, a link or a whole folder, if there is one.
pub fn copy_if_present(from: &Path, to: &Path) -> io::Result<()> {
    let entry = match fs::symlink_metadata(from) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => return Ok(()),
        entry => entry?,
    };
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if entry.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(from)?, to);
    }
    if entry.is_file() {
        return copy_with_time(from, to);
    }
    for child in fs::read_dir(from)? {
        let name = child?.file_name();
        copy_if_present(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

/// Whether both are ordinary files, with the same content and the same executable bit.
pub fn is_same_file(a: &Path, b: &Path) -> io::Result<bool> {
    let facts = |path: &Path| {
        let file = fs::symlink_metadata(path)?;
        io::Result::Ok(file.is_file().then(|| (file.len(), file.permissions().mode() & 0o100)))
    };
    let first = facts(a)?;
    Ok(first.is_some() && first == facts(b)? && fs::read(a)? == fs::read(b)?)
}

/// Whether there is a file or a link at `path` below `root`, and no link on the way to it.
pub fn has_file(root: &Path, path: &Path) -> bool {
    let behind_a_link = path.ancestors().skip(1).any(|folder| root.join(folder).is_symlink());
    !behind_a_link && fs::symlink_metadata(root.join(path)).is_ok_and(|entry| !entry.is_dir())
}
