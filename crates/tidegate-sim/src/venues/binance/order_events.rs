//! Builds the order events of Binance's user data streams.

use super::call::symbol;
use crate::venues::prelude::*;

/// A user data stream has no topics, so the simulator gives its socket one that names the segment.
pub(super) fn topic(segment: Segment) -> Value {
    json!({ "userData": segment })
}

pub(super) const FEED: OrderFeed = OrderFeed { has_topic: |topic| topic.get("userData").is_some(), messages };

fn messages(subscribed: &Value, event: &OrderEvent) -> Vec<Value> {
    let (order, segment) = (&event.order, event.order.spec.instrument.segment);
    if *subscribed != topic(segment) {
        return Vec::new();
    }
    if segment == Segment::Spot {
        return vec![json!({ "subscriptionId": 0, "event": execution_report(event) })];
    }
    let wrapped = |name, row| json!({ "e": name, "E": order.updated_ms, "T": order.updated_ms, "o": row });
    let stop = event.is_about_stop().then(|| wrapped("ALGO_UPDATE", algo_update(order)));
    let ordinary = order.is_ordinary().then(|| wrapped("ORDER_TRADE_UPDATE", order_update(event)));
    stop.into_iter().chain(ordinary).collect()
}

fn terms(Order { spec, .. }: &Order) -> Value {
    json!({ "s": symbol(spec.instrument), "S": spec.side_name().to_uppercase(), "o": spec.kind, "f": "GTC",
            "q": decimal(spec.quantity), "p": decimal(spec.limit.unwrap_or(0.0)) })
}

/// Returns the fields that spot and futures events share.
fn execution(OrderEvent { change, order }: &OrderEvent) -> Value {
    let execution_type = match change {
        Change::Accepted | Change::Triggered => "NEW",
        Change::Amended => "AMENDMENT",
        Change::Filled => "TRADE",
        Change::Cancelled => "CANCELED",
    };
    let row = json!({
        "i": order.id, "c": order.spec.client_id, "x": execution_type, "T": order.updated_ms, "m": false,
        "X": order.status.label(["NEW", "FILLED", "CANCELED"]), "l": decimal(order.filled()),
        "z": decimal(order.filled()), "L": decimal(order.fill_price().unwrap_or(0.0)),
        "t": if *change == Change::Filled { order.id } else { 0 },
    });
    merged(terms(order), row)
}

fn execution_report(event: &OrderEvent) -> Value {
    let Order { id, spec, .. } = &event.order;
    // When an order is cancelled, `c` names the cancel and `C` names the order.
    let client_ids = match event.change {
        Change::Cancelled => json!({ "c": format!("cancel-{id}"), "C": spec.client_id }),
        _ => json!({ "C": "" }),
    };
    let row = json!({
        "e": "executionReport", "E": event.order.updated_ms, "O": event.order.placed_ms, "g": -1, "r": "NONE",
        "P": decimal(spec.trigger_price().unwrap_or(0.0)), "Z": decimal(event.order.filled() * event.order.price),
    });
    merged(merged(execution(event), row), client_ids)
}

fn order_update(event: &OrderEvent) -> Value {
    let spec = &event.order.spec;
    let row = json!({
        "ap": decimal(event.order.fill_price().unwrap_or(0.0)), "sp": decimal(spec.trigger_price().unwrap_or(0.0)),
        "ot": spec.kind, "R": spec.reduce_only, "ps": "BOTH",
    });
    merged(execution(event), row)
}

fn algo_update(order: &Order) -> Value {
    let row = json!({
        "aid": order.id, "caid": order.spec.client_id, "at": "CONDITIONAL", "ps": "BOTH", "R": order.spec.reduce_only,
        "X": if order.triggered { "TRIGGERED" } else { order.status.label(["NEW", "", "CANCELED"]) },
        "ai": if order.triggered { order.id.to_string() } else { String::new() },
        "tp": order.spec.trigger_price().map(decimal),
    });
    merged(terms(order), row)
}
