//! The store in this process's memory, which no restart survives.

mod budgets;
pub(super) mod history;
pub(super) mod journal;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::Ledger;

use self::journal::MemoryJournal;
use crate::journal::JournalSource;

/// The ledgers by name.
pub(super) type Ledgers = Arc<Mutex<BTreeMap<String, Arc<Mutex<Ledger>>>>>;

impl JournalSource {
    pub(crate) fn memory() -> JournalSource {
        JournalSource::new(|| Ok(MemoryJournal::default()))
    }
}
