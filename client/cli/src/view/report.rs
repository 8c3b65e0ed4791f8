//! The report, for a terminal and as Markdown.

use std::fmt::Write;

use devrag_proto::methods::{MergedTask, Reported};

use super::{counted, date_and_time, listed, run};
use crate::page::{Page, Span, dim, plain, strong, warn};

pub fn report(page: &mut Page, report: &Reported) {
    page.line([strong(headline(report))]);
    overview(report).into_iter().for_each(|line| page.say(line));
    page.section("Merged", report.merged.iter().flat_map(rows));
    page.section("Needs you", report.attention.iter().flat_map(run::attention));
}

fn rows(task: &MergedTask) -> Vec<Vec<Span>> {
    let accepted = task
        .accepted
        .iter()
        .map(|it| warn(format_args!("{} accepted {}\nBecause: {}", it.actor, gist(&it.finding), it.reason)));
    let texts = [dim(facts(task))].into_iter().chain(task.summary.iter().map(plain)).chain(accepted);
    [vec![strong(task.id), strong(&task.title)]].into_iter().chain(texts.map(|text| vec![plain(""), text])).collect()
}

pub fn markdown(page: &mut Page, report: &Reported) {
    let mut text = format!("# {}\n\n{}\n", headline(report), escaped(&overview(report).join(" ")));
    for task in &report.merged {
        _ = write!(text, "\n## {}: {}\n\n{}\n", task.id, escaped(task.title.as_str()), facts(task));
        task.summary.iter().for_each(|summary| _ = write!(text, "\n{}\n", escaped(summary)));
        for it in &task.accepted {
            _ = write!(
                text,
                "\n- {}\n",
                escaped(&format!("{} accepted {} Because: {}", it.actor, gist(&it.finding), it.reason))
            );
        }
    }
    if !report.attention.is_empty() {
        text += "\n## Needs you\n\n";
    }
    for item in &report.attention {
        let subject =
            item.task.zip(item.title.as_ref()).map_or("The run".to_owned(), |(id, title)| format!("{id}: {title}"));
        let commands =
            listed(item.commands.iter().map(|command| format!("`{}`", command.replace('`', "'")))).unwrap_or_default();
        _ = writeln!(text, "- **{}**: {} ({commands})", escaped(&subject), escaped(&gist(&item.reason)));
    }
    page.push(plain(text));
}

fn headline(report: &Reported) -> String {
    let since = report.since.map(|time| format!(" since {}", date_and_time(time))).unwrap_or_default();
    format!("{} merged{since}", counted(report.merged.len(), "task"))
}

fn overview(Reported { run, usage, counts, .. }: &Reported) -> Vec<String> {
    let run = run
        .as_ref()
        .map(|run| format!("Run {} {}.", run.number, run.end.as_ref().map_or("is active".into(), run::ending)));
    let spent = usage.in_words().map(|spent| format!("Agents spent {spent}."));
    [run, spent, run::tally(counts).map(|tally| format!("Tasks: {tally}."))].into_iter().flatten().collect()
}

fn facts(task: &MergedTask) -> String {
    let parts = [
        Some(task.commit.short().to_owned()),
        (task.attempts > 0).then(|| counted(task.attempts, "attempt")),
        task.usage.in_words(),
        (!task.verified).then(|| "unverified".to_owned()),
        task.reverted.then(|| "reverted since".to_owned()),
    ];
    listed(parts.into_iter().flatten()).unwrap_or_default()
}

/// Its first lines; `task show` has the rest.
fn gist(text: &str) -> String {
    text.trim().lines().take(3).collect::<Vec<_>>().join("\n")
}

/// As one paragraph that makes no link, image, heading, HTML or mention.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for c in text.split_whitespace().collect::<Vec<_>>().join(" ").chars() {
        if "\\`*_[]<>#|~&@!".contains(c) || safe.is_empty() && "-+=".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}
