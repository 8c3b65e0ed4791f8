//! Every method, declared once. A params struct is the wire format, the schema and the command's flags.

mod config;
mod daemon;
mod exchange;
mod history;
mod memory;
mod repo;
mod report;
mod run;
mod task;
mod workflow;

pub use config::*;
pub use daemon::*;
pub use exchange::*;
pub use history::*;
pub use memory::*;
pub use repo::*;
pub use report::*;
pub use run::*;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use task::*;
pub use workflow::*;

/// The params of a call, less `caller`. An idempotency key is stored with their digest, so a param that is added to a
/// method which writes must not be serialised at its default.
pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    /// Whether it changes nothing, and so may be repeated.
    const READS: bool;
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
}

/// The notifications of a subscription carry this method name, and an `Event` as their `result`.
pub const EVENT_NOTIFICATION: &str = "events.event";
pub const EVENTS_UNSUBSCRIBE: &str = "events.unsubscribe";

macro_rules! methods {
    (@reads read) => { true };
    (@reads write) => { false };
    ($($access:ident $name:literal $params:ident -> $reply:ty;)*) => {$(
        impl Method for $params {
            const NAME: &'static str = $name;
            const READS: bool = methods!(@reads $access);
            type Reply = $reply;
        }
    )*};
}

methods! {
    read  "rpc.discover"       Discover         -> serde_json::Value;
    read  "daemon.status"      DaemonStatus     -> DaemonInfo;
    write "daemon.stop"        DaemonStop       -> Stopping;
    write "init"               Init             -> Initialized;
    read  "doctor"             Doctor           -> Checkup;
    write "gc"                 Gc               -> Collected;

    read  "config.get"         ConfigGet        -> Setting;
    write "config.set"         ConfigSet        -> Setting;
    write "config.unset"       ConfigUnset      -> Setting;
    read  "config.list"        ConfigList       -> Settings;
    read  "slug"               Slugify          -> Slug;

    write "task.create"        TaskCreate       -> TaskReply;
    read  "task.show"          TaskShow         -> TaskDetail;
    read  "task.list"          TaskList         -> TaskPage;
    read  "task.graph"         TaskGraph        -> Neighbourhood;
    write "task.update"        TaskUpdate       -> TaskReply;
    write "task.assign"        TaskAssign       -> TaskReply;
    write "task.comment"       TaskComment      -> TaskReply;
    write "task.commit"        TaskCommit       -> TaskReply;
    write "task.branch"        TaskBranch       -> TaskReply;
    write "task.subtasks"      TaskSubtasks     -> TaskReply;
    write "task.fork"          TaskFork         -> TaskReply;

    write "task.transition"    TaskTransition   -> Moved;
    write "task.claim"         TaskClaim        -> Claimed;
    write "task.renew"         TaskRenew        -> Claimed;
    write "task.save"          TaskSave         -> Committed;
    read  "task.check"         TaskCheck        -> crate::Evidence;
    read  "task.diff"          TaskDiff         -> Diff;
    write "task.submit"        TaskSubmit       -> Moved;
    write "task.approve"       TaskApprove      -> Moved;
    write "task.answer"        TaskAnswer       -> Moved;
    write "task.close"         TaskClose        -> Moved;
    write "task.steer"         TaskSteer        -> TaskReply;
    write "task.revert"        TaskRevert       -> Moved;
    write "task.unblock"       TaskUnblock      -> Tasks;
    write "plan"               PlanGoal         -> TaskReply;
    read  "verify"             Verify           -> crate::Evidence;

    write "repo.create_branch" RepoCreateBranch -> BranchCreated;
    write "repo.checkout"      RepoCheckout     -> BranchReply;
    write "repo.commit"        RepoCommit       -> Committed;
    write "repo.push"          RepoPush         -> Pushed;
    write "repo.merge"         RepoMerge        -> Merge;
    write "repo.delete_branch" RepoDeleteBranch -> BranchReply;

    read  "events"             Events           -> EventPage;
    read  "events.subscribe"   EventsSubscribe  -> u64;
    read  "replay"             Replay           -> Replayed;

    write "import"             Import           -> Imported;
    read  "import.progress"    ImportProgress   -> Option<Progress>;
    read  "export.files"       ExportFiles      -> FilePage;
    read  "task.file"          TaskFile         -> NamedFile;
    write "task.edit"          TaskEdit         -> TaskReply;

    write "run"                RunStart         -> Summary;
    read  "run.wait"           RunWait          -> Summary;
    read  "status"             RunStatus        -> Summary;
    write "stop"               RunStop          -> Summary;
    write "sync"               RemoteSync       -> Synced;
    read  "run.attempt"        RunAttempt       -> Option<Attempting>;
    write "run.report"         RunReport        -> Attempting;
    write "run.record"         RunRecord        -> serde_json::Value;
    write "run.turn"           RunTurn          -> Turn;
    read  "logs"               Logs             -> LogChunk;
    read  "report"             Report           -> Reported;

    write "memory.add"         MemoryAdd        -> LessonReply;
    read  "memory.search"      MemorySearch     -> Lessons;
    read  "memory.list"        MemoryList       -> Lessons;
    write "memory.forget"      MemoryForget     -> LessonReply;
}
