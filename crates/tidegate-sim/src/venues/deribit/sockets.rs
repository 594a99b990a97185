//! Simulates Deribit's socket, which takes every method and is closed by a breach of any limit.

use super::market_data::TICKER;
use super::{auth, markets_of, orders};
use crate::venues::prelude::*;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| {
        let (dials, open) = ((u32::MAX, 1_000), Some(("all".to_owned(), 32)));
        (target == "/ws/api/v2").then(|| SocketRules { dials, open, ..SocketRules::default() })
    },
    on_message,
    data: |topic, market, now_ms| {
        let name = text(topic).split('.').nth(1).unwrap_or_default();
        let segment = if name.contains('-') { Segment::Linear } else { Segment::Spot };
        let instrument = Instrument { segment, coin: coin_in(name) };
        notification(topic, markets_of(segment).ticker(instrument, market, now_ms, TICKER))
    },
    orders: OrderFeed {
        has_topic: |topic| text(topic).starts_with("user.orders."),
        messages: |topic, event| vec![notification(topic, orders::view(&event.order))],
    },
};

fn notification(topic: &Value, data: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": "subscription", "params": { "channel": topic, "data": data } })
}

fn on_message(context: &mut MessageContext<'_>, _: &str, message: &Value) {
    let (method, params) = (text(&message["method"]), &message["params"]);
    let mut answer = match method {
        "public/auth" => log_in(context, params),
        "public/unsubscribe" | "private/unsubscribe" => {
            context.unsubscribe(items(&params["channels"]));
            json!({ "result": params["channels"] })
        }
        _ => {
            let request = http::Request::get(format!("/api/v2/{method}"));
            let key = context.socket.key.clone();
            context.call(request, key.as_deref(), params).1
        }
    };
    if method.ends_with("/subscribe") && answer["error"].is_null() {
        context.subscribe(items(&params["channels"]), |_| true);
        answer["result"] = params["channels"].clone();
    }
    let is_breach = answer["error"]["code"] == 10_028;
    context.send(merged(
        answer,
        json!({ "jsonrpc": "2.0", "id": message["id"], "usOut": context.now_ms * 1_000 }),
    ));
    if !context.allow(!is_breach) {
        context.close(1008, "too_many_requests");
    }
}

fn log_in(context: &mut MessageContext<'_>, params: &Value) -> Value {
    let stamp_ms = params["timestamp"].as_u64().unwrap_or_default();
    let signed = format!("{stamp_ms}\n{}\n{}", text(&params["nonce"]), text(&params["data"]));
    let is_valid = stamp_ms.abs_diff(context.now_ms) <= auth::LIFE_MS
        && params["signature"] == hmac_sha256_hex(SECRET, &[signed.as_bytes()]);
    match known_key(params["client_id"].as_str()) {
        Ok(key) if is_valid => {
            context.socket.key = Some(key.to_owned());
            json!({ "result": { "access_token": token_of(key), "token_type": "bearer" } })
        }
        _ => json!({ "error": { "code": 13_004, "message": "invalid_credentials" } }),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::SIMULATORS;
    use crate::{Frame, Streams, VenueOptions};

    #[test]
    fn the_eleventh_subscription_at_once_ends_the_session() {
        let mut exchange = (SIMULATORS[0].build)(&VenueOptions::default()).unwrap();
        let mut streams = Streams::of(&*exchange).unwrap();
        let socket = streams.dial(&mut *exchange, Duration::ZERO, "/ws/api/v2").unwrap();
        let message =
            r#"{"id":1,"method":"public/subscribe","params":{"channels":["ticker.ETH_USDT.100ms"]}}"#;
        for number in 1..=11 {
            let frames = streams.on_message(&mut *exchange, Duration::ZERO, socket, message);
            assert_eq!(matches!(frames.last(), Some(Frame::Close(..))), number == 11);
        }
    }
}
