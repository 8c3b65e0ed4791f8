//! A model behind one of the providers' APIs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use devrag_proto::agent::{BuiltinSettings, Ending, ModelSettings, News, Provider};
use devrag_proto::trouble::Trouble;
use devrag_proto::{Env, Usage};
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent, ReasoningEffort, StreamEnd};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::json;

use super::dialect::{Caching, Dialect, dialect, url};
use super::frames::Frames;
use super::interface::{Failure, Model};
use super::{refusal, wire};
use crate::conversation::{BYTES_PER_TOKEN, Message, Reply, Stop, ToolSpec};
use crate::http;
use crate::session::{Result, Session, tell};
use crate::text::{headline, random_id};

/// Far more than any model writes at once, with the stream's own framing.
const STREAM_BYTES: usize = 128 << 20;
const NEWS_INTERVAL: Duration = Duration::from_millis(500);

pub struct ProviderModel {
    client: Client,
    target: ServiceTarget,
    dialect: Dialect,
    name: String,
    url: Url,
    settings: ModelSettings,
    cache_key: String,
    /// Until the provider says that this model has none.
    asks_for_reasoning: bool,
}

impl ProviderModel {
    pub fn new(env: &Env, provider: Provider, name: &str, settings: &BuiltinSettings) -> Result<Self> {
        let (dialect, variable) = (dialect(provider), provider.url_variable());
        let url = url(provider, http::address(env.get(variable).unwrap_or(dialect.default_url), variable)?, name);
        let mut headers = Vec::new();
        if let Some(key) = env.get(provider.key_variable()).map(str::trim) {
            let scheme = if dialect.key_header == "authorization" { "Bearer " } else { "" };
            headers.push((dialect.key_header.to_owned(), format!("{scheme}{key}")));
        }
        if provider == Provider::Anthropic {
            headers.push(("anthropic-version".to_owned(), "2023-06-01".to_owned()));
        }
        // The library would take the end of a name such as `coder-max` for an effort. The real name is sent below.
        let alias = if ReasoningEffort::from_model_name(name).0.is_some() { format!("{name}-") } else { name.into() };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.to_string()),
            auth: AuthData::RequestOverride { url: url.to_string(), headers: headers.into() },
            model: ModelIden::new(dialect.adapter, alias),
        };
        let client = Client::builder().with_reqwest(http::client(settings.reply_time)?).build();
        Ok(Self {
            client: client.map_err(|error| Ending::denied(error.to_string()))?,
            target,
            // Gemini sends its signatures unasked, and refuses the request for a model that does not think.
            asks_for_reasoning: provider != Provider::Google,
            dialect,
            name: name.to_owned(),
            url,
            settings: settings.model.clone(),
            cache_key: random_id(),
        })
    }

    fn options(&self, frames: &Arc<Mutex<Frames>>) -> ChatOptions {
        let mut options = ChatOptions::default().with_capture_usage(true).with_capture_content(true);
        options = options.with_capture_tool_calls(true).with_capture_reasoning_content(self.asks_for_reasoning);
        options.max_tokens = self.settings.max_output_tokens.or(self.dialect.max_output_tokens);
        let effort = self.settings.reasoning.map(|effort| effort.to_string());
        options.reasoning_effort = effort.as_deref().and_then(ReasoningEffort::from_keyword);
        options.extra_body = match self.dialect.adapter {
            AdapterKind::Gemini if effort.as_deref() == Some("none") => Some(
                json!({"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}, "maxOutputTokens": options.max_tokens}}),
            ),
            AdapterKind::Gemini => None,
            // In place of the library's, which asks for summaries that only verified organizations may have.
            AdapterKind::OpenAIResp => {
                Some(json!({"model": self.name, "reasoning": effort.map(|effort| json!({"effort": effort}))}))
            }
            _ => Some(json!({"model": self.name})),
        };
        // With no key, the library turns the cache of OpenAI's newer models off.
        if self.dialect.caching == Caching::Keyed || self.name.starts_with("gpt-") && !self.name.starts_with("gpt-oss")
        {
            options.prompt_cache_key = Some(self.cache_key.clone());
        }
        let frames = Arc::clone(frames);
        options.with_raw_frame_fn(move |_, frame| frames.lock().see(frame.data))
    }

    async fn stream(&self, request: ChatRequest) -> Result<StreamEnd, Failure> {
        let frames = Arc::new(Mutex::new(Frames::default()));
        let opened = self.client.exec_chat_stream(self.target.clone(), request, Some(&self.options(&frames))).await;
        let mut stream = opened.map_err(|error| refusal::of_error(&error))?.stream;
        let (mut text, mut told_at, mut has_output) = (String::new(), Instant::now(), false);
        while let Some(event) = stream.next().await {
            let frames = frames.lock();
            let doing = match event {
                _ if frames.bytes > STREAM_BYTES => return Err(Failure::Uncertain("its reply has no end".to_owned())),
                Err(_) | Ok(ChatStreamEvent::End(_)) if frames.failure().is_some() => {
                    return Err(frames.failure().map_or_else(cut_off, refusal::in_stream).after_output(has_output));
                }
                // The library's word for a chunk of Gemini's with no candidate.
                Err(genai::Error::ChatResponse { body, .. }) if body.get("finishReason").is_some() => continue,
                Err(error) => return Err(refusal::of_error(&error).after_output(has_output)),
                Ok(ChatStreamEvent::End(mut end)) => {
                    frames.complete(&mut end);
                    return Ok(end);
                }
                Ok(ChatStreamEvent::Start | ChatStreamEvent::Heartbeat) => continue,
                Ok(ChatStreamEvent::Chunk(chunk)) => {
                    text += &chunk.content;
                    headline(text.trim_end().rsplit('\n').next().unwrap_or_default(), 200)
                }
                Ok(ChatStreamEvent::ToolCallChunk(chunk)) => format!("writing a call to {}", chunk.tool_call.fn_name),
                Ok(_) => "thinking".to_owned(),
            };
            has_output = true;
            if told_at.elapsed() >= NEWS_INTERVAL {
                told_at = Instant::now();
                tell(News::Activity(doing));
            }
        }
        Err(cut_off())
    }

    /// A server that counts nothing gets an estimate, or no bound would hold.
    fn usage(&self, counted: genai::chat::Usage, conversation: &[Message], reply: &Reply) -> Usage {
        let tokens = |count: Option<i32>| count.and_then(|count| u64::try_from(count).ok());
        let guess = |bytes: usize| (bytes / BYTES_PER_TOKEN) as u64;
        let input =
            tokens(counted.prompt_tokens).unwrap_or_else(|| guess(conversation.iter().map(Message::bytes).sum()));
        let thoughts = tokens(counted.completion_tokens_details.and_then(|details| details.reasoning_tokens));
        let output = tokens(counted.completion_tokens)
            .unwrap_or_else(|| guess(Message::Model(reply.clone(), Vec::new()).bytes()) + thoughts.unwrap_or(0));
        let cache = counted.prompt_tokens_details.unwrap_or_default();
        let [cached, written] = [cache.cached_tokens, cache.cache_creation_tokens].map(|it| tokens(it).unwrap_or(0));
        self.priced(input, cached, written, output)
    }

    /// `input_tokens` includes those that were read from the cache, and those written to it.
    fn priced(&self, input_tokens: u64, cached: u64, written: u64, output_tokens: u64) -> Usage {
        let cost_usd = self.settings.prices.map(|prices| {
            let fresh = input_tokens.saturating_sub(cached + written);
            let parts = [
                (fresh, prices.input),
                (cached, prices.cached_input),
                (written, prices.cache_write),
                (output_tokens, prices.output),
            ];
            parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
        });
        Usage { cost_usd, input_tokens, output_tokens }
    }
}

fn cut_off() -> Failure {
    Failure::Uncertain("its reply was cut off".to_owned())
}

impl Model for ProviderModel {
    fn context_tokens(&self) -> usize {
        self.settings.context_tokens.unwrap_or(self.dialect.context_tokens) as usize
    }

    fn ask(&mut self, session: &Session, conversation: &[Message], tools: &[ToolSpec]) -> Result<Reply, Failure> {
        let request = wire::request(conversation, tools, &self.dialect);
        let mut end = match session.until_stopped(self.stream(request)).map_err(Failure::Ended)? {
            Ok(end) => end,
            Err(Failure::Refused { message, .. })
                if self.asks_for_reasoning && message.contains("Encrypted content is not supported") =>
            {
                self.asks_for_reasoning = false;
                return Err(Failure::Refused { trouble: Trouble::Throttle, delay: Some(Duration::ZERO), message });
            }
            Err(failure) => return Err(failure),
        };
        // Some of the library's adapters end a stream that was cut off as if it were whole.
        let stop = end.captured_stop_reason.take().ok_or_else(cut_off)?;
        let counted = end.captured_usage.take().unwrap_or_default();
        let mut reply = wire::reply(end, stop, self.dialect.adapter == AdapterKind::OpenAI);
        reply.usage = self.usage(counted, conversation, &reply);
        // llama-server's Responses does not say so.
        let is_at_the_limit =
            self.settings.max_output_tokens.is_some_and(|most| reply.usage.output_tokens >= most.into());
        if reply.stop == Stop::Finished && is_at_the_limit {
            reply.stop = Stop::Early("max_output_tokens".to_owned());
        }
        Ok(reply)
    }

    fn estimate(&self, input_tokens: u64) -> Usage {
        self.priced(input_tokens, 0, 0, 0)
    }

    fn examine(&mut self, session: &Session) -> Result<String> {
        let schema = json!({"type": "object", "properties": {"outcome": {"type": "string"}}, "required": ["outcome"]});
        let tool =
            [ToolSpec { name: "report".into(), description: "Say how you end".into(), schema, is_strict: false }];
        let prompt = [Message::User("This is a test. Call the tool `report` with the outcome `done`.".to_owned())];
        let reply = match self.ask(session, &prompt, &tool) {
            Err(Failure::Refused { delay: Some(Duration::ZERO), .. }) => self.ask(session, &prompt, &tool),
            first => first,
        };
        match reply {
            Ok(reply) if reply.calls.is_empty() => Err(Ending::denied(format!(
                "it answers, but calls no tool when told to; the model or its server's template may have no tools. It said: {}",
                headline(&reply.text, 200)
            ))),
            Ok(_) => {
                let Dialect { caching, has_strict_tools, reasoning, .. } = &self.dialect;
                let caching = if *caching == Caching::Implicit { "as its server does" } else { "on request" };
                Ok(format!(
                    "it streams and calls {}tools at {}, caches {caching}, and keeps {reasoning} reasoning; {} tokens of context; {}",
                    if *has_strict_tools { "strict " } else { "" },
                    self.url.origin().ascii_serialization(),
                    self.context_tokens(),
                    if self.settings.prices.is_some() { "priced" } else { "no prices" },
                ))
            }
            Err(Failure::Refused { trouble, message, .. }) => Err(trouble.ending(&message)),
            Err(Failure::Ended(ending)) => Err(ending),
            Err(Failure::Overflow(message) | Failure::StaleReasoning(message) | Failure::Uncertain(message)) => {
                Err(Ending::failed(message))
            }
        }
    }
}
