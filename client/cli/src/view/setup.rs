//! Views of the set-up: `init`, `doctor`, the config and the daemon.

use devrag_proto::methods::{Checkup, Collected, DaemonInfo, Health, Imported, Initialized, Setting, Settings};
use serde_json::Value;

use super::{counted, fact, listed};
use crate::page::{Page, Span, bad, dim, good, plain, warn};

pub fn initialized(page: &mut Page, reply: &Initialized) {
    let state = if reply.created { "Initialised devrag" } else { "devrag was already initialised" };
    page.say(format_args!("{state} in {}. Tasks are merged into {}.", reply.path.display(), reply.base_branch));
    page.section("Detected", reply.detected.iter().map(|setting| row(&setting.key, &setting.value)));
    if reply.detected.iter().any(|setting| setting.value.to_string().contains("pip install")) {
        page.say("pip installs into a virtualenv in each of devrag's checkouts, and leaves your packages alone.");
    }
    page.section("Left out of the checks", reply.left_out.iter().map(|why| vec![dim(why)]));
    page.section("Next", reply.next_steps.iter().map(|step| vec![plain(step)]));
}

pub fn imported(page: &mut Page, reply: &Imported) {
    /// A real backlog has hundreds; `--json` has them all.
    const SHOWN: usize = 30;

    let Imported { created, updated, unchanged, warnings, waves, .. } = reply;
    let (verb, digest) = (if reply.dry_run { "Would create" } else { "Created" }, &reply.digest[..12]);
    page.say(format_args!(
        "{verb} {}; {updated} updated, {unchanged} unchanged. Digest {digest}.",
        counted(created, "task")
    ));
    let more = |count: usize| (count > SHOWN).then(|| format!("and {} more, which --json shows", count - SHOWN));
    let keys =
        |keys: &Vec<String>| listed(keys.iter().take(SHOWN).cloned().chain(more(keys.len()))).unwrap_or_default();
    let rows = (1..).zip(waves).take(SHOWN).map(|(number, wave)| vec![dim(number), plain(keys(wave))]);
    page.section(
        "Waves that could run in parallel",
        rows.chain(more(waves.len()).map(|more| vec![plain(""), dim(more)])),
    );
    page.section(
        "Warnings",
        warnings.iter().take(SHOWN).map(plain).chain(more(warnings.len()).map(dim)).map(|it| vec![it]),
    );
}

pub fn checkup(page: &mut Page, checkup: &Checkup) {
    page.table(checkup.checks.iter().flat_map(|check| {
        let health = match check.health {
            Health::Ok => good(check.health),
            Health::Warning => warn(check.health),
            Health::Failed => bad(check.health),
        };
        let hint = check.hint.as_ref().map(|hint| vec![plain(""), plain(""), dim(hint)]);
        [vec![health, plain(&check.name), plain(&check.message)]].into_iter().chain(hint)
    }));
}

pub fn daemon(page: &mut Page, info: &DaemonInfo) {
    page.say("The daemon is running.");
    page.table([fact("Pid", info.pid), fact("Version", &info.version), fact("Socket", info.socket.display())]);
}

/// The value alone, for `$(devrag config get …)`.
pub fn bare_value(page: &mut Page, setting: &Setting) {
    if !setting.value.is_null() {
        page.line([value(&setting.value)]);
    }
}

pub fn setting(page: &mut Page, setting: &Setting) {
    page.line([plain(&setting.key), dim(" = "), value(&setting.value)]);
}

pub fn settings(page: &mut Page, settings: &Settings) {
    page.table(settings.values.iter().map(|(key, value)| row(key, value)));
}

fn row(key: &str, setting: &Value) -> Vec<Span> {
    vec![plain(key), value(setting)]
}

fn value(value: &Value) -> Span {
    match value {
        Value::Null => dim("(not set)"),
        Value::String(text) => plain(text),
        other => plain(other),
    }
}

pub fn collected(page: &mut Page, reply: &Collected) {
    let verb = if reply.dry_run { "Would delete" } else { "Deleted" };
    let [logs, refs, results] =
        [(reply.logs, "task"), (reply.refs, "ref"), (reply.test_results, "test result")].map(|it| counted(it.0, it.1));
    page.say(format_args!("{verb} the logs of {logs}, {refs} and {results}: {:.1} MB.", reply.bytes as f64 / 1e6));
    page.line([dim("Checkouts stay, and so does what is newer than `--older-than`, by default `gc.keep_days`.")]);
    page.section("Kept, as they may hold unsaved work", reply.unsaved.iter().map(|place| vec![plain(place)]));
}
