//! `devrag run`.

use clap::Args;
use devrag_proto::methods::{RunStart, RunStatus};
use devrag_proto::{ErrorKind, Exit, Result, RunEnd};

use crate::interrupt::Interrupt;
use crate::outcome::{Format, Outcome};
use crate::page::Page;
use crate::session::Session;
use crate::terminal::{LiveArea, Stream, print_json};
use crate::view::live::LiveView;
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
        let mut live = LiveArea::open().filter(|_| format == Format::Human && !ndjson);
        let (mut crew, mut link) = (LiveView::default(), session.link.clone());
        let reply = follow::run(&mut session.link, params, &interrupt, &mut |event| {
            // Neither a reader that left nor a terminal that hung up may keep the run from being seen to its end.
            let mut news = Page::default();
            match event {
                None if crew.is_asleep() => return Ok(()),
                Some(event) if ndjson => _ = print_json(event.json),
                Some(event) if format == Format::Human => {
                    let event = event.parse()?;
                    crew.observe(&event);
                    news = progress.report(&event);
                }
                _ => {}
            }
            match &mut live {
                Some(area) => {
                    let page =
                        link.call(&RunStatus {}).map(|summary| crew.page(&summary, |id| progress.title(id).to_owned()));
                    area.draw_below(&news, &page.unwrap_or_default());
                }
                None => _ = Stream::Stderr.show(&news),
            }
            Ok(())
        });
        drop(live);
        let reply = reply?;

        let summary = reply.parse()?;
        let stopped = interrupt.raised() || summary.run.as_ref().is_some_and(|run| run.end == Some(RunEnd::Stopped));
        let exit = if stopped { Exit::Interrupted } else { summary.state.exit() };
        let outcome = if ndjson {
            let mut page = Page::default();
            view::run::summary(&mut page, &summary);
            _ = Stream::Stderr.show(&page);
            Outcome::streamed()
        } else {
            session.present(reply, view::run::concluded)?
        };
        Ok(outcome.exit(exit))
    }
}
