//! Ledgers on Redis: one table each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidegate_core::{Error, Key};

use super::background::Background;
use super::link::Link;
use super::script::Request;
use super::settings::{warn_of, weaknesses};
use super::table::{Entry, Found, Others, Put, Table};
use crate::store::backend::{
    self, Backend, CasWrite, Change, Failure, LedgerConnection, Purpose, ReadResult, RemoteConnection, Rows,
    Wanted,
};

const TABLE: &str = "budgets:";
const RECORD: &str = "/";
/// A ledger up to this size, with its writers' marks, is read whole whenever it is read at all.
const SMALL_LEDGER: u32 = 128;

/// The store's own connection, for whatever is not a limiter's step.
#[derive(Debug)]
pub(super) struct Ledgers(pub(super) Link);

/// One limiter's connection to its ledger.
#[derive(Debug)]
struct Ledger {
    link: Link,
    table: Table,
}

impl Ledgers {
    fn table(&self, ledger: &str) -> Table {
        Table::expiring(&self.0.server, &format!("{TABLE}{ledger}"))
    }

    /// Lends the connection to `work`, and leaves both behind if that takes too long.
    fn within<T: Send + 'static>(
        &mut self,
        patience: Duration,
        work: impl FnOnce(&mut Link) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let server = Arc::clone(&self.0.server);
        let silent = || server.problem(format!("it gave no answer in {patience:?}"));
        if server.is_silent() {
            return Err(silent());
        }
        let mut link = std::mem::replace(&mut self.0, Link::new(&server));
        let lookup = Background::start(move || (work(&mut link), link), drop);
        let Some((result, link)) = lookup.result_by(Instant::now() + patience) else {
            server.note_silence();
            return Err(silent());
        };
        self.0 = link;
        result
    }

    fn read_from(&mut self, table: &mut Table, wanted: Wanted<'_>) -> Result<Rows, Error> {
        let (keys, others) = match wanted {
            Wanted::All => (&[][..], Others::UpTo(u32::MAX)),
            Wanted::Only(keys) => (keys, Others::None),
        };
        Ok(read(table, &mut self.0, keys, others)?.rows)
    }
}

impl Backend for Ledgers {
    /// Also warns of settings that could lose the journal.
    fn open(&mut self, purpose: Purpose) -> Result<(), Error> {
        let server = Arc::clone(&self.0.server);
        if purpose == Purpose::Inspecting {
            return weaknesses(&mut self.0).map(|found| warn_of(&server, &found));
        }
        // The settings take several round trips, so a connection of their own reads them meanwhile.
        let (patience, mut link, late) =
            (server.address.timeout / 2, Link::new(&server), Arc::clone(&server));
        let deadline = Instant::now() + patience;
        let read_settings = move || weaknesses(&mut link).unwrap_or_default();
        let settings = Background::start(read_settings, move |found| warn_of(&late, &found));
        self.within(patience, Link::connect)?;
        warn_of(&server, &settings.result_by(deadline).unwrap_or_default());
        Ok(())
    }

    fn update(&mut self, ledger: &str, wanted: Wanted<'_>, change: Change<'_>) -> Result<(), Failure> {
        let mut table = self.table(ledger);
        let mut expected = self.read_from(&mut table, wanted)?;
        let mut keys = backend::keys_of(&expected);
        loop {
            let (records, now) = change(expected.clone())?;
            keys = backend::sorted(keys.into_iter().chain(records.iter().map(|(key, _)| *key)));
            match swap(&mut table, &mut self.0, &CasWrite { keys: keys.clone(), expected, records, now })? {
                Some(seen) => expected = seen.rows,
                None => return Ok(()),
            }
        }
    }

    fn read(&mut self, ledger: &str, wanted: Wanted<'_>) -> Result<Rows, Error> {
        self.read_from(&mut self.table(ledger), wanted)
    }

    fn ledgers(&mut self) -> Result<Vec<String>, Error> {
        let [store, catalogue, start] = ["store", "catalogue", TABLE].map(|name| self.0.server.key(name));
        let tables = self.0.run(&Request::new("catalogue", &[store, catalogue]))?.values;
        let name = |table: &Vec<u8>| Some(str::from_utf8(table).ok()?.strip_prefix(&start)?.to_owned());
        let mut names: Vec<String> = tables.iter().filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    fn access(&mut self, ledger: &str) -> (LedgerConnection, Result<Rows, Error>) {
        let (server, mut table) = (Arc::clone(&self.0.server), self.table(ledger));
        let (timeout, origin) = (server.address.timeout, server.clock.origin.clone());
        // The hook makes a venue's limiter at its first call, which may be an exit during an outage.
        let read_all =
            move |link: &mut Link| Ok((read(&mut table, link, &[], Others::UpTo(u32::MAX))?.rows, table));
        let (rows, table) = match self.within(timeout / 4, read_all) {
            Ok((rows, table)) => (Ok(rows), table),
            Err(error) => (Err(error), self.table(ledger)),
        };
        let connection = Box::new(Ledger { link: Link::new(&server), table });
        (LedgerConnection::Remote { connection, timeout, origin }, rows)
    }
}

impl RemoteConnection for Ledger {
    fn read(&mut self, keys: &[Key]) -> Result<ReadResult, Error> {
        read(&mut self.table, &mut self.link, keys, Others::UpTo(SMALL_LEDGER))
    }

    fn compare_and_set(&mut self, write: &CasWrite) -> Result<Option<ReadResult>, Error> {
        swap(&mut self.table, &mut self.link, write)
    }
}

fn read(table: &mut Table, link: &mut Link, keys: &[Key], others: Others<'_>) -> Result<ReadResult, Error> {
    let fields: Vec<String> = keys.iter().copied().map(field).collect();
    Ok(seen(keys, table.read(link, &fields, others)?))
}

fn swap(table: &mut Table, link: &mut Link, write: &CasWrite) -> Result<Option<ReadResult>, Error> {
    let entry = |key: &Key| {
        let expected = backend::find(&write.expected, *key);
        let put = write.record(*key).map(|record| Put {
            bytes: &record.bytes,
            lasts: Some(record.expires - write.now),
            is_listed: None,
        });
        Entry { field: field(*key), expected: expected.unwrap_or_default(), put }
    };
    let found = table.swap(link, &write.keys.iter().map(entry).collect::<Vec<_>>())?;
    if found.is_none() && !write.records.is_empty() {
        table.rely_on_write();
    }
    Ok(found.map(|found| seen(&write.keys, found)))
}

fn field(key: Key) -> String {
    format!("{RECORD}{key:016x}")
}

fn seen(keys: &[Key], found: Found) -> ReadResult {
    let row = |(field, bytes): (String, _)| {
        Some((Key::from_str_radix(field.strip_prefix(RECORD)?, 16).ok()?, bytes))
    };
    let (keys, rows) = match found.others {
        Some(all) => {
            (None, all.into_iter().filter_map(row).collect::<BTreeMap<_, _>>().into_iter().collect())
        }
        None => {
            let named = keys.iter().copied().zip(found.values);
            (Some(keys.to_vec()), named.filter(|(_, bytes)| !bytes.is_empty()).collect())
        }
    };
    ReadResult { keys, rows, has_lost: found.has_lost }
}
