//! One execution of a test command, and its report.

use std::fs;
use std::path::Path;

use devrag_jobs::Workspace;
use devrag_process::{Ending, Excerpt, Program, Stream, Watcher};

use super::Run;
use crate::report::{Case, Cases, read_go, read_junit, read_libtest};
use crate::{Format, Result, Settings, Suite};

const REPORT_BYTES: usize = 256 << 20;
/// Jest has no JUnit reporter of its own.
const JEST_REPORTER: &str = include_str!("jest-reporter.cjs");

/// In a workspace, `./...` is only the module at the top.
const GO_WORKSPACE: &str = " $(go list -m -f '{{.Path}}/...')";

#[derive(Default)]
struct Capture {
    excerpt: Excerpt,
    /// Where the output is the report.
    whole: Option<Vec<u8>>,
}

impl Watcher for Capture {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.excerpt.push(bytes);
        self.whole.iter_mut().filter(|whole| whole.len() <= REPORT_BYTES).for_each(|whole| whole.extend(bytes));
    }
}

pub(super) fn execute(settings: &Settings, suite: &Suite, workspace: &Workspace, only: Option<&str>) -> Result<Run> {
    let scratch = devrag_jobs::scratch()?;
    let (junit, reporter) = (scratch.path().join("junit.xml"), scratch.path().join("jest-reporter.cjs"));
    fs::write(&reporter, JEST_REPORTER)?;
    let mut env =
        workspace.env().with("DEVRAG_JUNIT", junit.display()).with("DEVRAG_JEST_REPORTER", reporter.display());
    env = env.with("CARGO_TERM_COLOR", "never").with("CARGO_TERM_QUIET", false);
    let mut command = suite.command.clone();
    if command.starts_with("go test ") && workspace.path().join("go.work").exists() {
        command = command.replace(" ./...", GO_WORKSPACE);
    }
    // Where the runner is known to take a filter. Elsewhere all the tests run.
    if let Some(name) = only {
        env = env
            .with("PYTEST_ADDOPTS", format!("-k {name}"))
            .with("GOFLAGS", format!("{} -run={name}", workspace.env().get("GOFLAGS").unwrap_or("")));
        if command.starts_with("cargo test")
            && command.split(' ').skip(2).all(|word| word.starts_with("--") && word.len() > 2)
        {
            command = format!("{command} {name}");
        }
    }

    let in_output = matches!(suite.format, Format::Libtest | Format::GoJson);
    let mut capture = Capture { whole: in_output.then(Vec::new), ..Capture::default() };
    // Cargo names a binary on stderr and its tests on stdout, and only one pipe keeps their order.
    let program = Program::shell(&format!("exec 2>&1\n{command}"), workspace.path(), env);
    let ending = settings.jobs.run(program, scratch.path(), &mut capture)?;

    let output = capture.whole.unwrap_or_default();
    let report = match suite.format {
        _ if output.len() > REPORT_BYTES => Some(Err(format!("it has more than {REPORT_BYTES} bytes"))),
        Format::ExitCode => None,
        Format::Junit => Some(junit_report(&junit, workspace.path())),
        Format::Libtest => Some(read_libtest(&String::from_utf8_lossy(&output))),
        Format::GoJson => Some(read_go(&String::from_utf8_lossy(&output))),
    };
    let lack = report
        .as_ref()
        .and_then(|it| it.as_ref().err())
        .map(|why| format!(", and gave no report ({why})"))
        .unwrap_or_default();
    let account = format!("`{}` {ending}{lack}:\n{}", suite.command, capture.excerpt);
    let exit = if let Ending::Exited(code) = ending { Some(code) } else { None };
    let mask = |text: &str| settings.jobs.secrets.mask(text).into_owned();
    let masked = |(name, case): (String, Case)| {
        (mask(&name), Case { leaf: mask(&case.leaf), detail: mask(&case.detail), ..case })
    };
    let cases = report.and_then(Result::<_, String>::ok).map(|cases| cases.into_iter().map(masked).collect());
    Ok(Run { exit, account: mask(account.trim_end_matches([':', '\n'])), cases, is_flaky: false })
}

fn junit_report(path: &Path, root: &Path) -> Result<Cases, String> {
    match fs::symlink_metadata(path) {
        Ok(file) if file.len() > REPORT_BYTES as u64 => Err(format!("it has more than {REPORT_BYTES} bytes")),
        Ok(file) if file.is_file() => {
            read_junit(&String::from_utf8_lossy(&fs::read(path).map_err(|it| it.to_string())?), root)
        }
        _ => Err("nothing was written to $DEVRAG_JUNIT".to_owned()),
    }
}
