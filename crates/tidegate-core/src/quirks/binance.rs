//! Binance's WebSocket API reports usage and waits in JSON, where its REST API uses headers.

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::spec::quirks::Quirks;

#[derive(Debug)]
pub(super) struct Binance;

impl Quirks for Binance {
    fn translate_reply(&self, answer: &Value, headers: &mut HeaderMap) -> Option<Value> {
        let usage = answer["rateLimits"].as_array().into_iter().flatten().filter_map(usage_header);
        for (name, figure) in usage.chain(retry_after(&answer["error"]["data"])) {
            let _ = headers.try_insert(name, figure.into());
        }
        None
    }
}

fn usage_header(limit: &Value) -> Option<(HeaderName, u64)> {
    let kind = match limit["rateLimitType"].as_str()? {
        "REQUEST_WEIGHT" => "used-weight",
        "ORDERS" => "order-count",
        _ => return None,
    };
    let (length, unit) = (limit["intervalNum"].as_u64()?, limit["interval"].as_str()?.chars().next()?);
    Some((HeaderName::try_from(format!("x-mbx-{kind}-{length}{unit}")).ok()?, limit["count"].as_u64()?))
}

/// The socket's `retryAfter` is a Unix time in milliseconds, while the header is a number of seconds.
fn retry_after(data: &Value) -> Option<(HeaderName, u64)> {
    let millis = data["retryAfter"].as_u64()?.checked_sub(data["serverTime"].as_u64()?)?;
    Some((RETRY_AFTER, millis.div_ceil(1_000)))
}
