//! Where budgets and pauses are kept.

#[cfg_attr(not(feature = "sqlite"), expect(dead_code, reason = "no backend is built"))]
mod backend;
pub(crate) mod book;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tidegate_core::{Anchor, Error, ErrorKind, Ledger, Owner, Snapshot, Time, Venue};

use self::backend::{Backend, Failure, Rows, Wanted};
use self::book::Book;
use crate::clock::{Clock, readings};
use crate::{Config, journal};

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
    /// The store's time at this boot.
    origin: Time,
    kind: Kind,
    limiters: AtomicU64,
    journal: journal::Source,
}

enum Kind {
    Memory(Mutex<BTreeMap<String, Arc<Mutex<Ledger>>>>),
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code, reason = "no backend is built"))]
    Outside(Mutex<Box<dyn Backend>>),
}

impl Store {
    /// A store that lives and dies with this process.
    pub fn memory() -> Store {
        let origin = Anchor::choose(None, Time(0), &readings()).origin;
        Store::new("memory".to_owned(), origin, Kind::Memory(Mutex::default()), journal::Source::memory())
    }

    fn new(name: String, origin: Time, kind: Kind, journal: journal::Source) -> Store {
        Store(Arc::new(Inner { name, origin, kind, limiters: AtomicU64::new(0), journal }))
    }

    /// Opens `memory`, or `sqlite:FOLDER`. The folder is made if need be, and must be on a local disk.
    /// `json:FILE` holds only a journal, for one process at a time.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] for any other URL. [`ErrorKind::Store`] if the store cannot be opened, is damaged
    /// or is from a newer version; it is then left as it is.
    pub fn open(url: &str) -> Result<Store, Error> {
        Store::open_from(url, Path::new(""))
    }

    /// Opens the store that the `tidegate` program uses here: the one that `TIDEGATE_STORE` or `tidegate.toml`
    /// names, or else SQLite in the user's state folder.
    ///
    /// # Errors
    /// As for [`open`](Store::open).
    pub fn shared() -> Result<Store, Error> {
        Config::discover()?.open_store()
    }

    pub(crate) fn in_state_folder() -> Result<Store, Error> {
        let homeless = || {
            Error::new(ErrorKind::Store, "this user has no state folder; set TIDEGATE_STORE to sqlite:FOLDER")
        };
        Store::sqlite(dirs::state_dir().or_else(dirs::data_local_dir).ok_or_else(homeless)?.join("tidegate"))
    }

    /// [`open`](Store::open), with a relative path starting from `base`.
    pub(crate) fn open_from(url: &str, base: &Path) -> Result<Store, Error> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or((url.trim(), ""));
        let locate = |path: &str| match path.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((below, home)) => home.join(below),
            None => base.join(path),
        };
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
            ("memory", "") => Ok(Store::memory()),
            ("sqlite", folder) if !folder.is_empty() => Store::sqlite(locate(folder)),
            ("json", file) if !file.is_empty() => Store::json(&locate(file)),
            // The URL is not quoted back: it may hold a password.
            _ => Err(Error::new(ErrorKind::Config, "a store is `memory`, `sqlite:FOLDER` or `json:FILE`")),
        }
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(folder: PathBuf) -> Result<Store, Error> {
        let (backend, origin) = sqlite::Sqlite::open(&folder)?;
        let name = format!("sqlite:{}", folder.display());
        let journal = journal::Source::sqlite(&folder)?;
        Ok(Store::new(name, origin, Kind::Outside(Mutex::new(Box::new(backend))), journal))
    }

    /// It has no budgets, and [`book`](Store::book) says so.
    fn json(file: &Path) -> Result<Store, Error> {
        let name = format!("{JSON}{}", file.display());
        Ok(Store::new(name, Time(0), Kind::Memory(Mutex::default()), journal::Source::json(file)?))
    }

    #[cfg(not(feature = "sqlite"))]
    fn sqlite(_: PathBuf) -> Result<Store, Error> {
        Err(Error::new(ErrorKind::Config, "this build has no SQLite; turn on tidegate's `sqlite` feature"))
    }

    /// Every ledger in the store, for `tidegate status`.
    #[doc(hidden)]
    pub fn snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        self.ledgers()?.iter().map(|name| self.snapshot(name, None, &self.clock())).collect()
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
        Clock::System { origin: self.0.origin }
    }

    /// A number that no other limiter on the store has. In memory it is a count, so that tests are repeatable.
    pub(crate) fn new_owner(&self) -> Owner {
        match self.0.kind {
            Kind::Memory(_) => self.0.limiters.fetch_add(1, Ordering::Relaxed),
            // A forked child has its parent's random state, but not its id.
            Kind::Outside(_) => RandomState::new().hash_one((std::process::id(), SystemTime::now())),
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
                let mut backend = backend.lock().connect_again()?;
                let known = self.ledger_from(&backend.read(name, Wanted::All)?)?;
                Ok(Book::stored(backend, &self.0.name, name, known))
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
                Ok(describe(&mut ledgers.lock().entry(name.to_owned()).or_default().lock()))
            }
            Kind::Outside(backend) => {
                Ok(describe(&mut self.ledger_from(&backend.lock().read(name, Wanted::All)?)?))
            }
        }
    }

    pub(crate) fn resume_at(&self, name: &str, clock: &Clock) -> Result<usize, Error> {
        let backend = match &self.0.kind {
            Kind::Memory(ledgers) => {
                return Ok(ledgers.lock().get(name).map_or(0, |l| l.lock().resume(clock.time())));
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
