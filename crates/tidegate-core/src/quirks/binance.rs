//! Binance's WebSocket API states in JSON what its REST API states in headers.

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderName};
use serde_json::Value;

pub(super) fn add_headers(answer: &Value, headers: &mut HeaderMap) {
    let usage = |limit: &Value| {
        let kind = match limit["rateLimitType"].as_str()? {
            "REQUEST_WEIGHT" => "used-weight",
            "ORDERS" => "order-count",
            _ => return None,
        };
        let (length, unit) = (limit["intervalNum"].as_u64()?, limit["interval"].as_str()?.chars().next()?);
        Some((HeaderName::try_from(format!("x-mbx-{kind}-{length}{unit}")).ok()?, limit["count"].as_u64()?))
    };
    // Unlike the header, `retryAfter` is a time of day, in milliseconds.
    let wait = || {
        let data = &answer["error"]["data"];
        Some((
            RETRY_AFTER,
            data["retryAfter"].as_u64()?.checked_sub(data["serverTime"].as_u64()?)?.div_ceil(1_000),
        ))
    };
    for (name, figure) in
        answer["rateLimits"].as_array().into_iter().flatten().filter_map(usage).chain(wait())
    {
        let _ = headers.try_insert(name, figure.into());
    }
}
