//! The only writes to stdout and stderr: a page for a person, or a line of JSON for a program.
//! Each gives `Break` if the reader has left, as `head` does. That is no error.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use devrag_proto::{ErrorKind, Result, steers_a_terminal};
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

/// The last lines of the terminal on stderr, drawn again and again. They go when this does.
pub struct LiveArea {
    rows: usize,
}

impl LiveArea {
    /// `None` unless stderr is a terminal that can move its cursor.
    pub fn open() -> Option<Self> {
        terminal_size_of(io::stderr())
            .filter(|_| std::env::var("TERM").is_ok_and(|term| term != "dumb"))
            .map(|_| Self { rows: 0 })
    }

    pub fn draw(&mut self, page: &Page) {
        self.draw_below(&Page::default(), page);
    }

    /// `lasting` scrolls away like any output. All in one write, so that nothing flickers.
    pub fn draw_below(&mut self, lasting: &Page, live: &Page) {
        let Some((width, height)) = terminal_size_of(io::stderr()) else { return };
        let (lasting, live) = (lasting.render(Some(width.0.into())), live.render(Some(width.0.into())));
        let live: String = live.split_inclusive('\n').take(usize::from(height.0).saturating_sub(2)).collect();
        let erase = match std::mem::replace(&mut self.rows, live.matches('\n').count()) {
            0 => String::new(),
            rows => format!("\r\x1b[{rows}A\x1b[J"),
        };
        let is_plain = anstream::AutoStream::choice(&io::stderr()) == anstream::ColorChoice::Never;
        let [lasting, live] =
            [lasting, live].map(|it| if is_plain { anstream::adapter::strip_str(&it).to_string() } else { it });
        // With wrapping off, a line is one row whatever it holds.
        _ = write(&mut io::stderr().lock(), &format!("{erase}{lasting}\x1b[?7l{live}\x1b[?7h"));
    }
}

impl Drop for LiveArea {
    fn drop(&mut self) {
        self.draw(&Page::default());
    }
}

/// Prints one line on stdout, with the keys sorted at every depth.
pub fn print_json(mut value: Value) -> Result<ControlFlow<()>> {
    value.sort_all_objects();
    print_text(&json_line(&value))
}

/// For a part of a line of JSON.
pub fn print_text(text: &str) -> Result<ControlFlow<()>> {
    write(&mut io::stdout().lock(), text)
}

/// JSON allows some characters raw that would steer a terminal, and a pipe may end at one.
pub fn json_line(value: &Value) -> String {
    let mut line = value.to_string();
    if line.contains(steers_a_terminal) {
        let escaped = |c: char| if steers_a_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
        line = line.chars().map(escaped).collect();
    }
    line + "\n"
}

fn write(stream: &mut dyn Write, text: &str) -> Result<ControlFlow<()>> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(ErrorKind::FileError.because(format!("cannot write the output: {error}"))),
    }
}

/// On a terminal, shows what `progress` gives for as long as `work` takes.
pub fn while_waiting<T>(mut progress: impl FnMut() -> Option<Page> + Send + 'static, work: impl FnOnce() -> T) -> T {
    const POLL: Duration = Duration::from_millis(150);
    let (running, ended) = mpsc::channel::<()>();
    let shown = LiveArea::open().map(|mut area| {
        thread::spawn(move || {
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                progress().iter().for_each(|page| area.draw(page));
            }
        })
    });
    let result = work();
    drop(running);
    _ = shown.map(thread::JoinHandle::join);
    result
}
