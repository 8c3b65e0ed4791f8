//! A plan as its waves, and a specification.

use devrag_proto::{Document, DocumentStanding, Kind, Plan, PlannedTask, Proposal, Status, Task};

use super::{counted, listed};
use crate::page::{Page, Span, accent, dim, plain, strong, warn};

/// What `devrag plan` has come to.
pub fn planned(page: &mut Page, task: &Task) {
    page.line([strong(format_args!("{}  {}", task.id, task.title))]);
    task.document.iter().for_each(|plan| document(page, plan));
    page.gap();
    let id = task.id;
    let next: &[(String, &str)] = match (task.document.as_ref().map(|plan| plan.standing), task.status) {
        (Some(DocumentStanding::Proposed), _) => &[
            (format!("devrag task approve {id}"), "makes these tasks"),
            (format!("devrag task edit {id}"), "opens the plan in $EDITOR"),
            (format!("devrag task answer {id} TEXT"), "has the next run revise it"),
        ],
        (Some(DocumentStanding::Approved), _) => &[("devrag run".to_owned(), "works on these tasks")],
        (_, Status::Devreview) => &[(format!("devrag task answer {id} TEXT"), "has the next run go on")],
        (_, Status::Blocked) => &[(format!("devrag task unblock {id}"), "has the next run try again")],
        _ => &[("devrag status".to_owned(), "says how far the planner has come")],
    };
    if let Some(reason) = task.reason.as_ref().filter(|_| task.document.is_none()) {
        page.say(reason);
    }
    page.table(next.iter().map(|(command, effect)| vec![accent(format_args!("$ {command}")), dim(effect)]));
}

pub fn document(page: &mut Page, Document { standing, text, proposal }: &Document) {
    match proposal {
        Proposal::Plan(plan) => waves(page, plan, *standing),
        Proposal::Specification(_) => {
            page.section(format_args!("Specification, {standing}"), [vec![plain(text.trim())]])
        }
    }
}

fn waves(page: &mut Page, Plan { tasks, waves, warnings }: &Plan, standing: DocumentStanding) {
    let rows_of =
        |keys: &[String]| tasks.iter().filter(|task| keys.contains(&task.key)).flat_map(rows).collect::<Vec<_>>();
    for (keys, number) in waves.iter().zip(1..) {
        page.section(
            format_args!("Wave {number} of the {standing} plan: {}", counted(keys.len(), "task")),
            rows_of(keys),
        );
    }
    page.section("Their epics", tasks.iter().filter(|task| task.spec.kind == Kind::Epic).flat_map(rows));
    page.section("Warnings", warnings.iter().map(|warning| vec![warn(warning)]));
}

fn rows(PlannedTask { key, spec, parent, needs }: &PlannedTask) -> Vec<Vec<Span>> {
    let traits = [
        Some(spec.kind.to_string()),
        spec.specified.then(|| "specified first".to_owned()),
        spec.tdd.then(|| "tests first".to_owned()),
        parent.as_ref().map(|parent| format!("part of {parent}")),
        listed(needs).map(|needs| format!("needs {needs}")),
        listed(&spec.scope).map(|scope| format!("in {scope}")),
    ];
    let mut texts = vec![dim(traits.into_iter().flatten().collect::<Vec<_>>().join(" · "))];
    texts.extend(Some(spec.body.trim()).filter(|body| !body.is_empty()).map(plain));
    texts.extend(spec.criteria.iter().map(|criterion| plain(format_args!("- {criterion}"))));
    [vec![accent(key), strong(&spec.title)]]
        .into_iter()
        .chain(texts.into_iter().map(|text| vec![plain(""), text]))
        .collect()
}
