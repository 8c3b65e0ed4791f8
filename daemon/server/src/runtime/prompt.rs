//! What agents are told. All of it comes from the log, so a restart changes nothing.

use devrag_engine::Record;
use devrag_proto::methods::Diff;
use devrag_proto::{Change, Edge, Event, Result, Role, Stage, Status, TaskId, Transition};

use super::crew::Agent;
use crate::workflow::{Lent, Site};
use crate::{config, files};

/// Past this, a manager reads the change in its checkout.
const DIFF_BYTES: usize = 200 << 10;
const TEMPLATE_BYTES: usize = 1 << 20;

const WORKER: &str = include_str!("prompts/worker.md");
const MANAGER: &str = include_str!("prompts/manager.md");
const RED: &str = "Write only tests for now, and not the feature. They must cover the criteria, and each new one must \
    fail until the feature exists; not compiling or importing for want of it counts. Once approved, they are frozen.";
const RED_REVIEW: &str = " This change should hold only tests, which fail for now. Approve if passing them would show \
    that each criterion is met. They are then frozen, and the work is held to them.";
const FLAGS: &str = r#"The gates flagged what follows. Send the work back unless each is honest and called for by the task. To approve, accept each by name, with a reason: `"accept":{"harness-1":"why"}`."#;

pub fn for_worker(site: &Site, id: TaskId, lent: &Lent) -> Result<String> {
    let state = site.project.state();
    let (record, changelog) = (state.get(id)?, site.project.changelog(id, &state)?);
    let mut context = vec![conversation(&changelog), section("Why the last attempt failed", last_failure(&changelog))];
    if !lent.loan.conflicts.is_empty() {
        let files = bullets(&lent.loan.conflicts);
        let text = format!(
            "{} has been merged into your work, which is the first side of each conflict. Resolve the conflicts in:\n\n{files}",
            site.base
        );
        context.push(section("Conflicts", &text));
    }
    context.push(section(
        "The checkout's set-up fails on your work; fix that",
        lent.setup_failure.as_deref().unwrap_or(""),
    ));
    let phase = match record.stage() {
        Stage::Work => "All the tests must pass.",
        Stage::Red => RED,
        Stage::Green { .. } => {
            "The tests for this task are written, approved and frozen. Make them pass without changing them."
        }
    };
    let commands = site.config.test_command.iter().chain(site.config.checks.values().flat_map(|check| &check.command));
    let tests = match commands.map(|command| &**command).collect::<Vec<_>>().join("\n") {
        commands if commands.is_empty() => "The project has no test command.".to_owned(),
        commands => format!("{phase} On a clean checkout of your work, devrag runs:\n\n{}", quoted(&commands)),
    };
    render(site, Role::Worker, record, &[("context", &context.concat()), ("tests", &tests)])
}

pub fn for_manager(site: &Site, id: TaskId) -> Result<String> {
    let state = site.project.state();
    let (record, changelog) = (state.get(id)?, site.project.changelog(id, &state)?);
    let evidence = record.evidence.as_deref().ok_or(devrag_engine::Refusal::Unjudged(id))?;
    let Diff { base, text: mut diff, truncated, .. } = site.change(record, None, DIFF_BYTES)?;
    if truncated {
        diff += &format!("\n[cut here: the rest is in the files, or `git diff {} HEAD`]", base.short());
    }
    let mut verdict = format!("devrag ran the tests on {} itself: {}.", evidence.commit.short(), evidence.tests);
    if evidence.stage == Stage::Red {
        verdict += RED_REVIEW;
    }
    let flags: Vec<_> = record.open_flags().map(ToString::to_string).collect();
    if !flags.is_empty() {
        verdict += &format!("\n\n{FLAGS}\n\n{}", quoted(&flags.join("\n")));
    }
    let context = conversation(&changelog);
    render(site, Role::Manager, record, &[("context", &context), ("evidence", &verdict), ("diff", &quoted(&diff))])
}

/// Fills in the repository's template, or else the user's, or else ours.
fn render(site: &Site, role: Role, record: &Record, values: &[(&str, &str)]) -> Result<String> {
    let configs = [Some(site.project.config_file()), config::user_file(&site.env)];
    let own = configs
        .into_iter()
        .flatten()
        .map(|file| file.with_file_name(format!("prompts/{role}.md")))
        .find(|file| file.exists());
    let own = own.map(|file| files::read_text(&file, TEMPLATE_BYTES).map_err(files::failure(&file))).transpose()?;
    let preset = Agent::of(&site.config, role)?.preset;
    let how = match preset {
        Some(_) => "Call devrag's `report` tool with one of these, and then stop:",
        None => "Make one of these the last line of your output:",
    };
    let instructions = preset.map(|preset| instructions(site, preset.reads)).transpose()?.unwrap_or_default();
    let task = describe(record);
    let values = [values, &[("task", &task), ("how_to_report", how), ("instructions", &instructions)]].concat();
    // Claude Code takes a prompt that starts with a slash for a command.
    let prompt = fill(own.as_deref().unwrap_or(if role == Role::Manager { MANAGER } else { WORKER }), &values);
    Ok(if prompt.trim_start().starts_with('/') { format!("Your instructions:\n{prompt}") } else { prompt })
}

/// The project's files for agents, as the base has them, less the one that the program reads by itself.
fn instructions(site: &Site, read_already: Option<&str>) -> Result<String> {
    let tree = site.git.tree_of(&site.git.tip(&site.base)?)?;
    let mut text = String::new();
    for name in ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"].into_iter().filter(|name| Some(*name) != read_already) {
        let content = site.git.read_file(&tree, name)?.unwrap_or_default();
        text += &section(&format!("The project's {name}"), &String::from_utf8_lossy(&content));
    }
    Ok(text)
}

/// In one pass, so that a task's text cannot name a placeholder.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = |(name, rest)| Some((values.iter().find(|(known, _)| *known == name)?.1, rest));
        let (value, rest) = piece.split_once("}}").and_then(known).unwrap_or(("{{", piece));
        text.extend([value, rest]);
    }
    text
}

fn describe(record: &Record) -> String {
    let spec = &record.spec;
    let criteria: Vec<_> = (1..).zip(&spec.criteria).map(|(number, text)| format!("{number}. {text}")).collect();
    [
        format!("# {}: {}\n\n", record.id, spec.title),
        section("Description", &spec.body),
        section("Acceptance criteria", &criteria.join("\n")),
        section("Scope: apart from tests, change only these files", &bullets(&spec.scope)),
    ]
    .concat()
}

/// Questions with their answers, and comments.
fn conversation(changelog: &[Event]) -> String {
    let (mut remarks, mut question) = (Vec::new(), "");
    for event in changelog {
        match &event.change {
            Change::TaskCommented { text } => remarks.push(format!("{} commented:\n{}", event.actor, quoted(text))),
            Change::TaskTransitioned(Transition { edge, reason: Some(reason), .. }) => match edge {
                Edge::Escalate | Edge::Block => question = reason,
                Edge::Answer | Edge::Unblock => {
                    remarks.push(format!("It was set aside:\n{}\nThe answer:\n{}", quoted(question), quoted(reason)));
                }
                Edge::Reopen => remarks.push(format!("It was reopened:\n{}", quoted(reason))),
                _ => {}
            },
            _ => {}
        }
    }
    section("What has been said", &remarks.join("\n\n"))
}

fn last_failure(changelog: &[Event]) -> &str {
    let reason = changelog.iter().rev().find_map(|event| match &event.change {
        Change::AttemptFailed { reason, .. } => Some(reason.as_str()),
        Change::TaskTransitioned(Transition { edge: Edge::Rework, reason, .. }) => reason.as_deref(),
        Change::TaskTransitioned(Transition { edge: Edge::Release, reason, .. })
            if event.role >= Some(Role::Manager) =>
        {
            reason.as_deref()
        }
        // Whatever failed before that has been mended.
        Change::TaskTransitioned(Transition { to: Status::Review | Status::Done, .. }) | Change::AttemptRefunded => {
            Some("")
        }
        _ => None,
    });
    reason.unwrap_or_default()
}

fn section(heading: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("## {heading}\n\n{}\n\n", text.trim_end()) }
}

fn bullets(items: &[String]) -> String {
    items.iter().map(|item| format!("- {item}\n")).collect()
}

/// In a fence that nothing in the text can close.
fn quoted(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(fill("{{a}} {{b}} {{c}} {x}", &[("a", "{{b}}"), ("b", "2")]), "{{b}} 2 {{c}} {x}");
        assert_eq!(quoted("```\nend"), "````\n```\nend\n````");
    }
}
