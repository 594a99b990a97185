//! The steps of cancelling: send the cancel until the order has ended, without waiting for the journal.

use tidegate_core::journal::{Order, OrderEvent, OrderMachine, Setback};
use tidegate_core::{Error, Verdict};

use super::{BRIEF_SEARCH, Flows, gap};
use crate::adapter::Adapter;
use crate::orders::repository::VenueResponse;

impl<A: Adapter> Flows<'_, A> {
    pub(in crate::orders) async fn cancel(&self, operation: &str) -> Result<Order, Error> {
        let mut order = self.known(operation).await?;
        if OrderMachine::awaits_replacement(&order) {
            let nothing_to_cancel = OrderEvent::Cancelled(Err(Setback::not_found()));
            order = self.record_or_assume(&order, VenueResponse::Event(nothing_to_cancel)).await;
        }
        let (mut verdict, mut tries) = (Verdict::Transient, 0);
        while OrderMachine::is_live(&order) {
            if verdict != Verdict::Ok {
                let client_id = order.client_id().to_owned();
                (order, verdict) = self.send_cancel(order).await;
                // An edit has replaced the order, so the cancel must go to the replacement.
                if order.client_id() != client_id {
                    verdict = Verdict::Transient;
                    continue;
                }
            }
            let is_hopeless = matches!(verdict, Verdict::Auth | Verdict::Permanent);
            // A look-up can wait long for budget, so a cancel that has merely failed is sent again without one.
            let is_answered = is_hopeless || matches!(verdict, Verdict::Ok | Verdict::NotFound);
            // With no venue file, "no such order" may read as ambiguous each time.
            if OrderMachine::is_live(&order) && is_answered {
                order = self.refresh(order).await;
            } else if OrderMachine::is_live(&order) && verdict == Verdict::Ambiguous && tries > 0 {
                order = self.strictly(BRIEF_SEARCH).refresh(order).await;
            }
            tries += 1;
            if !OrderMachine::is_live(&order) || is_hopeless || !self.sleep(gap(tries, &order)).await {
                break;
            }
        }
        Ok(order)
    }

    async fn send_cancel(&self, order: Order) -> (Order, Verdict) {
        let reply = self.adapter.cancel(&self.adapter_call(order.clone())).await;
        let verdict = reply.as_ref().map_or_else(|error| error.verdict(), |_| Verdict::Ok);
        let response = VenueResponse::Event(OrderEvent::Cancelled(reply));
        (self.record_or_assume(&order, response).await, verdict)
    }

    pub(super) async fn cancel_if_wanted(&self, order: Order) -> Order {
        if OrderMachine::needs_cancel(&order) { self.send_cancel(order).await.0 } else { order }
    }
}
