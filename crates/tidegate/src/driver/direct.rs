//! The short way on the memory store: while nobody waits, a caller goes to the ledger itself, past the inbox.

use std::sync::Arc;

use parking_lot::MutexGuard;
use tidegate_core::{Event, Grant, MemoryLedger, Quote, Time};

use super::{Desk, Driver};

impl Driver {
    /// `None` if the call has to be submitted.
    pub(crate) fn admit_directly(&self, quote: &Arc<Quote>) -> Option<Grant> {
        let memory = self.memory.as_ref()?;
        let mut desk = self.desk.lock();
        let grant = memory.lock().admit(&mut desk.engine, self.next_ticket(), quote, self.clock.time());
        self.leave(desk);
        grant
    }

    /// The ledger and the time, if any burst is going on.
    #[inline]
    pub(crate) fn bursts(&self) -> Option<(MutexGuard<'_, MemoryLedger>, Time)> {
        let memory = self.memory.as_ref()?.lock();
        memory.has_bursts().then(|| (memory, self.clock.time()))
    }

    /// Returns whether that could be done.
    pub(super) fn settle_directly(&self, event: &Event) -> bool {
        let Some(memory) = &self.memory else { return false };
        let mut desk = self.desk.lock();
        if !desk.engine.is_idle() {
            return false;
        }
        memory.lock().settle(&mut desk.engine, event, self.clock.now());
        self.leave(desk);
        true
    }

    fn leave(&self, mut desk: MutexGuard<'_, Desk>) {
        let notices = desk.engine.notices().collect();
        drop(desk);
        self.log(notices);
    }
}
