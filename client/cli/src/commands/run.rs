//! `devrag run`.

use clap::Args;
use devrag_proto::methods::RunStart;
use devrag_proto::{ErrorKind, Exit, Result, RunEnd};

use crate::interrupt::Interrupt;
use crate::outcome::{Format, Outcome};
use crate::page::Page;
use crate::session::Session;
use crate::terminal::{Stream, print_json};
use crate::view::progress::Progress;
use crate::{follow, view};

#[derive(Debug, Args)]
pub struct RunArgs {
    #[command(flatten)]
    params: RunStart,
    /// Print the run's events as lines of JSON; the last is `run_finished`
    #[arg(long, conflicts_with = "detach")]
    ndjson: bool,
}

impl RunArgs {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        let Self { params, ndjson } = self;
        let format = session.format;
        if ndjson && format == Format::Json {
            return Err(ErrorKind::UsageError.because("`--ndjson` and `--json` both want stdout; choose one"));
        }
        if params.detach {
            return session.ask(&params, view::run::detached);
        }

        let interrupt = Interrupt::catch()?;
        let mut progress = Progress::new(session.link.clone());
        let reply = follow::run(&mut session.link, params, &interrupt, &mut |event| {
            // Neither a reader that left nor a terminal that hung up may keep the run from being seen to its end.
            if ndjson {
                _ = print_json(event.json);
            } else if format == Format::Human {
                _ = Stream::Stderr.show(&progress.report(&event.parse()?));
            }
            Ok(())
        })?;

        let summary = reply.parse()?;
        let stopped = interrupt.raised() || summary.run.as_ref().is_some_and(|run| run.end == Some(RunEnd::Stopped));
        let exit = if stopped { Exit::Interrupted } else { summary.state.exit() };
        let outcome = if ndjson {
            let mut page = Page::default();
            view::run::summary(&mut page, &summary);
            _ = Stream::Stderr.show(&page);
            Outcome::streamed()
        } else {
            session.present(reply, |page, summary| progress.conclude(page, summary))?
        };
        Ok(outcome.exit(exit))
    }
}
