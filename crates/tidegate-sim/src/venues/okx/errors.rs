//! Turns a call's result into OKX's reply envelope and error codes.

use http::StatusCode;
use serde_json::json;

use crate::Response;
use crate::account::Rejection;
use crate::common::{CallError, CallResult};
use crate::exchange::json_reply;
use crate::json::items;

pub(super) fn describe(error: CallError) -> (StatusCode, &'static str, String) {
    let (status, code, text) = match error {
        CallError::Parameter(name) => {
            return (StatusCode::BAD_REQUEST, "51000", format!("Parameter {name} error"));
        }
        CallError::NoRoute | CallError::WrongAccountKind => (StatusCode::NOT_FOUND, "404", "Not Found"),
        CallError::UnknownInstrument => (StatusCode::OK, "51001", "Instrument ID does not exist"),
        CallError::RateLimited | CallError::Banned => {
            (StatusCode::TOO_MANY_REQUESTS, "50011", "Too Many Requests")
        }
        CallError::OrderRateLimited => (StatusCode::OK, "50061", "Order rate limit reached"),
        CallError::NoKey => (StatusCode::UNAUTHORIZED, "50103", "OK-ACCESS-KEY cannot be empty"),
        CallError::DeadKey => (StatusCode::UNAUTHORIZED, "50111", "Invalid OK-ACCESS-KEY"),
        CallError::NoPassphrase => {
            (StatusCode::UNAUTHORIZED, "50104", "OK-ACCESS-PASSPHRASE cannot be empty")
        }
        CallError::BadSignature => (StatusCode::UNAUTHORIZED, "50113", "Invalid Sign"),
        CallError::BadTimestamp | CallError::LowNonce | CallError::RepeatedNonce => {
            (StatusCode::UNAUTHORIZED, "50112", "Invalid OK-ACCESS-TIMESTAMP")
        }
        CallError::Stale => (StatusCode::UNAUTHORIZED, "50102", "Timestamp request expired"),
        CallError::Expired => (StatusCode::OK, "50036", "expTime is earlier than the system time"),
        CallError::UnknownOrder => (StatusCode::OK, "51603", "Order does not exist"),
        CallError::Rejected(rejection) => match rejection {
            Rejection::DuplicateId => (StatusCode::OK, "51016", "Duplicated clOrdId"),
            Rejection::InsufficientFunds => (StatusCode::OK, "51008", "Insufficient balance"),
            Rejection::NothingToReduce => (StatusCode::OK, "51169", "No position to reduce"),
            Rejection::TooManyOpenOrders => (StatusCode::OK, "51025", "Order count exceeds the limit"),
        },
    };
    (status, code, text.to_owned())
}

pub(super) fn reply(now_ms: u64, result: CallResult) -> Response {
    let (status, body) = match result.map_err(describe) {
        Ok(data) => {
            let items = items(&data);
            let failed =
                items.iter().filter(|item| item.get("sCode").is_some_and(|code| code != "0")).count();
            let (code, text) = match failed {
                0 => ("0", ""),
                _ if failed == items.len() => ("1", "All operations failed"),
                _ => ("2", "Bulk operation partially succeeded."),
            };
            (StatusCode::OK, json!({ "code": code, "msg": text, "data": data }))
        }
        Err((StatusCode::OK, code, text)) => {
            (StatusCode::OK, json!({ "code": code, "msg": text, "data": [] }))
        }
        Err((status, code, text)) => (status, json!({ "code": code, "msg": text })),
    };
    json_reply(now_ms, status, body.to_string())
}
