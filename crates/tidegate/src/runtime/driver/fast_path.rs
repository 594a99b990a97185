//! The fast path on the memory store: while no call waits, a caller goes straight to the ledger and skips the inbox.

use std::sync::Arc;

use parking_lot::MutexGuard;
use tidegate_core::Quote;
use tidegate_core::scheduler::{Completion, Grant};

use super::{Driver, DriverState};
use crate::store::ledger::Location;

impl Driver {
    /// `None` if the call has to be submitted.
    pub(crate) fn admit_directly(&self, quote: &Arc<Quote>) -> Option<Grant> {
        let Location::Memory(memory) = &self.location else { return None };
        let mut state = self.state.lock();
        let grant = state.engine.try_admit(self.next_ticket(), quote, &mut memory.lock(), self.clock.time());
        self.unlock_and_log(state);
        grant
    }

    /// Returns whether the completion was settled.
    pub(super) fn settle_directly(&self, completion: &Completion) -> bool {
        let Location::Memory(memory) = &self.location else { return false };
        let mut state = self.state.lock();
        let is_settled = state.engine.try_settle(completion, &mut memory.lock(), self.clock.now());
        self.unlock_and_log(state);
        is_settled
    }

    fn unlock_and_log(&self, mut state: MutexGuard<'_, DriverState>) {
        let notices = state.engine.notices().collect();
        drop(state);
        self.log(notices);
    }
}
