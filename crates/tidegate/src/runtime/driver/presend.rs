//! The last check before a call is sent, for a frontend that has waited for something since it got the permit.

use std::sync::atomic::Ordering;

use tidegate_core::scheduler::Grant;
use tidegate_core::{Error, Time};

use super::Driver;
use super::inbox::Input;

impl Driver {
    /// Records that the venue has just refused a call, so that the permits which are out get checked again.
    pub(crate) fn note_refusal(&self) {
        self.last_refusal.store(self.clock.time().0, Ordering::Relaxed);
    }

    pub(super) fn last_refusal(&self) -> Time {
        Time(self.last_refusal.load(Ordering::Relaxed))
    }

    /// Lets the call go, and returns true, unless a refusal has come since its permit or it is an order that has been
    /// kept back for long. Only [`recheck_blocking`](Driver::recheck_blocking) can decide on those.
    pub(crate) fn try_recheck(&self, grant: &Grant) -> bool {
        let is_clear = !grant.needs_confirming(self.last_refusal(), || self.clock.time());
        if is_clear {
            self.release_cancels(grant);
        }
        is_clear
    }

    /// Lets the call go unless the store has a ban or a pause for it, or its cancel has come. It waits for the store.
    pub(crate) fn recheck_blocking(&self, grant: &Grant) -> Result<(), Error> {
        self.inspect(grant.quote(), |engine, ledger, now| engine.confirm(grant, ledger, now))?;
        self.release_cancels(grant);
        Ok(())
    }

    /// Tells the engine that an order is on its way, so that its cancel may follow.
    fn release_cancels(&self, grant: &Grant) {
        if let Some(ticket) = grant.deferred_send() {
            self.send(Input::Sent(ticket, self.clock.time()));
        }
    }
}
