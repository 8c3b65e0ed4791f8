//! Commands that take several ids. Each task is one call, made in the order given.

use std::collections::HashSet;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use devrag_proto::methods::TaskShow;
use devrag_proto::{Error, Method, Result, TaskId};
use serde_json::{Value, json};

use crate::outcome::{Format, Outcome};
use crate::page::Page;
use crate::session::Session;
use crate::terminal::Stream;

/// The arguments of `P`, with `T-1 T-2` or `T-1,T-2` in the place of its id.
#[derive(Debug)]
pub struct Several<P> {
    pub ids: Vec<TaskId>,
    pub params: P,
}

impl<P: Args> Args for Several<P> {
    fn augment_args(command: Command) -> Command {
        let command = P::augment_args(command);
        // Only a last argument that must be given can be told from one more id.
        let takes_words = command.get_positionals().all(|argument| argument.is_required_set());
        command.mut_args(|argument| match argument.get_id().as_str() {
            "id" if takes_words => argument.num_args(1..).value_delimiter(',').help("One or more, such as T-1"),
            "id" => argument.value_delimiter(',').help("One or more with commas between them, such as T-1,T-2"),
            _ => argument,
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<P: FromArgMatches> FromArgMatches for Several<P> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut seen = HashSet::new();
        let ids =
            matches.get_many::<TaskId>("id").into_iter().flatten().copied().filter(|id| seen.insert(*id)).collect();
        Ok(Self { ids, params: P::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl<M: Method> Several<M> {
    /// It stops at the first that is refused, and says which were done.
    pub fn ask(self, session: &mut Session, view: impl Fn(&mut Page, &M::Reply)) -> Result<Outcome> {
        let Self { ids, params } = self;
        if ids.len() == 1 {
            return session.ask(&params, view);
        }
        let key = session.link.caller_mut().key.take();
        // So that a slip in one id changes none.
        ids.iter().try_for_each(|id| session.link.call_raw(&TaskShow { id: *id }).map(drop))?;
        let (mut params, mut tasks, mut replies) = (json!(params), Vec::new(), Vec::new());
        for (done, id) in ids.iter().enumerate() {
            params["id"] = json!(id);
            session.link.caller_mut().key = key.as_ref().map(|key| format!("{key}/{id}"));
            let own: M = serde_json::from_value(params.clone()).map_err(|error| Error::from_serde(&error))?;
            let mut reply = session.link.call_raw(&own).map_err(|mut error| {
                if let Some(changed) = crate::view::listed(&ids[..done]) {
                    error.message += &format!("\nDone for {changed}, but not for {id} or any after it.");
                }
                error
            })?;
            // At once: it may tell of a conflict, and the next may be refused.
            if session.format == Format::Human {
                let mut page = Page::default();
                view(&mut page, &reply.parse()?);
                _ = Stream::Stdout.show(&page)?;
            }
            tasks.push(reply.json.as_object_mut().and_then(|reply| reply.remove("task")).unwrap_or_default());
            replies.push(reply.json);
        }
        Ok(match session.format {
            Format::Json => Value::from_iter([("tasks", tasks), ("replies", replies)]).into(),
            Format::Human => Outcome::streamed(),
        })
    }
}
