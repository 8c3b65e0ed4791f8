//! What a command ends with, and the one place that prints it and picks the exit code.

use std::ffi::OsString;

use devrag_proto::{Error, Exit, Result};
use serde_json::{Value, json};

use crate::page::{Page, bad, dim, plain, strong};
use crate::terminal::{Stream, print_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Human,
    Json,
}

impl Format {
    /// For arguments that turn out not to parse.
    pub fn guess(args: &[OsString]) -> Self {
        if args.iter().take_while(|arg| *arg != "--").any(|arg| arg == "--json") { Self::Json } else { Self::Human }
    }

    /// The outcome of a command that has one thing to say.
    pub fn choose(self, data: Value, text: &str) -> Outcome {
        if self == Self::Json {
            return data.into();
        }
        let mut page = Page::default();
        page.say(text);
        page.into()
    }
}

#[derive(Debug)]
pub struct Outcome {
    output: Output,
    exit: Exit,
}

#[derive(Debug)]
enum Output {
    /// The envelope's `data`.
    Data(Value),
    Page(Page),
}

impl Outcome {
    /// Of a command that has printed as it went.
    pub fn streamed() -> Self {
        Page::default().into()
    }

    pub fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }
}

impl From<Value> for Outcome {
    fn from(data: Value) -> Self {
        Self { output: Output::Data(data), exit: Exit::Success }
    }
}

impl From<Page> for Outcome {
    fn from(page: Page) -> Self {
        Self { output: Output::Page(page), exit: Exit::Success }
    }
}

pub fn conclude(result: Result<Outcome>, format: Format) -> Exit {
    result.and_then(print).unwrap_or_else(|error| {
        let enveloped = format == Format::Json && print_json(json!({"status": "error", "error": error})).is_ok();
        if !enveloped {
            // If stderr fails as well, the exit code is all that is left.
            _ = Stream::Stderr.show(&describe(&error));
        }
        error.exit()
    })
}

fn print(Outcome { output, exit }: Outcome) -> Result<Exit> {
    _ = match output {
        Output::Data(data) => print_json(Value::from_iter([("status", "ok".into()), ("data", data)]))?,
        Output::Page(page) => Stream::Stdout.show(&page)?,
    };
    Ok(exit)
}

fn describe(error: &Error) -> Page {
    let mut page = Page::default();
    page.line([bad("error: "), plain(error.message.trim_end()), dim(format_args!(" [{}]", error.kind))]);
    if let Some(hint) = &error.hint {
        page.line([strong(" hint: "), plain(hint.replace('\n', "\n       "))]);
    }
    page
}
