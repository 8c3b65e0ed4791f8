//! Every rule about runs and the merge queue, as one pure function: [`next`].
//!
//! The log says what has happened. The [`Agenda`] says what is under way, and lives in memory alone: a new daemon
//! starts with an empty one, and the same rules then settle whatever the log shows as unfinished.
//!
//! Start reading at `step`. A task goes through `starts` (claim), `attempts` (agent, save, gates, submit), `reviews`
//! (approval), `queue` (build and test) and `landing`. What follows a planner is in `documents`, and when to
//! look at the remote in `remote`.

mod attempts;
mod budgets;
mod builder;
mod documents;
mod job;
mod landing;
mod memory;
mod moves;
mod queue;
mod remote;
mod reviews;
mod run;
mod speculation;
mod starts;
mod step;
mod trouble;

pub use self::attempts::NOTHING_TO_CHANGE;
pub use self::job::{
    AgentEnd, Candidate, Departure, Effect, Input, Job, JobId, Outcome, Owner, Purpose, RedBase, Settlement, Sponsor,
    Trouble,
};
pub use self::memory::Agenda;
pub use self::step::{Step, next};
