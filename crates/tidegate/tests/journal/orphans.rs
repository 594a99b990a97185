//! What replies mean for an order in doubt: when they settle it, and when they make it an orphan.

use serde_json::{Value, json};
use tidegate::Call;
use tidegate_core::journal::Delivery;

use crate::watch_rig::{Journal, START_MS, lost, placement, spot};

const OPEN_ORDERS: &str = "/api/v3/openOrders?symbol=BTCUSDT";
const MY_TRADES: &str = "/api/v3/myTrades?symbol=BTCUSDT";
const LOOK_UP: &str = "/api/v3/order?symbol=BTCUSDT&origClientOrderId=a";

/// The order that `spot` places, with these changes.
fn row(changes: Value) -> Value {
    let mut row = json!({
        "symbol": "BTCUSDT", "orderId": 7, "clientOrderId": "a", "side": "BUY", "type": "MARKET", "origQty": "1.000",
        "executedQty": "0.0", "status": "NEW", "time": START_MS + 50,
    });
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    row
}

fn fill(order_id: u32, quantity: &str) -> Value {
    json!({ "symbol": "BTCUSDT", "orderId": order_id, "qty": quantity, "isBuyer": true, "time": START_MS + 50 })
}

fn states(journal: &Journal) -> Vec<&'static str> {
    journal.entries().into_iter().map(|(_, state)| state).collect()
}

fn after(fields: &str, call: Call, body: &Value) -> Journal {
    let mut journal = Journal::lose(&spot(fields));
    journal.read_reply(call, 200, &body.to_string());
    journal
}

#[test]
fn who_asked_decides_whether_an_order_that_turns_up_is_an_orphan_and_whether_its_copy_goes() {
    let cancelled = json!({ "status": "CANCELED", "clientOrderId": "x", "origClientOrderId": "a" });
    let part_filled = json!({ "status": "CANCELED", "executedQty": "0.00001" });
    for (call, body, listed, is_held) in [
        (Call::get(LOOK_UP), row(json!({})), &[][..], false),
        (Call::get("/api/v3/order?symbol=BTCUSDT&orderId=7"), row(json!({})), &[], false),
        (Call::get(LOOK_UP).bot("another"), row(json!({})), &["orphan"], true),
        (Call::get(OPEN_ORDERS), json!([row(json!({}))]), &["orphan"], false),
        (Call::get(OPEN_ORDERS).bot("another"), json!([row(json!({}))]), &["orphan"], true),
        (Call::get(OPEN_ORDERS).api_key("another account"), json!([row(json!({}))]), &["in_doubt"], true),
        (Call::get(OPEN_ORDERS), json!([]), &["in_doubt"], true),
        (Call::get(OPEN_ORDERS), json!([row(json!({ "clientOrderId": "b" }))]), &["in_doubt"], true),
        // This one is from an earlier use of the same client id.
        (Call::get(LOOK_UP), row(json!({ "time": START_MS - 11_000 })), &["in_doubt"], true),
        (Call::new("DELETE", OPEN_ORDERS).bot("another"), json!([row(cancelled)]), &[], false),
        (Call::new("DELETE", OPEN_ORDERS), json!([row(part_filled)]), &["orphan"], false),
        (Call::new("DELETE", LOOK_UP), json!({}), &[], false),
    ] {
        let context = format!("{call:?} {body}");
        let mut journal = after("newClientOrderId=a", call, &body);
        assert_eq!((&states(&journal)[..], journal.holds(&spot(""))), (listed, is_held), "{context}");
    }
}

#[test]
fn an_order_with_no_client_id_is_recognised_by_its_contents_and_its_time() {
    let with = |changes| states(&after("type=LIMIT&price=5", Call::get(OPEN_ORDERS), &json!([row(changes)])));
    assert_eq!(with(json!({ "type": "LIMIT", "price": "5.00" })), ["orphan"]);
    for (field, value) in [
        ("price", json!("5.01")),
        ("origQty", json!("1.1")),
        ("side", json!("SELL")),
        ("symbol", json!("ETHUSDT")),
        ("type", json!("STOP_LOSS_LIMIT")),
        ("time", json!(START_MS - 3_000)),
        ("time", json!(START_MS + 60_000)),
    ] {
        let mut changes = json!({ "type": "LIMIT", "price": "5.00" });
        changes[field] = value;
        assert_eq!(with(changes), ["in_doubt"], "{field}");
    }
}

#[test]
fn one_order_at_the_venue_settles_only_one_of_two_identical_doubts() {
    let mut journal = Journal::lose(&spot(""));
    journal.send(&spot(""), &lost());
    for _ in 0..2 {
        journal.read_reply(Call::get(OPEN_ORDERS), 200, &json!([row(json!({}))]).to_string());
    }
    let mut listed = states(&journal);
    listed.sort_unstable();
    assert_eq!(listed, ["in_doubt", "orphan"]);

    journal.read_reply(Call::new("DELETE", "/api/v3/order?symbol=BTCUSDT&orderId=7"), 200, "{}");
    assert_eq!(states(&journal), ["in_doubt"]);
}

#[test]
fn fills_add_up_to_an_order_and_a_look_up_can_show_that_they_were_anothers() {
    let with = |fills: &Value| after("newClientOrderId=a", Call::get(MY_TRADES), fills);
    assert_eq!(states(&with(&json!([fill(7, "0.4"), fill(8, "0.6")]))), ["in_doubt"]);
    assert_eq!(states(&with(&json!([fill(7, "1"), fill(7, "1")]))), ["in_doubt"]);

    let mut journal = with(&json!([fill(7, "0.4"), fill(7, "0.6")]));
    journal.seconds = 45;
    assert!(journal.doubts()[0].orphan_notice().unwrap().contains("an order just like it"));
    journal.miss("binance", Call::get(LOOK_UP));
    assert_eq!(states(&journal), [""; 0]);
}

#[test]
fn an_orphan_outlasts_a_miss_and_a_new_order_with_its_id() {
    let mut journal = after("newClientOrderId=a", Call::get(LOOK_UP).bot("another"), &row(json!({})));
    journal.seconds = 100;
    journal.miss("binance", Call::get(LOOK_UP));
    journal.send(&spot("newClientOrderId=a"), &Delivery::Placed);
    assert_eq!(states(&journal), ["orphan"]);
}

#[test]
fn a_copy_with_the_same_id_that_is_refused_leaves_the_first_in_doubt() {
    let order = spot("side=SELL&newClientOrderId=a");
    let mut journal = Journal::default();
    let first = journal.send(&order, &lost());
    journal.seconds = 3;
    journal.send(&order, &Delivery::NotPlaced);
    assert_eq!(states(&journal), ["in_doubt"]);
    journal.learn(&first, &Delivery::Placed);
    assert_eq!(states(&journal), [""; 0]);
}

#[test]
fn an_orphan_is_reported_only_once_neither_its_call_nor_its_bot_is_about_to_deal_with_it() {
    let is_reported = |journal: &Journal| journal.doubts()[0].orphan_notice().is_some();
    let mut journal = Journal::default();
    let sent = journal.send(&spot("newClientOrderId=a"), &lost());
    journal.seconds = 10;
    journal.learn(&sent, &Delivery::Awaited);
    journal.read_reply(Call::get(LOOK_UP).bot("another"), 200, &row(json!({})).to_string());
    assert_eq!((states(&journal), is_reported(&journal)), (vec!["in_doubt"], false));
    journal.seconds = 12;
    assert!(is_reported(&journal));

    let mut journal = after("newClientOrderId=a", Call::get(OPEN_ORDERS), &json!([row(json!({}))]));
    for (seconds, expected) in [(2, false), (3, true)] {
        journal.seconds = seconds;
        assert_eq!(is_reported(&journal), expected);
    }
}

#[test]
fn an_order_is_described_without_gaps_for_the_fields_that_its_request_lacks() {
    let order = placement("binance", Call::post("/api/v3/order?symbol=BTCUSDT&quantity=1&price=5"));
    assert_eq!(order.orders[0].to_string(), "1 BTCUSDT at 5");
}
