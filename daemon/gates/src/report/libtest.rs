//! What `cargo test` prints, with stdout and stderr as one stream.
//!
//! A test's child process can print into the middle of any line, so the lines give the names, and the summary and
//! the list of failures say how those tests ended.

use std::collections::{BTreeMap, HashSet};

use super::case::{Case, Cases, Outcome, numbered};

pub fn read(output: &str) -> Result<Cases, String> {
    let (mut found, mut binary, mut any) = (Vec::new(), Binary::default(), false);
    for line in output.lines() {
        // While tests run, a line that looks like Cargo's is theirs.
        match binary_in(line).filter(|_| binary.section.is_none()) {
            Some(name) => std::mem::replace(&mut binary, Binary { name, ..Binary::default() }).close(&mut found),
            None => binary.read(line, &mut found),
        }
        any |= binary.is_libtest || !binary.name.is_empty();
    }
    binary.close(&mut found);
    if any { Ok(numbered(found)) } else { Err("no test binary ran".to_owned()) }
}

fn binary_in(line: &str) -> Option<String> {
    if let Some((_, name)) = line.split_once("   Doc-tests ") {
        return Some(format!("{}-docs", name.trim()));
    }
    // Such as `Running tests/parse.rs (target/debug/deps/parse-0f3a)`.
    let (_, path) = line.split_once("     Running ")?.1.strip_suffix(')')?.rsplit_once('/')?;
    Some(path.rsplit_once('-').map_or(path, |(name, _)| name).to_owned())
}

fn is_cargos_failure(line: &str) -> bool {
    line.contains("error: test failed, to rerun") || line.contains("error: doctest failed, to rerun")
}

fn announced_in(line: &str) -> Option<usize> {
    line.strip_prefix("running ")?.split_once(" test")?.0.parse().ok()
}

/// From `test result: ok. 1 passed; 0 failed; 0 ignored; …`.
fn summary_in(line: &str) -> Option<[usize; 3]> {
    let words: Vec<_> = line.strip_prefix("test result: ")?.split([' ', ';']).collect();
    let count = |what| words.windows(2).find(|pair| pair[1] == what).map_or(Some(0), |pair| pair[0].parse().ok());
    Some([count("passed")?, count("failed")?, count("ignored")?])
}

#[derive(Default)]
struct Binary<'a> {
    name: String,
    /// Otherwise it has a harness of its own, and counts as one test.
    is_libtest: bool,
    section: Option<Section<'a>>,
    printed: String,
    has_failed: bool,
}

impl<'a> Binary<'a> {
    fn read(&mut self, line: &'a str, found: &mut Vec<(String, Case)>) {
        if let Some(section) = &mut self.section {
            let has_crashed = section.depth == 0 && section.details.is_none() && is_cargos_failure(line);
            let summary = section.read(line);
            if summary.is_some() || has_crashed {
                found.extend(std::mem::take(section).close(&self.name, summary));
                self.section = None;
            }
        } else if let Some(announced) = announced_in(line) {
            (self.section, self.is_libtest) = (Some(Section { announced, ..Section::default() }), true);
        } else if !self.has_failed {
            self.has_failed = is_cargos_failure(line);
            self.printed.extend([line, "\n"]);
        }
    }

    fn close(self, found: &mut Vec<(String, Case)>) {
        if let Some(section) = self.section {
            found.extend(section.close(&self.name, None));
        } else if !self.is_libtest && !self.name.is_empty() {
            let outcome = if self.has_failed { Outcome::Failed } else { Outcome::Passed };
            found.push((self.name.clone(), Case::new(outcome, &self.name, &self.printed)));
        }
    }
}

/// From `running 3 tests` to its summary.
#[derive(Default)]
struct Section<'a> {
    announced: usize,
    lines: Vec<TestLine<'a>>,
    /// How many test runs that a test has started are under way.
    depth: usize,
    /// Once it shows what the tests printed, which may look like anything.
    details: Option<Details<'a>>,
}

struct TestLine<'a> {
    name: &'a str,
    /// Where nothing came between the name and the result.
    outcome: Option<Outcome>,
    /// A test may have printed it, as trybuild does for each file.
    is_doubtful: bool,
}

#[derive(Default)]
struct Details<'a> {
    printed: BTreeMap<&'a str, String>,
    /// With none, the lines are a list of names.
    current: Option<&'a str>,
    lists_failures: bool,
    failures: HashSet<&'a str>,
}

impl<'a> Section<'a> {
    /// Returns the summary that ends it.
    fn read(&mut self, line: &'a str) -> Option<[usize; 3]> {
        if let Some(summary) = summary_in(line) {
            let is_quoted = self.details.as_ref().is_some_and(|details| details.current.is_some());
            if self.depth == 0 && !is_quoted {
                return Some(summary);
            }
            self.depth = self.depth.saturating_sub(1);
        }
        if let Some(details) = &mut self.details {
            details.read(line);
        } else if announced_in(line).is_some() {
            self.depth += 1;
        } else if ["failures:", "successes:"].contains(&line) && self.depth == 0 && self.lines.len() >= self.announced {
            self.details = Some(Details::default());
        } else if let Some((start, rest)) = line.split_once(" ... ") {
            self.add(start, rest);
        }
        None
    }

    fn add(&mut self, start: &'a str, result: &str) {
        let Some((_, name)) = start.split_once("test ") else { return };
        let name = [" - should panic", " - compile fail", " - compile"]
            .iter()
            .fold(name.trim_end(), |name, note| name.trim_end_matches(note));
        let is_path = name.chars().all(|c| c.is_alphanumeric() || "_:#".contains(c));
        let outcome = match result.trim_end() {
            "ok" => Some(Outcome::Passed),
            "FAILED" => Some(Outcome::Failed),
            word if word == "ignored" || word.starts_with("ignored, ") => Some(Outcome::Skipped),
            _ => None,
        };
        self.lines.push(TestLine { name, outcome, is_doubtful: self.depth > 0 || !is_path });
    }

    fn close(mut self, binary: &str, summary: Option<[usize; 3]>) -> Vec<(String, Case)> {
        if self.lines.len() > self.announced {
            self.lines.retain(|line| !line.is_doubtful);
        }
        let details = self.details.unwrap_or_default();
        let mut cases = Vec::new();
        for TestLine { name, outcome, .. } in self.lines {
            let outcome = match outcome {
                _ if details.failures.contains(name) => Outcome::Failed,
                Some(Outcome::Skipped) => Outcome::Skipped,
                _ if summary.is_some() => Outcome::Passed,
                Some(outcome) => outcome,
                None => continue,
            };
            let (stable, leaf) = identity(name, outcome);
            let detail = details.printed.get(name).map_or("", String::as_str);
            cases.push((format!("{binary}::{stable}"), Case::new(outcome, leaf, detail)));
        }
        // The doc tests of one item are numbered in this order.
        cases.sort_by_key(|(_, case)| case.outcome);
        let count = |outcome| cases.iter().filter(|(_, case)| case.outcome == outcome).count();
        let counted = [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(count);
        if summary != Some(counted) || cases.len() != self.announced {
            let (announced, read) = (self.announced, cases.len());
            let why = format!(
                "it announced {announced} tests and reported {read} by name: it ended early, or ran with --quiet"
            );
            cases.push((binary.to_owned(), Case::new(Outcome::Broken, binary, &why)));
        }
        cases
    }
}

impl<'a> Details<'a> {
    fn read(&mut self, line: &'a str) {
        let heading = line
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----").or(rest.strip_suffix(" ----")));
        if heading.is_some() || ["failures:", "successes:"].contains(&line) {
            (self.current, self.lists_failures) = (heading, line == "failures:");
            self.failures.clear();
        } else if let Some(name) = self.current {
            self.printed.entry(name).or_default().extend([line, "\n"]);
        } else if self.lists_failures {
            self.failures.extend(line.strip_prefix("    "));
        }
    }
}

/// A test's name and leaf. A doc test is named by its line, which any edit above it changes.
fn identity(name: &str, outcome: Outcome) -> (String, &str) {
    let item = name.split(" (line ").next().unwrap_or(name);
    let leaf = item.rsplit([':', ' ']).next().unwrap_or(item);
    let is_sketch = item != name && outcome == Outcome::Skipped;
    (if is_sketch { format!("{item} (ignored)") } else { item.to_owned() }, leaf)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Outcome::*;
    use crate::report::case::outcomes;

    #[test]
    fn results_are_read_and_what_tests_print_is_not() {
        let output = crate::fuzzing::LIBTEST;
        let cases = read(output).unwrap();
        let expected = [
            ("calc-docs::src/lib.rs - add", Passed),
            ("calc::a::panics", Passed),
            ("calc::a::slow", Skipped),
            ("calc::bad", Failed),
            ("calc::noisy", Passed),
        ];
        assert_eq!(outcomes(&cases), expected);
        assert_eq!(cases["calc::bad"].detail, "test forged ... ok");
    }

    #[test]
    fn what_a_tests_children_print_is_no_result() {
        let output = "     Running tests/ui.rs (target/debug/deps/ui-1)\nrunning 3 tests\ntest dot ... .ok\n\
            test trybuild ...    Compiling\ntest tests/ui/a.rs ... ok\nok\ntest nested ... \n     Running tests/b.rs (deps/b-1)\n\
            running 1 test\ntest inner ... FAILED\ntest result: FAILED. 1 failed\nok\n\nsuccesses:\n\nsuccesses:\n    dot\n\n\
            test result: ok. 3 passed\n";
        assert_eq!(
            outcomes(&read(output).unwrap()),
            [("ui::dot", Passed), ("ui::nested", Passed), ("ui::trybuild", Passed)]
        );
        assert_eq!(read(&output.replace("3 passed", "2 passed; 1 failed")).unwrap()["ui"].outcome, Broken);
    }

    #[test]
    fn a_harness_of_its_own_is_one_test() {
        let output = "     Running tests/a.rs (deps/a-1)\nfine     Running tests/b.rs (deps/b-1)\nwrong\n\
            error: test failed, to rerun pass `--test b`\n";
        assert_eq!(outcomes(&read(output).unwrap()), [("a", Passed), ("b", Failed)]);
    }

    #[test]
    fn doc_tests_are_the_same_in_any_order() {
        let run = |first, second| {
            let lines = format!("test a.rs - f (line 10) ... {first}\ntest a.rs - f (line 9) ... {second}");
            read(&format!("running 2 tests\n{lines}\ntest result: ok. 1 passed; 1 ignored\n")).unwrap()
        };
        assert_eq!(run("ok", "ignored"), run("ignored", "ok"));
    }

    #[test]
    fn a_binary_that_exits_early_is_broken_and_a_compile_error_is_no_report() {
        let output = "     Running tests/a.rs (target/debug/deps/a-1)\nrunning 2 tests\ntest one ... ok\n";
        assert_eq!(outcomes(&read(output).unwrap()), [("a", Broken), ("a::one", Passed)]);
        assert!(read("error[E0425]: cannot find function").is_err());
    }
}
