//! `devrag import`, `devrag export` and `devrag task edit`.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use devrag_link::Link;
use devrag_proto::methods::{BackupHeader, Events, ExportFiles, Import, ImportProgress, NamedFile, TaskEdit, TaskFile};
use devrag_proto::{Error, ErrorKind, Result};
use serde_json::json;

use crate::outcome::Outcome;
use crate::page::{Page, plain};
use crate::session::Session;
use crate::terminal::{json_line, while_waiting};
use crate::view;

/// What each of our task files has near its start.
const FILE_MARK: &str = "\ndevrag: ";

pub fn import(session: &mut Session, params: &Import) -> Result<Outcome> {
    let mut link = session.link.clone();
    let bar = move || {
        let (progress, mut page) = (link.call(&ImportProgress {}).ok()??, Page::default());
        page.line(view::bar(progress.done, progress.total).into_iter().chain([plain(progress.step)]));
        Some(page)
    };
    let reply = while_waiting(bar, || session.link.call_raw(params));
    session.present(reply?, view::setup::imported)
}

/// Write a full backup to stdout, or one Markdown file for each task
#[derive(Debug, Args)]
pub struct ExportArgs {
    /// Write readable task files into this folder instead
    #[arg(long, value_name = "DIR")]
    markdown: Option<PathBuf>,
}

impl ExportArgs {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        let Some(dir) = self.markdown else { return backup(&mut session.link).map(|()| Outcome::streamed()) };
        fs::create_dir_all(&dir).map_err(failure(&dir))?;
        let (mut after, mut count) = (None, 0);
        while let files @ [.., last] = &session.link.call(&ExportFiles { after })?.files[..] {
            (after, count) = (Some(last.id), count + files.len());
            files.iter().try_for_each(|file| write_task(&dir.join(format!("{}.md", file.id)), &file.text))?;
        }
        Ok(session
            .format
            .choose(json!({"files": count, "path": dir}), &format!("Wrote {count} task files to {}.", dir.display())))
    }
}

fn write_task(path: &Path, text: &str) -> Result<()> {
    match fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) {
        Ok(old) if old == text => Ok(()),
        Ok(old) if !old.contains(FILE_MARK) => {
            Err(ErrorKind::FileError.because(format!("{} is not devrag's, so it stays", path.display())))
        }
        _ => fs::write(path, text).map_err(failure(path)),
    }
}

/// The log as it was at the start, whatever a run adds meanwhile.
fn backup(link: &mut Link) -> Result<()> {
    let (mut out, mut seen, mut end) = (BufWriter::new(io::stdout().lock()), 0, None);
    let written = loop {
        let page = link.call_raw(&Events { since: seen })?.json;
        let header = end.is_none().then(|| BackupHeader {
            devrag_backup: BackupHeader::VERSION,
            events: page["latest"].as_u64().unwrap_or(0),
        });
        let last = *end.get_or_insert(header.as_ref().map_or(0, |header| header.events));
        let events =
            page["events"].as_array().map_or(&[][..], |events| &events[..events.len().min((last - seen) as usize)]);
        seen += events.len() as u64;
        let header = header.map(|header| json!(header));
        let written = header.iter().chain(events).try_for_each(|line| out.write_all(json_line(line).as_bytes()));
        if written.is_err() || seen == last {
            break written.and_then(|()| out.flush());
        } else if events.is_empty() {
            return Err(ErrorKind::StoreError.because("the store was replaced during the export"));
        }
    };
    written.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(failure(Path::new("stdout"))(error)) }
    })
}

#[expect(clippy::disallowed_methods, reason = "the editor needs the user's terminal, which only the client has")]
pub fn edit(session: &mut Session, params: &TaskFile) -> Result<Outcome> {
    let NamedFile { id, text: original, is_document } = session.link.call(params)?;
    let temporary = std::env::temp_dir();
    let draft = tempfile::Builder::new()
        .prefix(&format!("{id}-"))
        .suffix(if is_document { ".toml" } else { ".md" })
        .tempfile()
        .map_err(failure(&temporary))?
        .into_temp_path();
    fs::write(&draft, &original).map_err(failure(&draft))?;
    let editor = ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
    // As Git does: the setting may have arguments of its own.
    let status = Command::new("sh")
        .arg("-c")
        .arg(format!("{} \"$1\"", editor.as_deref().unwrap_or("vi")))
        .arg("sh")
        .arg(&draft)
        .status();
    let applied = match status.map_err(failure(Path::new("sh")))? {
        status if status.success() => fs::read_to_string(&draft).map_err(failure(&draft)).and_then(|text| {
            let verb = if text == original { "No change to" } else { "Updated" };
            session.ask(&TaskEdit { id, original, text }, |page, reply| {
                view::task::changed(page, verb, reply);
                reply.task.document.iter().filter(|_| is_document).for_each(|it| view::document::document(page, it));
            })
        }),
        status => {
            Err(ErrorKind::UsageError.because(format!("the editor failed with {status}, so nothing was changed")))
        }
    };
    applied.map_err(|error| match draft.keep() {
        Ok(path) => {
            let advice = error.hint.as_ref().map(|hint| format!("{hint}\n")).unwrap_or_default();
            error.hint(format!("{advice}your text is kept in {}", path.display())).data(json!({"path": path}))
        }
        Err(_) => error,
    })
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| ErrorKind::FileError.because(format!("cannot use {}: {error}", path.display()))
}
