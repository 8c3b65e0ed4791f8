//! The one HTTP client.

use std::time::Duration;

use devrag_proto::VERSION;
use devrag_proto::agent::Ending;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use crate::session::Result;
use crate::text::with_causes;

const CONNECT_TIME: Duration = Duration::from_secs(20);

/// It follows no redirect, which would take a key or the source to another host, and repeats no request by itself.
pub fn client(silence: Duration) -> Result<Client> {
    let builder = Client::builder().user_agent(format!("devrag/{VERSION}")).redirect(Policy::none());
    let builder = builder.retry(reqwest::retry::never()).connect_timeout(CONNECT_TIME).read_timeout(silence);
    builder.build().map_err(|error| Ending::denied(format!("HTTP cannot be set up: {}", with_causes(&error))))
}

/// `what` names the setting.
pub fn address(text: &str, what: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Ending::denied(format!("{what} must start with http:// or https://, and is {text:?}")))
}

/// With its query kept.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}
