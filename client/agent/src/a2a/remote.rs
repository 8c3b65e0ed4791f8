//! Calls to an A2A 1.0 agent over JSON-RPC, and only ever at the origin of its card.

use std::time::Duration;

use devrag_proto::agent::{A2A_TOKEN, Ending};
use devrag_proto::trouble::Trouble;
use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};

use crate::http;
use crate::session::{Result, Session};
use crate::text::{clipped, with_causes};

const VERSION: &str = "1.0";
const REPLY_BYTES: usize = 64 << 20;
pub const TASK_NOT_FOUND: i64 = -32001;
/// The other codes say that a request was not carried out.
const INTERNAL_ERROR: i64 = -32603;

pub struct Remote {
    client: Client,
    token: Option<String>,
    url: Url,
    tenant: Value,
    pub name: String,
}

pub enum Fault {
    /// The request has not been carried out. With JSON-RPC's code, if it got that far.
    Refused(Ending, Option<i64>),
    Unknown(String),
}

impl Fault {
    pub fn ending(self) -> Ending {
        match self {
            Self::Refused(ending, _) => ending,
            Self::Unknown(why) => Trouble::Outage.ending(&why),
        }
    }
}

impl Remote {
    /// `address` is that of the card, or the base below which it is.
    pub fn discover(session: &Session, address: &str, silence: Duration) -> Result<Self> {
        let base = http::address(address, "an A2A agent's address")?;
        let url = if base.path().ends_with(".json") { base } else { http::below(&base, ".well-known/agent-card.json") };
        let token = session.env.get(A2A_TOKEN).map(|token| token.trim().to_owned());
        let mut remote = Self { client: http::client(silence)?, token, url, tenant: Value::Null, name: String::new() };
        let bytes = session.until_stopped(remote.fetch(remote.url.as_str()))?.map_err(Fault::ending)?;
        let card: Value = serde_json::from_slice(&bytes).unwrap_or_default();

        let speaks_ours = |interface: &&Value| {
            let version = interface["protocolVersion"].as_str().unwrap_or_default();
            interface["protocolBinding"] == "JSONRPC" && version.split('.').next() == VERSION.split('.').next()
        };
        let interfaces: Vec<_> =
            card["supportedInterfaces"].as_array().into_iter().flatten().filter(speaks_ours).collect();
        let at_home = |interface: &&Value| {
            remote.own(interface["url"].as_str()?).ok().map(|url| (url, interface["tenant"].clone()))
        };
        (remote.url, remote.tenant) = match (interfaces.iter().find_map(at_home), interfaces.first()) {
            (Some(found), _) => found,
            (None, Some(other)) => return Err(remote.elsewhere(other["url"].as_str().unwrap_or_default())),
            (None, None) => {
                return Err(Ending::denied(format!("{} is no card with A2A {VERSION} over JSON-RPC", remote.url)));
            }
        };
        remote.name = clipped(card["name"].as_str().unwrap_or("the agent"), 200);
        Ok(remote)
    }

    fn own(&self, address: &str) -> Result<Url> {
        self.url
            .join(address)
            .ok()
            .filter(|url| url.origin() == self.url.origin())
            .ok_or_else(|| self.elsewhere(address))
    }

    fn elsewhere(&self, address: &str) -> Ending {
        let origin = self.url.origin().ascii_serialization();
        Ending::denied(format!(
            "the agent names {}, but is reached only at its card's origin, {origin}",
            clipped(address, 200)
        ))
    }

    pub async fn fetch(&self, address: &str) -> Result<Vec<u8>, Fault> {
        let url = self.own(address).map_err(|ending| Fault::Refused(Ending::failed(ending.message), None))?;
        self.send(self.client.get(url)).await
    }

    pub async fn call(&self, method: &str, mut params: Value) -> Result<Value, Fault> {
        if self.tenant.is_string() {
            params["tenant"] = self.tenant.clone();
        }
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let bytes = self.send(self.client.post(self.url.clone()).json(&request)).await?;
        let mut reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if reply["result"].is_object() {
            return Ok(reply["result"].take());
        }
        let why = format!(
            "{method}: {}",
            clipped(reply["error"]["message"].as_str().unwrap_or("its reply is garbled"), 1 << 10)
        );
        match reply["error"]["code"].as_i64() {
            Some(INTERNAL_ERROR) | None => Err(Fault::Unknown(why)),
            code => Err(Fault::Refused(Ending::denied(format!("the agent refuses {why}")), code)),
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Vec<u8>, Fault> {
        let mut request = request.header("A2A-Version", VERSION);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let mut reply = request.send().await.map_err(|error| match error.is_connect() || error.is_builder() {
            true => Fault::Refused(Trouble::Outage.ending(&with_causes(&error)), None),
            false => Fault::Unknown(with_causes(&error)),
        })?;
        let what = format!("{} answers {}", reply.url(), reply.status());
        let refused = |ending| Err(Fault::Refused(ending, None));
        match reply.status().as_u16() {
            200..=299 => {}
            401 | 403 => return refused(Trouble::BadKey.ending(&format!("{what}; its token comes from {A2A_TOKEN}"))),
            429 | 503 => {
                let secs = reply.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
                return refused(
                    secs.map_or(Trouble::Outage, |secs| Trouble::Limit(Some(Duration::from_secs(secs)))).ending(&what),
                );
            }
            500.. => return Err(Fault::Unknown(what)),
            _ => return refused(Ending::denied(what)),
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(|error| Fault::Unknown(with_causes(&error)))? {
            if bytes.len() + chunk.len() > REPLY_BYTES {
                return refused(Ending::failed(format!("the agent's reply has more than {REPLY_BYTES} bytes")));
            }
            bytes.extend(chunk);
        }
        Ok(bytes)
    }
}
