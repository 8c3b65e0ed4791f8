//! Who gives a command.

use devrag_proto::{Role, TaskId};

#[derive(Clone, Debug, PartialEq)]
pub struct Actor {
    pub name: String,
    pub authority: Authority,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Authority {
    Daemon,
    /// A caller from outside, in the role that it declared.
    Declared(Role),
    /// A process that devrag started. It may change `task` and no other.
    Spawned {
        role: Role,
        task: Option<TaskId>,
    },
}

impl Actor {
    pub fn daemon() -> Self {
        Self { name: "devragd".to_owned(), authority: Authority::Daemon }
    }

    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), authority: Authority::Declared(role) }
    }

    /// `None` for the daemon.
    pub fn role(&self) -> Option<Role> {
        match self.authority {
            Authority::Daemon => None,
            Authority::Declared(role) | Authority::Spawned { role, .. } => Some(role),
        }
    }

    pub fn is_spawned(&self) -> bool {
        matches!(self.authority, Authority::Spawned { .. })
    }
}
