//! Import, export and editing a task as a file.

use std::sync::{Arc, mpsc};

use devrag_engine::{Action, Command, Decision, Record, Refusal, State};
use devrag_exchange::{self as exchange, Backup, Compiled, Source};
use devrag_proto::methods::{
    ExportFiles, FilePage, Import, ImportProgress, Imported, NamedFile, Progress, TaskEdit, TaskFile, TaskReply,
};
use devrag_proto::{ErrorKind, Result, TaskId};
use devrag_runtime::RepoContext;
use devrag_runtime::steps::documents;

use super::history::digest;
use super::task;
use crate::rpc::call::Call;

const PAGE_BYTES: usize = 1 << 20;

pub fn import(call: &Call, Import { path, dry_run }: Import) -> Result<Imported> {
    let path = call.caller.cwd.join(path);
    let path =
        path.canonicalize().map_err(|error| ErrorKind::ImportError.because(format!("{}: {error}", path.display())))?;
    // Within the repository, so that it is the same source from any worktree and after a move.
    let name = path.strip_prefix(&call.git.location().root).unwrap_or(&path).to_string_lossy();
    let input = call.daemon.imports.lock().entry(call.project.repo.dir.clone()).or_default().clone();
    let imported = exchange::read(&path, &name, &input).map_err(Into::into).and_then(|source| {
        input.step("Checking and storing", 0);
        match source {
            Source::Plan(compiled) => take_in(call, compiled, dry_run),
            Source::Backup(backup) => restore(call, backup, dry_run),
        }
    });
    input.step("Indexing", 0);
    call.project.log.snapshot_if_due();
    call.daemon.imports.lock().remove(&call.project.repo.dir);
    imported
}

pub fn progress(call: &Call, ImportProgress {}: ImportProgress) -> Result<Option<Progress>> {
    Ok(call.daemon.imports.lock().get(&call.project.repo.dir).and_then(|input| input.progress.lock().clone()))
}

fn take_in(call: &Call, compiled: Compiled, dry_run: bool) -> Result<Imported> {
    let (waves, advice) = if dry_run { exchange::preview(&compiled) } else { Default::default() };
    let (Compiled { plan, warnings, digest, .. }, actor) = (compiled, call.actor()?);
    let (sender, tally) = mpsc::channel();
    let rule = move |state: &State, now| {
        let (decision, tally) = devrag_engine::import(state, &actor, &plan, now)?;
        _ = sender.send(tally);
        Ok(decision)
    };
    if dry_run {
        rule(&call.project.state(), std::time::SystemTime::now().into())?;
    } else {
        call.project.log.submit(rule, |_| Ok(None))?;
    }
    let tally = tally.recv().unwrap_or_default();
    let warnings = [warnings, tally.warnings, advice].concat();
    Ok(Imported {
        created: tally.created,
        updated: tally.updated,
        unchanged: tally.unchanged,
        warnings,
        digest,
        waves,
        dry_run,
    })
}

fn restore(call: &Call, Backup { events, state }: Backup, dry_run: bool) -> Result<Imported> {
    let (created, digest) = (state.records().count(), digest(&state)?);
    ensure_empty(&call.project.state())?;
    if !dry_run {
        call.project.log.restore(Decision { events, state }, ensure_empty)?;
        // It may have been taken during a run.
        call.project.driver.recover(&call.project.repo)?;
    }
    Ok(Imported { created, updated: 0, unchanged: 0, warnings: Vec::new(), digest, waves: Vec::new(), dry_run })
}

fn ensure_empty(present: &State) -> Result<()> {
    if present.seq() == 0 {
        return Ok(());
    }
    let hint =
        "restore it in a fresh clone; or move `devrag/store.db*` out of the Git directory, and run `devrag init`";
    let message = "a backup is restored only into an empty store, and this one has tasks or history";
    Err(ErrorKind::ImportError.because(message).hint(hint))
}

pub fn files(call: &Call, ExportFiles { after }: ExportFiles) -> Result<FilePage> {
    let (state, mut files, mut bytes) = (call.project.state(), Vec::new(), 0);
    for id in (after.map_or(0, |id| id.0)..state.next_id().0 - 1).map(|before| TaskId(before + 1)) {
        files.push(render(call, &state, id).inspect(|file| bytes += file.text.len())?);
        if bytes >= PAGE_BYTES {
            break;
        }
    }
    Ok(FilePage { files })
}

pub fn file(call: &Call, TaskFile { id }: TaskFile) -> Result<NamedFile> {
    let state = call.project.state();
    Ok(match state.get(id)?.proposed() {
        Some(document) => NamedFile { id, text: document.text.clone(), is_document: true },
        None => NamedFile { id, text: exchange::render(&state[id], None)?, is_document: false },
    })
}

pub fn edit(call: &Call, TaskEdit { id, original, text }: TaskEdit) -> Result<TaskReply> {
    let record = call.project.state().get(id)?.clone();
    let command = match record.proposed() {
        Some(document) if document.text != original => {
            return Err(ErrorKind::TaskBusyError
                .because(format!("the {} of {id} has changed meanwhile", document.proposal.noun())));
        }
        Some(_) if text == original => Command::Several(id, Vec::new()),
        Some(_) => {
            Command::AtVersion { id, version: record.version, action: redraft(&call.context()?, &record, text)? }
        }
        None => exchange::edits(&record, &original, &text)?,
    };
    call.conclude(command, move |decision| task::changed(id, decision))
}

fn redraft(context: &RepoContext, record: &Record, text: String) -> Result<Action> {
    let (phase, base) = (record.next_phase().ok_or(Refusal::NoProposal(record.id))?, context.base_tip()?);
    let linted = documents::lint(context, record, phase, &base, &text)?.ok_or(Refusal::NoProposal(record.id))?;
    Ok(Action::Redraft {
        text,
        proposal: Box::new(linted.map_err(|findings| ErrorKind::UsageError.because(findings))?),
    })
}

fn render(call: &Call, state: &Arc<State>, id: TaskId) -> Result<NamedFile> {
    Ok(NamedFile {
        id,
        text: exchange::render(state.get(id)?, Some(&call.project.log.changelog(id, state)?))?,
        is_document: false,
    })
}
