//! Text that must fit somewhere.

use devrag_process::Excerpt;

/// Its start and its end.
pub fn clipped(text: &str, max_bytes: usize) -> String {
    let mut excerpt = Excerpt::new(max_bytes / 2, max_bytes / 2);
    excerpt.push(text.as_bytes());
    excerpt.to_string()
}

/// The start of its first line.
pub fn headline(text: &str, max_chars: usize) -> String {
    let mut line: String = text.trim().lines().next().unwrap_or_default().chars().take(max_chars).collect();
    if line.len() < text.trim().len() {
        line.push('…');
    }
    line
}

/// With only the characters that every provider takes in a tool's name.
pub fn plain_tool_name(name: &str, max_chars: usize) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).take(max_chars).collect()
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

/// An error with all its causes. Those of HTTP clients say little without them.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

pub fn random_id() -> String {
    let half = || getrandom::u64().expect("the system has random numbers");
    format!("{:016x}{:016x}", half(), half())
}
