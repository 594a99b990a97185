//! Calls on their way into the queue. This is where a cancel is kept from overtaking its order.

use std::sync::Arc;

use super::queue::Waiter;
use super::{Engine, Ticket};
use crate::error::{Error, ErrorKind};
use crate::ledger::Ledger;
use crate::time::{Now, Span, Time};

/// How long a cancel waits for the reply to a placement that had been queued.
const PLACEMENT_HEAD_START: Span = Span::secs(1);

#[derive(Debug)]
pub(super) struct Intake<T> {
    arrivals: Vec<Waiter<T>>,
    /// Placements that we delayed and that are now out. A cancel sent at once could beat them to the venue.
    just_released: Vec<Released>,
}

#[derive(Debug)]
struct Released {
    ticket: Ticket,
    names: Vec<u64>,
    until: Time,
}

impl<T> Default for Intake<T> {
    fn default() -> Self {
        Intake { arrivals: Vec::new(), just_released: Vec::new() }
    }
}

impl<T> Intake<T> {
    pub(super) fn arrive(&mut self, waiter: Waiter<T>) {
        self.arrivals.push(waiter);
    }

    pub(super) fn forget(&mut self, ticket: Ticket) {
        self.arrivals.retain(|waiter| waiter.ticket != ticket);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.arrivals.is_empty() && self.just_released.is_empty()
    }

    pub(super) fn arrivals(&self) -> impl Iterator<Item = &Waiter<T>> {
        self.arrivals.iter()
    }

    pub(super) fn released(&mut self, waiter: &Waiter<T>, at: Time) {
        if waiter.waited && !waiter.quote.places.is_empty() {
            let names = waiter.quote.places.clone();
            self.just_released.push(Released {
                ticket: waiter.ticket,
                names,
                until: at + PLACEMENT_HEAD_START,
            });
        }
    }

    pub(super) fn landed(&mut self, ticket: Ticket) {
        self.just_released.retain(|released| released.ticket != ticket);
    }

    /// Until when a cancel must let an earlier placement get ahead.
    pub(super) fn parked_until(&self, cancel: &Waiter<T>) -> Option<Time> {
        let named = |placement: &&Released| cancel.quote.cancels_any(&placement.names);
        let earlier = self.just_released.iter().filter(|placement| placement.ticket < cancel.ticket);
        earlier.filter(named).map(|placement| placement.until.min(cancel.deadline)).max()
    }
}

impl<T> Engine<T> {
    /// Queues the arrivals. Returns when the first of those that must stay out can come in.
    pub(super) fn take_in(&mut self, ledger: &Ledger, now: Now) -> Time {
        self.intake.just_released.retain(|placement| now.time < placement.until);
        let mut unparked_at = Time::NEVER;
        for mut waiter in std::mem::take(&mut self.intake.arrivals) {
            if let Some(expiry) = waiter.quote.signature_expires {
                waiter.deadline = waiter.deadline.min(ledger.venue.clock.send_by(expiry, now));
            }
            if !self.is_observing {
                self.withdraw_placements(&waiter);
            }
            match self.intake.parked_until(&waiter).filter(|until| now.time < *until) {
                Some(until) => {
                    unparked_at = unparked_at.min(until);
                    self.intake.arrivals.push(waiter);
                }
                None => self.queue.insert(waiter),
            }
        }
        unparked_at
    }

    fn withdraw_placements(&mut self, cancel: &Waiter<T>) {
        for name in &cancel.quote.cancels {
            while let Some(placement) = self.queue.remove_placement(*name, cancel.ticket) {
                let error =
                    Error::new(ErrorKind::Withdrawn, "the order was cancelled while it was still queued");
                self.departed.push((Arc::clone(&placement.quote), placement.ticket));
                self.dismissed.push((placement, error));
            }
        }
    }
}
