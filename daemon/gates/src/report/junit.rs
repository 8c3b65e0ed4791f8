//! JUnit XML, as pytest, node:test, Vitest, Bun, nextest, Maven and Gradle write it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::case::{Case, Outcome};

/// A `testcase` element whose end has not come.
struct Open {
    class: String,
    name: String,
    outcome: Outcome,
    detail: String,
    /// node:test reports the failure of a test that is allowed to fail.
    is_todo: bool,
}

/// `root` is where the runner ran, which is no part of a test's name. Names may repeat.
pub fn read(xml: &str, root: &Path) -> Result<Vec<(String, Case)>, String> {
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let (mut found, mut suites, mut open) = (Vec::new(), Vec::new(), None::<Open>);
    let (mut depth, mut is_report, mut is_pytest, mut in_failure) = (0usize, false, false, false);
    loop {
        match (reader.read_event().map_err(|error| error.to_string())?, &mut open) {
            (Event::Start(tag), case) => {
                depth += 1;
                match (tag.name().as_ref(), case) {
                    (element @ ("testsuites" | "testsuite"), _) => {
                        let name = attribute(&tag, "name");
                        is_report = true;
                        is_pytest |= depth <= 2 && ["pytest", "pytest tests"].contains(&name.as_str());
                        if element == "testsuite" {
                            suites.push(name);
                        }
                    }
                    ("testcase", case) => {
                        let (class, name) = (attribute(&tag, "classname"), attribute(&tag, "name"));
                        *case =
                            Some(Open { class, name, outcome: Outcome::Passed, detail: String::new(), is_todo: false });
                    }
                    ("failure" | "error", Some(case)) => {
                        (case.outcome, in_failure) = (Outcome::Failed, true);
                        case.detail += &format!("\n{}\n", attribute(&tag, "message"));
                    }
                    ("skipped", Some(case)) if attribute(&tag, "type") == "todo" => case.is_todo = true,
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
            (Event::Eof, _) if depth == 0 && is_report => {
                return Ok(if is_pytest { join_reruns(found) } else { found });
            }
            (Event::Eof, _) => return Err("it is cut off, or is not JUnit XML".to_owned()),
            _ => {}
        }
    }
}

/// pytest names a test again for a failed teardown. With pytest-rerunfailures, each try but the last looks passed.
fn join_reruns(found: Vec<(String, Case)>) -> Vec<(String, Case)> {
    let mut joined = BTreeMap::new();
    for (name, case) in found {
        match joined.entry(name) {
            Entry::Vacant(place) => _ = place.insert(case),
            Entry::Occupied(earlier) if earlier.get().failed() => {}
            Entry::Occupied(mut earlier) if case.passed() => earlier.get_mut().outcome = Outcome::Flaky,
            Entry::Occupied(mut earlier) => _ = earlier.insert(case),
        }
    }
    joined.into_iter().collect()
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
            _ if self.is_todo => Outcome::Skipped,
            Outcome::Passed if is_file => return None,
            Outcome::Failed if is_file || self.detail.trim_start().starts_with("collection failure") => Outcome::Broken,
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
    use crate::report::case::{Cases, numbered, outcomes};

    fn read(xml: &str, root: &Path) -> Result<Cases, String> {
        super::read(xml, root).map(numbered)
    }

    #[test]
    fn a_rerun_is_one_test_and_a_todo_is_skipped() {
        let (tried, failed) = (r#"<testcase name="a"/>"#, r#"<testcase name="a"><failure/></testcase>"#);
        let todo = r#"<testcase name="a"><skipped type="todo"/><failure/></testcase>"#;
        for (cases, expected) in
            [([tried, tried], Flaky), ([tried, failed], Failed), ([failed, tried], Failed), ([todo, ""], Skipped)]
        {
            let xml = format!(r#"<testsuite name="pytest">{}</testsuite>"#, cases.concat());
            assert_eq!(outcomes(&read(&xml, Path::new("/w")).unwrap()), [("a", expected)]);
        }
    }

    #[test]
    fn each_runners_dialect_is_read() {
        let xml = crate::fuzzing::JUNIT;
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
    }

    #[test]
    fn a_quote_that_is_escaped_twice_is_a_quote() {
        let xml = r#"<testsuites><testcase classname="test" name="&amp;quot;a&amp;quot;"/></testsuites>"#;
        assert_eq!(outcomes(&read(xml, Path::new("/w")).unwrap()), [("\"a\"", Passed)]);
    }

    #[test]
    fn a_name_that_looks_numbered_hides_no_failure() {
        let xml = r#"<testsuites><testcase classname="c" name="a"/><testcase classname="c" name="a"><failure/></testcase>
            <testcase classname="c" name="a #2"/></testsuites>"#;
        let cases = read(xml, Path::new("/w")).unwrap();
        assert_eq!(outcomes(&cases), [("c::a", Passed), ("c::a #2", Failed), ("c::a #2 #2", Passed)]);
    }

    #[test]
    fn half_a_report_is_none() {
        for xml in ["", "7 passed", "<html/>", r#"<testsuite><testcase name="a"/>"#, "<testsuite></other>"] {
            assert!(read(xml, Path::new("/w")).is_err(), "{xml}");
        }
    }
}
