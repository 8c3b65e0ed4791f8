//! A private checkout: files, and a disposable repository of their own that borrows the user's objects.
//!
//! Whatever runs there has its own refs, index, stash, config and locks. devrag takes only the files back, by way of
//! the user's repository and an index that lies outside the checkout.

mod changes;
mod files;
mod head;
mod hooks;
mod repository;
mod submodules;
mod visits;

pub use self::changes::Changes;
pub use self::files::{Checkout, Keep, folders_of};
pub use self::head::Head;
pub use self::submodules::declares_submodule;
pub use self::visits::Visit;
