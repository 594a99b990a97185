//! The gateway's own pages: the dashboard, `/status`, `/metrics` and the health check.

mod history;
pub(crate) mod live_charts;
pub(crate) mod metrics;
pub(crate) mod status;

use std::sync::Arc;

use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use http::{HeaderValue, Method, StatusCode};
use serde_json::json;

use self::history::Range;
use self::status::Status;
use crate::proxy::refusal::{self, Refusal, Response};
use crate::server::State;

/// The dashboard can load nothing from elsewhere, run no script but its own, and be framed by nobody.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = concat!(
    include_str!("../../dashboard/text.js"),
    include_str!("../../dashboard/controls.js"),
    include_str!("../../dashboard/chart.js"),
    include_str!("../../dashboard/events.js"),
    include_str!("../../dashboard/health.js"),
    include_str!("../../dashboard/pages.js"),
    include_str!("../../dashboard/venues.js"),
    include_str!("../../dashboard/live.js"),
    include_str!("../../dashboard/history.js"),
    include_str!("../../dashboard/gateway.js"),
    include_str!("../../dashboard/input.js"),
    include_str!("../../dashboard/main.js"),
);
/// The dashboard's files, by path and type. The first is the page itself.
const FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("../../dashboard/index.html")),
    ("/_/style.css", "text/css; charset=utf-8", include_str!("../../dashboard/style.css")),
    ("/_/script.js", "text/javascript; charset=utf-8", SCRIPT),
    ("/_/icon.svg", "image/svg+xml", include_str!("../../dashboard/icon.svg")),
    ("/_/alarm.svg", "image/svg+xml", include_str!("../../dashboard/alarm.svg")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Page {
    /// One of [`FILES`].
    File(usize),
    Health,
    Status,
    Metrics,
    /// The live charts' points, from a time on.
    LiveCharts(u64),
    History(Range),
}

impl Page {
    pub(crate) const DASHBOARD: Page = Page::File(0);

    pub(crate) fn at(path: &str) -> Option<Page> {
        let live = || path.strip_prefix("/_/live/")?.parse().ok().map(Page::LiveCharts);
        match path {
            "/healthz" => Some(Page::Health),
            "/status" => Some(Page::Status),
            "/metrics" => Some(Page::Metrics),
            "/_/history/24h" => Some(Page::History(Range::Day)),
            "/_/history/7d" => Some(Page::History(Range::Week)),
            _ => FILES.iter().position(|(known, ..)| *known == path).map(Page::File).or_else(live),
        }
    }

    /// Whether the page is the same on every gateway, and so needs no token.
    pub(crate) fn is_static(self) -> bool {
        matches!(self, Page::File(_) | Page::Health)
    }

    pub(crate) async fn show(self, method: &Method, state: &Arc<State>) -> Result<Response, Refusal> {
        if method != Method::GET && method != Method::HEAD {
            return Err(Refusal::invalid(
                StatusCode::METHOD_NOT_ALLOWED,
                "invalid",
                "this page can only be read",
            ));
        }
        let mut response = if self.is_static() {
            self.make(state)
        } else {
            let _turn = match self {
                Page::History(_) => Some(state.reading_history.lock().await),
                _ => None,
            };
            let owned = Arc::clone(state);
            state.pages.run(move || self.make(&owned)).await
        };
        for (name, value) in
            [(CACHE_CONTROL, "no-store"), (CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")]
        {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Ok(response)
    }

    fn make(self, state: &State) -> Response {
        match self {
            Page::File(at) => refusal::own(StatusCode::OK, FILES[at].1, FILES[at].2.to_owned()),
            Page::Health => refusal::own(StatusCode::OK, refusal::PLAIN_TEXT, "ok\n".to_owned()),
            Page::LiveCharts(since_ms) => {
                refusal::json(StatusCode::OK, state.live_charts.json(since_ms).to_string())
            }
            Page::History(range) => match range.json(&state.store) {
                Ok(json) => refusal::json(StatusCode::OK, json),
                Err(error) => refusal::json(
                    StatusCode::SERVICE_UNAVAILABLE,
                    json!({ "error": error.to_string() }).to_string(),
                ),
            },
            Page::Metrics => {
                refusal::own(StatusCode::OK, metrics::CONTENT_TYPE, metrics::text(Status::of_gateway(state)))
            }
            Page::Status => {
                let status = Status::of_gateway(state);
                let code =
                    if status.error.is_some() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
                refusal::json(code, serde_json::to_string_pretty(&status).unwrap_or_default() + "\n")
            }
        }
    }
}
