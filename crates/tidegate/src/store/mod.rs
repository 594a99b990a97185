//! Where budgets and pauses are kept.

#[cfg_attr(not(all(feature = "redis", feature = "sqlite")), allow(dead_code, reason = "a store is left out"))]
mod backend;
pub(crate) mod book;
mod open;
#[cfg(feature = "redis")]
mod redis;
pub(crate) mod remote;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tidegate_core::{Error, ErrorKind, Ledger, MemoryLedger, Owner, Snapshot, Venue};

use self::backend::{Backend, Failure, Rows, Wanted};
use self::book::Book;
use crate::clock::{Clock, Origin};
use crate::journal;

const JSON: &str = "json:";

/// Where budgets and pauses are kept. Limiters on one store share them. Clones are the same store.
///
/// ```no_run
/// use tidegate::{Limiter, Store};
///
/// // One budget with every other bot and gateway of this user, on this machine.
/// let limiter = Limiter::builder("binance").store(Store::shared()?).build()?;
/// # Ok::<(), tidegate::Error>(())
/// ```
///
/// If a store fails or stays locked, its limiters go on alone: known usage and pauses hold, what is left is
/// divided by the number of processes last seen, and their spending is written back when the store returns.
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    name: String,
    url: String,
    origin: Origin,
    kind: Kind,
    limiters: AtomicU64,
    /// The time at which a venue last refused a call of any of this process's limiters, which may share a ledger.
    last_refusal: Arc<AtomicI64>,
    journal: journal::Source,
}

enum Kind {
    Memory(Mutex<BTreeMap<String, Arc<Mutex<MemoryLedger>>>>),
    #[cfg_attr(not(any(feature = "redis", feature = "sqlite")), expect(dead_code, reason = "none is built"))]
    Outside(Mutex<Box<dyn Backend>>),
}

impl Store {
    /// A URL that opens this store from any folder, for a child process. It may hold a password.
    #[doc(hidden)]
    pub fn secret_url(&self) -> &str {
        &self.0.url
    }

    pub(crate) fn last_refusal(&self) -> Arc<AtomicI64> {
        Arc::clone(&self.0.last_refusal)
    }

    /// Every ledger in the store, for `tidegate status`.
    #[doc(hidden)]
    pub fn snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        self.ledgers()?.iter().map(|name| self.snapshot_of(name)).collect()
    }

    #[doc(hidden)]
    pub fn snapshot_of(&self, ledger: &str) -> Result<Snapshot, Error> {
        self.snapshot(ledger, None, &self.clock())
    }

    #[doc(hidden)]
    pub fn ledgers(&self) -> Result<Vec<String>, Error> {
        match &self.0.kind {
            Kind::Memory(ledgers) => Ok(ledgers.lock().keys().cloned().collect()),
            Kind::Outside(backend) => backend.lock().ledgers(),
        }
    }

    /// Lifts one ledger's pauses, for `tidegate resume`.
    #[doc(hidden)]
    pub fn resume(&self, ledger: &str) -> Result<usize, Error> {
        self.resume_at(ledger, &self.clock())
    }

    pub(crate) fn clock(&self) -> Clock {
        Clock::System(self.0.origin.clone())
    }

    /// A number that no other limiter on the store has. In memory it is a count, so that tests are repeatable.
    pub(crate) fn new_owner(&self) -> Owner {
        match self.0.kind {
            Kind::Memory(_) => self.0.limiters.fetch_add(1, Ordering::Relaxed),
            Kind::Outside(_) => unique_number(),
        }
    }

    pub(crate) fn journal(&self) -> &journal::Source {
        &self.0.journal
    }

    pub(crate) fn book(&self, name: &str) -> Result<Book, Error> {
        match &self.0.kind {
            _ if self.0.name.starts_with(JSON) => Err(Error::new(
                ErrorKind::Config,
                "a JSON file holds only a journal; keep budgets in sqlite:FOLDER",
            )),
            Kind::Memory(ledgers) => {
                Ok(Book::Memory(Arc::clone(ledgers.lock().entry(name.to_owned()).or_default())))
            }
            Kind::Outside(backend) => {
                let (access, rows) = backend.lock().access(name)?;
                let known = self.ledger_from(&rows)?;
                Book::outside(access, &self.0.name, name, (rows, known))
            }
        }
    }

    pub(crate) fn snapshot(
        &self,
        name: &str,
        venue: Option<&Venue>,
        clock: &Clock,
    ) -> Result<Snapshot, Error> {
        let describe = |ledger: &mut Ledger| ledger.snapshot(name, venue, clock.time());
        match &self.0.kind {
            Kind::Memory(ledgers) => {
                Ok(describe(ledgers.lock().entry(name.to_owned()).or_default().lock().settled()))
            }
            Kind::Outside(backend) => {
                Ok(describe(&mut self.ledger_from(&backend.lock().read(name, Wanted::All)?)?))
            }
        }
    }

    pub(crate) fn resume_at(&self, name: &str, clock: &Clock) -> Result<usize, Error> {
        let backend = match &self.0.kind {
            Kind::Memory(ledgers) => {
                return Ok(ledgers.lock().get(name).map_or(0, |l| l.lock().settled().resume(clock.time())));
            }
            Kind::Outside(backend) => backend,
        };
        let mut lifted = 0;
        for _ in 0..1_000 {
            let written = backend.lock().update(name, Wanted::All, &mut |rows| {
                let (mut ledger, now) = (self.ledger_from(&rows)?, clock.time());
                lifted = ledger.resume(now);
                Ok((backend::changed(&ledger, &backend::keys_of(&rows), &rows, now), now))
            });
            match written {
                Ok(()) => return Ok(lifted),
                Err(Failure::Broken(error)) => return Err(error),
                Err(Failure::Locked) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        Err(Error::new(ErrorKind::Store, format!("cannot write to {self}: another process keeps it locked")))
    }

    fn ledger_from(&self, rows: &Rows) -> Result<Ledger, Error> {
        let mut ledger = Ledger::default();
        let refused = |error| {
            Error::new(ErrorKind::Store, format!("cannot use {self}: {error}; it has been left as it is"))
        };
        backend::load(&mut ledger, &backend::keys_of(rows), rows).map_err(refused)?;
        Ok(ledger)
    }
}

/// A forked child has its parent's random state, but not its id.
fn unique_number() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

/// The store's URL, without any password.
impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}
