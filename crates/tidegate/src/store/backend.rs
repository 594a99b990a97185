//! What a store outside this process must offer. It knows nothing of rate limits.

use std::fmt::Debug;

use tidegate_core::{Error, Key, Ledger, Record, Time};

/// The records that exist, among those asked for, sorted by key.
pub(crate) type Rows = Vec<(Key, Vec<u8>)>;

/// Takes the records as they are, and gives those to write and the time of writing. It may be run again.
pub(crate) type Change<'a> = &'a mut dyn FnMut(Rows) -> Result<(Vec<(Key, Record)>, Time), Error>;

/// Which of a ledger's records to read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted<'a> {
    All,
    Only(&'a [Key]),
}

#[derive(Debug)]
pub(crate) enum Failure {
    /// Another process is writing. Nothing was read or changed.
    Locked,
    /// Nothing was written.
    Broken(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Broken(error)
    }
}

/// One connection to a store.
pub(crate) trait Backend: Debug + Send {
    /// Reads records, applies `change`, and writes the result, all as one step. It does not wait for a lock.
    fn update(&mut self, ledger: &str, wanted: Wanted<'_>, change: Change<'_>) -> Result<(), Failure>;

    fn read(&mut self, ledger: &str, wanted: Wanted<'_>) -> Result<Rows, Error>;

    /// The names of the ledgers that have records.
    fn ledgers(&mut self) -> Result<Vec<String>, Error>;

    /// Another connection to the same store.
    fn connect_again(&self) -> Result<Box<dyn Backend>, Error>;
}

/// Makes `keys` in the ledger what `rows` says, absent ones included.
pub(crate) fn load(ledger: &mut Ledger, keys: &[Key], rows: &Rows) -> Result<(), Error> {
    keys.iter().try_for_each(|key| ledger.load(*key, find(rows, *key)))
}

/// The records among `keys` that differ from `rows`.
pub(crate) fn changed(ledger: &Ledger, keys: &[Key], rows: &Rows, now: Time) -> Vec<(Key, Record)> {
    let saved = keys.iter().filter_map(|key| Some((*key, ledger.save(*key, now)?)));
    saved.filter(|(key, record)| find(rows, *key) != Some(&record.bytes)).collect()
}

pub(crate) fn keys_of(rows: &Rows) -> Vec<Key> {
    rows.iter().map(|(key, _)| *key).collect()
}

fn find(rows: &Rows, key: Key) -> Option<&[u8]> {
    rows.binary_search_by_key(&key, |(key, _)| *key).ok().map(|at| &rows[at].1[..])
}
