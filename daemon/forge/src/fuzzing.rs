//! What holds for any text to or from a forge, and for any remote's address.

use std::sync::LazyLock;

use regex::Regex;

use crate::fuzz::{Parser, owned};
use crate::text::{LOG_LINE_CHARS, LOG_LINES};
use crate::{Address, ForgeKind, checklist, defused, failing_part, visible};

pub const PARSERS: &[Parser] = &[
    (
        "defused",
        || owned(&["Closes #2, **fixes**: a/b#3 @ada &#64;bo <!-- x", "fix https://x.example/a/issues/6"]),
        outgoing,
    ),
    (
        "issues",
        || owned(&["`<!--`<!-- a --> [b]\r\n\n- [ ] One\n```\n1. [x] Two\n```\n\n[b]: /c\n[//]: # (d)\n"]),
        issue,
    ),
    ("logs", || owned(&["ok\n2027-01-01T00:00:00.1Z \x1b[31mFAILED\x1b[0m\n##[error]Exit 1\nCleaning up"]), log),
    ("remotes", || owned(&["git@git.example:ada/app.git", "https://ada:pass@git.example:3000/code/ada/app/"]), remote),
];

/// It mentions nobody, closes nothing and hides nothing.
fn outgoing(text: &str) {
    static CLOSING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#\d").unwrap());
    let sent = defused(text);
    for (at, _) in sent.match_indices('@') {
        assert!(!sent[at + 1..].starts_with(char::is_alphanumeric), "{sent:?}");
    }
    assert!(!CLOSING.is_match(&sent) && !sent.contains("<!--"), "{sent:?}");
}

fn issue(markdown: &str) {
    let shown = visible(markdown);
    assert!(shown.len() <= markdown.len());
    assert!(checklist(&shown).iter().all(|item| !item.is_empty() && item.trim() == *item));
}

fn log(text: &str) {
    let part = failing_part(text);
    assert!(part.lines().count() <= LOG_LINES && part.lines().all(|line| line.chars().count() <= LOG_LINE_CHARS));
}

/// No login gets into the address, and the address gives itself again.
fn remote(text: &str) {
    let Ok(address) = Address::new(ForgeKind::Gitea, None, None, text) else { return };
    assert!(!address.host().is_empty() && !address.api().contains('@'));
    assert_eq!(Address::new(address.kind, Some(&address.url), Some(&address.repo), "").unwrap(), address);
}

#[test]
fn the_properties_hold_for_fuzzed_samples() {
    crate::fuzz::fuzz_each(PARSERS);
}
