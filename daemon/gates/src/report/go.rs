//! The event stream of `go test -json`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::case::{Case, Cases, DETAIL_CHARS, Outcome};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    /// What the compiler's output is about, and what a package failed for.
    #[serde(alias = "FailedBuild")]
    import_path: String,
}

pub fn read(output: &str) -> Result<Cases, String> {
    // A test that starts and never ends has failed. With no test's name, the entry is the package's own.
    let mut seen: BTreeMap<(String, String), (Option<Outcome>, String)> = BTreeMap::new();
    // Before Go 1.24 the compiler's output is plain text, and is kept under no name.
    let mut built: BTreeMap<String, String> = BTreeMap::new();
    for line in output.lines() {
        let plain = || Event { output: format!("{line}\n"), ..Event::default() };
        let event = serde_json::from_str(line).unwrap_or_else(|_| plain());
        if event.package.is_empty() {
            built.entry(event.import_path).or_default().push_str(&event.output);
            continue;
        }
        let is_package = event.test.is_empty();
        let (outcome, printed) = seen.entry((event.package, event.test)).or_default();
        match event.action.as_str() {
            _ if *outcome == Some(Outcome::Failed) => {}
            "pass" => *outcome = Some(Outcome::Passed),
            "skip" => *outcome = Some(Outcome::Skipped),
            "fail" => {
                *outcome = Some(Outcome::Failed);
                if is_package {
                    printed.push_str(built.get(&event.import_path).map_or("", |text| start_of(text)));
                }
            }
            _ => printed.push_str(&event.output),
        }
    }
    if seen.is_empty() {
        return Err("it printed no JSON events".to_owned());
    }
    let (mut cases, mut explained) = (Cases::new(), "");
    // Backwards, so that a package comes after its tests.
    for ((package, test), (outcome, printed)) in seen.iter().rev() {
        let outcome = outcome.unwrap_or(Outcome::Failed);
        if !test.is_empty() {
            cases.insert(
                format!("{package}::{test}"),
                Case::new(outcome, test.split('/').next().unwrap_or(test), printed),
            );
            explained = if outcome == Outcome::Failed { package } else { explained };
        } else if outcome == Outcome::Failed && explained != package {
            cases.insert(package.clone(), Case::new(Outcome::Broken, package, printed));
        }
    }
    Ok(cases)
}

/// The first errors are the cause of the rest.
fn start_of(errors: &str) -> &str {
    &errors[..errors.char_indices().nth(DETAIL_CHARS * 3 / 4).map_or(errors.len(), |(at, _)| at)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Outcome::*;
    use crate::report::case::outcomes;

    #[test]
    fn a_test_that_never_ends_and_a_package_that_does_not_build_have_failed() {
        let output = crate::fuzzing::GO;
        assert_eq!(
            outcomes(&read(output).unwrap()),
            [("m/a::TestExits", Failed), ("m/a::TestOne/sub", Passed), ("m/b", Broken)]
        );
        assert_eq!(read(output).unwrap()["m/b"].detail, "b/b.go:3: undefined: x");
    }

    #[test]
    fn a_build_error_is_given_for_each_package_that_it_stops() {
        let output = r#"{"ImportPath":"m/a","Action":"build-output","Output":"a.go:2: undefined: x"}
            {"ImportPath":"m/c","Action":"build-output","Output":"another"}
            {"Action":"fail","Package":"m/b","FailedBuild":"m/a"}"#;
        assert_eq!(read(output).unwrap()["m/b"].detail, "a.go:2: undefined: x");
    }
}
