//! Why the engine says no, and what the caller can do about it.

use devrag_proto::{CommitId, Edge, Error, ErrorKind, Evidence, Finding, LessonId, Status, TaskId};

use crate::edges;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no task {0}")]
    NotFound(TaskId),
    #[error("{id} is {from}, and nothing leads from there to {to}")]
    NoEdge { id: TaskId, from: Status, to: Status },
    #[error("{id} is {from}, and `{edge}` does not start there")]
    WrongStart { id: TaskId, from: Status, edge: Edge },
    #[error("{parent} cannot be done while its subtask {subtask} is open")]
    OpenSubtask { parent: TaskId, subtask: TaskId },
    #[error("{0} cannot become an epic while it is being worked on")]
    EpicInProgress(TaskId),
    #[error("{0}")]
    Role(String),
    #[error("`{0}` needs a reason")]
    NoReason(Edge),
    #[error("{0}")]
    Usage(String),
    #[error("{what} is past the limit of {limit}")]
    Limit { what: &'static str, limit: String },
    #[error("{0} would wait for itself, by way of {1}")]
    Cycle(TaskId, TaskId),
    #[error("{id} is held by {holder}")]
    Held { id: TaskId, holder: String },
    #[error("{id} is assigned to {assignee}")]
    Assigned { id: TaskId, assignee: String },
    #[error("{id} is not ready: {why}")]
    NotReady { id: TaskId, why: String },
    #[error("you do not hold the lease on {0}")]
    LeaseLost(TaskId),
    #[error("{0} has moved on meanwhile")]
    Moved(TaskId),
    #[error("{0} is in the merge queue")]
    Busy(TaskId),
    #[error("the agent of {0} is still ending, and its work is not saved yet")]
    AgentEnding(TaskId),
    #[error("what {0} asks for was changed during the review")]
    Revised(TaskId),
    #[error("the gates refuse {}:\n{}", .0.commit.short(), list(&.0.findings, "\n"))]
    GatesFailed(Box<Evidence>),
    #[error("{0} has a branch that the gates have not judged")]
    Unjudged(TaskId),
    #[error("the branch of {id} is at {}, but {} was reviewed", .tip.short(), .reviewed.short())]
    Stale { id: TaskId, reviewed: CommitId, tip: CommitId },
    #[error("no tests were run on {0}, so only a human can approve it")]
    Unverified(TaskId),
    #[error("the gates flagged {}, and each finding must be accepted:\n{}", .0, list(.1, "\n"))]
    Flagged(TaskId, Vec<Finding>),
    #[error("{0} is a TDD task, so failing tests on a branch come first, and their approval")]
    TestsFirst(TaskId),
    #[error("{0} has no approved specification, and that comes before the work")]
    SpecificationFirst(TaskId),
    #[error("{0} has no plan or specification that waits for approval")]
    NoProposal(TaskId),
    #[error("{0} was imported without its work, so there is nothing here to approve")]
    ImportedWithoutWork(TaskId),
    #[error("{0} is not in the base as a commit that devrag made, so it cannot be reverted here")]
    NotLanded(TaskId),
    #[error("{0} was reopened or reverted after it landed, so it cannot be reverted here")]
    TakenUpAgain(TaskId),
    #[error("there is no lesson {0}")]
    NoLesson(LessonId),
    #[error("a run is already active")]
    RunActive,
}

pub(crate) fn list(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        use ErrorKind::*;
        let error = |kind: ErrorKind| kind.because(refusal.to_string());
        match &refusal {
            Refusal::NotFound(_) => error(TaskNotFoundError).hint("`devrag task list` shows the tasks"),
            Refusal::NoEdge { from, .. } | Refusal::WrongStart { from, .. } => {
                let targets = edges::leaving(*from).filter(|rule| rule.is_by_status()).map(|rule| rule.to);
                error(InvalidTransitionError).hint(format!("from {from} a task can go to: {}", list(targets, ", ")))
            }
            Refusal::OpenSubtask { .. } | Refusal::EpicInProgress(_) => error(InvalidTransitionError),
            Refusal::Role(_) => error(RoleError),
            Refusal::NoReason(_) => error(UsageError).hint("add --reason TEXT"),
            Refusal::Usage(_) => error(UsageError),
            Refusal::Limit { .. } => error(LimitError),
            Refusal::Cycle(..) => error(DependencyCycleError)
                .hint("a task waits for its needs, its subtasks, and all that its ancestors need"),
            Refusal::Held { .. } | Refusal::Assigned { .. } => {
                error(ClaimConflictError).hint("`devrag task claim` without an id takes the next free task")
            }
            Refusal::NotReady { .. } => error(TaskNotReadyError).hint("`devrag task list --ready` shows what is"),
            Refusal::LeaseLost(id) | Refusal::Moved(id) => {
                error(LeaseLostError).hint(format!("`devrag task show {id}` says what became of it"))
            }
            Refusal::Busy(_) => error(TaskBusyError)
                .hint("try again when the merge has ended; until it lands, a human can cancel it or send it back"),
            Refusal::AgentEnding(_) => error(TaskBusyError).hint("try again in a few seconds"),
            Refusal::Revised(id) => error(GateError).hint(format!("review it against `devrag task show {id}`")),
            Refusal::GatesFailed(evidence) => {
                error(GateError).data(serde_json::json!(evidence)).hint("fix this, commit, and try again")
            }
            Refusal::Unjudged(_) => error(GateError).hint("try again"),
            Refusal::Stale { id, tip, .. } => error(GateError)
                .hint(format!("review the new commits, then `devrag task approve {id} --commit {}`", tip.short())),
            Refusal::Unverified(_) => error(GateError).hint("`devrag config set test.command COMMAND` sets the tests"),
            Refusal::Flagged(id, findings) => {
                let names = list(findings.iter().map(|finding| &finding.name), ",");
                error(GateError)
                    .hint(format!("if they are honest: `devrag task approve {id} --accept {names} --reason TEXT`"))
            }
            Refusal::TestsFirst(id) => {
                error(GateError).hint(format!("`devrag task approve {id}` freezes submitted tests"))
            }
            Refusal::SpecificationFirst(id) => error(TaskNotReadyError)
                .hint(format!("`devrag run` has it written; `devrag task update {id} --spec false` does without")),
            Refusal::NoProposal(id) => error(InvalidTransitionError)
                .hint(format!("once it is todo, `devrag run --only {id}` has the planner write one")),
            Refusal::ImportedWithoutWork(id) => error(InvalidTransitionError).hint(format!(
                "`devrag task branch {id} NAME` says where it is, `devrag task transition {id} todo --reason TEXT` has it done here, and `devrag task close {id} --reason TEXT` ends it"
            )),
            Refusal::NotLanded(_) | Refusal::TakenUpAgain(_) => {
                error(InvalidTransitionError).hint("`git revert` takes any commit")
            }
            Refusal::NoLesson(_) => error(LessonNotFoundError).hint("`devrag memory list` shows the lessons"),
            Refusal::RunActive => error(RunActiveError).hint("`devrag status` shows it, and `devrag stop` ends it"),
        }
    }
}
