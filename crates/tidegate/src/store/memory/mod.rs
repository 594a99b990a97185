//! The store in this process's memory, which no restart survives.

mod budgets;
pub(super) mod journal;

use self::journal::MemoryJournal;
use crate::journal::JournalSource;

impl JournalSource {
    pub(crate) fn memory() -> JournalSource {
        JournalSource::new(|| Ok(MemoryJournal::default()))
    }
}
