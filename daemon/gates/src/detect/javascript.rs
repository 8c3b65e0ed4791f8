//! JavaScript and TypeScript: the package manager, and where the project's scripts lead.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::project::Project;
use super::toolchain::{ProposedCheck, Toolchain};
use crate::{Format, Suite};

/// Those that `suite/reporters/preload.cjs` makes report each test.
const RUNNERS: [&str; 5] = ["vitest", "jest", "mocha", "_mocha", "--test"];
/// They replay a task's output from their cache, and then no runner runs.
const CACHING: [&str; 4] = ["turbo", "nx", "lerna", "wireit"];
const TEST_SCRIPTS: [&str; 5] = ["test", "test:ci", "test:run", "test:unit", "unit"];
const CHECK_SCRIPTS: [(&str, &[&str]); 3] = [
    ("lint", &["lint", "lint:check"]),
    ("types", &["typecheck", "type-check", "check-types", "check:types", "test:types", "lint:types"]),
    ("format", &["format:check", "format-check", "check-format", "check:format", "fmt:check", "prettier:check"]),
];
const BUILD_FOLDERS: [&str; 4] = ["dist", "lib", "build", "out"];

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Npm,
    Pnpm,
    Yarn1,
    Yarn,
    Bun,
}

impl Manager {
    fn of(project: &Project, package: &Value) -> Self {
        let pinned = package["packageManager"].as_str().unwrap_or_default();
        let is_pinned = |manager: &Self| pinned.split('@').next() == Some(manager.program());
        let locked = |manager: &Self| manager.locks().iter().any(|lock| project.is_committed(lock));
        let all = [Self::Pnpm, Self::Yarn, Self::Bun, Self::Npm];
        // Some projects keep two lock files.
        let found = (all.into_iter().find(is_pinned))
            .or_else(|| all.into_iter().find(|manager| locked(manager) && project.has_program(manager.program())))
            .or_else(|| all.into_iter().find(|manager| project.has_any(manager.locks())))
            .unwrap_or(if project.has("pnpm-workspace.yaml") { Self::Pnpm } else { Self::Npm });
        let is_yarn_1 = pinned.starts_with("yarn@1.") || project.read("yarn.lock").contains("yarn lockfile v1");
        if found == Self::Yarn && is_yarn_1 { Self::Yarn1 } else { found }
    }

    fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn1 | Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }

    fn locks(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["package-lock.json", "npm-shrinkwrap.json"],
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::Yarn1 | Self::Yarn => &["yarn.lock"],
            Self::Bun => &["bun.lock", "bun.lockb"],
        }
    }

    fn install(self, is_locked: bool) -> String {
        let arguments = match (self, is_locked) {
            (Self::Npm, true) => "ci",
            (Self::Npm, false) => "install --no-package-lock",
            (Self::Yarn, true) => "install --immutable",
            (_, true) => "install --frozen-lockfile",
            (_, false) => "install",
        };
        format!("{} {arguments}", self.program())
    }

    fn run(self, script: &str) -> String {
        // `bun test` is Bun's own runner.
        let is_short = script == "test" && self != Self::Bun;
        format!("{} {}{script}", self.program(), if is_short { "" } else { "run " })
    }

    fn test_workspaces(self) -> &'static str {
        match self {
            Self::Npm => "npm test --workspaces --if-present",
            Self::Pnpm => "pnpm --recursive --no-bail run test",
            Self::Yarn1 => "yarn workspaces run test",
            Self::Yarn => "yarn workspaces foreach --all run test",
            Self::Bun => "bun run --filter '*' test",
        }
    }
}

/// The manifests by their folder with its slash: the top one, and in a workspace its members'.
struct Packages(BTreeMap<String, Value>);

impl Packages {
    fn of(project: &Project) -> Self {
        let read = |folder: &str| {
            (folder.to_owned(), project.read(&format!("{folder}package.json")).parse().unwrap_or_default())
        };
        let mut packages = Self(BTreeMap::from([read("")]));
        if project.has("pnpm-workspace.yaml") || !packages.top()["workspaces"].is_null() {
            let folders = project.files().filter_map(|path| path.strip_suffix("package.json"));
            packages.0.extend(folders.filter(|folder| folder.ends_with('/')).map(read));
        }
        packages
    }

    fn top(&self) -> &Value {
        &self.0[""]
    }

    fn script(&self, name: &str) -> Option<&str> {
        self.top()["scripts"][name].as_str()
    }

    /// The words of the scripts with this name, and of all that they name in turn.
    fn words_from<'a>(&'a self, script: &'a str) -> BTreeSet<&'a str> {
        let scripts = self.0.values().filter_map(|package| package["scripts"].as_object()).flatten();
        let (mut words, mut pending) = (BTreeSet::new(), vec![script]);
        while let Some(word) = pending.pop() {
            if !words.insert(word) {
                continue;
            }
            let names = |name: &str| match word.split_once(['*', '/']) {
                Some((start, _)) => !start.is_empty() && name.starts_with(start),
                None => [Some(name), name.strip_prefix("pre"), name.strip_prefix("post")].contains(&Some(word)),
            };
            for text in scripts.clone().filter(|(name, _)| names(name)).filter_map(|(_, text)| text.as_str()) {
                let found = text.split(|c: char| c.is_whitespace() || "&|;\"'()".contains(c));
                pending.extend(found.map(name_in));
            }
        }
        words
    }
}

impl Project<'_> {
    /// The words of `command`, and of the scripts that it leads to.
    pub(crate) fn script_words(&self, command: &str) -> BTreeSet<String> {
        let packages = Packages::of(self);
        command.split_whitespace().flat_map(|word| packages.words_from(word)).map(str::to_owned).collect()
    }
}

/// The script or program that a word of a script stands for. `test:*` and pnpm's `/^test:/` stand for several.
fn name_in(word: &str) -> &str {
    if word.starts_with('-') {
        return word;
    }
    let program = || word.rsplit('/').next().unwrap_or(word).trim_end_matches(".js");
    word.strip_prefix("npm:").or(word.strip_prefix("/^")).unwrap_or_else(program)
}

pub(super) fn detect(project: &Project) -> Option<Toolchain> {
    if !project.has("package.json") {
        return None;
    }
    let packages = Packages::of(project);
    let manager = Manager::of(project, packages.top());
    let is_locked = manager.locks().iter().any(|lock| project.is_committed(lock));
    let has_dependencies = ["dependencies", "devDependencies"].iter().any(|key| !packages.top()[key].is_null());

    let is_usable = |text: &str| {
        !text.contains("no test specified") && !text.split(' ').any(|word| ["--watch", "--watchAll"].contains(&word))
    };
    let script = TEST_SCRIPTS.into_iter().find(|name| packages.script(name).is_some_and(is_usable));
    let words = packages.words_from(script.unwrap_or("test"));
    let mut suite = suite(project, &packages, manager, script, &words);
    if let Some(suite) = suite.as_mut().filter(|_| !words.contains("build") && needs_build(project, &packages)) {
        suite.command = format!("{} && {}", manager.run("build"), suite.command);
    }

    // Also with no dependencies, since a task may add the first.
    let setup = (is_locked || has_dependencies || suite.is_some()).then(|| manager.install(is_locked));

    let mut checks = Vec::new();
    for (name, scripts) in CHECK_SCRIPTS {
        // One that rewrites files passes whatever it is given.
        let only_checks = |script: &&&str| {
            packages.script(script).is_some()
                && !["--fix", "--write"].iter().any(|flag| packages.words_from(script).contains(flag))
        };
        if let Some(script) = scripts.iter().find(only_checks).filter(|script| !words.contains(**script)) {
            checks.push(ProposedCheck::new(name, manager.run(script), None));
        }
    }
    let has_a_types_script = CHECK_SCRIPTS[1].1.iter().any(|script| packages.script(script).is_some());
    if !has_a_types_script
        && !words.contains("tsc")
        && project.has("tsconfig.json")
        && project.has("node_modules/.bin/tsc")
    {
        checks.push(ProposedCheck::new("types", "node_modules/.bin/tsc --noEmit", None));
    }
    Some(Toolchain { name: "javascript", suite, setup, checks })
}

/// `words` are those that `script`, or the members' test scripts, lead to.
fn suite(
    project: &Project,
    packages: &Packages,
    manager: Manager,
    script: Option<&str>,
    words: &BTreeSet<&str>,
) -> Option<Suite> {
    let has_any = |wanted: &[&str]| wanted.iter().any(|word| words.contains(word));
    let format = if has_any(&RUNNERS) && !has_any(&CACHING) { Format::Junit } else { Format::ExitCode };
    let members_have_tests =
        packages.0.iter().any(|(folder, package)| !folder.is_empty() && package["scripts"]["test"].is_string());
    match script.map(|name| (name, packages.script(name).unwrap_or_default())) {
        Some((_, text)) if text.starts_with("bun test") && !text.contains(['&', ';', '|']) => {
            Some(Suite::new(text, Format::Junit))
        }
        // It would wait for changes.
        Some((name, text)) if text.contains("react-scripts test") => {
            Some(Suite::new(format!("CI=true {}", manager.run(name)), format))
        }
        Some((name, _)) => Some(Suite::new(manager.run(name), format)),
        None if members_have_tests => Some(Suite::new(manager.test_workspaces(), format)),
        None if manager == Manager::Bun && project.files().any(crate::diff::is_test_file) => {
            Some(Suite::new("bun test", Format::Junit))
        }
        None => None,
    }
}

/// Whether the user has built what a package's manifest points to, which a clean checkout lacks.
fn needs_build(project: &Project, packages: &Packages) -> bool {
    let is_built = |(folder, package): (&String, &Value)| {
        let entries = ["main", "module", "exports", "bin"].map(|key| package[key].to_string()).concat();
        let mut outputs = BUILD_FOLDERS
            .iter()
            .filter(|name| entries.contains(&format!("{name}/")))
            .map(|name| format!("{folder}{name}"));
        outputs.any(|output| project.has(&output) && !project.is_committed(&output))
    };
    packages.script("build").is_some() && packages.0.iter().any(is_built)
}
