//! The YAML at the top of a Markdown file, as people and other tools write it.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

/// The front matter and what follows it, if there is any; or the line at which it is broken.
/// Numbers come as the text that was written: `1.10` is an id, and `007` a title.
pub fn split(text: &str) -> Result<Option<(Value, &str)>, (usize, String)> {
    let start = text.trim_start();
    let mut lines = start.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else { return Ok(None) };
    let skipped = 1 + text[..text.len() - start.len()].matches('\n').count();
    let front: String = lines.clone().take_while(|line| line.trim_end() != "---").collect();
    let closing =
        lines.find(|line| line.trim_end() == "---").ok_or((skipped, "the front matter never ends".to_owned()))?;
    let repaired = |repair: fn(&str) -> Option<String>| {
        front.split('\n').map(|it| repair(it).unwrap_or(it.into())).collect::<Vec<_>>().join("\n")
    };
    match parse(&repaired(quote_prose))
        .or_else(|error| parse(&repaired(|it| quote_prose(it).or_else(|| quote_handles(it)))).or(Err(error)))
    {
        Ok(fields) => Ok(Some((fields, &start[first.len() + front.len() + closing.len()..]))),
        Err(error) => {
            let (line, why) = (error.location().map_or(1, |at| at.line() as usize), error.to_string());
            let why = why.split(" at line").next().and_then(|why| why.split(", set ").next()).unwrap_or_default();
            Err((skipped + line, format!("the front matter is not YAML: {why}")))
        }
    }
}

pub fn parse(yaml: &str) -> Result<Value, serde_saphyr::Error> {
    let options = || serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let shape: Value = serde_saphyr::from_str_with_options(yaml, options())?;
    if !shape.is_object() {
        return Ok(json!({}));
    }
    serde_saphyr::with_deserializer_from_str_with_options(yaml, options(), |reader| {
        AsWritten(&shape).deserialize(reader)
    })
}

/// In `title: Fix #12`, nobody means a comment.
fn quote_prose(line: &str) -> Option<String> {
    let (lead, value) = ["title: ", "- "].into_iter().find_map(|lead| Some((lead, line.strip_prefix(lead)?.trim())))?;
    let is_cut = value.contains(" #") || lead != "- " && value.contains(": ");
    (is_cut && !value.starts_with(['"', '\'', '|', '>', '[', '{'])).then(|| format!("{lead}{}", json!(value)))
}

/// Backlog.md writes `@name` without the quotes that YAML needs.
fn quote_handles(line: &str) -> Option<String> {
    let at = if line.trim_start().starts_with("- ") { line.find("- ")? } else { line.find(": ")? };
    let (lead, value) = (&line[..at + 2], line[at + 2..].trim());
    let quote =
        |item: &str| if item.trim().starts_with('@') { json!(item.trim()).to_string() } else { item.to_owned() };
    Some(match value.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
        Some(list) => format!("{lead}[{}]", list.split(',').map(quote).collect::<Vec<_>>().join(",")),
        None => format!("{lead}{}", quote(value)),
    })
}

/// Reads a document again, knowing its shape, and so can ask for text where a number stands.
#[derive(Clone, Copy)]
struct AsWritten<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for AsWritten<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Number(_) => String::deserialize(reader).map(Value::from),
            Value::Array(_) => reader.deserialize_seq(self),
            Value::Object(_) => reader.deserialize_map(self),
            _ => Value::deserialize(reader),
        }
    }
}

impl<'de> Visitor<'de> for AsWritten<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        (0..).map_while(|at| items.next_element_seed(Self(&self.0[at])).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut map = serde_json::Map::new();
        while let Some(name) = members.next_key::<String>()? {
            let value = members.next_value_seed(Self(&self.0[&name]))?;
            map.insert(name, value);
        }
        Ok(map.into())
    }
}
