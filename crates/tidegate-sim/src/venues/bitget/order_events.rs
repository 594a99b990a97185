//! Builds the messages of Bitget's `orders` and `orders-algo` channels, and of a unified account's `order` topic.

use super::market_data::{category, symbol};
use super::orders;
use super::routes::Api;
use crate::venues::prelude::*;

pub(super) const FEED: OrderFeed = OrderFeed {
    has_topic: |topic| {
        matches!(text(&topic["channel"]), "orders" | "orders-algo") || topic["topic"] == "order"
    },
    messages,
};

fn messages(topic: &Value, event: &OrderEvent) -> Vec<Value> {
    let (order, instrument) = (&event.order, event.order.spec.instrument);
    let is_selected = text(&topic["instType"]).eq_ignore_ascii_case(category(instrument))
        && (topic["instId"] == "default" || topic["instId"] == symbol(instrument));
    let row = match text(&topic["channel"]) {
        "orders" if is_selected && order.is_ordinary() => classic(order),
        "orders-algo" if is_selected && event.is_about_stop() => stop(order),
        "" if order.is_ordinary() => merged(
            orders::view(order, Api::Unified),
            json!({ "category": category(instrument).to_lowercase() }),
        ),
        _ => return Vec::new(),
    };
    vec![json!({ "action": "snapshot", "arg": topic, "data": [row], "ts": order.updated_ms })]
}

fn terms(order: &Order) -> Value {
    let spec = &order.spec;
    let mut row = json!({
        "instId": symbol(spec.instrument), "side": spec.side_name(), "orderType": spec.kind,
        "size": decimal(spec.quantity), "cTime": order.placed_ms.to_string(), "uTime": order.updated_ms.to_string(),
    });
    if spec.instrument.segment != Segment::Spot {
        row = merged(row, json!({ "posMode": "one_way_mode", "posSide": "net" }));
    }
    merged(orders::ids(order), row)
}

fn classic(order: &Order) -> Value {
    let spec = &order.spec;
    let is_spot = spec.instrument.segment == Segment::Spot;
    let mut row = json!({
        "status": order.status.label(["live", "filled", if is_spot { "cancelled" } else { "canceled" }]),
        "price": decimal(spec.limit.unwrap_or(0.0)), "force": "gtc", "accBaseVolume": decimal(order.filled()),
        "priceAvg": decimal(order.fill_price().unwrap_or(0.0)),
    });
    if is_spot {
        // On spot `size` is in the quote currency for any buy, and `newSize` only for a market buy.
        let (is_buy, cost) = (spec.side == Side::Buy, spec.quantity * order.price);
        row["size"] = decimal(if is_buy { cost } else { spec.quantity }).into();
        row["newSize"] = decimal(if is_buy && spec.limit.is_none() { cost } else { spec.quantity }).into();
    }
    if let Some(price) = order.fill_price() {
        let fill = json!({ "tradeId": order.id.to_string(), "fillPrice": decimal(price),
                           "baseVolume": decimal(order.filled()), "fillTime": order.updated_ms.to_string() });
        row = merged(row, fill);
    }
    merged(terms(order), row)
}

fn stop(order: &Order) -> Value {
    let trigger = order.spec.trigger_price().map(decimal);
    let row = json!({
        "triggerPrice": trigger, "price": trigger, "executePrice": decimal(order.spec.limit.unwrap_or(0.0)),
        "status": if order.triggered { "executed" } else { order.status.label(["live", "", "cancelled"]) },
    });
    merged(terms(order), row)
}
