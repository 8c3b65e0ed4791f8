//! From a range of commits to a verdict.

use devrag_proto::{Basis, CommitId, Evidence, Finding, Gate, Tests, Verdict};

use crate::{Bench, Result, Settings, TestRun, conflict_markers};

/// A change to be judged.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// An ancestor of `head`.
    pub base: CommitId,
    pub head: CommitId,
}

impl Bench {
    pub fn judge(&self, settings: &Settings, proposal: &Proposal) -> Result<Evidence> {
        let git = &settings.git;
        let changes = git.changes(&git.tree_of(&proposal.base)?, &git.tree_of(&proposal.head)?)?;
        let mut findings = conflict_markers(git, &changes)?;
        if changes.is_empty() {
            findings.push(Finding::fail(Gate::Change, "no file differs from the base"));
        }
        let mut tests = Tests::default();
        if let Some(suite) = settings.suite.as_ref().filter(|_| findings.is_empty()) {
            tests.basis = Basis::ExitCode;
            if let TestRun::Failed(why) = self.test(settings, suite, &proposal.head)? {
                findings.push(Finding::fail(Gate::Tests, why));
            }
        }
        let (commit, base) = (proposal.head.clone(), proposal.base.clone());
        Ok(Evidence { commit, base, verdict: Verdict::of(&findings), findings, tests })
    }
}
