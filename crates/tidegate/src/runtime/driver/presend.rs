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

    /// Returns true if the call may be sent. False means that only [`recheck_blocking`](Driver::recheck_blocking) can
    /// decide.
    pub(crate) fn try_recheck(&self, grant: &Grant) -> bool {
        let last_refusal = Time(self.last_refusal.load(Ordering::Relaxed));
        let is_clear = !grant.needs_confirming(last_refusal, || self.clock.time());
        if is_clear {
            self.sent(grant);
        }
        is_clear
    }

    /// Checks the call against the store's latest bans and pauses, and waits for the store to do so.
    pub(crate) fn recheck_blocking(&self, grant: &Grant) -> Result<(), Error> {
        self.inspect(grant.quote(), |engine, ledger, now| engine.confirm(grant, ledger, now))?;
        self.sent(grant);
        Ok(())
    }

    fn sent(&self, grant: &Grant) {
        if let Some(ticket) = grant.deferred_send() {
            self.send(Input::Sent(ticket, self.clock.time()));
        }
    }
}
