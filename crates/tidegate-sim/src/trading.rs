//! Reports orders and positions in one format for every venue, for tests and for the `/_sim/` routes.

use serde_json::{Value, json};

use crate::account::{Account, Order};

/// The orders and positions of every account, as the JSON objects that `docs/simulator.md` describes.
#[derive(Clone, Debug, Default)]
pub struct Trading {
    /// All open orders and each account's latest 10,000 finished ones, in order of arrival.
    pub orders: Vec<Value>,
    /// The futures positions that are not flat, and on spot the coins bought since the start.
    pub positions: Vec<Value>,
}

impl Trading {
    pub(crate) fn of<'a>(accounts: impl Iterator<Item = (&'a str, &'a Account)>) -> Self {
        let (mut orders, mut positions) = (Vec::new(), Vec::new());
        for (name, account) in accounts {
            orders.extend(account.all_orders().map(|order| record(name, order)));
            positions.extend(account.exposures().map(|(held, quantity)| {
                json!({ "account": name, "market": held.segment, "coin": held.coin.name, "quantity": quantity })
            }));
        }
        orders.sort_by_cached_key(|order| (order["arrived_ms"].as_u64(), order["id"].as_u64()));
        positions.sort_by(|a, b| a["account"].as_str().cmp(&b["account"].as_str()));
        Self { orders, positions }
    }

    /// Returns the filled orders, sorted by the time of the fill. An order always fills whole.
    pub(crate) fn fills(mut self) -> Vec<Value> {
        self.orders.retain(|order| order["status"] == "filled");
        self.orders.sort_by_cached_key(|order| order["updated_ms"].as_u64());
        self.orders
    }
}

fn record(account: &str, order: &Order) -> Value {
    let spec = &order.spec;
    json!({
        "account": account, "id": order.id, "client_id": spec.client_id, "market": spec.instrument.segment,
        "coin": spec.instrument.coin.name, "side": spec.side_name(), "kind": spec.kind,
        "quantity": spec.quantity, "limit": spec.limit, "trigger": spec.trigger_price(),
        "reduce_only": spec.reduce_only, "status": order.status.label(["open", "filled", "cancelled"]),
        "fill_price": order.fill_price(), "arrived_ms": order.placed_ms, "updated_ms": order.updated_ms,
    })
}
