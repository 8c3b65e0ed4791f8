//! What a provider's error means: to wait, to compact, to give up, or that nobody knows.

use std::time::Duration;

use devrag_proto::trouble::{Signs, Trouble};
use genai::Error;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::interface::Failure;
use crate::text::{clipped, with_causes};

const MESSAGE_BYTES: usize = 2 << 10;

/// The last is OpenAI's word for a request that is larger than a whole minute's allowance.
const OVERFLOW: [&str; 11] = [
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "context size has been exceeded",
    "context length is only",
    "request too large for",
];
const STALE_REASONING: [&str; 3] = ["in `thinking` block", "invalid_encrypted_content", "could not be verified"];
/// Local servers answer these with 500, though the model has run.
const BAD_CALLS: [&str; 2] = ["error parsing tool call", "failed to parse tool call"];

const SIGNS: Signs = &[
    (Trouble::Other, &["jinja exception"]),
    (Trouble::BadSetting, &["unsupported_value", "unsupported_parameter", "not supported for this model"]),
    (Trouble::BadSetting, &["budget_tokens", "only works in thinking mode", "maximum allowed number of output tokens"]),
    (Trouble::NoCredit, &["credit balance", "insufficient_quota", "billing_error", "credits are depleted"]),
    (Trouble::SpendCap, &["api usage limits", "spend limit", "spending cap", "billing_hard_limit"]),
    (Trouble::BadKey, &["api_key_invalid", "api key not valid", "api key expired", "authentication_error"]),
    (Trouble::NotCovered, &["failed_precondition", "organization has been disabled", "must be verified"]),
    (Trouble::NoModel, &["model_not_found", "deploymentnotfound", "does not support tools"]),
    (Trouble::Limit(None), &["usage_limit_reached"]),
    (Trouble::Throttle, &["rate_limit", "too_many_requests"]),
    (
        Trouble::Outage,
        &["overloaded", "server_error", "\"api_error\"", "\"unavailable\"", "no_capacity", "timeout_error"],
    ),
];

pub fn of_error(error: &Error) -> Failure {
    match error {
        Error::HttpError { status, body, headers, .. } => of_reply(Some(status.as_u16()), headers, body),
        Error::ChatResponse { body, .. } => in_stream(body),
        Error::WebStream { error, .. } => match (error.downcast_ref::<Error>(), error.downcast_ref::<reqwest::Error>())
        {
            (Some(inner), _) => of_error(inner),
            (_, Some(cause)) if cause.is_connect() => refused(Trouble::Outage, with_causes(cause)),
            (_, Some(cause)) if cause.is_builder() => refused(Trouble::BadKey, with_causes(cause)),
            _ => Failure::Uncertain(with_causes(&**error)),
        },
        Error::StreamParse { serde_error, .. } => Failure::Uncertain(format!("its reply is garbled: {serde_error}")),
        Error::JsonValueExt(cause) => Failure::Uncertain(format!("its reply is garbled: {cause}")),
        other => refused(Trouble::Other, other.to_string()),
    }
}

/// An error that comes after the reply has begun.
pub fn in_stream(body: &Value) -> Failure {
    let status = [&body["code"], &body["error"]["code"]].into_iter().find_map(Value::as_u64);
    of_reply(status.and_then(|status| status.try_into().ok()), &HeaderMap::new(), &body.to_string())
}

fn refused(trouble: Trouble, message: String) -> Failure {
    Failure::Refused { trouble, delay: None, message }
}

fn of_reply(status: Option<u16>, headers: &HeaderMap, body: &str) -> Failure {
    let (lower, json) = (body.to_lowercase(), serde_json::from_str::<Value>(body).unwrap_or_default());
    let error = json.get("error").unwrap_or(&json);
    let words = clipped(error["message"].as_str().or(error.as_str()).unwrap_or(body), MESSAGE_BYTES);
    let message = status.map_or_else(|| words.clone(), |status| format!("HTTP {status}: {words}"));
    if status == Some(413) || OVERFLOW.iter().any(|phrase| lower.contains(phrase)) {
        return Failure::Overflow(message);
    }
    if STALE_REASONING.iter().any(|phrase| lower.contains(phrase)) {
        return Failure::StaleReasoning(message);
    }
    if BAD_CALLS.iter().any(|phrase| lower.contains(phrase)) {
        return Failure::Uncertain(message);
    }
    let delay = delay(headers, error);
    let trouble = match status {
        // A gateway has given up waiting, and the model may still be at work.
        Some(504 | 524) => return Failure::Uncertain(message),
        Some(300..=399) => Trouble::BadSetting,
        // Google words a minute's quota, a day's and an account with none alike.
        Some(429) if lower.contains("limit: 0,") || lower.contains("perday") && delay.is_none() => Trouble::NoCredit,
        Some(429) if lower.contains("perday") => return refused(Trouble::Limit(None), message),
        _ => Trouble::from_signs(SIGNS, body)
            .or_else(|| Trouble::from_http_status(status?.into()))
            .unwrap_or(Trouble::Other),
    };
    Failure::Refused { trouble, delay, message }
}

fn delay(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let mut details = error["details"].as_array().into_iter().flatten();
    let secs = (header("retry-after-ms").map(|millis| millis / 1000.0))
        .or_else(|| header("retry-after"))
        .or_else(|| error["resets_in_seconds"].as_f64())
        .or_else(|| details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()))
        .or_else(|| {
            let message = error["message"].as_str()?;
            let rest =
                ["try again in ", "retry after ", "retry in "].iter().find_map(|lead| message.split_once(lead))?.1;
            let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
            let scale = [("ms", 0.001), ("s", 1.0), (" sec", 1.0), ("m", 60.0), ("h", 3600.0)];
            Some(number.parse::<f64>().ok()? * scale.into_iter().find(|(name, _)| unit.starts_with(name))?.1)
        });
    Duration::try_from_secs_f64(secs?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(status: u16, body: &str) -> String {
        match of_reply(Some(status), &HeaderMap::new(), body) {
            Failure::Refused { trouble, delay: Some(delay), .. } => format!("{trouble:?} {delay:?}"),
            Failure::Refused { trouble, .. } => format!("{trouble:?}"),
            Failure::Overflow(_) => "Overflow".to_owned(),
            Failure::StaleReasoning(_) => "StaleReasoning".to_owned(),
            Failure::Uncertain(_) | Failure::Ended(_) => "Uncertain".to_owned(),
        }
    }

    #[test]
    fn each_providers_errors_are_told_apart() {
        let quota = |id: &str, more: &str| {
            format!(
                r#"{{"error":{{"details":[{{"@type":"x.QuotaFailure","violations":[{{"quotaId":"{id}"}}]}}{more}]}}}}"#
            )
        };
        let retry = r#",{"retryDelay":"7.5s"}"#;
        for (status, body, expected) in [
            (529, r#"{"error":{"type":"overloaded_error","message":"Overloaded"}}"#, "Outage"),
            (400, r#"{"error":{"message":"Your credit balance is too low"}}"#, "NoCredit"),
            (400, r#"{"error":{"message":"prompt is too long: 2 tokens > 1 maximum"}}"#, "Overflow"),
            (400, r#"{"error":{"message":"tools.0.name: bad"}}"#, "Other"),
            (429, r#"{"error":{"code":"insufficient_quota"}}"#, "NoCredit"),
            (429, r#"{"error":{"message":"Please try again in 250ms."}}"#, "Throttle 250ms"),
            (429, r#"{"error":{"type":"usage_limit_reached","resets_in_seconds":90}}"#, "Limit(None) 90s"),
            (429, r#"{"error":{"code":"rate_limit_exceeded","message":"Request too large for m"}}"#, "Overflow"),
            (404, r#"{"error":{"code":"DeploymentNotFound"}}"#, "NoModel"),
            (400, r#"{"error":{"message":"API key not valid."}}"#, "BadKey"),
            (429, &quota("RequestsPerMinute", retry), "Throttle 7.5s"),
            (429, &quota("RequestsPerDay", retry), "Limit(None)"),
            (429, &quota("RequestsPerDay", ""), "NoCredit"),
            (429, &quota("RequestsPerMinute", ""), "Throttle"),
            (
                429,
                r#"{"error":{"message":"Quota exceeded, limit: 0, model: m. Please retry in 45s."}}"#,
                "NoCredit 45s",
            ),
            (429, r#"{"error":{"message":"Please retry after 6 seconds."}}"#, "Throttle 6s"),
            (500, r#"{"error":{"type":"server_error","message":"Context size has been exceeded."}}"#, "Overflow"),
            (500, r#"{"error":{"type":"server_error","message":"Jinja Exception: no"}}"#, "Other"),
            (500, r#"{"error":"error parsing tool call"}"#, "Uncertain"),
            (400, r#"{"error":{"code":"invalid_encrypted_content"}}"#, "StaleReasoning"),
            (400, r#"{"error":{"code":"unsupported_value"}}"#, "BadSetting"),
            (502, "<html>Bad gateway</html>", "Outage"),
            (504, "", "Uncertain"),
        ] {
            assert_eq!(meaning(status, body), expected, "{body}");
        }
    }
}
