//! A limiter's way to its ledger, and how it goes on when the store is out of reach.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::scheduler::{Engine, Notice};
use tidegate_core::{Ledger, Now, Owner, Quote, Snapshot, Span, Time, Venue};

use super::backend::sorted;
use super::remote::Remote;
use super::stored::Stored;
use crate::runtime::clock::{Clock, uptime};

/// How often an idle process tries a store that was out of reach.
pub(super) const RETRY_EVERY: Span = Span(250_000);
/// A store that is out of reach for less than this has only been slow.
const DEGRADED_AFTER: Span = Span(1_000_000);

#[derive(Debug)]
pub(crate) enum LedgerHandle {
    Memory(Arc<Mutex<Ledger>>),
    Stored(Box<Stored>),
    Remote(Box<Remote>),
}

/// The private copy, while the store is out of reach.
#[derive(Debug)]
pub(super) struct Degraded {
    pub(super) copy: Ledger,
    notice: Notice,
    /// Whether any step has run on it. A gateway's idle venues have nothing to say or to write back.
    pub(super) is_used: bool,
    /// An uptime.
    degraded_from: Span,
}

impl Degraded {
    pub(super) fn begin(mut copy: Ledger, owner: Owner, store_name: &str, cause: &str) -> Degraded {
        copy.enter_degraded(owner);
        let notice = Notice::store_unreachable(store_name, cause);
        Degraded { copy, notice, is_used: false, degraded_from: uptime() + DEGRADED_AFTER }
    }

    /// For a limiter that has to start without its store.
    pub(super) fn from_start(owner: Owner, store_name: &str, cause: &str) -> Degraded {
        let notice = Notice::store_unopened(store_name, cause);
        Degraded { copy: Ledger::without_store(owner), notice, is_used: false, degraded_from: uptime() }
    }

    pub(super) fn step<T>(&mut self, engine: &mut Engine<T>, now: Now) -> Time {
        if !std::mem::replace(&mut self.is_used, true) {
            tracing::warn!("{}", self.notice.text);
        }
        engine.step(&mut self.copy, now).unwrap_or(Time::NEVER)
    }

    pub(super) fn end(apart: &mut Option<Degraded>) {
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

/// Why a step has not been taken. The caller tries again.
pub(crate) enum NotYet {
    /// Another process has the store.
    Locked,
    /// The limiter has moved to a store whose clock is so far ahead. Its own clock and its engine must follow.
    Shifted(Span),
}

impl LedgerHandle {
    pub(crate) fn memory(&self) -> Option<Arc<Mutex<Ledger>>> {
        if let LedgerHandle::Memory(ledger) = self { Some(Arc::clone(ledger)) } else { None }
    }

    /// Steps the engine, so that its decisions can be committed. Returns when to step again.
    /// A remote book is stepped through its own methods, which do not wait.
    pub(crate) fn step<T>(
        &mut self,
        engine: &mut Engine<T>,
        clock: &Clock,
        patience: Patience,
    ) -> Result<Option<Time>, NotYet> {
        match self {
            LedgerHandle::Stored(stored) => stored.step(engine, clock, patience),
            LedgerHandle::Memory(ledger) if engine.has_work() => {
                Ok(engine.step(&mut ledger.lock(), clock.now()))
            }
            _ => Ok(None),
        }
    }

    /// Shows `look` the records that concern a call. Nothing is written.
    pub(crate) fn look<R>(&mut self, quote: &Quote, look: impl FnOnce(&mut Ledger) -> R) -> R {
        match self {
            LedgerHandle::Memory(ledger) => look(&mut ledger.lock()),
            LedgerHandle::Stored(stored) => look(stored.refresh(sorted(quote.keys()))),
            LedgerHandle::Remote(remote) => look(remote.ledger(&sorted(quote.keys()))),
        }
    }

    fn apart(&mut self) -> Option<&mut Degraded> {
        match self {
            LedgerHandle::Memory(_) => None,
            LedgerHandle::Stored(stored) => stored.apart(),
            LedgerHandle::Remote(remote) => remote.apart(),
        }
    }

    /// The uptime from which the store counts as lost, if it is out of reach.
    pub(crate) fn degraded_from(&mut self) -> Option<Span> {
        self.apart().map(|apart| apart.degraded_from)
    }

    pub(crate) fn degraded_snapshot(&mut self, name: &str, venue: &Venue, now: Time) -> Option<Snapshot> {
        let Degraded { copy, notice, .. } = self.apart()?;
        let mut snapshot = copy.snapshot(name, Some(venue), now);
        snapshot.notices.insert(0, notice.clone());
        Some(snapshot)
    }
}
