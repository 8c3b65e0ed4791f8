//! What the log adds up to.
//!
//! The collections are persistent, so a copy costs nothing: the writer works on one while readers hold others,
//! and a change that cannot be stored is simply dropped. Settled tasks may be in a snapshot instead of in memory.

mod apply;
mod forge;
mod graph;
mod index;
mod lessons;
mod neighbourhood;
mod pipeline;
mod query;
mod record;
mod settled;
mod snapshot;
mod substates;
mod whole;

pub use self::apply::BadEvent;
pub use self::index::Facet;
pub(crate) use self::record::FOLLOW_UP;
pub use self::record::{Rank, Record};
pub use self::snapshot::{Snapshot, Tag};
pub use self::substates::{
    AgentState, Delivery, ForgeLinks, Holder, MergeCommit, MovedBy, Published, Queued, RequestStanding, Revert,
    Running, Work,
};
pub use self::whole::{Head, State, Unpushed};
