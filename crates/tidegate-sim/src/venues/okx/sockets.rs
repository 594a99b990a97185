//! Simulates OKX's public, private and business WebSockets.

use super::{market_data, order_events};
use crate::venues::prelude::*;

const REQUESTS: (u32, u64) = (480, 3_600_000);
const MAX_REQUEST_BYTES: usize = 64 << 10;

pub(super) static STREAM_PROTOCOL: StreamProtocol =
    StreamProtocol { rules, on_message, data, orders: order_events::FEED };

fn rules(target: &str) -> Option<SocketRules> {
    let exists =
        matches!(target.split('?').next()?.strip_prefix("/ws/v5/")?, "public" | "private" | "business");
    exists.then(|| SocketRules { dials: (3, 1_000), idle_ms: Some(30_000), ..SocketRules::default() })
}

fn on_message(context: &mut MessageContext<'_>, raw: &str, message: &Value) {
    let (op, args) = (text(&message["op"]), items(&message["args"]));
    let error = |code: &str, text: &str| vec![json!({ "event": "error", "code": code, "msg": text })];
    let acknowledged = || args.iter().map(|arg| json!({ "event": op, "arg": arg })).collect();
    let responses = match op {
        _ if raw == "ping" => vec![json!("pong")],
        _ if !context.allow(raw.len() <= MAX_REQUEST_BYTES) => error("60012", "Invalid request"),
        "login" | "subscribe" | "unsubscribe" if !context.take("requests", REQUESTS) => {
            error("60014", "Requests too frequent")
        }
        "login" => {
            context.socket.key = args.first().and_then(|login| authenticate(login, context.now_ms));
            let success = vec![json!({ "event": "login", "code": "0", "msg": "" })];
            if context.socket.key.is_some() { success } else { error("60009", "Login failed.") }
        }
        "subscribe" if args.iter().all(|arg| arg["channel"].is_string()) => {
            context.subscribe(args, |_| true);
            acknowledged()
        }
        "unsubscribe" => {
            context.unsubscribe(args);
            acknowledged()
        }
        _ => match rest_route(op) {
            Some(_) if context.socket.key.is_none() => error("60011", "Please log in"),
            Some(path) => vec![merged(call(context, path, message), json!({ "op": op }))],
            None => error("60012", "Invalid request"),
        },
    };
    for response in responses {
        context.send(echoing(response, message, "id"));
    }
}

fn authenticate(login: &Value, now_ms: u64) -> Option<String> {
    let stamp = text(&login["timestamp"]);
    let is_fresh = (stamp.parse::<f64>().ok()? * 1_000.0 - now_ms as f64).abs() <= SIGNATURE_LIFE_MS as f64;
    let is_signed = login["sign"] == hmac_sha256_base64(&[stamp.as_bytes(), b"GET/users/self/verify"]);
    (is_fresh && is_signed && login["passphrase"].is_string()).then(|| text(&login["apiKey"]).to_owned())
}

fn rest_route(op: &str) -> Option<&str> {
    match op {
        "order" | "batch-orders" | "amend-order" | "cancel-order" => Some(op),
        "batch-amend-orders" => Some("amend-batch-orders"),
        "batch-cancel-orders" => Some("cancel-batch-orders"),
        _ => None,
    }
}

fn call(context: &mut MessageContext<'_>, path: &str, message: &Value) -> Value {
    let with_instrument = |order: &Value| match order["instIdCode"].as_u64().and_then(market_data::with_code)
    {
        Some(instrument) => merged(order.clone(), json!({ "instId": market_data::id(instrument) })),
        None => order.clone(),
    };
    let orders: Value = items(&message["args"]).iter().map(with_instrument).collect();
    let body = if path.contains("batch") { &orders } else { &orders[0] };
    let mut request = http::Request::post(format!("/api/v5/trade/{path}"));
    if let Some(deadline) = message["expTime"].as_str() {
        request = request.header("exptime", deadline);
    }
    let key = context.socket.key.clone();
    merged(json!({ "data": [] }), context.call(request, key.as_deref(), body).1)
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let (name, time) = (text(&topic["instId"]), now_ms.to_string());
    let coin = coin_in(name);
    json!({ "arg": topic, "data": [{ "instId": name, "tradeId": time, "px": decimal(coin.price(market, now_ms)),
                                     "sz": decimal(coin.lot()), "side": "buy", "ts": time }] })
}
