//! Flags beat `TIDEGATE_*` variables, which beat `tidegate.toml`.

use std::io::Write;
use std::path::{Path, PathBuf};

use tidegate::embed::printable;
use tidegate::{Config, ErrorKind, Store};

use crate::Failure;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Settings {
    /// The config file [env: TIDEGATE_CONFIG] [default: tidegate.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,

    /// Where budgets and bans are kept: memory, sqlite:FOLDER or redis://HOST [env: TIDEGATE_STORE] [default: SQLite in the user's state folder]
    #[arg(long, global = true, value_name = "URL")]
    store: Option<String>,
}

impl Settings {
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        Ok(self.config.as_ref().map_or_else(Config::discover, Config::load)?)
    }

    /// For a command that trades, and so goes on without a store that cannot be used.
    pub(crate) fn store(&self, config: &Config) -> Result<Store, Failure> {
        self.locate_store(config).map(Store::started)
    }

    /// The store is not contacted, so only a mistake in the settings is an error.
    pub(crate) fn locate_store(&self, config: &Config) -> Result<Store, Failure> {
        match &self.store {
            Some(url) => Store::locate(url).map_err(|error| match error.kind() {
                ErrorKind::Config => Failure::usage(format!("--store: {error}")),
                _ => error.into(),
            }),
            None => Ok(config.locate_store()?),
        }
    }

    /// For a command that looks at other processes' state. A new store is empty, which would read as "all is well".
    pub(crate) fn store_in_use(&self, config: &Config) -> Result<Store, Failure> {
        if let Some(("sqlite" | "json", path)) = self.store.as_deref().and_then(|url| url.split_once(':'))
            && !path.is_empty()
            && !path.starts_with('~')
            && !Path::new(path).exists()
        {
            let _ = writeln!(
                std::io::stderr(),
                "warning: {} did not exist, so this store is empty",
                printable(path)
            );
        }
        let store = self.locate_store(config)?;
        // A store warns of its settings as it is checked, and these commands keep no log.
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).without_time().with_target(false);
        tracing::subscriber::with_default(log.finish(), || store.check())?;
        if store.to_string() == Store::memory().to_string() {
            return Err(Failure::failed(
                "a memory store cannot be seen from another process; ask its gateway with `status --gateway URL` or at /status, or use sqlite:FOLDER",
            ));
        }
        Ok(store)
    }
}

/// A venue's proper name, from the command line.
pub(crate) fn venue_name(config: &Config, given: &str) -> Result<String, Failure> {
    config.settings().resolve(given).map_err(Failure::usage)
}
