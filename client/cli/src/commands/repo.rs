//! `devrag repo`.

use clap::Subcommand;
use devrag_proto::Result;
use devrag_proto::methods::{RepoCheckout, RepoCommit, RepoCreateBranch, RepoDeleteBranch, RepoMerge, RepoPush};

use crate::args::examples;
use crate::outcome::Outcome;
use crate::session::Session;
use crate::view;

/// Do Git operations, each failure with a type of its own
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum RepoCommand {
    #[command(after_help = examples(&["devrag repo create-branch topic --from main"]))]
    CreateBranch(RepoCreateBranch),
    #[command(after_help = examples(&["devrag repo checkout topic"]))]
    Checkout(RepoCheckout),
    #[command(after_help = examples(&["devrag repo commit --all -m 'Add login'"]))]
    Commit(RepoCommit),
    #[command(after_help = examples(&["devrag repo push topic"]))]
    Push(RepoPush),
    #[command(after_help = examples(&["devrag repo merge topic --into main"]))]
    Merge(RepoMerge),
    #[command(after_help = examples(&["devrag repo delete-branch topic"]))]
    DeleteBranch(RepoDeleteBranch),
}

impl RepoCommand {
    pub fn run(self, session: &mut Session) -> Result<Outcome> {
        match self {
            Self::CreateBranch(params) => session.ask(&params, |page, reply| {
                page.say(format_args!("Created {} at {}.", reply.branch, reply.commit.short()));
            }),
            Self::Checkout(params) => {
                session.ask(&params, |page, reply| page.say(format_args!("Switched to {}.", reply.branch)))
            }
            Self::Commit(params) => {
                session.ask(&params, |page, reply| page.say(format_args!("Committed {}.", reply.commit.short())))
            }
            Self::Push(params) => session.ask(&params, |page, reply| {
                page.say(format_args!("Pushed {} to {}.", reply.branch, reply.remote));
            }),
            Self::Merge(params) => session.ask(&params, view::merge),
            Self::DeleteBranch(params) => {
                session.ask(&params, |page, reply| page.say(format_args!("Deleted {}.", reply.branch)))
            }
        }
    }
}
