//! Kraken Futures' envelope, errors and order statuses.

use http::StatusCode;
use serde_json::json;

use crate::Response;
use crate::account::Rejection;
use crate::common::calendar::iso;
use crate::common::problem::{Answer, Problem};
use crate::exchange::json_reply;
use crate::json::merged;

/// The status of an instruction that was assessed and failed. Other problems fail the whole call.
pub(super) fn status(problem: Problem) -> Option<&'static str> {
    Some(match problem {
        Problem::Parameter("size") => "invalidSize",
        Problem::Parameter("limitPrice" | "stopPrice") => "invalidPrice",
        Problem::Parameter("cliOrdId") => "clientOrderIdTooLong",
        Problem::Expired => "wouldProcessAfterSpecifiedTime",
        Problem::UnknownOrder => "notFound",
        Problem::Rejected(Rejection::DuplicateId) => "clientOrderIdAlreadyExist",
        Problem::Rejected(Rejection::InsufficientFunds) => "insufficientAvailableFunds",
        Problem::Rejected(Rejection::NothingToReduce) => "wouldNotReducePosition",
        Problem::Rejected(Rejection::TooManyOpenOrders) => "tooManyOrders",
        _ => return None,
    })
}

pub(super) fn describe(problem: Problem) -> &'static str {
    match problem {
        Problem::NoRoute => "notFound",
        Problem::RateLimited => "apiLimitExceeded",
        Problem::NoKey | Problem::DeadKey | Problem::BadSignature => "authenticationError",
        Problem::LowNonce => "nonceBelowThreshold",
        Problem::RepeatedNonce => "nonceDuplicate",
        _ => "invalidArgument",
    }
}

pub(super) fn reply(now_ms: u64, path: &str, answer: Answer) -> Response {
    let status = if answer == Err(Problem::NoRoute) { StatusCode::NOT_FOUND } else { StatusCode::OK };
    let body = match answer {
        Ok(body) if !path.starts_with("/derivatives/") => body,
        Ok(body) => merged(body, json!({ "result": "success", "serverTime": iso(now_ms) })),
        Err(problem) => json!({ "result": "error", "serverTime": iso(now_ms), "error": describe(problem) }),
    };
    json_reply(now_ms, status, body.to_string())
}
