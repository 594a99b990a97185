//! Simulates Bitvavo's socket, whose calls draw on the same weight as REST calls.

use super::orders::{FILL, ORDER};
use super::{SPOT, TICKER};
use crate::streams::message_table::{Action, Fault, MessageTable};
use crate::venues::prelude::*;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| {
        let rules = SocketRules { dials: (u32::MAX, 1_000), ..SocketRules::default() };
        (target.trim_end_matches('/') == "/v2").then_some(rules)
    },
    on_message: |context, raw, message| MESSAGES.on_message(context, raw, message),
    data: |topic, market, now_ms| {
        let instrument = Instrument { segment: Segment::Spot, coin: coin_in(text(&topic["market"])) };
        json!({ "event": topic["name"], "data": [SPOT.ticker(instrument, market, now_ms, TICKER)] })
    },
    orders: OrderFeed { has_topic: |topic| topic["name"] == "account", messages: order_events },
};

static MESSAGES: MessageTable = MessageTable {
    rows: &[
        ("/action=authenticate", Action::LogIn(log_in)),
        ("/action=subscribe", Action::Subscribe),
        ("/action=unsubscribe", Action::Unsubscribe),
        ("/action=getTime", Action::Call("GET /v2/time", "", answers)),
        ("/action=getBook", Action::Call("GET /v2/{market}/book", "", answers)),
        ("/action=privateGetBalance", Action::Call("GET /v2/balance", "", answers)),
        ("/action=privateCreateOrder", Action::Call("POST /v2/order", "", answers)),
        ("/action=privateUpdateOrder", Action::Call("PUT /v2/order", "", answers)),
        ("/action=privateGetOrder", Action::Call("GET /v2/order", "", answers)),
        ("/action=privateCancelOrder", Action::Call("DELETE /v2/order", "", answers)),
        ("/action=privateCancelOrders", Action::Call("DELETE /v2/orders", "", answers)),
        ("/action=privateGetOrdersOpen", Action::Call("GET /v2/ordersOpen", "", answers)),
    ],
    topics: |message| {
        let mut topics = Vec::new();
        for channel in items(&message["channels"]) {
            let topic = |market| json!({ "name": channel["name"], "market": market });
            topics.extend(items(&channel["markets"]).iter().map(topic));
        }
        topics
    },
    acknowledge: |message| match text(&message["action"]) {
        "authenticate" => json!({ "event": "authenticate", "authenticated": true }),
        action => json!({ "event": format!("{action}d"), "subscriptions": {} }),
    },
    error: |message, fault| {
        let code = if fault == Fault::BadLogin { 309 } else { 110 };
        answer(message, json!({ "errorCode": code, "error": format!("{fault:?}") }))
    },
    ..MessageTable::EMPTY
};

fn log_in(message: &Value, now_ms: u64) -> Option<String> {
    let stamp_ms = message["timestamp"].as_u64().filter(|ms| ms.abs_diff(now_ms) <= 10_000)?;
    let expected = hmac_sha256_hex(SECRET, &[format!("{stamp_ms}GET/v2/websocket").as_bytes()]);
    let key = known_key(message["key"].as_str()).ok()?;
    (message["signature"] == expected).then(|| key.to_owned())
}

fn answer(message: &Value, fields: Value) -> Value {
    merged(json!({ "action": message["action"], "requestId": message["requestId"] }), fields)
}

fn answers(message: &Value, reply: &Response, json: Value) -> Vec<Value> {
    vec![answer(message, if reply.status().is_success() { json!({ "response": json }) } else { json })]
}

fn order_events(topic: &Value, OrderEvent { change, order }: &OrderEvent) -> Vec<Value> {
    let event = |name, template| merged(SPOT.order(order, template), json!({ "event": name }));
    let fill = (*change == Change::Filled).then(|| event("fill", FILL));
    let events = [event("order", ORDER)].into_iter().chain(fill);
    events.filter(|event| event["market"] == topic["market"]).collect()
}
