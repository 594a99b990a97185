//! From a URL to a store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tidegate_core::{Anchor, Error, ErrorKind, Time};

use super::{Inner, JSON, Kind, Store};
use crate::Config;
use crate::clock::{Origin, readings};
use crate::journal::Source;

impl Store {
    /// A store that lives and dies with this process.
    pub fn memory() -> Store {
        let origin = Origin::at(Anchor::choose(None, Time(0), &readings()).origin);
        Store::new(["memory"; 2].map(str::to_owned), origin, Kind::Memory(Mutex::default()), Source::memory())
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
    /// `key_file`, `replicas` and `timeout_ms`. Opening one blocks while it connects. With TLS, it makes `ring` the
    /// process's default `rustls` provider, unless there is one already.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] for a wrong URL. [`ErrorKind::Store`] if the store cannot be opened, is damaged
    /// or is from a newer version; it is then left as it is. No error holds a password.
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
            ("redis" | "rediss", _) => Store::redis(url.trim(), base),
            // The URL is not quoted back: it may hold a password.
            _ => Err(Error::new(
                ErrorKind::Config,
                "a store is `memory`, `sqlite:FOLDER`, `redis://HOST` or `json:FILE`",
            )),
        }
    }

    /// It has no budgets, and [`book`](Store::book) says so.
    fn json(file: &Path) -> Result<Store, Error> {
        Ok(Store::new(
            on_disk(JSON, file),
            Origin::default(),
            Kind::Memory(Mutex::default()),
            Source::json(file)?,
        ))
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(folder: PathBuf) -> Result<Store, Error> {
        let (backend, origin) = super::sqlite::Sqlite::open(&folder)?;
        let kind = Kind::Outside(Mutex::new(Box::new(backend)));
        Ok(Store::new(on_disk("sqlite:", &folder), Origin::at(origin), kind, Source::sqlite(&folder)?))
    }

    #[cfg(not(feature = "sqlite"))]
    fn sqlite(_: PathBuf) -> Result<Store, Error> {
        Err(Error::new(ErrorKind::Config, "this build has no SQLite; turn on tidegate's `sqlite` feature"))
    }

    #[cfg(feature = "redis")]
    fn redis(url: &str, base: &Path) -> Result<Store, Error> {
        let (redis, backend) = super::redis::Redis::open(url, base)?;
        let kind = Kind::Outside(Mutex::new(Box::new(backend)));
        Ok(Store::new([redis.name(), redis.url()], redis.origin(), kind, redis.journal()))
    }

    #[cfg(not(feature = "redis"))]
    fn redis(_: &str, _: &Path) -> Result<Store, Error> {
        Err(Error::new(ErrorKind::Config, "this build has no Redis; turn on tidegate's `redis` feature"))
    }

    fn new([name, url]: [String; 2], origin: Origin, kind: Kind, journal: Source) -> Store {
        let last_refusal = Arc::new(i64::MIN.into());
        Store(Arc::new(Inner { name, url, origin, kind, limiters: 0.into(), last_refusal, journal }))
    }
}

/// The name as it was given, and the URL that works from any folder.
fn on_disk(scheme: &str, path: &Path) -> [String; 2] {
    let absolute = std::path::absolute(path);
    [path, absolute.as_deref().unwrap_or(path)].map(|path| format!("{scheme}{}", path.display()))
}
