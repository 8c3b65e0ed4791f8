//! Reading what a planner writes. Each error is a list of findings for its next try.

use devrag_engine::{Item, check_spec};
use devrag_proto::{Plan, PlannedTask, Specification};

use crate::compile::Intake;
use crate::input::unix_lines;
use crate::plan_file;
use crate::preview::preview;

/// More could not be reviewed by the person who approves them.
const PLANNED_TASKS: usize = 200;

/// In the format that `import` reads.
pub fn read_plan(text: &str) -> Result<Plan, String> {
    let mut intake = Intake::default();
    plan_file::read(&toml_of(text), "plan", "plan", &mut intake);
    let compiled = intake.compile().map_err(|error| error.to_string())?;
    let items = &compiled.plan.items;
    if items.len() > PLANNED_TASKS {
        return Err(format!("a plan may have {PLANNED_TASKS} tasks, and this one has {}", items.len()));
    }
    items.iter().try_for_each(|item| check_spec(&item.spec).map_err(|refusal| item.says(refusal)))?;
    let key = |at: &usize| items[*at].origin.key.clone();
    let planned = |item: &Item| PlannedTask {
        key: item.origin.key.clone(),
        spec: item.spec.clone(),
        parent: item.parent.as_ref().map(key),
        needs: item.needs.iter().map(key).collect(),
    };
    let (waves, warnings) = preview(&compiled);
    if waves.is_empty() {
        return Err("it has only epics, which nobody works on".to_owned());
    }
    Ok(Plan { tasks: items.iter().map(planned).collect(), waves, warnings })
}

pub fn read_specification(text: &str) -> Result<Specification, String> {
    toml_edit::de::from_str(&toml_of(text)).map_err(|error| format!("this is not a specification: {error}"))
}

/// A model may wrap it in a fence of Markdown, and an editor save it with a BOM.
fn toml_of(text: &str) -> String {
    let text = unix_lines(text.trim_start_matches('\u{feff}').to_owned());
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(text.clone(), |(_, inside)| inside.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_reads_the_same_however_it_is_wrapped() {
        let (plan, specification) =
            ("[[task]]\nkey = 'a'\ntitle = 'A'\nspec = true\n", "summary = \"\"\"\nTwo\nlines\"\"\"\n");
        let wraps: [fn(&str) -> String; 2] =
            [|text| format!("\n```toml\n{text}```\n"), |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))];
        for wrap in wraps {
            assert_eq!(read_plan(&wrap(plan)).unwrap().tasks, read_plan(plan).unwrap().tasks);
            assert_eq!(read_specification(&wrap(specification)).unwrap().summary, "Two\nlines");
        }
        assert!(read_plan(plan).unwrap().tasks[0].spec.specified);
        assert!(read_specification("summary = 'a'\nscpoe = []").unwrap_err().contains("scpoe"));
    }
}
