//! Whether two tasks' scopes overlap, going by their globs alone.

use std::path::Path;

use devrag_proto::path_patterns;

const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

/// Whether a file could match both globs. Not if they start or end differently, as `src/a*` and `src/b*`, or `*.md`
/// and `*.rs`.
pub fn may_share_a_file(first: &str, second: &str) -> bool {
    let (first, second) = (likely_patterns(first), likely_patterns(second));
    first.iter().any(|a| second.iter().any(|b| may_both_match(a, b)))
}

/// A name with an extension is taken for a file's.
fn likely_patterns(glob: &str) -> Vec<String> {
    let mut patterns = path_patterns(glob);
    if Path::new(glob).extension().is_some() && !glob.ends_with('/') {
        patterns.truncate(1);
    }
    patterns
}

fn may_both_match(a: &str, b: &str) -> bool {
    match (fixed_ends(a), fixed_ends(b)) {
        (None, None) => a == b,
        (Some((start, end)), None) => b.starts_with(start) && b.ends_with(end),
        (None, Some(_)) => may_both_match(b, a),
        (Some((a_start, a_end)), Some((b_start, b_end))) => {
            (a_start.starts_with(b_start) || b_start.starts_with(a_start))
                && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
        }
    }
}

/// What stands before the first wildcard and after the last, if there is one.
fn fixed_ends(pattern: &str) -> Option<(&str, &str)> {
    // `**/` may stand for nothing at all.
    Some((pattern.split_once(WILDCARDS)?.0, pattern.rsplit_once(WILDCARDS)?.1.trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_overlap_as_the_gates_read_them() {
        for (a, b, expected) in [
            ("*.py", "src/a.py", true),
            ("/src/", "./src/a.rs", true),
            (".", "src", true),
            ("**/Makefile", "Makefile", true),
            ("docs", "*.md", true),
            ("src/a", "src/ab", false),
            ("src/a*", "src/b*", false),
            ("*.md", "src/a.rs", false),
        ] {
            assert_eq!([may_share_a_file(a, b), may_share_a_file(b, a)], [expected; 2], "{a} {b}");
        }
    }
}
