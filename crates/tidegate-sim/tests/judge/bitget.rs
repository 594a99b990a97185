//! Tests Bitget's endpoint limits, tiers and batches.

use serde_json::{Value, json};
use tidegate_sim::{Bitget, Exchange, Response, Shape};

use crate::signers::{bitget, public};
use crate::{at, body, header, passes};

fn post(venue: &mut Bitget, key: &str, path: &str, order: &Value) -> Response {
    venue.handle(at(0), &bitget(key, 0, &format!("POST /api/{path}"), order))
}

fn remaining(reply: &Response) -> Option<i64> {
    header(reply, "x-mbx-used-remain-limit")
}

#[test]
fn each_endpoint_reports_what_is_left_of_its_second() {
    for (shape, status) in [(Shape::Fixed, 200), (Shape::Sliding, 429)] {
        let (mut venue, call) = (Bitget::new().shape(shape), public("GET /api/v2/public/time"));
        assert_eq!(remaining(&venue.handle(at(999), &call)), Some(19));
        assert_eq!(passes(|| body(&venue.handle(at(999), &call))["code"] != "429"), 19);
        assert_eq!(venue.handle(at(999), &public("GET /api/v3/market/time")).status(), 200);
        assert_eq!(venue.handle(at(1_000), &call).status(), status);
    }
}

#[test]
fn a_batch_costs_one_and_lists_its_failures() {
    let bid = json!({ "side": "buy", "orderType": "limit", "size": "1", "price": "1", "clientOid": "twice" });
    let mut venue = Bitget::new();
    let reply = post(
        &mut venue,
        "ann",
        "v2/spot/trade/batch-orders",
        &json!({ "symbol": "BTCUSDT", "orderList": [bid, bid] }),
    );
    assert_eq!(remaining(&reply), Some(4));
    assert_eq!(body(&reply)["data"]["failureList"][0]["errorCode"], "43118");
    assert_eq!(venue.stats().rejected_orders, 1);
}

#[test]
fn a_tier_raises_only_a_cancel_that_names_its_category() {
    let (mut venue, path) = (Bitget::new().tier("pro1").unwrap(), "v3/trade/cancel-order");
    assert_eq!(
        remaining(&post(&mut venue, "uta", path, &json!({ "orderId": "1", "category": "SPOT" }))),
        Some(199)
    );
    assert_eq!(remaining(&post(&mut venue, "uta", path, &json!({ "orderId": "1" }))), Some(9));
    assert_eq!(body(&post(&mut venue, "ann", path, &json!({ "orderId": "1" })))["code"], "25245");
}

#[test]
fn a_client_id_that_trades_again_in_its_account_is_counted_as_a_duplicate() {
    let buy =
        json!({ "symbol": "ETHUSDT", "side": "buy", "orderType": "market", "size": "9", "clientOid": "a" });
    let mut venue = Bitget::new();
    let counts = ["ann", "bob", "ann"].map(|key| {
        post(&mut venue, key, "v2/spot/trade/place-order", &buy);
        venue.stats().duplicate_orders
    });
    assert_eq!(counts, [0, 0, 1]);
}
