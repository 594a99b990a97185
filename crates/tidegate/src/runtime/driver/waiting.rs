//! A call that has been submitted to the driver, until its caller has the decision.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tidegate_core::scheduler::{Ending, Grant, Ticket};
use tidegate_core::{Health, Quote};

use super::Driver;
use super::inbox::Input;
use crate::runtime::oneshot::{Oneshot, SlotState};
use crate::store::ledger::{Decision, DecisionSlot};

/// A call's place in the queue. Dropping it withdraws the call, or refunds it if it had just been admitted.
pub(crate) struct Waiting<'a> {
    driver: &'a Driver,
    ticket: Ticket,
    quote: Arc<Quote>,
    slot: DecisionSlot,
}

impl Driver {
    /// Puts a call in the inbox. The caller follows this with [`wake`](Driver::wake) or [`run`](Driver::run).
    pub(crate) fn submit(&self, quote: Arc<Quote>) -> Waiting<'_> {
        let (slot, now) = (Oneshot::new(), self.clock.time());
        let mut inbox = self.inbox.lock();
        let ticket = self.next_ticket();
        inbox.push(Input::Submit(ticket, Arc::clone(&quote), now, Arc::clone(&slot)));
        Waiting { driver: self, ticket, quote, slot }
    }

    /// Gives back the cost of a call that was admitted after its caller had gone.
    pub(super) fn refund(&self, grant: Grant) {
        self.report(grant.ended(Ending::NotSent(Health::Unknown), self.clock.time()));
    }
}

impl Waiting<'_> {
    pub(crate) fn block(self) -> Decision {
        self.slot.block()
    }
}

impl Future for Waiting<'_> {
    type Output = Decision;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Decision> {
        self.slot.poll(context)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        match self.slot.close() {
            SlotState::Waiting(_) => self.driver.send(Input::Withdraw(self.ticket, Arc::clone(&self.quote))),
            SlotState::Filled(Ok(grant)) => self.driver.refund(grant),
            SlotState::Filled(Err(_)) | SlotState::Closed => {}
        }
    }
}
