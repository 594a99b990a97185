//! What an engine needs when its store is across a network: a step may have to be taken back, and a cancel or an exit may be
//! unable to wait for one.

use std::sync::Arc;

use super::admit::give_up_claims;
use super::fair_queue::FairQueue;
use super::queue::Waiter;
use super::{Engine, Event, Grant, Notices, Ticket};
use crate::ledger::holds::Lease;
use crate::ledger::{CallId, Key, Ledger};
use crate::request::quote::Quote;
use crate::values::error::Error;
use crate::values::time::{Now, Time};

/// Whose turn it was before a step. A bot must not pay for a turn that the store did not accept.
#[derive(Debug)]
pub struct Checkpoint(FairQueue);

/// A cancel or an exit on which the store has yet to give its word.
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
    /// What to tell the waiter.
    pub decision: Result<Grant, Error>,
    /// Whether it is part of the step that is being written.
    pub is_in_step: bool,
}

/// The hold of a call that went ahead of the store.
#[derive(Debug)]
pub struct UnwrittenHold {
    quote: Arc<Quote>,
    ticket: Ticket,
    lease: Lease,
}

impl UnwrittenHold {
    /// What the store must be told of a grant that it has not seen.
    pub fn of(grant: &Grant) -> UnwrittenHold {
        UnwrittenHold { quote: Arc::clone(&grant.quote), ticket: grant.ticket, lease: grant.lease }
    }

    /// The pools that it draws on.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.quote.keys()
    }

    /// Holds the cost, whether or not there is room: the call has left.
    pub fn apply(&self, ledger: &mut Ledger, now: Time) {
        let (call, moment) = (CallId { owner: self.lease.owner, ticket: self.ticket }, ledger.moment(now));
        give_up_claims(&self.quote, call, ledger);
        for charge in &self.quote.charges {
            let ask = charge.ask(call, &self.quote);
            ledger.open(charge, moment).hold(&ask, charge.cost, self.lease, now);
        }
        ledger.venue.peers.count(self.quote.bot(), 1, 0, now);
    }
}

impl<T> Engine<T> {
    /// To be taken before a step that may be refused.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.fair_queue.clone())
    }

    /// [`undo`](Engine::undo), with the bots' turns put back too.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        self.undo();
        self.fair_queue = checkpoint.0;
    }

    /// Shows a scratch ledger an ending that the next step will settle.
    pub fn apply_speculatively(&self, event: &Event, scratch: &mut Ledger, now: Now) {
        event.apply(self.owner, scratch, now, &mut Notices::default());
    }

    /// Decides one cancel from a scratch copy of what is known, while a step is being written, and forgets it.
    /// `None` if it has something other than the store to wait for.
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
        let mut alone = Engine { is_observing: self.is_observing, ..Engine::new(self.owner, 1) };
        alone.submit(cancel.ticket, Arc::clone(&cancel.quote), cancel.at, ());
        alone.step(scratch, now);
        let decided = alone.decided.pop()?;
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
            // Once it is released, the cancel gives it a head start, as for any order that we have delayed.
            (order.waited, is_being_written) = (true, true);
        }
        is_being_written
            || self.queue.has_placement(&cancel.quote.cancels, cancel.ticket)
            || self.arrivals.iter().any(|waiter| {
                is_named(waiter.ticket, &waiter.quote)
                    || (waiter.ticket == cancel.ticket && self.arrivals.parked_until(waiter) > Some(now))
            })
    }
}
