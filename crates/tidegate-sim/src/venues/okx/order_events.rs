//! Builds the messages of OKX's `orders` and `orders-algo` channels.

use super::{orders, stops};
use crate::venues::prelude::*;

pub(super) const FEED: OrderFeed =
    OrderFeed { has_topic: |topic| matches!(text(&topic["channel"]), "orders" | "orders-algo"), messages };

fn messages(topic: &Value, event: &OrderEvent) -> Vec<Value> {
    let order = &event.order;
    let row = match text(&topic["channel"]) {
        "orders-algo" if event.is_about_stop() => stops::view(order),
        "orders" if order.is_ordinary() => merged(orders::view(order), last_fill(order)),
        _ => return Vec::new(),
    };
    let selects = |name| topic.get(name).is_none_or(|wanted| wanted == "ANY" || *wanted == row[name]);
    let is_selected = selects("instType") && selects("instId");
    Vec::from_iter(is_selected.then(|| json!({ "arg": topic, "data": [row] })))
}

fn last_fill(order: &Order) -> Value {
    match order.fill_price() {
        Some(price) => json!({ "tradeId": order.id.to_string(), "fillPx": decimal(price), "execType": "T",
                               "fillSz": decimal(order.filled()), "fillTime": order.updated_ms.to_string() }),
        None => json!({ "tradeId": "", "fillPx": "", "execType": "", "fillSz": "0", "fillTime": "" }),
    }
}
