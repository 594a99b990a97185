//! Builds the messages of Kraken Futures' `open_orders` and `fills` feeds.

use super::market_data::symbol;
use super::views::client_id;
use crate::venues::prelude::*;

pub(super) const FEED: OrderFeed =
    OrderFeed { has_topic: |topic| matches!(text(&topic["feed"]), "open_orders" | "fills"), messages };

fn messages(topic: &Value, OrderEvent { change, order }: &OrderEvent) -> Vec<Value> {
    let (spec, feed) = (&order.spec, text(&topic["feed"]));
    let mut ids = json!({ "order_id": uuid(order) });
    if let Some(client_id) = client_id(order) {
        ids["cli_ord_id"] = client_id.into();
    }
    let listed =
        |reason| json!({ "order": merged(ids.clone(), terms(order)), "is_cancel": false, "reason": reason });
    let removed = |reason| merged(ids.clone(), json!({ "is_cancel": true, "reason": reason }));
    let message = match (feed, change) {
        ("fills", Change::Filled) => {
            let fill = json!({
                "instrument": symbol(spec.instrument), "time": order.updated_ms, "price": order.price,
                "buy": spec.side == Side::Buy, "qty": order.filled(), "remaining_order_qty": 0,
                "fill_id": uuid(order), "fill_type": "taker", "order_type": type_name(order),
            });
            json!({ "fills": [merged(ids, fill)] })
        }
        ("fills", _) => return Vec::new(),
        // A market order is never among the open orders.
        _ if spec.limit.or(spec.trigger_price()).is_none() => return Vec::new(),
        (_, Change::Accepted) => listed("new_placed_order_by_user"),
        (_, Change::Amended) => listed("edited_by_user"),
        (_, Change::Triggered) => listed("stop_order_triggered"),
        (_, Change::Filled) => removed("full_fill"),
        (_, Change::Cancelled) => removed("cancelled_by_user"),
    };
    vec![merged(message, json!({ "feed": feed }))]
}

fn type_name(order: &Order) -> &'static str {
    match order.spec.kind {
        "stp" => "stop",
        "take_profit" => "take_profit",
        "mkt" => "market",
        _ => "limit",
    }
}

fn terms(order: &Order) -> Value {
    let spec = &order.spec;
    json!({
        "instrument": symbol(spec.instrument), "time": order.placed_ms, "last_update_time": order.updated_ms,
        "qty": spec.quantity, "filled": order.filled(), "limit_price": spec.limit.unwrap_or(0.0),
        "stop_price": spec.trigger_price().unwrap_or(0.0), "type": type_name(order),
        "direction": u8::from(spec.side == Side::Sell), "reduce_only": spec.reduce_only,
    })
}
