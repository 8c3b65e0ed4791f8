//! Calls to one repository's API: paging, conditional requests, rate limits and timeouts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use devrag_process::Cancel;
use devrag_proto::{Env, Time, VERSION};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::config::RedirectAuthHeaders;
use ureq::http::{HeaderMap, Request};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use crate::{Address, ForgeError, ForgeKind, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
const REPLY_BYTES: u64 = 32 << 20;
const MAX_PAGES: usize = 200;
/// Past this, the replies that are remembered are dropped.
const MEMORY_BYTES: usize = 64 << 20;
/// GitHub asks for a minute where it names no time. No limit of its own lasts longer than an hour.
const DEFAULT_PAUSE_SECS: u64 = 60;
const LONGEST_PAUSE_SECS: u64 = 3600;
/// GitHub asks for this between writes.
const WRITE_GAP: Duration = Duration::from_secs(1);
/// github.com serves it until March 2028, and older Enterprise Servers know no other.
const GITHUB_API_VERSION: &str = "2022-11-28";
const MESSAGE_CHARS: usize = 500;

/// What is kept from one exchange to the next.
#[derive(Default)]
pub struct Memory(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    /// By URL, each with its ETag.
    replies: HashMap<String, (String, Reply)>,
    bytes: usize,
    limited_until: Option<Time>,
    last_write: Option<Instant>,
}

#[derive(Clone)]
struct Reply {
    body: String,
    has_next_page: bool,
}

pub struct Http<'a> {
    agent: Agent,
    pub(crate) address: Address,
    /// Who has been found to have write access, or not to.
    pub(crate) writers: RefCell<HashMap<String, bool>>,
    token: String,
    memory: &'a Memory,
    cancel: Cancel,
}

/// As one segment of a path, or one value of a query.
pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl<'a> Http<'a> {
    pub(crate) fn new(address: &Address, token: String, env: &Env, memory: &'a Memory, cancel: Cancel) -> Result<Self> {
        let config = Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            // For a repository that has been renamed.
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .user_agent(format!("devrag/{VERSION}"))
            .proxy(proxy(address, env)?)
            .tls_config(TlsConfig::builder().root_certs(root_certs(env)?).build());
        Ok(Self {
            agent: config.build().new_agent(),
            address: address.clone(),
            writers: RefCell::default(),
            token,
            memory,
            cancel,
        })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parsed("GET", path, &self.call("GET", path, None)?.body)
    }

    pub(crate) fn text(&self, path: &str) -> Result<String> {
        Ok(self.call("GET", path, None)?.body)
    }

    pub(crate) fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: Value) -> Result<T> {
        let last_write = self.memory.0.lock().last_write.filter(|_| self.address.is_githubs_own());
        std::thread::sleep(last_write.map_or(Duration::ZERO, |at| WRITE_GAP.saturating_sub(at.elapsed())));
        self.memory.0.lock().last_write = Some(Instant::now());
        let reply = self.call(method, path, Some(body))?;
        parsed(method, path, if reply.body.is_empty() { "null" } else { &reply.body })
    }

    pub(crate) fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.pages(path, |page: Option<Vec<T>>| page.unwrap_or_default())
    }

    /// The items of every page. The links in a reply are not followed, so the token goes nowhere else.
    pub(crate) fn pages<P: DeserializeOwned, T>(&self, path: &str, items: impl Fn(P) -> Vec<T>) -> Result<Vec<T>> {
        let (mut all, joint) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        for number in 1..=MAX_PAGES {
            let size = if self.address.kind == ForgeKind::Github { "per_page=100" } else { "limit=50" };
            let reply = self.call("GET", &format!("{path}{joint}{size}&page={number}"), None)?;
            let page = items(parsed("GET", path, &reply.body)?);
            // Gitea gives some lists no link, and its admin may lower the size of a page.
            let is_last = if self.address.kind == ForgeKind::Github { !reply.has_next_page } else { page.is_empty() };
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
        Err(ForgeError::Malformed { call: format!("GET {path}"), why: format!("it has over {MAX_PAGES} pages") })
    }

    fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Reply> {
        let (url, now) = (format!("{}{path}", self.address.api()), Time::from(SystemTime::now()));
        if let Some(until) = self.memory.0.lock().limited_until.filter(|until| *until > now) {
            return Err(ForgeError::Limited(until));
        }
        if self.cancel.is_cancelled() {
            return Err(ForgeError::Unreachable("the work was stopped".to_owned()));
        }
        let known = self.memory.0.lock().replies.get(&url).filter(|_| body.is_none()).cloned();
        let (status, headers, text) = self.exchange(method, &url, body, known.as_ref().map(|(tag, _)| tag.as_str()))?;
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let reply = Reply { body: text, has_next_page: header("link").is_some_and(|it| it.contains(r#"rel="next""#)) };
        let call = format!("{method} {}{path}", self.address.repo);
        match (status, known) {
            (304, Some((_, mut known))) => {
                // A full last page stays the same when another comes after it.
                known.has_next_page |= reply.has_next_page || is_a_full_page(&known.body);
                Ok(known)
            }
            (200..300, _) => {
                if let Some(tag) = header("etag").filter(|_| method == "GET") {
                    self.memory.0.lock().keep(url, tag, &reply);
                }
                Ok(reply)
            }
            (401, _) => Err(ForgeError::BadToken),
            (500.., _) => Err(ForgeError::Unreachable(format!("it answers {call} with {status}"))),
            _ => Err(match pause_secs(status, &header, &reply.body, now) {
                Some(secs) => {
                    let until = now.plus_secs(secs.clamp(1, LONGEST_PAUSE_SECS));
                    self.memory.0.lock().limited_until = Some(until);
                    ForgeError::Limited(until)
                }
                None => ForgeError::Refused { call, status, message: said(&reply.body) },
            }),
        }
    }

    fn exchange(
        &self,
        method: &str,
        url: &str,
        body: Option<Value>,
        tag: Option<&str>,
    ) -> Result<(u16, HeaderMap, String)> {
        let mut request =
            Request::builder().method(method).uri(url).header("authorization", format!("Bearer {}", self.token));
        if self.address.kind == ForgeKind::Github {
            request = request
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", GITHUB_API_VERSION);
        }
        if let Some(tag) = tag {
            request = request.header("if-none-match", tag);
        }
        let response = match body {
            Some(body) => {
                request.header("content-type", "application/json").body(body.to_string()).map(|it| self.agent.run(it))
            }
            None if url.ends_with("/logs") => request.body(()).map(|it| {
                // It is served from a store, which must not get the token.
                self.agent
                    .run(self.agent.configure_request(it).redirect_auth_headers(RedirectAuthHeaders::Never).build())
            }),
            None => request.body(()).map(|it| self.agent.run(it)),
        };
        let unreachable = |error: ureq::Error| ForgeError::Unreachable(error.to_string());
        let response =
            response.map_err(|error| ForgeError::Setting(format!("forge.url or the token is malformed: {error}")))?;
        let (head, body) = response.map_err(unreachable)?.into_parts();
        let bytes = body.into_with_config().limit(REPLY_BYTES).read_to_vec().map_err(unreachable)?;
        Ok((head.status.as_u16(), head.headers, String::from_utf8_lossy(&bytes).into_owned()))
    }
}

impl Remembered {
    fn keep(&mut self, url: String, tag: &str, reply: &Reply) {
        if self.bytes > MEMORY_BYTES {
            (self.replies, self.bytes) = Default::default();
        }
        self.bytes += reply.body.len();
        let replaced = self.replies.insert(url, (tag.to_owned(), reply.clone()));
        self.bytes -= replaced.map_or(0, |(_, old)| old.body.len());
    }
}

fn is_a_full_page(body: &str) -> bool {
    serde_json::from_str::<Vec<serde::de::IgnoredAny>>(body).is_ok_and(|items| items.len() == 100)
}

/// How long to stay away, if the refusal is a rate limit.
fn pause_secs<'a>(status: u16, header: &dyn Fn(&str) -> Option<&'a str>, body: &str, now: Time) -> Option<u64> {
    let number = |name| header(name).and_then(|value| value.parse::<u64>().ok());
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let named = number("retry-after").or(reset.map(|epoch| (epoch + 1).saturating_sub(now.millis() as u64 / 1000)));
    let unnamed = (status == 429 || body.contains("rate limit")).then_some(DEFAULT_PAUSE_SECS);
    named.or(unnamed).filter(|_| [403, 429].contains(&status))
}

fn said(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let details = json["errors"].as_array().into_iter().flatten().filter_map(|error| error["message"].as_str());
    let parts: Vec<&str> = json["message"].as_str().into_iter().chain(details).collect();
    parts.join("; ").chars().take(MESSAGE_CHARS).collect()
}

fn parsed<T: DeserializeOwned>(method: &str, path: &str, body: &str) -> Result<T> {
    serde_json::from_str(body)
        .map_err(|why| ForgeError::Malformed { call: format!("{method} {path}"), why: why.to_string() })
}

/// From the caller's environment. The daemon's own is only that of whoever started it first.
fn proxy(address: &Address, env: &Env) -> Result<Option<Proxy>> {
    let either = |name: &str| env.get(name).or(env.get(&name.to_uppercase()));
    let host = address.host().split(':').next().unwrap_or_default();
    let is_exempt =
        |entry: &str| entry == "*" || format!(".{host}").ends_with(&format!(".{}", entry.trim_start_matches('.')));
    let is_direct =
        !address.url.starts_with("https:") || either("no_proxy").unwrap_or("").split(',').map(str::trim).any(is_exempt);
    let proxy = either("https_proxy").filter(|_| !is_direct).map(Proxy::new).transpose();
    proxy.map_err(|error| ForgeError::Setting(format!("HTTPS_PROXY: {error}")))
}

fn root_certs(env: &Env) -> Result<RootCerts> {
    let Some(file) = env.get("SSL_CERT_FILE") else { return Ok(RootCerts::WebPki) };
    let pem = std::fs::read(file).map_err(|error| ForgeError::Setting(format!("SSL_CERT_FILE, {file}: {error}")))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()))
}
