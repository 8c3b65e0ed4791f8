//! Finding lines, or files by name.

use globset::Glob;
use ignore::WalkBuilder;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::checkout::{Checkout, Tool};
use super::files::content;
use crate::conversation::{Standing, ToolResult};

const LINE_CHARS: usize = 300;

/// Find lines in the files that Git does not ignore
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A regular expression; start it with (?i) to ignore case. If empty, the files are listed.
    pattern: String,
    /// A folder or a file to search, in place of the whole checkout
    path: Option<String>,
    /// Only the files that match this, such as *.rs
    glob: Option<String>,
}

impl Tool for Search {
    const NAME: &'static str = "search";

    fn run(self, checkout: &Checkout) -> Result<ToolResult, String> {
        let pattern = Regex::new(&self.pattern).map_err(|error| error.to_string())?;
        let glob = self.glob.as_deref().filter(|glob| !glob.is_empty()).unwrap_or("*");
        let glob = Glob::new(&format!("**/{}", glob.trim_start_matches("./")));
        let glob = glob.map_err(|error| error.to_string())?.compile_matcher();
        let start = checkout.resolve(self.path.as_deref().unwrap_or("."))?;
        if !start.exists() {
            return Err(format!("there is no {}", self.path.unwrap_or_default()));
        }
        let mut walk = WalkBuilder::new(start);
        walk.hidden(false).ignore(false).sort_by_file_name(Ord::cmp).filter_entry(|entry| entry.file_name() != ".git");

        let mut output = String::new();
        // It follows no link.
        for entry in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
            let name = entry.path().strip_prefix(&checkout.session.checkout).unwrap_or(entry.path());
            if !glob.is_match(name) {
                continue;
            }
            if self.pattern.is_empty() {
                output += &format!("{}\n", name.display());
            } else if let Ok(bytes) = content(entry.path()) {
                for (number, line) in (1..).zip(String::from_utf8_lossy(&bytes).lines()) {
                    if output.len() < checkout.output_bytes && pattern.is_match(line) {
                        output += &format!("{}:{number}:{line:.LINE_CHARS$}\n", name.display());
                    }
                }
            }
            if output.len() >= checkout.output_bytes {
                output += "(There may be more. Search more narrowly.)\n";
                break;
            }
        }
        Ok(ToolResult::new(Standing::Done, if output.is_empty() { "No match".to_owned() } else { output }))
    }
}
