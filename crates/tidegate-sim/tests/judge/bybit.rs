//! Tests Bybit's account limits, tiers and batches.

use serde_json::{Value, json};
use tidegate_sim::{Bybit, Exchange, Response};

use crate::signers::bybit;
use crate::{START_MS, at, body, header, passes};

fn bid(category: &str) -> Value {
    let symbol = if category == "inverse" { "BTCUSD" } else { "BTCUSDT" };
    json!({ "category": category, "symbol": symbol, "side": "Buy", "orderType": "Limit", "qty": "1",
            "price": "100" })
}

fn post(venue: &mut Bybit, key: &str, ms: u64, route: &str, order: &Value) -> Response {
    venue.handle(at(ms), &bybit(key, ms, &format!("POST /v5/order/{route}"), order))
}

fn usage(reply: &Response) -> [i64; 3] {
    let [limit, left, reset] =
        ["", "-status", "-reset-timestamp"].map(|end| header(reply, &format!("x-bapi-limit{end}")).unwrap());
    [limit, left, reset - START_MS as i64]
}

#[test]
fn two_keys_and_both_kinds_of_futures_share_a_sliding_second() {
    let mut venue = Bybit::new();
    assert_eq!(usage(&post(&mut venue, "ann.1", 400, "create", &bid("linear"))), [10, 9, 400]);
    assert_eq!(
        passes(|| body(&post(&mut venue, "ann.2", 900, "create", &bid("inverse")))["retCode"] == 0),
        9
    );
    let refusal = post(&mut venue, "ann.1", 1_399, "create", &bid("linear"));
    assert_eq!((refusal.status().as_u16(), usage(&refusal)), (200, [10, 0, 1_400]));
    assert_eq!(body(&refusal)["retCode"], 10_006);
    assert_eq!(usage(&post(&mut venue, "ann.1", 1_399, "create", &bid("spot"))), [20, 19, 1_399]);
    assert_eq!(body(&post(&mut venue, "ann.1", 1_400, "create", &bid("linear")))["retCode"], 0);
}

#[test]
fn a_batch_goes_as_far_as_the_limit_of_its_tier() {
    let eight = json!({ "category": "linear", "request": vec![bid("linear"); 8] });
    for (tier, codes) in [("default", [0, 0, 10_006, 10_006]), ("VIP1", [0; 4])] {
        let mut venue = Bybit::new().tier(tier).unwrap();
        post(&mut venue, "ann", 0, "create-batch", &eight);
        let reply = body(&post(&mut venue, "ann", 0, "create-batch", &eight));
        assert_eq!(
            [0, 1, 2, 7].map(|index| &reply["retExtInfo"]["list"][index]["code"]),
            codes.map(Value::from).each_ref()
        );
        assert_eq!(reply["retCode"], 0);
        assert_eq!(body(&post(&mut venue, "ann", 0, "create", &bid("linear")))["retCode"], 0);
    }
}
