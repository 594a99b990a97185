//! Turns a call's result into Bitget's reply envelope and error codes.

use super::routes::Api;
use crate::venues::prelude::*;

pub(super) fn describe(error: CallError, api: Api) -> (&'static str, String) {
    let by_api = |codes: [&'static str; 3]| codes[api as usize];
    let (code, text) = match error {
        CallError::Parameter(name) => {
            return (by_api(["40017", "40017", "25200"]), format!("Parameter verification failed {name}"));
        }
        CallError::UnknownInstrument => ("40034", "Parameter symbol does not exist"),
        CallError::RateLimited | CallError::Banned => ("429", "Too Many Requests"),
        CallError::NoKey => ("40001", "ACCESS_KEY cannot be empty"),
        CallError::DeadKey => ("40037", "Apikey does not exist"),
        CallError::NoPassphrase => ("40011", "ACCESS_PASSPHRASE cannot be empty"),
        CallError::BadSignature => ("40009", "sign signature error"),
        CallError::BadTimestamp => ("40005", "Invalid ACCESS_TIMESTAMP"),
        CallError::Stale => ("40008", "Request timestamp expired"),
        CallError::Expired => ("40078", "Timestamp for this request is outside of the receiveWindow"),
        CallError::WrongAccountKind => {
            (by_api(["40085", "40085", "25245"]), "Not supported in this account mode")
        }
        CallError::UnknownOrder => (by_api(["43001", "40109", "25204"]), "Order does not exist"),
        CallError::DuplicateId => (by_api(["43118", "40786", "25212"]), "clientOrderId duplicate"),
        CallError::InsufficientFunds => (by_api(["43012", "40762", "25202"]), "Insufficient balance"),
        CallError::NothingToReduce => ("22002", "No position to close"),
        CallError::TooManyOpenOrders => ("40761", "Too many unfilled orders"),
        // An unknown route is the only other error that Bitget has.
        _ => ("40404", "Request URL NOT FOUND"),
    };
    (code, text.to_owned())
}

pub(super) fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
    let status = match result {
        Ok(_) => 200,
        Err(CallError::RateLimited | CallError::Banned) => 429,
        Err(CallError::NoRoute) => 404,
        Err(_) => 400,
    };
    let ((code, text), data) = match result {
        Ok(data) => (("00000", "success".to_owned()), data),
        Err(error) => (describe(error, Api::of(request.uri().path())), Value::Null),
    };
    json_reply(now_ms, status, json!({ "code": code, "msg": text, "requestTime": now_ms, "data": data }))
}
