//! Whether a hook's refusal is the work's doing, found out by showing it a commit with no work in it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use devrag_engine::Facet;
use devrag_git::{Head, Hook, HookRefusal, HookResult, NewCommit, Repo, TreeId, disk};
use devrag_proto::{CommitId, Status};

use super::committing::{stage_at, try_hooks};
use super::message::Headline;
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

/// How many other tasks' titles are tried.
const OTHER_TITLES: usize = 3;
/// How many types of file a hook is shown.
const FILE_TYPES: usize = 4;

/// The hooks, as they would meet a task on `base`.
#[derive(Clone, Copy)]
pub(super) struct HookProbe<'a> {
    pub context: &'a RepoContext,
    pub git: &'a Repo,
    pub headline: Headline<'a>,
    pub base: &'a CommitId,
}

impl HookProbe<'_> {
    /// Fails where `refusal` of these files would come whatever the work is.
    pub fn ensure_caused_by_the_work(self, refusal: &HookRefusal, files: &TreeId) -> Result<()> {
        if Hook::OF_A_MESSAGE.contains(&refusal.hook) {
            return self.ensure_message_passes();
        }
        let changes = self.git.changes(&self.git.tree_of(self.base)?, files)?;
        self.ensure_others_pass(refusal, &changes.into_iter().map(|change| change.path).collect::<Vec<_>>())
    }

    /// Most hooks look only at some types of file, so this shows them the base's commonest.
    pub fn ensure_usual_files_pass(self) -> Result<()> {
        let sample = self.sample(|_| true)?;
        match self.refusal_of(&[Hook::PreCommit], &sample)? {
            Some(refusal) => self.ensure_others_pass(&refusal, &sample),
            None => Ok(()),
        }
    }

    /// A hook that judges the files names them, and so says something else of other files of their types.
    fn ensure_others_pass(self, refusal: &HookRefusal, refused: &[String]) -> Result<()> {
        let types: BTreeSet<_> = refused.iter().map(|path| file_type(path)).collect();
        let refused: BTreeSet<_> = refused.iter().collect();
        let is_alike = |path: &String| !refused.contains(path) && types.contains(&file_type(path));
        let mut sample = self.sample(is_alike)?;
        if sample.is_empty() {
            sample = self.sample(|path| !refused.contains(path))?;
        }
        match self.refusal_of(&[refusal.hook], &sample)? {
            Some(again) if self.gist(&again) == self.gist(refusal) => Err(RuntimeError::HookRefusesAll(again)),
            _ => Ok(()),
        }
    }

    /// No agent can fix a message, because devrag writes it.
    pub fn ensure_message_passes(self) -> Result<()> {
        let (context, headline) = (self.context, self.headline);
        let Some(refusal) = self.refusal_of(Hook::OF_A_MESSAGE, &[])? else { return Ok(()) };
        let (state, message) = (context.state(), headline.fill(&context.settings.merge.message));
        let others = state.first_having(Facet::Status(Status::Done), 1).chain(state.having(&Facet::Ready));
        let others = others.filter(|record| record.id != headline.id).take(OTHER_TITLES).map(Headline::of);
        for other in [Headline::SAMPLE].into_iter().chain(others) {
            let retitled = HookProbe { headline: Headline { title: other.title, ..headline }, ..self };
            if retitled.refusal_of(Hook::OF_A_MESSAGE, &[])?.is_none() {
                return Err(RuntimeError::TitleRefused { id: headline.id, message, refusal });
            }
        }
        Err(RuntimeError::MessageRefused { message, refusal })
    }

    /// One of the base's files for each of the commonest types among those that `is_wanted` picks.
    fn sample(self, is_wanted: impl Fn(&String) -> bool) -> Result<Vec<String>> {
        let files = self.git.files(&self.git.tree_of(self.base)?)?;
        let mut by_type: BTreeMap<_, Vec<&String>> = BTreeMap::new();
        for path in files.iter().map(|(path, _)| path).filter(|path| !path.starts_with('.') && is_wanted(path)) {
            by_type.entry(file_type(path)).or_default().push(path);
        }
        let mut groups: Vec<_> = by_type.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        Ok(groups.iter().take(FILE_TYPES).map(|group| group[0].clone()).collect())
    }

    /// Of a commit that has the base's tree, and so adds `files` as they are there.
    fn refusal_of(self, hooks: &[Hook], files: &[String]) -> Result<Option<HookRefusal>> {
        let Self { context, git, headline, base } = self;
        let (tree, message) = (git.tree_of(base)?, headline.with_trailer(&context.settings.merge.message));
        let parent = if files.is_empty() { base.clone() } else { self.base_without(files)? };
        let commit = NewCommit { tree: &tree, parents: &[parent], message: &message };
        Ok(match try_hooks(context, git, &context.places.stage(), hooks, &commit, headline.branch.parse().ok())? {
            HookResult::Refused(refusal) => Some(refusal),
            HookResult::Passed { .. } => None,
        })
    }

    fn base_without(self, files: &[String]) -> Result<CommitId> {
        let (stage, tree) = (self.context.places.stage(), self.git.tree_of(self.base)?);
        let _locked = self.context.repo.lock_checkout(&stage);
        let mut workspace = stage_at(self.context, &stage);
        workspace.reset(&tree, &Head::detached(self.base))?;
        files.iter().try_for_each(|file| disk::remove(&stage.join(file))).map_err(devrag_git::GitError::File)?;
        let rest = workspace.capture(&tree, &tree)?.ok_or(RuntimeError::CheckoutDeleted)?.tree;
        Ok(self.git.snapshot(&NewCommit {
            tree: &rest,
            parents: std::slice::from_ref(self.base),
            message: "A probe",
        })?)
    }

    /// What it says, less the checkout's path, times and other numbers.
    fn gist(self, refusal: &HookRefusal) -> String {
        let places = &self.context.places;
        let [stage, slots] = [places.stage(), places.slots()].map(|path| path.display().to_string());
        refusal.output.replace(&stage, "").replace(&slots, "").chars().filter(|c| c.is_alphabetic()).collect()
    }
}

fn file_type(path: &str) -> Option<&OsStr> {
    Path::new(path).extension()
}
