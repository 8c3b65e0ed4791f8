//! A result for each test, read from what a runner reports.

mod case;
mod go;
mod junit;
mod libtest;

pub(crate) use self::case::{Case, Cases, Outcome, numbered, spellings, tail};
pub(crate) use self::go::read as read_go;
pub(crate) use self::junit::read as read_junit;
pub(crate) use self::libtest::read as read_libtest;

pub(crate) const REPORT_BYTES: usize = 256 << 20;
