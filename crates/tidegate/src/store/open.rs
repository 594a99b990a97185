//! Opens a store from its URL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "sqlite")]
use parking_lot::Mutex;
use tidegate_core::scheduler::Notice;
use tidegate_core::{Error, ErrorKind};

use super::backend::Purpose;
use super::json::journal::JsonJournal;
use super::memory::history::MemoryHistory;
#[cfg(feature = "sqlite")]
use super::sqlite::history::SqliteHistory;
use super::{Budgets, JSON, Store, StoreState, warn_loudly};
use crate::Config;
use crate::history::backend::HistoryBackend;
use crate::history::{Connect, History, Medium};
use crate::journal::JournalSource;
use crate::runtime::system_clock;
use crate::runtime::uptime::Origin;

impl Store {
    /// A store that lives and dies with this process.
    pub fn memory() -> Store {
        Store::with_budgets_in_memory(["memory"; 2].map(str::to_owned), JournalSource::memory())
    }

    /// Opens a store by its URL.
    ///
    /// | URL | Shared by |
    /// |---|---|
    /// | `memory` | This process |
    /// | `json:FILE` | One process at a time. It holds only a journal |
    /// | `sqlite:FOLDER` | This machine. The folder is made if need be, and must be on a local disk |
    /// | `redis://USER:PASSWORD@HOST:PORT/DATABASE` | Several hosts, on Redis or Valkey. `rediss://` is with TLS |
    /// | `redis://HOST,HOST` | The same, on a cluster with these among its nodes |
    /// | `redis://HOST,HOST?sentinel=NAME` | The same, on the primary that these sentinels name |
    ///
    /// The other options of a Redis URL are `prefix`, `sentinel_user`, `sentinel_password`, `ca_file`, `cert_file`,
    /// `key_file`, `replicas` and `timeout_ms`. With TLS, opening it makes `ring` the
    /// process's default `rustls` provider, unless there is one already.
    ///
    /// This waits half a second at most. A store that cannot be used is no error, since a bot must be able to start
    /// and close its positions: there is a warning, and limiters count on their own until the store works. Damaged
    /// budgets are set aside and replaced. [`check`](Store::check) tells whether the store works now.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] for a wrong URL. No error or warning holds a password.
    pub fn open(url: &str) -> Result<Store, Error> {
        Store::locate(url).map(Store::started)
    }

    /// Opens the store that the `tidegate` program uses here: the one that `TIDEGATE_STORE` or `tidegate.toml`
    /// names, or else SQLite in the user's state folder.
    ///
    /// # Errors
    /// As for [`open`](Store::open).
    pub fn shared() -> Result<Store, Error> {
        Config::discover()?.open_store()
    }

    /// Finds out whether the store can be used now. It may wait for a few seconds, and repairs nothing.
    ///
    /// # Errors
    /// [`ErrorKind::Store`] if the store cannot be reached, is damaged or is from a newer version.
    pub fn check(&self) -> Result<(), Error> {
        self.contact(Purpose::Inspecting)
    }

    /// The store at a URL, which is not contacted yet.
    #[doc(hidden)]
    pub fn locate(url: &str) -> Result<Store, Error> {
        Store::locate_from(url, Path::new(""))
    }

    /// Makes a bot's first contact with the store, and warns if that fails.
    #[doc(hidden)]
    #[must_use]
    pub fn started(self) -> Store {
        if let Err(error) = self.contact(Purpose::Trading) {
            warn_loudly(Notice::store_unopened(&self.0.name, &error.to_string()).text);
        }
        self
    }

    fn contact(&self, purpose: Purpose) -> Result<(), Error> {
        match &self.0.budgets {
            Budgets::Memory(_) => Ok(()),
            Budgets::External(backend) => backend.lock().open(purpose),
        }
    }

    pub(crate) fn in_state_folder() -> Result<Store, Error> {
        Store::sqlite(default_folder())
    }

    /// [`locate`](Store::locate), with a relative path starting from `base`.
    pub(crate) fn locate_from(url: &str, base: &Path) -> Result<Store, Error> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or((url.trim(), ""));
        let locate = |path: &str| {
            let below_home =
                path.strip_prefix('~').and_then(|rest| rest.strip_prefix(std::path::is_separator));
            match below_home.zip(dirs::home_dir()) {
                Some((below, home)) => home.join(below),
                None => base.join(crate::os::path_in_url(path)),
            }
        };
        let wrong = |message| Error::new(ErrorKind::Config, message);
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
            ("memory", "") => Ok(Store::memory()),
            ("sqlite", folder) if !folder.is_empty() => Store::sqlite(locate(folder)),
            ("json", file) if !file.is_empty() => Store::json(&locate(file)),
            #[cfg(feature = "redis")]
            ("redis" | "rediss", _) => super::redis::locate(url.trim(), base),
            #[cfg(not(feature = "redis"))]
            ("redis" | "rediss", _) => {
                Err(wrong("this build has no Redis; turn on tidegate's `redis` feature"))
            }
            // The URL is not quoted back: it may hold a password.
            _ => Err(wrong("a store is `memory`, `sqlite:FOLDER`, `redis://HOST` or `json:FILE`")),
        }
    }

    /// A JSON store has no budgets, so [`ledger_handle`](Store::ledger_handle) refuses it.
    fn json(file: &Path) -> Result<Store, Error> {
        let (names, file) = on_disk(JSON, file)?;
        let journal = JournalSource::new(move || JsonJournal::open(&file));
        Ok(Store::with_budgets_in_memory(names, journal))
    }

    fn with_budgets_in_memory(names: [String; 2], journal: JournalSource) -> Store {
        let history = MemoryHistory::default();
        let budgets = Budgets::Memory(Arc::clone(&history.ledgers));
        Store::new(
            names,
            Origin::default(),
            budgets,
            journal,
            (Medium::Memory, Box::new(move || Box::new(history.clone()))),
        )
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(folder: PathBuf) -> Result<Store, Error> {
        let ((names, folder), origin) = (on_disk("sqlite:", &folder)?, Origin::default());
        let budgets = super::sqlite::budgets::SqliteBudgets::new(&folder, origin.clone());
        let (place, shared_origin) = (folder.clone(), origin.clone());
        let history: Connect =
            Box::new(move || Box::new(SqliteHistory::of_store(&place, shared_origin.clone())));
        let file = folder.join(super::sqlite::journal::FILE_NAME);
        let journal =
            JournalSource::new(move || super::sqlite::journal::SqliteJournal::open(&folder)).in_file(file);
        Ok(Store::new(
            names,
            origin,
            Budgets::External(Mutex::new(Box::new(budgets))),
            journal,
            (Medium::Disk, history),
        ))
    }

    #[cfg(not(feature = "sqlite"))]
    fn sqlite(_: PathBuf) -> Result<Store, Error> {
        Err(Error::new(ErrorKind::Config, "this build has no SQLite; turn on tidegate's `sqlite` feature"))
    }

    pub(super) fn new(
        names: [String; 2],
        origin: Origin,
        budgets: Budgets,
        journal: JournalSource,
        (medium, connect): (Medium, Connect),
    ) -> Store {
        let (journal, clock) = (Arc::new(journal), system_clock(origin.clone()));
        let history = History::new(names.clone(), connect, medium, &journal, clock);
        let [name, url] = names;
        let (last_refusal, steady, limiters) = (Arc::new(i64::MIN.into()), Origin::default(), 0.into());
        Store(Arc::new(StoreState {
            name,
            url,
            origin,
            steady,
            budgets,
            limiters,
            last_refusal,
            journal,
            history,
        }))
    }
}

/// The folder of the store that nobody has named.
pub(super) fn default_folder() -> PathBuf {
    // A user with no home gets the root as one, as in Docker. Opening the store then says what is wrong.
    let state = dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_else(|| "/.local/state".into());
    state.join("tidegate")
}

/// Where a process keeps the event log while the store at `url` is failing, best first. The user's processes on this
/// machine share a file, so that they send one alert between them. The last is in memory, and cannot fail.
#[cfg_attr(not(feature = "sqlite"), expect(unused_variables, reason = "it only names the file"))]
pub(crate) fn fallback_histories(url: &str) -> impl Iterator<Item = Box<dyn HistoryBackend>> {
    #[cfg(feature = "sqlite")]
    let in_file = dirs::cache_dir().map(|cache| {
        let name = format!("events-{:016x}.db", xxhash_rust::xxh3::xxh3_64(url.as_bytes()));
        Box::new(SqliteHistory::at(cache.join("tidegate").join(name))) as Box<dyn HistoryBackend>
    });
    #[cfg(not(feature = "sqlite"))]
    let in_file = None;
    in_file.into_iter().chain([Box::new(MemoryHistory::default()) as Box<dyn HistoryBackend>])
}

/// The store's name as it was given and its URL, and its absolute path. The last two work from any folder.
fn on_disk(scheme: &str, path: &Path) -> Result<([String; 2], PathBuf), Error> {
    let lost = |error| Error::new(ErrorKind::Store, format!("cannot find {}: {error}", path.display()));
    let absolute = std::path::absolute(path).map_err(lost)?;
    Ok(([path, &absolute].map(|path| format!("{scheme}{}", path.display())), absolute))
}
