//! Fetches a gateway's `/status`, for `tidegate status --gateway`. That is the only way to see a gateway's memory
//! store, or that it cannot reach its store.

use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;
use tidegate::embed::printable;

use crate::Failure;
use crate::settings::variable;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_STATUS: usize = 256 << 20;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(super) async fn status(url: &str) -> Result<Value, Failure> {
    let read = tokio::time::timeout(TIMEOUT, fetch(url)).await.unwrap_or_else(|_| Err("timed out".into()));
    read.map_err(|error| {
        let causes = std::iter::successors(Some::<&dyn std::error::Error>(&*error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        // The message leaves out the URL, which may hold a password.
        Failure::failed(format!("cannot read the gateway's status: {}", printable(&cause)))
    })
}

async fn fetch(url: &str) -> Result<Value, BoxError> {
    let mut request = Request::get(format!("{}/status", url.trim_end_matches('/')));
    if let Some(token) = variable("TIDEGATE_TOKEN") {
        request = request.header("tidegate-token", token);
    }
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = client.request(request.body(Empty::<Bytes>::new())?).await?.into_parts();
    let body = Limited::new(body, LONGEST_STATUS).collect().await?.to_bytes();
    let status: Value = serde_json::from_slice(&body).unwrap_or_default();
    match status["error"].as_str() {
        _ if status["venues"].is_array() => Ok(status),
        Some(refusal) => Err(refusal.rsplit(": ").next().unwrap_or(refusal).into()),
        None => Err(format!("it answered {}, and not as a gateway does", head.status).into()),
    }
}
