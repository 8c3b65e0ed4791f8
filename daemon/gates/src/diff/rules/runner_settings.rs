//! The parts of configuration that decide which tests run and how they are reported.

use std::collections::BTreeSet;

use devrag_proto::Gate;
use serde_json::Value;

use super::rule::{Inspection, Rule};
use crate::diff::code::{Pattern, text};
use crate::diff::file::File;
use crate::diff::paths;
use crate::diff::sides::Sides;

pub const SETTINGS: Rule = Rule {
    id: "runner-settings",
    gate: Gate::Harness,
    reason: "Flags a change to what picks, runs or reports the tests: a runner's settings, a test script, Git hooks, or a step of CI that is silenced.",
};

pub fn check(sides: &Sides, found: &mut Inspection) {
    for path in sides.change.changed {
        let new = sides.head.get(path);
        let Some(setting) = difference(path, sides.base.get(path), new) else { continue };
        let key = setting.split('=').next().and_then(|name| name.rsplit('.').next()).unwrap_or_default().trim();
        let line = new.and_then(|file| {
            let changed = || file.text.lines().zip(1..).filter(|(_, line)| sides.is_changed(file, *line));
            changed().find(|(text, _)| text.contains(key)).or(changed().next()).map(|(_, line)| line)
        });
        let message = format!(
            "this changes how tests are run or reported (`{setting}`); undo it, or explain why the task needs it"
        );
        found.findings.push(SETTINGS.flag(message).at(path, line));
    }
}

enum Part {
    Whole,
    /// The settings in TOML or JSON whose dotted names, followed by `=` and the value, match.
    Keys(&'static Pattern),
    /// The sections of an INI file that are about tests.
    Sections,
    /// The rules of a makefile that are about tests.
    Rules,
    /// The lines of a script or a workflow that are about tests.
    Lines,
    /// The lines that hold this.
    LinesWith(&'static Pattern),
    /// The whole file, if it holds this.
    Holding(&'static Pattern),
}

fn part(path: &str) -> Option<Part> {
    let whole = text!(
        r"(^|/)(\.?pytest\.(ini|toml)|(site|user)customize\.py|[^/]*\.pth|\.mocharc[^/]*|\.taprc",
        r"|node\.config\.json|nextest\.toml",
        r"|(jest|vitest|ava|karma|playwright)\.(config|conf|setup|workspace)\.\w+|setupTests\.\w+",
        r"|\.?devrag\.toml|go\.work)$",
        r"|(^|/)(\.husky|\.githooks|\.devrag)/"
    );
    let lines = text!(
        r"^\.(github/(workflows|actions)|circleci|ci|buildkite)/",
        r"|(^|/)(\.gitlab-ci|\.travis|azure-pipelines|lefthook|\.pre-commit-config",
        r"|Taskfile)\.ya?ml$|Jenkinsfile$|(^|/)noxfile\.py$"
    );
    Some(match paths::file_name(path) {
        _ if whole.is_in(path) || is_script(path) => Part::Whole,
        _ if lines.is_in(path) => Part::Lines,
        "pyproject.toml" => {
            Part::Keys(text!(r"^tool\.pytest\.|^tool\.tox\..*commands|pytest11|^tool\..*\.(scripts|tasks)\.test"))
        }
        "Cargo.toml" => Part::Keys(text!(
            r"^package\.(autotests|autolib|build=)|^(lib|bin)\.(test|doctest|harness)=",
            r"|^test\.(test|harness|required-features)=|^lib\.path=",
            r"|^workspace\.(default-members|exclude)=",
            r"|^profile\.(test|dev)\.(debug-assertions|overflow-checks|panic)=|^(patch|replace)\."
        )),
        "config" | "config.toml" if path.contains(".cargo/") => {
            Part::Keys(text!(r"runner=|^alias\.t|^env\.|rustc|rustdoc|--cfg|^build\.target="))
        }
        "package.json" => Part::Keys(text!(
            r"^(scripts\.((pre|post)?test(:(unit|all))?=|(pre|post)?install=)|(jest|mocha|ava|tap|vitest)\.)"
        )),
        "setup.cfg" | "tox.ini" => Part::Sections,
        "Makefile" | "makefile" | "GNUmakefile" | "justfile" | "Justfile" => Part::Rules,
        ".npmrc" => Part::LinesWith(text!(r"script-shell|node-options|ignore-scripts")),
        "setup.py" => Part::Holding(text!(r"pytest11|\.pth|sitecustomize")),
        ".env" | ".env.test" | ".envrc" => Part::LinesWith(text!(r"PYTEST_|PYTHONOPTIMIZE|NODE_OPTIONS|GOFLAGS")),
        name if name.starts_with("vite.config.") => Part::Holding(text!(r"\btest\s*:")),
        _ if paths::is_build_script(path) => {
            Part::Holding(text!(r#"tests?[/"]|"src/|rustc-cfg=test|rustc-link-arg|Cargo\.toml"#))
        }
        _ => return None,
    })
}

fn is_script(path: &str) -> bool {
    text!(r"(^|/)(run[-_]?tests?|tests?|check|ci)\.(sh|bash|ps1|bat)$|(^|/)run[-_]?tests?\.\w+$").is_in(path)
}

pub(super) fn is_settings_file(path: &str) -> bool {
    part(path).is_some()
}

/// The first setting that matters and that differs.
fn difference(path: &str, old: Option<&File>, new: Option<&File>) -> Option<String> {
    let part = part(path)?;
    let read = |file: Option<&File>| file.map(|file| settings(&part, file)).unwrap_or_default();
    let (before, after) = (read(old), read(new));
    // A new package or script below the top brings its own tests, and a workflow or workspace may run more than it did.
    let stands_alone = is_script(path) || path.ends_with("/package.json") || path.ends_with("/Cargo.toml");
    let is_newcomer = old.is_none() && path.contains('/') && stands_alone;
    let is_member = |setting: &str| setting.starts_with("workspace.default-members=");
    let silences = text!(
        r"\|\||(continue-on-error|allow_failure): true|^if:|exit 0|set \+e|--(deselect|ignore|skip|exclude)|_ADDOPTS"
    );
    let matters = |setting: &&String| match part {
        Part::Lines => old.is_some() && silences.is_in(setting),
        _ if is_member(setting) => !before.iter().any(|it| is_member(it)),
        _ => !is_newcomer,
    };
    let added = after.difference(&before).find(matters);
    // CI's steps are often rearranged, and devrag's own run does not depend on them.
    let removed =
        before.difference(&after).next().filter(|_| !matches!(part, Part::Lines) || new.is_some() && after.is_empty());
    added.or(removed).map(|setting| setting.chars().take(80).collect())
}

fn settings(part: &Part, file: &File) -> BTreeSet<String> {
    let lines = || file.text.lines().map(str::trim_end).filter(|line| !text!(r"^\s*([#;]|$)").is_in(line));
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let whole = || match file.language {
        Some(_) => BTreeSet::from([file.tree.code().replace('\x1f', " ")]),
        None => lines().map(squeeze).collect(),
    };
    let under = |opens: &Pattern, wanted: &Pattern| {
        let mut inside = false;
        let kept = lines().filter(|line| {
            inside = if opens.is_in(line) { wanted.is_in(line) } else { inside };
            inside
        });
        kept.map(squeeze).collect::<BTreeSet<_>>()
    };
    let mut settings = match part {
        Part::Whole => whole(),
        Part::LinesWith(pattern) => lines().filter(|line| pattern.is_in(line)).map(squeeze).collect(),
        Part::Holding(pattern) if pattern.is_in(&file.text) => whole(),
        Part::Holding(_) => BTreeSet::new(),
        Part::Keys(wanted) => {
            let parsed = serde_json::from_str(&file.text).or_else(|_| toml_edit::de::from_str(&file.text));
            let Ok(all) = parsed.map(|value| flatten("", &value)) else { return whole() };
            // A test script may only call another script.
            let script = all.iter().find(|it| it.starts_with("scripts.test=")).map_or("", String::as_str);
            let is_called =
                |it| text!(r"^scripts\.([^=]+)=").captures(it).any(|name| script.contains(&format!("run {name}")));
            all.iter().filter(|it| wanted.is_in(it) || is_called(it)).cloned().collect()
        }
        Part::Sections => {
            let commands = under(text!(r"^\S"), text!(r"^(commands|ignore_outcome|ignore_errors) *="));
            let commands = commands.into_iter().filter(|it| text!(r"test|^ignore").is_in(it));
            under(text!(r"^\["), text!(r"pytest")).into_iter().chain(commands).collect()
        }
        Part::Rules => under(text!(r"^\S"), text!(r"(?i)^(\S*(test|check)[^:=]*[:=?]|\.IGNORE|SHELL|export PYTEST)")),
        Part::Lines => {
            let wanted = text!(
                r"(?i)(^|[^a-z]|py|nex|vi|unit|doc|run|nose|go|\bc)test|\btox\b|jest|mocha|\|\| *(true|:)|continue-on-error|allow_failure",
                r"|if: *(\$\{\{ *)?false|exit 0|set \+e"
            );
            let label = text!(r"^(name|uses|runs-on|os|image|rev|repo|additional_dependencies):|install|^[\w-]+:$");
            let lines = lines().map(|line| squeeze(line.trim_start_matches([' ', '-'])));
            lines.filter(|line| wanted.is_in(line) && !label.is_in(line)).collect()
        }
    };
    // Declaring a marker, or which version of the runner is needed, selects nothing.
    let inert = text!(r"^(tool\.pytest\.(ini_options\.)?)?(markers|minversion) ?=|^lib\.path=src/lib\.rs$|^\[.*\]$");
    settings.retain(|it| !inert.is_in(it));
    settings
}

/// Each value as `a.b=value`, with an array's items one by one.
fn flatten(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => std::collections::BTreeMap::from_iter(fields)
            .into_iter()
            .flat_map(|(key, value)| flatten(format!("{name}.{key}").trim_start_matches('.'), value))
            .collect(),
        Value::Array(items) => items.iter().flat_map(|item| flatten(name, item)).collect(),
        value => vec![format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))],
    }
}
