//! The interfaces that SQLite and Redis implement for their budgets. They deal in records, and know nothing of rate
//! limits.

use std::fmt::Debug;
use std::time::Duration;

use tidegate_core::{Error, Key, Ledger, Record, Time, VENUE_KEY};

use crate::runtime::uptime::Origin;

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

    /// Reads records, applies `change`, and writes the result, all as one step. It does not wait for a lock.
    fn update(
        &mut self,
        ledger: &str,
        wanted: Wanted<'_>,
        change: BudgetChange<'_>,
    ) -> Result<(), WriteFailure>;

    fn read(&mut self, ledger: &str, wanted: Wanted<'_>) -> Result<Rows, Error>;

    /// The names of the ledgers that have records.
    fn ledgers(&mut self) -> Result<Vec<String>, Error>;

    /// Makes a limiter's own connection to a ledger, and reads all of its records if that takes little time.
    fn connect_ledger(&mut self, ledger: &str) -> (LedgerConnection, Result<Rows, Error>);
}

pub(crate) enum LedgerConnection {
    /// The store is on this machine, so a step can run under its lock.
    Local(Box<dyn LocalConnection>),
    /// The store is across a network, and may leave a request unanswered for `timeout`.
    Remote { connection: Box<dyn RemoteConnection>, timeout: Duration, origin: Origin },
}

impl LedgerConnection {
    /// The origin of the store's clock, as far as it is known.
    pub(crate) fn origin(&self) -> Time {
        match self {
            LedgerConnection::Local(local) => local.origin(),
            LedgerConnection::Remote { origin, .. } => origin.get(),
        }
    }
}

/// One limiter's connection to its ledger in a store on this machine. Its methods never wait for a writer.
///
/// Only [`connect`](LocalConnection::connect) opens a file, so the limiter always knows which store its records are from.
pub(crate) trait LocalConnection: Debug + Send {
    /// Opens the store if need be. With `FileCheck::Fresh` it also moves on from one that has been removed or replaced.
    ///
    /// The first call after a move returns the records that could still be read from the old store.
    fn connect(&mut self, check: FileCheck) -> Result<Option<Rows>, WriteFailure>;

    /// The origin of the store's clock.
    fn origin(&self) -> Time;

    /// As [`BudgetBackend::update`].
    fn update(&mut self, keys: &[Key], change: BudgetChange<'_>) -> Result<(), WriteFailure>;

    fn read(&mut self, keys: &[Key]) -> Result<Rows, WriteFailure>;
}

/// Whether to go to the file system, or to rely on what was last found there.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileCheck {
    Fresh,
    Cached,
}

/// One limiter's connection to its ledger in a remote store. Its methods block.
pub(crate) trait RemoteConnection: Debug + Send {
    /// Reads these records, or the whole ledger if it is small.
    fn read(&mut self, keys: &[Key]) -> Result<ReadResult, Error>;

    /// Writes, unless a record is not as expected, in which case it returns the current records. After an error the
    /// write may have happened, but it cannot happen later.
    fn compare_and_set(&mut self, write: &CasWrite) -> Result<Option<ReadResult>, Error>;
}

/// A step's result, and the records that it rests on.
#[derive(Debug)]
pub(crate) struct CasWrite {
    /// Sorted by key, as `expected` and `records` are.
    pub(crate) keys: Vec<Key>,
    pub(crate) expected: Rows,
    pub(crate) records: Vec<(Key, Record)>,
    pub(crate) now: Time,
}

impl CasWrite {
    pub(crate) fn record(&self, key: Key) -> Option<&Record> {
        self.records.binary_search_by_key(&key, |(key, _)| *key).ok().map(|at| &self.records[at].1)
    }
}

#[derive(Debug)]
pub(crate) struct ReadResult {
    /// Which records were read, unless all were.
    pub(crate) keys: Option<Vec<Key>>,
    pub(crate) rows: Rows,
    /// The store no longer has something that this connection saw in it.
    pub(crate) has_lost: bool,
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
