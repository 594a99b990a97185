//! Bybit's envelope and codes.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::Response;
use crate::account::Rejection;
use crate::common::problem::{Answer, Problem};
use crate::exchange::json_reply;

/// A handler leaves under this key what belongs beside `result` in the envelope.
pub(super) const EXTRA: &str = "retExtInfo";

/// The name of the fault in a GET that has a body, which gets a 403 that is no ban.
pub(super) const GET_BODY: &str = "body of a GET";

/// Spot has codes of its own for what can go wrong with an order.
pub(super) fn describe(problem: Problem, is_spot: bool) -> (u32, String) {
    let either = |spot, other| if is_spot { spot } else { other };
    let (code, text) = match problem {
        Problem::Parameter(name) => return (10_001, format!("params error: {name} invalid")),
        Problem::NoRoute | Problem::WrongAccountKind => (10_017, "Route not found."),
        Problem::UnknownInstrument => (10_001, "params error: symbol invalid"),
        Problem::RateLimited | Problem::OrderRateLimited | Problem::Banned => (10_006, "Too many visits!"),
        Problem::NoKey | Problem::DeadKey | Problem::NoPassphrase => (10_003, "API key is invalid."),
        Problem::BadSignature => (10_004, "error sign!"),
        Problem::BadTimestamp
        | Problem::Stale
        | Problem::Expired
        | Problem::LowNonce
        | Problem::RepeatedNonce => {
            (10_002, "invalid request, please check your server timestamp or recv_window param")
        }
        Problem::UnknownOrder => (either(170_213, 110_001), "Order does not exist."),
        Problem::Rejected(rejection) => match rejection {
            Rejection::DuplicateId => (either(170_141, 110_072), "OrderLinkedID is duplicate"),
            Rejection::InsufficientFunds => (either(170_131, 110_007), "Insufficient balance."),
            Rejection::NothingToReduce => (110_017, "Reduce-only rule not satisfied"),
            Rejection::TooManyOpenOrders => (110_020, "Too many active orders"),
        },
    };
    (code, text.to_owned())
}

/// Bybit's edge answers this way, without the envelope.
fn forbidden(now_ms: u64, text: &str) -> Response {
    let mut reply = json_reply(now_ms, StatusCode::FORBIDDEN, text.to_owned());
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    reply
}

pub(super) fn reply(now_ms: u64, is_spot: bool, answer: Answer) -> Response {
    let status = if answer == Err(Problem::NoRoute) { StatusCode::NOT_FOUND } else { StatusCode::OK };
    let ((code, text), mut result) = match answer {
        Ok(result) => ((0, "OK".to_owned()), result),
        Err(Problem::Banned) => return forbidden(now_ms, "access too frequent"),
        Err(Problem::Parameter(GET_BODY)) => return forbidden(now_ms, "bad request"),
        Err(problem) => (describe(problem, is_spot), json!({})),
    };
    let extra = result.as_object_mut().and_then(|result| result.remove(EXTRA)).unwrap_or_else(|| json!({}));
    let body = json!({ "retCode": code, "retMsg": text, "result": result, EXTRA: extra, "time": now_ms });
    json_reply(now_ms, status, body.to_string())
}
