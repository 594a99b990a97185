//! Tests OKX's endpoint limits, sub-account cap and deadlines.

use serde_json::{Value, json};
use tidegate_sim::{Exchange, Okx, Shape};

use crate::signers::okx;
use crate::{START_MS, at, body, passes, signers};

fn bid(id: &str) -> Value {
    json!({ "instId": id, "tdMode": "cross", "side": "buy", "ordType": "limit", "sz": "1", "px": "1" })
}

fn post(venue: &mut Okx, key: &str, route: &str, order: &Value) -> Value {
    body(&venue.handle(at(0), &okx(key, 0, &format!("POST /api/v5/trade/{route}"), order)))
}

#[test]
fn the_caller_chooses_the_windows_shape() {
    for (shape, after_the_boundary) in [(Shape::Fixed, 20), (Shape::Sliding, 0)] {
        let mut venue = Okx::new().shape(shape);
        let call = signers::public("GET /api/v5/market/ticker?instId=BTC-USDT");
        assert_eq!(passes(|| venue.handle(at(1_999), &call).status() == 200), 20);
        assert_eq!(passes(|| venue.handle(at(2_000), &call).status() == 200), after_the_boundary);
        let refusal = venue.handle(at(2_000), &call);
        assert_eq!((refusal.status().as_u16(), &body(&refusal)["code"]), (429, &json!("50011")));
        let limit = &venue.stats().limits["GET /market/ticker"];
        assert_eq!((limit.size, limit.period_ms, limit.refused), (20.0, 2_000, 3));
        assert_eq!(
            (limit.accepted.len(), limit.accepted[0]),
            (20 + after_the_boundary, (START_MS + 1_999, 1.0))
        );
    }
}

#[test]
fn orders_count_by_account_and_instrument_and_a_batch_of_one_is_a_single_order() {
    let mut venue = Okx::new();
    assert_eq!(
        passes(|| post(&mut venue, "ann.1", "batch-orders", &json!([bid("BTC-USDT")]))["code"] == "0"),
        60
    );
    assert_eq!(post(&mut venue, "ann.2", "order", &bid("BTC-USDT"))["code"], "50011");
    assert_eq!(post(&mut venue, "ann.2", "order", &bid("ETH-USDT"))["code"], "0");
    assert_eq!(post(&mut venue, "bob", "order", &bid("BTC-USDT"))["code"], "0");
    let twenty = json!(vec![bid("BTC-USDT"); 20]);
    assert_eq!(passes(|| post(&mut venue, "ann", "batch-orders", &twenty)["code"] == "0"), 15);
    assert_eq!(post(&mut venue, "ann", "batch-orders", &json!(vec![bid("SOL-USDT"); 21]))["code"], "51000");
}

#[test]
fn the_sub_account_cap_follows_the_tier_cuts_a_batch_short_and_spares_spot() {
    let mut venue = Okx::new().tier("2").unwrap();
    let mixed: Value = ["BTC", "ETH", "SOL", "BNB", "LTC"]
        .iter()
        .cycle()
        .take(20)
        .map(|coin| bid(&format!("{coin}-USDT-SWAP")))
        .collect();
    for _ in 0..62 {
        assert_eq!(post(&mut venue, "ann", "batch-orders", &mixed)["code"], "0");
    }
    let cut = post(&mut venue, "ann", "batch-orders", &mixed);
    assert_eq!([&cut["code"], &cut["data"][9]["sCode"], &cut["data"][10]["sCode"]], ["2", "0", "50061"]);
    assert_eq!(post(&mut venue, "ann", "order", &bid("BTC-USDT"))["code"], "0");
    assert_eq!((venue.stats().refused, venue.stats().rejected_orders), (1, 0));
}

#[test]
fn an_order_is_refused_after_its_exp_time() {
    let mut venue = Okx::new();
    let mut order = okx("ann", 0, "POST /api/v5/trade/order", &bid("BTC-USDT"));
    assert_eq!(body(&venue.handle(at(30_000), &order))["code"], "0");
    order.headers_mut().insert("exptime", (START_MS + 29_999).into());
    assert_eq!(body(&venue.handle(at(30_000), &order))["code"], "50036");
}
