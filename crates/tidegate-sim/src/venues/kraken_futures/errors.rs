//! Turns a call's result into Kraken Futures' reply envelope, errors and order statuses.

use super::routes::is_account_log;
use crate::venues::prelude::*;

/// Returns the status with which one instruction fails, or `None` if the error fails the whole call.
pub(super) fn status(error: &CallError) -> Option<&'static str> {
    Some(match error {
        CallError::Parameter("size") => "invalidSize",
        CallError::Parameter("limitPrice" | "stopPrice") => "invalidPrice",
        CallError::Parameter("cliOrdId") => "clientOrderIdTooLong",
        CallError::Expired => "wouldProcessAfterSpecifiedTime",
        CallError::UnknownOrder => "notFound",
        CallError::DuplicateId => "clientOrderIdAlreadyExist",
        CallError::InsufficientFunds => "insufficientAvailableFunds",
        CallError::NothingToReduce => "wouldNotReducePosition",
        CallError::TooManyOpenOrders => "tooManyOrders",
        _ => return None,
    })
}

pub(super) fn describe(error: CallError) -> &'static str {
    match error {
        CallError::NoRoute => "notFound",
        CallError::RateLimited => "apiLimitExceeded",
        CallError::NoKey | CallError::DeadKey | CallError::BadSignature => "authenticationError",
        CallError::LowNonce => "nonceBelowThreshold",
        CallError::RepeatedNonce => "nonceDuplicate",
        _ => "invalidArgument",
    }
}

pub(super) fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
    let path = request.uri().path();
    let status = match result {
        Err(CallError::NoRoute) => 404,
        Err(CallError::RateLimited) if is_account_log(path) => 429,
        _ => 200,
    };
    let body = match result {
        Ok(body) if !path.starts_with("/derivatives/") => body,
        Ok(body) => merged(body, json!({ "result": "success", "serverTime": iso(now_ms) })),
        Err(error) => json!({ "result": "error", "serverTime": iso(now_ms), "error": describe(error) }),
    };
    json_reply(now_ms, status, body)
}
