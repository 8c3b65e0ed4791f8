//! Whether two tasks' scopes overlap, going by their globs alone.

/// Whether a file could match both globs. Not if they start or end differently, as `src/a*` and `src/b*`, or `*.md` and `*.rs`.
pub fn may_share_a_file(a: &str, b: &str) -> bool {
    let [a, b] =
        [a, b].map(|glob| glob.trim_start_matches("./").split(['*', '?', '[', ']', '{', '}']).collect::<Vec<_>>());
    let (a_end, b_end) = (a[a.len() - 1], b[b.len() - 1]);
    let is_folder = |parts: &[&str]| {
        parts.len() == 1 && !parts[0].rsplit('/').next().is_some_and(|name| name.trim_start_matches('.').contains('.'))
    };
    // `src/a` is no folder of `src/ab`.
    let leads_to = |outer: &[&str], inner: &[&str]| match inner[0].strip_prefix(outer[0]) {
        Some(rest) => outer.len() > 1 || rest.is_empty() || rest.starts_with('/') || outer[0].ends_with('/'),
        None => false,
    };
    (leads_to(&a, &b) || leads_to(&b, &a))
        && (is_folder(&a) || is_folder(&b) || a_end.ends_with(b_end) || b_end.ends_with(a_end))
}
