//! The interface that each store implements for its journal. It knows nothing of retries or orders.

use std::fmt::Debug;

pub(crate) use tidegate_core::journal::Write;
use tidegate_core::{Error, UnixTime};

/// The text under each key asked for, in order, and the store's calendar time.
pub(crate) type JournalRead = (Vec<Option<String>>, UnixTime);

/// Takes the records as they are, and gives those to write, which are among them. It may be run again.
pub(crate) type JournalChange<'a> = &'a mut dyn FnMut(JournalRead) -> Result<Vec<Write>, Error>;

/// What a write must outlive before it is reported as done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outlives {
    Process,
    PowerCut,
}

/// A journal's storage. Its methods block, for a few seconds at most, and any thread may call them.
///
/// A journal has no degraded mode: what cannot be read or written is an error of kind `Store`. After such an error from
/// `update`, the write may or may not have happened.
pub(crate) trait JournalBackend: Debug + Send + Sync {
    /// Reads records, applies `change`, and writes the result, all as one step.
    fn update(&self, keys: &[String], outlives: Outlives, change: JournalChange<'_>) -> Result<(), Error>;

    fn read(&self, keys: &[String]) -> Result<JournalRead, Error>;

    /// Each listed record whose key starts with `prefix`, with its key. The cost does not grow with the others.
    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error>;

    /// Puts a journal that has lost entries back in use. Returns whether it had lost any.
    fn accept_loss(&self) -> Result<bool, Error> {
        Ok(false)
    }

    /// Whether it has been removed or replaced since it was opened, so that it will never work again.
    fn is_gone(&self) -> bool {
        false
    }

    /// Makes this process the writer, where only one may write. Fails if the journal is known to have lost entries.
    fn reserve(&self) -> Result<(), Error> {
        Ok(())
    }
}
