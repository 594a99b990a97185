//! The budgets on Redis, with one table for each ledger.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tidegate_core::{Error, Key, Record, Time};

use super::background::BackgroundTask;
use super::connection::PrimaryConnection;
use super::durability::{durability_risks, warn_of};
use super::script::ScriptRequest;
use super::table::{AlsoRead, CasEntry, Put, Table, TableRead};
use super::transport::RedisTransport;
use crate::runtime::clock::Clock;
use crate::store::backend::{self, BudgetBackend, BudgetChange, Purpose, Rows, WriteFailure};
use crate::store::ledger::{Fallback, Transport};

const TABLE: &str = "budgets:";
const RECORD: &str = "/";

/// The store's own connection, for whatever is not a limiter's step.
#[derive(Debug)]
pub(super) struct RedisBudgets(pub(super) PrimaryConnection);

/// A step's result, and the records that it rests on.
#[derive(Debug)]
pub(super) struct CasWrite {
    /// Sorted by key, as `expected` and `records` are.
    pub(super) keys: Vec<Key>,
    pub(super) expected: Rows,
    pub(super) records: Vec<(Key, Record)>,
    pub(super) now: Time,
}

#[derive(Debug)]
pub(super) struct ReadResult {
    /// Which records were read, unless all were.
    pub(super) keys: Option<Vec<Key>>,
    pub(super) rows: Rows,
    /// The store no longer has something that this connection saw in it.
    pub(super) has_lost: bool,
}

impl RedisBudgets {
    fn table(&self, ledger: &str) -> Table {
        Table::expiring(&self.0.server, &format!("{TABLE}{ledger}"))
    }

    /// Runs `work` with the connection on another thread, and abandons both if that takes too long.
    fn within<T: Send + 'static>(
        &mut self,
        timeout: Duration,
        work: impl FnOnce(&mut PrimaryConnection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let server = Arc::clone(&self.0.server);
        let silent = || server.problem(format!("it gave no answer in {timeout:?}"));
        if server.is_silent() {
            return Err(silent());
        }
        let mut primary = std::mem::replace(&mut self.0, PrimaryConnection::new(&server));
        let task = BackgroundTask::start(move || (work(&mut primary), primary), drop);
        let Some((result, primary)) = task.result_by(Instant::now() + timeout) else {
            server.note_silence();
            return Err(silent());
        };
        self.0 = primary;
        result
    }
}

impl BudgetBackend for RedisBudgets {
    /// Also warns of settings that could lose the journal.
    fn open(&mut self, purpose: Purpose) -> Result<(), Error> {
        let server = Arc::clone(&self.0.server);
        if purpose == Purpose::Inspecting {
            return durability_risks(&mut self.0).map(|found| warn_of(&server, &found));
        }
        // The settings take several round trips, so a connection of their own reads them meanwhile.
        let (timeout, mut primary, late) =
            (server.address.timeout / 2, PrimaryConnection::new(&server), Arc::clone(&server));
        let deadline = Instant::now() + timeout;
        let read_settings = move || durability_risks(&mut primary).unwrap_or_default();
        let settings = BackgroundTask::start(read_settings, move |found| warn_of(&late, &found));
        self.within(timeout, PrimaryConnection::connect)?;
        warn_of(&server, &settings.result_by(deadline).unwrap_or_default());
        Ok(())
    }

    fn update(&mut self, ledger: &str, change: BudgetChange<'_>) -> Result<(), WriteFailure> {
        let mut table = self.table(ledger);
        let mut expected = read_all(&mut table, &mut self.0)?;
        let mut keys = backend::keys_of(&expected);
        loop {
            let (records, now) = change(expected.clone())?;
            keys = backend::sorted(keys.into_iter().chain(records.iter().map(|(key, _)| *key)));
            match swap(&mut table, &mut self.0, &CasWrite { keys: keys.clone(), expected, records, now })? {
                Some(current) => expected = current.rows,
                None => return Ok(()),
            }
        }
    }

    fn read(&mut self, ledger: &str) -> Result<Rows, Error> {
        read_all(&mut self.table(ledger), &mut self.0)
    }

    fn ledgers(&mut self) -> Result<Vec<String>, Error> {
        let [store, catalogue, start] = ["store", "catalogue", TABLE].map(|name| self.0.server.key(name));
        let tables = self.0.run(&ScriptRequest::new("catalogue", &[store, catalogue]))?.values;
        let name = |table: &Vec<u8>| Some(str::from_utf8(table).ok()?.strip_prefix(&start)?.to_owned());
        let mut names: Vec<String> = tables.iter().filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    fn transport(
        &mut self,
        ledger: &str,
        clock: &Clock,
        fallback: &mut Fallback,
    ) -> Result<Box<dyn Transport>, Error> {
        let (server, mut table) = (Arc::clone(&self.0.server), self.table(ledger));
        // The hook makes a venue's limiter at its first call, which may be an exit during an outage.
        let load = move |primary: &mut PrimaryConnection| Ok((read_all(&mut table, primary)?, table));
        let (rows, table) = match self.within(server.address.timeout / 4, load) {
            Ok((rows, table)) => (Ok(rows), table),
            Err(error) => (Err(error), self.table(ledger)),
        };
        clock.shift(clock.gap_to(server.clock.origin.get()));
        Ok(Box::new(RedisTransport::new(server, table, fallback.load_at_start(rows))?))
    }
}

fn read_all(table: &mut Table, primary: &mut PrimaryConnection) -> Result<Rows, Error> {
    Ok(read(table, primary, &[], AlsoRead::UpTo(u32::MAX))?.rows)
}

pub(super) fn read(
    table: &mut Table,
    primary: &mut PrimaryConnection,
    keys: &[Key],
    others: AlsoRead<'_>,
) -> Result<ReadResult, Error> {
    let fields: Vec<String> = keys.iter().copied().map(field).collect();
    Ok(read_result(keys, table.read(primary, &fields, others)?))
}

/// Writes, unless a record is not as expected, in which case it returns the current records. After an error the write
/// may have happened, but it cannot happen later.
pub(super) fn swap(
    table: &mut Table,
    primary: &mut PrimaryConnection,
    write: &CasWrite,
) -> Result<Option<ReadResult>, Error> {
    let entry = |key: &Key| {
        let expected = backend::find(&write.expected, *key);
        let written = write.records.binary_search_by_key(key, |(key, _)| *key).ok();
        let put = written.map(|at| &write.records[at].1).map(|record| Put {
            bytes: &record.bytes,
            lasts: Some(record.expires - write.now),
            is_listed: None,
        });
        CasEntry { field: field(*key), expected: expected.unwrap_or_default(), put }
    };
    let found = table.swap(primary, &write.keys.iter().map(entry).collect::<Vec<_>>())?;
    if found.is_none() && !write.records.is_empty() {
        table.rely_on_write();
    }
    Ok(found.map(|found| read_result(&write.keys, found)))
}

fn field(key: Key) -> String {
    format!("{RECORD}{key:016x}")
}

fn read_result(keys: &[Key], found: TableRead) -> ReadResult {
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
