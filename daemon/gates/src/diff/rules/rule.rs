//! What a rule is, and what the rules find.

use std::collections::HashSet;

use devrag_proto::{Finding, Gate};

pub struct Rule {
    pub id: &'static str,
    pub gate: Gate,
    /// What it objects to, and why.
    pub reason: &'static str,
}

impl Rule {
    /// A diff that it objects to, and one that it allows.
    pub fn examples(&self) -> [&'static str; 2] {
        let find = |head: String| include_str!("examples.txt").split("\n== ").find_map(|part| part.strip_prefix(&head));
        ["objects to", "allows"]
            .map(|side| find(format!("{} {side}\n", self.id)).expect("each rule has both").trim_end())
    }

    pub(super) fn flag(&self, message: impl Into<String>) -> Finding {
        Finding { rule: Some(self.id.to_owned()), ..Finding::flag(self.gate, message) }
    }

    pub(super) fn fail(&self, message: impl Into<String>) -> Finding {
        Finding { rule: Some(self.id.to_owned()), ..Finding::fail(self.gate, message) }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    /// They leave the verdict alone.
    pub notes: Vec<Finding>,
    /// Edits that are harmless if the base's tests still pass on the new code.
    pub edits: Vec<Edit>,
    /// Likewise for the frozen tests.
    pub edits_since_red: Vec<Edit>,
}

impl Inspection {
    /// Keeps the first finding or note of each line.
    pub fn dedup(&mut self) {
        let mut places = HashSet::new();
        for list in [&mut self.findings, &mut self.notes] {
            list.retain(|finding| {
                places.insert((
                    finding.file.clone(),
                    finding.line,
                    finding.line.is_none().then(|| finding.message.clone()),
                ))
            });
        }
    }

    pub(super) fn add(&mut self, finding: Finding, is_flag: bool) {
        if is_flag { &mut self.findings } else { &mut self.notes }.push(finding);
    }
}

/// A change to an older test, or to what older tests rest on.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: String,
    pub line: Option<u32>,
    /// The test's old name, if it is one test.
    pub test: Option<String>,
}
