//! From a range of commits to a verdict: what the diff shows, what the tests do, and what experiments show of them.

use std::time::Duration;

use devrag_git::FileChange;
use devrag_proto::{CommitId, Evidence, Finding, Gate, Note, Stage, Tests, Verdict};

use crate::allowed_edits::AllowedEdits;
use crate::diff::{self, Change, Inspection, Sides};
use crate::experiments::{ExperimentRunner, Questions, unproven_edits};
use crate::probes::{self, Subject};
use crate::proposal::{Brief, Proposal};
use crate::range::{Range, changed};
use crate::results::{CaseIndex, Sources};
use crate::suite::{Run, Variant};
use crate::{Result, Settings, Suite, TestRunner, changed_hook_settings, markers, naming, red, results};

/// More are only counted.
const MAX_NOTES: usize = 30;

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

        let mut evidence = Evidence::empty(head.clone(), base.clone(), stage.clone());
        evidence.findings = check_content(settings, proposal)?;
        let is_testable = evidence.findings.is_empty();
        evidence.findings.extend(check_hook_settings(settings, proposal)?);
        // Frozen, held-out and a challenger's tests need not be among the quick ones.
        let is_plain = *stage == Stage::Work && proposal.held_out.is_empty() && proposal.task.challenge.is_none();
        let quick_suite = settings.quick_suite.as_ref().filter(|_| is_plain);
        let suite = quick_suite.or(settings.suite.as_ref()).filter(|_| is_testable);

        let whole = Change {
            base: &range.before,
            red: None,
            head: &range.after,
            changed: &range.changed,
            scope: &proposal.scope,
            text: &proposal.task.text,
            has_test_results: settings.suite.as_ref().is_some_and(Suite::reports_tests),
        };
        let mut paths = red
            .as_ref()
            .map(|red| changed(git, red.base, head).map(|more| [red.changed.clone(), more].concat()))
            .transpose()?
            .unwrap_or_default();
        paths.sort_unstable();
        paths.dedup();
        let frozen =
            red.as_ref().map(|red| Change { base: &red.before, red: Some(&red.after), changed: &paths, ..whole });
        // Where others' work has come in since the fork, only what is frozen is measured from there.
        let is_forked = red.as_ref().is_some_and(|red| red.base != base);
        let sides = Sides::of(frozen.as_ref().filter(|_| !is_forked).unwrap_or(&whole));
        let since_red = frozen.as_ref().filter(|_| is_forked).map(Sides::of);
        let allowed = AllowedEdits::new(&proposal.task.test_edits, &sides);
        let mut inspection = inspect(&sides, since_red.as_ref(), &allowed);
        evidence.findings.append(&mut inspection.findings);
        let mut notes = std::mem::take(&mut inspection.notes);
        let ensure_readable = || red.iter().chain([&range]).try_for_each(Range::ensure_readable);
        ensure_readable()?;

        let findings = &mut evidence.findings;
        let run = match suite {
            Some(suite) if *stage == Stage::Red => {
                let (before, run) = self.check_red(settings, suite, &range, true, findings)?;
                evidence.red_tests = red::new_tests(&before, &run, range.sources());
                Some(run)
            }
            Some(suite) => Some(self.check_work(settings, suite, proposal, &range, red.as_ref(), findings)?),
            None => None,
        };
        if is_testable {
            for check in settings.checks_for(&range.changed) {
                let mut objections = Vec::new();
                self.check_suite(settings, check, &range, &mut objections)?;
                // At red a check may fail only because the feature is missing, so it gives notes. They are worth
                // reading now, since the tests cannot be edited once they are frozen.
                if *stage == Stage::Red { &mut notes } else { &mut *findings }.append(&mut objections);
            }
        }
        match suite.zip(run.as_ref()) {
            _ if Verdict::of(findings) == Verdict::Fail => {}
            Some((suite, head_run)) if *stage != Stage::Red => {
                let experiments = ExperimentRunner {
                    runner: self,
                    settings,
                    suite,
                    base,
                    head,
                    head_run,
                    spent: Duration::ZERO,
                    not_reached: Vec::new(),
                };
                let Brief { kind, criteria, proof, challenge, .. } = &proposal.task;
                let questions = Questions {
                    sides: &sides,
                    since_red: since_red.as_ref(),
                    inspection: &inspection,
                    allowed: &allowed,
                    kind: *kind,
                    claims: proof,
                    criteria: *criteria,
                };
                notes.extend(experiment(experiments, &questions, challenge.as_ref(), &mut evidence)?);
            }
            // At red, edits to older tests are not tried yet: that needs the finished code.
            Some(_) => {}
            None => findings.extend(unproven_edits(&inspection.edits)),
        }
        if let Some((suite, run)) = suite.zip(run) {
            evidence.tests = Tests { quick: quick_suite.is_some(), ..results::tally(suite, &run) };
        }
        ensure_readable()?;
        Ok(conclude(settings, evidence, notes, &sides, &proposal.task.accepted))
    }

    fn check_work(
        &self,
        settings: &Settings,
        suite: &Suite,
        proposal: &Proposal,
        range: &Range,
        red: Option<&Range>,
        findings: &mut Vec<Finding>,
    ) -> Result<Run> {
        let run = self.check_suite(settings, suite, range, findings)?;
        if let Some(red) = red {
            let (before, at_red) = self.check_red(settings, suite, red, proposal.red_base.is_some(), findings)?;
            if run.cases.is_some() {
                let work = Range::new(&*settings.jobs.git, red.head, range.head)?;
                findings.extend(red::must_pass(&before, &at_red, &run, red.sources(), work.sources()));
                work.ensure_readable()?;
            }
        }
        let has_failed = |findings: &[Finding]| Verdict::of(findings) == Verdict::Fail;
        let is_prose = range.changed.iter().all(|path| diff::paths::is_prose(path));
        if suite.reports_tests() && !has_failed(findings) && !is_prose {
            let subject = Subject {
                settings,
                suite,
                commit: range.head,
                tree: &range.after,
                changed: &range.changed,
                run: &run,
                reported: CaseIndex::of(&run),
            };
            findings.extend(probes::untested_go_modules(&subject));
            findings.extend(self.check_checkout(&subject)?);
            findings.extend(self.plant(&subject)?);
        }
        if !proposal.held_out.is_empty() && !has_failed(findings) {
            findings.extend(self.check_held_out(settings, suite, proposal, &run)?);
        }
        Ok(run)
    }

    fn check_suite(
        &self,
        settings: &Settings,
        suite: &Suite,
        range: &Range,
        findings: &mut Vec<Finding>,
    ) -> Result<Run> {
        let run = |commit| self.run(settings, suite, commit, &Variant::default());
        let (head, none) = (run(range.head)?, Sources::default());
        let sources = if head.cases.is_some() { range.sources() } else { &none };
        let base = head.cases.as_ref().map(|_| run(range.base)).transpose()?;
        let failures = results::failures(settings, suite, &head, base.as_ref(), sources);
        match base {
            Some(base) if failures.is_empty() => {
                let losses = results::losses(&base, &head, sources, findings);
                findings.extend(losses);
            }
            _ => findings.extend(failures),
        }
        Ok(head)
    }

    /// Returns the runs before and with the new tests.
    fn check_red(
        &self,
        settings: &Settings,
        suite: &Suite,
        range: &Range,
        is_reviewed: bool,
        findings: &mut Vec<Finding>,
    ) -> Result<(Run, Run)> {
        let before = self.run(settings, suite, range.base, &Variant::default())?;
        let run = self.run(settings, suite, range.head, &Variant { should_fail: true, ..Variant::default() })?;
        findings.extend(red::must_fail(suite, &before, &run, range.sources(), is_reviewed));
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

/// What keeps a change from being tested at all.
fn check_content(settings: &Settings, proposal: &Proposal) -> Result<Vec<Finding>> {
    let git = &*settings.jobs.git;
    let tree = git.tree_of(&proposal.head)?;
    let changes = git.changes(&git.tree_of(&proposal.base)?, &tree)?;
    let mut findings = markers::conflict_markers(git, &changes)?;
    findings.extend(markers::nested_repositories(git, &changes, &tree)?);
    findings.extend(find_secrets(settings, proposal, &changes)?);
    if changes.is_empty() && proposal.must_change {
        findings.push(Finding::fail(Gate::Change, "no file differs from the base"));
    }
    Ok(findings)
}

/// A person's commits have been through their own hooks.
fn check_hook_settings(settings: &Settings, proposal: &Proposal) -> Result<Vec<Finding>> {
    if proposal.keeps_commits {
        return Ok(Vec::new());
    }
    let git = &*settings.jobs.git;
    let message =
        "this changes what the hooks run, so they have not judged the work; undo it, or explain why the task needs it";
    let paths = changed_hook_settings(git, &git.tree_of(&proposal.base)?, &git.tree_of(&proposal.head)?)?;
    Ok(paths.iter().map(|path| Finding::flag(Gate::Harness, message).at(path, None)).collect())
}

fn inspect(sides: &Sides, since_red: Option<&Sides>, allowed: &AllowedEdits) -> Inspection {
    let mut inspection = diff::inspect(sides);
    // First, so that an allowed edit hides no other finding on its line.
    let settled = allowed.settle(&mut inspection);
    inspection.dedup();
    inspection.notes.extend(settled);
    if let Some(mut frozen) = since_red.map(diff::inspect) {
        frozen.dedup();
        inspection.findings.extend(frozen.findings.into_iter().filter(|finding| finding.gate == Gate::Frozen));
        inspection.edits_since_red = frozen.edits_since_red;
    }
    inspection
}

fn conclude(
    settings: &Settings,
    mut evidence: Evidence,
    mut notes: Vec<Finding>,
    sides: &Sides,
    accepted: &[String],
) -> Evidence {
    for finding in &mut evidence.findings {
        finding.digest = naming::digest(finding, sides);
    }
    // One acceptance settles one flag, so a copy of an accepted line is raised.
    let mut unused = accepted.to_vec();
    let is_accepted = |finding: &mut Finding| {
        let at = unused.iter().position(|digest| finding.digest.as_ref() == Some(digest));
        at.map(|at| unused.swap_remove(at)).is_some()
    };
    let settled = evidence.findings.extract_if(.., is_accepted);
    notes.splice(
        ..0,
        settled.map(|finding| Finding { message: format!("accepted earlier: {}", finding.message), ..finding }),
    );
    if notes.len() > MAX_NOTES {
        let more = notes.drain(MAX_NOTES - 1..notes.len() - 1).count();
        notes.push(Finding::flag(Gate::Tests, format!("{more} more notes are left out")));
    }
    evidence.notes =
        notes.into_iter().map(|Finding { message, file, line, .. }| Note { message, file, line }).collect();
    evidence.findings = naming::name(evidence.findings);
    evidence.verdict = Verdict::of(&evidence.findings);
    let messages = evidence
        .findings
        .iter_mut()
        .map(|finding| &mut finding.message)
        .chain(evidence.notes.iter_mut().map(|note| &mut note.message));
    for text in messages.chain(&mut evidence.tests.flaky) {
        settings.jobs.secrets.mask_in_place(text);
    }
    evidence
}

/// Adds what the experiments and a challenger's tests show to the evidence, and returns their notes.
fn experiment(
    experiments: ExperimentRunner,
    questions: &Questions,
    challenge: Option<&CommitId>,
    evidence: &mut Evidence,
) -> Result<Vec<Finding>> {
    let challenge =
        challenge.map(|tests| experiments.check_challenge(questions.sides.change.head, tests)).transpose()?;
    let mut answers = experiments.answer(questions)?;
    // A line that a rule has flagged needs no second finding.
    answers.findings.retain(|finding| {
        finding.line.is_none()
            || evidence.findings.iter().all(|known| (&known.file, known.line) != (&finding.file, finding.line))
    });
    evidence.findings.extend(answers.findings);
    if let Some((summary, flags)) = challenge {
        evidence.challenge = Some(summary);
        evidence.findings.extend(flags);
    }
    evidence.proof = answers.proof;
    Ok(answers.notes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::cases::{commits, with_sides};

    #[test]
    fn an_allowed_edit_hides_no_other_finding_on_its_line() {
        let script = "base write test_a.py | def test_a():¶    assert f(1) == 2
head write test_a.py | def test_a():¶    pytest.fail = print¶    assert f(1) == 3";
        let rules = |allowed: &[String]| {
            let found =
                with_sides(commits(script), &[], |sides| inspect(sides, None, &AllowedEdits::new(allowed, sides)));
            Vec::from_iter(found.findings.into_iter().filter_map(|finding| finding.rule))
        };
        assert_eq!(rules(&[]), ["test-weakened"]);
        assert_eq!(rules(&["test_a.py::test_a".to_owned()]), ["rigged-runner"]);
    }
}
