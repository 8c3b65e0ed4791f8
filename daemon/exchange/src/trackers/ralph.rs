//! ralph: the stories of a `prd.json`, which its loop takes one at a time, by priority.

use devrag_proto::Status;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::record::{Record, criteria_in, has_list, meaning_of, priority_of};
use super::sequence::Sequence;
use crate::compile::Intake;
use crate::fields::{Fields, folded};

const LISTS: [&str; 5] = ["userstories", "stories", "tasks", "features", "items"];
const NEEDS: [&str; 3] = ["dependson", "dependencies", "blockedby"];

/// Other trackers have `tasks` and `items` too, but no `passes`.
pub fn is_one(whole: &Value) -> bool {
    let has_stories = |(name, list): (&String, &Value)| {
        LISTS.contains(&folded(name).as_str()) && list.as_array().is_some_and(|list| list.iter().any(is_a_story))
    };
    has_list(whole, "userstories")
        || has_list(whole, "stories")
        || whole.as_object().into_iter().flatten().any(has_stories)
}

pub fn is_a_story(record: &Value) -> bool {
    record["passes"].is_boolean()
}

pub fn read(mut prd: Fields, file: &str, source: &str, intake: &mut Intake) {
    // One file is written anew for each feature, with the same ids.
    let source = format!("ralph:{source}:{}", prd.word("branchname").unwrap_or_default());
    let feature = prd.text("description").unwrap_or_default();
    let stories = LISTS.into_iter().map(|name| prd.list(name)).find(|list| !list.is_empty()).unwrap_or_default();
    let mut stories: Vec<_> = (1..).zip(stories).map(|(number, story)| Story::of(number, story)).collect();
    stories.sort_by(|a, b| a.rank.total_cmp(&b.rank));
    let (has_links, mut sequence) = (stories.iter().any(|story| story.needs.is_some()), Sequence::default());

    for Story { number, key, needs, fields, .. } in stories {
        let mut record = Record::new(fields, source.clone(), key, format!("{file} #{number}"), intake);
        let status = status_of(&mut record.fields);
        record.status(status, None);
        let written = ["acceptancecriteria", "acceptance", "steps"].map(|name| record.fields.take(name));
        for criteria in written {
            match criteria {
                Value::String(text) => {
                    let (criteria, prose) = criteria_in(&text);
                    record.entry.item.spec.criteria.extend(criteria);
                    record.section("On the criteria", &prose);
                }
                list => record.entry.item.spec.criteria.extend(Fields::texts_of(list)),
            }
        }
        let notes = record.fields.text("notes").unwrap_or_default();
        record.section("Notes", &notes);
        record.section("The whole feature", &feature);
        record.entry.needs = if has_links {
            needs.into_iter().flatten().map(Into::into).collect()
        } else {
            sequence.place(&record.entry.name, record.entry.item.status, false)
        };
        record.finish();
    }
}

/// `passes` is what the loop goes by. Its forks have added the others.
fn status_of(fields: &mut Fields) -> Option<String> {
    let [passes, completed, blocked] = ["passes", "completed", "blocked"].map(|name| fields.take(name).as_bool());
    let written = fields.word("status");
    match passes.or(completed) {
        Some(true) => Some("done".into()),
        _ if blocked == Some(true) => Some("blocked".into()),
        Some(false) => written.filter(|status| meaning_of(status) != Some(Status::Done)),
        None => written,
    }
}

struct Story {
    number: usize,
    key: String,
    rank: f64,
    /// `None` where it does not say.
    needs: Option<Vec<String>>,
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
        let by_word = story["priority"].as_str().and_then(priority_of).map(|priority| f64::from(priority.get()));
        let mut fields = Fields::of(story);
        // A number is a place in the order. A word, such as "high", is a priority like any tracker's.
        let rank = fields.number("priority").or(by_word).unwrap_or(f64::INFINITY);
        let has_needs = NEEDS.iter().any(|name| fields.has(name));
        let needs = has_needs.then(|| NEEDS.into_iter().flat_map(|name| fields.texts(name)).collect());
        Self { number, key: fields.word("id").unwrap_or(by_title), rank, needs, fields }
    }
}
