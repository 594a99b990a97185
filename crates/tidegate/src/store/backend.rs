//! The interface that SQLite and Redis implement for their budgets, and helpers for moving records in and out of a
//! ledger.

use std::fmt::Debug;
use std::time::Duration;

use tidegate_core::{Error, Key, Ledger, Record, Time, VENUE_KEY};

use super::ledger::{Fallback, Transport};
use crate::runtime::clock::Clock;

/// The records that exist, among those asked for, sorted by key.
pub(crate) type Rows = Vec<(Key, Vec<u8>)>;

/// Takes the records as they are, and gives those to write and the time of writing. It may be run again.
pub(crate) type BudgetChange<'a> = &'a mut dyn FnMut(Rows) -> Result<(Vec<(Key, Record)>, Time), Error>;

/// Which of a ledger's records to read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted<'a> {
    All,
    Only(&'a [Key]),
}

#[derive(Debug)]
pub(crate) enum WriteFailure {
    /// Another process is writing. Nothing was read or changed.
    Locked,
    /// Nothing was written.
    Broken(Error),
}

impl From<Error> for WriteFailure {
    fn from(error: Error) -> WriteFailure {
        WriteFailure::Broken(error)
    }
}

/// Why a store is being opened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// A bot is starting. It waits only briefly, and replaces budgets that are damaged.
    Trading,
    /// A person or a tool wants to know the store's state, and can wait. Nothing is repaired.
    Inspecting,
}

/// One connection to a store.
pub(crate) trait BudgetBackend: Debug + Send {
    /// Makes the first contact. After a failure the other methods still work, as soon as the store does.
    fn open(&mut self, purpose: Purpose) -> Result<(), Error>;

    /// Reads a ledger's records, applies `change`, and writes the result, all as one step. It does not wait for a lock.
    fn update(&mut self, ledger: &str, change: BudgetChange<'_>) -> Result<(), WriteFailure>;

    fn read(&mut self, ledger: &str) -> Result<Rows, Error>;

    /// The names of the ledgers that have records.
    fn ledgers(&mut self) -> Result<Vec<String>, Error>;

    /// Makes a limiter's own connection to a ledger, and sets its clock to the store's. If the records cannot be read
    /// quickly, `fallback` starts degraded.
    fn transport(
        &mut self,
        ledger: &str,
        clock: &Clock,
        fallback: &mut Fallback,
    ) -> Result<Box<dyn Transport>, Error>;
}

/// Loads `keys` into the ledger from `rows`, and removes those that have no row. Returns whether any record is damaged.
///
/// A damaged record keeps its last known value, which the next write puts in its place. A record from a newer version
/// is an error.
pub(crate) fn load(ledger: &mut Ledger, keys: &[Key], rows: &Rows) -> Result<bool, Error> {
    let mut is_any_damaged = false;
    for (key, bytes) in keys.iter().map(|key| (*key, find(rows, *key))) {
        match ledger.load(key, bytes) {
            Err(error) if bytes.is_some_and(Record::is_newer) => return Err(error),
            loaded => is_any_damaged |= loaded.is_err(),
        }
    }
    Ok(is_any_damaged)
}

/// The records among `keys` that differ from `rows`.
pub(crate) fn changed(ledger: &Ledger, keys: &[Key], rows: &Rows, now: Time) -> Vec<(Key, Record)> {
    let saved = keys.iter().filter_map(|key| Some((*key, ledger.save(*key, now)?)));
    saved.filter(|(key, record)| find(rows, *key) != Some(&record.bytes)).collect()
}

/// How long to sleep before trying a lock again. The pause doubles, because on a busy machine the holder may be waiting
/// for a core that eager retries would take.
pub(crate) fn pause_for_lock(waited: Duration) -> Duration {
    waited.clamp(Duration::from_micros(100), Duration::from_millis(5))
}

pub(crate) fn keys_of(rows: &Rows) -> Vec<Key> {
    rows.iter().map(|(key, _)| *key).collect()
}

/// The keys sorted and without repeats, always with the venue's own record among them.
pub(crate) fn sorted(keys: impl Iterator<Item = Key>) -> Vec<Key> {
    let mut keys: Vec<Key> = keys.chain([VENUE_KEY]).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

pub(crate) fn find(rows: &Rows, key: Key) -> Option<&[u8]> {
    rows.binary_search_by_key(&key, |(key, _)| *key).ok().map(|at| &rows[at].1[..])
}
