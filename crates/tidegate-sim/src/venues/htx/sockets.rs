//! Simulates HTX's sockets: gzipped market data, and the order events of spot and of USDT swaps.

use super::spot::SPOT;
use super::swaps::{ORDER, SWAPS};
use super::{SIGNATURE_LIFE_MS, parse_stamp};
use crate::streams::message_table::{Action, Fault, MessageTable};
use crate::venues::prelude::*;

const SPOT_EVENT: &str = r#"{"eventType":"$status(creation|trade|cancellation)","symbol":"$symbol","orderId":$id,
    "clientOrderId":"$client_id","type":"$side-$kind","orderPrice":"$limit","orderSize":"$quantity","execAmt":"$filled",
    "remainAmt":"$left","orderStatus":"$status(submitted|filled|canceled)","orderCreateTime":$placed,"tradeId":$id,
    "tradePrice":"$fill_price","tradeVolume":"$filled","tradeTime":$updated,"lastActTime":$updated}"#;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules,
    on_message: |context, raw, message| {
        let is_private = message.get("action").or(message.get("op")).is_some();
        (if is_private { &PRIVATE } else { &PUBLIC }).on_message(context, raw, message);
    },
    data: |topic, market, now_ms| {
        let price = rounded(coin_in(text(topic).trim_start_matches("market.")).price(market, now_ms));
        json!({ "ch": topic, "ts": now_ms, "tick": { "id": now_ms / MINUTE_MS * 60, "open": price, "high": price,
            "low": price, "close": price, "amount": 1, "vol": price } })
    },
    orders: OrderFeed { has_topic: |topic| text(topic).starts_with("orders"), messages: order_events },
};

fn rules(target: &str) -> Option<SocketRules> {
    let (every_ms, ping): (u64, fn(u64) -> Value) = match target {
        "/ws" | "/feed" | "/linear-swap-ws" => (5_000, |now_ms| json!({ "ping": now_ms })),
        "/ws/v2" => (20_000, |now_ms| json!({ "action": "ping", "data": { "ts": now_ms } })),
        "/ws/v5/notification" => (5_000, |now_ms| json!({ "op": "ping", "ts": now_ms })),
        _ => return None,
    };
    Some(SocketRules {
        // HTX publishes no limit on handshakes.
        dials: (1_000, 1_000),
        gzip: target != "/ws/v2",
        server_ping_ms: Some((every_ms, 2 * every_ms)),
        ping_message: Some(ping),
        ..SocketRules::default()
    })
}

static PUBLIC: MessageTable = MessageTable {
    rows: &[("/pong", Action::Pong), ("/sub", Action::Subscribe), ("/unsub", Action::Unsubscribe)],
    topics: |message| Vec::from_iter(message.get("sub").or(message.get("unsub")).cloned()),
    acknowledge: |message| match message.get("sub") {
        Some(topic) => json!({ "id": message["id"], "status": "ok", "subbed": topic }),
        None => json!({ "id": message["id"], "status": "ok", "unsubbed": message["unsub"] }),
    },
    error: |message, _| json!({ "id": message["id"], "status": "error", "err-code": "bad-request" }),
    ..MessageTable::EMPTY
};

static PRIVATE: MessageTable = MessageTable {
    rows: &[
        ("/action=pong", Action::Pong),
        ("/op=pong", Action::Pong),
        (
            "/ch=auth",
            Action::LogIn(|login, now_ms| key(&login["params"], ["accessKey", "timestamp"], now_ms)),
        ),
        ("/op=auth", Action::LogIn(|login, now_ms| key(login, ["AccessKeyId", "Timestamp"], now_ms))),
        ("/action=sub", Action::Subscribe),
        ("/op=sub", Action::Subscribe),
        ("/action=unsub", Action::Unsubscribe),
        ("/op=unsub", Action::Unsubscribe),
    ],
    topics: |message| match message.get("ch") {
        Some(channel) => vec![channel.clone()],
        None => vec![format!("{}.{}", text(&message["topic"]), text(&message["contract_code"])).into()],
    },
    acknowledge: |message| answer(message, 200),
    error: |message, fault| answer(message, if fault == Fault::TooFast { 4000 } else { 2002 }),
    rate: Some((50, 1_000)),
    rate_for_ip: Some((100, 1_000)),
    ..MessageTable::EMPTY
};

fn answer(message: &Value, code: u32) -> Value {
    match message.get("action") {
        Some(action) => json!({ "action": action, "ch": message["ch"], "code": code }),
        None => {
            json!({ "op": message["op"], "cid": message["cid"], "err-code": if code == 200 { 0 } else { code } })
        }
    }
}

/// A login's signature covers the URL that the client dialled, which the simulator is not told, so it is not checked.
fn key(login: &Value, [key, stamp]: [&str; 2], now_ms: u64) -> Option<String> {
    let is_fresh = parse_stamp(text(&login[stamp]))?.abs_diff(now_ms) <= SIGNATURE_LIFE_MS;
    known_key(login[key].as_str()).ok().filter(|_| is_fresh).map(str::to_owned)
}

fn order_events(topic: &Value, event: &OrderEvent) -> Vec<Value> {
    let (order, instrument) = (&event.order, event.order.spec.instrument);
    let names = |start, markets: &Markets| {
        let wanted = text(topic).strip_prefix(start);
        instrument.segment == markets.segment
            && wanted.is_some_and(|wanted| wanted == "*" || wanted == (markets.symbol)(instrument))
    };
    if names("orders#", &SPOT) {
        vec![json!({ "action": "push", "ch": topic, "data": SPOT.order(order, SPOT_EVENT) })]
    } else if names("orders.", &SWAPS) && order.is_ordinary() {
        vec![json!({ "op": "notify", "topic": "orders", "data": SWAPS.order(order, ORDER) })]
    } else {
        Vec::new()
    }
}
