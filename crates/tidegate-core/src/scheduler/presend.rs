//! Re-checks a permit just before its call is sent. A frontend may have spent time since the permit on the journal or
//! on connecting.

use super::wait_reason::{Cause, WaitReason};
use super::{Engine, Grant, Ticket, cancel_order};
use crate::ledger::{Ban, Gate, Ledger};
use crate::values::{Error, Time};

impl Grant {
    /// Whether the frontend must [`confirm`](Engine::confirm) this grant, given when the venue last refused any call.
    /// Confirming can wait for the store, so a cancel never needs it, and an exit needs it only if its own cancel may
    /// have overtaken it.
    pub fn needs_confirming(&self, last_refusal: Time, now: impl FnOnce() -> Time) -> bool {
        let is_overdue = || self.quote.is_send_deferred && self.at + cancel_order::LONG_DEFERRAL <= now();
        (!self.quote.priority.is_urgent() && self.at <= last_refusal) || is_overdue()
    }

    /// The ticket to pass to [`Engine::sent`], if the engine needs to know when this call is sent.
    pub fn deferred_send(&self) -> Option<Ticket> {
        self.quote.is_send_deferred.then_some(self.ticket)
    }
}

impl<T> Engine<T> {
    /// Whether a call that has its permit may still be sent.
    ///
    /// # Errors
    /// If a ban or a pause has begun since, or its cancel may have stopped waiting for it.
    pub fn confirm(&self, grant: &Grant, ledger: &Ledger, now: Time) -> Result<(), Error> {
        if self.is_observing {
            return Ok(());
        }
        if self.arrivals.is_cancelled(grant.ticket) {
            return Err(cancel_order::withdrawn_error());
        }
        let quote = &grant.quote;
        let stop = |gate: &Gate, cause, charge| {
            gate.holds_until(quote.serves_exit, now).map(|until| WaitReason::until(cause, charge, until))
        };
        let by_ban = |ban: &Ban| stop(&ban.gate, Cause::Ban(quote.caller.scope_named(&ban.scope)?), None);
        let by_pause = |(at, key)| stop(&ledger.pools.get(&key)?.gate, Cause::Pause, Some(at));
        let stops = ledger
            .venue
            .bans
            .0
            .iter()
            .filter_map(by_ban)
            .chain(quote.keys().enumerate().filter_map(by_pause));
        stops.reduce(WaitReason::and).map_or(Ok(()), |stop| Err(stop.refusal(quote, now)))
    }
}
