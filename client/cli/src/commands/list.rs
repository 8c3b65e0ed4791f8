//! `devrag task list`. A long list is fetched and printed a part at a time.

use std::sync::mpsc;
use std::thread;

use clap::Args;
use devrag_link::{Link, Raw};
use devrag_proto::methods::{TaskList, TaskPage};
use devrag_proto::{Result, TaskId};
use serde_json::{Value, json};

use crate::outcome::{Format, Outcome};
use crate::page::Page;
use crate::session::Session;
use crate::terminal::{Stream, json_line, print_text};
use crate::view::{task, tree};

const ROWS_PER_CALL: usize = 500;

#[derive(Debug, Args)]
pub struct ListArgs {
    #[command(flatten)]
    pub filter: TaskList,
    /// Show subtasks under their parents, and what each task waits for
    #[arg(long)]
    tree: bool,
}

impl ListArgs {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        let may_be_long = self.filter.limit.is_some_and(|limit| limit == 0 || limit > ROWS_PER_CALL);
        let filter = TaskList { rows: may_be_long.then_some(ROWS_PER_CALL), ..self.filter };
        let mut first = session.link.call_raw(&filter)?;
        let is_long = first.json.get("rest").is_some();
        if !is_long {
            return session.present(first, |page, found| match self.tree && found.total > 0 {
                true => tree::tree(page, found),
                false => task::list(page, &filter, found),
            });
        }
        let TaskPage { total, rest, .. } = first.parse()?;
        first.json["rest"] = json!([]);
        let highest = rest.iter().copied().max().unwrap_or(0);
        let parts = parts(session.link.clone(), filter, first, rest);
        match (session.format, self.tree) {
            (Format::Json, _) => print_json(parts, total)?,
            (Format::Human, false) => print_table(parts, total, highest)?,
            (Format::Human, true) => return whole_tree(parts, total),
        }
        Ok(Outcome::streamed())
    }
}

type Part = Result<Raw<TaskPage>>;

/// The next part is fetched while one is printed. A task that no longer matches by then is left out.
fn parts(mut link: Link, filter: TaskList, first: Raw<TaskPage>, rest: Vec<u32>) -> impl Iterator<Item = Part> {
    let ((sender, fetched), count) = (mpsc::sync_channel(1), rest.len().div_ceil(ROWS_PER_CALL));
    thread::spawn(move || {
        rest.chunks(ROWS_PER_CALL).try_for_each(|numbers| {
            let among = Some(numbers.iter().copied().map(TaskId).collect());
            sender.send(link.call_raw(&TaskList { among, ..filter.clone() }))
        })
    });
    [Ok(first)].into_iter().chain((0..count).map(move |_| fetched.recv().expect("each part is sent")))
}

/// The same envelope as that of a short list.
fn print_json(parts: impl Iterator<Item = Part>, total: usize) -> Result<()> {
    let (mut text, mut separator) = (r#"{"data":{"tasks":["#.to_owned(), "");
    for part in parts {
        // The error's envelope gets a line of its own.
        let mut part = part.inspect_err(|_| _ = print_text("\n"))?;
        for task in part.json["tasks"].as_array_mut().into_iter().flatten() {
            Value::sort_all_objects(task);
            text.extend([std::mem::replace(&mut separator, ","), json_line(task).trim_end()]);
        }
        if print_text(&std::mem::take(&mut text))?.is_break() {
            return Ok(());
        }
    }
    print_text(&format!("],\"total\":{total}}},\"status\":\"ok\"}}\n")).map(drop)
}

fn print_table(parts: impl Iterator<Item = Part>, total: usize, highest: u32) -> Result<()> {
    let (mut widths, mut shown) = (task::Widths::for_ids_up_to(TaskId(highest)), 0);
    for part in parts {
        let (tasks, mut page) = (part?.parse()?.tasks, Page::default());
        task::part_of_list(&mut page, &tasks, &mut widths, shown == 0);
        shown += tasks.len();
        if Stream::Stdout.show(&page)?.is_break() {
            return Ok(());
        }
    }
    let mut page = Page::default();
    task::rest(&mut page, shown, total);
    Stream::Stdout.show(&page).map(drop)
}

/// A parent may come after its subtasks, so this needs them all.
fn whole_tree(parts: impl Iterator<Item = Part>, total: usize) -> Result<Outcome> {
    let (mut all, mut page) = (TaskPage { tasks: Vec::new(), total, rest: Vec::new() }, Page::default());
    for part in parts {
        all.tasks.extend(part?.parse()?.tasks);
    }
    tree::tree(&mut page, &all);
    Ok(page.into())
}
