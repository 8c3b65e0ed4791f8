//! One execution of a test command, and its report.

use std::path::Path;
use std::time::Instant;

use devrag_git::Head;
use devrag_jobs::{JobSettings, Workspace};
use devrag_process::{Ending, Excerpt, Program, Stream, Watcher};

use super::instrument::instrument;
use super::job::TestJob;
use super::junit_files;
use super::run::Run;
use crate::report::{REPORT_BYTES, read_go, read_libtest};
use crate::{Format, Result};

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

impl TestJob {
    pub fn run(&self, jobs: &JobSettings, checkout: &Path, head: &Head) -> Result<Run> {
        let (mut workspace, tree) = (Workspace::at(jobs, checkout, self.slot), jobs.git.tree_of(&self.commit)?);
        workspace.reset(&tree, head)?;
        workspace.set_up(&tree)?;
        workspace.lay_over(&self.overlay)?;
        let run = execute(self, &workspace);
        if !self.overlay.is_empty() {
            // Held-out tests must not lie about.
            workspace.reset(&tree, head)?;
        }
        run
    }
}

fn execute(job: &TestJob, workspace: &Workspace) -> Result<Run> {
    let TestJob { suite, variant, .. } = job;
    let scratch = devrag_jobs::scratch()?;
    let instrumented = instrument(job, workspace, scratch.path())?;
    junit_files::remove_stale(suite, workspace)?;

    let in_output = matches!(suite.format, Format::Libtest | Format::GoJson);
    let mut capture = Capture { whole: in_output.then(Vec::new), ..Capture::default() };
    // Cargo names a binary on stderr and its tests on stdout, and only one pipe keeps their order.
    let program =
        Program::shell(&format!("exec 2>&1\n{}", instrumented.command), workspace.path(), instrumented.env.clone());
    let (mut jobs, start) = (workspace.settings().clone(), Instant::now());
    jobs.timeout = variant.time_limit.unwrap_or(jobs.timeout);
    let (ending, denial) = jobs.run(program, scratch.path(), &mut capture)?;
    let time = start.elapsed();

    let output = capture.whole.unwrap_or_default();
    let report = match suite.format {
        _ if output.len() > REPORT_BYTES => Some(Err(format!("it has more than {REPORT_BYTES} bytes"))),
        Format::ExitCode => None,
        Format::Junit => Some(junit_files::read(suite, workspace, &instrumented)?),
        Format::Libtest => Some(read_libtest(&String::from_utf8_lossy(&output))),
        Format::GoJson => Some(read_go(&String::from_utf8_lossy(&output))),
    };
    let lack = report
        .as_ref()
        .and_then(|it| it.as_ref().err())
        .map(|why| format!(", and gave no report ({why})"))
        .unwrap_or_default();
    let summary = format!("`{}` {ending}{lack}:\n{}", suite.command, capture.excerpt);
    let exit = if let Ending::Exited(code) = ending { Some(code) } else { None };
    let run = Run {
        exit,
        summary: summary.trim_end_matches([':', '\n']).to_owned(),
        cases: report.and_then(Result::<_, String>::ok),
        is_flaky: false,
        time,
        exit_ignores_failures: instrumented.has_excused_failures(),
        denial: denial.map(|denial| denial.to_string()),
    };
    Ok(run.masked(&jobs.secrets))
}
