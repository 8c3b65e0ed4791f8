//! What agents are told. All of it comes from the log, so a restart changes nothing.

use devrag_engine::Record;
use devrag_proto::{Change, Edge, Event, Result, Role, Status, TaskId, Transition};

use crate::workflow::Site;

/// Past this, a manager reads the change in its worktree.
const DIFF_BYTES: usize = 200 << 10;

const WORKER: &str = include_str!("prompts/worker.md");
const MANAGER: &str = include_str!("prompts/manager.md");

pub fn for_worker(site: &Site, id: TaskId, conflicts: &[String]) -> Result<String> {
    let state = site.project.state();
    let (record, changelog) = (state.get(id)?, site.project.changelog(id, &state)?);
    let mut context = vec![conversation(&changelog), section("Why the last attempt failed", last_failure(&changelog))];
    if !conflicts.is_empty() {
        let files = bullets(conflicts);
        let text = format!("{} has been merged into your branch. Resolve the conflicts in:\n\n{files}", site.base);
        context.push(section("Conflicts", &text));
    }
    let tests = site.config.test_command.as_deref().map_or("It has no test command.".to_owned(), |command| {
        format!("devrag will run this on a clean checkout of your work, and it must pass:\n\n{}", quoted(command))
    });
    Ok(fill(WORKER, &[("task", &describe(record)), ("context", &context.concat()), ("tests", &tests)]))
}

pub fn for_manager(site: &Site, id: TaskId) -> Result<String> {
    let state = site.project.state();
    let (record, changelog) = (state.get(id)?, site.project.changelog(id, &state)?);
    let evidence = record.evidence.as_deref().ok_or(devrag_engine::Refusal::Unjudged(id))?;
    let mut diff = site.git.diff(&evidence.base, &evidence.commit)?;
    if diff.len() > DIFF_BYTES {
        diff.truncate(diff[..].char_indices().map(|(at, _)| at).find(|at| *at >= DIFF_BYTES).unwrap_or(diff.len()));
        diff += &format!("\n[cut here: `git diff {} HEAD` shows all of it]", evidence.base.short());
    }
    let verdict = format!("devrag ran the tests on {} itself, and they pass.", evidence.commit.short());
    let context = conversation(&changelog);
    Ok(fill(
        MANAGER,
        &[("task", &describe(record)), ("context", &context), ("evidence", &verdict), ("diff", &quoted(&diff))],
    ))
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
