//! Bitget's envelope and codes.

use http::StatusCode;
use serde_json::{Value, json};

use super::routes::Api;
use crate::Response;
use crate::account::Rejection;
use crate::common::problem::{Answer, Problem};
use crate::exchange::json_reply;

pub(super) fn describe(problem: Problem, api: Api) -> (&'static str, String) {
    let by_api = |codes: [&'static str; 3]| codes[api as usize];
    let (code, text) = match problem {
        Problem::Parameter(name) => {
            return (by_api(["40017", "40017", "25200"]), format!("Parameter verification failed {name}"));
        }
        Problem::NoRoute => ("40404", "Request URL NOT FOUND"),
        Problem::UnknownInstrument => ("40034", "Parameter symbol does not exist"),
        Problem::RateLimited | Problem::OrderRateLimited | Problem::Banned => ("429", "Too Many Requests"),
        Problem::NoKey => ("40001", "ACCESS_KEY cannot be empty"),
        Problem::DeadKey => ("40037", "Apikey does not exist"),
        Problem::NoPassphrase => ("40011", "ACCESS_PASSPHRASE cannot be empty"),
        Problem::BadSignature => ("40009", "sign signature error"),
        Problem::BadTimestamp | Problem::LowNonce | Problem::RepeatedNonce => {
            ("40005", "Invalid ACCESS_TIMESTAMP")
        }
        Problem::Stale => ("40008", "Request timestamp expired"),
        Problem::Expired => ("40078", "Timestamp for this request is outside of the receiveWindow"),
        Problem::WrongAccountKind => {
            (by_api(["40085", "40085", "25245"]), "Not supported in this account mode")
        }
        Problem::UnknownOrder => (by_api(["43001", "40109", "25204"]), "Order does not exist"),
        Problem::Rejected(rejection) => match rejection {
            Rejection::DuplicateId => (by_api(["43118", "40786", "25212"]), "clientOrderId duplicate"),
            Rejection::InsufficientFunds => (by_api(["43012", "40762", "25202"]), "Insufficient balance"),
            Rejection::NothingToReduce => ("22002", "No position to close"),
            Rejection::TooManyOpenOrders => ("40761", "Too many unfilled orders"),
        },
    };
    (code, text.to_owned())
}

pub(super) fn reply(now_ms: u64, api: Api, answer: Answer) -> Response {
    let status = match answer {
        Ok(_) => StatusCode::OK,
        Err(Problem::RateLimited | Problem::Banned) => StatusCode::TOO_MANY_REQUESTS,
        Err(Problem::NoRoute) => StatusCode::NOT_FOUND,
        Err(_) => StatusCode::BAD_REQUEST,
    };
    let ((code, text), data) = match answer {
        Ok(data) => (("00000", "success".to_owned()), data),
        Err(problem) => (describe(problem, api), Value::Null),
    };
    json_reply(
        now_ms,
        status,
        json!({ "code": code, "msg": text, "requestTime": now_ms, "data": data }).to_string(),
    )
}
