//! The steps of an edit: an amendment and its confirmation, or a cancel and then the replacement.

use tidegate_core::journal::{EditDecision, EditRequest, Order, OrderEvent, OrderMachine, OrderState};
use tidegate_core::{Error, ErrorKind, UnixTime, Verdict, printable};

use super::{BRIEF_SEARCH, Flows, gap};
use crate::adapter::{Adapter, Errand};
use crate::orders::repository::{OrderRepository, VenueResponse};
use crate::runtime::Urgency;

impl<A: Adapter> Flows<'_, A> {
    pub(in crate::orders) async fn edit(&self, request: EditRequest) -> Result<Order, Error> {
        // An error promises that nothing was sent, so after the first cancel the order is returned as it stands.
        let mut after_cancel: Option<Order> = None;
        let (mut has_looked, mut cancels) = (false, 0);
        let order = loop {
            let (edit, signer, (max_wait, within)) = (request.clone(), self.signer(), self.send_times());
            let begin = move |repository: &OrderRepository| repository.begin_edit(&edit, &signer, within);
            let decision = match self.journal_with(Urgency::Urgent, begin).await {
                Ok(decision) => decision,
                Err(error) => return after_cancel.ok_or(error),
            };
            match decision {
                EditDecision::Amend(order, deadline) => break self.amend(order, deadline, max_wait).await,
                EditDecision::Place(order) => break order,
                EditDecision::Exists(order) | EditDecision::LookFirst(order) if after_cancel.is_some() => {
                    break self.search_for(&order).poll_while_pending(order).await;
                }
                EditDecision::Exists(order) => {
                    return Ok(self.cancel_if_wanted(self.replay(order).await?).await);
                }
                EditDecision::LookFirst(order) if has_looked => {
                    let (name, state) = (printable(order.operation()), order.state());
                    let message =
                        format!("operation `{name}` is {state}, and cannot be edited until it settles");
                    return Err(Error::new(ErrorKind::Unsettled, message));
                }
                EditDecision::LookFirst(order) => {
                    self.replay(order).await?;
                    has_looked = true;
                }
                EditDecision::Cancel(order) => {
                    let (order, may_work_later) = self.cancel_to_replace(order).await;
                    cancels += 1;
                    let is_left = OrderMachine::is_being_replaced(&order) && may_work_later;
                    if !is_left || !self.sleep(gap(cancels, &order)).await {
                        break order;
                    }
                    after_cancel = Some(order);
                }
            }
        };
        if !OrderMachine::awaits_replacement(&order) {
            return Ok(self.cancel_if_wanted(order).await);
        }
        // The old order is gone, so the replacement gets the whole time to be sent in, however long the cancel took.
        let placement = Flows { end: self.repository.journal.clock.time() + self.timeout.into(), ..*self };
        match placement.place(order.operation(), OrderMachine::original_request(&order)).await {
            Ok(placed) => {
                let is_gone = matches!(placed.state(), OrderState::NotPlaced | OrderState::Rejected);
                if is_gone && placed.request().trigger_price().is_some() {
                    warn_unreplaced(&placed, &placed.reason().unwrap_or_default());
                }
                Ok(placed)
            }
            Err(error) => {
                warn_unreplaced(&order, &error);
                Ok(order)
            }
        }
    }

    async fn amend(&self, order: Order, deadline: UnixTime, max_wait: std::time::Duration) -> Order {
        let call = Errand::new(OrderMachine::as_amended(order.clone()), Some(deadline), max_wait);
        let reply = self.adapter.amend(&call).await;
        let search = self.search_for(&order);
        // A refusal could be a timeout under a code that the venue file lacks, or mean that the order has just filled.
        // The look-up comes first, because the order's new figures are recognised only while the edit is pending.
        let is_refused = |verdict| matches!(verdict, Verdict::Permanent | Verdict::NotFound);
        if reply.as_ref().is_err_and(|setback| is_refused(setback.verdict())) {
            search.refresh(order.clone()).await;
        }
        let order = self.record_or_assume(&order, VenueResponse::Event(OrderEvent::Edited(reply))).await;
        search.poll_while_pending(order).await
    }

    /// Sends one cancel, and finds out what it did. The flag says whether it is worth sending another.
    async fn cancel_to_replace(&self, order: Order) -> (Order, bool) {
        let call = Errand { is_for_replacement: true, ..self.adapter_call(order.clone()) };
        let reply = self.adapter.cancel(&call).await;
        let verdict = reply.as_ref().map_or_else(|setback| setback.verdict(), |_| Verdict::Ok);
        let order = self.record_or_assume(&order, VenueResponse::Event(OrderEvent::Edited(reply))).await;
        match verdict {
            _ if !matches!(order.state(), OrderState::Pending | OrderState::Open) => (order, false),
            Verdict::Ok => (self.poll_while_pending(order).await, false),
            Verdict::NotFound => (self.refresh(order).await, true),
            Verdict::Permanent | Verdict::Auth => (self.refresh(order).await, false),
            Verdict::Ambiguous => (self.strictly(BRIEF_SEARCH).refresh(order).await, true),
            _ => (order, true),
        }
    }
}

pub(super) fn warn_unreplaced(order: &Order, detail: &dyn std::fmt::Display) {
    let name = printable(order.operation());
    tracing::warn!("an edit has cancelled operation `{name}`, and its replacement is not placed: {detail}");
}
