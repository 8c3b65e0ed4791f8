//! Gathering what goes into a prompt: from the log, the memory and the base.

use devrag_agents::prompt::{Briefing, INSTRUCTION_FILES, Related};
use devrag_engine::{Facet, Fact, Record, Running, State, summary_of};
use devrag_process::files;
use devrag_proto::{CommitId, Event, Lesson, Status, TaskId};

use super::message;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

const TEMPLATE_BYTES: usize = 1 << 20;
const LESSONS: usize = 5;
/// Of its ancestors, of the tasks that it builds on, and of those that it has collided with.
const RELATED_TASKS: usize = 12;
/// How many of the base's newest commits are searched for those.
const COMMITS_SEARCHED: usize = 200;
const BACKLOG_TASKS: usize = 50;

/// `name` is that of the template which the user may have put in the place of ours.
pub(super) fn briefing<'a>(
    context: &RepoContext,
    state: &'a State,
    id: TaskId,
    running: &Running,
    name: &str,
) -> Result<Briefing<'a>> {
    let user_folder = context.settings.user_file.as_ref().and_then(|file| file.parent());
    let folders = [context.repo.dir.as_path()].into_iter().chain(user_folder);
    let template = folders.map(|folder| folder.join(format!("prompts/{name}.md"))).find(|file| file.exists());
    let template =
        template.map(|file| files::read_text(&file, TEMPLATE_BYTES).map_err(files::failure(&file))).transpose()?;

    // As the base has them, less the one that the program reads by itself.
    let (abilities, mut instructions) = (context.settings.run.agent_of(running)?.1.agent().abilities(), Vec::new());
    if abilities.takes_instructions {
        let tree = context.git.tree_of(&context.base_tip()?)?;
        for name in INSTRUCTION_FILES.into_iter().filter(|name| Some(*name) != abilities.reads) {
            let content = context.git.read_file(&tree, name)?.unwrap_or_default();
            instructions.push((name, String::from_utf8_lossy(&content).into_owned()));
        }
    }
    let foundations = state.foundations(id).filter(|record| record.status == Status::Done).take(RELATED_TASKS);
    Ok(Briefing {
        record: &state[id],
        changelog: changelog(context, id)?,
        ancestors: state.lineage(id).skip(1).take(RELATED_TASKS).collect(),
        foundations: foundations.map(|record| related(context, record)).collect::<Result<_>>()?,
        lessons: recall(context, &state[id])?,
        template,
        has_tools: abilities.has_tools,
        instructions,
    })
}

pub(super) fn changelog(context: &RepoContext, id: TaskId) -> Result<Vec<Event>> {
    context.repo.journal.changelog(id, &context.state()).map_err(RuntimeError::Journal)
}

fn related<'a>(context: &RepoContext, record: &'a Record) -> Result<Related<'a>> {
    Ok(Related { record, summary: summary_of(&changelog(context, record.id)?).map(str::to_owned) })
}

/// The lessons that bear on the task. The log is told which they are.
fn recall(context: &RepoContext, Record { id, spec, .. }: &Record) -> Result<Vec<Lesson>> {
    let text = [spec.title.as_str(), &spec.criteria.join(" "), &spec.scope.join(" "), &spec.body].join(" ");
    let lessons = context.repo.journal.search_lessons(&text, LESSONS).map_err(RuntimeError::Journal)?;
    if !lessons.is_empty() {
        context.repo.record(Fact::Recalled { id: *id, lessons: lessons.iter().map(|lesson| lesson.id).collect() })?;
    }
    Ok(lessons)
}

/// The tasks that have changed one of these files on the way to `base`, since the task was last judged.
pub(super) fn collisions<'a>(
    context: &RepoContext,
    state: &'a State,
    record: &Record,
    base: &CommitId,
    files: &[String],
) -> Result<Vec<Related<'a>>> {
    let (git, mut found) = (&context.git, Vec::new());
    let Some(evidence) = record.work.evidence.as_ref().filter(|_| !files.is_empty()) else { return Ok(found) };
    for commit in git.commits_since(&evidence.base, base)?.into_iter().take(COMMITS_SEARCHED) {
        if let Some(other) = message::task_of(&git.message_of(&commit)?).and_then(|id| state.get(id).ok())
            && let Some(parent) = git.parents(&commit)?.first()
            && git
                .changes(&git.tree_of(parent)?, &git.tree_of(&commit)?)?
                .iter()
                .any(|change| files.contains(&change.path))
            && found.len() < RELATED_TASKS
        {
            found.push(related(context, other)?);
        }
    }
    Ok(found)
}

/// The other tasks that are waiting or under way.
pub(super) fn backlog(state: &State, goal: TaskId) -> Vec<&Record> {
    let open = Status::ALL
        .into_iter()
        .filter(|status| status.is_open())
        .flat_map(|status| state.having(&Facet::Status(status)));
    open.filter(|record| record.id != goal).take(BACKLOG_TASKS).collect()
}

/// What devrag runs on any work.
pub(super) fn commands(context: &RepoContext) -> Vec<&str> {
    let tests = &context.settings.tests;
    let suites = tests.quick_suite.iter().chain(&tests.suite).map(|suite| suite.command.as_str());
    suites.chain(tests.checks.iter().filter_map(|check| check.command.as_deref())).collect()
}
