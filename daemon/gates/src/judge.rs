//! From a range of commits to a verdict: first what the diff shows, then what the tests do.

use std::collections::BTreeMap;

use devrag_git::{FileChange, History};
use devrag_proto::{CommitId, Evidence, Finding, Gate, Severity, Stage, Tests, Verdict};

use crate::diff::{self, Change};
use crate::probes::{self, Subject};
use crate::results::{self, Sources};
use crate::snapshot::Tree;
use crate::suite::{Run, Variant};
use crate::{Result, Settings, Suite, TestRunner, changed_hook_settings, markers, red};

/// More of one gate's failures than this are summed up in one. Flags never are, because each must be accepted.
const FAILURES_PER_GATE: usize = 20;

/// A change to be judged.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// An ancestor of `head`.
    pub base: CommitId,
    pub head: CommitId,
    pub stage: Stage,
    /// Where the frozen tests of a TDD task were begun, if not where they part from `base`.
    pub red_base: Option<CommitId>,
    /// Its commits will land as they are, so each is searched for secrets, and not only their sum.
    pub keeps_commits: bool,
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
    fn new(git: &'a dyn History, base: &'a CommitId, head: &'a CommitId) -> Result<Self> {
        Ok(Self {
            base,
            head,
            before: Tree::of(git, base)?,
            after: Tree::of(git, head)?,
            changed: changed(git, base, head)?,
        })
    }

    fn ensure_readable(&self) -> Result<()> {
        self.before.ensure_readable().and(self.after.ensure_readable())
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

pub(crate) fn changed(git: &dyn History, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
    let mut paths: Vec<_> =
        git.changes(&git.tree_of(base)?, &git.tree_of(head)?)?.into_iter().map(|it| it.path).collect();
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}

impl TestRunner {
    pub fn judge(&self, settings: &Settings, proposal: &Proposal) -> Result<Evidence> {
        let (git, Proposal { base, head, stage, .. }) = (&*settings.jobs.git, proposal);
        let range = Range::new(git, base, head)?;
        // The base may have been merged in since the tests were written.
        let red = match (stage, &proposal.red_base) {
            (Stage::Green { red }, Some(start)) => Some((start.clone(), red)),
            (Stage::Green { red }, None) => Some((git.fork_point(base, red)?, red)),
            (Stage::Work | Stage::Red, _) => None,
        };
        let red = red.as_ref().map(|(fork, red)| Range::new(git, fork, red)).transpose()?;

        let tree = git.tree_of(head)?;
        let changes = git.changes(&git.tree_of(base)?, &tree)?;
        let mut findings = markers::conflict_markers(git, &changes)?;
        findings.extend(markers::nested_repositories(git, &changes, &tree)?);
        findings.extend(find_secrets(settings, proposal, &changes)?);
        if range.changed.is_empty() && proposal.must_change {
            findings.push(Finding::fail(Gate::Change, "no file differs from the base"));
        }
        let is_testable = findings.is_empty();
        if !proposal.keeps_commits {
            let message = "this changes what the hooks run, so they have not judged the work; undo it, or explain why the task needs it";
            let paths = changed_hook_settings(git, &git.tree_of(base)?, &tree)?;
            findings.extend(paths.iter().map(|path| Finding::flag(Gate::Harness, message).at(path, None)));
        }
        findings.extend(inspect(git, proposal, &range, red.as_ref())?);
        let ensure_readable = || red.iter().chain([&range]).try_for_each(Range::ensure_readable);
        ensure_readable()?;
        let mut tests = Tests::default();
        // Frozen and held-out tests need not be among the quick ones.
        let quick_suite =
            settings.quick_suite.as_ref().filter(|_| *stage == Stage::Work && proposal.held_out.is_empty());
        if let Some(suite) = quick_suite.or(settings.suite.as_ref()).filter(|_| is_testable) {
            tests = match stage {
                Stage::Red => results::tally(suite, &self.check_red(settings, suite, &range, true, &mut findings)?.1),
                _ => self.check_work(settings, suite, proposal, &range, red.as_ref(), &mut findings)?,
            };
            tests.quick = quick_suite.is_some();
        }
        if is_testable && *stage != Stage::Red {
            for check in settings.checks_for(&range.changed) {
                self.check_suite(settings, check, &range, &mut findings)?;
            }
        }
        ensure_readable()?;
        let mut findings = name(findings);
        for text in findings.iter_mut().map(|finding| &mut finding.message).chain(&mut tests.flaky) {
            settings.jobs.secrets.mask_in_place(text);
        }
        Ok(Evidence {
            commit: head.clone(),
            base: base.clone(),
            stage: stage.clone(),
            verdict: Verdict::of(&findings),
            findings,
            tests,
            batch_head: None,
        })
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
                let work = Range::new(&*settings.jobs.git, red.head, range.head)?;
                findings.extend(red::must_pass(&before, &at_red, &run, &red.sources(), &work.sources()));
                work.ensure_readable()?;
            }
        }
        let has_failed = |findings: &[Finding]| Verdict::of(findings) == Verdict::Fail;
        if suite.reports_tests() && !has_failed(findings) {
            let subject =
                Subject { settings, suite, commit: range.head, tree: &range.after, changed: &range.changed, run: &run };
            findings.extend(probes::untested_go_modules(&subject));
            findings.extend(self.check_checkout(&subject)?);
            findings.extend(self.plant(&subject)?);
        }
        if !proposal.held_out.is_empty() && !has_failed(findings) {
            findings.extend(self.check_held_out(settings, suite, proposal, &run)?);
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

fn find_secrets(settings: &Settings, proposal: &Proposal, changes: &[FileChange]) -> Result<Vec<Finding>> {
    let (jobs, git) = (&settings.jobs, &settings.jobs.git);
    jobs.learn_included_secrets()?;
    let public = git.tree_of(&proposal.base)?;
    let findings = markers::secrets(jobs, changes, &public)?;
    if !findings.is_empty() || !proposal.keeps_commits || jobs.secrets.is_empty() {
        return Ok(findings);
    }
    for commit in git.commits_since(&proposal.base, &proposal.head)? {
        let parent = git.parents(&commit)?.first().map_or(Ok(public.clone()), |parent| git.tree_of(parent))?;
        let in_file = markers::secrets(jobs, &git.changes(&parent, &git.tree_of(&commit)?)?, &public)?.pop();
        if in_file.is_some() || jobs.find_secret(git.message_of(&commit)?.as_bytes(), &public)?.is_some() {
            let message = format!(
                "the commit {} holds a secret, which would stay in the history; rewrite the branch without it",
                commit.short()
            );
            return Ok(vec![Finding {
                file: in_file.and_then(|found| found.file),
                ..Finding::fail(Gate::Change, message)
            }]);
        }
    }
    Ok(findings)
}

fn inspect(git: &dyn History, proposal: &Proposal, range: &Range, red: Option<&Range>) -> Result<Vec<Finding>> {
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
pub(crate) fn name(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity != Severity::Fail);
    let (mut named, mut numbers, mut left_out) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for mut finding in findings {
        let number = numbers.entry(finding.gate).or_insert(0);
        if finding.severity == Severity::Fail && *number == FAILURES_PER_GATE {
            *left_out.entry(finding.gate).or_insert(0) += 1;
            continue;
        }
        *number += 1;
        finding.name = format!("{}-{number}", finding.gate);
        named.push(finding);
    }
    for (gate, count) in left_out {
        if let Some(last) = named.iter_mut().rfind(|finding| finding.gate == gate && finding.severity == Severity::Fail)
        {
            last.message += &format!("\n(and {count} more failures of this gate)");
        }
    }
    named
}
