//! Reports a call's price, as `tidegate cost` shows it.

use serde::Serialize;

use crate::request::charge::Charge;
use crate::request::quote::Quote;
use crate::values::Priority;

/// A call's route, priority and costs.
#[derive(Debug, Serialize)]
pub struct Price {
    /// Whether the venue's file lists the route.
    pub known: bool,
    /// The route's name.
    pub route: String,
    /// The call's priority.
    pub priority: Priority,
    /// Whether the call changes anything.
    pub mutating: bool,
    /// One entry for each pool touched.
    pub costs: Vec<Cost>,
}

/// What a call costs in one pool.
#[derive(Debug, Serialize)]
pub struct Cost {
    /// The pool's name.
    pub pool: String,
    /// What is held until the reply.
    #[serde(serialize_with = "crate::report::json::amount")]
    pub cost: f64,
    /// The pool's size.
    #[serde(serialize_with = "crate::report::json::amount")]
    pub limit: f64,
    /// The window's length, or the time that a full bucket takes to drain. `None` for a quota.
    pub period_ms: Option<u64>,
    /// Which of the pool's counters is charged.
    pub scope: String,
}

impl Quote {
    /// The call's price. A pool that only keeps a key's nonces in order is not a budget, and is left out.
    pub fn price(&self) -> Price {
        let cost = |charge: &Charge| Cost {
            pool: charge.pool.name.clone(),
            cost: charge.cost.to_f64(),
            limit: charge.pool.limits.limit.to_f64(),
            period_ms: charge.pool.limits.period_ms(),
            scope: charge.scope.clone(),
        };
        Price {
            known: self.unlisted.is_none(),
            route: self.route_name().to_owned(),
            priority: self.priority,
            mutating: self.mutating,
            costs: self.charges.iter().filter(|charge| charge.is_budget()).map(cost).collect(),
        }
    }
}
