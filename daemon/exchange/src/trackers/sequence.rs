//! The needs that keep a list's tasks in their written order.

use devrag_proto::Status;

use crate::compile::Link;

#[derive(Default)]
pub struct Sequence {
    /// What the current step waits for.
    earlier: Vec<String>,
    /// The tasks of the current step that are left to do.
    step: Vec<String>,
    is_parallel: bool,
}

impl Sequence {
    /// The needs of the next task. Those in a row that are `parallel` make one step.
    pub fn place(&mut self, name: &str, status: Status, parallel: bool) -> Vec<Link> {
        let needs = self.place_aside(status, parallel);
        if status.is_open() && status != Status::Blocked {
            self.step.push(name.to_owned());
        }
        needs
    }

    /// As `place`, for a task that later ones do not wait for.
    pub fn place_aside(&mut self, status: Status, parallel: bool) -> Vec<Link> {
        if !(parallel && self.is_parallel) {
            self.end_step();
        }
        self.is_parallel = parallel;
        if !status.is_open() {
            return Vec::new();
        }
        self.earlier.iter().cloned().map(Link::from).collect()
    }

    pub fn end_step(&mut self) {
        if !self.step.is_empty() {
            self.earlier = std::mem::take(&mut self.step);
        }
    }
}
