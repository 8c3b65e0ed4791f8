//! The languages that the checks on a diff can read.

mod go;
mod interface;
mod javascript;
mod python;
mod rust;

pub use self::interface::{Claim, Handler, Language, Neighbour, Outline, Source, TestDef};

pub fn of(path: &str) -> Option<&'static dyn Language> {
    match path.rsplit_once('.')?.1 {
        "py" => Some(&python::Python),
        "rs" => Some(&rust::Rust),
        "go" => Some(&go::Go),
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Some(&javascript::JavaScript),
        _ => None,
    }
}
