//! What the loop knows of a model, whoever serves it.

mod dialect;
mod frames;
mod interface;
mod provider;
mod recording;
mod refusal;
mod wire;

pub use self::interface::{Failure, Model};
pub use self::provider::ProviderModel;
pub use self::recording::Recording;
