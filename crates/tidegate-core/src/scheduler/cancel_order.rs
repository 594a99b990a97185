//! Moves new calls into the queue, and keeps a cancel from overtaking the order that it cancels.

use std::sync::Arc;

use super::queue::Waiter;
use super::{Engine, Ticket};
use crate::ledger::Ledger;
use crate::values::{Error, ErrorKind, Now, Span, Time};

/// How long a cancel waits for its order's frontend to send the order, or for the reply to an order that had been
/// queued.
const PLACEMENT_HEAD_START: Span = Span::secs(1);
/// If a frontend defers an order's send for longer than this, the order's cancel may stop waiting before the order is
/// out.
pub(super) const LONG_DEFERRAL: Span = Span::millis(500);

#[derive(Debug)]
pub(super) struct Arrivals<T> {
    pub(super) waiters: Vec<Waiter<T>>,
    /// Orders that Tidegate has delayed and that now have their permits. A cancel sent at once could beat them to the
    /// venue.
    delayed: Vec<DelayedPlacement>,
}

#[derive(Debug)]
struct DelayedPlacement {
    ticket: Ticket,
    names: Vec<u64>,
    at: Time,
    until: Time,
    was_queued: bool,
    /// The frontend has yet to send the order.
    is_send_deferred: bool,
    is_cancelled: bool,
}

impl<T> Default for Arrivals<T> {
    fn default() -> Self {
        Arrivals { waiters: Vec::new(), delayed: Vec::new() }
    }
}

impl<T> Arrivals<T> {
    pub(super) fn shift(&mut self, by: Span) {
        for waiter in &mut self.waiters {
            waiter.shift(by);
        }
        for placement in &mut self.delayed {
            (placement.at, placement.until) = (placement.at + by, placement.until + by);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiters.is_empty() && self.delayed.is_empty()
    }

    pub(super) fn on_admitted<U>(&mut self, waiter: &Waiter<U>, at: Time) {
        let Waiter { ticket, waited, quote, .. } = waiter;
        if (*waited || quote.is_send_deferred) && !quote.places.is_empty() {
            self.delayed.push(DelayedPlacement {
                ticket: *ticket,
                names: quote.places.clone(),
                at,
                until: at + PLACEMENT_HEAD_START,
                was_queued: *waited,
                is_send_deferred: quote.is_send_deferred,
                is_cancelled: false,
            });
        }
    }

    pub(super) fn is_cancelled(&self, ticket: Ticket) -> bool {
        self.delayed.iter().any(|placement| placement.ticket == ticket && placement.is_cancelled)
    }

    pub(super) fn note_cancel(&mut self, cancel: &Waiter<T>) {
        for placement in &mut self.delayed {
            placement.is_cancelled |= placement.is_named_by(cancel);
        }
    }

    pub(super) fn on_ended(&mut self, ticket: Ticket) {
        self.delayed.retain(|placement| placement.ticket != ticket);
    }

    /// Until when a cancel must wait, so that its order reaches the venue first.
    pub(super) fn parked_until(&self, cancel: &Waiter<T>) -> Option<Time> {
        let named = self.delayed.iter().filter(|placement| placement.is_named_by(cancel));
        // A cancel waits even past its own deadline for an order that is not yet sent, which would otherwise follow it.
        let latest = |placement: &DelayedPlacement| {
            if placement.is_send_deferred { Time::NEVER } else { cancel.deadline }
        };
        named.map(|placement| placement.until.min(latest(placement))).max()
    }
}

impl DelayedPlacement {
    fn is_named_by<T>(&self, cancel: &Waiter<T>) -> bool {
        self.ticket < cancel.ticket && cancel.quote.cancels_any(&self.names)
    }
}

impl<T> Engine<T> {
    /// Records that a deferred order has been sent. Its cancel is then delayed by as long as the order was, which
    /// restores the gap that the bot left between the two.
    pub fn sent(&mut self, ticket: Ticket, now: Time) {
        if let Some(placement) = self.arrivals.delayed.iter_mut().find(|placement| placement.ticket == ticket)
        {
            let delay = if placement.was_queued { PLACEMENT_HEAD_START } else { now - placement.at };
            (placement.until, placement.is_send_deferred) = (now + delay.min(PLACEMENT_HEAD_START), false);
        }
    }

    /// Queues the new calls, except for cancels that must wait for their orders. Returns when the first of those can be
    /// queued.
    pub(super) fn enqueue_arrivals(&mut self, ledger: &Ledger, now: Now) -> Time {
        self.arrivals.delayed.retain(|placement| placement.is_send_deferred || now.time < placement.until);
        let mut unparked_at = Time::NEVER;
        for mut waiter in std::mem::take(&mut self.arrivals.waiters) {
            if let Some(expiry) = waiter.quote.signature_expires {
                waiter.deadline = waiter.deadline.min(ledger.venue.clock.send_by(expiry, now));
            }
            match self.order_behind_placements(&waiter, now.time) {
                Some(until) => {
                    unparked_at = unparked_at.min(until);
                    self.arrivals.waiters.push(waiter);
                }
                None => self.queue.insert(waiter),
            }
        }
        unparked_at
    }

    /// Withdraws the queued orders that a call cancels. Returns until when the call must wait for those that go ahead
    /// of it.
    fn order_behind_placements(&mut self, cancel: &Waiter<T>, now: Time) -> Option<Time> {
        if self.is_observing {
            return None;
        }
        for name in &cancel.quote.cancels {
            while let Some(placement) = self.queue.remove_placement(*name, cancel.ticket) {
                self.withdrawn.push((Arc::clone(&placement.quote), placement.ticket));
                self.cancelled.push((placement, withdrawn_error()));
            }
        }
        // The order's permit may have been on its way to the store when the cancel came.
        self.arrivals.note_cancel(cancel);
        // An order that has only just arrived is tried first, so that nothing is withdrawn while there is budget to
        // spare.
        let until_tried = self.queue.has_placement(&cancel.quote.cancels, cancel.ticket).then_some(now);
        self.arrivals.parked_until(cancel).filter(|until| now < *until).or(until_tried)
    }
}

pub(super) fn withdrawn_error() -> Error {
    Error::new(ErrorKind::Withdrawn, "the order was cancelled while it was still queued")
}
