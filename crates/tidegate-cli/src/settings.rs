//! Finds the config and the store for a command. Flags override `TIDEGATE_*` variables, which override the files.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use tidegate::embed::{GatewaySettings, StoreSource, printable};
use tidegate::{Config, ErrorKind, Store};

use crate::Failure;
use crate::output::eprint_line;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Settings {
    /// The config file that goes over ~/.config/tidegate/tidegate.toml [env: TIDEGATE_CONFIG] [default: tidegate.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,

    /// Where budgets and bans are kept: memory, sqlite:FOLDER or redis://HOST [env: TIDEGATE_STORE] [default: SQLite in the user's state folder]
    #[arg(long, global = true, value_name = "URL")]
    store: Option<String>,
}

impl Settings {
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        Ok(Config::discover_with(self.config.as_deref())?)
    }

    /// Opens the store for a command that trades, which must start even if the store is failing. Only such
    /// a command sends alerts.
    pub(crate) fn store(&self, config: &Config) -> Result<Store, Failure> {
        let store = self.locate_store(config)?.started();
        config.send_alerts(&store)?;
        Ok(store)
    }

    /// Finds the store without contacting it, so only a mistake in the settings is an error.
    pub(crate) fn locate_store(&self, config: &Config) -> Result<Store, Failure> {
        match &self.store {
            Some(url) => Store::locate(url).map_err(|error| match error.kind() {
                ErrorKind::Config => Failure::usage(format!("--store: {error}")),
                _ => error.into(),
            }),
            None => Ok(config.locate_store()?),
        }
    }

    /// What chooses the store that [`locate_store`](Settings::locate_store) finds.
    pub(crate) fn store_source(&self, config: &Config) -> StoreSource {
        if self.store.is_some() { StoreSource::Flag } else { config.store_source() }
    }

    /// Opens the store for a command that inspects other processes. It warns if the store is new, because an empty
    /// store looks as if all were well.
    pub(crate) fn store_in_use(&self, config: &Config) -> Result<Store, Failure> {
        if let Some(("sqlite" | "json", path)) = self.store.as_deref().and_then(|url| url.split_once(':'))
            && !path.is_empty()
            && !path.starts_with('~')
            && !Path::new(path).exists()
        {
            eprint_line(format!("warning: {} did not exist, so this store is empty", printable(path)));
        }
        let store = self.locate_store(config)?;
        // Checking a store logs warnings about its settings, and these commands have no logger of their own.
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).without_time().with_target(false);
        tracing::subscriber::with_default(log.finish(), || store.check())?;
        if store.is_memory() {
            return Err(Failure::failed(
                "a memory store cannot be seen from another process; ask its gateway with `status --gateway URL` or at /status, or use sqlite:FOLDER",
            ));
        }
        Ok(store)
    }
}

/// The canonical name of a venue that was given on the command line.
pub(crate) fn venue_name(config: &Config, given: &str) -> Result<String, Failure> {
    config.settings().resolve(given).map_err(Failure::usage)
}

/// Applies the variables that a gateway reads. An address from a flag beats them.
pub(crate) fn apply_gateway_variables(
    config: &mut Config,
    listen: Option<SocketAddr>,
) -> Result<(), Failure> {
    config.settings_mut().audit.file = config.audit_file();
    let gateway = &mut config.settings_mut().gateway;
    gateway.listen = listen.map_or_else(|| listen_address(gateway), Ok)?;
    // A variable, not a flag: other users can read a process's arguments.
    if let Some(token) = variable("TIDEGATE_TOKEN") {
        let checked = GatewaySettings::check_token(&token);
        gateway.token = Some(checked.map_err(|error| Failure::usage(format!("TIDEGATE_TOKEN: {error}")))?);
    }
    Ok(())
}

/// Where the gateway listens, unless `--listen` says otherwise.
pub(crate) fn listen_address(gateway: &GatewaySettings) -> Result<SocketAddr, Failure> {
    let Some(text) = variable("TIDEGATE_LISTEN") else { return Ok(gateway.listen) };
    parse_listen(&text).map_err(|error| Failure::usage(format!("TIDEGATE_LISTEN: {error}")))
}

pub(crate) fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    GatewaySettings::parse_listen(text).ok_or("give an address and a port, such as 127.0.0.1:8418")
}

/// An empty variable counts as not set, as it does in the library.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}
