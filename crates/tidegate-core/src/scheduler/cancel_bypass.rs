//! Lets a cancel or an exit be decided while a step is still on its way to a remote store, and lets a step be taken
//! back.

use std::sync::Arc;

use super::admit::give_up_claims;
use super::fair_queue::FairQueue;
use super::queue::Waiter;
use super::working_keys::WorkingKeys;
use super::{Completion, Engine, Grant, Notices, Ticket};
use crate::ledger::{CallId, Key, Lease, Ledger, Price};
use crate::request::charge::PerCharge;
use crate::request::quote::Quote;
use crate::values::{Error, Now, Time};

/// The bots' fair shares before a step. A bot must not be charged a turn in a step that the store refused.
#[derive(Debug)]
pub struct Checkpoint(FairQueue);

/// A cancel or an exit that is waiting for the store.
#[derive(Debug)]
pub struct UrgentCall {
    ticket: Ticket,
    quote: Arc<Quote>,
    at: Time,
}

impl UrgentCall {
    /// `None` for any other call.
    pub fn of(ticket: Ticket, quote: &Arc<Quote>, at: Time) -> Option<UrgentCall> {
        quote.priority.is_urgent().then(|| UrgentCall { ticket, quote: Arc::clone(quote), at })
    }

    /// The pools that it draws on.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.quote.keys()
    }
}

/// A decision that was made without the store.
#[derive(Debug)]
pub struct LocalDecision {
    /// The permit or the refusal.
    pub decision: Result<Grant, Error>,
    /// Whether the decision is part of the step that is being written.
    pub is_in_step: bool,
}

/// The hold of a call that was admitted before the store could record it.
#[derive(Debug)]
pub struct UnwrittenHold {
    quote: Arc<Quote>,
    call: CallId,
    lease: Lease,
    prices: PerCharge<Price>,
}

impl UnwrittenHold {
    /// The hold of a grant that the store has not seen.
    pub fn of(grant: &Grant) -> UnwrittenHold {
        let prices = grant.receipts.iter().map(|receipt| receipt.price).collect();
        UnwrittenHold { quote: Arc::clone(&grant.quote), call: grant.id(), lease: grant.lease, prices }
    }

    /// The pools that it draws on.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.quote.keys()
    }

    /// Holds the cost whether or not there is room, because the call has been sent already.
    pub fn apply(&self, ledger: &mut Ledger, now: Time) {
        let (call, moment) = (self.call, ledger.moment(now));
        give_up_claims(&self.quote, call, ledger);
        for (charge, price) in self.quote.charges.iter().zip(&self.prices) {
            let cost_request = charge.cost_request(*price, call, &self.quote);
            ledger.open(charge, moment).hold(&cost_request, *price, self.lease, now);
        }
        ledger.venue.peers.count(self.quote.bot(), 1, 0, now);
    }
}

impl<T> Engine<T> {
    /// Saves what [`rewind`](Engine::rewind) needs. It is taken before a step that the store may refuse.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.fair_queue.clone())
    }

    /// Takes back a step that was not written, so that it can run again.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        for (waiter, _) in self.decided.drain(..) {
            self.queue.insert(waiter);
        }
        self.fair_queue = checkpoint.0;
    }

    /// Applies to a scratch ledger an ending that the next step will settle.
    pub fn apply_speculatively(&self, completion: &Completion, scratch: &mut Ledger, now: Now) {
        completion.apply(self.owner, scratch, now, &mut WorkingKeys::default(), &mut Notices::default());
    }

    /// Decides one cancel or exit on a scratch copy of the ledger, and takes it out of the engine. `None` if the call
    /// has something other than the store to wait for.
    pub fn decide_locally(
        &mut self,
        cancel: &UrgentCall,
        scratch: &mut Ledger,
        now: Now,
    ) -> Option<LocalDecision> {
        if let Some(at) = self.decided.iter().position(|(waiter, _)| waiter.ticket == cancel.ticket) {
            let decided = self.decided.remove(at);
            return Some(self.release_early(decided, true));
        }
        if self.must_follow_its_order(cancel, now.time) {
            return None;
        }
        let mut single = Engine { is_observing: self.is_observing, ..Engine::new(self.owner, 1) };
        single.submit(cancel.ticket, Arc::clone(&cancel.quote), cancel.at, ());
        single.step(scratch, now);
        let decided = single.decided.pop()?;
        self.withdraw(cancel.ticket, &cancel.quote);
        Some(self.release_early(decided, false))
    }

    fn release_early<U>(
        &mut self,
        decided: (Waiter<U>, Result<Grant, Error>),
        is_in_step: bool,
    ) -> LocalDecision {
        self.stats.count_bypassed(&decided, is_in_step);
        let (waiter, decision) = decided;
        if let (Ok(grant), false) = (&decision, self.is_observing) {
            self.arrivals.on_admitted(&waiter, grant.at);
        }
        LocalDecision { decision, is_in_step }
    }

    fn must_follow_its_order(&mut self, cancel: &UrgentCall, now: Time) -> bool {
        let is_named =
            |ticket: Ticket, quote: &Quote| ticket < cancel.ticket && cancel.quote.cancels_any(&quote.places);
        let mut is_being_written = false;
        for (order, _) in self.decided.iter_mut().filter(|(order, _)| is_named(order.ticket, &order.quote)) {
            // An order that counts as having waited gets a head start on its cancel once it is admitted.
            (order.waited, is_being_written) = (true, true);
        }
        is_being_written
            || self.queue.has_placement(&cancel.quote.cancels, cancel.ticket)
            || self.arrivals.waiters.iter().any(|waiter| {
                is_named(waiter.ticket, &waiter.quote)
                    || (waiter.ticket == cancel.ticket && self.arrivals.parked_until(waiter) > Some(now))
            })
    }
}
