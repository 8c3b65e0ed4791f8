//! Settings: the defaults, then the user's file, then the repository's. The files are read at each call.

mod agents;
mod error;
mod file;
mod key;
mod schema;
mod settings;
mod values;

pub use self::file::ConfigFile;
pub use self::schema::{Config, KEYS, Key};
pub use self::settings::{FILE, load_settings, user_file};
