//! `doctor --trial`: a harmless change goes all the way that a task's does, with no agent, and no ref moves.

use std::path::Path;

use devrag_engine::Facet;
use devrag_gates::{PathGlobs, Proposal};
use devrag_git::{Head, NewCommit};
use devrag_jobs::Workspace;
use devrag_process::ProcessIdentity;
use devrag_proto::methods::TestPurpose;
use devrag_proto::{Basis, BranchName, CommitId, Evidence, Stage, Verdict};

use super::committing::{self, Hooked, Work};
use super::message::Headline;
use super::refusals::HookProbe;
use super::{branch, executing, gating};
use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

const FILE: &str = "devrag-trial.txt";

pub struct TrialStep {
    pub name: &'static str,
    pub result: Result<Passed>,
}

pub struct Passed {
    pub what: String,
    /// A task would get through this step, and then wait for a human.
    pub needs_human: bool,
}

/// The steps up to the first that fails.
pub fn rehearse(context: &RepoContext) -> Vec<TrialStep> {
    let mut trial = Trial { context, steps: Vec::new(), step: "branch" };
    if let Err(error) = trial.run() {
        trial.steps.push(TrialStep { name: trial.step, result: Err(error) });
    }
    context.repo.runners.close_idle();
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
        let name = format!("{}t-{}-trial", context.settings.branch_prefix, headline.id.0);
        let branch: BranchName = name.parse().map_err(RuntimeError::Config)?;
        let (headline, base) = (Headline { branch: &name, ..headline }, context.base_tip()?);
        let probe = HookProbe { context, git: &git, headline, base: &base };
        branch::ensure_prefix_is_free(context)?;
        self.pass(format!("branches can be made under {}", context.settings.branch_prefix));

        self.step = "executor";
        if let Some(found) = executing::rehearse(context)? {
            self.pass(found);
        }

        self.step = "set-up";
        let stage = context.places.stage();
        let locked = context.repo.lock_checkout(&stage);
        let mut workspace = committing::stage_at(context, &stage);
        if context.settings.runs_agents_elsewhere() {
            workspace.reset(&git.tree_of(&base)?, &Head::detached(&base))?;
        } else {
            workspace.prepare(&base)?;
        }
        self.pass(context.settings.tests.setup.clone().unwrap_or("a checkout needs none".to_owned()));

        self.step = "commit";
        let hooked = commit_a_note(probe, &workspace, &branch)?;
        drop(locked);
        let commit = made(probe, hooked)?;
        probe.ensure_usual_files_pass()?;
        self.pass(headline.fill(&context.settings.merge.message));

        self.step = "tests and checks";
        let evidence = judge(context, &base, &commit)?;
        self.steps.push(TrialStep { name: self.step, result: Ok(describe(&evidence)) });

        self.step = "merge";
        let (tree, message) = (git.tree_of(&commit)?, headline.with_trailer(&context.settings.merge.message));
        let merge = NewCommit { tree: &tree, parents: std::slice::from_ref(&base), message: &message };
        made(probe, committing::commit_merge(context, &git, &stage, &merge, Some(branch))?)?;
        // It fails during a rebase of the base.
        git.checkout_of(&context.base)?;
        self.pass(format!("the change could land on {}, and is discarded", context.base));
        Ok(())
    }

    fn pass(&mut self, what: String) {
        self.steps.push(TrialStep { name: self.step, result: Ok(Passed { what, needs_human: false }) });
    }
}

fn commit_a_note(probe: HookProbe, workspace: &Workspace, branch: &BranchName) -> Result<Hooked> {
    let HookProbe { context, git, headline, base } = probe;
    let given = git.tree_of(base)?;
    workspace.put(Path::new(FILE), b"A change that is never merged.\n")?;
    let tree = workspace.capture_more(vec![FILE.into()], &given)?.ok_or(RuntimeError::CheckoutDeleted)?;
    let message = headline.with_trailer(&context.settings.merge.message);
    let commit = NewCommit { tree: &tree, parents: std::slice::from_ref(base), message: &message };
    committing::commit(context, git, workspace, &Work { commit, branch, public: &given, scope: PathGlobs::default() })
}

fn made(probe: HookProbe, hooked: Hooked) -> Result<CommitId> {
    match hooked {
        Hooked::Made(commit) => Ok(commit),
        Hooked::Refused(refusal, files) => {
            probe.ensure_caused_by_the_work(&refusal, &files)?;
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
        task: Default::default(),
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

fn describe(evidence: &Evidence) -> Passed {
    let tests = &evidence.tests;
    let (what, needs_human) = match tests.basis {
        _ if evidence.verdict != Verdict::Pass => {
            (format!("the gates flag even a harmless change:{}", findings(evidence)), true)
        }
        Basis::None => ("no tests ran".to_owned(), true),
        Basis::ExitCode => ("the test command passes; it gives no result for each test".to_owned(), false),
        Basis::PerTest => {
            (format!("{} passed, {} skipped, {} known to fail", tests.passed, tests.skipped, tests.failed), false)
        }
    };
    Passed { what, needs_human }
}

fn findings(evidence: &Evidence) -> String {
    evidence.findings.iter().map(|finding| format!("\n{finding}")).collect()
}
