//! Who gets in: a page of our own, on loopback, that knows the secret.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::dashboard::Dashboard;

/// With Trusted Types and no policy, the browser refuses to make markup of any string.
const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(crate) async fn admit(State(dashboard): State<Arc<Dashboard>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &dashboard.token) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(request: &Request, token: &str) -> Option<(StatusCode, &'static str)> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST).unwrap_or_default();
    // Any port, because an SSH tunnel may have another. Another name would be DNS rebinding.
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    if !["127.0.0.1", "localhost"].contains(&name) || port.parse::<u16>().is_err() {
        return Some((StatusCode::FORBIDDEN, "The dashboard answers only to 127.0.0.1 and localhost.\n"));
    }
    if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Some((StatusCode::FORBIDDEN, "Another site may not use the dashboard.\n"));
    }
    let given = match request.uri().path() {
        "/" => request.uri().query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("token="))),
        path => path.split('/').nth(1),
    };
    let knows_secret = bool::from(given.unwrap_or_default().as_bytes().ct_eq(token.as_bytes()));
    (!knows_secret).then_some((StatusCode::UNAUTHORIZED, "Open the whole URL that `devrag ui` printed.\n"))
}
