//! How things stand: what is running, what is left, and what needs a human.

use std::time::SystemTime;

use devrag_engine::{Delivery, Facet, NOTHING_TO_CHANGE, Record, State};
use devrag_proto::methods::{Activity, Attention, Landed, Standing, Summary};
use devrag_proto::{ErrorKind, Run, RunEnd, Status, TaskId};

const ATTENTION_ITEMS: usize = 50;

/// As far as the log shows. The driver adds what is under way.
pub fn of(state: &State) -> Summary {
    let with = |status| state.having(&Facet::Status(status));
    let end = state.run().and_then(|run| run.end.as_ref());
    let ready = state.count(&Facet::Ready) + state.count(&Facet::AwaitsPlanner);
    let work_is_left = ready + state.count(&Facet::Status(Status::Review)) > 0;

    // A merge that a caller approved, and that a crash cut short, is taken up only by a run or another approval.
    let is_left_behind = |record: &Record| {
        record.delivery.approved().is_some() && !record.was_claimed_by_run() && state.active_run().is_none()
    };
    let waiting = with(Status::Review).filter(|record| record.delivery.is_waiting() || is_left_behind(record));
    let waiting = waiting.chain(with(Status::Review).filter(|record| record.is_imported_without_work()));
    let mut attention: Vec<_> = of_the_run(state, work_is_left)
        .chain(with(Status::Devreview).chain(waiting).map(asking))
        .take(ATTENTION_ITEMS)
        .collect();
    let needs_human = !attention.is_empty();
    let stranded = state.having(&Facet::Stranded).flat_map(|record| {
        let cancelled = record.needs.iter().filter(|need| state[**need].status == Status::Cancelled);
        cancelled.map(|need| stranded(record, *need)).chain(without_parts(state, record))
    });
    attention.extend(
        with(Status::Blocked)
            .map(|record| blocked(state, record))
            .chain(stranded)
            .take(ATTENTION_ITEMS - attention.len()),
    );

    let activity = |record: &Record| {
        Some(Activity {
            task: record.id,
            title: record.spec.title.clone(),
            fallback: record.agent.running()?.is_fallback,
            doing: String::new(),
            usage: record.usage,
            attempt: record.attempt()?.clone(),
        })
    };
    let in_force = |run: &Run| run.limited_until.filter(|until| *until > SystemTime::now().into());
    Summary {
        state: match end {
            _ if state.active_run().is_some() => Standing::Running,
            Some(RunEnd::Paused { .. }) if work_is_left => Standing::Paused,
            _ if needs_human => Standing::NeedsHuman,
            _ if attention.is_empty() => Standing::Idle,
            _ => Standing::Blocked,
        },
        counts: state.counts(),
        ready,
        run: state.run().map(|run| Run { limited_until: in_force(run), ..run.clone() }),
        active: state.having(&Facet::Attempted).filter_map(activity).collect(),
        queue: Vec::new(),
        tests: Vec::new(),
        executor_wait: None,
        merged: state.merged_by_run().filter_map(landed).collect(),
        attention,
        seq: state.seq(),
    }
}

fn landed(record: &Record) -> Option<Landed> {
    Some(Landed { id: record.id, title: record.spec.title.clone(), commit: record.delivery.merged()?.commit.clone() })
}

fn of_the_run(state: &State, work_is_left: bool) -> impl Iterator<Item = Attention> {
    let halt = match state.run().and_then(|run| run.end.as_ref()) {
        Some(RunEnd::Halted { reason }) if work_is_left => Some((reason.clone(), "devrag run".to_owned())),
        Some(RunEnd::Failed { error }) if work_is_left => {
            let reason = error.hint.as_ref().map_or(error.to_string(), |hint| format!("{error}\n{hint}"));
            // A bare `run` would go on with no budget at all.
            let budget = if error.kind == ErrorKind::BudgetError { " --budget-attempts N" } else { "" };
            Some((reason, format!("devrag run{budget}")))
        }
        _ => None,
    };
    let push =
        state.unpushed().and_then(|owed| Some((owed.error.clone()?, format!("devrag repo push {}", owed.branch))));
    let items = halt.into_iter().chain(push);
    items.map(|(reason, command)| Attention { task: None, title: None, status: None, reason, commands: vec![command] })
}

fn about(record: &Record, commands: Vec<String>) -> Attention {
    let (title, reason) = (Some(record.spec.title.clone()), record.reason.clone().unwrap_or_default());
    Attention { task: Some(record.id), title, status: Some(record.status), reason, commands }
}

fn asking(record: &Record) -> Attention {
    let id = record.id;
    if record.waits_at_the_forge() {
        return about(record, vec!["devrag sync".to_owned(), format!("devrag task answer {id} TEXT")]);
    }
    if record.proposed().is_some() {
        let verbs = ["show", "approve", "edit"].map(|verb| format!("devrag task {verb} {id}"));
        return about(record, verbs.into_iter().chain([format!("devrag task answer {id} TEXT")]).collect());
    }
    if record.status == Status::Review && record.is_imported_without_work() {
        let commands = ["branch {} NAME", "transition {} todo --reason TEXT", "close {} --reason TEXT"];
        let commands = commands.map(|words| format!("devrag task {}", words.replace("{}", &id.to_string())));
        return Attention {
            reason: "it was imported in review, without its work".into(),
            ..about(record, commands.into())
        };
    }
    let flags = record.open_flags().map(|flag| flag.name.clone()).reduce(|names, name| names + "," + &name);
    let accept = flags.map(|names| format!(" --accept {names} --reason TEXT")).unwrap_or_default();
    let approve = record.awaits_approval().then(|| format!("devrag task approve {id}{accept}"));
    let answer = (record.status == Status::Devreview && !record.delivery.is_waiting())
        .then(|| format!("devrag task answer {id} TEXT"));
    let is_needless = record.reason.as_ref().is_some_and(|reason| reason.starts_with(NOTHING_TO_CHANGE));
    let close = is_needless.then(|| format!("devrag task close {id} --reason TEXT"));
    let mut attention = about(record, approve.or(close).into_iter().chain(answer).collect());
    if let Delivery::Approved(_) = record.delivery {
        attention.reason = "it is approved, and its merge was interrupted".to_owned();
    }
    attention
}

fn blocked(state: &State, record: &Record) -> Attention {
    let whole = record.parent.filter(|parent| record.is_follow_up() && state[*parent].status == Status::Todo);
    let command =
        whole.map_or(format!("devrag task unblock {}", record.id), |whole| format!("devrag task approve {whole}"));
    about(record, vec![command])
}

/// A task that its worker has split up, once all its parts are cancelled.
fn without_parts(state: &State, whole: &Record) -> Option<Attention> {
    let first_part = &state[state.subtasks(whole.id).next()?];
    (whole.has_run_out_of_parts() && first_part.status == Status::Cancelled).then(|| Attention {
        reason: "all its parts are cancelled".to_owned(),
        ..about(whole, vec![format!("devrag task update {} --kind task", whole.id)])
    })
}

fn stranded(record: &Record, need: TaskId) -> Attention {
    let command = format!("devrag task update {} --remove-needs {need}", record.id);
    Attention { reason: format!("it needs {need}, which is cancelled"), ..about(record, vec![command]) }
}
