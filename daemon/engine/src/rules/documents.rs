//! Goals, plans and specifications: who may write and approve them, and what an approval makes.

use std::collections::HashMap;

use devrag_proto::{Change, Edge, Kind, Phase, Plan, PlannedTask, Proposal, Spec, TaskId, floor_char_boundary};

use super::bounds;
use super::draft::{Draft, Ruling};
use super::moves::permit;
use crate::Refusal;

/// Whether a task may ask for this.
pub fn check_spec(spec: &Spec) -> Result<(), Refusal> {
    bounds::spec(spec.clone()).map(drop)
}

impl Draft {
    pub(super) fn create_goal(&mut self, spec: Spec, is_approved: bool) -> Ruling {
        self.ensure_supervisor("start a plan")?;
        let id = self.state.next_id();
        self.create(Spec { kind: Kind::Epic, ..spec }, None, &[], None)?;
        self.emit(id, Change::PlanRequested { is_approved })
    }

    pub(crate) fn write_document(
        &mut self,
        id: TaskId,
        phase: Phase,
        mut text: String,
        proposal: Option<Proposal>,
    ) -> Ruling {
        // One that is too long has failed its lints, or is only notes.
        if proposal.is_none() {
            text.truncate(floor_char_boundary(&text, phase.document_bytes()));
        }
        self.emit(id, Change::DocumentWritten { phase, text, proposal: proposal.map(Box::new) })
    }

    /// Whoever may approve it may change it first.
    pub(super) fn redraft(&mut self, id: TaskId, text: String, proposal: Proposal) -> Ruling {
        self.ensure_supervisor("edit a plan or a specification")?;
        permit(&self.state, &self.actor, id, Edge::Validate, None)?;
        let phase = self.state[id].proposed().and(self.state[id].next_phase()).ok_or(Refusal::NoProposal(id))?;
        self.write_document(id, phase, text, Some(proposal))
    }

    pub(crate) fn approve_document(&mut self, id: TaskId) -> Ruling {
        let (transition, record) = (self.permit(id, Edge::Validate, None)?, &self.state[id]);
        let proposal = record.proposed().ok_or(Refusal::NoProposal(id))?.proposal.clone();
        if self.is_agent_behind(record) {
            return Err(Refusal::Revised(id));
        }
        self.transit(id, transition)?;
        if let Proposal::Plan(plan) = proposal { self.create_planned(id, plan) } else { Ok(()) }
    }

    fn create_planned(&mut self, goal: TaskId, Plan { tasks, .. }: Plan) -> Ruling {
        let Spec { tdd, specified, .. } = *self.state[goal].spec;
        let mut ids = HashMap::new();
        for PlannedTask { key, spec, .. } in &tasks {
            let mut spec = spec.clone();
            // Prose can have no failing test. The gates see to it that such a chore is no feature.
            spec.tdd |= tdd && !matches!(spec.kind, Kind::Chore | Kind::Epic);
            spec.specified |= specified && spec.kind != Kind::Epic;
            ids.insert(key, self.state.next_id());
            self.create(spec, None, &[], None)?;
        }
        let id_of = |key| ids.get(key).copied().ok_or_else(|| Refusal::Usage(format!("the plan has no task {key:?}")));
        for PlannedTask { key, parent, needs, .. } in &tasks {
            self.set_parent(id_of(key)?, Some(parent.as_ref().map_or(Ok(goal), id_of)?))?;
            self.add_needs(id_of(key)?, &needs.iter().map(id_of).collect::<Ruling<Vec<_>>>()?)?;
        }
        Ok(())
    }
}
