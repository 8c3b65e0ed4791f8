//! One look at the forge, which `issues` and `requests` carry out.

use devrag_engine::{Fact, Refusal};
use devrag_forge::Forge;
use devrag_proto::TaskId;

use crate::context::RepoContext;
use crate::error::{Result, RuntimeError};

pub struct ForgeSync<'a> {
    pub context: &'a RepoContext,
    pub forge: &'a dyn Forge,
    pub changed: Vec<TaskId>,
}

impl ForgeSync<'_> {
    /// News of a task that has moved meanwhile is dropped. The next sync finds it again.
    pub fn record(&mut self, fact: Fact) -> Result<()> {
        match self.context.repo.decide_fact(fact) {
            Ok(decision) => self.changed.extend(decision.subject()),
            Err(RuntimeError::Refused(Refusal::Moved(_) | Refusal::Busy(_) | Refusal::WrongStart { .. })) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
