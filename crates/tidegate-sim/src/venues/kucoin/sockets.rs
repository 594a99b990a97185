//! Simulates KuCoin's classic sockets, and the tokens that open them.

use super::{CONTRACT_TICKER, CONTRACTS, KEY, SPOT, SPOT_TICKER};
use crate::streams::message_table::{Action, Fault, MessageTable};
use crate::venues::prelude::*;

const EVENT: &str = r#"{"orderId":"$id","clientOid":"$client_id","symbol":"$symbol","side":"$side","orderType":"$type",
    "type":"$status(open|filled|canceled)","status":"$status(open|done|done)","size":"$quantity","price":"$limit",
    "filledSize":"$filled","remainSize":"$left","ts":$updated.ns}"#;

pub(super) static PROTOCOL: StreamProtocol = StreamProtocol {
    rules: |target| {
        let token = target.split(['?', '&']).find_map(|pair| pair.strip_prefix("token="))?;
        Some(SocketRules {
            dials: (30, MINUTE_MS),
            open: Some(("all".to_owned(), 800)),
            greeting: Some(json!({ "id": "sim", "type": "welcome" })),
            idle_ms: Some(28_000),
            key: key_of(token),
            ..SocketRules::default()
        })
    },
    on_message: |context, raw, message| MESSAGES.on_message(context, raw, message),
    data: ticker,
    orders: OrderFeed { has_topic: |topic| text(topic).ends_with("Orders"), messages: order_events },
};

static MESSAGES: MessageTable = MessageTable {
    rows: &[
        ("/type=ping", Action::Answer(|message| json!({ "id": message["id"], "type": "pong" }))),
        ("/type=subscribe", Action::Subscribe),
        ("/type=unsubscribe", Action::Unsubscribe),
    ],
    topics: |message| match text(&message["topic"]).split_once(':') {
        Some((channel, symbols)) => {
            symbols.split(',').map(|each| json!(format!("{channel}:{each}"))).collect()
        }
        None => vec![message["topic"].clone()],
    },
    acknowledge: |message| json!({ "id": message["id"], "type": "ack" }),
    error: |message, fault| {
        let (code, reason) = match fault {
            Fault::TooFast => (509, "exceed max permits per second"),
            Fault::TooManyTopics => (509, "exceed max subscription count limitation"),
            Fault::UnknownMessage | Fault::BadLogin => (400, "invalid message"),
        };
        json!({ "id": message["id"], "type": "error", "code": code, "data": reason })
    },
    rate: Some((100, 10_000)),
    max_topics: 400,
    max_topics_per_message: 100,
    ..MessageTable::EMPTY
};

/// Describes a socket at the address that the request was sent to.
pub(super) fn token(request: &Request) -> Value {
    let key = KEY.read(request).filter(|_| request.uri().path().ends_with("private"));
    let endpoint = format!("ws://{}/", header(request, "host").unwrap_or("127.0.0.1"));
    json!({
        "token": key.map_or_else(|| "public".to_owned(), |key| token_of(&key)),
        "instanceServers": [{ "endpoint": endpoint, "pingInterval": 18_000, "pingTimeout": 10_000 }],
    })
}

fn ticker(topic: &Value, market: &Market, now_ms: u64) -> Value {
    let (markets, subject, template) = match text(topic).starts_with("/contract") {
        true => (CONTRACTS, "ticker", CONTRACT_TICKER),
        false => (SPOT, "trade.snapshot", SPOT_TICKER),
    };
    let instrument = Instrument { coin: coin_in(text(topic)), segment: markets.segment };
    let data = markets.ticker(instrument, market, now_ms, template);
    json!({ "type": "message", "topic": topic, "subject": subject, "data": data })
}

fn order_events(topic: &Value, OrderEvent { order, .. }: &OrderEvent) -> Vec<Value> {
    let (markets, own_topic, time) = match order.spec.instrument.segment {
        Segment::Spot => (SPOT, "/spotMarket/tradeOrders", r#"{"orderTime":$placed}"#),
        _ => (CONTRACTS, "/contractMarket/tradeOrders", r#"{"orderTime":$placed.ns}"#),
    };
    let data = merged(markets.order(order, EVENT), markets.order(order, time));
    let message = json!({ "type": "message", "topic": topic, "subject": "orderChange", "data": data });
    Vec::from_iter((topic == own_topic && order.is_ordinary()).then_some(message))
}
