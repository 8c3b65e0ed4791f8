//! What waits for what. The search for a cycle in the backlog and that in an import both go by this.

use std::iter::once;

/// A cycle among these moments is a deadlock.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Moment<Task> {
    Start(Task),
    End(Task),
}

pub(crate) type Moments<'a, Task> = Box<dyn Iterator<Item = Moment<Task>> + 'a>;

pub(crate) trait TaskGraph {
    type Task: Copy + 'static;

    fn needs_of(&self, task: Self::Task) -> &[Self::Task];
    fn parent_of(&self, task: Self::Task) -> Option<Self::Task>;
    fn subtasks_of(&self, task: Self::Task) -> impl Iterator<Item = Self::Task>;

    /// A task's start waits for its needs' ends and its parent's start. Its end waits for its own start and its
    /// subtasks' ends.
    fn awaited_by(&self, moment: Moment<Self::Task>) -> Moments<'_, Self::Task> {
        match moment {
            Moment::Start(task) => {
                let needs = self.needs_of(task).iter().copied().map(Moment::End);
                Box::new(needs.chain(self.parent_of(task).map(Moment::Start)))
            }
            Moment::End(task) => Box::new(once(Moment::Start(task)).chain(self.subtasks_of(task).map(Moment::End))),
        }
    }
}
