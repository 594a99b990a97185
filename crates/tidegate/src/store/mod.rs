//! The stores, which keep budgets, pauses, the journal and the history. Each kind has a folder, and `ledger` steps a limiter against
//! any of them.

#[cfg_attr(not(all(feature = "redis", feature = "sqlite")), allow(dead_code, reason = "a store is left out"))]
mod backend;
mod json;
#[cfg_attr(not(all(feature = "redis", feature = "sqlite")), allow(dead_code, reason = "a store is left out"))]
pub(crate) mod ledger;
mod memory;
mod open;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::fmt;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::{Error, ErrorKind, Ledger, Owner, Snapshot, Venue};

use self::backend::{BudgetBackend, Rows, WriteFailure};
use self::ledger::{Fallback, LedgerHandle};
pub(crate) use self::open::fallback_histories;
use crate::ManualClock;
use crate::history::History;
use crate::journal::{Journal, JournalSource};
use crate::runtime::clock::Clock;
use crate::runtime::uptime::Origin;
use crate::runtime::{system_clock, unique_number};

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
/// If a store fails or stays locked, its limiters are degraded: known usage and pauses hold, what is left is
/// divided by the number of processes last seen, and their spending is written back when the store returns.
/// A limiter also starts without a store that cannot be opened, and joins it when it can.
#[derive(Clone)]
pub struct Store(Arc<StoreState>);

struct StoreState {
    name: String,
    url: String,
    /// The origin of the ledgers' clock. It can change when the store is first reached, or is replaced.
    origin: Origin,
    /// The origin of a clock that never changes.
    steady: Origin,
    budgets: Budgets,
    limiters: AtomicU64,
    /// The time at which a venue last refused a call of any of this process's limiters, which may share a ledger.
    last_refusal: Arc<AtomicI64>,
    journal: Arc<JournalSource>,
    history: History,
}

impl Drop for StoreState {
    fn drop(&mut self) {
        self.history.close();
    }
}

enum Budgets {
    Memory(memory::Ledgers),
    #[cfg_attr(not(any(feature = "redis", feature = "sqlite")), expect(dead_code, reason = "none is built"))]
    External(Mutex<Box<dyn BudgetBackend>>),
}

impl Store {
    /// A URL that opens this store from any folder, for a child process. It may hold a password.
    #[doc(hidden)]
    pub fn secret_url(&self) -> &str {
        &self.0.url
    }

    /// Whether this is the memory store, which no other process can see.
    #[doc(hidden)]
    pub fn is_memory(&self) -> bool {
        self.secret_url() == Store::memory().secret_url()
    }

    /// The store's events and usage.
    #[doc(hidden)]
    pub fn history(&self) -> &History {
        &self.0.history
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
        self.snapshot(ledger, None, &system_clock(self.0.origin.clone()))
    }

    #[doc(hidden)]
    pub fn ledgers(&self) -> Result<Vec<String>, Error> {
        match &self.0.budgets {
            Budgets::Memory(ledgers) => Ok(ledgers.lock().keys().cloned().collect()),
            Budgets::External(backend) => backend.lock().ledgers(),
        }
    }

    /// Lifts one ledger's pauses, for `tidegate resume`.
    #[doc(hidden)]
    pub fn resume(&self, ledger: &str) -> Result<usize, Error> {
        self.resume_at(ledger, &system_clock(self.0.origin.clone()))
    }

    /// A clock for measuring how long things take. It never jumps, unless a test gives its own.
    pub(crate) fn clock(&self, manual: Option<ManualClock>) -> Clock {
        manual.map_or_else(|| system_clock(self.0.steady.clone()), |clock| Arc::new(clock))
    }

    /// A clock of its own for one limiter, which keeps it in step with the store that it is on.
    pub(crate) fn ledger_clock(&self) -> Clock {
        system_clock(Origin::at(self.0.origin.get()))
    }

    /// A number that no other limiter on the store has. In memory it is a count, so that tests are repeatable.
    pub(crate) fn new_owner(&self) -> Owner {
        match self.0.budgets {
            Budgets::Memory(_) => self.0.limiters.fetch_add(1, Ordering::Relaxed),
            Budgets::External(_) => unique_number(),
        }
    }

    pub(crate) fn journal(&self) -> &JournalSource {
        &self.0.journal
    }

    pub(crate) fn open_journal(&self) -> Result<Journal, Error> {
        self.0.journal.open(self.clock(None))
    }

    pub(crate) fn ledger_handle(
        &self,
        name: &str,
        owner: Owner,
        clock: &Clock,
    ) -> Result<LedgerHandle, Error> {
        if self.0.name.starts_with(JSON) {
            return Err(Error::new(
                ErrorKind::Config,
                "a JSON file holds only a journal; keep budgets in sqlite:FOLDER",
            ));
        }
        let mut fallback = Fallback::new(&self.0.name, owner);
        let transport = match &self.0.budgets {
            Budgets::Memory(ledgers) => {
                Box::new(Arc::clone(ledgers.lock().entry(name.to_owned()).or_default()))
            }
            Budgets::External(backend) => backend.lock().transport(name, clock, &mut fallback)?,
        };
        Ok(LedgerHandle::new(transport, fallback))
    }

    pub(crate) fn snapshot(
        &self,
        name: &str,
        venue: Option<&Venue>,
        clock: &Clock,
    ) -> Result<Snapshot, Error> {
        let describe = |ledger: &mut Ledger| ledger.snapshot(name, venue, clock.now());
        match &self.0.budgets {
            Budgets::Memory(ledgers) => {
                Ok(describe(&mut ledgers.lock().entry(name.to_owned()).or_default().lock()))
            }
            Budgets::External(backend) => {
                let rows = backend.lock().read(name)?;
                // Only a limiter has a venue, and a damaged record does not stop a limiter.
                let load = if venue.is_some() { usable_ledger } else { whole_ledger };
                Ok(describe(&mut load(&self.0.name, &rows)?))
            }
        }
    }

    pub(crate) fn resume_at(&self, name: &str, clock: &Clock) -> Result<usize, Error> {
        let backend = match &self.0.budgets {
            Budgets::Memory(ledgers) => {
                return Ok(ledgers.lock().get(name).map_or(0, |l| l.lock().resume(clock.time())));
            }
            Budgets::External(backend) => backend,
        };
        let mut lifted = 0;
        for _ in 0..1_000 {
            let written = backend.lock().update(name, &mut |rows| {
                let (mut ledger, now) = (whole_ledger(&self.0.name, &rows)?, clock.time());
                lifted = ledger.resume(now);
                Ok((backend::changed(&ledger, &backend::keys_of(&rows), &rows, now), now))
            });
            match written {
                Ok(()) => return Ok(lifted),
                Err(WriteFailure::Broken(error)) => return Err(error),
                Err(WriteFailure::Locked) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        Err(Error::new(ErrorKind::Store, format!("cannot write to {self}: another process keeps it locked")))
    }
}

/// Loads the records for a limiter, which goes on without those that are damaged.
fn usable_ledger(store_name: &str, rows: &Rows) -> Result<Ledger, Error> {
    let mut ledger = Ledger::default();
    backend::load(&mut ledger, &backend::keys_of(rows), rows)
        .map_err(|error| unusable(store_name, &error))?;
    Ok(ledger)
}

/// Loads the records for a person, who should know if any is damaged.
fn whole_ledger(store_name: &str, rows: &Rows) -> Result<Ledger, Error> {
    let mut ledger = Ledger::default();
    for (key, bytes) in rows {
        ledger.load(*key, Some(bytes)).map_err(|error| unusable(store_name, &error))?;
    }
    Ok(ledger)
}

fn unusable(store_name: &str, cause: &Error) -> Error {
    Error::new(ErrorKind::Store, format!("cannot use {store_name}: {cause}; it has been left as it is"))
}

/// Warns in the log, or on standard error in a program that keeps none.
pub(crate) fn warn_loudly(message: impl fmt::Display) {
    tracing::warn!("{message}");
    if !tracing::dispatcher::has_been_set() {
        let _ = writeln!(std::io::stderr(), "tidegate: warning: {message}");
    }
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
