//! Simulates Hyperliquid's WebSocket, which has no login: a topic names its user, and an action is signed.

use super::info::{PRICES, candle, instrument_of, markets_of, mids};
use super::orders::{describe_fill, with_status};
use super::signing::address;
use crate::streams::message_table::{Action, Fault, MessageTable};
use crate::venues::prelude::*;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| {
        let open = Some(("all".to_owned(), 10));
        (target == "/ws").then(|| SocketRules { dials: (30, MINUTE_MS), open, ..SocketRules::default() })
    },
    on_message,
    data,
    orders: OrderFeed {
        has_topic: |topic| matches!(text(&topic["type"]), "orderUpdates" | "userFills"),
        messages: order_messages,
    },
};

static MESSAGES: MessageTable = MessageTable {
    rows: &[
        ("/method=ping", Action::Answer(|_| json!({ "channel": "pong" }))),
        ("/method=subscribe", Action::Subscribe),
        ("/method=unsubscribe", Action::Unsubscribe),
        ("/method=post", Action::Custom(post)),
    ],
    topics: |message| vec![message["subscription"].clone()],
    acknowledge: |message| json!({ "channel": "subscriptionResponse", "data": message }),
    error: |_, fault| {
        let text = match fault {
            Fault::TooFast => "Too many messages.",
            Fault::TooManyTopics => "Cannot track more subscriptions or users.",
            Fault::UnknownMessage | Fault::BadLogin => "Invalid message.",
        };
        json!({ "channel": "error", "data": text })
    },
    rate_for_ip: Some((2_000, MINUTE_MS)),
    max_topics_for_ip: 1_000,
    max_distinct_for_ip: Some(("/user", 10)),
    ..MessageTable::EMPTY
};

fn on_message(context: &mut MessageContext<'_>, raw: &str, message: &Value) {
    if let Some(user) = message["subscription"]["user"].as_str() {
        context.socket.key = Some(address(user));
    }
    // A signature covers the order of an action's keys, which `message` has lost.
    let in_order = serde_json::from_str(raw).unwrap_or(rmpv::Value::Nil);
    match serde_json::to_string(&in_order["request"]["payload"]) {
        Ok(body) if message["method"] == "post" => {
            MESSAGES.on_message(context, raw, &merged(message.clone(), json!({ "body": body })));
        }
        _ => MESSAGES.on_message(context, raw, message),
    }
}

fn post(context: &mut MessageContext<'_>, message: &Value) {
    let request = &message["request"];
    let path = if request["type"] == "action" { "/exchange" } else { "/info" };
    let (reply, json) = context.call(http::Request::post(path), None, text(&message["body"]));
    let response = match (reply.status().is_success(), path) {
        (false, _) => json!({ "type": "error", "payload": reply.status().to_string() }),
        (true, "/exchange") => json!({ "type": "action", "payload": json }),
        (true, _) => {
            json!({ "type": "info", "payload": { "type": request["payload"]["type"], "data": json } })
        }
    };
    context.send(json!({ "channel": "post", "data": { "id": message["id"], "response": response } }));
}

fn data(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let (channel, coin) = (text(&topic["type"]), text(&topic["coin"]));
    let named = instrument_of(&Params::of_object(topic));
    let instrument = named.unwrap_or(Instrument { segment: Segment::Linear, coin: coin_in(coin) });
    let filled = |template| markets_of(instrument).ticker(instrument, market, now_ms, template);
    let data = match channel {
        "allMids" => json!({ "mids": mids(market, now_ms) }),
        "l2Book" => filled(
            r#"{"coin":"$symbol","time":$now,"levels":[[{"px":"$bid","sz":"$lot","n":1}],[{"px":"$ask","sz":"$lot","n":1}]]}"#,
        ),
        "trades" => {
            filled(r#"[{"coin":"$symbol","side":"A","px":"$last","sz":"$lot","time":$now,"tid":$now}]"#)
        }
        "candle" => {
            let length_ms = interval_ms(text(&topic["interval"])).unwrap_or(MINUTE_MS);
            let open_ms = now_ms / length_ms * length_ms;
            let prices = instrument.coin.candle(market, open_ms, now_ms);
            candle(coin, text(&topic["interval"]), open_ms..open_ms + length_ms, &prices)
        }
        _ => json!({ "coin": coin, "ctx": filled(PRICES) }),
    };
    json!({ "channel": channel, "data": data })
}

fn order_messages(topic: &Value, event: &OrderEvent) -> Vec<Value> {
    let data = match text(&topic["type"]) {
        "orderUpdates" => json!([with_status(&event.order)]),
        _ if event.change != Change::Filled => return Vec::new(),
        _ => json!({ "user": topic["user"], "fills": [describe_fill(&event.order)] }),
    };
    vec![json!({ "channel": topic["type"], "data": data })]
}
