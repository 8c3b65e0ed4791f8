//! The phases that a task goes through, and what its planner has written on the way.

use std::sync::Arc;

use devrag_proto::{Document, DocumentStanding, Kind, Phase, Proposal, Specification, Status};

use super::Record;
use super::substates::Planning;

/// After so many planners have failed at it, a task stays without its synthesis.
const SYNTHESIS_TRIES: u32 = 3;

type Predicate = fn(&Record, &Planning) -> bool;

struct PipelineStep {
    phase: Phase,
    is_asked_for: Predicate,
    /// Whether its product is there, and has passed its check.
    is_over: Predicate,
}

/// A task's next phase is the first that it asks for and that is not over, so none can be skipped. Whatever a worker
/// or the specification's writer hands in is then challenged and reviewed as `agenda/reviews.rs` says.
#[rustfmt::skip]
const PIPELINE: [PipelineStep; 7] = [
    step(Phase::Plan,       |task, it| is_epic(task) && it.goal.is_some(), is_approved),
    step(Phase::Research,   is_specified,                                  |_, it| it.is_researched),
    step(Phase::Spec,       is_specified,                                  is_approved),
    step(Phase::Red,        |task, _| !is_epic(task) && task.spec.tdd,     |task, _| task.work.red.is_some()),
    step(Phase::Green,      |task, _| !is_epic(task) && task.spec.tdd,     has_landed),
    step(Phase::Work,       |task, _| !is_epic(task) && !task.spec.tdd,    has_landed),
    step(Phase::Synthesize, is_specified,                                  is_synthesized),
];

const fn step(phase: Phase, is_asked_for: Predicate, is_over: Predicate) -> PipelineStep {
    PipelineStep { phase, is_asked_for, is_over }
}

fn is_epic(task: &Record) -> bool {
    task.spec.kind == Kind::Epic
}

fn is_specified(task: &Record, _: &Planning) -> bool {
    task.spec.specified && !is_epic(task)
}

fn is_approved(task: &Record, _: &Planning) -> bool {
    task.document(DocumentStanding::Approved).is_some()
}

fn has_landed(task: &Record, _: &Planning) -> bool {
    task.delivery.merged().is_some()
}

fn is_synthesized(_: &Record, planning: &Planning) -> bool {
    planning.is_synthesized || planning.synthesis_tries >= SYNTHESIS_TRIES
}

impl Record {
    pub fn next_phase(&self) -> Option<Phase> {
        let none = Planning::default();
        let planning = self.planning.as_deref().unwrap_or(&none);
        let is_due = |step: &&PipelineStep| (step.is_asked_for)(self, planning) && !(step.is_over)(self, planning);
        PIPELINE.iter().find(is_due).map(|step| step.phase)
    }

    /// Whether a plan or a specification must be written and approved before any work.
    pub fn lacks_a_document(&self) -> bool {
        matches!(self.next_phase(), Some(Phase::Plan | Phase::Research | Phase::Spec))
    }

    /// Whether a run can start its planner now.
    pub fn awaits_planner(&self) -> bool {
        match self.status {
            // A goal may have been given subtasks by hand.
            Status::Todo => self.lacks_a_document() && !self.held_back && (is_epic(self) || self.open_subtasks == 0),
            Status::Done => self.next_phase() == Some(Phase::Synthesize),
            _ => false,
        }
    }

    pub fn document(&self, standing: DocumentStanding) -> Option<&Document> {
        self.planning.as_ref()?.document.as_deref().filter(|document| document.standing == standing)
    }

    /// The plan or the specification that waits for its review.
    pub fn proposed(&self) -> Option<&Document> {
        self.document(DocumentStanding::Proposed).filter(|_| self.lacks_a_document() && self.status.is_open())
    }

    /// The one that binds its work.
    pub fn specification(&self) -> Option<&Specification> {
        match &self.document(DocumentStanding::Approved).filter(|_| self.spec.specified)?.proposal {
            Proposal::Specification(specification) => Some(specification),
            Proposal::Plan(_) => None,
        }
    }

    /// What a specification's scope must lie within.
    pub fn given_scope(&self) -> &[String] {
        self.planning.as_ref().and_then(|planning| planning.given_scope.as_deref()).unwrap_or(&self.spec.scope)
    }

    pub(super) fn set_standing(&mut self, standing: DocumentStanding) {
        if let Some(document) = self.planning.as_mut().and_then(|planning| planning.document.as_mut()) {
            Arc::make_mut(document).standing = standing;
        }
    }

    pub(super) fn file_document(&mut self, phase: Phase, text: &str, proposal: Option<&Proposal>) {
        let planning = self.planning.get_or_insert_default();
        planning.is_researched |= phase == Phase::Research;
        planning.is_synthesized |= phase == Phase::Synthesize;
        if let Some(proposal) = proposal.cloned() {
            let standing = DocumentStanding::Proposed;
            planning.document = Some(Arc::new(Document { standing, text: text.to_owned(), proposal }));
        }
    }

    pub(super) fn approve_document(&mut self) {
        self.set_standing(DocumentStanding::Approved);
        let Some(scope) = self.specification().map(|specification| specification.scope.clone()) else { return };
        let given = self.given_scope().to_vec();
        Arc::make_mut(&mut self.spec).scope = if scope.is_empty() { given.clone() } else { scope };
        self.planning.get_or_insert_default().given_scope = Some(given);
    }
}
