//! Turns a call's result into Bybit's reply envelope and error codes.

use http::HeaderValue;
use http::header::CONTENT_TYPE;

use crate::venues::prelude::*;

/// The envelope's field for per-order results. A handler returns it inside `result`, and [`reply`] moves it out.
pub(super) const EXTRA: &str = "retExtInfo";

/// The parameter name that marks the error for a GET with a body. Bybit replies to that with a 403, but does not ban.
pub(super) const GET_BODY: &str = "body of a GET";

/// Returns the code and message of an error. Spot has its own codes for errors about an order.
pub(super) fn describe(error: CallError, params: &Params) -> (u32, String) {
    let either = |spot, other| if params.get("category") == Some("spot") { spot } else { other };
    let (code, text) = match error {
        CallError::Parameter(name) => return (10_001, format!("params error: {name} invalid")),
        CallError::UnknownInstrument => (10_001, "params error: symbol invalid"),
        CallError::RateLimited => (10_006, "Too many visits!"),
        CallError::NoKey | CallError::DeadKey => (10_003, "API key is invalid."),
        CallError::BadSignature => (10_004, "error sign!"),
        CallError::BadTimestamp | CallError::Stale => {
            (10_002, "invalid request, please check your server timestamp or recv_window param")
        }
        CallError::UnknownOrder => (either(170_213, 110_001), "Order does not exist."),
        CallError::DuplicateId => (either(170_141, 110_072), "OrderLinkedID is duplicate"),
        CallError::InsufficientFunds => (either(170_131, 110_007), "Insufficient balance."),
        CallError::NothingToReduce => (110_017, "Reduce-only rule not satisfied"),
        CallError::TooManyOpenOrders => (110_020, "Too many active orders"),
        // An unknown route is the only other error that Bybit puts in an envelope.
        _ => (10_017, "Route not found."),
    };
    (code, text.to_owned())
}

/// Builds the plain-text 403 that Bybit's CDN sends.
fn forbidden(now_ms: u64, text: &str) -> Response {
    let mut reply = json_reply(now_ms, 403, text);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    reply
}

pub(super) fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
    let status = if result == Err(CallError::NoRoute) { 404 } else { 200 };
    let ((code, text), mut result) = match result {
        Ok(result) => ((0, "OK".to_owned()), result),
        Err(CallError::Banned) => return forbidden(now_ms, "access too frequent"),
        Err(CallError::Parameter(GET_BODY)) => return forbidden(now_ms, "bad request"),
        Err(error) => (describe(error, &Params::of_json(request)), json!({})),
    };
    let extra = result.as_object_mut().and_then(|result| result.remove(EXTRA)).unwrap_or_else(|| json!({}));
    let body = json!({ "retCode": code, "retMsg": text, "result": result, EXTRA: extra, "time": now_ms });
    json_reply(now_ms, status, body)
}
