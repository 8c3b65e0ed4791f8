//! Tests as the runs need them: described, and planted.

use super::file::{File, Test};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCase {
    /// The function's name or the title, without module, class or `describe`.
    pub name: String,
    pub line: u32,
    /// Of its tokens, less name, layout and comments.
    pub fingerprint: u64,
    /// Its name is worked out at run time, so a report cannot be searched for it.
    pub is_computed: bool,
    /// A condition, or its place, may keep it from running.
    pub is_optional: bool,
    /// All that it asserts is that something is thrown, as happens when a missing function is called.
    pub accepts_any_error: bool,
}

pub fn tests_in(path: &str, source: &[u8]) -> Vec<TestCase> {
    File::new(path, source).tests().map(describe).collect()
}

pub(crate) fn describe(test: Test) -> TestCase {
    TestCase {
        name: test.name().into(),
        line: test.line(),
        fingerprint: test.fingerprint(),
        is_computed: test.is_computed(),
        is_optional: !test.def.guards.is_empty() || !test.file.is_discovered(),
        accepts_any_error: test.accepts_any_error(),
    }
}

/// The file with one more test, which must fail by an equality assertion written the way the file's own are.
/// In Go the test is called `Test_` and then `name`, because a lower-case letter may not follow `Test`.
pub fn plant_failing_test(path: &str, source: &[u8], name: &str) -> Option<Vec<u8>> {
    str::from_utf8(source).ok()?;
    let file = File::new(path, source);
    let language = file.language.filter(|language| !file.tree.has_errors && language.discovers(path))?;
    file.tests().filter(|test| test.def.guards.is_empty()).find_map(|test| {
        let first = test.start();
        let start = file.text[..first].rfind('\n').map_or(0, |newline| newline + 1);
        let indent = Some(&file.text[start..first]).filter(|indent| indent.trim().is_empty())?;
        let planted: String =
            language.plant(&test.as_neighbour(), name)?.lines().map(|line| format!("{indent}{line}\n")).collect();
        Some(format!("{}{planted}\n{}", &file.text[..start], &file.text[start..]).into_bytes())
    })
}
