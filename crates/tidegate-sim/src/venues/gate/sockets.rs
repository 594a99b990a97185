//! Simulates Gate's spot and futures WebSockets.

use super::auth::signature_of;
use super::orders::{FUTURES, SPOT};
use crate::streams::message_table::{Action, Fault, MessageTable};
use crate::venues::prelude::*;

const CALL: &str = "/payload/req_param";

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| {
        (target.starts_with("/ws/v4") || target.starts_with("/v4/ws/")).then(|| SocketRules {
            // Gate lists no limit on dials.
            dials: (u32::MAX, 1_000),
            open: Some(("all".to_owned(), 300)),
            server_ping_ms: Some((10_000, 30_000)),
            ..SocketRules::default()
        })
    },
    on_message,
    data: |topic, market, now_ms| {
        let (channel, name) = (text(&topic["channel"]), text(&topic["name"]));
        let last = decimal(coin_in(name).price(market, now_ms));
        let ticker = json!({ "currency_pair": name, "contract": name, "s": name, "last": last });
        update(channel, if channel.starts_with("spot") { ticker } else { json!([ticker]) })
    },
    orders: OrderFeed {
        has_topic: |topic| text(&topic["channel"]).ends_with(".orders"),
        messages: order_events,
    },
};

#[rustfmt::skip]
static MESSAGES: MessageTable = MessageTable {
    rows: &[
        ("/channel=*.ping", Action::Answer(|ping| json!({ "channel": text(&ping["channel"]).replace("ping", "pong") }))),
        ("/channel=*.login", Action::LogIn(key_of_login)),
        ("/event=subscribe", Action::Subscribe),
        ("/event=unsubscribe", Action::Unsubscribe),
        ("/channel=spot.order_place", Action::Call("POST /api/v4/spot/orders", CALL, answers)),
        ("/channel=spot.order_amend", Action::Call("PATCH /api/v4/spot/orders/{order_id}", CALL, answers)),
        ("/channel=spot.order_cancel", Action::Call("DELETE /api/v4/spot/orders/{order_id}", CALL, answers)),
        ("/channel=spot.order_status", Action::Call("GET /api/v4/spot/orders/{order_id}", CALL, answers)),
        ("/channel=futures.order_place", Action::Call("POST /api/v4/futures/usdt/orders", CALL, answers)),
        ("/channel=futures.order_amend", Action::Call("PUT /api/v4/futures/usdt/orders/{order_id}", CALL, answers)),
        ("/channel=futures.order_cancel", Action::Call("DELETE /api/v4/futures/usdt/orders/{order_id}", CALL, answers)),
        ("/channel=futures.order_status", Action::Call("GET /api/v4/futures/usdt/orders/{order_id}", CALL, answers)),
    ],
    topics: |message| {
        let names = items(&message["payload"]).iter().filter(|name| text(name).contains(['_', '!']));
        names.map(|name| json!({ "channel": message["channel"], "name": name })).collect()
    },
    acknowledge: |message| match text(&message["event"]) {
        "api" => answer(message, 200, json!({ "result": { "uid": "1" } })),
        event => json!({ "id": message["id"], "channel": message["channel"], "event": event, "result": { "status": "success" } }),
    },
    error,
    ..MessageTable::EMPTY
};

/// A private subscription carries its own signature, and needs no login.
fn on_message(context: &mut MessageContext<'_>, raw: &str, message: &Value) {
    if let Some(auth) = message.get("auth") {
        let signed = format!(
            "channel={}&event={}&time={}",
            text(&message["channel"]),
            text(&message["event"]),
            message["time"]
        );
        match known_key(auth["KEY"].as_str()) {
            Ok(key) if auth["SIGN"] == signature_of(&signed) => context.socket.key = Some(key.to_owned()),
            _ => return context.send(error(message, Fault::BadLogin)),
        }
    }
    MESSAGES.on_message(context, raw, message);
}

fn key_of_login(message: &Value, now_ms: u64) -> Option<String> {
    let payload = &message["payload"];
    let (stamp, params) =
        (text(&payload["timestamp"]), payload.get("req_param").map(unquoted).unwrap_or_default());
    let is_fresh = stamp.parse::<u64>().ok()?.abs_diff(now_ms / 1_000) <= 60;
    let is_signed =
        payload["signature"] == signature_of(&["api", text(&message["channel"]), &params, stamp].join("\n"));
    known_key(payload["api_key"].as_str()).ok().filter(|_| is_fresh && is_signed).map(str::to_owned)
}

fn error(message: &Value, fault: Fault) -> Value {
    let (status, label, code) =
        if fault == Fault::BadLogin { (401, "INVALID_KEY", 4) } else { (400, "BAD_REQUEST", 2) };
    match text(&message["event"]) {
        "api" => {
            answer(message, status, json!({ "errs": { "label": label, "message": format!("{fault:?}") } }))
        }
        event => {
            let error = json!({ "code": code, "message": format!("{fault:?}") });
            json!({ "id": message["id"], "channel": message["channel"], "event": event, "error": error })
        }
    }
}

fn answer(message: &Value, status: u16, data: Value) -> Value {
    let header = json!({ "status": status.to_string(), "channel": message["channel"], "event": "api" });
    json!({ "request_id": message["payload"]["req_id"], "header": header, "data": data })
}

/// A placement is acknowledged before its result is sent. A usage figure of 0 is left out.
fn answers(message: &Value, reply: &Response, body: Value) -> Vec<Value> {
    let data = if reply.status().is_success() { json!({ "result": body }) } else { json!({ "errs": body }) };
    let mut result = answer(message, reply.status().as_u16(), data);
    for (name, value) in reply.headers().iter().filter(|(name, _)| name.as_str().starts_with("x-gate")) {
        if let Some(figure @ 1..) = value.to_str().ok().and_then(|text| text.parse::<u64>().ok()) {
            result["header"][name.as_str().replace('-', "_")] = json!(figure);
        }
    }
    if !text(&message["channel"]).ends_with("order_place") {
        return vec![result];
    }
    let echo = answer(message, 200, json!({ "result": { "req_id": message["payload"]["req_id"] } }));
    vec![merged(echo, json!({ "ack": true })), result]
}

fn update(channel: &str, result: Value) -> Value {
    json!({ "channel": channel, "event": "update", "result": result })
}

fn order_events(topic: &Value, event: &OrderEvent) -> Vec<Value> {
    let channel = text(&topic["channel"]);
    let product = if channel.starts_with("spot") { SPOT } else { FUTURES };
    let instrument = event.order.spec.instrument;
    let is_named = topic["name"] == "!all" || topic["name"] == (product.markets.symbol)(instrument);
    if instrument.segment != product.markets.segment || !is_named || event.is_about_stop() {
        return Vec::new();
    }
    let mut order = product.describe(&event.order);
    if instrument.segment == Segment::Spot {
        order["event"] = json!(match event.change {
            Change::Accepted | Change::Triggered => "put",
            Change::Amended => "update",
            Change::Filled | Change::Cancelled => "finish",
        });
    }
    vec![update(channel, json!([order]))]
}
