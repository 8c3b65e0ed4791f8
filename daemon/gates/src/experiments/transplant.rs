//! Putting one commit's tests with another's product.

use devrag_git::History;
use devrag_jobs::Content;
use devrag_proto::CommitId;

use crate::Result;
use crate::diff::Snapshot;
use crate::diff::file::File;
use crate::range::Range;
use crate::suite::Overlay;

/// What makes a checkout of `base` hold the tests of `head`, and nothing else of it.
pub fn tests_of_the_change(git: &dyn History, base: &CommitId, head: &CommitId) -> Result<Overlay> {
    let range = Range::new(git, base, head)?;
    let overlay = tests_from(&range.after, &range.before, &range.changed);
    range.ensure_readable()?;
    Ok(overlay)
}

/// What gives `onto` the tests that `from` has at these paths.
pub(super) fn tests_from(from: &dyn Snapshot, onto: &dyn Snapshot, paths: &[String]) -> Overlay {
    let (donors, hosts) = (from.parse(paths), onto.parse(paths));
    let mut overlay = Overlay::new();
    for path in paths {
        match (donors.get(path), hosts.get(path)) {
            (Some(file), _) | (None, Some(file)) if file.is_test => {
                let is_executable = Some(from.is_executable(path));
                overlay.push((path.clone(), from.read(path).map(|bytes| Content { bytes, is_executable })));
            }
            (Some(donor), Some(host)) if donor.test_code_digest() != host.test_code_digest() => {
                overlay.push((path.clone(), Some(Content::new(with_inline_tests(host, donor)))));
            }
            _ => {}
        }
    }
    overlay
}

/// Each of the donor's takes the place of the host's in turn, and any more go at the end.
fn with_inline_tests(host: &File, donor: &File) -> String {
    let mut tests = donor.outline.test_sources.iter().map(|range| &donor.text[range.clone()]);
    let (mut text, mut from) = (String::new(), 0);
    for range in &host.outline.test_sources {
        text.extend([host.text.get(from..range.start).unwrap_or_default(), tests.next().unwrap_or_default()]);
        from = range.end;
    }
    text += &host.text[from..];
    tests.fold(text, |text, test| text + "\n" + test + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_tests_move_without_their_product() {
        let file = |source: &str| File::new("src/lib.rs", source.as_bytes());
        let (old, new) = (
            file("fn f() {}\n#[cfg(test)]\nmod old {}\nfn g() {}"),
            file("fn h() {}\n#[cfg(test)]\nmod new {}\n#[test]\nfn more() {}"),
        );
        assert_eq!(
            with_inline_tests(&old, &new),
            "fn f() {}\n#[cfg(test)]\nmod new {}\nfn g() {}\n#[test]\nfn more() {}\n"
        );
        assert_eq!(with_inline_tests(&new, &old), "fn h() {}\n#[cfg(test)]\nmod old {}\n");
    }
}
