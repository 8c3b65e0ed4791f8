//! JSON-RPC 2.0 over jsonrpsee's method table. Its own servers would cancel a merge when the client hangs up.

use devrag_proto::{Error, ErrorKind, limits};
use jsonrpsee::core::id_providers::RandomIntegerIdProvider;
use jsonrpsee::core::server::{BoundedSubscriptions, MethodResponse, MethodSink, SubscriptionState};
use jsonrpsee::types::error::{INVALID_REQUEST_CODE, METHOD_NOT_FOUND_CODE, PARSE_ERROR_CODE};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Id, Params, TwoPointZero};
use jsonrpsee::{ConnectionId, Extensions, MethodCallback, Methods};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tokio::sync::mpsc::{self, Sender};

use super::call::Peer;
use super::request_id::RequestId;

/// For every typed error that JSON-RPC has no code of its own for.
pub const TYPED_ERROR_CODE: i32 = -32000;
/// The replies to one batch are held together.
const BATCH_REPLY_BYTES: usize = 256 << 20;

type Reply = Box<RawValue>;

pub struct Dispatcher {
    methods: Methods,
    connection: ConnectionId,
    peer: Peer,
    outbox: Sender<Reply>,
    subscriptions: BoundedSubscriptions,
}

/// A request or, with no `id` at all, a notification.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(rename = "jsonrpc")]
    _version: TwoPointZero,
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

pub fn wire_error(code: i32, error: Error) -> ErrorObjectOwned {
    ErrorObject::owned(code, error.message.clone(), Some(error))
}

/// For what cannot be put down to a request.
pub fn refusal(error: Error) -> Reply {
    failure(Id::Null, TYPED_ERROR_CODE, error)
}

fn failure(id: Id, code: i32, error: Error) -> Reply {
    MethodResponse::error(id, wire_error(code, error)).into_json()
}

fn usage(id: Id, code: i32, message: impl ToString) -> Reply {
    failure(id, code, ErrorKind::UsageError.because(message.to_string()))
}

impl Dispatcher {
    pub fn new(methods: Methods, number: usize, peer: Peer, outbox: Sender<Reply>) -> Self {
        let subscriptions = BoundedSubscriptions::new(limits::SUBSCRIPTIONS_PER_CONNECTION);
        Self { methods, connection: ConnectionId(number), peer, outbox, subscriptions }
    }

    pub async fn answer(&self, line: &[u8]) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let reply = match serde_json::from_slice::<&RawValue>(line) {
            Ok(json) if json.get().starts_with('[') => self.batch(json).await,
            Ok(json) => self.single(json, false).await,
            Err(error) => Some(usage(Id::Null, PARSE_ERROR_CODE, format_args!("the line is not JSON: {error}"))),
        };
        if let Some(reply) = reply {
            _ = self.outbox.send(reply).await;
        }
    }

    pub async fn refuse_long_line(&self) {
        let error = ErrorKind::LimitError.because(format!(
            "a request may have {} bytes, and all that are unfinished {}",
            limits::REQUEST_BYTES,
            limits::UNFINISHED_BYTES
        ));
        _ = self.outbox.send(failure(Id::Null, INVALID_REQUEST_CODE, error)).await;
        self.hang_up();
    }

    /// Each holds a sender of its own.
    pub fn has_subscriptions(&self) -> bool {
        self.outbox.strong_count() > 1
    }

    pub fn hang_up(&self) {
        self.peer.gone.cancel();
    }

    async fn batch(&self, json: &RawValue) -> Option<Reply> {
        let too_much =
            |what: String| Some(failure(Id::Null, INVALID_REQUEST_CODE, ErrorKind::LimitError.because(what)));
        let calls: Vec<&RawValue> = serde_json::from_str(json.get()).unwrap_or_default();
        if calls.is_empty() {
            return Some(usage(Id::Null, INVALID_REQUEST_CODE, "the batch is empty"));
        } else if calls.len() > limits::BATCH_CALLS {
            return too_much(format!("a batch may have {} calls", limits::BATCH_CALLS));
        }
        let (mut replies, mut bytes) = (Vec::new(), 0);
        for (done, call) in calls.into_iter().enumerate() {
            if bytes > BATCH_REPLY_BYTES {
                replies.extend(too_much(format!(
                    "the replies passed {BATCH_REPLY_BYTES} bytes; only {done} calls were made"
                )));
                break;
            }
            replies.extend(self.single(call, true).await.inspect(|reply| bytes += reply.get().len()));
            // Brief calls never wait, and all connections share this thread.
            tokio::task::yield_now().await;
        }
        serde_json::value::to_raw_value(&replies).ok().filter(|_| !replies.is_empty())
    }

    async fn single(&self, json: &RawValue, in_batch: bool) -> Option<Reply> {
        let message = serde_json::from_str::<Message>(json.get()).ok().filter(|_| json.get().starts_with('{'));
        let Some((id, message)) = message.and_then(|message| Some((RequestId::of(message.id)?, message))) else {
            let (id, _) = jsonrpsee::core::server::prepare_error(json.get().as_bytes());
            let expected = r#"a request is {"jsonrpc":"2.0","id":…,"method":"…","params":{…}}"#;
            return Some(usage(id, INVALID_REQUEST_CODE, expected));
        };
        let reply = self.call(&id, &message, message.id.is_some() && !in_batch).await?;
        message.id.map(|_| id.put_into(reply))
    }

    /// Where a subscription sends its own reply, and then its events.
    fn sink(&self, id: &RequestId) -> MethodSink {
        let (id, outbox) = (id.clone(), self.outbox.clone());
        if id.is_as_given() {
            return MethodSink::new(outbox);
        }
        let (sender, mut messages) = mpsc::channel(1);
        tokio::spawn(async move {
            let forward = async {
                let mut next = messages.recv().await.map(|reply| id.put_into(reply));
                while let Some(message) = next {
                    _ = outbox.send(message).await;
                    next = messages.recv().await;
                }
            };
            tokio::select! {
                () = forward => {}
                () = outbox.closed() => {}
            }
        });
        MethodSink::new(sender)
    }

    async fn call(&self, request: &RequestId, message: &Message<'_>, alone: bool) -> Option<Reply> {
        let id = request.for_jsonrpsee();
        let params = Params::new(message.params.map(RawValue::get)).into_owned();
        let mut extensions = Extensions::new();
        extensions.insert(self.peer.clone());
        let response = match self.methods.method(&message.method) {
            Some(MethodCallback::Async(method)) => method(id, params, self.connection, usize::MAX, extensions).await,
            Some(MethodCallback::Sync(method)) => method(id, params, usize::MAX, extensions),
            Some(MethodCallback::Unsubscription(method)) => method(id, params, self.connection, usize::MAX, extensions),
            Some(MethodCallback::Subscription(_)) if !alone => {
                return Some(usage(id, INVALID_REQUEST_CODE, "subscribe with a request on a line of its own"));
            }
            Some(MethodCallback::Subscription(method)) => {
                let Some(subscription_permit) = self.subscriptions.acquire() else {
                    let limit = format!("a connection may have {} subscriptions", limits::SUBSCRIPTIONS_PER_CONNECTION);
                    return Some(failure(id, TYPED_ERROR_CODE, ErrorKind::LimitError.because(limit)));
                };
                let state = SubscriptionState {
                    conn_id: self.connection,
                    id_provider: &RandomIntegerIdProvider,
                    subscription_permit,
                };
                // It sends its own reply, ahead of the first event.
                method(id, params, self.sink(request), state, extensions).await;
                return None;
            }
            None => {
                let error = ErrorKind::UsageError.because(format!("there is no method {:?}", message.method));
                let hint = "`rpc.discover` lists them; `devrag daemon stop` makes way for a newer daemon";
                return Some(failure(id, METHOD_NOT_FOUND_CODE, error.hint(hint)));
            }
        };
        Some(response.into_json())
    }
}
