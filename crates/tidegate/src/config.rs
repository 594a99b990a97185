//! Reads `tidegate.toml` and venue files from disk.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tidegate_core::{Error, ErrorKind};

use crate::{Audit, Store};

const USUAL_FILE: &str = "tidegate.toml";
/// One byte more than a file may have, so that an endless file is refused without being read to its end.
const READ_AT_MOST: u64 = (1 << 20) + 1;

/// The contents of a `tidegate.toml`, or of one venue's file: changes to the built-in venues, and new ones.
///
/// ```
/// use tidegate::{Config, Limiter};
///
/// let config = Config::parse("[venues.binance.pools.weight]\nlimit = 5000")?;
/// let limiter = Limiter::builder("binance").config(&config).build()?;
/// assert_eq!(limiter.snapshot()?.pool("weight").map(|pool| pool.limit), Some(5000.0));
/// # Ok::<(), tidegate::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config(pub(crate) tidegate_core::Config);

impl Config {
    /// Reads and checks a file.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], with the file, line and key at fault and the likely fix.
    pub fn load(path: impl AsRef<Path>) -> Result<Config, Error> {
        let file = path.as_ref().display().to_string();
        let unreadable = |error| Error::new(ErrorKind::Config, format!("cannot read {file}: {error}"));
        tidegate_core::Config::parse(&file, &read(path.as_ref()).map_err(unreadable)?, &read).map(Config)
    }

    /// Reads and checks TOML text. Paths in it start from the working directory.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], with the line and key at fault and the likely fix.
    pub fn parse(text: &str) -> Result<Config, Error> {
        tidegate_core::Config::parse("<config>", text.as_bytes(), &read).map(Config)
    }

    /// Reads the file that the `tidegate` program would: the one that the `TIDEGATE_CONFIG` variable names,
    /// or else `tidegate.toml` in the working directory. With neither, nothing is changed.
    ///
    /// # Errors
    /// As for [`load`](Config::load).
    pub fn discover() -> Result<Config, Error> {
        let usual = || Path::new(USUAL_FILE).exists().then(|| USUAL_FILE.into());
        let file = variable("TIDEGATE_CONFIG").or_else(usual);
        let mut config = file.map_or_else(|| Ok(Config::default()), Config::load)?;
        config.0.gateway.observe |= Config::is_in_observed_run();
        Ok(config)
    }

    /// Whether this process was started under `tidegate run --observe`.
    #[doc(hidden)]
    pub fn is_in_observed_run() -> bool {
        variable("TIDEGATE_OBSERVE").is_some_and(|value| value == "1")
    }

    /// Opens the store that the `tidegate` program would with this file: the one that the `TIDEGATE_STORE`
    /// variable names, or else the file's, or else SQLite in the user's state folder.
    ///
    /// # Errors
    /// As for [`Store::open`].
    pub fn open_store(&self) -> Result<Store, Error> {
        self.locate_store().map(Store::started)
    }

    /// Like [`open_store`](Config::open_store), but does not contact the store.
    #[doc(hidden)]
    pub fn locate_store(&self) -> Result<Store, Error> {
        match (variable("TIDEGATE_STORE"), &self.0.store) {
            (Some(url), _) => Store::locate(&url.to_string_lossy())
                .map_err(|error| Error::new(error.kind(), format!("TIDEGATE_STORE: {error}"))),
            (None, Some((url, folder))) => Store::locate_from(url, folder),
            (None, None) => Store::in_state_folder(),
        }
    }

    /// Opens the audit log that the `tidegate` program would with this file: the one that the `TIDEGATE_AUDIT`
    /// variable names, or else the file's, if it has one.
    ///
    /// # Errors
    /// As for [`Audit::open`].
    pub fn open_audit(&self) -> Result<Option<Audit>, Error> {
        self.open_audit_at(None)
    }

    /// Like [`open_audit`](Config::open_audit), but `file`, from a flag or an argument, overrides the settings.
    #[doc(hidden)]
    pub fn open_audit_at(&self, file: Option<PathBuf>) -> Result<Option<Audit>, Error> {
        let settings = &self.0.audit;
        let file = file.or_else(|| self.audit_file());
        file.map(|file| Audit::rotating(file, settings.bytes, settings.keep)).transpose()
    }

    /// The file that [`open_audit`](Config::open_audit) opens.
    #[doc(hidden)]
    pub fn audit_file(&self) -> Option<PathBuf> {
        variable("TIDEGATE_AUDIT").map(PathBuf::from).or(self.0.audit.file.clone())
    }

    #[doc(hidden)]
    pub fn settings(&self) -> &tidegate_core::Config {
        &self.0
    }

    #[doc(hidden)]
    pub fn settings_mut(&mut self) -> &mut tidegate_core::Config {
        &mut self.0
    }
}

/// Reads an environment variable. An empty one counts as not set.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(READ_AT_MOST).read_to_end(&mut bytes)?;
    Ok(bytes)
}
