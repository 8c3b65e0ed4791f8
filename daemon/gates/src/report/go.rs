//! The event stream of `go test -json`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Case, Cases, Outcome};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    #[serde(default)]
    test: String,
    #[serde(default)]
    output: String,
}

pub fn read(output: &str) -> Result<Cases, String> {
    // A test that starts and never ends has failed. With no test's name, the entry is the package's own.
    let mut seen: BTreeMap<(String, String), (Option<Outcome>, String)> = BTreeMap::new();
    for event in output.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        let (outcome, printed) = seen.entry((event.package, event.test)).or_default();
        match event.action.as_str() {
            _ if *outcome == Some(Outcome::Failed) => {}
            "pass" => *outcome = Some(Outcome::Passed),
            "skip" => *outcome = Some(Outcome::Skipped),
            "fail" => *outcome = Some(Outcome::Failed),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Outcome::*;
    use crate::report::outcomes;

    #[test]
    fn a_test_that_never_ends_and_a_package_that_does_not_build_have_failed() {
        let output = r#"{"Action":"pass","Package":"m/a","Test":"TestOne/sub"}
            {"Action":"run","Package":"m/a","Test":"TestExits"}
            {"Action":"fail","Package":"m/a"}
            b/b.go:3: undefined: x
            {"Action":"fail","Package":"m/b"}
            {"Action":"skip","Package":"m/none"}"#;
        assert_eq!(
            outcomes(&read(output).unwrap()),
            [("m/a::TestExits", Failed), ("m/a::TestOne/sub", Passed), ("m/b", Broken)]
        );
        crate::report::fuzz(output, read);
    }
}
