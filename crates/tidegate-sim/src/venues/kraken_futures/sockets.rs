//! Simulates Kraken Futures' WebSocket, which takes no orders.

use super::order_events;
use crate::venues::prelude::*;

pub(super) static STREAM_PROTOCOL: StreamProtocol =
    StreamProtocol { rules, on_message, data, orders: order_events::FEED };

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
    let is_private = (order_events::FEED.has_topic)(message);
    let topics: Vec<Value> = match is_private {
        true => vec![json!({ "feed": feed })],
        false => items(products).iter().map(|id| json!({ "feed": feed, "product_id": id })).collect(),
    };
    let event = match text(&message["event"]) {
        "challenge" => {
            return context
                .send(json!({ "event": "challenge", "message": token_of(text(&message["api_key"])) }));
        }
        "subscribe" if is_private && !log_in(context, message) => "subscribed_failed",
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

/// Checks the signed challenge that each private subscription carries.
fn log_in(context: &mut MessageContext<'_>, message: &Value) -> bool {
    let (key, challenge) = (text(&message["api_key"]), text(&message["original_challenge"]));
    let signature = hmac_sha512_base64(SECRET, &[&sha256(&[challenge.as_bytes()])]);
    let is_signed = challenge == token_of(key) && message["signed_challenge"] == signature;
    if is_signed {
        context.socket.key = Some(key.to_owned());
    }
    is_signed
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let coin = coin_in(text(&topic["product_id"]).trim_start_matches("PF_"));
    json!({ "feed": topic["feed"], "product_id": topic["product_id"], "uid": now_ms.to_string(), "side": "buy",
            "type": "fill", "seq": now_ms, "time": now_ms, "qty": coin.lot(), "price": coin.price(market, now_ms) })
}
