//! Globs of files, as a task's scope and `check.NAME.paths` give them.

use devrag_proto::path_patterns;
use globset::{GlobBuilder, GlobSet};

/// See [`path_patterns`] for what each means.
#[derive(Clone, Debug, Default)]
pub struct PathGlobs(GlobSet);

#[derive(Debug, thiserror::Error)]
pub enum BadGlob {
    #[error("`{0}` is not a path inside the repository")]
    Outside(String),
    #[error("`{}` is not a valid glob: {}", .0, .1.kind())]
    Malformed(String, globset::Error),
}

impl PathGlobs {
    pub fn new(globs: &[String]) -> Result<Self, BadGlob> {
        let mut set = GlobSet::builder();
        for glob in globs {
            if glob.is_empty() || glob.split('/').any(|part| part == "..") {
                return Err(BadGlob::Outside(glob.clone()));
            }
            for pattern in path_patterns(glob) {
                let built = GlobBuilder::new(&pattern).literal_separator(true).build();
                set.add(built.map_err(|error| BadGlob::Malformed(glob.clone(), error))?);
            }
        }
        set.build().map(Self).map_err(|error| BadGlob::Malformed(globs.join(","), error))
    }

    /// The error names the glob that is malformed.
    pub(crate) fn of_scope(globs: &[String]) -> Result<Self, String> {
        Self::new(globs).map_err(|error| format!("the scope {error}"))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With no globs, any path does.
    pub fn matches(&self, path: &str) -> bool {
        self.0.is_empty() || self.0.is_match(path)
    }
}

/// Names a glob of a task's scope that is malformed.
pub fn check_scope(globs: &[String]) -> Result<(), String> {
    PathGlobs::of_scope(globs).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stays_in_its_folder_unless_it_names_none() {
        for (glob, inside, outside) in [
            ("*.py", "a/b/c.py", "a.pyc"),
            ("./*.py", "c.py", "a/c.py"),
            ("src/*.py", "src/c.py", "src/a/c.py"),
            ("src/**/*.py", "src/a/c.py", "lib/c.py"),
            ("src", "src/a/c.py", "lib/src/c.py"),
        ] {
            let globs = PathGlobs::new(&[glob.to_owned()]).unwrap();
            assert!(globs.matches(inside) && !globs.matches(outside), "{glob}");
        }
    }
}
