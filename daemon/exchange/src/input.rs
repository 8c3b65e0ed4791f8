//! Reading text files as people save them, within a limit, and counting how far that has come.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use devrag_process::files;
use devrag_proto::limits;
use devrag_proto::methods::Progress;
use parking_lot::Mutex;

use crate::error::{ExchangeError, Result};

#[derive(Default)]
pub struct Input {
    pub progress: Mutex<Option<Progress>>,
}

impl Input {
    pub fn expect(&self, bytes: u64) -> Result<()> {
        if bytes > limits::IMPORT_BYTES {
            return Err(ExchangeError::TooLarge);
        }
        self.step("Reading", bytes);
        Ok(())
    }

    pub fn step(&self, step: &str, total: u64) {
        *self.progress.lock() = Some(Progress { step: step.to_owned(), done: 0, total });
    }

    fn advance(&self, by: usize) {
        if let Some(progress) = &mut *self.progress.lock() {
            progress.done += by as u64;
        }
    }

    /// Visits each line with its number, from 1. A line keeps its end, and loses any byte-order mark.
    pub fn lines(&self, path: &Path, mut visit: impl FnMut(usize, &str) -> Result<ControlFlow<()>>) -> Result<()> {
        if !path.metadata().map_err(files::failure(path))?.is_file() {
            return Err(ExchangeError::NotAFile(path.to_owned()));
        }
        let (mut reader, mut line) = (BufReader::new(File::open(path).map_err(files::failure(path))?), Vec::new());
        for number in 1.. {
            line.clear();
            let length =
                (&mut reader).take(limits::IMPORT_BYTES).read_until(b'\n', &mut line).map_err(files::failure(path))?;
            self.advance(length);
            let not_text = |_| {
                ExchangeError::Malformed(format!("{}:{number}: this is not UTF-8; save it as that", path.display()))
            };
            if length == 0
                || visit(number, str::from_utf8(&line).map_err(not_text)?.trim_start_matches('\u{feff}'))?.is_break()
            {
                break;
            }
        }
        Ok(())
    }

    /// The first that is not blank.
    pub fn first_line(&self, path: &Path) -> Result<String> {
        let mut first = String::new();
        Self::default().lines(path, |_, line| {
            first = line.trim().to_owned();
            Ok(if first.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(first)
    }

    pub fn text(&self, path: &Path) -> Result<String> {
        let mut text = String::new();
        self.lines(path, |_, line| {
            text += line;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(unix_lines(text))
    }
}

/// Only where the first line ends as on Windows, or all end as on old Macs: elsewhere a carriage return is somebody's text.
pub fn unix_lines(text: String) -> String {
    if !text.contains('\n') {
        return text.replace('\r', "\n");
    }
    if text.split('\n').next().is_some_and(|first| first.ends_with('\r')) { text.replace("\r\n", "\n") } else { text }
}

/// What is wrong with JSON, without a line number that may not be the file's.
pub fn json_fault(error: &serde_json::Error) -> String {
    let text = error.to_string();
    format!("{} (column {})", text.split(" at line ").next().unwrap_or_default(), error.column())
}
