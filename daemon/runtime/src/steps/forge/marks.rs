//! The hidden first line by which devrag knows its own comments, and other clones' claims.

use sha2::{Digest, Sha256};

use crate::context::RepoContext;

const START: &str = "<!-- devrag ";
pub(super) const CLAIM: &str = "claim";

pub(super) fn digest(parts: &[&str]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(Sha256::digest(part)));
    format!("{:x}", hash.finalize())[..32].to_owned()
}

/// The name of this clone on the forge. The store's id itself is never shown there.
pub(super) fn clone_name(context: &RepoContext) -> String {
    digest(&[&context.repo.store_id])[..8].to_owned()
}

/// Nobody else can make it, so it counts whichever account has posted it.
pub(super) fn mark(context: &RepoContext, kind: &str, issue: u64, subject: &str) -> String {
    let seal = digest(&[&context.repo.store_id, kind, &issue.to_string(), subject]);
    format!("{START}{kind} {} {seal} -->", clone_name(context))
}

/// The kind of a comment's mark, and the clone that it names. A reply that quotes one has none.
pub(super) fn read(comment: &str) -> Option<(&str, &str)> {
    let mut words = comment.strip_prefix(START)?.split(' ');
    words.next().zip(words.next())
}
