//! The report: what has merged since some time, what that cost, and what needs a human.

use devrag_engine::{State, accepted_findings, latest_work, summary_of};
use devrag_proto::methods::{MergedTask, Report, Reported, Spent};
use devrag_proto::{Change, Error, Event, Phase, Time, Title, Usage};

use crate::repository::{Journal, now};
use crate::summary;

const SPENDING_STEPS: usize = 200;

pub fn report(journal: &dyn Journal, Report { since }: Report) -> Result<Reported, Error> {
    let state = journal.state();
    let run = state.run().filter(|_| since.is_none());
    let (since, first_seq) =
        (since.map(|age| age.before(now())).or(run.map(|run| run.started_at)), run.map_or(0, |run| run.seq));
    let is_covered = |event: &Event| Some(event.time) >= since && event.seq >= first_seq;

    let (mut merged, mut usage, mut bills) = (Vec::new(), Usage::default(), Vec::new());
    for id in state.worked_on_since(since.unwrap_or(Time::from_millis(i64::MIN))) {
        let (record, changelog) = (&State::clone(&state)[id], journal.changelog(id, &state)?);
        usage += usage_of(changelog.iter().filter(|event| is_covered(event)));
        let covered = changelog.iter().filter(|event| is_covered(event));
        bills.extend(covered.filter_map(|event| Some((event.time, usage_of([event].into_iter()).cost_usd?))));
        let landings = changelog.iter().enumerate().filter(|(_, event)| is_covered(event));
        merged.extend(landings.filter_map(|(at, event)| Some((event.seq, row(&record.spec.title, &changelog, at)?))));
    }
    merged.sort_by_key(|(seq, _)| *seq);
    let summary = summary::of(&state);
    let merged = merged.into_iter().map(|(_, row)| row).collect();
    let (attention, spending) = (summary.attention, spending(bills));
    Ok(Reported { since, merged, attention, usage, spending, counts: summary.counts, run: summary.run })
}

fn spending(mut bills: Vec<(Time, f64)>) -> Vec<Spent> {
    bills.sort_by_key(|(time, _)| *time);
    let (mut steps, mut cost_usd) = (Vec::new(), 0.0);
    for step in bills.chunks(bills.len().div_ceil(SPENDING_STEPS).max(1)) {
        cost_usd += step.iter().map(|(_, dollars)| dollars).sum::<f64>();
        steps.push(Spent { time: step[step.len() - 1].0, cost_usd });
    }
    steps
}

/// If the event at `at` is a merge.
fn row(title: &Title, changelog: &[Event], at: usize) -> Option<MergedTask> {
    let Event { task, time, change: Change::MergeFinished { commit, verified, .. }, .. } = &changelog[at] else {
        return None;
    };
    let (before, after) = changelog.split_at(at + 1);
    let after = after.split(|event| matches!(event.change, Change::MergeFinished { .. })).next().unwrap_or_default();
    let is_synthesis =
        |event: &&Event| matches!(event.change, Change::AttemptFinished { phase: Phase::Synthesize, .. });
    let is_an_attempt = |event: &&Event| matches!(event.change, Change::AttemptFinished { phase, outcome, .. } if phase.is_work() && !outcome.is_cut_short());
    Some(MergedTask {
        id: (*task)?,
        title: title.clone(),
        commit: commit.clone(),
        merged_at: *time,
        verified: *verified,
        reverted: after.iter().any(|event| matches!(event.change, Change::RevertFinished { .. })),
        summary: summary_of(before).map(str::to_owned),
        attempts: latest_work(before).iter().filter(is_an_attempt).count() as u32,
        usage: usage_of(latest_work(before).iter().chain(after.iter().filter(is_synthesis))),
        accepted: accepted_findings(before),
    })
}

fn usage_of<'a>(events: impl Iterator<Item = &'a Event>) -> Usage {
    let mut total = Usage::default();
    for event in events {
        if let Change::AttemptFinished { usage, .. } = event.change {
            total += usage;
        }
    }
    total
}
