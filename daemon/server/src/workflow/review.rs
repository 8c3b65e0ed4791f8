//! Submit and approve: the gates judge the branch's tip, and the engine decides with their evidence.

use devrag_engine::{Action, Actor, Command, Landing, Record};
use devrag_gates::Proposal;
use devrag_git::GitError;
use devrag_proto::{BranchName, CommitId, Evidence, LeaseId, Result, Verdict};

use super::{Landed, Site, in_turn};

impl Site {
    /// The command that submits the task, with the evidence for its branch.
    pub fn submission(&self, record: &Record, branch: &BranchName, lease: Option<LeaseId>) -> Result<Command> {
        Ok(in_turn(record, Action::Submit { lease, evidence: Some(self.judge(record, branch)?) }))
    }

    /// Approves the tip of the task's branch, and takes it through the merge queue.
    pub fn approve(
        &self,
        actor: &Actor,
        record: &Record,
        branch: &BranchName,
        reviewed: Option<CommitId>,
    ) -> Result<Landed> {
        let evidence = self.judge(record, branch)?;
        let tip = evidence.commit.clone();
        let push_to = self.config.merge_push.then(|| self.config.remote.to_string());
        let landing = Landing { evidence, reviewed, base: self.base.clone(), push_to };
        self.act(actor, record, Action::StartMerge(Box::new(landing)))?;
        self.land(record, &tip)
    }

    fn judge(&self, record: &Record, branch: &BranchName) -> Result<Evidence> {
        let head = self.git.tip(branch)?;
        let fork = self.git.merge_base(&self.git.tip(&self.base)?, &head)?;
        let fork = fork.ok_or_else(|| GitError::Merge(format!("{branch} shares no history with {}", self.base)))?;
        // Once someone has merged it by hand, only the last evidence knows where it began.
        let earlier = record.evidence.as_ref().filter(|it| fork == head && record.commits.contains(&it.commit));
        let base =
            earlier.filter(|_| record.status != devrag_proto::Status::InProgress).map_or(fork, |it| it.base.clone());
        let evidence = self.project.bench.judge(&self.gates(), &Proposal { base, head })?;
        if evidence.verdict == Verdict::Fail {
            // The engine will refuse, and a refusal leaves no event.
            self.act(&Actor::daemon(), record, Action::RecordEvidence(evidence.clone()))?;
        }
        Ok(evidence)
    }
}
