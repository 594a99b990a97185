//! One limiter's transport to its ledger in SQLite. A step runs under the file's write lock, and completes at once.

use std::ops::DerefMut;

use rusqlite::Connection;
use tidegate_core::{Key, Ledger, Span, Time};

use super::budgets::{SqliteBudgets, select};
use super::disposable::FileError;
use crate::runtime::clock::AT_ONCE;
use crate::store::backend::{self, Purpose, Rows, Wanted, WriteFailure};
use crate::store::ledger::{Fallback, Location, PollContext, RETRY_EVERY, Status, Transaction, Transport};
use crate::store::warn_loudly;

#[derive(Debug)]
pub(super) struct SqliteTransport {
    store: SqliteBudgets,
    ledger: String,
    /// Why the file could not be opened, the last time that was tried.
    failure: Option<FileError>,
    /// What could be read from a file before it was given up.
    salvaged: Option<Rows>,
    /// The records as last read or written.
    known: Ledger,
    /// When to check again whether the file is still in its place, or has come back.
    check_at: Time,
}

impl SqliteTransport {
    pub(super) fn new(store: SqliteBudgets, ledger: &str, known: Ledger) -> SqliteTransport {
        SqliteTransport {
            store,
            ledger: ledger.to_owned(),
            failure: None,
            salvaged: None,
            known,
            check_at: AT_ONCE,
        }
    }

    /// Only this opens a file, so the limiter always knows which store its records are from.
    fn connect(&mut self, fallback: &mut Fallback, now: Time) {
        // A lock passes quickly. Any other failure is tried again only when a check is due.
        let can_wait =
            self.failure.as_ref().map_or_else(|| self.store.is_open(), |error| *error != FileError::Locked);
        if self.check_at <= now {
            self.check_at = now + RETRY_EVERY.into();
        } else if can_wait {
            return;
        }
        let before = self.store.identity;
        let salvage = |old: &Connection| self.salvaged = select(old, &self.ledger, Wanted::All).ok();
        self.failure = self.store.connect(Purpose::Trading, salvage).err();
        if self.failure.is_some() {
            return;
        }
        let salvaged = self.salvaged.take().unwrap_or_default();
        if before.is_none() || before == self.store.identity {
            return;
        }
        let mut lost = fallback.lost.take().unwrap_or_else(|| self.known.clone());
        for (key, bytes) in &salvaged {
            let _ = lost.load(*key, Some(bytes));
        }
        if lost.has_live_state(now) {
            fallback.lost = Some(lost);
            warn_loudly(format_args!(
                "{} has been removed or replaced; this process is taking the use and bans that it knew to the new one",
                fallback.store_name
            ));
        }
    }

    fn update(&mut self, transaction: &mut Transaction<'_>) -> Result<(), WriteFailure> {
        if let Some(error) = &self.failure {
            return Err(self.store.failure(error));
        }
        let (keys, known) = (transaction.begin(), &mut self.known);
        let (mut before, mut is_damaged) = (None::<Rows>, false);
        let written = self.store.write(&self.ledger, Wanted::Only(&keys), &mut |rows| {
            is_damaged = backend::load(known, &keys, &rows)?;
            let now = transaction.apply(known);
            Ok((backend::changed(known, &keys, before.insert(rows), now), now))
        });
        if let (Err(_), Some(rows)) = (&written, &before) {
            backend::load(known, &keys, rows)?;
        } else if is_damaged {
            transaction.fallback.on_damaged_record();
        }
        written
    }
}

impl Transport for SqliteTransport {
    fn location(&self) -> Location {
        Location::Disk
    }

    fn write(&mut self, transaction: &mut Transaction<'_>) -> Status {
        match self.update(transaction) {
            Ok(()) => Status::Done,
            Err(WriteFailure::Locked) => Status::Locked,
            Err(WriteFailure::Broken(error)) => Status::Failed(error.to_string()),
        }
    }

    fn last_seen(&mut self, _: &[Key]) -> Box<dyn DerefMut<Target = Ledger> + '_> {
        Box::new(&mut self.known)
    }

    fn is_ready(&self, now: Time) -> bool {
        self.failure.is_none() && now < self.check_at && self.store.is_open()
    }

    fn maintain(&mut self, fallback: &mut Fallback, context: &PollContext<'_>) -> Option<Span> {
        let now = context.clock.time();
        self.connect(fallback, now);
        let gap = Some(context.clock.gap_to(self.store.origin.get())).filter(|gap| *gap != Span(0))?;
        self.known.shift(gap, now);
        self.check_at = self.check_at + gap;
        Some(gap)
    }

    fn refresh(&mut self, mut keys: Vec<Key>, private_copy: Option<&mut Ledger>) {
        let ledger = private_copy.unwrap_or(&mut self.known);
        keys.retain(|key| !ledger.has_degraded_changes(*key));
        let read =
            self.store.query_briefly(|connection| select(connection, &self.ledger, Wanted::Only(&keys)));
        let Ok(rows) = read.map_err(|error| self.store.failure(&error)) else { return };
        // A record from a newer version fails to load, and must not hide the others.
        for key in keys {
            let _ = backend::load(ledger, &[key], &rows);
        }
    }

    /// A bot that is sitting out a ban makes no call, and may be the only one that can pass the ban on to a new file.
    fn wake_at(&self, fallback: &Fallback, now: Time) -> Time {
        if fallback.needs_write() || self.known.has_live_state(now) { self.check_at } else { Time::NEVER }
    }
}
