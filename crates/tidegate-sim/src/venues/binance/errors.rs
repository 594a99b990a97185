//! Builds Binance's error replies. Clients match on the messages, so their wording must be Binance's.

use serde_json::{Value, json};

use super::Product;
use super::ip_limits::interval;
use super::window::FixedWindow;
use crate::Response;
use crate::exchange::{json_reply, set_header};

/// The caller's IP address in futures error messages. It is from a range reserved for documentation.
const CALLER_IP: &str = "192.0.2.7";
const STALE_TIMESTAMP: i32 = -1021;

#[derive(Debug)]
pub(super) struct ApiError {
    pub(super) status: u16,
    code: i32,
    message: String,
    retry_at_ms: Option<u64>,
}

impl ApiError {
    pub(super) fn new(code: i32, message: impl Into<String>) -> Self {
        Self { status: 400, code, message: message.into(), retry_at_ms: None }
    }

    pub(super) fn missing(name: &str) -> Self {
        Self::new(-1102, format!("Mandatory parameter '{name}' was not sent, was empty/null, or malformed."))
    }

    pub(super) fn unknown_path() -> Self {
        Self { status: 404, ..Self::new(-5000, "The simulator does not serve this path.") }
    }

    pub(super) fn no_key() -> Self {
        Self { status: 401, ..Self::new(-2014, "API-key format invalid.") }
    }

    pub(super) fn invalid_key() -> Self {
        let message = "Invalid API-key, IP, or permissions for action.";
        Self { status: 401, ..Self::new(-2015, message) }
    }

    pub(super) fn stale(message: &str) -> Self {
        Self::new(STALE_TIMESTAMP, message)
    }

    pub(super) fn is_stale(&self) -> bool {
        self.code == STALE_TIMESTAMP
    }

    pub(super) fn too_much_weight(product: Product, window: &FixedWindow, now_ms: u64) -> Self {
        let (limit, (count, unit)) = (window.limit, interval(window));
        let message = if product == Product::Futures {
            let period = if (count, unit) == (1, "MINUTE") { "minute" } else { &format!("{count} {unit}") };
            format!(
                "Too many requests; current limit of IP({CALLER_IP}) is {limit} requests per {period}. \
                 Please use the websocket for live updates to avoid polling the API."
            )
        } else {
            format!(
                "Too much request weight used; current limit is {limit} request weight per {count} {unit}. \
                 Please use WebSocket Streams for live updates to avoid polling the API."
            )
        };
        let retry_at_ms = Some(window.end_of(now_ms));
        Self { status: 429, code: -1003, message, retry_at_ms }
    }

    /// Builds the refusal for the order count. Sources disagree on whether it carries `Retry-After`, so the simulator
    /// sends none.
    pub(super) fn too_many_orders(product: Product, window: &FixedWindow) -> Self {
        let period = match (product, interval(window)) {
            (Product::Futures, (10, "SECOND")) => "TEN_SECONDS".to_owned(),
            (Product::Futures, (_, unit)) => unit.to_owned(),
            (_, (count, unit)) => format!("{count} {unit}"),
        };
        let message = format!("Too many new orders; current limit is {} orders per {period}.", window.limit);
        Self { status: 429, ..Self::new(-1015, message) }
    }

    pub(super) fn banned(product: Product, until_ms: u64) -> Self {
        let message = if product == Product::Futures {
            format!(
                "Way too many requests; IP({CALLER_IP}) banned until {until_ms}. \
                 Please use the websocket for live updates to avoid bans."
            )
        } else {
            format!(
                "Way too much request weight used; IP banned until {until_ms}. \
                 Please use WebSocket Streams for live updates to avoid bans."
            )
        };
        Self { status: 418, code: -1003, message, retry_at_ms: Some(until_ms) }
    }

    pub(super) fn to_json(&self) -> Value {
        json!({ "code": self.code, "msg": self.message })
    }

    pub(super) fn reply(&self, now_ms: u64) -> Response {
        let mut reply = json_reply(now_ms, self.status, self.to_json().to_string());
        if let Some(retry_at_ms) = self.retry_at_ms {
            set_header(&mut reply, "retry-after", retry_at_ms.saturating_sub(now_ms).div_ceil(1000));
        }
        reply
    }
}
