//! Builds the messages of Bybit's `order` and `execution` topics. Either may end in a category, as in `order.spot`.

use super::orders;
use crate::venues::prelude::*;

pub(super) const FEED: OrderFeed = OrderFeed {
    has_topic: |topic| matches!(text(topic).split('.').next(), Some("order" | "execution")),
    messages,
};

fn messages(topic: &Value, OrderEvent { change, order }: &OrderEvent) -> Vec<Value> {
    let category = json!(order.spec.instrument.segment);
    let (name, wanted) = text(topic).split_once('.').unwrap_or((text(topic), text(&category)));
    let row = match name {
        _ if category != wanted => return Vec::new(),
        "order" => orders::view(order),
        "execution" if *change == Change::Filled => orders::fill(order),
        _ => return Vec::new(),
    };
    // ccxt takes an order for a spot one unless it has `tpslMode`.
    let contract =
        if category == "spot" { json!({}) } else { json!({ "tpslMode": "UNKNOWN", "positionIdx": 0 }) };
    let data = [merged(merged(row, contract), json!({ "category": category }))];
    vec![
        json!({ "id": format!("{}-{}", order.id, order.updated_ms), "topic": topic, "creationTime": order.updated_ms, "data": data }),
    ]
}
