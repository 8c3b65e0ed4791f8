//! `doctor --trial`: a harmless change goes all the way that a task's does, with no agent, and no ref moves.

use std::path::Path;

use devrag_engine::Facet;
use devrag_gates::Proposal;
use devrag_git::{NewCommit, Repo};
use devrag_jobs::Workspace;
use devrag_process::ProcessIdentity;
use devrag_proto::methods::TestPurpose;
use devrag_proto::{Basis, BranchName, CommitId, Evidence, Stage, Verdict};

use super::committing::{self, Hooked};
use super::message::Headline;
use super::{branch, gating, refusals};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

const FILE: &str = "devrag-trial.txt";

pub struct TrialStep {
    pub name: &'static str,
    /// What was done, and whether a task would then wait for a human.
    pub result: Result<(String, bool)>,
}

/// The steps up to the first that fails.
pub fn rehearse(context: &RepoContext) -> Vec<TrialStep> {
    let mut trial = Trial { context, steps: Vec::new(), step: "branch" };
    if let Err(error) = trial.run() {
        trial.steps.push(TrialStep { name: trial.step, result: Err(error) });
    }
    trial.steps
}

struct Trial<'a> {
    context: &'a RepoContext,
    steps: Vec<TrialStep>,
    /// The one under way.
    step: &'static str,
}

impl Trial<'_> {
    fn run(&mut self) -> Result<()> {
        let (context, state) = (self.context, self.context.state());
        let git =
            context.git.with_process_identity(ProcessIdentity::least("trial")).with_cancel(context.cancel.clone());
        // A hook may ask something of the title, so a real one is best.
        let headline = state.having(&Facet::Ready).next().map_or(Headline::SAMPLE, Headline::of);
        let base = context.git.tip(&context.base)?;
        branch::ensure_prefix_is_free(context)?;
        self.pass(format!("branches can be made under {}", context.settings.branch_prefix));

        self.step = "set-up";
        let stage = context.places.stage();
        let locked = context.repo.lock_checkout(&stage);
        let mut workspace = committing::stage_at(context, &stage);
        workspace.prepare(&base)?;
        self.pass(context.settings.tests.setup.clone().unwrap_or("a checkout needs none".to_owned()));

        self.step = "commit";
        let hooked = commit_a_note(context, &git, &workspace, headline, &base)?;
        drop(locked);
        let commit = made(context, &git, hooked, headline, &base)?;
        self.pass(headline.fill(&context.settings.merge.message));

        self.step = "tests and checks";
        let evidence = judge(context, &base, &commit)?;
        self.steps.push(TrialStep { name: self.step, result: Ok(describe(&evidence)) });

        self.step = "merge";
        let (tree, message) = (git.tree_of(&commit)?, headline.with_trailer(&context.settings.merge.message));
        let merge = NewCommit { tree: &tree, parents: std::slice::from_ref(&base), message: &message };
        made(context, &git, committing::commit_merge(context, &git, &stage, &merge)?, headline, &base)?;
        // It fails during a rebase of the base.
        git.checkout_of(&context.base)?;
        self.pass(format!("the change could land on {}, and is discarded", context.base));
        Ok(())
    }

    fn pass(&mut self, what: String) {
        self.steps.push(TrialStep { name: self.step, result: Ok((what, false)) });
    }
}

fn commit_a_note(
    context: &RepoContext,
    git: &Repo,
    workspace: &Workspace,
    headline: Headline,
    base: &CommitId,
) -> Result<Hooked> {
    let given = git.tree_of(base)?;
    workspace.put(Path::new(FILE), b"A change that is never merged.\n")?;
    let tree = workspace.capture_more(vec![FILE.into()], &given)?.ok_or(RuntimeError::CheckoutDeleted)?;
    let branch: BranchName =
        format!("{}t-{}-trial", context.settings.branch_prefix, headline.id.0).parse().map_err(RuntimeError::Config)?;
    let message = headline.with_trailer(&context.settings.merge.message);
    let commit = NewCommit { tree: &tree, parents: std::slice::from_ref(base), message: &message };
    committing::commit(context, git, workspace, (commit, &branch), &given)
}

fn made(context: &RepoContext, git: &Repo, hooked: Hooked, headline: Headline, base: &CommitId) -> Result<CommitId> {
    match hooked {
        Hooked::Made(commit) => Ok(commit),
        Hooked::Refused(refusal, _) => {
            refusals::ensure_caused_by_the_work(context, git, headline, base, &refusal)?;
            Err(RuntimeError::Trial(format!("a hook refuses a change that only adds {FILE}.\n{refusal}")))
        }
    }
}

fn judge(context: &RepoContext, base: &CommitId, head: &CommitId) -> Result<Evidence> {
    if let Some(why) = gating::test_base(context, base)? {
        return Err(RuntimeError::Trial(why));
    }
    let proposal = Proposal {
        base: base.clone(),
        head: head.clone(),
        stage: Stage::Work,
        red_base: None,
        keeps_commits: false,
        scope: Vec::new(),
        held_out: gating::held_out(context, None)?,
        must_change: true,
    };
    let evidence = context.repo.tests.judge(&gating::gates(context, TestPurpose::Verify, None)?, &proposal)?;
    if evidence.verdict == Verdict::Fail {
        return Err(RuntimeError::Trial(format!(
            "the gates refuse a change that only adds {FILE}:{}",
            findings(&evidence)
        )));
    }
    Ok(evidence)
}

fn describe(evidence: &Evidence) -> (String, bool) {
    let tests = &evidence.tests;
    match tests.basis {
        _ if evidence.verdict != Verdict::Pass => {
            (format!("the gates flag even a harmless change:{}", findings(evidence)), true)
        }
        Basis::None => ("no tests ran".to_owned(), true),
        Basis::ExitCode => ("the test command passes; it gives no result for each test".to_owned(), false),
        Basis::PerTest => {
            (format!("{} passed, {} skipped, {} known to fail", tests.passed, tests.skipped, tests.failed), false)
        }
    }
}

fn findings(evidence: &Evidence) -> String {
    evidence.findings.iter().map(|finding| format!("\n{finding}")).collect()
}
