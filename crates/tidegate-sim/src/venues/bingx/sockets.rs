//! Simulates BingX's spot and perpetual WebSockets.

use super::orders::{SPOT, SWAP};
use crate::streams::message_table::{Action, Fault, MessageTable};
use crate::venues::prelude::*;

const SPOT_ORDERS: &str = "spot.executionReport";
/// A listen key in its URL subscribes a socket of perpetuals to this.
const SWAP_ORDERS: &str = "ORDER_TRADE_UPDATE";

const SPOT_EVENT: &str = r#"{"dataType":"spot.executionReport","data":{"e":"executionReport","E":$updated,"s":"$symbol",
    "S":"$side(BUY|SELL)","o":"$kind","q":$quantity,"p":$limit,"X":"$status(NEW|FILLED|CANCELED)","i":$id,
    "C":"$client_id","z":$filled,"Z":$value,"O":$placed,"T":$updated}}"#;
const SWAP_EVENT: &str = r#"{"e":"ORDER_TRADE_UPDATE","E":$updated,"o":{"s":"$symbol","c":"$client_id","i":$id,
    "S":"$side(BUY|SELL)","o":"$kind","q":"$quantity","p":"$limit","ap":"$fill_price","ps":"BOTH",
    "X":"$status(NEW|FILLED|CANCELED)","z":"$filled","T":$updated}}"#;

pub(super) static STREAM_PROTOCOL: StreamProtocol = StreamProtocol {
    rules,
    on_message: |context, raw, message| MESSAGES.on_message(context, raw, message),
    data: |topic, market, now_ms| {
        let name = text(topic).split('@').next().unwrap_or_default();
        let ticker = json!({ "e": "24hTicker", "E": now_ms, "s": name, "c": decimal(coin_in(name).price(market, now_ms)) });
        json!({ "code": 0, "dataType": topic, "data": ticker })
    },
    orders: OrderFeed {
        has_topic: |topic| topic == SPOT_ORDERS || topic == SWAP_ORDERS,
        messages: |topic, OrderEvent { order, .. }| {
            let (product, template) =
                if topic == SPOT_ORDERS { (SPOT, SPOT_EVENT) } else { (SWAP, SWAP_EVENT) };
            let is_its_own = order.spec.instrument.segment == product.markets.segment;
            Vec::from_iter(is_its_own.then(|| product.markets.order(order, template)))
        },
    },
};

fn rules(target: &str) -> Option<SocketRules> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let key = query.strip_prefix("listenKey=").and_then(key_of);
    let (ping, topics): (fn(u64) -> Value, _) = match path {
        "/market" => (|now_ms| json!({ "ping": now_ms.to_string(), "time": iso(now_ms) }), Vec::new()),
        "/swap-market" => (|_| json!("Ping"), Vec::from_iter(key.is_some().then(|| json!(SWAP_ORDERS)))),
        _ => return None,
    };
    Some(SocketRules {
        // BingX lists no limit on dials.
        dials: (u32::MAX, 1_000),
        open: Some(("all".to_owned(), 60)),
        server_ping_ms: Some((5_000, 30_000)),
        ping_message: Some(ping),
        gzip: true,
        topics,
        key,
        ..SocketRules::default()
    })
}

static MESSAGES: MessageTable = MessageTable {
    rows: &[
        ("Pong", Action::Pong),
        ("/pong", Action::Pong),
        ("/reqType=unsub", Action::Unsubscribe),
        ("/dataType", Action::Subscribe),
    ],
    topics: |message| vec![message["dataType"].clone()],
    acknowledge: |message| json!({ "id": message["id"], "code": 0, "msg": "" }),
    error: |message, fault| {
        let code = if fault == Fault::TooManyTopics { 80_403 } else { 100_400 };
        json!({ "id": message["id"], "code": code, "msg": format!("{fault:?}") })
    },
    max_topics: 200,
    ..MessageTable::EMPTY
};
