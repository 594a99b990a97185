//! Simulates Binance's market streams, its user data streams and its WebSocket API.

use super::auth::sign;
use super::order_events;
use crate::venues::prelude::*;

const MAX_STREAMS: usize = 1_024;
/// The path under which the spot routes price a subscription to user data. Binance has it only on the WebSocket API.
pub(super) const USER_DATA_PATH: &str = "userDataStream/subscribe";
const DIALS: (u32, u64) = (300, 300_000);

pub(super) static SPOT: StreamProtocol =
    StreamProtocol { rules: |target| rules(target, false), on_message, data, orders: order_events::FEED };
pub(super) static FUTURES: StreamProtocol =
    StreamProtocol { rules: |target| rules(target, true), on_message, data, orders: order_events::FEED };

fn rules(target: &str, is_futures: bool) -> Option<SocketRules> {
    let server_ping_ms = Some(if is_futures { (180_000, 600_000) } else { (20_000, 60_000) });
    let rules = SocketRules { dials: DIALS, server_ping_ms, ..SocketRules::default() };
    let parts: Vec<&str> = target.split(['/', '?', '=', '&']).filter(|part| !part.is_empty()).collect();
    match (is_futures, &parts[..]) {
        (false, ["ws-api", "v3", ..]) => Some(SocketRules { dial_call: Some(("/api/v3/ping", 2)), ..rules }),
        (true, ["ws-fapi" | "ws-dapi", "v1", ..]) => {
            Some(SocketRules { dial_call: Some(("/fapi/v1/ping", 5)), pings: Some((5, 1_000)), ..rules })
        }
        (_, ["ws" | "stream" | "streams", ..])
        | (true, ["public" | "market" | "private", "ws" | "stream", ..]) => {
            let (segment, key) = parts.iter().find_map(|part| owner(part)).unzip();
            let streams = parts.iter().filter(|part| part.contains('@')).map(|part| json!(part));
            let topics = streams.chain(segment.map(order_events::topic)).collect();
            Some(SocketRules { frames: Some((if is_futures { 10 } else { 5 }, 1_000)), topics, key, ..rules })
        }
        _ => None,
    }
}

/// Returns the listen key of a futures account. It never expires, so renewing or closing it changes nothing.
pub(super) fn listen_key(segment: Segment, api_key: &str) -> String {
    token_of(&format!("{}{api_key}", segment as u8))
}

/// Returns the segment and the API key that a listen key was made for.
fn owner(listen_key: &str) -> Option<(Segment, String)> {
    let owner = key_of(listen_key)?;
    let key_in = |segment| Some((segment, owner.strip_prefix(&(segment as u8).to_string())?.to_owned()));
    [Segment::Linear, Segment::Inverse].into_iter().find_map(key_in)
}

fn on_message(context: &mut MessageContext<'_>, _: &str, message: &Value) {
    if context.socket.path.starts_with("/ws-") {
        let response = call(context, message);
        return context.send(merged(response, json!({ "id": message["id"] })));
    }
    let (id, topics) = (&message["id"], items(&message["params"]));
    match text(&message["method"]) {
        "SUBSCRIBE" if !context.subscribe(topics, |all| all.len() <= MAX_STREAMS) => {
            context.send(json!({ "error": { "code": 4, "msg": "Too many subscriptions" }, "id": id }));
            context.close(1008, "Invalid request");
        }
        "SUBSCRIBE" => context.send(json!({ "result": null, "id": id })),
        "UNSUBSCRIBE" => {
            context.unsubscribe(topics);
            context.send(json!({ "result": null, "id": id }));
        }
        "LIST_SUBSCRIPTIONS" => context.send(json!({ "result": context.socket.topics, "id": id })),
        _ => context.send(json!({ "error": { "code": 2, "msg": "Invalid request" }, "id": id })),
    }
}

/// Returns the HTTP method and path, without the product's prefix, that are equivalent to a WebSocket API method.
fn rest_route(method: &str, is_spot: bool) -> Option<(&'static str, &'static str)> {
    Some(match method {
        "ping" => ("GET", "ping"),
        "time" => ("GET", "time"),
        "depth" => ("GET", "depth"),
        "ticker.book" => ("GET", "ticker/bookTicker"),
        "order.place" => ("POST", "order"),
        "order.status" => ("GET", "order"),
        "order.cancel" => ("DELETE", "order"),
        "order.cancelReplace" if is_spot => ("POST", "order/cancelReplace"),
        "order.modify" if !is_spot => ("PUT", "order"),
        "algoOrder.place" if !is_spot => ("POST", "algoOrder"),
        "algoOrder.cancel" if !is_spot => ("DELETE", "algoOrder"),
        "userDataStream.subscribe.signature" if is_spot => ("POST", USER_DATA_PATH),
        "order.test" if is_spot => ("POST", "order/test"),
        "openOrders.status" if is_spot => ("GET", "openOrders"),
        "openOrders.cancelAll" if is_spot => ("DELETE", "openOrders"),
        "account.status" if is_spot => ("GET", "account"),
        _ => return None,
    })
}

fn call(context: &mut MessageContext<'_>, message: &Value) -> Value {
    let prefix = match context.socket.path.as_str() {
        "/ws-fapi/v1" => "/fapi/v1",
        "/ws-dapi/v1" => "/dapi/v1",
        _ => "/api/v3",
    };
    let (method, path) =
        rest_route(text(&message["method"]), prefix == "/api/v3").unwrap_or(("GET", "unknown"));
    let params = &message["params"];
    let fields = params.as_object().into_iter().flatten().filter(|(name, _)| *name != "signature");
    let mut fields: Vec<_> = fields.map(|(name, value)| (name, unquoted(value))).collect();
    fields.sort();
    let signed = fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");
    let key =
        params["apiKey"].as_str().filter(|_| sign(&signed).eq_ignore_ascii_case(text(&params["signature"])));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();

    let request = http::Request::builder().method(method).uri(format!("{prefix}/{path}?{query}"));
    let (reply, mut body) = context.call(request, key, "");
    if path == USER_DATA_PATH && reply.status().is_success() {
        context.socket.key = key.map(str::to_owned);
        context.subscribe(&[order_events::topic(Segment::Spot)], |_| true);
    }
    if let Some(seconds) = numeric_header(&reply, "retry-after") {
        body["data"] =
            json!({ "serverTime": context.now_ms, "retryAfter": context.now_ms + seconds * 1_000 });
    }
    let part = if reply.status().is_success() { "result" } else { "error" };
    let mut response = json!({ "status": reply.status().as_u16(), part: body });
    if params["returnRateLimits"] != false {
        response["rateLimits"] =
            reply.headers().keys().filter_map(|name| usage(&reply, name.as_str())).collect();
    }
    response
}

fn numeric_header(reply: &Response, header: &str) -> Option<u64> {
    reply.headers().get(header)?.to_str().ok()?.parse().ok()
}

/// Converts a REST usage header into an entry of `rateLimits`.
fn usage(reply: &Response, header: &str) -> Option<Value> {
    let (kind, window) = match header.rsplit_once('-')? {
        ("x-mbx-used-weight", window) => ("REQUEST_WEIGHT", window),
        ("x-mbx-order-count", window) => ("ORDERS", window),
        _ => return None,
    };
    let (length, unit) = window.split_at_checked(window.len().checked_sub(1)?)?;
    let unit =
        ["SECOND", "MINUTE", "HOUR", "DAY"].into_iter().find(|name| name[..1].eq_ignore_ascii_case(unit))?;
    let (length, count) = (length.parse::<u64>().ok()?, numeric_header(reply, header)?);
    Some(json!({ "rateLimitType": kind, "interval": unit, "intervalNum": length, "count": count }))
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let symbol = text(topic).split('@').next().unwrap_or_default().to_ascii_uppercase();
    let coin = coin_in(&symbol);
    json!({ "e": "trade", "E": now_ms, "s": symbol, "t": now_ms, "p": decimal(coin.price(market, now_ms)),
            "q": decimal(coin.lot()), "T": now_ms, "m": false })
}
