//! Simulates Bybit's public and private streams, and its WebSocket for order entry.

use super::order_events;
use crate::venues::prelude::*;

const MAX_TOPIC_CHARACTERS: usize = 21_000;
const ORDER_ENTRY_RATE: (u32, u64) = (3_000, 1_000);

pub(super) static STREAM_PROTOCOL: StreamProtocol =
    StreamProtocol { rules, on_message, data, orders: order_events::FEED };

fn rules(target: &str) -> Option<SocketRules> {
    let open = match target.split('?').next()?.strip_prefix("/v5/")? {
        "private" | "trade" => None,
        public @ ("public/spot" | "public/linear" | "public/inverse" | "public/option") => {
            Some((public.to_owned(), 1_000))
        }
        _ => return None,
    };
    Some(SocketRules { dials: (500, 300_000), open, idle_ms: Some(600_000), ..SocketRules::default() })
}

fn on_message(context: &mut MessageContext<'_>, _: &str, message: &Value) {
    let response = if context.socket.path == "/v5/trade" {
        order_entry(context, message)
    } else {
        stream_message(context, message)
    };
    context.send(response);
}

fn stream_message(context: &mut MessageContext<'_>, message: &Value) -> Value {
    let (op, topics, path) = (text(&message["op"]), items(&message["args"]), context.socket.path.clone());
    let fits = |all: &[Value]| match path.strip_prefix("/v5/public/") {
        Some("spot") if topics.len() > 10 => false,
        Some("option") if all.len() > 2_000 => false,
        Some(_) => all.iter().map(|topic| text(topic).len()).sum::<usize>() <= MAX_TOPIC_CHARACTERS,
        None => true,
    };
    let (success, note) = match op {
        "ping" => (true, "pong"),
        "auth" if log_in(context, message) => (true, ""),
        "auth" => (false, "error:USVC1111"),
        "subscribe" if context.subscribe(topics, fits) => (true, ""),
        "subscribe" => (false, "error:args size over the limit"),
        "unsubscribe" => {
            context.unsubscribe(topics);
            (true, "")
        }
        _ => (false, "error:invalid op"),
    };
    json!({ "success": success, "ret_msg": note, "conn_id": "sim", "req_id": message["req_id"], "op": op })
}

fn log_in(context: &mut MessageContext<'_>, message: &Value) -> bool {
    let args = &message["args"];
    let expires = args[1].as_u64().or_else(|| text(&args[1]).parse().ok()).unwrap_or(0);
    let is_signed = args[2] == hmac_sha256_hex(SECRET, &[format!("GET/realtime{expires}").as_bytes()]);
    context.socket.key = (is_signed && expires > context.now_ms).then(|| text(&args[0]).to_owned());
    context.socket.key.is_some()
}

fn order_entry(context: &mut MessageContext<'_>, message: &Value) -> Value {
    let op = text(&message["op"]);
    let plain = |code: u32, text: &str| json!({ "retCode": code, "retMsg": text });
    let response = match op.strip_prefix("order.") {
        _ if !context.take_for_ip("entry", ORDER_ENTRY_RATE) => plain(10_403, "exceed ip rate limit"),
        None if op == "ping" => return json!({ "retCode": 0, "retMsg": "OK", "op": "pong" }),
        None if op == "auth" && log_in(context, message) => plain(0, "OK"),
        None if op == "auth" => plain(10_004, "Invalid sign"),
        Some(action @ ("create" | "amend" | "cancel" | "create-batch" | "amend-batch" | "cancel-batch")) => {
            call(context, action, message)
        }
        _ => plain(10_404, "op type is not found"),
    };
    echoing(merged(response, json!({ "op": op })), message, "reqId")
}

fn call(context: &mut MessageContext<'_>, action: &str, message: &Value) -> Value {
    let headers = message["header"].as_object().into_iter().flatten();
    let headers = headers.filter_map(|(name, value)| Some((name, value.as_str()?)));
    let request = http::Request::post(format!("/v5/order/{action}"));
    let request = headers.fold(request, |request, (name, value)| request.header(name, value));
    let key = context.socket.key.clone();
    let (reply, body) = context.call(request, key.as_deref(), &message["args"][0]);
    let usage = super::USAGE_HEADERS.into_iter();
    let usage: Value =
        usage.filter_map(|name| Some((name, reply.headers().get(name)?.to_str().ok()?))).collect();
    json!({ "retCode": body["retCode"], "retMsg": body["retMsg"], "data": body["result"],
            "retExtInfo": body["retExtInfo"], "header": usage })
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let symbol = text(topic).rsplit('.').next().unwrap_or_default();
    let coin = coin_in(symbol);
    let trade = json!({ "i": now_ms.to_string(), "T": now_ms, "s": symbol, "S": "Buy",
                        "p": decimal(coin.price(market, now_ms)), "v": decimal(coin.lot()) });
    json!({ "topic": topic, "type": "snapshot", "ts": now_ms, "data": [trade] })
}
