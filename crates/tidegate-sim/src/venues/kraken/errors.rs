//! Turns a call's result into Kraken's reply envelope and error strings.

use crate::venues::prelude::*;

pub(super) fn describe(error: CallError) -> String {
    match error {
        CallError::Parameter(name) => return format!("EGeneral:Invalid arguments:{name}"),
        CallError::UnknownInstrument => "EQuery:Unknown asset pair",
        CallError::RateLimited => "EAPI:Rate limit exceeded",
        CallError::OrderRateLimited => "EOrder:Rate limit exceeded",
        CallError::Banned => "EGeneral:Temporary lockout",
        CallError::NoKey | CallError::DeadKey => "EAPI:Invalid key",
        CallError::BadSignature => "EAPI:Invalid signature",
        CallError::LowNonce => "EAPI:Invalid nonce",
        CallError::Expired => "EService:Deadline elapsed",
        CallError::UnknownOrder => "EOrder:Unknown order",
        CallError::DuplicateId => "EGeneral:Invalid arguments:cl_ord_id not unique",
        CallError::InsufficientFunds | CallError::NothingToReduce => "EOrder:Insufficient funds",
        CallError::TooManyOpenOrders => "EOrder:Orders limit exceeded",
        // An unknown route is the only other error that Kraken has.
        _ => "EGeneral:Unknown method",
    }
    .to_owned()
}

pub(super) fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
    let is_public = request.uri().path().starts_with(super::PUBLIC_PREFIX);
    let status = if result == Err(CallError::NoRoute) { 404 } else { 200 };
    let body = match result {
        Ok(result) => json!({ "error": [], "result": result }),
        Err(CallError::RateLimited) if is_public => json!({ "error": ["EGeneral:Too many requests"] }),
        Err(error) => json!({ "error": [describe(error)] }),
    };
    json_reply(now_ms, status, body)
}
