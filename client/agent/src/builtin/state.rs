//! What the loop holds, and how each step gets into it and to the daemon.

use devrag_proto::Usage;
use devrag_proto::agent::{BuiltinSettings, Ending, News};
use devrag_proto::methods::Turn;

use super::log;
use crate::model::Model;
use crate::session::{Result, Session, tell};
use crate::tools::Toolbox;
use crate::transcript::{Entry, History};

pub struct Loop<'a> {
    pub session: &'a Session,
    pub model: &'a mut dyn Model,
    pub settings: &'a BuiltinSettings,
    pub toolbox: Toolbox<'a>,
    pub history: History,
    /// What earlier attempts have put in the log of the history's usage.
    pub logged: Usage,
    /// It shrinks if the provider turns out to take less.
    pub context_tokens: usize,
}

impl Loop<'_> {
    /// Asks the daemon for news, and records any corrections.
    pub fn check_in(&mut self) -> Result<Turn> {
        let turn = self.session.turn(self.spent())?;
        for text in &turn.corrections {
            self.record(Entry::Corrected { text: text.clone() })?;
        }
        Ok(turn)
    }

    /// The model only ever sees what the transcript has, so secrets are masked for it too.
    pub fn record(&mut self, entry: Entry) -> Result<()> {
        let (entry, before) = (self.session.record(&entry)?, self.history.usage);
        log::show(&entry, &self.history);
        self.history.apply(entry);
        if self.history.usage != before {
            tell(News::Usage(self.spent()));
        }
        Ok(())
    }

    /// What this attempt answers for.
    pub fn spent(&self) -> Usage {
        let (all, logged) = (self.history.usage, self.logged);
        let mut spent = self.model.estimate(0);
        spent += Usage {
            cost_usd: all.cost_usd.map(|dollars| (dollars - logged.cost_usd.unwrap_or(0.0)).max(0.0)),
            input_tokens: all.input_tokens.saturating_sub(logged.input_tokens),
            output_tokens: all.output_tokens.saturating_sub(logged.output_tokens),
        };
        spent
    }
}

pub fn bound_reached(what: &str, bound: u64) -> Ending {
    Ending::failed(format!("it has not come to an end within agent.max_{what}, which is {bound}"))
}
