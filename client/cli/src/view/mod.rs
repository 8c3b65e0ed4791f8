//! How replies read to a person. This file holds the words that several views share.

pub mod detail;
pub mod document;
mod event;
pub mod live;
pub mod progress;
pub mod report;
pub mod run;
pub mod setup;
pub mod task;
pub mod tree;

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use devrag_proto::methods::Merge;
use devrag_proto::{Status, Time};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::page::{Page, Span, accent, bad, dim, good, plain, warn};

pub fn merge(page: &mut Page, merge: &Merge) {
    match (merge.success, &merge.commit) {
        (true, Some(commit)) if !merge.up_to_date => page.say(format_args!("Merged as {}.", commit.short())),
        (true, _) => page.say("There was nothing to merge."),
        (false, _) => {
            page.line([warn("Not merged, and nothing was changed. These files conflict:")]);
            page.table(merge.conflicting_files.iter().map(|file| vec![plain(""), plain(file)]));
        }
    }
}

/// Empty where the total is not known.
pub fn bar(done: u64, total: u64) -> Vec<Span> {
    const CELLS: u64 = 24;
    let Some(filled) = (done.min(total) * CELLS).checked_div(total) else { return Vec::new() };
    vec![good("━".repeat(filled as usize)), dim("─".repeat((CELLS - filled) as usize)), plain(" ")]
}

fn status(status: Status) -> Span {
    match status {
        Status::Todo => plain(status),
        Status::InProgress | Status::Review => accent(status),
        Status::Devreview => warn(status),
        Status::Blocked => bad(status),
        Status::Done => good(status),
        Status::Cancelled => dim(status),
    }
}

/// A row of a list of facts.
fn fact(name: &str, value: impl Display) -> Vec<Span> {
    vec![dim(name), plain(value)]
}

/// `a, b, c`; `None` if there is nothing to list.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> Option<String> {
    items.into_iter().map(|item| item.to_string()).reduce(|list, item| list + ", " + &item)
}

/// `1 task`, `2 tasks`.
fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        secs @ ..60 => format!("{secs}s"),
        secs @ ..3600 => format!("{}m {}s", secs / 60, secs % 60),
        secs => format!("{}h {}m", secs / 3600, secs / 60 % 60),
    }
}

pub fn date_and_time(time: Time) -> String {
    let local = local(time);
    format!("{} {:02}:{:02}", local.date(), local.hour(), local.minute())
}

fn time_of_day(time: Time) -> String {
    format!("{:.0}", local(time).time())
}

fn local(time: Time) -> jiff::civil::DateTime {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| machines_zone().unwrap_or_else(TimeZone::system));
    ZONE.to_datetime(Timestamp::from_millisecond(time.millis()).unwrap_or_default())
}

/// `TimeZone::system` first lists every zone on the machine, which takes as long as the rest of a command.
fn machines_zone() -> Option<TimeZone> {
    if std::env::var_os("TZ").is_some() {
        return None;
    }
    TimeZone::tzif("local", &std::fs::read("/etc/localtime").ok()?).ok()
}
