//! Tests the rules that only Hyperliquid has.

use std::time::Duration;

use super::Hyperliquid;
use crate::Exchange;
use crate::venues::prelude::*;

const START_MS: u64 = 1_800_000_000_000;

fn post(venue: &mut Venue<Hyperliquid>, ms: u64, path: &str, body: Value) -> Value {
    let request = http::Request::post(path).header("x-sim-signer", "ann").body(body.to_string().into_bytes());
    let reply = venue.handle(Duration::from_millis(START_MS + ms), &request.unwrap());
    serde_json::from_slice(reply.body()).unwrap()
}

/// Sends an action with one item, and returns the reason if it is refused as a whole.
fn act(venue: &mut Venue<Hyperliquid>, ms: u64, kind: &str, nonce: u64) -> String {
    let body = json!({ "action": { "type": kind, "cancels": [{}] }, "nonce": START_MS + nonce });
    text(&post(venue, ms, "/exchange", body)["response"]).to_owned()
}

#[test]
fn a_call_weighs_more_for_a_long_reply_or_a_large_batch() {
    let candles = |from_ms| json!({ "type": "candleSnapshot", "req": { "coin": "ETH", "interval": "1m", "startTime": from_ms } });
    let batch =
        |size| json!({ "action": { "type": "cancel", "cancels": vec![json!({}); size] }, "nonce": START_MS });
    for (path, body, weight) in [
        ("/info", json!({ "type": "allMids" }), 2),
        ("/info", json!({ "type": "openOrders", "user": "ann" }), 20),
        ("/info", candles(START_MS - 60 * MINUTE_MS), 22),
        ("/info", candles(0), 104),
        ("/info", json!({ "type": "fundingHistory", "coin": "ETH", "startTime": 0 }), 45),
        ("/exchange", batch(39), 1),
        ("/exchange", batch(80), 3),
    ] {
        let mut venue = Venue::<Hyperliquid>::new();
        post(&mut venue, 0, path, body.clone());
        assert_eq!(venue.stats().limits["weight"].level, f64::from(weight), "{body}");
    }
}

#[test]
fn a_nonce_is_used_once_and_dies_when_a_hundred_later_ones_have_landed() {
    let mut venue = Venue::<Hyperliquid>::new();
    for nonce in 10..109 {
        assert_eq!(act(&mut venue, 0, "noop", nonce), "");
    }
    assert!(act(&mut venue, 0, "noop", 10).contains("duplicate"));
    assert_eq!(act(&mut venue, 0, "noop", 2), "");
    assert!(act(&mut venue, 0, "noop", 1).contains("too low"));
    assert!(act(&mut venue, 0, "noop", DAY_MS + 1).contains("too high"));
}

#[test]
fn a_spent_quota_takes_cancels_and_one_other_action_in_ten_seconds() {
    let mut venue = Venue::<Hyperliquid>::new().tier("spent").unwrap();
    assert_eq!(act(&mut venue, 0, "cancel", 0), "");
    assert!(act(&mut venue, 9_999, "noop", 1).contains("(10002 > 10000)"));
    assert_eq!(act(&mut venue, 10_000, "noop", 2), "");
    assert_eq!(venue.stats().refused, 1);
}

#[test]
fn an_expired_action_costs_five_and_a_fill_earns_its_value() {
    let mut venue = Venue::<Hyperliquid>::new();
    venue.set_price(Duration::from_millis(START_MS), "ETH", Some(3_000.0));
    let order = json!({ "a": 1, "b": false, "p": "3000", "s": "1", "t": { "limit": { "tif": "Ioc" } } });
    let action = json!({ "action": { "type": "order", "orders": [order] }, "nonce": START_MS });
    for (expiry_ms, status) in [(START_MS - 1, "err"), (START_MS, "ok")] {
        let body = merged(action.clone(), json!({ "expiresAfter": expiry_ms }));
        assert_eq!(post(&mut venue, 0, "/exchange", body)["status"], status);
    }
    let quota = post(&mut venue, 0, "/info", json!({ "type": "userRateLimit", "user": "ann" }));
    assert_eq!([&quota["nRequestsUsed"], &quota["nRequestsCap"]], [6, 13_000]);
}
