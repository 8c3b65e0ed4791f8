//! Finding the JUnit files of a run, and reading them as one report.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use devrag_git::disk;
use devrag_jobs::Workspace;

use super::instrument::Instrumented;
use crate::report::{Case, Cases, REPORT_BYTES, numbered, read_junit};
use crate::{PathGlobs, Result, Suite};

/// An earlier run's must not pass for this one's.
pub(super) fn remove_stale(suite: &Suite, workspace: &Workspace) -> Result<()> {
    for file in in_checkout(suite, workspace)? {
        disk::remove(&file)?;
    }
    Ok(())
}

pub(super) fn read(suite: &Suite, workspace: &Workspace, run: &Instrumented) -> Result<Result<Cases, String>> {
    // Each with the folder of its package.
    let at_the_top = |file| (file, PathBuf::new());
    let files: Vec<_> = if !suite.reports.is_empty() {
        in_checkout(suite, workspace)?.into_iter().map(at_the_top).collect()
    } else if run.junit.symlink_metadata().is_ok_and(|entry| entry.is_file()) {
        vec![at_the_top(run.junit.clone())]
    } else {
        let with_package = |file: PathBuf| (run.reports.join(&file), file.parent().unwrap_or(&file).to_owned());
        files_below(&run.reports).into_iter().map(with_package).collect()
    };
    Ok(match &suite.reports[..] {
        [] if files.is_empty() => Err("nothing was written to $DEVRAG_JUNIT; for a runner that cannot, set test.reports, or set test.format to exit-code".to_owned()),
        globs if files.is_empty() => Err(format!("it wrote no file that matches {}", globs.join(", "))),
        _ => read_all(&files, workspace.path()),
    })
}

fn read_all(files: &[(PathBuf, PathBuf)], checkout: &Path) -> Result<Cases, String> {
    let size: u64 = files.iter().filter_map(|(file, _)| file.metadata().ok()).map(|entry| entry.len()).sum();
    if size > REPORT_BYTES as u64 {
        return Err(format!("it has more than {REPORT_BYTES} bytes"));
    }
    let mut found = Vec::new();
    for (file, package) in files {
        let xml = fs::read(file).map_err(|error| error.to_string())?;
        let root: PathBuf = checkout.join(package).components().collect();
        let in_package = |(name, case): (String, Case)| match package.as_os_str().is_empty() {
            true => (name, case),
            false => (format!("{}/{name}", package.display()), case),
        };
        found.extend(read_junit(&String::from_utf8_lossy(&xml), &root)?.into_iter().map(in_package));
    }
    Ok(numbered(found))
}

/// The files that `test.reports` matches. One that is committed is no report.
fn in_checkout(suite: &Suite, workspace: &Workspace) -> Result<Vec<PathBuf>> {
    if suite.reports.is_empty() {
        return Ok(Vec::new());
    }
    let globs = PathGlobs::new(&suite.reports).map_err(std::io::Error::other)?;
    let tracked: HashSet<PathBuf> = workspace.checkout.tracked_files()?.into_iter().collect();
    let is_report = |file: &PathBuf| globs.matches(&file.to_string_lossy()) && !tracked.contains(file);
    Ok(files_below(workspace.path()).into_iter().filter(is_report).map(|file| workspace.path().join(file)).collect())
}

/// The XML files, relative to `top` and in order. Links are not followed.
fn files_below(top: &Path) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(top.join(&folder)).into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && !path.ends_with(".git") && !path.ends_with("node_modules") => {
                    pending.push(path)
                }
                Ok(kind) if kind.is_file() && path.extension().is_some_and(|end| end == "xml") => files.push(path),
                _ => {}
            }
        }
    }
    files.sort();
    files
}
