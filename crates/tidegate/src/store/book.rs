//! A limiter's way to its ledger, and how it goes on when the store is out of reach.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::{
    Engine, Error, Key, Ledger, MemoryLedger, Notice, Now, Owner, Quote, Snapshot, Span, Time, Venue,
};

use super::backend::{self, Access, Backend, Failure, Rows, Wanted, sorted};
use super::remote::Remote;
use crate::clock::{Clock, uptime};

/// How often an idle process tries a store that was out of reach.
pub(super) const RETRY_EVERY: Span = Span(250_000);
/// A store that is out of reach for less than this has only been slow.
const DEGRADED_AFTER: Span = Span(1_000_000);

#[derive(Debug)]
pub(crate) enum Book {
    Memory(Arc<Mutex<MemoryLedger>>),
    Stored(Box<Stored>),
    Remote(Box<Remote>),
}

#[derive(Debug)]
pub(crate) struct Stored {
    backend: Box<dyn Backend>,
    store_name: String,
    ledger_name: String,
    /// The records as last read or written.
    known: Ledger,
    apart: Option<Apart>,
}

/// The private copy, while the store is out of reach.
#[derive(Debug)]
pub(super) struct Apart {
    pub(super) copy: Ledger,
    notice: Notice,
    /// Whether any step has run on it. A gateway's idle venues have nothing to say or to write back.
    pub(super) is_used: bool,
    /// An uptime.
    degraded_from: Span,
}

impl Apart {
    pub(super) fn begin(mut copy: Ledger, owner: Owner, store_name: &str, cause: &str) -> Apart {
        copy.go_apart(owner);
        let notice = Notice::store_unreachable(store_name, cause);
        Apart { copy, notice, is_used: false, degraded_from: uptime() + DEGRADED_AFTER }
    }

    pub(super) fn step<T>(&mut self, engine: &mut Engine<T>, now: Now) -> Time {
        if !std::mem::replace(&mut self.is_used, true) {
            tracing::warn!("{}", self.notice.text);
        }
        engine.step(&mut self.copy, now).unwrap_or(Time::NEVER)
    }

    pub(super) fn end(apart: &mut Option<Apart>) {
        if apart.take().is_some_and(|apart| apart.is_used) {
            tracing::info!("the store is back, and what was spent meanwhile has been written to it");
        }
    }
}

/// Whether the caller can wait any longer for a locked store.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    /// It can, but not if the store was out of reach already.
    Left,
    /// It can even then, since this may be its last chance to write.
    Ample,
    Spent,
}

/// Another process has the store. Nothing has happened; try again.
pub(crate) struct Locked;

impl Book {
    pub(super) fn outside(
        access: Access,
        store_name: &str,
        ledger_name: &str,
        (rows, known): (Rows, Ledger),
    ) -> Result<Book, Error> {
        Ok(match access {
            Access::Local(backend) => {
                let (store_name, ledger_name) = (store_name.to_owned(), ledger_name.to_owned());
                Book::Stored(Box::new(Stored { backend, store_name, ledger_name, known, apart: None }))
            }
            Access::Remote { courier, timeout } => {
                Book::Remote(Box::new(Remote::new(courier, timeout, store_name, (rows, known))?))
            }
        })
    }

    pub(crate) fn memory(&self) -> Option<Arc<Mutex<MemoryLedger>>> {
        if let Book::Memory(ledger) = self { Some(Arc::clone(ledger)) } else { None }
    }

    /// Steps the engine, so that its decisions can be committed. Returns when to step again.
    /// A remote book is stepped through its own methods, which do not wait.
    pub(crate) fn step<T>(
        &mut self,
        engine: &mut Engine<T>,
        clock: &Clock,
        patience: Patience,
    ) -> Result<Option<Time>, Locked> {
        match self {
            Book::Stored(stored) if engine.has_work() || stored.apart.is_some() => {
                stored.step(engine, clock, patience)
            }
            Book::Memory(ledger) if engine.has_work() => {
                Ok(engine.step(ledger.lock().settled(), clock.now()))
            }
            _ => Ok(None),
        }
    }

    /// Shows `look` the records that concern a call. Nothing is written.
    pub(crate) fn look<R>(&mut self, quote: &Quote, look: impl FnOnce(&mut Ledger) -> R) -> R {
        match self {
            Book::Memory(ledger) => look(ledger.lock().settled()),
            Book::Stored(stored) => look(stored.refresh(sorted(quote.keys()))),
            Book::Remote(remote) => look(remote.ledger(&sorted(quote.keys()))),
        }
    }

    fn apart(&mut self) -> Option<&mut Apart> {
        match self {
            Book::Memory(_) => None,
            Book::Stored(stored) => stored.apart.as_mut(),
            Book::Remote(remote) => remote.apart(),
        }
    }

    /// The uptime from which the store counts as lost, if it is out of reach.
    pub(crate) fn degraded_from(&mut self) -> Option<Span> {
        self.apart().map(|apart| apart.degraded_from)
    }

    pub(crate) fn snapshot_apart(&mut self, name: &str, venue: &Venue, now: Time) -> Option<Snapshot> {
        let Apart { copy, notice, .. } = self.apart()?;
        let mut snapshot = copy.snapshot(name, Some(venue), now);
        snapshot.notices.insert(0, notice.clone());
        Some(snapshot)
    }
}

impl Stored {
    fn step<T>(
        &mut self,
        engine: &mut Engine<T>,
        clock: &Clock,
        patience: Patience,
    ) -> Result<Option<Time>, Locked> {
        let cause = match self.step_in_store(engine, clock) {
            Ok(wake_at) => {
                Apart::end(&mut self.apart);
                return Ok(wake_at);
            }
            Err(Failure::Locked) if patience == Patience::Left && self.apart.is_none() => return Err(Locked),
            Err(Failure::Locked) if patience == Patience::Ample => return Err(Locked),
            Err(Failure::Locked) => "another process keeps it locked".to_owned(),
            Err(Failure::Broken(error)) => error.to_string(),
        };
        // A store that cannot be written can often still be read.
        self.refresh(sorted(engine.keys()));
        let begin = || Apart::begin(self.known.clone(), engine.owner(), &self.store_name, &cause);
        let now = clock.now();
        Ok(Some(self.apart.get_or_insert_with(begin).step(engine, now).min(now.time + RETRY_EVERY)))
    }

    fn step_in_store<T>(&mut self, engine: &mut Engine<T>, clock: &Clock) -> Result<Option<Time>, Failure> {
        let copy = self.apart.as_ref().map(|apart| &apart.copy);
        let keys = sorted(engine.keys().chain(copy.into_iter().flat_map(Ledger::keys_changed_apart)));
        let (known, mut wake_at, mut before) = (&mut self.known, None, None::<Rows>);
        let written = self.backend.update(&self.ledger_name, Wanted::Only(&keys), &mut |rows| {
            engine.undo();
            backend::load(known, &keys, &rows)?;
            let now = clock.now();
            copy.into_iter().for_each(|copy| known.absorb(copy, now.time));
            wake_at = engine.step(known, now);
            Ok((backend::changed(known, &keys, before.insert(rows), now.time), now.time))
        });
        if let (Err(_), Some(rows)) = (&written, &before) {
            engine.undo();
            backend::load(known, &keys, rows)?;
        }
        written.map(|()| wake_at)
    }

    /// The ledger in use, with these records read again where that is possible and loses nothing.
    fn refresh(&mut self, mut keys: Vec<Key>) -> &mut Ledger {
        let ledger = self.apart.as_mut().map_or(&mut self.known, |apart| &mut apart.copy);
        keys.retain(|key| !ledger.has_changed_apart(*key));
        if let Ok(rows) = self.backend.read(&self.ledger_name, Wanted::Only(&keys)) {
            // A damaged record keeps its last known value, and must not hide the others.
            keys.chunks(1).for_each(|key| drop(backend::load(ledger, key, &rows)));
        }
        ledger
    }
}
