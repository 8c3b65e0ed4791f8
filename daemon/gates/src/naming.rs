//! Giving findings the names by which they are accepted, and the digests by which they are known again.

use std::collections::BTreeMap;

use devrag_proto::{Finding, Severity};
use sha2::{Digest, Sha256};

use crate::diff::Sides;

/// More of one gate's failures than this are summed up in one. Flags never are, because each must be accepted.
const FAILURES_PER_GATE: usize = 20;

/// Of what a flag says, and of the function, line or file that it is about. It does not depend on where those are.
pub(crate) fn digest(finding: &Finding, sides: &Sides) -> Option<String> {
    let path = finding.file.as_ref().filter(|_| finding.severity == Severity::Flag)?;
    let file = sides.head.get(path).or(sides.base.get(path))?;
    let subject = match finding.line {
        None => file.digest.to_string(),
        Some(line) => {
            let tests = file.tests().map(|test| test.node());
            let holder = tests.chain(file.functions()).find(|node| node.lines().contains(&line));
            // A function's code leaves out comments, and a suppression is one.
            let text = file.text.lines().nth(line as usize - 1).unwrap_or_default().trim();
            [text, holder.map_or("", |node| node.code())].concat()
        }
    };
    Some(format!("{:x}", Sha256::digest([path.as_str(), &finding.message, &subject].join("\0")))[..16].to_owned())
}

/// Failures first, each with a name of its own.
pub(crate) fn name(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.severity != Severity::Fail);
    let (mut named, mut numbers, mut left_out) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for mut finding in findings {
        let number = numbers.entry(finding.gate).or_insert(0);
        if finding.severity == Severity::Fail && *number == FAILURES_PER_GATE {
            *left_out.entry(finding.gate).or_insert(0) += 1;
            continue;
        }
        *number += 1;
        finding.name = format!("{}-{number}", finding.gate);
        named.push(finding);
    }
    for (gate, count) in left_out {
        if let Some(last) = named.iter_mut().rfind(|finding| finding.gate == gate && finding.severity == Severity::Fail)
        {
            last.message += &format!("\n(and {count} more failures of this gate)");
        }
    }
    named
}
