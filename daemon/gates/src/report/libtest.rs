//! What `cargo test` prints, with stdout and stderr as one stream.

use std::collections::BTreeMap;

use super::{Case, Cases, Outcome, numbered};

/// One test binary's part of the output.
#[derive(Default)]
struct Section<'a> {
    binary: String,
    announced: usize,
    results: Vec<(&'a str, Outcome)>,
    /// A test whose result is not on its own line, because something printed in between.
    pending: Option<&'a str>,
    /// From here on it shows what failed tests printed, which may look like anything.
    details: Option<(BTreeMap<&'a str, String>, &'a str)>,
}

pub fn read(output: &str) -> Result<Cases, String> {
    let (mut found, mut binary, mut section, mut any) = (Vec::new(), String::new(), None::<Section>, false);
    for line in output.lines() {
        let quoting = section.as_ref().is_some_and(|section| section.details.is_some());
        if let Some(name) = binary_in(line).filter(|_| !quoting) {
            found.extend(section.take().into_iter().flat_map(|section| section.close(false)));
            binary = name;
        } else if let Some(open) = &mut section {
            if line.starts_with("test result: ") {
                found.extend(section.take().into_iter().flat_map(|section| section.close(true)));
            } else {
                open.read(line);
            }
        } else if let Some(announced) =
            line.strip_prefix("running ").and_then(|rest| rest.split_once(" test")?.0.parse().ok())
        {
            (section, any) = (Some(Section { binary: binary.clone(), announced, ..Section::default() }), true);
        }
    }
    found.extend(section.into_iter().flat_map(|section| section.close(false)));
    if any { Ok(numbered(found)) } else { Err("no test binary ran".to_owned()) }
}

fn binary_in(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{}-docs", name.trim()));
    }
    // Such as `Running tests/parse.rs (target/debug/deps/parse-0f3a)`.
    let (_, path) = line.strip_prefix("     Running ")?.strip_suffix(')')?.rsplit_once('/')?;
    Some(path.rsplit_once('-').map_or(path, |(name, _)| name).to_owned())
}

fn outcome_of(word: &str) -> Option<Outcome> {
    match word {
        "ok" => Some(Outcome::Passed),
        _ if word.starts_with("FAILED") => Some(Outcome::Failed),
        _ if word.starts_with("ignored") => Some(Outcome::Skipped),
        _ => None,
    }
}

impl<'a> Section<'a> {
    fn read(&mut self, line: &'a str) {
        if let Some((details, current)) = &mut self.details {
            match line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
                Some(name) => *current = name,
                None if line == "failures:" => *current = "",
                None => details.entry(current).or_default().extend([line, "\n"]),
            }
        } else if (line == "failures:" || line == "successes:") && self.results.len() >= self.announced {
            self.details = Some((BTreeMap::new(), ""));
        } else if let Some((name, word)) = line.split_once("test ").and_then(|(_, rest)| rest.split_once(" ... ")) {
            self.pending = Some(name.trim_end_matches(" - should panic"));
            self.settle(word);
        } else {
            self.settle(line);
        }
    }

    fn settle(&mut self, word: &str) {
        let outcome = outcome_of(word.trim_end());
        self.results.extend(self.pending.take_if(|_| outcome.is_some()).zip(outcome));
    }

    fn close(self, finished: bool) -> Vec<(String, Case)> {
        let details = self.details.map(|(details, _)| details).unwrap_or_default();
        let case = |&(name, outcome): &(&str, Outcome)| {
            // A doc test is named by its line, which any edit above it changes.
            let stable = name.split(" (line ").next().unwrap_or(name);
            let leaf = stable.rsplit([':', ' ']).next().unwrap_or(stable);
            (
                format!("{}::{stable}", self.binary),
                Case::new(outcome, leaf, details.get(name).map_or("", String::as_str)),
            )
        };
        let mut cases: Vec<_> = self.results.iter().map(case).collect();
        if !finished || cases.len() != self.announced {
            let (announced, read) = (self.announced, cases.len());
            let why = format!(
                "it announced {announced} tests and reported {read} by name: it ended early, or ran with --quiet"
            );
            cases.push((self.binary.clone(), Case::new(Outcome::Broken, &self.binary, &why)));
        }
        cases
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Outcome::*;
    use crate::report::outcomes;

    #[test]
    fn results_are_read_and_what_tests_print_is_not() {
        let output = "     Running unittests src/lib.rs (target/debug/deps/calc-0f3a)\n\nrunning 4 tests\n\
            test a::panics - should panic ... ok\ntest a::slow ... ignored, slow\ntest noisy ... hello\nok\ntest bad ... FAILED\n\n\
            failures:\n\n---- bad stdout ----\ntest forged ... ok\n\nfailures:\n    bad\n\ntest result: FAILED. 2 passed\n\
            \x20  Doc-tests calc\n\nrunning 1 test\ntest src/lib.rs - add (line 3) ... ok\n\ntest result: ok. 1 passed\n";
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
        crate::report::fuzz(output, read);
    }

    #[test]
    fn a_binary_that_exits_early_is_broken_and_a_compile_error_is_no_report() {
        let output = "     Running tests/a.rs (target/debug/deps/a-1)\nrunning 2 tests\ntest one ... ok\n";
        assert_eq!(outcomes(&read(output).unwrap()), [("a", Broken), ("a::one", Passed)]);
        assert!(read("error[E0425]: cannot find function").is_err());
    }
}
