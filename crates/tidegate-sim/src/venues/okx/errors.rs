//! Turns a call's result into OKX's reply envelope and error codes.

use crate::venues::prelude::*;

pub(super) fn describe(error: &CallError) -> (u16, &'static str, String) {
    let (status, code, text) = match error {
        CallError::Parameter(name) => return (400, "51000", format!("Parameter {name} error")),
        CallError::UnknownInstrument => (200, "51001", "Instrument ID does not exist"),
        CallError::RateLimited => (429, "50011", "Too Many Requests"),
        CallError::OrderRateLimited => (200, "50061", "Order rate limit reached"),
        CallError::NoKey => (401, "50103", "OK-ACCESS-KEY cannot be empty"),
        CallError::DeadKey => (401, "50111", "Invalid OK-ACCESS-KEY"),
        CallError::NoPassphrase => (401, "50104", "OK-ACCESS-PASSPHRASE cannot be empty"),
        CallError::BadSignature => (401, "50113", "Invalid Sign"),
        CallError::BadTimestamp => (401, "50112", "Invalid OK-ACCESS-TIMESTAMP"),
        CallError::Stale => (401, "50102", "Timestamp request expired"),
        CallError::Expired => (200, "50036", "expTime is earlier than the system time"),
        CallError::UnknownOrder => (200, "51603", "Order does not exist"),
        CallError::DuplicateId => (200, "51016", "Duplicated clOrdId"),
        CallError::InsufficientFunds => (200, "51008", "Insufficient balance"),
        CallError::NothingToReduce => (200, "51169", "No position to reduce"),
        CallError::TooManyOpenOrders => (200, "51025", "Order count exceeds the limit"),
        // An unknown route is the only other error that OKX has.
        _ => (404, "404", "Not Found"),
    };
    (status, code, text.to_owned())
}

pub(super) fn reply(_: &Request, now_ms: u64, result: CallResult) -> Response {
    let (status, body) = match result.map_err(|error| describe(&error)) {
        Ok(data) => {
            let items = items(&data);
            let failed =
                items.iter().filter(|item| item.get("sCode").is_some_and(|code| code != "0")).count();
            let (code, text) = match failed {
                0 => ("0", ""),
                _ if failed == items.len() => ("1", "All operations failed"),
                _ => ("2", "Bulk operation partially succeeded."),
            };
            (200, json!({ "code": code, "msg": text, "data": data }))
        }
        Err((200, code, text)) => (200, json!({ "code": code, "msg": text, "data": [] })),
        Err((status, code, text)) => (status, json!({ "code": code, "msg": text })),
    };
    json_reply(now_ms, status, body)
}
