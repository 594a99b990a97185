//! The transport to a ledger in a file on this machine. A step runs under the store's lock, and completes at once.

use std::ops::DerefMut;

use tidegate_core::{Key, Ledger, Span, Time};

use super::fallback::Fallback;
use super::transport::{PollContext, RETRY_EVERY, Status, Transaction, Transport};
use crate::runtime::clock::AT_ONCE;
use crate::store::backend::{self, FileCheck, LocalConnection, Rows, WriteFailure};
use crate::store::warn_loudly;

#[derive(Debug)]
pub(super) struct LocalTransport {
    connection: Box<dyn LocalConnection>,
    /// Why the store could not be opened for the next write.
    failure: Option<WriteFailure>,
    /// The records as last read or written.
    known: Ledger,
    /// When to check again whether the file is still in its place, or has come back.
    check_at: Time,
}

impl LocalTransport {
    pub(super) fn new(connection: Box<dyn LocalConnection>, known: Ledger) -> LocalTransport {
        LocalTransport { connection, failure: None, known, check_at: AT_ONCE }
    }

    fn connect(&mut self, fallback: &mut Fallback, now: Time) -> Result<(), WriteFailure> {
        let check = if self.check_at <= now { FileCheck::Fresh } else { FileCheck::Cached };
        if check == FileCheck::Fresh {
            self.check_at = now + RETRY_EVERY.into();
        }
        let Some(salvaged) = self.connection.connect(check)? else { return Ok(()) };
        let mut lost = fallback.lost.take().unwrap_or_else(|| self.known.clone());
        for (key, bytes) in &salvaged {
            let _ = lost.load(*key, Some(bytes));
        }
        if lost.matters(now) {
            fallback.lost = Some(lost);
            warn_loudly(format_args!(
                "{} has been removed or replaced; this process is taking the use and bans that it knew to the new one",
                fallback.store_name
            ));
        }
        Ok(())
    }

    fn update(&mut self, transaction: &mut Transaction<'_>) -> Result<(), WriteFailure> {
        self.failure.take().map_or(Ok(()), Err)?;
        let (keys, known) = (transaction.begin(), &mut self.known);
        let (mut before, mut is_damaged) = (None::<Rows>, false);
        let written = self.connection.update(&keys, &mut |rows| {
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

impl Transport for LocalTransport {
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

    fn maintain(&mut self, fallback: &mut Fallback, context: &PollContext<'_>) -> Option<Span> {
        let now = context.clock.time();
        self.failure = self.connect(fallback, now).err();
        let gap = Some(context.clock.gap_to(self.connection.origin())).filter(|gap| *gap != Span(0))?;
        self.known.shift(gap, now);
        self.check_at = self.check_at + gap;
        Some(gap)
    }

    fn refresh(&mut self, mut keys: Vec<Key>, private_copy: Option<&mut Ledger>) {
        let ledger = private_copy.unwrap_or(&mut self.known);
        keys.retain(|key| !ledger.has_degraded_changes(*key));
        let Ok(rows) = self.connection.read(&keys) else { return };
        // A record from a newer version fails to load, and must not hide the others.
        for key in keys {
            let _ = backend::load(ledger, &[key], &rows);
        }
    }

    /// A bot that is sitting out a ban makes no call, and may be the only one that can pass the ban on to a new file.
    fn wake_at(&self, fallback: &Fallback, now: Time) -> Time {
        if fallback.needs_write() || self.known.matters(now) { self.check_at } else { Time::NEVER }
    }
}
