//! The Redis and Valkey store, which several hosts share.

mod address;
mod background;
mod budgets;
mod connection;
mod contention;
mod durability;
mod journal;
mod replicas;
mod script;
mod server;
mod table;
mod tls;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tidegate_core::Error;

use self::address::Address;
use self::budgets::RedisBudgets;
use self::connection::PrimaryConnection;
use self::journal::RedisJournal;
use self::server::Server;
use super::backend::BudgetBackend;
use crate::journal::JournalSource;
use crate::runtime::fork::Work;
use crate::runtime::spawn;
use crate::runtime::uptime::Origin;

const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Redis(Arc<Server>);

impl Redis {
    /// Checks the URL, and does not connect yet.
    pub(super) fn new(url: &str, base: &Path) -> Result<(Redis, impl BudgetBackend + use<>), Error> {
        let server = Arc::new(Server::new(Address::parse(url, base)?)?);
        let primary = PrimaryConnection::new(&server);
        if server.address.sentinel.is_some() {
            let mut sentinel = None;
            spawn_monitor(&server, move |server: &Server| server.check_primary(&mut sentinel))?;
        }
        Ok((Redis(server), RedisBudgets(primary)))
    }

    /// The URL without its logins.
    pub(super) fn name(&self) -> String {
        self.0.address.to_string()
    }

    pub(super) fn url(&self) -> String {
        self.0.address.url.clone()
    }

    pub(super) fn origin(&self) -> Origin {
        self.0.clock.origin.clone()
    }

    pub(super) fn journal(&self) -> JournalSource {
        let server = Arc::clone(&self.0);
        JournalSource::new(move || RedisJournal::open(&server))
    }
}

/// Starts a thread that runs `check` once a second, for as long as `at` lives.
fn spawn_monitor<T: Send + Sync + 'static>(
    at: &Arc<T>,
    mut check: impl FnMut(&T) + Send + 'static,
) -> Result<(), Error> {
    let watched = Arc::downgrade(at);
    let monitor = move || {
        loop {
            std::thread::sleep(CHECK_EVERY);
            let _work = Work::begin_after_forks();
            let Some(watched) = watched.upgrade() else { return };
            check(&watched);
        }
    };
    spawn("tidegate-monitor", monitor).map(drop)
}
