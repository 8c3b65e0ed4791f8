//! ralph: the stories of a `prd.json`, which its loop takes one at a time, by priority.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::sequence::Sequence;
use super::{Record, criteria_in};
use crate::compile::Intake;
use crate::fields::Fields;

pub const LISTS: [&str; 2] = ["userstories", "stories"];
const NEEDS: [&str; 3] = ["dependson", "dependencies", "blockedby"];

pub fn read(mut prd: Fields, file: &str, source: &str, intake: &mut Intake) {
    // One file is written anew for each feature, with the same ids.
    let source = format!("ralph:{source}:{}", prd.word("branchname").unwrap_or_default());
    let feature = prd.text("description").unwrap_or_default();
    let stories = LISTS.into_iter().flat_map(|name| prd.list(name));
    let mut stories: Vec<_> = (1..).zip(stories).map(|(number, story)| Story::of(number, story)).collect();
    stories.sort_by(|a, b| a.rank.total_cmp(&b.rank));
    let (has_links, mut sequence) = (stories.iter().any(|story| !story.needs.is_empty()), Sequence::default());

    for Story { number, key, needs, fields, .. } in stories {
        let mut record = Record::new(fields, source.clone(), key, format!("{file} #{number}"), intake);
        let status =
            if record.fields.take("passes") == true { Some("done".into()) } else { record.fields.word("status") };
        record.status(status, None);
        let written = ["acceptancecriteria", "acceptance", "steps"].map(|name| record.fields.take(name));
        for criteria in written {
            match criteria {
                Value::String(text) => record.entry.item.spec.criteria.extend(criteria_in(&text).0),
                list => record.entry.item.spec.criteria.extend(Fields::texts_of(list)),
            }
        }
        let notes = record.fields.text("notes").unwrap_or_default();
        record.section("Notes", &notes);
        record.section("The whole feature", &feature);
        record.entry.needs = if has_links {
            needs.into_iter().map(Into::into).collect()
        } else {
            sequence.place(&record.entry.name, record.entry.item.status, false)
        };
        record.finish();
    }
}

struct Story {
    number: usize,
    key: String,
    rank: f64,
    needs: Vec<String>,
    fields: Fields,
}

impl Story {
    fn of(number: usize, mut story: Value) -> Self {
        if story.get("title").is_none()
            && let Some(description) = story.as_object_mut().and_then(|story| story.remove("description"))
        {
            story["title"] = description;
        }
        let by_title = format!("{:.8x}", Sha256::digest(story["title"].to_string()));
        let mut fields = Fields::of(story);
        // A number is a place in the order. A word, such as "high", is a priority like any tracker's.
        let rank = fields.number("priority").unwrap_or(f64::INFINITY);
        let needs = NEEDS.into_iter().flat_map(|name| fields.texts(name)).collect();
        Self { number, key: fields.word("id").unwrap_or(by_title), rank, needs, fields }
    }
}
