//! Decides a call's priority, and whether an exit may depend on the call.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::spec::Venue;
use crate::spec::fields::Params;
use crate::spec::orders::OrderKind;
use crate::spec::routes::{Route, default_mutating, default_priority};
use crate::values::{Call, Priority};

pub(crate) struct Rank {
    pub(crate) priority: Priority,
    pub(crate) mutating: bool,
    pub(crate) serves_exit: bool,
    /// A hash of the orders that the call places, without their client ids.
    pub(crate) content: u64,
}

impl Venue {
    /// `by_path` is the priority that the call's path suggests.
    pub(crate) fn rank(
        &self,
        call: &Call,
        method: Option<&str>,
        route: &Route,
        by_path: Option<Priority>,
        params: &Params<'_>,
    ) -> Rank {
        let by_rule = route.priority.as_ref().map(|cases| cases.choose(params));
        let placement = self.orders.placement(&route.name);
        // Some venues take orders by GET.
        let mutating = (route.mutating)
            .unwrap_or_else(|| placement.is_some() || default_mutating(method, by_rule.or(call.priority)));
        let usual = by_rule.or(by_path).unwrap_or_else(|| default_priority(mutating));

        let orders = placement.map_or(Vec::new(), |rule| rule.orders(&self.orders, params).0);
        let kind = orders.iter().map(|order| order.kind).max();
        let by_orders = if kind >= Some(OrderKind::Exit) { usual.min(Priority::Exit) } else { usual };
        let priority = call.priority.unwrap_or(by_orders);

        let by_route = match (&route.serves_exits, kind) {
            (Some(cases), _) => cases.choose(params),
            (None, Some(kind)) => kind != OrderKind::Entry,
            // An amendment may move a stop, and an order that no file describes may close a position.
            (None, None) if priority.min(usual).trades() => true,
            (None, None) => {
                (usual == Priority::Account && !mutating) || self.orders.look_up(&route.name).is_some()
            }
        };
        Rank {
            priority,
            mutating,
            serves_exit: by_route || priority.is_urgent() || call.serves_exit,
            content: orders
                .iter()
                .fold(0, |hash, order| xxh3_64_with_seed(order.to_string().as_bytes(), hash)),
        }
    }
}
