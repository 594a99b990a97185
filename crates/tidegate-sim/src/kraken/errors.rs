//! Kraken's envelope and errors.

use http::StatusCode;
use serde_json::json;

use crate::Response;
use crate::account::Rejection;
use crate::common::problem::{Answer, Problem};
use crate::exchange::json_reply;

pub(super) fn describe(problem: Problem) -> String {
    match problem {
        Problem::Parameter(name) => return format!("EGeneral:Invalid arguments:{name}"),
        Problem::NoRoute => "EGeneral:Unknown method",
        Problem::UnknownInstrument => "EQuery:Unknown asset pair",
        Problem::RateLimited => "EAPI:Rate limit exceeded",
        Problem::OrderRateLimited => "EOrder:Rate limit exceeded",
        Problem::Banned => "EGeneral:Temporary lockout",
        Problem::NoKey | Problem::DeadKey | Problem::NoPassphrase => "EAPI:Invalid key",
        Problem::BadSignature => "EAPI:Invalid signature",
        Problem::LowNonce | Problem::RepeatedNonce | Problem::BadTimestamp | Problem::Stale => {
            "EAPI:Invalid nonce"
        }
        Problem::WrongAccountKind => "EGeneral:Permission denied",
        Problem::Expired => "EService:Deadline elapsed",
        Problem::UnknownOrder => "EOrder:Unknown order",
        Problem::Rejected(Rejection::DuplicateId) => "EGeneral:Invalid arguments:cl_ord_id not unique",
        Problem::Rejected(Rejection::InsufficientFunds | Rejection::NothingToReduce) => {
            "EOrder:Insufficient funds"
        }
        Problem::Rejected(Rejection::TooManyOpenOrders) => "EOrder:Orders limit exceeded",
    }
    .to_owned()
}

pub(super) fn reply(now_ms: u64, is_public: bool, answer: Answer) -> Response {
    let status = if answer == Err(Problem::NoRoute) { StatusCode::NOT_FOUND } else { StatusCode::OK };
    let body = match answer {
        Ok(result) => json!({ "error": [], "result": result }),
        Err(Problem::RateLimited) if is_public => json!({ "error": ["EGeneral:Too many requests"] }),
        Err(problem) => json!({ "error": [describe(problem)] }),
    };
    json_reply(now_ms, status, body.to_string())
}
