//! The interface that each store implements for its history, and a transaction on top of it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use tidegate_core::history::Stored;
use tidegate_core::{Error, Ledger, Span, UnixTime};

use crate::runtime::clock::Clock;

/// The bytes under each key asked for, in order, and the store's calendar time.
pub(crate) type HistoryRead = (Vec<Option<Vec<u8>>>, UnixTime);

/// One record of a compare-and-set.
#[derive(Debug)]
pub(crate) struct Swap {
    pub(crate) key: String,
    pub(crate) expected: Option<Vec<u8>>,
    pub(crate) bytes: Vec<u8>,
    /// After this long the store may delete the record.
    pub(crate) lasts: Span,
}

/// A connection of the history's own, so that no call ever waits behind it. Its methods block, for a second or so at
/// most. A store with no clock of its own takes `now` as the time.
pub(crate) trait HistoryBackend: Debug + Send {
    fn read(&mut self, keys: &[String], now: UnixTime) -> Result<HistoryRead, Error>;

    /// Writes all the records if each is still as expected, and returns whether they were.
    fn swap(&mut self, records: &[Swap], now: UnixTime) -> Result<bool, Error>;

    /// An error if the last read has found the history damaged, and so has taken it as empty.
    fn check_intact(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Whether more usage can be written without crowding out the budgets or the journal.
    fn has_room(&mut self) -> Result<bool, Error> {
        Ok(true)
    }

    /// Whether waiting for the store has just proved useless. A fork waits for the history's thread, so that thread
    /// must not wait again.
    fn is_silent(&self) -> bool {
        false
    }

    /// Shows `inspect` one of the store's ledgers.
    fn inspect(&mut self, ledger: &str, inspect: &mut dyn FnMut(&mut Ledger)) -> Result<(), Error>;
}

/// Remembers the records that it has read, and writes those that have changed as one compare-and-set.
pub(super) struct Transaction {
    /// The store's calendar time at the latest read.
    pub(super) now: UnixTime,
    read: BTreeMap<String, Option<Vec<u8>>>,
    changed: Vec<Swap>,
}

impl Transaction {
    pub(super) fn new(clock: &Clock) -> Transaction {
        Transaction { now: clock.wall(), read: BTreeMap::new(), changed: Vec::new() }
    }

    pub(super) fn get<T: Stored>(
        &mut self,
        backend: &mut dyn HistoryBackend,
        clock: &Clock,
        key: &str,
    ) -> Result<T, Error> {
        let (mut found, stated) = backend.read(&[key.to_owned()], clock.wall())?;
        let bytes = found.pop().flatten();
        let record = T::load(bytes.as_deref())?;
        self.now = clock.journal_date(stated);
        self.read.insert(key.to_owned(), bytes);
        Ok(record)
    }

    /// Replaces a record that has been read. An empty one is not created.
    pub(super) fn put<T: Stored>(&mut self, key: &str, record: &T, lasts: Span) {
        let (expected, bytes) = (self.read.remove(key).flatten(), record.save());
        if bytes != expected.clone().unwrap_or_else(|| T::default().save()) {
            self.changed.push(Swap { key: key.to_owned(), expected, bytes, lasts });
        }
    }

    /// Returns false if another process has changed one of the records meanwhile, so that nothing was written.
    pub(super) fn commit(self, backend: &mut dyn HistoryBackend) -> Result<bool, Error> {
        Ok(self.changed.is_empty() || backend.swap(&self.changed, self.now)?)
    }
}
