//! Tests first: each new test fails before the work, and passes after it.

use devrag_proto::{Finding, Gate};

use crate::Suite;
use crate::report::Outcome;
use crate::results::{Lineage, Sources, cases_of};
use crate::suite::Run;

/// While the tests are still being written, one that passes is simply sent back. Afterwards, beside others that
/// failed, it is for a reviewer to weigh.
pub(crate) fn must_fail(suite: &Suite, base: &Run, red: &Run, sources: &Sources, being_written: bool) -> Vec<Finding> {
    let refuse = |message: String| vec![Finding::fail(Gate::Red, message)];
    let none_fails = "no new test fails before the work; write tests that only the finished feature can pass";
    if red.exit.is_none() || matches!(red.exit, Some(126 | 127)) || is_malformed(red) {
        return refuse(format!(
            "the new tests must fail for want of the feature, and cannot even run: {}",
            red.account
        ));
    }
    if !suite.reports_tests() {
        return if red.exit == Some(0) { refuse(none_fails.into()) } else { Vec::new() };
    }
    let lineage = Lineage::of(base, red, sources);
    let newly = |outcome| {
        lineage.now.iter().any(|(_, case, before)| case.outcome == outcome && before.is_none_or(|it| !it.failed()))
    };
    let does_not_load = newly(Outcome::Broken) || red.cases.is_none() && red.exit != Some(0);
    let tests_changed =
        sources.after.iter().any(|(_, test)| sources.before.iter().all(|(_, old)| old.fingerprint != test.fingerprint));
    let is_red = newly(Outcome::Failed) || does_not_load && tests_changed;

    let finding = if is_red && !being_written { Finding::flag } else { Finding::fail };
    let not_failing = lineage.now.iter().filter(|(_, case, before)| before.is_none() && !case.failed());
    let mut findings: Vec<_> = not_failing
        .map(|(name, case, _)| {
            let verb = if case.passed() { "passes" } else { "is skipped" };
            let message =
                format!("{name} {verb} before the work, so it shows nothing; make it need the feature, or remove it");
            sources.locate(finding(Gate::Red, message), case)
        })
        .collect();
    if !is_red && findings.is_empty() {
        findings = refuse(none_fails.into());
    }
    findings
}

/// Frozen, such tests could never pass.
fn is_malformed(red: &Run) -> bool {
    let python = |detail: &str| ["E   SyntaxError", "E   IndentationError"].iter().any(|sign| detail.contains(sign));
    let rust = red.account.contains("could not compile")
        && ["\nerror: expected ", "unclosed delimiter"].iter().any(|it| red.account.contains(it));
    rust || red.failures().any(|(_, case)| case.outcome == Outcome::Broken && python(&case.detail))
}

/// Those that fail at the head have findings already.
pub(crate) fn must_pass(base: &Run, red: &Run, head: &Run, frozen: &Sources) -> Vec<Finding> {
    let unproven = |name: &str| {
        Finding::fail(Gate::Frozen, format!("the frozen test {name} is skipped or not reported; it must run and pass"))
    };
    let nothing_renamed = Sources::default();
    let lineage = Lineage::of(red, head, &nothing_renamed);
    let skipped = lineage
        .now
        .iter()
        .filter(|(_, case, _)| case.outcome == Outcome::Skipped)
        .filter_map(|(name, _, at_red)| Some((*name, (*at_red)?)));
    let lost = skipped.chain(lineage.gone.iter().copied());
    let lost: Vec<_> = lost
        .filter(|(name, at_red)| at_red.outcome == Outcome::Failed && !base.case(name).is_some_and(|it| it.failed()))
        .collect();
    let mut findings: Vec<_> = lost.iter().map(|(name, case)| frozen.locate(unproven(name), case)).collect();

    // Those that did not compile at red are known only from their source.
    for (file, test) in frozen.added().filter(|(_, test)| lost.iter().all(|(_, case)| case.leaf != test.name)) {
        let ran_at_red = cases_of(red, test).is_some_and(|cases| !cases.is_empty());
        if !ran_at_red
            && cases_of(head, test).is_some_and(|cases| cases.iter().all(|case| case.outcome == Outcome::Skipped))
        {
            findings.push(unproven(&test.name).at(file, test.line));
        }
    }
    findings
}
