//! Text that is bound for a terminal, or must fit a size.

/// The last place at or before `at` where `text` can be cut. `str` has this only from Rust 1.91.
pub fn floor_char_boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0)
}

/// Whether a terminal would obey the character, or reorder the line for it, and not show it. Tabs and line feeds are
/// harmless.
pub fn steers_a_terminal(c: char) -> bool {
    let is_bidirectional =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_separator = matches!(c, '\u{2028}' | '\u{2029}');
    c.is_control() && c != '\n' && c != '\t' || is_bidirectional || is_separator
}

/// Swaps each such character for one that shows that it was there.
pub fn harmless(text: impl std::fmt::Display) -> String {
    let shown = |c: char| match c {
        _ if !steers_a_terminal(c) => c,
        '\0'..='\x1f' => char::from_u32('␀' as u32 + c as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.to_string().replace("\r\n", "\n").chars().map(shown).collect()
}
