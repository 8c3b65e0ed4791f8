//! JUnit XML, as pytest, node:test, Vitest, Jest and nextest write it.

use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Case, Cases, Outcome, numbered};

/// A `testcase` element whose end has not come.
struct Open {
    class: String,
    name: String,
    outcome: Outcome,
    detail: String,
}

/// `root` is the worktree, whose path is no part of a test's name.
pub fn read(xml: &str, root: &Path) -> Result<Cases, String> {
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let (mut found, mut suites, mut open) = (Vec::new(), Vec::new(), None::<Open>);
    let (mut depth, mut is_report, mut in_failure) = (0usize, false, false);
    loop {
        match (reader.read_event().map_err(|error| error.to_string())?, &mut open) {
            (Event::Start(tag), case) => {
                depth += 1;
                match (tag.name().as_ref(), case) {
                    ("testsuites", _) => is_report = true,
                    ("testsuite", _) => {
                        is_report = true;
                        suites.push(attribute(&tag, "name"));
                    }
                    ("testcase", case) => {
                        let (class, name) = (attribute(&tag, "classname"), attribute(&tag, "name"));
                        *case = Some(Open { class, name, outcome: Outcome::Passed, detail: String::new() });
                    }
                    ("failure" | "error", Some(case)) => {
                        (case.outcome, case.detail, in_failure) =
                            (Outcome::Failed, attribute(&tag, "message") + "\n", true);
                    }
                    ("skipped", Some(case)) if case.outcome != Outcome::Failed => case.outcome = Outcome::Skipped,
                    ("flakyFailure" | "flakyError", Some(case)) if case.outcome == Outcome::Passed => {
                        case.outcome = Outcome::Flaky
                    }
                    _ => {}
                }
            }
            (Event::End(tag), case) => {
                (depth, in_failure) = (depth.saturating_sub(1), false);
                match tag.name().as_ref() {
                    "testsuite" => drop(suites.pop()),
                    "testcase" => found.extend(case.take().and_then(|case| case.close(&suites, root))),
                    _ => {}
                }
            }
            (Event::Text(text), Some(case)) if in_failure => case.detail += &text,
            (Event::CData(text), Some(case)) if in_failure => case.detail += &text,
            (Event::GeneralRef(name), Some(case)) if in_failure => {
                case.detail += &quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default();
            }
            (Event::Eof, _) if depth == 0 && is_report => return Ok(numbered(found)),
            (Event::Eof, _) => return Err("it is cut off, or is not JUnit XML".to_owned()),
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let value = tag.try_get_attribute(name).ok().flatten().map(|attribute| attribute.value);
    // node:test escapes a quote twice.
    value.and_then(|value| Some(quick_xml::escape::unescape(&value).ok()?.replace("&quot;", "\""))).unwrap_or_default()
}

impl Open {
    fn close(self, suites: &[String], root: &Path) -> Option<(String, Case)> {
        let relative = |text: &str| text.replace(&format!("{}/", root.display()), "");
        let (class, name) = (relative(&self.class), relative(&self.name));
        // node:test and Vitest name a file where it has no tests or does not load; pytest then gives no class.
        let is_file = name.contains('.') && root.join(&name).is_file();
        let outcome = match self.outcome {
            Outcome::Passed if is_file => return None,
            Outcome::Failed if is_file || self.detail.starts_with("collection failure") => Outcome::Broken,
            outcome => outcome,
        };
        // node:test gives every test the class `test`, and nests suites instead.
        let owner = if class == "test" { suites.join("::") } else { class };
        let leaf = name.rsplit(" > ").next().and_then(|leaf| leaf.rsplit("::").next()).unwrap_or_default();
        let leaf = name.split_once('[').filter(|(head, _)| !head.contains(' ')).map_or(leaf, |(head, _)| head);
        let case = Case::new(outcome, leaf, &relative(&self.detail));
        Some((if owner.is_empty() { name } else { format!("{owner}::{name}") }, case))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Outcome::*;
    use crate::report::outcomes;

    #[test]
    fn each_runners_dialect_is_read() {
        let xml = r#"<?xml version="1.0"?><testsuites><testsuite name="pytest">
            <testcase classname="" name="tests.test_b"><error message="collection failure">No module</error></testcase>
            <testcase classname="tests.a" name="test_p[1]"><failure message="no">1 &lt; 0</failure><system-out>x</system-out></testcase>
            <testcase classname="tests.a" name="test_x"><skipped type="pytest.xfail"/></testcase></testsuite>
            <testsuite name="group"><testcase classname="test" name="a &amp; b"/><testcase classname="test" name="a &amp; b"/></testsuite>
            <testcase classname="lib" name="tests::again"><flakyFailure/></testcase></testsuites>"#;
        let cases = read(xml, Path::new("/w")).unwrap();
        let expected = [
            ("group::a & b", Passed),
            ("group::a & b #2", Passed),
            ("lib::tests::again", Flaky),
            ("tests.a::test_p[1]", Failed),
            ("tests.a::test_x", Skipped),
            ("tests.test_b", Broken),
        ];
        assert_eq!(outcomes(&cases), expected);
        assert_eq!(cases["tests.a::test_p[1]"], Case::new(Failed, "test_p", "no\n1 < 0"));
        crate::report::fuzz(xml, |xml| read(xml, Path::new("/w")));
    }

    #[test]
    fn a_quote_that_is_escaped_twice_is_a_quote() {
        let xml = r#"<testsuites><testcase classname="test" name="&amp;quot;a&amp;quot;"/></testsuites>"#;
        assert_eq!(outcomes(&read(xml, Path::new("/w")).unwrap()), [("\"a\"", Passed)]);
    }

    #[test]
    fn half_a_report_is_none() {
        for xml in ["", "7 passed", "<html/>", r#"<testsuite><testcase name="a"/>"#, "<testsuite></other>"] {
            assert!(read(xml, Path::new("/w")).is_err(), "{xml}");
        }
    }
}
