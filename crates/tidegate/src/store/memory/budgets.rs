//! The transport to a ledger in this process's memory, where a write cannot fail.

use std::ops::DerefMut;
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::{Key, Ledger};

use crate::store::ledger::{Location, Status, Transaction, Transport};

impl Transport for Arc<Mutex<Ledger>> {
    fn location(&self) -> Location {
        Location::Memory(Arc::clone(self))
    }

    fn write(&mut self, transaction: &mut Transaction<'_>) -> Status {
        transaction.apply(&mut self.lock());
        Status::Done
    }

    fn last_seen(&mut self, _: &[Key]) -> Box<dyn DerefMut<Target = Ledger> + '_> {
        Box::new(self.lock())
    }
}
