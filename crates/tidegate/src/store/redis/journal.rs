//! The journal on Redis.
//!
//! A journal that has forgotten an order would let it be placed again. So a process that finds a loss writes that
//! down, and from then on every process refuses the journal, until a person has accepted the loss.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use tidegate_core::{Error, Span, UnixTime};

use super::link::Link;
use super::server::Server;
use super::table::{Entry, Evidence, Found, Others, Put, Table};
use crate::journal::backend::{self, Backend, Change, Outlives, Write};

const TABLE: &str = "journal";
const RECORD: &str = "/";
const LOST: &str = "lost";
const MOST_IDLE_SESSIONS: usize = 8;

#[derive(Debug)]
pub(super) struct Journal {
    server: Arc<Server>,
    /// Each caller has a connection of its own, so that none waits out another's round trips.
    idle: Mutex<Vec<Session>>,
    evidence: Mutex<Evidence>,
    has_loss_to_report: AtomicBool,
}

#[derive(Debug)]
struct Session {
    link: Link,
    table: Table,
}

impl Journal {
    /// A journal that is lost, or out of reach, still opens: each use says so.
    pub(super) fn open(server: &Arc<Server>) -> Result<Arc<Journal>, Error> {
        let journal = Arc::new(Journal {
            server: Arc::clone(server),
            idle: Mutex::default(),
            evidence: Mutex::default(),
            has_loss_to_report: AtomicBool::new(false),
        });
        journal.look();
        super::keep_looking(server, &journal, Journal::look)?;
        Ok(journal)
    }

    /// Only a process that has seen the journal can miss it, and a newcomer should be told before it trades.
    fn look(&self) {
        let _ = self.in_session(|session| {
            self.find(session, &[], Others::None)?;
            session.link.count_replicas()
        });
    }

    fn in_session<T>(&self, work: impl FnOnce(&mut Session) -> Result<T, Error>) -> Result<T, Error> {
        let fresh = || Session { link: Link::new(&self.server), table: Table::lasting(&self.server, TABLE) };
        let mut session = self.idle.lock().pop().unwrap_or_else(fresh);
        let before = self.evidence.lock().clone();
        session.table.evidence = before.clone();
        let result = work(&mut session);
        self.evidence.lock().learn(&before, &session.table.evidence);
        let mut idle = self.idle.lock();
        if idle.len() < MOST_IDLE_SESSIONS {
            idle.push(session);
        }
        result
    }

    fn find(&self, session: &mut Session, keys: &[String], others: Others<'_>) -> Result<Found, Error> {
        let fields: Vec<String> = keys.iter().map(|key| field(key)).chain([LOST.to_owned()]).collect();
        let found = session.table.read(&mut session.link, &fields, others)?;
        self.trusted(session, found)
    }

    /// The last value found is the note of a loss.
    fn trusted(&self, session: &mut Session, mut found: Found) -> Result<Found, Error> {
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
        let note = [Entry { field: LOST.to_owned(), expected: b"", put }];
        if is_noted || session.table.swap(&mut session.link, &note)?.is_none() {
            self.has_loss_to_report.store(false, SeqCst);
        }
        Err(error)
    }

    fn text(&self, bytes: &[u8]) -> Result<String, Error> {
        let damaged =
            |_| self.server.problem("a record of the journal is damaged, and has been left as it is");
        str::from_utf8(bytes).map(str::to_owned).map_err(damaged)
    }

    fn texts(&self, found: &Found) -> Result<backend::Found, Error> {
        let text = |bytes: &Vec<u8>| (!bytes.is_empty()).then(|| self.text(bytes)).transpose();
        Ok((found.values.iter().map(text).collect::<Result<_, _>>()?, found.wall))
    }
}

impl Backend for Arc<Journal> {
    fn update(&self, keys: &[String], outlives: Outlives, change: Change<'_>) -> Result<(), Error> {
        self.in_session(|session| {
            let is_durable = outlives == Outlives::PowerCut;
            let mut replicas = (!is_durable).then_some(0);
            let mut found = self.find(session, keys, Others::None)?;
            loop {
                let writes = change(self.texts(&found)?)?;
                if writes.is_empty() {
                    return Ok(());
                }
                let needed = replicas.map_or_else(|| session.link.replicas_needed(), Ok)?;
                replicas = Some(needed);
                let is_new = session.table.is_new();
                if let Some(changed) =
                    session.table.swap(&mut session.link, &entries(keys, &found, &writes))?
                {
                    found = self.trusted(session, changed)?;
                    continue;
                }
                if is_new {
                    let store = &self.server.address;
                    tracing::warn!(
                        "{store} had no journal, so one was begun; if it had one before, that is lost"
                    );
                }
                if is_durable {
                    session.link.await_replicas(needed)?;
                    session.table.rely_on_write();
                }
                return Ok(());
            }
        })
    }

    fn read(&self, keys: &[String]) -> Result<backend::Found, Error> {
        self.texts(&self.in_session(|session| self.find(session, keys, Others::None))?)
    }

    fn listed(&self, prefix: &str) -> Result<(Vec<(String, String)>, UnixTime), Error> {
        let found = self.in_session(|session| self.find(session, &[], Others::Listed(&field(prefix))))?;
        let record =
            |(field, bytes): &(String, Vec<u8>)| Ok((field[RECORD.len()..].to_owned(), self.text(bytes)?));
        Ok((found.others.iter().flatten().map(record).collect::<Result<_, Error>>()?, found.wall))
    }

    fn accept_loss(&self) -> Result<bool, Error> {
        self.in_session(|Session { link, table }| {
            let mut found = table.read(link, &[LOST.to_owned()], Others::None)?;
            while let Some(note) = found.values.pop().filter(|note| !note.is_empty()) {
                let put = Some(Put { bytes: b"", lasts: Some(Span(0)), is_listed: None });
                match table.swap(link, &[Entry { field: LOST.to_owned(), expected: &note, put }])? {
                    Some(changed) => found = changed,
                    None => return Ok(true),
                }
            }
            Ok(false)
        })
    }
}

fn entries<'a>(keys: &[String], found: &'a Found, writes: &'a [Write]) -> Vec<Entry<'a>> {
    let entry = |(key, expected): (&String, &'a Vec<u8>)| {
        let put = writes.iter().rfind(|write| write.key == *key).map(|write| Put {
            bytes: write.json.as_bytes(),
            lasts: write.expires.map(|expires| expires - found.wall),
            is_listed: Some(write.is_listed),
        });
        Entry { field: field(key), expected, put }
    };
    let no_loss = Entry { field: LOST.to_owned(), expected: b"", put: None };
    keys.iter().zip(&found.values).map(entry).chain([no_loss]).collect()
}

fn field(key: &str) -> String {
    format!("{RECORD}{key}")
}
