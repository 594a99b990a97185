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

/// The setting that has chosen a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreSource {
    /// The `--store` flag.
    Flag,
    /// `TIDEGATE_STORE`.
    Variable,
    /// The `store` key of this config file.
    File(PathBuf),
    /// None has, so the store is in the user's state folder.
    Default,
}

impl Config {
    /// Reads and checks one file, and no other.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], with the file, line and key at fault and the likely fix.
    pub fn load(path: impl AsRef<Path>) -> Result<Config, Error> {
        Config::load_layers(&[path.as_ref()])
    }

    fn load_layers(paths: &[&Path]) -> Result<Config, Error> {
        let mut files = Vec::new();
        for path in paths {
            let name = path.display().to_string();
            let unreadable = |error| Error::new(ErrorKind::Config, format!("cannot read {name}: {error}"));
            let bytes = read(path).map_err(unreadable)?;
            files.push((name, bytes));
        }
        let layers: Vec<_> = files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect();
        tidegate_core::Config::parse_layers(&layers, &read).map(Config)
    }

    /// Reads and checks TOML text. Paths in it start from the working directory.
    ///
    /// # Errors
    /// [`ErrorKind::Config`], with the line and key at fault and the likely fix.
    pub fn parse(text: &str) -> Result<Config, Error> {
        tidegate_core::Config::parse("<config>", text.as_bytes(), &read).map(Config)
    }

    /// Reads the files that the `tidegate` program would. The first is the user's, `~/.config/tidegate/tidegate.toml`.
    /// Over it goes the one that the `TIDEGATE_CONFIG` variable names, or else `tidegate.toml` in the working directory.
    /// With neither, nothing is changed.
    ///
    /// # Errors
    /// As for [`load`](Config::load).
    pub fn discover() -> Result<Config, Error> {
        Config::discover_with(None)
    }

    /// Like [`discover`](Config::discover), but `file`, from a flag, is the one that goes over the user's.
    #[doc(hidden)]
    pub fn discover_with(file: Option<&Path>) -> Result<Config, Error> {
        let upper = file.map(Path::to_owned).or_else(Config::local_file);
        let upper_target = upper.as_ref().and_then(|file| file.canonicalize().ok());
        // A service may be started in the user's config folder. Reading that file twice would double its reply rules.
        let is_another =
            |file: &PathBuf| file.canonicalize().is_ok_and(|target| Some(target) != upper_target);
        let lower = Config::user_file().filter(is_another);
        let mut config =
            Config::load_layers(&Vec::from_iter(lower.iter().chain(&upper).map(PathBuf::as_path)))?;
        config.0.gateway.observe |= Config::is_in_observed_run();
        Ok(config)
    }

    /// The file that goes over the user's, if there is one and no flag names another.
    #[doc(hidden)]
    pub fn local_file() -> Option<PathBuf> {
        let usual = || Some(PathBuf::from(USUAL_FILE)).filter(|file| file.exists());
        variable("TIDEGATE_CONFIG").map(PathBuf::from).or_else(usual)
    }

    /// Where the user's own file is looked for.
    #[doc(hidden)]
    pub fn user_file() -> Option<PathBuf> {
        let named = variable("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        Some(named.or_else(crate::os::config_folder)?.join("tidegate").join(USUAL_FILE))
    }

    /// The config files that it was read from, lowest first.
    #[doc(hidden)]
    pub fn files(&self) -> &[PathBuf] {
        &self.0.files
    }

    /// What chooses the store that [`open_store`](Config::open_store) opens.
    #[doc(hidden)]
    pub fn store_source(&self) -> StoreSource {
        match (variable("TIDEGATE_STORE"), &self.0.store) {
            (Some(_), _) => StoreSource::Variable,
            (None, Some((_, file))) => StoreSource::File(file.clone()),
            (None, None) => StoreSource::Default,
        }
    }

    /// Whether this process was started under `tidegate run --observe`.
    #[doc(hidden)]
    pub fn is_in_observed_run() -> bool {
        variable("TIDEGATE_OBSERVE").is_some_and(|value| value == "1")
    }

    /// Opens the store that the `tidegate` program would with this file: the one that the `TIDEGATE_STORE`
    /// variable names, or else the file's, or else SQLite in the user's state folder. This process
    /// then [sends its alerts](Config::send_alerts).
    ///
    /// # Errors
    /// As for [`Store::open`].
    pub fn open_store(&self) -> Result<Store, Error> {
        let store = self.locate_store()?.started();
        self.send_alerts(&store).map(|()| store)
    }

    /// Like [`open_store`](Config::open_store), but does not contact the store, and sends no alerts.
    #[doc(hidden)]
    pub fn locate_store(&self) -> Result<Store, Error> {
        match (variable("TIDEGATE_STORE"), &self.0.store) {
            (Some(url), _) => Store::locate(&url.to_string_lossy())
                .map_err(|error| Error::new(error.kind(), format!("TIDEGATE_STORE: {error}"))),
            (None, Some((url, file))) => Store::locate_from(url, file.parent().unwrap_or(Path::new(""))),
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
