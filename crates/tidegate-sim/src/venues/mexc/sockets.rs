//! Simulates MEXC's sockets. The spot socket has its limits, but sends its data as JSON and not as Protocol Buffers.

use super::contracts::{CONTRACTS, ORDER, TICKER};
use crate::streams::message_table::{Action, MessageTable};
use crate::venues::prelude::*;

const ORDERS: &str = "push.personal.order";

pub(super) static PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| {
        let frames = match target.split('?').next()? {
            "/ws" => Some((100, 1_000)),
            "/edge" => None,
            _ => return None,
        };
        Some(SocketRules {
            dials: (u32::MAX, 1_000),
            frames,
            idle_ms: Some(60_000),
            ..SocketRules::default()
        })
    },
    on_message: |context, raw, message| {
        let table = if message.get("params").is_some() { &SPOT_MESSAGES } else { &CONTRACT_MESSAGES };
        table.on_message(context, raw, message);
    },
    data: |topic, market, now_ms| {
        let instrument = Instrument { coin: coin_in(&unquoted(topic)), segment: Segment::Linear };
        let data = CONTRACTS.ticker(instrument, market, now_ms, TICKER);
        json!({ "channel": "push.ticker", "symbol": data["symbol"], "data": data, "ts": now_ms })
    },
    orders: OrderFeed {
        has_topic: |topic| topic == ORDERS,
        messages: |_, OrderEvent { order, .. }| {
            let is_sent = order.spec.instrument.segment == Segment::Linear && order.is_ordinary();
            Vec::from_iter(
                is_sent.then(|| json!({ "channel": ORDERS, "data": CONTRACTS.order(order, ORDER) })),
            )
        },
    },
};

static SPOT_MESSAGES: MessageTable = MessageTable {
    rows: &[("/method=SUBSCRIPTION", Action::Subscribe), ("/method=UNSUBSCRIPTION", Action::Unsubscribe)],
    topics: |message| items(&message["params"]).to_vec(),
    acknowledge: |message| json!({ "id": 0, "code": 0, "msg": message["params"][0] }),
    error: |_, fault| json!({ "id": 0, "code": 0, "msg": format!("Not subscribed: {fault:?}") }),
    max_topics: 30,
    ..MessageTable::EMPTY
};

static CONTRACT_MESSAGES: MessageTable = MessageTable {
    rows: &[
        ("/method=ping", Action::Answer(|_| json!({ "channel": "pong" }))),
        ("/method=PING", Action::Answer(|_| json!({ "id": 0, "code": 0, "msg": "PONG" }))),
        ("/method=login", Action::Custom(log_in)),
        ("/method=sub.ticker", Action::Subscribe),
        ("/method=unsub.ticker", Action::Unsubscribe),
    ],
    topics: |message| vec![message["param"]["symbol"].clone()],
    acknowledge: |message| json!({ "channel": format!("rs.{}", text(&message["method"])), "data": "success" }),
    error: |_, fault| json!({ "channel": "rs.error", "data": format!("{fault:?}") }),
    ..MessageTable::EMPTY
};

/// A login also subscribes to the account's orders.
fn log_in(context: &mut MessageContext<'_>, message: &Value) {
    let [key, stamp, signature] =
        ["apiKey", "reqTime", "signature"].map(|name| text(&message["param"][name]));
    if known_key(Some(key)).is_err()
        || signature != hmac_sha256_hex(SECRET, &[key.as_bytes(), stamp.as_bytes()])
    {
        return context.send(json!({ "channel": "rs.error", "data": "authentication failed" }));
    }
    context.socket.key = Some(key.to_owned());
    context.subscribe(&[json!(ORDERS)], |_| true);
    context.send(json!({ "channel": "rs.login", "data": "success" }));
}
