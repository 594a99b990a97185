//! Builds Binance's error replies. Clients match on the messages, so their wording must be Binance's.

use super::Product;
use super::window::FixedWindow;
use crate::venues::prelude::*;

/// The caller's IP address in futures error messages. It is from a range reserved for documentation.
const CALLER_IP: &str = "192.0.2.7";

pub(super) fn bad_request(code: i32, message: impl Into<String>) -> CallError {
    CallError::Native(400, code, message.into())
}

/// Returns the HTTP status and the body of an error. Spot has its own codes for errors about an order.
pub(super) fn describe(error: &CallError, is_spot: bool) -> (u16, Value) {
    let (status, code, text) = match error {
        CallError::Native(status, code, text) => (*status, *code, text.as_str()),
        CallError::NativeBody(status, body) => return (*status, body.clone()),
        CallError::Parameter(name) => {
            let text = format!("Mandatory parameter '{name}' was not sent, was empty/null, or malformed.");
            return describe(&bad_request(-1102, text), is_spot);
        }
        CallError::UnknownInstrument => (400, -1121, "Invalid symbol."),
        CallError::NoKey => (401, -2014, "API-key format invalid."),
        CallError::DeadKey => (401, -2015, "Invalid API-key, IP, or permissions for action."),
        CallError::BadSignature => (400, -1022, "Signature for this request is not valid."),
        CallError::Stale => (400, -1021, "Timestamp for this request is outside of the recvWindow."),
        CallError::Early => (400, -1021, "Timestamp for this request was 1000ms ahead of the server's time."),
        CallError::UnknownOrder => (400, -2011, "Unknown order sent."),
        CallError::DuplicateId if is_spot => (400, -2010, "Duplicate order sent."),
        CallError::DuplicateId => (400, -4116, "ClientOrderId is duplicated."),
        CallError::InsufficientFunds if is_spot => {
            (400, -2010, "Account has insufficient balance for requested action.")
        }
        CallError::InsufficientFunds => (400, -2019, "Margin is insufficient."),
        CallError::TooManyOpenOrders if is_spot => (400, -1013, "Filter failure: MAX_NUM_ORDERS"),
        CallError::TooManyOpenOrders => (400, -2025, "Reach max open order limit."),
        CallError::NothingToReduce => (400, -2022, "ReduceOnly Order is rejected."),
        // An unknown route is the only other error that Binance has.
        _ => (404, -5000, "The simulator does not serve this path."),
    };
    (status, json!({ "code": code, "msg": text }))
}

/// Builds the reply. There is no envelope, and a handler's string is taken to be the JSON text itself.
pub(super) fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
    let is_spot = ["/api/", "/papi/v1/margin/"].iter().any(|start| request.uri().path().starts_with(start));
    let (status, body) = result.map_or_else(|error| describe(&error, is_spot), |body| (200, body));
    json_reply(now_ms, status, unquoted(&body))
}

fn report_retry(enforcer: &mut Enforcer, at_ms: u64) {
    enforcer.report("retry-after", at_ms.saturating_sub(enforcer.now_ms).div_ceil(1000));
}

pub(super) fn too_much_weight(enforcer: &mut Enforcer, product: Product, window: &FixedWindow) -> CallError {
    let (limit, (count, unit)) = (window.limit, window.interval());
    let message = if product.is_derivatives() {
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
    report_retry(enforcer, window.end_of(enforcer.now_ms));
    CallError::Native(429, -1003, message)
}

/// Builds the refusal for the order count. Sources disagree on whether it carries `Retry-After`, so the simulator
/// sends none.
pub(super) fn too_many_orders(product: Product, window: &FixedWindow) -> CallError {
    let period = match (product.is_derivatives(), window.interval()) {
        (true, (10, "SECOND")) => "TEN_SECONDS".to_owned(),
        (true, (_, unit)) => unit.to_owned(),
        (_, (count, unit)) => format!("{count} {unit}"),
    };
    let message = format!("Too many new orders; current limit is {} orders per {period}.", window.limit);
    CallError::Native(429, -1015, message)
}

pub(super) fn banned(enforcer: &mut Enforcer, product: Product) -> CallError {
    let until_ms = enforcer.banned_until_ms;
    let message = if product.is_derivatives() {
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
    report_retry(enforcer, until_ms);
    CallError::Native(418, -1003, message)
}
