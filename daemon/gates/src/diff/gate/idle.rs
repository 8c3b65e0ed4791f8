//! Tests that failed at red have come to pass through work on the product.

use devrag_proto::{Finding, Gate};

use crate::diff::code::text;
use crate::diff::file::{File, Files};
use crate::diff::paths;

pub fn check(base: &Files, red: &Files, head: &Files) -> Option<Finding> {
    let test = *red.tests_since(base).first()?;
    (product(red) == product(head)).then(|| {
        let message = format!(
            "only tests, prose or comments have changed since `{}` failed, so it failed for some other reason than \
             the missing feature; make it call the feature, and implement that",
            test.name()
        );
        Finding::flag(Gate::StubPassability, message).at(&test.file.path, test.line())
    })
}

/// Each file that is neither test nor prose, with its production code or else its digest.
fn product(files: &Files) -> Vec<(&str, Vec<&str>, u64)> {
    let counts = |file: &&File| {
        !file.is_test && !paths::is_prose(&file.path) && !text!(r"(?i)^(docs?/|change).*\.(md|rst)$").is_in(&file.path)
    };
    let files = files.iter().filter(counts);
    files
        .map(|file| {
            let (code, mut from, mut parts) = (file.tree.code(), 0, Vec::new());
            for region in &file.outline.test_regions {
                parts.extend(code.get(from..region.start));
                from = region.end;
            }
            parts.extend(code.get(from..));
            parts.retain(|it| !it.is_empty());
            (file.path.as_str(), parts, if file.language.is_some() { 0 } else { file.digest })
        })
        .collect()
}
