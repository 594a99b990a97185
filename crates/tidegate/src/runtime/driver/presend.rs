//! The last look before a call leaves, for a door that has kept it back since its permit.

use std::sync::atomic::Ordering;

use tidegate_core::scheduler::Grant;
use tidegate_core::{Error, Time};

use super::Driver;
use super::inbox::Input;

impl Driver {
    /// The venue has just refused a call, so the permits that are out may no longer hold.
    pub(crate) fn note_refusal(&self) {
        self.last_refusal.store(self.clock.time().0, Ordering::Relaxed);
    }

    /// Lets the call go, unless the store would have to be asked first.
    pub(crate) fn try_recheck(&self, grant: &Grant) -> bool {
        let last_refusal = Time(self.last_refusal.load(Ordering::Relaxed));
        let is_clear = !grant.needs_confirming(last_refusal, || self.clock.time());
        if is_clear {
            self.sent(grant);
        }
        is_clear
    }

    /// Waits for the store.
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
