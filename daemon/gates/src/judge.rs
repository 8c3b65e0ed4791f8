//! From a range of commits to a verdict: first what the diff shows, then what the tests do.

use std::collections::BTreeMap;

use devrag_git::Git;
use devrag_proto::{CommitId, Evidence, Finding, Gate, Severity, Stage, Tests, Verdict};

use crate::diff::{self, Change};
use crate::probes::Subject;
use crate::results::{self, Sources};
use crate::snapshot::Tree;
use crate::suite::{Run, Variant};
use crate::{Bench, Result, Settings, Suite, conflict_markers, nested_repositories, red};

/// More of one gate's findings than this are summed up in one.
const FINDINGS_PER_GATE: usize = 20;

/// A change to be judged.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// An ancestor of `head`.
    pub base: CommitId,
    pub head: CommitId,
    pub stage: Stage,
    /// Globs; with none, any file may change.
    pub scope: Vec<String>,
    /// Files that are laid over the head for a further test run.
    pub held_out: Vec<(String, Vec<u8>)>,
    /// Whether a change that changes nothing fails.
    pub must_change: bool,
}

/// Two commits, and what differs between them.
struct Range<'a> {
    base: &'a CommitId,
    head: &'a CommitId,
    before: Tree<'a>,
    after: Tree<'a>,
    changed: Vec<String>,
}

impl<'a> Range<'a> {
    fn new(git: &'a Git, base: &'a CommitId, head: &'a CommitId) -> Result<Self> {
        Ok(Self {
            base,
            head,
            before: Tree::of(git, base)?,
            after: Tree::of(git, head)?,
            changed: changed(git, base, head)?,
        })
    }

    fn sources(&self) -> Sources<'_> {
        let differs = |path: &String| {
            self.after.test_code_digest(path).is_some_and(|now| Some(now) != self.before.test_code_digest(path))
        };
        Sources {
            before: self.before.tests(&self.changed),
            after: self.after.tests(&self.changed),
            tests_changed: self.changed.iter().any(differs),
        }
    }
}

fn changed(git: &Git, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
    let mut paths: Vec<_> =
        git.changes(&git.tree_of(base)?, &git.tree_of(head)?)?.into_iter().map(|it| it.path).collect();
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}

impl Bench {
    pub fn judge(&self, settings: &Settings, proposal: &Proposal) -> Result<Evidence> {
        let (git, Proposal { base, head, stage, .. }) = (&settings.git, proposal);
        let range = Range::new(git, base, head)?;
        // The base may have been merged in since the tests were written.
        let red =
            if let Stage::Green { red } = stage { git.merge_base(base, red)?.map(|fork| (fork, red)) } else { None };
        let red = red.as_ref().map(|(fork, red)| Range::new(git, fork, red)).transpose()?;

        let tree = git.tree_of(head)?;
        let changes = git.changes(&git.tree_of(base)?, &tree)?;
        let mut findings = [conflict_markers(git, &changes)?, nested_repositories(git, &changes, &tree)?].concat();
        if range.changed.is_empty() && proposal.must_change {
            findings.push(Finding::fail(Gate::Change, "no file differs from the base"));
        }
        let is_testable = findings.is_empty();
        findings.extend(inspect(git, proposal, &range, red.as_ref())?);
        let mut tests = Tests::default();
        if let Some(suite) = settings.suite.as_ref().filter(|_| is_testable) {
            tests = match stage {
                Stage::Red => results::tally(suite, &self.check_red(settings, suite, &range, true, &mut findings)?.1),
                _ => self.check_work(settings, suite, proposal, &range, red.as_ref(), &mut findings)?,
            };
        }
        if is_testable && *stage != Stage::Red {
            for check in settings.checks_for(&range.changed) {
                self.check_suite(settings, check, &range, &mut findings)?;
            }
        }
        let findings = name(findings);
        Ok(Evidence {
            commit: head.clone(),
            base: base.clone(),
            stage: stage.clone(),
            verdict: Verdict::of(&findings),
            findings,
            tests,
        })
    }

    /// Why `commit` may not follow `base`, if there is a reason. With no `base`, whether it is fit to start from.
    pub fn objection(&self, settings: &Settings, commit: &CommitId, base: Option<&CommitId>) -> Result<Option<String>> {
        let changed = base.map(|base| changed(&settings.git, base, commit)).transpose()?.unwrap_or_default();
        for suite in settings.suite.iter().chain(settings.checks_for(&changed)) {
            let run = self.run(settings, suite, commit, &Variant::default())?;
            // A new project has no tests yet, which pytest counts as a failure.
            if base.is_none() && run.cases.as_ref().is_some_and(BTreeMap::is_empty) {
                continue;
            }
            let base = base
                .filter(|_| run.failures().count() > 0)
                .map(|base| self.run(settings, suite, base, &Variant::default()));
            let failures =
                name(results::failures(settings, suite, &run, base.transpose()?.as_ref(), &Sources::default()));
            if !failures.is_empty() {
                return Ok(Some(failures.into_iter().map(|finding| finding.message).collect::<Vec<_>>().join("\n")));
            }
        }
        Ok(None)
    }

    fn check_work(
        &self,
        settings: &Settings,
        suite: &Suite,
        proposal: &Proposal,
        range: &Range,
        red: Option<&Range>,
        findings: &mut Vec<Finding>,
    ) -> Result<Tests> {
        let run = self.check_suite(settings, suite, range, findings)?;
        if let Some(red) = red {
            let (before, at_red) = self.check_red(settings, suite, red, false, findings)?;
            if run.cases.is_some() {
                let work = Range::new(&settings.git, red.head, range.head)?;
                findings.extend(red::must_pass(&before, &at_red, &run, &red.sources(), &work.sources()));
            }
        }
        let has_failed = |findings: &[Finding]| Verdict::of(findings) == Verdict::Fail;
        if suite.reports_tests() && !has_failed(findings) {
            let subject =
                Subject { settings, suite, commit: range.head, tree: &range.after, changed: &range.changed, run: &run };
            findings.extend(self.check_checkout(&subject)?);
            findings.extend(self.plant(&subject)?);
        }
        if !proposal.held_out.is_empty() && !has_failed(findings) {
            let variant = Variant { overlay: proposal.held_out.clone(), ..Variant::default() };
            let held_out = self.run(settings, suite, range.head, &variant)?;
            if !results::failures(settings, suite, &held_out, Some(&run), &Sources::default()).is_empty() {
                // Not even their names: this goes into a prompt.
                let message =
                    "held-out tests fail; meet the criteria in general, and not only for the tests that you can see";
                findings.push(Finding::fail(Gate::HeldOut, message));
            }
        }
        Ok(results::tally(suite, &run))
    }

    fn check_suite(
        &self,
        settings: &Settings,
        suite: &Suite,
        range: &Range,
        findings: &mut Vec<Finding>,
    ) -> Result<Run> {
        let run = |commit| self.run(settings, suite, commit, &Variant::default());
        let (head, sources) = (run(range.head)?, range.sources());
        let base = head.cases.as_ref().map(|_| run(range.base)).transpose()?;
        let failures = results::failures(settings, suite, &head, base.as_ref(), &sources);
        let losses = base.filter(|_| failures.is_empty()).map(|base| results::losses(&base, &head, &sources, findings));
        findings.extend(failures.into_iter().chain(losses.into_iter().flatten()));
        Ok(head)
    }

    /// Returns the runs before and with the new tests.
    fn check_red(
        &self,
        settings: &Settings,
        suite: &Suite,
        range: &Range,
        being_written: bool,
        findings: &mut Vec<Finding>,
    ) -> Result<(Run, Run)> {
        let before = self.run(settings, suite, range.base, &Variant::default())?;
        let run = self.run(settings, suite, range.head, &Variant { should_fail: true, ..Variant::default() })?;
        findings.extend(red::must_fail(suite, &before, &run, &range.sources(), being_written));
        Ok((before, run))
    }
}

fn inspect(git: &Git, proposal: &Proposal, range: &Range, red: Option<&Range>) -> Result<Vec<Finding>> {
    let (scope, tests_only) = (&proposal.scope[..], proposal.stage == Stage::Red);
    let whole =
        Change { base: &range.before, red: None, head: &range.after, changed: &range.changed, scope, tests_only };
    let Some(red) = red else { return Ok(diff::inspect(&whole)) };
    let mut paths = [red.changed.clone(), changed(git, red.base, range.head)?].concat();
    paths.sort_unstable();
    paths.dedup();
    let mut findings = diff::inspect(&Change { base: &red.before, red: Some(&red.after), changed: &paths, ..whole });
    if red.base != range.base {
        // Since the fork, others' work has come in too. Only what is frozen is measured from there.
        findings.retain(|finding| finding.gate == Gate::Frozen);
        findings.extend(diff::inspect(&whole));
    }
    Ok(findings)
}

/// Failures first, each with a name of its own.
fn name(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity != Severity::Fail);
    let totals = findings.iter().fold(BTreeMap::new(), |mut totals, finding| {
        *totals.entry(finding.gate).or_insert(0) += 1;
        totals
    });
    let mut numbers = BTreeMap::new();
    findings.retain_mut(|finding| {
        let number = *numbers.entry(finding.gate).and_modify(|number| *number += 1).or_insert(1);
        finding.name = format!("{}-{number}", finding.gate);
        if number == FINDINGS_PER_GATE && totals[&finding.gate] > number {
            finding.message +=
                &format!("\n(and {} more of this gate, which this one stands for)", totals[&finding.gate] - number);
        }
        number <= FINDINGS_PER_GATE
    });
    findings
}
