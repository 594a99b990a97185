//! OKX's public, private and business sockets.

use serde_json::{Value, json};

use super::{SIGNATURE_LIFE_MS, quotes};
use crate::common::keys::hmac_sha256_base64;
use crate::json::{decimal, merged};
use crate::market::Market;
use crate::streams::{Dialect, Talk, Terms, coin_in, items, text};

const REQUESTS: (u32, u64) = (480, 3_600_000);
const LARGEST_REQUEST: usize = 64 << 10;

pub(super) static DIALECT: Dialect = Dialect { terms, hear, data };

fn terms(target: &str) -> Option<Terms> {
    let is_there =
        matches!(target.split('?').next()?.strip_prefix("/ws/v5/")?, "public" | "private" | "business");
    is_there.then(|| Terms { dials: (3, 1_000), idle_ms: Some(30_000), ..Terms::default() })
}

fn hear(talk: &mut Talk<'_>, raw: &str) {
    let message: Value = serde_json::from_str(raw).unwrap_or_default();
    let (op, args) = (text(&message["op"]), items(&message["args"]));
    let echoing =
        |answer: Value| merged(answer, message.get("id").map(|id| json!({ "id": id })).unwrap_or_default());
    let error = |code: &str, text: &str| vec![json!({ "event": "error", "code": code, "msg": text })];
    let acknowledged = || args.iter().map(|arg| json!({ "event": op, "arg": arg })).collect();
    let answers = match op {
        _ if raw == "ping" => vec![json!("pong")],
        _ if !talk.allow(raw.len() <= LARGEST_REQUEST) => error("60012", "Invalid request"),
        "login" | "subscribe" | "unsubscribe" if !talk.take("requests", REQUESTS) => {
            error("60014", "Requests too frequent")
        }
        "login" => {
            talk.socket.key = args.first().and_then(|login| proved_key(login, talk.now_ms));
            let welcome = vec![json!({ "event": "login", "code": "0", "msg": "" })];
            if talk.socket.key.is_some() { welcome } else { error("60009", "Login failed.") }
        }
        "subscribe" if args.iter().all(|arg| arg["channel"].is_string()) => {
            talk.subscribe(args, |_| true);
            acknowledged()
        }
        "unsubscribe" => {
            talk.unsubscribe(args);
            acknowledged()
        }
        _ => match twin(op) {
            Some(_) if talk.socket.key.is_none() => error("60011", "Please log in"),
            Some(path) => vec![merged(call(talk, path, &message), json!({ "op": op }))],
            None => error("60012", "Invalid request"),
        },
    };
    answers.into_iter().for_each(|answer| talk.say(echoing(answer)));
}

fn proved_key(login: &Value, now_ms: u64) -> Option<String> {
    let stamp = text(&login["timestamp"]);
    let is_fresh = (stamp.parse::<f64>().ok()? * 1_000.0 - now_ms as f64).abs() <= SIGNATURE_LIFE_MS as f64;
    let is_signed = login["sign"] == hmac_sha256_base64(&[stamp.as_bytes(), b"GET/users/self/verify"]);
    (is_fresh && is_signed && login["passphrase"].is_string()).then(|| text(&login["apiKey"]).to_owned())
}

fn twin(op: &str) -> Option<&str> {
    match op {
        "order" | "batch-orders" | "amend-order" | "cancel-order" => Some(op),
        "batch-amend-orders" => Some("amend-batch-orders"),
        "batch-cancel-orders" => Some("cancel-batch-orders"),
        _ => None,
    }
}

fn call(talk: &mut Talk<'_>, path: &str, message: &Value) -> Value {
    let named = |order: &Value| match order["instIdCode"].as_u64().and_then(quotes::with_code) {
        Some(instrument) => merged(order.clone(), json!({ "instId": quotes::id(instrument) })),
        None => order.clone(),
    };
    let orders: Value = items(&message["args"]).iter().map(named).collect();
    let body = if path.contains("batch") { &orders } else { &orders[0] };
    let request = http::Request::post(format!("/api/v5/trade/{path}"));
    let request =
        message["expTime"].as_str().into_iter().fold(request, |request, at| request.header("exptime", at));
    let key = talk.socket.key.clone();
    merged(json!({ "data": [] }), talk.call(request, key.as_deref(), body.to_string()).1)
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let (name, time) = (text(&topic["instId"]), now_ms.to_string());
    let coin = coin_in(name);
    json!({ "arg": topic, "data": [{ "instId": name, "tradeId": time, "px": decimal(coin.price(market, now_ms)),
                                     "sz": decimal(coin.lot()), "side": "buy", "ts": time }] })
}
