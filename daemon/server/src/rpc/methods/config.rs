//! Settings and slugs.

use std::sync::Arc;

use devrag_proto::methods::{ConfigGet, ConfigList, ConfigSet, ConfigUnset, Setting, Settings, Slug, Slugify};
use devrag_proto::{Caller, ErrorKind, Result};
use devrag_runtime::{NamedLocks, base_branch, slug};
use serde_json::Value;

use crate::config::{self, Config, ConfigFile, Key};
use crate::rpc::call::{Call, Peer};
use crate::rpc::daemon::Daemon;

pub fn list(call: &Call, ConfigList {}: ConfigList) -> Result<Settings> {
    let config = call.config()?;
    let base_branch = base_branch(&call.git.at_home()?, &config.settings(&call.env)).ok();
    Ok(Settings { values: Config { base_branch, ..config }.values() })
}

pub fn get(call: &Call, ConfigGet { key }: ConfigGet) -> Result<Setting> {
    let name = Key::named(&key)?.name;
    Ok(Setting { value: list(call, ConfigList {})?.values.remove(&*name).unwrap_or_default(), key })
}

/// The rest of the file is not checked, so that this can fix it.
pub fn set(call: &Call, ConfigSet { key, value, global }: ConfigSet) -> Result<Setting> {
    let known = Key::named(&key)?;
    let value = known.typed(&value)?;
    edit(call, global, |file| {
        file.set(&known, &value);
        Ok(())
    })?;
    Ok(Setting { key, value })
}

pub fn unset(call: &Call, ConfigUnset { key, global }: ConfigUnset) -> Result<Setting> {
    edit(call, global, |file| if file.unset(&key) { Ok(()) } else { Ok(Key::named(&key).map(drop)?) })?;
    Ok(get(call, ConfigGet { key: key.clone() }).unwrap_or(Setting { key, value: Value::Null }))
}

pub fn edit(call: &Call, global: bool, change: impl FnOnce(&mut ConfigFile) -> Result<()>) -> Result<()> {
    /// Two edits at once would lose one.
    static EDITING: NamedLocks = NamedLocks::new();
    let no_home = || ErrorKind::FileError.because("neither XDG_CONFIG_HOME nor HOME says where the file is");
    let path = if global { config::user_file(&call.env).ok_or_else(no_home)? } else { call.project.config_file() };
    let _locked = EDITING.hold(path.display().to_string());
    let mut file = ConfigFile::read(path)?;
    change(&mut file)?;
    Ok(file.save()?)
}

pub fn slugify(daemon: &Arc<Daemon>, peer: &Peer, caller: Caller, params: Slugify) -> Result<Slug> {
    let configured = || match Call::open(daemon, peer, caller, false) {
        Err(error) if matches!(error.kind, ErrorKind::NotARepositoryError | ErrorKind::NotInitializedError) => {
            Ok(Config::default().slug_max_length)
        }
        call => call?.config().map(|config| config.slug_max_length),
    };
    let max_length = params.max_length.map_or_else(configured, Ok)?;
    let nothing_left = || ErrorKind::SlugifyError.because("the title has no letter or digit to make a slug from");
    Ok(Slug { slug: slug(&params.title, max_length.get() as usize).ok_or_else(nothing_left)? })
}
