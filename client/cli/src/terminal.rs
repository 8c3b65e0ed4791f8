//! The only writes to stdout and stderr: a page for a person, or a line of JSON for a program.
//! Each gives `Break` if the reader has left, as `head` does. That is no error.

use std::io::{self, Write};
use std::ops::ControlFlow;

use devrag_proto::{ErrorKind, Result};
use serde_json::Value;
use terminal_size::terminal_size_of;

use crate::page::Page;

#[derive(Clone, Copy, Debug)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    /// Fits the page to a terminal; anywhere else it has no colour, and its lines are left whole.
    pub fn show(self, page: &Page) -> Result<ControlFlow<()>> {
        let size = match self {
            Self::Stdout => terminal_size_of(io::stdout()),
            Self::Stderr => terminal_size_of(io::stderr()),
        };
        let text = page.render(size.map(|(width, _)| width.0.into()));
        match self {
            Self::Stdout => write(&mut anstream::stdout().lock(), &text),
            Self::Stderr => write(&mut anstream::stderr().lock(), &text),
        }
    }
}

/// Prints one line on stdout, with the keys sorted at every depth.
pub fn print_json(mut value: Value) -> Result<ControlFlow<()>> {
    value.sort_all_objects();
    let mut line = value.to_string();
    line.push('\n');
    write(&mut io::stdout().lock(), &line)
}

fn write(stream: &mut dyn Write, text: &str) -> Result<ControlFlow<()>> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(ErrorKind::FileError.because(format!("cannot write the output: {error}"))),
    }
}
