//! Simulates Bitget's public and private WebSockets. Orders sent over them are treated as v3 orders.

use super::order_events;
use crate::venues::prelude::*;

const MAX_CHANNELS: usize = 1_000;
const MAX_REQUEST_BYTES: usize = 4_096;
const REQUESTS: (u32, u64) = (240, 3_600_000);

pub(super) static STREAM_PROTOCOL: StreamProtocol =
    StreamProtocol { rules, on_message, data, orders: order_events::FEED };

fn rules(target: &str) -> Option<SocketRules> {
    let exists = matches!(target, "/v2/ws/public" | "/v2/ws/private" | "/v3/ws/public" | "/v3/ws/private");
    exists.then(|| SocketRules {
        dials: (300, 300_000),
        open: Some(("all".to_owned(), 100)),
        frames: Some((10, 1_000)),
        idle_ms: Some(120_000),
        ..SocketRules::default()
    })
}

fn error(code: u32, text: &str) -> Value {
    json!({ "event": "error", "code": code, "msg": text })
}

fn on_message(context: &mut MessageContext<'_>, raw: &str, message: &Value) {
    let (op, args) = (text(&message["op"]), items(&message["args"]));
    match op {
        _ if raw == "ping" && context.take("pings", (10, 5_000)) => context.send(json!("pong")),
        _ if raw == "ping" => {
            context.send(error(30_007, "request over limit,connection close"));
            context.close(1008, "Too many pings");
        }
        _ if !context.allow(raw.len() <= MAX_REQUEST_BYTES) => context.send(error(30_016, "Param error")),
        // Bitget drops a message that exceeds one of these three limits, and sends no error.
        "login" if !context.take("logins", (2, 5_000)) => {}
        "subscribe" if !context.take("subscribes", (50, 5_000)) => {}
        "unsubscribe" if !context.take("unsubscribes", (50, 5_000)) => {}
        "subscribe" | "unsubscribe" if !context.take("requests", REQUESTS) => {
            context.send(error(30_006, "request too many"))
        }
        "subscribe" if !context.subscribe(args, |all| all.len() <= MAX_CHANNELS) => {
            context.send(error(30_006, "request too many"))
        }
        "subscribe" | "unsubscribe" => {
            context.unsubscribe(if op == "subscribe" { &[] } else { args });
            for arg in args {
                context.send(json!({ "event": op, "arg": arg }));
            }
        }
        "login" => {
            context.socket.key = args.first().and_then(|login| authenticate(login, context.now_ms));
            let success = json!({ "event": "login", "code": 0, "msg": "" });
            context.send(if context.socket.key.is_some() { success } else { error(30_005, "Login failed") });
        }
        "trade" => {
            let response = trade(context, message);
            context.send(merged(response, json!({ "id": message["id"], "topic": message["topic"] })));
        }
        _ => context.send(error(30_003, "Invalid op")),
    }
}

fn authenticate(login: &Value, now_ms: u64) -> Option<String> {
    let stamp = text(&login["timestamp"]);
    let is_fresh = stamp.parse::<u64>().ok()?.saturating_mul(1_000).abs_diff(now_ms) <= SIGNATURE_LIFE_MS;
    let is_signed = login["sign"] == hmac_sha256_base64(&[stamp.as_bytes(), b"GET/user/verify"]);
    (is_fresh && is_signed && login["passphrase"].is_string()).then(|| text(&login["apiKey"]).to_owned())
}

fn trade(context: &mut MessageContext<'_>, message: &Value) -> Value {
    let Some(key) = context.socket.key.clone() else { return error(30_004, "User needs to log in") };
    let topic @ ("place-order" | "modify-order" | "cancel-order") = text(&message["topic"]) else {
        return error(30_016, "Param error");
    };
    let order = merged(json!({ "category": message["category"] }), message["args"][0].clone());
    let (_, body) = context.call(http::Request::post(format!("/api/v3/trade/{topic}")), Some(&key), order);
    match text(&body["code"]) {
        "00000" => json!({ "event": "trade", "code": "0", "msg": "success", "args": [body["data"]] }),
        code => json!({ "event": "error", "code": code, "msg": body["msg"] }),
    }
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let coin = coin_in(text(topic.get("instId").unwrap_or(&topic["symbol"])));
    let trade = json!({ "ts": now_ms.to_string(), "tradeId": now_ms.to_string(), "side": "buy",
                        "price": decimal(coin.price(market, now_ms)), "size": decimal(coin.lot()) });
    json!({ "action": "update", "arg": topic, "data": [trade], "ts": now_ms })
}
