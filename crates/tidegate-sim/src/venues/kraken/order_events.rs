//! Builds the messages of Kraken's `executions` channel. Only the first report of an order gives its terms.

use super::views::txid;
use crate::venues::prelude::*;

pub(super) const FEED: OrderFeed =
    OrderFeed { has_topic: |topic| topic["channel"] == "executions", messages };

fn messages(_: &Value, OrderEvent { change, order }: &OrderEvent) -> Vec<Value> {
    let spec = &order.spec;
    let identity = json!({ "symbol": format!("{}/USD", spec.instrument.coin.name), "side": spec.side_name(),
                           "order_type": spec.kind });
    let mut terms = json!({ "order_qty": spec.quantity });
    if let Some(limit) = spec.limit {
        terms["limit_price"] = limit.into();
    }
    let cost = order.filled() * order.price;
    let totals = json!({ "cum_qty": order.filled(), "cum_cost": cost, "avg_price": order.fill_price().unwrap_or(0.0) });
    let report = |exec_type: &str, status: &str, fields: Value| {
        let mut row = json!({ "order_id": txid(order), "exec_type": exec_type, "order_status": status,
                              "timestamp": iso(order.updated_ms) });
        if !spec.client_id.is_empty() {
            row["cl_ord_id"] = spec.client_id.as_str().into();
        }
        json!({ "channel": "executions", "type": "update", "data": [merged(row, fields)] })
    };
    match change {
        Change::Accepted => {
            vec![
                report("pending_new", "pending_new", merged(identity, terms)),
                report("new", "new", json!({})),
            ]
        }
        Change::Amended => vec![report("amended", "new", terms)],
        Change::Triggered => vec![report("status", "new", json!({ "triggers": { "status": "triggered" } }))],
        Change::Filled => {
            let trade = json!({ "exec_id": txid(order).replacen('O', "T", 1), "trade_id": order.id, "cost": cost,
                                "last_qty": order.filled(), "last_price": order.price, "liquidity_ind": "t" });
            let trade = merged(merged(identity, trade), totals.clone());
            vec![report("trade", "filled", trade), report("filled", "filled", totals)]
        }
        Change::Cancelled => vec![report("canceled", "canceled", totals)],
    }
}
