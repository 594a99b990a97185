//! Simulates Kraken Futures' WebSocket, which takes no orders.

use crate::venues::prelude::*;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol { rules, on_message, data };

fn rules(target: &str) -> Option<SocketRules> {
    (target == "/ws/v1").then(|| SocketRules {
        // Kraken Futures publishes no limit on handshakes.
        dials: (u32::MAX, 1_000),
        open: Some(("all".to_owned(), 100)),
        frames: Some((100, 1_000)),
        idle_ms: Some(60_000),
        ..SocketRules::default()
    })
}

fn on_message(context: &mut MessageContext<'_>, _: &str, message: &Value) {
    let (feed, products) = (&message["feed"], &message["product_ids"]);
    let topics: Vec<Value> =
        items(products).iter().map(|id| json!({ "feed": feed, "product_id": id })).collect();
    let event = match text(&message["event"]) {
        "subscribe" => {
            context.subscribe(&topics, |_| true);
            "subscribed"
        }
        "unsubscribe" => {
            context.unsubscribe(&topics);
            "unsubscribed"
        }
        _ => return context.send(json!({ "event": "error", "message": "Bad request" })),
    };
    context.send(json!({ "event": event, "feed": feed, "product_ids": products }));
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let coin = coin_in(text(&topic["product_id"]).trim_start_matches("PF_"));
    json!({ "feed": topic["feed"], "product_id": topic["product_id"], "uid": now_ms.to_string(), "side": "buy",
            "type": "fill", "seq": now_ms, "time": now_ms, "qty": coin.lot(), "price": coin.price(market, now_ms) })
}
