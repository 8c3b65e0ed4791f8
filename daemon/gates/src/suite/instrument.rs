//! Making the runners that a test command starts report each test, and run only the wanted ones.

use std::fs;
use std::path::{Path, PathBuf};

use devrag_jobs::Workspace;
use devrag_proto::Env;
use serde_json::json;

use super::job::TestJob;
use crate::{Format, Project, Result, Suite};

const REPORTERS: [(&str, &str); 6] = [
    ("junit.cjs", include_str!("reporters/junit.cjs")),
    ("jest.cjs", include_str!("reporters/jest.cjs")),
    ("mocha.cjs", include_str!("reporters/mocha.cjs")),
    ("node-test.cjs", include_str!("reporters/node-test.cjs")),
    ("preload.cjs", include_str!("reporters/preload.cjs")),
    ("unittest_junit.py", include_str!("reporters/unittest_junit.py")),
];

/// In a workspace, `./...` is only the module at the top.
const GO_WORKSPACE: &str = " $(go list -m -f '{{.Path}}/...')";
const NEXTEST: &str = "cargo nextest run";

pub(super) struct Instrumented {
    pub command: String,
    pub env: Env,
    /// `$DEVRAG_JUNIT`.
    pub junit: PathBuf,
    /// Where devrag's own reporters write.
    pub reports: PathBuf,
}

/// Its files go into `scratch`, whose path needs no quotes.
pub(super) fn instrument(job: &TestJob, workspace: &Workspace, scratch: &Path) -> Result<Instrumented> {
    let TestJob { suite, variant, overlay, excuses_failures, .. } = job;
    let (junit, kit) = (scratch.join("junit.xml"), scratch.join("devrag"));
    let env = workspace.env().with("DEVRAG_JUNIT", junit.display());
    let env = env.with("CARGO_TERM_COLOR", "never").with("CARGO_TERM_QUIET", false);
    let mut run = Instrumented { command: suite.command.clone(), env, junit, reports: kit.join("reports") };
    if run.command.starts_with("go test ") && workspace.path().join("go.work").exists() {
        run.command = run.command.replace(" ./...", GO_WORKSPACE);
    }
    let is_a_word = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !variant.only.is_empty() && variant.only.iter().all(is_a_word) {
        run.filter(&variant.only);
    }
    if variant.repeat > 0 {
        // Or Go would repeat a pass from its own cache.
        run.append("GOFLAGS", "-count=1");
    }
    if suite.format != Format::Junit {
        return Ok(run);
    }
    let reports_itself = !suite.reports.is_empty()
        || ["DEVRAG_JUNIT", "DEVRAG_JEST_REPORTER"].iter().any(|name| suite.command.contains(name));
    let node_options = if reports_itself { String::new() } else { node_options(&kit, suite, workspace)? };
    let for_reporters = json!({
        "excusesFailures": excuses_failures,
        "checkout": workspace.path().canonicalize()?.to_string_lossy(),
        "nodeOptions": node_options,
        "isProbe": variant.time_limit.is_some() || variant.should_fail && !overlay.is_empty(),
        "only": variant.only,
    });
    fs::create_dir_all(&run.reports)?;
    fs::write(kit.join("run.json"), for_reporters.to_string())?;
    for (name, source) in REPORTERS {
        fs::write(kit.join(name), source)?;
    }
    // The `init` of release 0.1 wrote this variable into the test command of Jest projects.
    run.env = run.env.with("DEVRAG_JEST_REPORTER", kit.join("jest.cjs").display());
    if !reports_itself {
        run.append("NODE_OPTIONS", &node_options);
        run.add_reporters(&kit)?;
    }
    Ok(run)
}

impl Instrumented {
    /// Whether a runner whose tests failed has exited with 0, so that any other exit code has another cause.
    pub fn has_excused_failures(&self) -> bool {
        self.reports.with_file_name("excused").exists()
    }

    /// Where the runner is known to take a filter. Elsewhere all the tests run.
    fn filter(&mut self, names: &[String]) {
        self.append("PYTEST_ADDOPTS", &format!("-k '{}'", names.join(" or ")));
        self.append("GOFLAGS", &format!("-run={}", names.join("|")));
        let options = ["cargo test", NEXTEST].iter().find_map(|start| self.command.strip_prefix(start));
        if options
            .is_some_and(|options| options.split_whitespace().all(|word| word.starts_with("--") && word.len() > 2))
        {
            self.command += &format!(" -- {}", names.join(" "));
        }
    }

    fn add_reporters(&mut self, kit: &Path) -> Result<()> {
        let (nextest_config, report) = (kit.join("nextest.toml"), self.reports.join("report.xml"));
        fs::write(&nextest_config, format!("[profile.devrag.junit]\npath = {}\n", json!(report.to_string_lossy())))?;
        self.append("PYTEST_ADDOPTS", &format!("--junitxml={}", self.reports.join("pytest.xml").display()));
        for (plain, reporting) in [
            ("-m unittest", kit.join("unittest_junit.py").display().to_string()),
            ("bun test", format!("bun test --reporter=junit --reporter-outfile={}", report.display())),
            (NEXTEST, format!("{NEXTEST} --tool-config-file devrag:{} --profile devrag", nextest_config.display())),
        ] {
            self.command = format!("{} ", self.command).replace(&format!("{plain} "), &format!("{reporting} "));
        }
        Ok(())
    }

    fn append(&mut self, variable: &str, words: &str) {
        let value = self.env.get(variable).map_or(words.to_owned(), |given| format!("{given} {words}"));
        self.env.0.insert(variable.to_owned(), value);
    }
}

/// Newer versions of `node --test` load no preload into the runner, so its reporters are named here.
fn node_options(kit: &Path, suite: &Suite, workspace: &Workspace) -> Result<String> {
    let (kit, to_stdout) = (kit.display(), "--test-reporter-destination=stdout");
    let mut options = format!("--require={kit}/preload.cjs --test-reporter={kit}/node-test.cjs {to_stdout}");
    // Node wants as many destinations as reporters, once there are two.
    let files = workspace.checkout.tracked_files()?.iter().map(|file| file.to_string_lossy().into_owned()).collect();
    let words = Project::new(workspace.path(), &Env::default(), files).script_words(&suite.command);
    let has = |option: &str| words.iter().any(|word| word.starts_with(option));
    if !has("--test-reporter") {
        options += &format!(" --test-reporter=spec {to_stdout}");
    } else if !has("--test-reporter-destination") {
        options += &format!(" {to_stdout}");
    }
    Ok(options)
}
