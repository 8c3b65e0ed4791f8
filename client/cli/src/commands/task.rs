//! `devrag task`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use devrag_proto::methods::{
    TaskAnswer, TaskApprove, TaskAssign, TaskBranch, TaskCheck, TaskClaim, TaskClose, TaskComment, TaskCommit,
    TaskCreate, TaskDiff, TaskFile, TaskFork, TaskRenew, TaskReply, TaskRevert, TaskSave, TaskShow, TaskSteer,
    TaskSubmit, TaskSubtasks, TaskTransition, TaskUnblock, TaskUpdate,
};
use devrag_proto::{ErrorKind, Result, limits};

use super::list::ListArgs;
use super::several::Several;
use crate::args::examples;
use crate::outcome::Outcome;
use crate::page::Page;
use crate::session::Session;
use crate::view::{detail, task};

/// Create, read and move tasks
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum TaskCommand {
    #[command(alias = "add", after_help = examples(&[
        "devrag task create 'Add login' --criterion 'A wrong password is refused'",
        "devrag task create 'Add logout' --needs T-1 --body-file logout.md",
    ]))]
    Create(WithBodyFile<TaskCreate>),
    #[command(after_help = examples(&["devrag task show T-3"]))]
    Show(TaskShow),
    #[command(alias = "ls", after_help = examples(&["devrag task list --ready", "devrag task list --tree"]))]
    List(ListArgs),
    #[command(after_help = examples(&["devrag task diff T-3", "devrag task diff T-3 --attempt 1"]))]
    Diff(TaskDiff),
    #[command(after_help = examples(&["devrag task update T-3 --priority 0 --add-needs T-1"]))]
    Update(WithBodyFile<Several<TaskUpdate>>),
    #[command(after_help = examples(&["devrag task edit T-3"]))]
    Edit(EditArgs),
    #[command(after_help = examples(&["devrag task comment T-3 'The old endpoint must keep working'"]))]
    Comment(Several<TaskComment>),
    #[command(after_help = examples(&["devrag task assign T-3 ada"]))]
    Assign(Several<TaskAssign>),
    #[command(after_help = examples(&["devrag task subtasks T-1 T-2 T-3"]))]
    Subtasks(TaskSubtasks),
    #[command(after_help = examples(&["devrag task fork T-3"]))]
    Fork(TaskFork),
    #[command(after_help = examples(&["devrag task claim T-3 --worktree", "devrag --as worker task claim --ttl 600"]))]
    Claim(TaskClaim),
    #[command(after_help = examples(&["devrag task renew T-3 --lease L-12"]))]
    Renew(TaskRenew),
    #[command(after_help = examples(&["devrag task branch T-3"]))]
    Branch(TaskBranch),
    #[command(after_help = examples(&["devrag task commit T-3 HEAD"]))]
    Commit(TaskCommit),
    #[command(after_help = examples(&["devrag task save T-3 -m 'Add login'"]))]
    Save(TaskSave),
    #[command(after_help = examples(&["devrag task check T-3"]))]
    Check(TaskCheck),
    #[command(after_help = examples(&["devrag task submit T-3 --lease L-12"]))]
    Submit(TaskSubmit),
    #[command(after_help = examples(&["devrag task approve T-3", "devrag task approve T-4 --accept harness-1 --reason 'The task asks for it'"]))]
    Approve(Several<TaskApprove>),
    #[command(after_help = examples(&["devrag task answer T-3 'Use SQLite'"]))]
    Answer(Several<TaskAnswer>),
    #[command(after_help = examples(&[
        "devrag task transition T-3 todo --reason 'The empty case has no test'",
        "devrag task transition T-4 T-5 cancelled",
    ]))]
    Transition(Several<TaskTransition>),
    #[command(after_help = examples(&["devrag task close T-3 --reason 'Fixed upstream'"]))]
    Close(Several<TaskClose>),
    #[command(after_help = examples(&["devrag task steer T-3 'Write CSV, not XML'"]))]
    Steer(Several<TaskSteer>),
    #[command(after_help = examples(&["devrag task unblock T-3 T-4"]))]
    Unblock(TaskUnblock),
    #[command(after_help = examples(&["devrag task revert T-3 --reason 'It doubles the start-up time'"]))]
    Revert(Several<TaskRevert>),
}

#[derive(Debug, Args)]
#[command(
    about = "Open a task, or the plan or specification that it waits with, in $EDITOR, and apply what you change"
)]
pub struct EditArgs {
    #[command(flatten)]
    params: TaskFile,
}

#[derive(Debug, Args)]
pub struct WithBodyFile<P: Args> {
    #[command(flatten)]
    params: P,
    /// Read the body from a file; `-` is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,
}

impl TaskCommand {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        let did = |verb| move |page: &mut Page, reply: &TaskReply| task::changed(page, verb, reply);
        match self {
            Self::Create(WithBodyFile { mut params, body_file }) => {
                params.body = body_file.as_deref().map(read_body).transpose()?.or(params.body);
                session.ask(&params, did("Created"))
            }
            Self::Update(WithBodyFile { mut params, body_file }) => {
                params.params.body = body_file.as_deref().map(read_body).transpose()?.or(params.params.body);
                params.ask(session, did("Updated"))
            }
            Self::Edit(args) => super::exchange::edit(session, &args.params),
            Self::Show(params) => session.ask(&params, detail::show),
            Self::List(args) => args.run(session),
            Self::Diff(params) => session.ask(&params, detail::diff),
            Self::Comment(each) => each.ask(session, did("Commented on")),
            Self::Steer(each) => each.ask(session, did("Steered")),
            Self::Unblock(params) => {
                session.ask(&params, |page, reply| reply.tasks.iter().for_each(|it| task::named(page, "Unblocked", it)))
            }
            Self::Assign(each) => {
                let verb = if each.params.name.is_some() { "Assigned" } else { "Unassigned" };
                each.ask(session, did(verb))
            }
            Self::Subtasks(params) => session.ask(&params, did("Added subtasks to")),
            Self::Fork(params) => session.ask(&params, did("Created")),
            Self::Claim(params) => session.ask(&params, |page, reply| task::claimed(page, "Claimed", reply)),
            Self::Renew(params) => session.ask(&params, |page, reply| task::claimed(page, "Renewed", reply)),
            Self::Branch(params) => session.ask(&params, task::branched),
            Self::Commit(params) => session.ask(&params, did("Recorded the commit on")),
            Self::Save(params) => {
                session.ask(&params, |page, reply| page.say(format_args!("Committed {}.", reply.commit.short())))
            }
            Self::Check(params) => session.judge(&params),
            Self::Submit(params) => session.ask(&params, task::moved),
            Self::Approve(each) => each.ask(session, task::moved),
            Self::Answer(each) => each.ask(session, task::moved),
            Self::Transition(each) => each.ask(session, task::moved),
            Self::Close(each) => each.ask(session, task::moved),
            Self::Revert(each) => each.ask(session, task::reverted),
        }
    }
}

pub(super) fn read_body(path: &Path) -> Result<String> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let (name, source): (_, io::Result<Box<dyn Read>>) = match path.to_str() {
        Some("-") => ("stdin".into(), Ok(Box::new(io::stdin()))),
        _ => (path.to_string_lossy(), File::open(path).map(|file| Box::new(file) as _)),
    };
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take((BOM.len() + limits::TEXT_BYTES + 1) as u64).read_to_end(&mut bytes))
        .map_err(|error| ErrorKind::FileError.because(format!("cannot read {name}: {error}")))?;
    let bytes = bytes.strip_prefix(BOM).unwrap_or(&bytes);
    if bytes.len() > limits::TEXT_BYTES {
        let limit = limits::TEXT_BYTES;
        return Err(ErrorKind::LimitError.because(format!("a body may have {limit} bytes, and {name} has more")));
    }
    match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => Err(ErrorKind::UsageError.because(format!("{name} is not UTF-8 text: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body_of(bytes: &[u8]) -> Result<String, ErrorKind> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_body(file.path()).map_err(|error| error.kind)
    }

    #[test]
    fn a_body_file_is_bounded_utf8() {
        assert_eq!(body_of("\u{feff}修复\r\n".as_bytes()), Ok("修复\r\n".into()));
        assert_eq!(body_of(&vec![b'x'; limits::TEXT_BYTES]).map(|body| body.len()), Ok(limits::TEXT_BYTES));
        assert_eq!(body_of(b"caf\xe9"), Err(ErrorKind::UsageError));
        assert_eq!(read_body(Path::new("/dev/zero")).unwrap_err().kind, ErrorKind::LimitError);
        assert_eq!(read_body(Path::new("/")).unwrap_err().kind, ErrorKind::FileError);
    }
}
