//! `devrag plan`.

use std::path::PathBuf;

use clap::Args;
use devrag_proto::methods::{PlanGoal, RunStatus, TaskReply};
use devrag_proto::{DocumentStanding, Exit, Result, Status};

use super::task::read_body;
use crate::outcome::Outcome;
use crate::page::{Page, dim};
use crate::session::Session;
use crate::terminal::while_waiting;
use crate::view;

#[derive(Debug, Args)]
pub struct PlanArgs {
    #[command(flatten)]
    params: PlanGoal,
    /// Read the goal, or more of it, from a file; `-` is stdin
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
}

impl PlanArgs {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        let Self { mut params, file } = self;
        if let Some(file) = file {
            params.goal = format!("{}\n\n{}", params.goal, read_body(&file)?);
        }
        let mut link = session.link.clone();
        let progress = move || {
            let mut page = Page::default();
            page.clipped_table(link.call(&RunStatus {}).ok()?.active.iter().map(view::run::activity));
            page.line([dim("The planner goes on if you leave; `devrag stop` ends it.")]);
            Some(page)
        };
        let reply = while_waiting(progress, || session.link.call_raw(&params))?;
        let TaskReply { task, .. } = reply.parse()?;
        let has_a_plan = task.document.is_some_and(|plan| plan.standing != DocumentStanding::Outdated);
        let exit = match task.status {
            _ if has_a_plan || params.detach => Exit::Success,
            Status::Blocked => Exit::Blocked,
            _ => Exit::NeedsHuman,
        };
        Ok(session.present(reply, |page, reply| view::document::planned(page, &reply.task))?.exit(exit))
    }
}
