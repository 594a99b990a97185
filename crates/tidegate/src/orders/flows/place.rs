//! The steps of placing one order: journal it, wait for its position if need be, send it, and find out the result.

use std::time::Duration;

use tidegate_core::journal::{
    Order, OrderEvent, OrderMachine, OrderRequest, OrderState, SendDecision, Setback,
};
use tidegate_core::{Error, ErrorKind, printable};

use super::{BRIEF_SEARCH, Flows, gap};
use crate::adapter::{Adapter, Errand};
use crate::orders::repository::{OrderRepository, VenueResponse};
use crate::runtime::Urgency;

impl<A: Adapter> Flows<'_, A> {
    pub(in crate::orders) async fn place(
        &self,
        operation: &str,
        request: OrderRequest,
    ) -> Result<Order, Error> {
        self.repository.machine.check(operation, &request)?;
        let (mut has_looked, mut waited_for) = (false, None);
        let urgency = if request.may_exit() { Urgency::Urgent } else { Urgency::Usual };
        let order = loop {
            let (operation, request, signer) = (operation.to_owned(), request.clone(), self.signer());
            let (max_wait, within) = self.send_times();
            let begin = move |repository: &OrderRepository| {
                repository.begin(&operation, &request, &signer, within, has_looked)
            };
            match self.journal_with(urgency, begin).await? {
                SendDecision::Send(order, deadline) => {
                    break self.send(Errand::placement(order, deadline, max_wait)).await;
                }
                SendDecision::Exists(order) => break self.replay(order).await?,
                // The order has been proven absent, so a look-up that fails is no reason to keep the bot in its
                // position.
                SendDecision::LookFirst(order) if urgency == Urgency::Urgent => {
                    self.record(&order, self.strictly(BRIEF_SEARCH).query_venue(&order).await).await?;
                    has_looked = true;
                }
                SendDecision::LookFirst(order) => {
                    self.look_once_more(&order).await?;
                    has_looked = true;
                }
                SendDecision::Blocked(other) => {
                    let send = Some((other.operation().to_owned(), other.sent_at()));
                    if std::mem::replace(&mut waited_for, send.clone()) == send {
                        return Err(Error::new(
                            ErrorKind::Store,
                            "the journal cannot be written, so nothing is placed",
                        ));
                    }
                    self.wait_for(other).await?;
                }
                SendDecision::BlockedFor(other, hold) => self.wait_out(other, hold.duration()).await?,
            }
        };
        Ok(self.cancel_if_wanted(order).await)
    }

    /// A venue that lagged may show the order by now, so without its answer nothing is sent again.
    async fn look_once_more(&self, order: &Order) -> Result<(), Error> {
        let mut look_ups = 0;
        loop {
            let response = self.query_venue(order).await;
            let failure = response
                .failure()
                .filter(|_| !OrderMachine::is_resolved_by_operator(order))
                .map(Setback::to_string);
            self.record(order, response).await?;
            let Some(failure) = failure else { return Ok(()) };
            look_ups += 1;
            if !self.sleep(gap(look_ups, order)).await {
                let message = format!(
                    "operation `{}` must be looked up once more before it is sent again, and that fails: {failure}",
                    printable(order.operation())
                );
                return Err(Error::new(ErrorKind::Unsettled, message));
            }
        }
    }

    async fn send(&self, call: Errand) -> Order {
        let reply = self.adapter.place(&call).await;
        let order =
            self.record_or_assume(&call.order, VenueResponse::Event(OrderEvent::Placed(reply.clone()))).await;
        let search = self.search_for(&order);
        if OrderMachine::needs_lookup(&order, &reply) {
            search.refresh(order).await
        } else {
            search.poll_while_pending(order).await
        }
    }

    /// Answers a repeat of an operation that is in the journal. Two accounts that run one strategy on one store must
    /// not take each other's orders for their own, nor must a live bot take a simulator's.
    pub(super) async fn replay(&self, order: Order) -> Result<Order, Error> {
        let was_unknown = order.state() == OrderState::Unknown;
        let search = self.search_for(&order);
        let mut order = search.poll_while_pending(order).await;
        if self.is_foreign(&order) {
            order = self.refresh_and_cancel(order).await;
        } else if was_unknown {
            order = search.refresh_and_cancel(order).await;
        }
        if self.is_foreign(&order) {
            let message = format!(
                "operation `{}` was sent with another API key or to another host, and is not found here; \
                 it is {} there",
                printable(order.operation()),
                order.state()
            );
            return Err(Error::new(ErrorKind::OrderConflict, message));
        }
        Ok(order)
    }

    pub(super) fn is_foreign(&self, order: &Order) -> bool {
        order.state() != OrderState::NotPlaced && !OrderMachine::is_same_account(order, &self.signer())
    }

    pub(super) async fn wait_for(&self, other: Order) -> Result<(), Error> {
        let other = if other.state() == OrderState::Unknown {
            self.refresh_and_cancel(other).await
        } else {
            self.poll_while_pending(other).await
        };
        // With no time left this call could only go round again, for as long as others keep the position busy.
        if other.state().is_settled() && (self.timeout.is_zero() || !self.time_left().is_zero()) {
            return Ok(());
        }
        Err(unsettled(&other))
    }

    /// Helps to settle another operation for as long as it holds a possible exit.
    pub(super) async fn wait_out(&self, other: Order, hold: Duration) -> Result<(), Error> {
        let is_too_long = self.time_left() < hold;
        let wait = self.strictly(hold.min(self.time_left()));
        let other = wait.poll_while_pending(other).await;
        if other.state().is_settled() {
            return Ok(());
        }
        wait.sleep(hold).await;
        if is_too_long { Err(unsettled(&other)) } else { Ok(()) }
    }
}

fn unsettled(other: &Order) -> Error {
    let (name, state) = (printable(other.operation()), other.state());
    let message =
        format!("operation `{name}` on this position is {state}; until it settles, only exits are placed");
    Error::new(ErrorKind::Unsettled, message)
}
