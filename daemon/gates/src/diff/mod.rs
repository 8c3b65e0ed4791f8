//! Reading a change. Pure: no Git, processes or I/O.
//!
//! `tree` reduces a file to tokens without layout, `language` finds the tests and assertions in it, and `rules`
//! compares those across the change.

pub(crate) mod assertions;
#[cfg(any(test, fuzzing))]
pub(crate) mod cases;
pub(crate) mod code;
pub(crate) mod compare;
pub(crate) mod file;
mod files;
mod language;
pub(crate) mod paths;
mod rules;
mod sides;
mod steps;
mod test_case;
#[cfg(test)]
mod tests;
pub(crate) mod tree;

pub(crate) use self::files::{Files, Snapshot};
pub use self::paths::{is_source_file, is_test_file};
pub(crate) use self::rules::{Edit, Inspection, has_new_examples, inspect};
pub use self::rules::{RULES, Rule};
pub(crate) use self::sides::{Change, Sides};
pub use self::test_case::{TestCase, tests_in};
pub(crate) use self::test_case::{describe, plant_failing_test};
