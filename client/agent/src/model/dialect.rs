//! Where each provider's API is, and what it can do.

use devrag_proto::agent::Provider;
use genai::adapter::AdapterKind;
use reqwest::Url;

use crate::http;

pub struct Dialect {
    pub adapter: AdapterKind,
    pub default_url: &'static str,
    pub key_header: &'static str,
    pub caching: Caching,
    pub has_strict_tools: bool,
    /// In what form the model's thinking is carried from turn to turn.
    pub reasoning: &'static str,
    pub context_tokens: u32,
    pub max_output_tokens: Option<u32>,
}

#[derive(PartialEq)]
pub enum Caching {
    /// The request says what to cache.
    Marked,
    /// A key sends an attempt's requests to one cache.
    Keyed,
    Implicit,
}

const RESPONSES: Dialect = Dialect {
    adapter: AdapterKind::OpenAIResp,
    default_url: "https://api.openai.com/v1",
    key_header: "authorization",
    caching: Caching::Keyed,
    has_strict_tools: true,
    reasoning: "encrypted",
    context_tokens: 128_000,
    max_output_tokens: None,
};

pub fn dialect(provider: Provider) -> Dialect {
    let plain = Dialect { caching: Caching::Implicit, has_strict_tools: false, reasoning: "signed", ..RESPONSES };
    match provider {
        Provider::Openai => RESPONSES,
        Provider::Azure => Dialect { key_header: "api-key", default_url: "", ..RESPONSES },
        Provider::OpenaiChat => Dialect { adapter: AdapterKind::OpenAI, reasoning: "plain", ..plain },
        Provider::Anthropic => Dialect {
            adapter: AdapterKind::Anthropic,
            default_url: "https://api.anthropic.com",
            key_header: "x-api-key",
            caching: Caching::Marked,
            context_tokens: 200_000,
            max_output_tokens: Some(32_000),
            ..plain
        },
        Provider::Google => Dialect {
            adapter: AdapterKind::Gemini,
            default_url: "https://generativelanguage.googleapis.com",
            key_header: "x-goog-api-key",
            ..plain
        },
    }
}

/// People give the base with or without the part that the provider's own SDK would add.
pub fn url(provider: Provider, mut base: Url, model: &str) -> Url {
    let added = match provider {
        Provider::Anthropic => &["/v1"][..],
        Provider::Azure => &["/v1", "/openai"],
        Provider::Google => &["/v1beta"],
        Provider::Openai | Provider::OpenaiChat => &[],
    };
    let path = base.path().trim_end_matches('/').to_owned();
    base.set_path(added.iter().fold(&*path, |path, part| path.strip_suffix(part).unwrap_or(path)));
    match provider {
        Provider::Anthropic => http::below(&base, "v1/messages"),
        Provider::Openai => http::below(&base, "responses"),
        Provider::OpenaiChat => http::below(&base, "chat/completions"),
        Provider::Azure => http::below(&base, "openai/v1/responses"),
        Provider::Google => {
            let model = model.trim_start_matches("models/");
            let mut url = http::below(&base, &format!("v1beta/models/{model}:streamGenerateContent"));
            url.query_pairs_mut().append_pair("alt", "sse");
            url
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_is_taken_as_people_write_it() {
        let url = |provider, base: &str| url(provider, base.parse().unwrap(), "m").to_string();
        for base in ["https://h", "https://h/", "https://h/openai", "https://h/openai/v1/"] {
            assert_eq!(url(Provider::Azure, base), "https://h/openai/v1/responses");
        }
        assert_eq!(url(Provider::Anthropic, "http://h/proxy/v1"), "http://h/proxy/v1/messages");
        assert_eq!(url(Provider::OpenaiChat, "http://h:1/v1/?a=b"), "http://h:1/v1/chat/completions?a=b");
        assert_eq!(url(Provider::Google, "http://h/v1beta"), "http://h/v1beta/models/m:streamGenerateContent?alt=sse");
    }
}
