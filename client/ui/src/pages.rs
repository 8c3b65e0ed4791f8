//! The files of the page, built into the program.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};

use crate::dashboard::Dashboard;

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const ASSETS: &[(&str, &str)] = &assets![
    "actions.js",
    "api.js",
    "app.js",
    "dom.js",
    "drafts.js",
    "parts/attempts.js",
    "parts/changelog.js",
    "parts/decision.js",
    "parts/diff.js",
    "parts/document.js",
    "parts/evidence.js",
    "parts/goal.js",
    "parts/network.js",
    "parts/patch.js",
    "parts/remarks.js",
    "parts/review.js",
    "parts/run.js",
    "parts/search.js",
    "screens/board.js",
    "screens/editor.js",
    "screens/graph.js",
    "screens/inbox.js",
    "screens/report.js",
    "screens/task.js",
    "screens/timeline.js",
    "words.js",
    "style.css",
    "icon.svg"
];

pub(crate) async fn index(State(dashboard): State<Arc<Dashboard>>) -> Html<String> {
    let name: String = dashboard.name.chars().map(|c| format!("&#{};", u32::from(c))).collect();
    Html(include_str!("../assets/index.html").replace("{token}", &dashboard.token).replace("{name}", &name))
}

pub(crate) async fn asset(Path((_, name)): Path<(String, String)>) -> Result<impl IntoResponse, StatusCode> {
    let (_, content) = ASSETS.iter().find(|(known, _)| *known == name).ok_or(StatusCode::NOT_FOUND)?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *content))
}
