//! JSON-RPC messages, one a line.

use std::marker::PhantomData;

use devrag_proto::methods::{DaemonStatus, DaemonStop, Discover};
use devrag_proto::{Caller, Error, ErrorKind, Method, Result, limits};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// These take no `caller`, so that they work between any two versions.
const ANONYMOUS: [&str; 3] = [DaemonStatus::NAME, DaemonStop::NAME, Discover::NAME];

/// A `T` as the daemon sent it, with any fields that only a newer version knows.
#[derive(Clone, Debug)]
pub struct Raw<T> {
    pub json: Value,
    shape: PhantomData<T>,
}

impl<T: DeserializeOwned> Raw<T> {
    pub(crate) fn new(json: Value) -> Self {
        Self { json, shape: PhantomData }
    }

    pub fn parse(&self) -> Result<T> {
        self.parse_as()
    }

    /// Reads it as another type, such as one that leaves some fields raw.
    pub fn parse_as<U: DeserializeOwned>(&self) -> Result<U> {
        U::deserialize(&self.json).map_err(unreadable)
    }
}

pub struct Request {
    pub line: Vec<u8>,
    /// Whether it does no harm to send it again when its outcome is unknown.
    pub repeatable: bool,
}

impl Request {
    pub fn new<M: Method>(params: &M, caller: &Caller) -> Result<Self> {
        let line = encode(M::NAME, serde_json::to_value(params).map_err(unsendable)?, caller)?;
        Ok(Self { line, repeatable: M::READS || M::NAME == DaemonStop::NAME || caller.key.is_some() })
    }
}

fn encode(method: &str, params: Value, caller: &Caller) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Call<'a> {
        jsonrpc: &'a str,
        id: u8,
        method: &'a str,
        params: Params<'a>,
    }

    #[derive(Serialize)]
    struct Params<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        caller: Option<&'a Caller>,
        #[serde(flatten)]
        own: Value,
    }

    let params = Params { caller: (!ANONYMOUS.contains(&method)).then_some(caller), own: params };
    // A connection carries one call, so any id will do.
    let mut line = serde_json::to_vec(&Call { jsonrpc: "2.0", id: 1, method, params }).map_err(unsendable)?;
    line.push(b'\n');
    if line.len() > limits::REQUEST_BYTES {
        let (size, limit) = (line.len(), limits::REQUEST_BYTES);
        return Err(ErrorKind::LimitError.because(format!("the request has {size} bytes, and the limit is {limit}")));
    }
    Ok(line)
}

/// The result of a call, or its error.
pub fn response(line: &[u8]) -> Result<Value> {
    let mut message: Value = serde_json::from_slice(line).map_err(unreadable)?;
    match message.get("error") {
        Some(error) => Err(typed(&error["data"], error)),
        None => take_result(&mut message),
    }
}

/// The event in a notification, or the error that ended the subscription.
pub fn notification(line: &[u8]) -> Result<Value> {
    let mut message: Value = serde_json::from_slice(line).map_err(unreadable)?;
    let params = message.get_mut("params").ok_or_else(|| unreadable("it has no params"))?;
    match params.get("error") {
        Some(error) => Err(typed(error, error)),
        None => take_result(params),
    }
}

fn take_result(holder: &mut Value) -> Result<Value> {
    holder.get_mut("result").map(Value::take).ok_or_else(|| unreadable("it has no result"))
}

fn typed(error: &Value, context: &Value) -> Error {
    Error::deserialize(error)
        .unwrap_or_else(|_| ErrorKind::UnexpectedError.because(format!("the daemon answered with {context}")))
}

fn unsendable(error: serde_json::Error) -> Error {
    ErrorKind::UsageError.because(format!("the request cannot be sent as JSON: {error}"))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    ErrorKind::UnexpectedError
        .because(format!("cannot read the daemon's answer: {cause}"))
        .hint("compare `devrag --version` with `devrag daemon status`")
}
