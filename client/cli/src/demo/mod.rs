//! `devrag demo`: the real daemon takes a goal to merged work with scripted agents, and the result is checked.

mod scratch;

use std::num::NonZeroU32;

use devrag_proto::methods::{PlanGoal, Report, RunStart, Standing, Summary, TaskAnswer, TaskApprove, TaskList};
use devrag_proto::{AttemptEnd, Change, ErrorKind, Event, Exit, MergeFailure, Result, TaskId};
use serde_json::{Value, json};

use self::scratch::ScratchHome;
use crate::interrupt::Interrupt;
use crate::outcome::{Format, Outcome};
use crate::page::{Page, accent, dim, plain, strong};
use crate::terminal::Stream;
use crate::view::progress::Progress;
use crate::{follow, view};

const GOAL: &str = "Build a calculator";
const PLAN: TaskId = TaskId(1);
const ADD: TaskId = TaskId(2);
const SUB: TaskId = TaskId(3);
const MUL: TaskId = TaskId(4);
const DIV: TaskId = TaskId(5);
const SQUARE: TaskId = TaskId(6);

/// What the scripts make of each planned task.
const FATES: [(TaskId, &str); 5] = [
    (ADD, "goes straight through"),
    (SUB, "edits the same line of the README as T-2, so it conflicts"),
    (MUL, "is reported done while its test fails"),
    (DIV, "passes its test, but the manager sends it back"),
    (SQUARE, "needs T-4, so it waits"),
];
const WORKERS: u32 = 3;
const ANSWER: &str = "Keep both operations";

pub fn run(format: Format) -> Result<Outcome> {
    let interrupt = Interrupt::catch()?;
    let played = ScratchHome::build().and_then(|scratch| {
        let mut demo = Demo { scratch, format, interrupt: &interrupt, events: Vec::new() };
        let data = demo.play()?;
        demo.scratch.remove()?;
        Ok(data)
    });
    // Whatever failed after a signal failed because of it.
    let (data, last_word, exit) = match played {
        _ if interrupt.raised() => (json!({"interrupted": true}), "Interrupted.", Exit::Interrupted),
        played => (played?, "To start on a repository of your own, run `devrag init` in it.", Exit::Success),
    };
    let text = format!("\nThe demo's daemon has stopped, and its files are gone.\n{last_word}");
    Ok(format.choose(data, &text).exit(exit))
}

struct Demo<'a> {
    scratch: ScratchHome,
    format: Format,
    interrupt: &'a Interrupt,
    events: Vec<Event>,
}

impl Demo<'_> {
    fn play(&mut self) -> Result<Value> {
        self.plan()?;

        let first = self.work()?;
        ensure(first.state == Standing::NeedsHuman, "the first run did not end with a question")?;

        self.prompt(&format!("devrag task answer {SUB} '{ANSWER}'"));
        let answered = self.scratch.link.call(&TaskAnswer { id: SUB, text: ANSWER.into() })?;
        narrate(self.format, |page| view::task::moved(page, &answered));

        let second = self.work()?;
        ensure(second.state == Standing::Idle, "the second run left work behind")?;

        self.prompt("git log --first-parent --oneline");
        let log = self.scratch.git(&["log", "--first-parent", "--oneline"])?;
        narrate(self.format, |page| page.push(plain(&log)));

        let log: Vec<_> = log.lines().collect();
        ensure(log.len() == FATES.len() + 1, "the tasks did not land as one commit each")?;
        self.check()?;

        self.prompt("devrag report --since 1h");
        let report = self.scratch.link.call(&Report { since: Some("1h".parse()?) })?;
        narrate(self.format, |page| view::report::report(page, &report));
        ensure(report.merged.len() == FATES.len(), "the report does not have each task")?;
        Ok(json!({"agents": "scripted", "counts": second.counts, "log": log, "report": report}))
    }

    fn plan(&mut self) -> Result<()> {
        narrate(self.format, |page| {
            page.line([strong("A tiny calculator gets built in a scratch repository.")]);
            page.say("The planner, the worker and the manager are scripted: shell scripts, with no model behind them.");
            page.say("The daemon, the checkouts, the tests and the merges are real.");
        });
        self.prompt(&format!("devrag plan '{GOAL}'"));
        let planned = self.scratch.link.call(&PlanGoal { goal: GOAL.into(), ..PlanGoal::default() })?;
        if let Some(plan) = &planned.task.document {
            narrate(self.format, |page| view::document::document(page, plan));
        }

        self.prompt(&format!("devrag task approve {PLAN}"));
        let approved = self.scratch.link.call(&TaskApprove {
            id: PLAN,
            commit: None,
            document: None,
            accept: Vec::new(),
            reason: None,
        })?;
        narrate(self.format, |page| {
            view::task::moved(page, &approved);
            page.section("What the scripts will do", FATES.map(|(id, fate)| vec![strong(id), dim(fate)]));
        });
        ensure(approved.task.subtasks == FATES.map(|(id, _)| id), "the plan did not become its tasks")
    }

    /// One run, to its end.
    fn work(&mut self) -> Result<Summary> {
        ensure(!self.interrupt.raised(), "it was interrupted")?;
        self.prompt(&format!("devrag run --workers {WORKERS}"));
        let params = RunStart { workers: NonZeroU32::new(WORKERS), ..RunStart::default() };
        let mut link = self.scratch.link.clone();
        let mut progress = Progress::new(link.clone());
        let summary = follow::run(&mut link, params, self.interrupt, &mut |event| {
            let Some(event) = event.map(|event| event.parse()).transpose()? else { return Ok(()) };
            narrate(self.format, |page| *page = progress.report(&event));
            if let (Some(task), Change::MergeFinished { .. }) = (event.task, &event.change) {
                self.scratch.signal_agents(&format!("{task}-merged"))?;
            }
            self.events.push(event);
            Ok(())
        })?
        .parse()?;
        narrate(self.format, |page| view::run::concluded(page, &summary));
        Ok(summary)
    }

    /// Holds the story that was told against the log and the repository.
    fn check(&mut self) -> Result<()> {
        let first = |task, wanted: fn(&Change) -> bool| {
            self.events.iter().find(|event| event.task == Some(task) && wanted(&event.change)).map(|event| event.seq)
        };
        let started = |task| first(task, |change| matches!(change, Change::AttemptStarted { .. }));
        let merged = |task| first(task, |change| matches!(change, Change::MergeFinished { .. }));
        let in_order = |earlier: Option<u64>, later| earlier.is_some() && earlier < later;

        let refused = first(MUL, |change| matches!(change, Change::AttemptFailed { .. }));
        let reworked =
            first(DIV, |change| matches!(change, Change::AttemptFinished { outcome: AttemptEnd::Rework, .. }));
        let conflicted =
            first(SUB, |change| matches!(change, Change::MergeFailed { cause: MergeFailure::Conflict, .. }));
        ensure(in_order(started(SUB), merged(ADD)), "no tasks ran side by side")?;
        ensure(in_order(refused, merged(MUL)), "the false \"done\" was not refused")?;
        ensure(in_order(reworked, merged(DIV)), "nothing was reworked")?;
        ensure(in_order(conflicted, merged(SUB)), "nothing conflicted")?;
        ensure(in_order(merged(MUL), started(SQUARE)), "a task did not wait for what it needs")?;

        let tasks = self.scratch.link.call(&TaskList::default())?.tasks;
        ensure(tasks.iter().all(|task| task.verified || task.id == PLAN), "a task is not done and verified")?;
        ensure(self.scratch.git(&["show", "main:README"])?.contains("add, sub"), "the conflict was not resolved")
    }

    /// Shows the command that does what the demo does next.
    fn prompt(&self, command: &str) {
        narrate(self.format, |page| {
            page.gap();
            page.line([accent(format_args!("$ {command}"))]);
        });
    }
}

fn narrate(format: Format, write: impl FnOnce(&mut Page)) {
    if format == Format::Human {
        let mut page = Page::default();
        write(&mut page);
        // With nobody reading, the demo must still reach its clean-up.
        _ = Stream::Stdout.show(&page);
    }
}

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(ErrorKind::UnexpectedError.because(format!("the demo went wrong: {otherwise}"))) }
}
