//! The journal on Redis.
//!
//! A journal that has forgotten an order would let it be placed again. So a process that finds a loss writes that
//! down, and from then on every process refuses the journal, until a person has accepted the loss.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use tidegate_core::{Error, Span, UnixTime};

use super::connection::PrimaryConnection;
use super::server::Server;
use super::table::{AlsoRead, CasEntry, Put, Table, TableRead, Watermark};
use crate::journal::backend::{JournalBackend, JournalChange, JournalRead, Outlives, Write};

const TABLE: &str = "journal";
const RECORD: &str = "/";
const LOST: &str = "lost";
const MOST_IDLE_CONNECTIONS: usize = 8;

#[derive(Debug)]
pub(super) struct RedisJournal {
    server: Arc<Server>,
    /// Each caller has a connection of its own, so that none waits out another's round trips.
    idle: Mutex<Vec<JournalConnection>>,
    watermark: Mutex<Watermark>,
    has_loss_to_report: AtomicBool,
}

#[derive(Debug)]
struct JournalConnection {
    primary: PrimaryConnection,
    table: Table,
}

impl RedisJournal {
    /// A journal that is lost or out of reach still opens. Each use of it then fails with the cause.
    pub(super) fn open(server: &Arc<Server>) -> Result<Arc<RedisJournal>, Error> {
        let journal = Arc::new(RedisJournal {
            server: Arc::clone(server),
            idle: Mutex::default(),
            watermark: Mutex::default(),
            has_loss_to_report: AtomicBool::new(false),
        });
        journal.check();
        super::spawn_monitor(&journal, RedisJournal::check)?;
        Ok(journal)
    }

    /// Checks for a loss once a second. Only a process that has seen the journal can notice one, and it must leave its
    /// note before a new process trades.
    fn check(&self) {
        let _ = self.with_connection(|connection| {
            self.find(connection, &[], AlsoRead::None)?;
            connection.primary.count_replicas()
        });
    }

    fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut JournalConnection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let fresh = || JournalConnection {
            primary: PrimaryConnection::new(&self.server),
            table: Table::lasting(&self.server, TABLE),
        };
        let mut connection = self.idle.lock().pop().unwrap_or_else(fresh);
        let before = self.watermark.lock().clone();
        connection.table.watermark = before.clone();
        let result = work(&mut connection);
        self.watermark.lock().merge(&before, &connection.table.watermark);
        let mut idle = self.idle.lock();
        if idle.len() < MOST_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        result
    }

    fn find(
        &self,
        connection: &mut JournalConnection,
        keys: &[String],
        others: AlsoRead<'_>,
    ) -> Result<TableRead, Error> {
        let fields: Vec<String> = keys.iter().map(|key| field(key)).chain([LOST.to_owned()]).collect();
        let found = connection.table.read(&mut connection.primary, &fields, others)?;
        self.refuse_if_lost(connection, found)
    }

    /// The last value read is the note of a loss. This takes it off, and writes one if the loss is new.
    fn refuse_if_lost(
        &self,
        connection: &mut JournalConnection,
        mut found: TableRead,
    ) -> Result<TableRead, Error> {
        let is_noted = found.values.pop().is_some_and(|note| !note.is_empty());
        if !(self.has_loss_to_report.fetch_or(found.has_lost, SeqCst) || found.has_lost || is_noted) {
            return Ok(found);
        }
        let error = self.server.problem(
            "its journal has lost entries, in a flush, an eviction, a restart or a failover. Check the latest orders \
             at the exchange, then go on with `tidegate guard accept-loss`",
        );
        if found.has_lost {
            tracing::error!("{error}");
        }
        let put = Some(Put { bytes: b"1", lasts: None, is_listed: None });
        let note = [CasEntry { field: LOST.to_owned(), expected: b"", put }];
        if is_noted || connection.table.swap(&mut connection.primary, &note)?.is_none() {
            self.has_loss_to_report.store(false, SeqCst);
        }
        Err(error)
    }

    fn text(&self, bytes: &[u8]) -> Result<String, Error> {
        let damaged =
            |_| self.server.problem("a record of the journal is damaged, and has been left as it is");
        str::from_utf8(bytes).map(str::to_owned).map_err(damaged)
    }

    fn texts(&self, found: &TableRead) -> Result<JournalRead, Error> {
        let text = |bytes: &Vec<u8>| (!bytes.is_empty()).then(|| self.text(bytes)).transpose();
        Ok((found.values.iter().map(text).collect::<Result<_, _>>()?, found.wall))
    }
}

impl JournalBackend for Arc<RedisJournal> {
    fn update(&self, keys: &[String], outlives: Outlives, change: JournalChange<'_>) -> Result<(), Error> {
        self.with_connection(|connection| {
            let is_durable = outlives == Outlives::PowerCut;
            let mut replicas = (!is_durable).then_some(0);
            let mut found = self.find(connection, keys, AlsoRead::None)?;
            loop {
                let writes = change(self.texts(&found)?)?;
                if writes.is_empty() {
                    return Ok(());
                }
                let needed = replicas.map_or_else(|| connection.primary.replicas_needed(), Ok)?;
                replicas = Some(needed);
                let is_new = connection.table.is_new();
                if let Some(changed) =
                    connection.table.swap(&mut connection.primary, &entries(keys, &found, &writes))?
                {
                    found = self.refuse_if_lost(connection, changed)?;
                    continue;
                }
                if is_new {
                    let store = &self.server.address;
                    tracing::warn!(
                        "{store} had no journal, so one was begun; if it had one before, that is lost"
                    );
                }
                if is_durable {
                    connection.primary.await_replicas(needed)?;
                    connection.table.rely_on_write();
                }
                return Ok(());
            }
        })
    }

    fn read(&self, keys: &[String]) -> Result<JournalRead, Error> {
        self.texts(&self.with_connection(|connection| self.find(connection, keys, AlsoRead::None))?)
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        let found =
            self.with_connection(|connection| self.find(connection, &[], AlsoRead::Listed(&field(prefix))))?;
        let record =
            |(field, bytes): &(String, Vec<u8>)| Ok((field[RECORD.len()..].to_owned(), self.text(bytes)?));
        Ok((found.others.iter().flatten().map(record).collect::<Result<_, Error>>()?, found.wall))
    }

    fn accept_loss(&self) -> Result<bool, Error> {
        self.with_connection(|JournalConnection { primary, table }| {
            let mut found = table.read(primary, &[LOST.to_owned()], AlsoRead::None)?;
            while let Some(note) = found.values.pop().filter(|note| !note.is_empty()) {
                let put = Some(Put { bytes: b"", lasts: Some(Span(0)), is_listed: None });
                match table.swap(primary, &[CasEntry { field: LOST.to_owned(), expected: &note, put }])? {
                    Some(changed) => found = changed,
                    None => return Ok(true),
                }
            }
            Ok(false)
        })
    }
}

fn entries<'a>(keys: &[String], found: &'a TableRead, writes: &'a [Write]) -> Vec<CasEntry<'a>> {
    let entry = |(key, expected): (&String, &'a Vec<u8>)| {
        let put = writes.iter().rfind(|write| write.key == *key).map(|write| Put {
            bytes: write.json.as_bytes(),
            lasts: write.expires.map(|expires| expires - found.wall),
            is_listed: Some(write.is_listed),
        });
        CasEntry { field: field(key), expected, put }
    };
    let no_loss = CasEntry { field: LOST.to_owned(), expected: b"", put: None };
    keys.iter().zip(&found.values).map(entry).chain([no_loss]).collect()
}

fn field(key: &str) -> String {
    format!("{RECORD}{key}")
}
