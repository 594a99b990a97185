//! Simulates Coinbase's socket, with its tickers and the `user` channel's order events.

use super::{SPOT, auth};
use crate::streams::message_table::{Action, MessageTable};
use crate::venues::prelude::*;

const EVENT: &str = r#"{"channel":"user","timestamp":"$updated.iso","events":[{"type":"update","orders":[{"order_id":"$uuid",
    "client_order_id":"$client_id","product_id":"$symbol","order_side":"$side(BUY|SELL)","limit_price":"$limit",
    "status":"$status(OPEN|FILLED|CANCELLED)","cumulative_quantity":"$filled","leaves_quantity":"$left",
    "creation_time":"$placed.iso"}]}]}"#;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| (target == "/").then(|| SocketRules { dials: (8, 1_000), ..SocketRules::default() }),
    on_message: |context, raw, message| {
        // There is no login. Each subscription to a private channel has a token.
        if let Ok(key) = auth::key_in(text(&message["jwt"]), context.now_ms) {
            context.socket.key = Some(key);
        }
        MESSAGES.on_message(context, raw, message);
    },
    data: |topic, market, now_ms| {
        let price = decimal(coin_in(text(&topic["product"])).price(market, now_ms));
        let tickers = json!([{ "type": "ticker", "product_id": topic["product"], "price": price }]);
        json!({ "channel": topic["channel"], "timestamp": iso(now_ms), "events": [{ "type": "update", "tickers": tickers }] })
    },
    orders: OrderFeed {
        has_topic: |topic| topic["channel"] == "user",
        messages: |topic, OrderEvent { order, .. }| {
            let is_wanted =
                topic["product"].is_null() || topic["product"] == (SPOT.symbol)(order.spec.instrument);
            Vec::from_iter(is_wanted.then(|| SPOT.order(order, EVENT)))
        },
    },
};

static MESSAGES: MessageTable = MessageTable {
    rows: &[("/type=subscribe", Action::Subscribe), ("/type=unsubscribe", Action::Unsubscribe)],
    topics: |message| {
        let topic = |product: &Value| json!({ "channel": message["channel"], "product": product });
        match items(&message["product_ids"]) {
            [] => vec![topic(&Value::Null)],
            products => products.iter().map(topic).collect(),
        }
    },
    acknowledge: |message| {
        let subscriptions = json!({ text(&message["channel"]): message["product_ids"] });
        json!({ "channel": "subscriptions", "events": [{ "subscriptions": subscriptions }] })
    },
    error: |_, fault| json!({ "type": "error", "message": format!("{fault:?}") }),
    rate_for_ip: Some((8, 1_000)),
    ..MessageTable::EMPTY
};
