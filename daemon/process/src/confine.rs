//! Limiting where a process may write, with Linux's Landlock. Reading and the network stay open.

use std::io;
use std::path::PathBuf;

use landlock::{ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

/// The first to cover truncation (Linux 6.2).
const WANTED: ABI = ABI::V3;
/// Before this (Linux 5.19), a confined process could not move a file between folders, and builds would fail.
const NEEDED: ABI = ABI::V2;

pub fn can_confine() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::from_write(NEEDED)).and_then(Ruleset::create).is_ok()
}

/// Binds this thread, and all that it starts from now on.
pub(crate) fn allow_writes_only_to(paths: &[PathBuf]) -> io::Result<()> {
    let writes = AccessFs::from_write(WANTED);
    let ruleset = Ruleset::default().handle_access(writes).and_then(Ruleset::create);
    let confined =
        ruleset.and_then(|it| it.add_rules(path_beneath_rules(paths, writes))).and_then(|it| it.restrict_self());
    confined.map(drop).map_err(io::Error::other)
}
