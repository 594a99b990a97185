//! Reads a receiver's reply: whether it has taken the alert, and if not, whether and when to try again.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::url::{ReceiverUrl, Service};
use crate::response::headers;
use crate::values::{Span, UnixTime};

/// Why a receiver did not take an alert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SendFailure {
    /// The cause, in words that hold no secret.
    pub cause: String,
    /// The wait that the receiver has asked for.
    pub retry_after: Option<Duration>,
    /// Whether the same alert would be refused again.
    pub is_final: bool,
}

impl SendFailure {
    /// A failure that may pass, such as a connection that is refused.
    pub fn transient(cause: impl ToString) -> SendFailure {
        SendFailure { cause: cause.to_string(), retry_after: None, is_final: false }
    }
}

impl ReceiverUrl {
    /// # Errors
    /// If the receiver has not taken the alert. The body is never quoted, since servers repeat the URL in their errors.
    pub fn read_reply(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        now: UnixTime,
    ) -> Result<(), SendFailure> {
        if status.is_success() {
            return Ok(());
        }
        let is_chat = matches!(self.service, Service::Slack | Service::Discord | Service::Telegram);
        // A user's own server may be behind a proxy that answers 403 or 404 while the server restarts.
        let (hint, is_final) = match status.as_u16() {
            300..400 => (", and redirects are not followed: give the URL that it leads to", false),
            400 | 403 if self.service == Service::Telegram => {
                (": check `chat_id`, and that the Telegram bot is in that chat or has been started", true)
            }
            401 | 403 | 404 | 410 => (": check the URL, and that it has not been revoked", is_chat),
            400 | 413 | 415 | 422 => ("", true),
            _ => ("", false),
        };
        let retry_after = wait_in(body).or_else(|| headers::retry_after(headers, now).map(Span::duration));
        Err(SendFailure {
            cause: format!("it answered HTTP {}{hint}", status.as_u16()),
            retry_after,
            is_final,
        })
    }
}

/// Slack states its wait in `Retry-After` (api.slack.com/docs/rate-limits). Discord's body has `retry_after`, and
/// Telegram's has `parameters.retry_after`, both in seconds (their API references, as of 2026-12-31).
fn wait_in(body: &[u8]) -> Option<Duration> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let seconds = body.get("retry_after").or(body.pointer("/parameters/retry_after"))?;
    Duration::try_from_secs_f64(seconds.as_f64()?).ok()
}
