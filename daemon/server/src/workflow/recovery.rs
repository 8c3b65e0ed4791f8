//! Settling what the last daemon left: each intent without an outcome gets one, from what the refs show.

use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use devrag_engine::{Action, Actor, Command, Facet, Merging, Record};
use devrag_git::{Git, Location};
use devrag_proto::{Env, MergeFailure, Result, Status};

use crate::files;
use crate::project::Project;

/// Guards end their trees at once. A `git` may finish its write, and its hook may be waiting for us.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);

pub fn recover(project: &Project) -> Result<()> {
    let state = project.state();
    let in_review = [Status::Review, Status::Devreview].into_iter().flat_map(|it| state.having(&Facet::Status(it)));
    let merges: Vec<(&Record, &Merging)> = in_review.filter_map(|it| Some((it, it.merging.as_deref()?))).collect();
    if state.active_run().is_some() || !merges.is_empty() {
        await_children(project);
    }
    devrag_process::end_strays(project.children_lock()).map_err(files::failure(project.children_lock()))?;
    let git = Git::new(Location::discover(&project.dir)?, project.dir.clone(), &Env::default(), project.git.clone());
    git.finish_interrupted_moves()?;
    for (record, merging) in merges {
        project.write(&Actor::daemon(), Command::On(record.id, settle(&git, merging)))?;
    }
    project.write(&Actor::daemon(), Command::Recover).map(drop)
}

fn await_children(project: &Project) {
    let deadline = Instant::now() + PATIENCE;
    let Ok(lock) = File::open(project.children_lock()) else { return };
    while lock.try_lock().is_err() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
    _ = lock.unlock();
}

fn settle(git: &Git, merging: &Merging) -> Action {
    let fail = |cause, reason: String| Action::FailMerge { cause, reason, max_attempts: u32::MAX, resolve_once: false };
    let interrupted = fail(MergeFailure::Interrupted, "the daemon died before the base moved".to_owned());
    let Merging { base, candidate: Some(candidate), .. } = merging else { return interrupted };

    let unsettled = |why: String| {
        let short = candidate.short();
        fail(MergeFailure::Unsettled, format!("the daemon died while moving {base} to {short}, and {why}"))
    };
    match git.tip(base).and_then(|tip| Ok((git.contains(&tip, candidate)?, git.was_ever_at(base, candidate)?))) {
        Ok((true, _)) => Action::FinishMerge { commit: candidate.clone() },
        Ok((false, false)) => interrupted,
        Ok((false, true)) => unsettled("it has been reset or rewritten since".to_owned()),
        Err(error) => unsettled(error.to_string()),
    }
}
