//! The steps that bring the journal up to date with the venue: look-ups of one order or of all, and stream events.

use std::time::Duration;

use tidegate_core::Error;
use tidegate_core::journal::{Order, OrderEvent, OrderMachine, OrderState, Sighting};

use super::{Flows, edit};
use crate::adapter::Adapter;
use crate::orders::repository::{OrderRepository, VenueResponse};

/// Look-ups cost budget, so a periodic round takes only so many open orders.
const OPEN_ORDERS_PER_ROUND: usize = 5;

/// A round begins no look-up after this long, so that a venue that hangs cannot hold up a bot's start.
const LONGEST_ROUND: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(in crate::orders) enum Scope {
    All,
    Round,
}

impl<A: Adapter> Flows<'_, A> {
    pub(in crate::orders) async fn look_up(&self, operation: &str) -> Result<Option<Order>, Error> {
        Ok(match self.get(operation).await? {
            Some(order) if OrderMachine::may_still_change(&order) => {
                Some(self.refresh_and_cancel(order).await)
            }
            finished => finished,
        })
    }

    pub(in crate::orders) async fn reconcile(&self, scope: Scope) -> Result<Vec<Order>, Error> {
        let orders = self.journal(OrderRepository::all_live).await?;
        let (open, unsettled): (Vec<_>, Vec<_>) = orders
            .into_iter()
            .partition(|order| order.state() == OrderState::Open && !OrderMachine::needs_cancel(order));
        let most_open = if scope == Scope::All { usize::MAX } else { OPEN_ORDERS_PER_ROUND };
        let time_for_each = if scope == Scope::All { self.timeout } else { LONGEST_ROUND };
        let (round, mut reconciled) =
            (Flows::new(self.repository, self.adapter, self.relay, Some(LONGEST_ROUND)), Vec::new());
        for order in unsettled.into_iter().chain(open.into_iter().take(most_open)) {
            if scope == Scope::Round && round.time_left().is_zero() {
                break;
            }
            let flows = Flows::new(self.repository, self.adapter, self.relay, Some(time_for_each));
            reconciled.push(flows.reconcile_one(order).await?);
        }
        Ok(reconciled)
    }

    async fn reconcile_one(&self, order: Order) -> Result<Order, Error> {
        let was_overdue = OrderMachine::needs_cancel(&order);
        // A missing stop is listed only so that it is reported. The venue has nothing to show of it.
        let is_absent = OrderMachine::is_missing_stop(&order) && !OrderMachine::may_still_change(&order);
        let mut order = self.cancel_if_wanted(order).await;
        if !is_absent {
            order = self.record(&order, self.query_venue(&order).await).await?;
        }
        if OrderMachine::awaits_replacement(&order) {
            edit::warn_unreplaced(&order, &"repeat the edit, or cancel the operation");
        }
        Ok(if was_overdue { order } else { self.cancel_if_wanted(order).await })
    }

    pub(in crate::orders) async fn observe(
        &self,
        client_id: &str,
        sighting: Sighting,
    ) -> Result<Option<Order>, Error> {
        let client_id = client_id.to_owned();
        let Some(order) = self.journal(move |repository| repository.named(&client_id)).await? else {
            return Ok(None);
        };
        // Streams report a stop that triggers as filled or as cancelled, while the order that it became may still be
        // open. So a stop's event proves only that the stop exists, and a look-up shows how it stands.
        let is_stop = order.request().trigger_price().is_some();
        let sighting = if is_stop { Sighting::accepted() } else { sighting };
        let order = self.record(&order, VenueResponse::Event(OrderEvent::Streamed(sighting))).await?;
        Ok(Some(if is_stop {
            self.refresh_and_cancel(order).await
        } else {
            self.cancel_if_wanted(order).await
        }))
    }
}
