//! Markdown in which other people's text stays text, and stays within its size.

use std::borrow::Cow;

use devrag_proto::floor_char_boundary;

pub fn section(heading: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("## {heading}\n\n{}\n\n", text.trim_end()) }
}

pub fn bullets(items: impl IntoIterator<Item: AsRef<str>>) -> String {
    items.into_iter().map(|item| format!("- {}\n", item.as_ref().trim().replace('\n', "\n  "))).collect()
}

/// In a fence that nothing in the text can close. Blank text gives an empty string.
pub fn quoted(text: &str, max_bytes: usize) -> String {
    let text = clipped(text.trim_end(), max_bytes);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.clamp(2, MAX_FENCE - 1) + 1);
    // A longer run would need a fence as long, twice.
    let text = text.replace(&"`".repeat(MAX_FENCE), &"`'".repeat(MAX_FENCE / 2));
    if text.is_empty() { text } else { format!("{fence}\n{text}\n{fence}") }
}

const MAX_FENCE: usize = 32;

/// Its start and its end, where a test's output has the failure.
pub fn clipped(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let (start, end) =
        (floor_char_boundary(text, max_bytes * 2 / 3), floor_char_boundary(text, text.len() - max_bytes / 3));
    format!("{}\n[{} bytes are left out here]\n{}", &text[..start], end - start, &text[end..]).into()
}

/// In one pass, so that a task's text cannot name a placeholder.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = |(name, rest)| Some((values.iter().find(|(known, _)| *known == name)?.1, rest));
        let (value, rest) = piece.split_once("}}").and_then(known).unwrap_or(("{{", piece));
        text.extend([value, rest]);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(fill("{{a}} {{b}} {{c}} {x}", &[("a", "{{b}}"), ("b", "2")]), "{{b}} 2 {{c}} {x}");
        assert_eq!(quoted("```\nend", 99), "````\n```\nend\n````");
        assert_eq!(quoted(&"`".repeat(100), 200).matches(&"`".repeat(MAX_FENCE)).count(), 2);
        assert_eq!(clipped("ééééé", 6), "éé\n[4 bytes are left out here]\né");
    }
}
