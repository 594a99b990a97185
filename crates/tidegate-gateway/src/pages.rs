//! The gateway's own pages.

use std::fmt::Write;
use std::sync::Arc;

use http::{Method, StatusCode};
use tidegate::{Error, Snapshot, Store};

use crate::answer::{self, Refusal, Response};
use crate::server::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Page {
    Home,
    Health,
    Status,
}

impl Page {
    pub(crate) fn at(path: &str) -> Option<Page> {
        match path {
            "/" => Some(Page::Home),
            "/healthz" => Some(Page::Health),
            "/status" => Some(Page::Status),
            _ => None,
        }
    }

    pub(crate) async fn show(self, method: &Method, state: &Arc<State>) -> Result<Response, Refusal> {
        if method != Method::GET && method != Method::HEAD {
            return Err(Refusal::invalid(
                StatusCode::METHOD_NOT_ALLOWED,
                "invalid",
                "this page can only be read",
            ));
        }
        Ok(match self {
            Page::Home => answer::text(home(state)),
            Page::Health => answer::text("ok\n".to_owned()),
            Page::Status => {
                let state = Arc::clone(state);
                let status =
                    tokio::task::spawn_blocking(move || status(&state).map_err(|error| error.to_string()))
                        .await;
                match status.unwrap_or_else(|error| Err(error.to_string())) {
                    Ok(status) => answer::json(StatusCode::OK, status),
                    Err(error) => answer::json(
                        StatusCode::SERVICE_UNAVAILABLE,
                        serde_json::json!({ "error": error }).to_string(),
                    ),
                }
            }
        })
    }
}

fn home(state: &State) -> String {
    let mut page = "Tidegate. Budgets and pauses are at /status. A bot's base URL is one of:\n\n".to_owned();
    for door in state.venues.iter() {
        let _ = writeln!(page, "  /{}@BOT", door.venue.name);
    }
    page
}

fn status(state: &State) -> Result<String, Error> {
    let mut snapshots: Vec<Snapshot> = Vec::new();
    for door in state.venues.iter() {
        if snapshots.iter().all(|shown| shown.name != door.venue.ledger_name()) {
            snapshots.push(door.limiter.snapshot()?);
        }
    }
    Ok(status_json(&state.store, &snapshots))
}

/// The JSON of `/status` and of `tidegate status --json`.
pub fn status_json(store: &Store, venues: &[Snapshot]) -> String {
    let status = serde_json::json!({ "version": env!("CARGO_PKG_VERSION"), "store": store.to_string(), "venues": venues });
    format!("{status:#}\n")
}
