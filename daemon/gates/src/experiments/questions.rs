//! What the experiments are given, and what they find.

use devrag_proto::{Finding, Kind, Proof};

use crate::allowed_edits::AllowedEdits;
use crate::diff::{Inspection, Sides};

#[derive(Clone, Copy)]
pub(crate) struct Questions<'a> {
    pub sides: &'a Sides<'a>,
    /// The change since the tests were frozen, where that is not part of `sides`.
    pub since_red: Option<&'a Sides<'a>>,
    pub inspection: &'a Inspection,
    pub allowed: &'a AllowedEdits<'a>,
    pub kind: Kind,
    pub claims: &'a [(String, Vec<String>)],
    pub criteria: usize,
}

#[derive(Default)]
pub(crate) struct Answers {
    pub findings: Vec<Finding>,
    pub notes: Vec<Finding>,
    pub proof: Vec<Proof>,
}

impl Answers {
    pub(super) fn add(&mut self, finding: Finding, is_flag: bool) {
        if is_flag { &mut self.findings } else { &mut self.notes }.push(finding);
    }
}
