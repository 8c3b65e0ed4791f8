//! What follows from what the daemon has done or found.

use devrag_proto::{AttemptEnd, Change, Edge, Role, Status, TaskId};

use super::draft::{Draft, Ruling};
use crate::{Actor, Fact, Refusal, Saved};

impl Draft {
    pub(super) fn fact(&mut self, fact: Fact) -> Ruling {
        match fact {
            Fact::TimePassed => self.expire_leases(),
            Fact::BranchChosen { id, version, branch } => {
                self.ensure_version(id, version)?;
                self.record_branch(id, branch)
            }
            Fact::WorktreeChosen { id, version, path, base } => {
                self.ensure_version(id, version)?;
                self.emit(id, Change::WorktreeAssigned { path, base: Some(base) })
            }
            Fact::WorktreeFailed { id, version, why } => {
                self.ensure_version(id, version)?;
                self.take_because(id, Edge::Release, format!("no worktree: {why}"))
            }
            Fact::Judged { id, version, evidence } => {
                self.ensure_version(id, version)?;
                self.record_evidence(id, *evidence)
            }
            Fact::AttemptCommitted { id, commit } if self.state.get(id)?.work.attempts.contains(&commit) => Ok(()),
            Fact::AttemptCommitted { id, commit } => {
                self.emit(id, Change::CommitRecorded { commit, is_attempt: Some(true) })
            }
            Fact::SetAside { id, message } => self.comment(self.state.get(id)?.id, message),
            Fact::SteeringHeard { id, revision } => {
                let record = self.state.get(id)?;
                if record.revision != revision || !record.agent.running().is_some_and(|agent| agent.is_steered) {
                    return Err(Refusal::Moved(id));
                }
                self.emit(id, Change::SteeringHeard)
            }
            Fact::Recalled { id, lessons } => self.emit(self.state.get(id)?.id, Change::LessonsRecalled { lessons }),
            Fact::Salvaged { id, saved, max_attempts } => self.follow_salvage(id, saved, max_attempts),
            Fact::Request { id, version, news, policy } => {
                self.ensure_version(id, version)?;
                self.follow_request(id, news, &policy)
            }
            Fact::RequestTakenUp { id, head, their_files } => {
                self.emit(self.state.get(id)?.id, Change::RequestTakenUp { head, their_files })
            }
            Fact::IssueRead { issue, spec, digest } => self.follow_issue(issue, spec, digest),
            Fact::IssueClosed { id } => self.cancel_with_its_issue(id),
            Fact::Answered { id, version, author, text } => {
                self.ensure_version(id, version)?;
                self.all_or_nothing(&Actor::new(author, Role::Human), |draft| {
                    draft.take_because(id, Edge::Answer, text)
                })
            }
            Fact::Pushed { branch, remote } => match self.state.unpushed() {
                Some(owed) if owed.error.is_some() && owed.branch == branch && owed.remote == remote => {
                    self.emit(None, Change::PushFinished { error: None })
                }
                _ => Ok(()),
            },
        }
    }

    /// An attempt that had finished would otherwise be taken up as if all its work were on the branch.
    fn follow_salvage(&mut self, id: TaskId, saved: Saved, max_attempts: u32) -> Ruling {
        let record = self.state.get(id)?;
        match saved {
            _ if record.status != Status::Todo => Ok(()),
            Saved::Refused(why) if record.agent.has_reported(AttemptEnd::Done) => {
                self.fail_attempt(id, why, max_attempts)
            }
            Saved::NeedsHuman(why) => self.take_because(id, Edge::Block, why),
            _ => Ok(()),
        }
    }
}
