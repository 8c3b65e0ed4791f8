//! The one place that starts and ends child processes.
//!
//! There are two kinds. A tool such as Git ([`Program::output`]) is trusted: it has a deadline, and may finish its
//! write if the daemon dies. Anything that runs an agent's code ([`Program::supervise`]) runs under a guard, which
//! ends its whole tree when it exits, when it is told to, and when the daemon dies.

mod alarm;
mod attach;
mod cancel;
mod confine;
mod dialogue;
mod excerpt;
pub mod files;
pub mod guard;
mod identity;
mod mark;
mod memory;
mod opened;
mod pipes;
mod program;
mod slots;
mod supervise;
mod tool;
mod tree;

pub use alarm::Alarm;
pub use attach::Attached;
pub use cancel::Cancel;
pub use confine::can_confine;
pub use dialogue::Dialogue;
pub use excerpt::Excerpt;
pub use identity::{ProcessIdentity, identity_of};
pub use mark::end_strays;
pub use memory::{limit_free_memory, return_free_memory};
pub use opened::{OpenWatch, Opened};
pub use pipes::{Stream, Watcher};
pub use program::{Program, find_program};
pub use supervise::{Ending, Limits};
pub use tool::Output;
pub use tree::{OWN_PROGRAM, Running, running, set_own_name};
