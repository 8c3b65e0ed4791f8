//! Text on its way to a forge, which must not act on it, and text from one.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

/// A text that still hides something after so many is no text for people, and none of it is taken.
const MAX_PASSES: usize = 50;
pub const LOG_LINES: usize = 60;
pub const LOG_LINE_CHARS: usize = 300;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

/// Both forges want the reference right after the keyword, so "fixes #1" becomes "fixes issue #1".
pub fn closing_nothing(text: &str) -> String {
    static ORDER: LazyLock<Regex> = LazyLock::new(|| {
        let keyword = r"(?:clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed)|reopen(?:s|ed)?)";
        regex(&format!(
            r"(?i)({keyword}[\s:*_~`\[(\\]*?)(\s*)((?:[\w.-]+/[\w.-]+)?\\?[#!]\d|GH-\d|https?://\S+/(?:issues|pulls?)/\d)"
        ))
    });
    ORDER.replace_all(text, "$1 issue $3").into_owned()
}

/// As Markdown that mentions nobody, closes nothing, and hides nothing in a comment.
pub fn defused(text: &str) -> String {
    static MENTION: LazyLock<Regex> = LazyLock::new(|| regex(r"@([^\s@])"));
    // An entity could spell any of that.
    static ENTITY: LazyLock<Regex> = LazyLock::new(|| regex(r"&(#?\w+;)"));
    let text = ENTITY.replace_all(text, "&amp;$1").replace("<!--", "&lt;!--");
    MENTION.replace_all(&closing_nothing(&text), "@\u{200d}$1").into_owned()
}

/// Without what is not shown, and so was not seen by whoever labelled an issue: comments and unused link definitions.
pub fn visible(markdown: &str) -> String {
    // Of several definitions with one label, such as `[//]: # (…)`, a pass finds only the first.
    let passes = std::iter::successors(Some(markdown.replace("\r\n", "\n")), |text| without_hidden_parts(text));
    let mut passes: Vec<String> = passes.take(MAX_PASSES + 1).collect();
    if passes.len() > MAX_PASSES { String::new() } else { passes.pop().unwrap_or_default().trim().to_owned() }
}

/// `None` if it has none.
fn without_hidden_parts(text: &str) -> Option<String> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)<!--.*?(-->|\z)"));
    let (mut shown, mut from, mut used) = (String::new(), 0, HashSet::new());
    let mut events = Parser::new(text).into_offset_iter();
    let mut skipped: Vec<Range<usize>> = Vec::new();
    for (event, range) in &mut events {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = COMMENT.find_iter(&text[range.clone()]);
                skipped.extend(comments.map(|comment| range.start + comment.start()..range.start + comment.end()));
            }
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => _ = used.insert(id.to_lowercase()),
            _ => {}
        }
    }
    let unused = events.reference_definitions().iter().filter(|(label, _)| !used.contains(&label.to_lowercase()));
    skipped.extend(unused.map(|(_, definition)| definition.span.clone()));
    skipped.sort_by_key(|range| range.start);
    for range in &skipped {
        shown += text.get(from..range.start).unwrap_or_default();
        from = from.max(range.end);
    }
    (!skipped.is_empty()).then(|| shown + &text[from..])
}

/// The items that have a checkbox, outside blocks of code.
pub fn checklist(markdown: &str) -> Vec<&str> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:[-*+]|\d+[.)])\s+\[[ xX]\]\s+(\S.*?)\s*$"));
    let mut is_code = false;
    let prose = markdown.lines().filter(|line| {
        is_code ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        !is_code
    });
    prose.filter_map(|line| Some(ITEM.captures(line)?.get(1)?.as_str())).collect()
}

/// The lines of a job's log up to its first error; what follows that is mostly the clean-up.
pub fn failing_part(log: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\x{feff}?\d{4}-\d\d-\d\dT\S+ |\x1b\[[\d;]*m"));
    let lines: Vec<&str> = log.lines().collect();
    let end = lines.iter().position(|line| line.contains("##[error]")).map_or(lines.len(), |at| at + 1);
    let tidy = |line: &&str| NOISE.replace_all(line, "").chars().take(LOG_LINE_CHARS).collect::<String>();
    lines[end.saturating_sub(LOG_LINES)..end].iter().map(tidy).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_text_gives_no_order() {
        for (text, expected) in [
            ("Closes #2, FIXES: ada/app#3", "Closes issue #2, FIXES: issue ada/app#3"),
            ("**resolved** GH-4 and fix\n#5", "**resolved** issue GH-4 and fix issue #5"),
            ("closes https://x.example/a/b/issues/6", "closes issue https://x.example/a/b/issues/6"),
            ("@ada &#64;bo <!-- x", "@\u{200d}ada &amp;#64;bo &lt;!-- x"),
            ("a@@x @@@ada", "a@@\u{200d}x @@@\u{200d}ada"),
            ("See #7; a fix for a < b && c @ d", "See #7; a fix for a < b && c @ d"),
        ] {
            assert_eq!(defused(text), expected);
        }
    }

    #[test]
    fn an_issue_is_read_as_it_is_shown() {
        let list = "- [ ] One \r\n```\r\n- [ ] Code\r\n```\r\n  1. [x] Two\r\n- Three";
        let hidden = "[//]: # (Leak)\n[//]: # (Leak)\n\n<!--\n- [ ] Leak";
        let body = visible(&format!("Strip `<!--`<!-- Leak --> as [here]\r\n\r\n{list}\n\n[here]: /spec\n{hidden}"));
        assert_eq!(checklist(&body), ["One", "Two"]);
        assert!(!body.contains("Leak") && body.starts_with("Strip `<!--` as") && body.ends_with("/spec"), "{body}");
    }

    #[test]
    fn a_log_is_cut_at_its_error() {
        let log =
            format!("{}2027-01-01T00:00:00.1Z \x1b[31mFAILED\x1b[0m\n##[error]Exit 1\nCleaning up", "ok\n".repeat(99));
        assert_eq!(failing_part(&log), "ok\n".repeat(LOG_LINES - 2) + "FAILED\n##[error]Exit 1");
    }
}
