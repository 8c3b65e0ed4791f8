//! Deletes what is left of tasks that ended long ago. Whatever may be the only copy of some work stays.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use devrag_engine::{Record, State};
use devrag_gates::old_results;
use devrag_git::disk;
use devrag_process::files;
use devrag_proto::methods::{Collected, Gc};
use devrag_proto::{CommitId, TaskId, Time};

use super::salvage;
use crate::context::RepoContext;
use crate::error::Result;
use crate::repository::now;

const REFS: &str = "refs/devrag/";
const INTERVAL: Duration = Duration::from_secs(3600);

/// For wherever more is added. A failure here fails no work.
pub fn collect_if_due(context: &RepoContext) {
    let Some(mut last) = context.repo.collected_at.try_lock() else { return };
    if last.is_none_or(|last| last.elapsed() >= INTERVAL) {
        *last = Some(Instant::now());
        if let Err(error) = sweep(context, &Gc::default()) {
            tracing::warn!(%error, "old logs and refs stay");
        }
    }
}

pub fn collect(context: &RepoContext, params: &Gc) -> Result<Collected> {
    let _collecting = context.repo.collected_at.lock();
    sweep(context, params)
}

fn sweep(context: &RepoContext, &Gc { older_than, dry_run }: &Gc) -> Result<Collected> {
    let (state, age) = (context.state(), older_than.unwrap_or(context.settings.keep_for));
    let (all_refs, ended_by) = (context.git.refs_starting(REFS)?, age.before(now()));
    let refs = old_refs(context, &state, &all_refs, ended_by)?;
    let logs = old_logs(context, &state, ended_by);
    let results = old_results(&context.places.gates(), Duration::from_secs(age.secs));
    let bytes = logs.iter().map(|logs| logs.bytes).chain(results.iter().map(|file| size(file))).sum();
    if !dry_run {
        context.git.delete_refs(&refs)?;
        for path in logs.iter().map(|logs| &logs.folder).chain(&results) {
            disk::remove(path).map_err(files::failure(path))?;
        }
    }
    let unsaved = unsaved(context, all_refs);
    Ok(Collected { logs: logs.len(), refs: refs.len(), test_results: results.len(), bytes, unsaved, dry_run })
}

/// Only of tasks whose work the base still has.
fn old_refs(
    context: &RepoContext,
    state: &State,
    refs: &[(String, CommitId)],
    ended_by: Time,
) -> Result<Vec<(String, CommitId)>> {
    let mut old = Vec::new();
    for named @ (name, _) in refs {
        let mut parts = name[REFS.len()..].split('/');
        let (kind, id) = (parts.next().unwrap_or_default(), parts.next().and_then(|id| id.parse().ok()));
        if let Some(record) = id.and_then(|id| settled(state, id)).filter(|record| record.updated_at <= ended_by) {
            old.extend(record.delivery.merged().map(|merged| (named, kind, record, &merged.commit)));
        }
    }
    if old.is_empty() {
        return Ok(Vec::new());
    }
    let in_base: HashSet<CommitId> = context.git.commits_of_refs_in(REFS, &context.base_tip()?)?.into_iter().collect();
    let in_use = salvage::idle_commits(context);
    old.retain(|((_, commit), kind, record, landed)| match *kind {
        "tasks" => in_base.contains(commit),
        _ if in_use.contains(commit) => false,
        // Any other commit there is a person's.
        "attempts" => in_base.contains(*landed) && record.work.attempts.contains(commit),
        "red" | "challenge" | "starts" => in_base.contains(*landed),
        _ => false,
    });
    Ok(old.into_iter().map(|(named, ..)| named.clone()).collect())
}

struct TaskLogs {
    folder: PathBuf,
    bytes: u64,
}

fn old_logs(context: &RepoContext, state: &State, ended_by: Time) -> Vec<TaskLogs> {
    let (mut ended, mut total) = (Vec::new(), 0);
    for folder in disk::entries(&context.places.logs()).unwrap_or_default() {
        let bytes = disk::entries(&folder).unwrap_or_default().iter().map(|file| size(file)).sum();
        total += bytes;
        let id = folder.file_name().and_then(|name| name.to_str()?.parse().ok());
        if let Some(record) = id.and_then(|id| settled(state, id)) {
            ended.push((record.updated_at, TaskLogs { folder, bytes }));
        }
    }
    ended.sort_by_key(|(time, _)| *time);
    let mut old = Vec::new();
    for (time, logs) in ended {
        if time <= ended_by || total > context.settings.log_bytes {
            total -= logs.bytes;
            old.push(logs);
        }
    }
    old
}

fn unsaved(context: &RepoContext, refs: Vec<(String, CommitId)>) -> Vec<String> {
    let refs = refs.into_iter().map(|(name, _)| name).filter(|name| name[REFS.len()..].starts_with("unsaved/"));
    let folders =
        [context.places.slots().with_extension("aside"), context.git.location().git_dir.join("devrag-undone")];
    let folders = folders.iter().flat_map(|folder| disk::entries(folder).unwrap_or_default());
    refs.chain(folders.map(|folder| folder.display().to_string())).collect()
}

fn settled(state: &State, id: TaskId) -> Option<&Record> {
    state.get(id).ok().filter(|record| record.is_settled())
}

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |file| file.len())
}
