//! What all requests share.

use std::collections::BTreeMap;

use devrag_link::Link;
use devrag_proto::Result;
use serde_json::Value;
use tokio::task::JoinHandle;

pub(crate) struct Dashboard {
    pub link: Link,
    /// The secret in every URL. A cookie would also go to every other server on this machine.
    pub token: String,
    /// The repository's folder, for the title.
    pub name: String,
    pub tickets: tokio::sync::Mutex<Tickets>,
}

/// The slow calls, whose results the page is still to fetch.
#[derive(Default)]
pub(crate) struct Tickets {
    pub last: u64,
    pub calls: BTreeMap<u64, JoinHandle<Result<Value>>>,
}
