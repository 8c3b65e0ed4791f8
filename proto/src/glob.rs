//! What a glob of files means, in a task's scope and in `check.NAME.paths`.

/// The patterns that `glob` stands for, from the top of the repository: its own, and then any for what lies below it.
///
/// `*` stays within one folder, `**` does not, and a folder's name matches all below it. As in `.gitignore`, a
/// wildcard with no slash, such as `*.py`, matches at any depth.
pub fn path_patterns(glob: &str) -> Vec<String> {
    let path = glob.trim_start_matches("./").trim_matches('/');
    let own = match path {
        "" | "." | "**" => return vec!["**".to_owned()],
        _ if path.contains('*') && !glob.contains('/') => format!("**/{path}"),
        _ => path.to_owned(),
    };
    // Only a plain path also means a folder: `src/*` must not reach into `src/a/`.
    if path.contains('*') && !glob.ends_with('/') { vec![own] } else { vec![own.clone(), format!("{own}/**")] }
}
