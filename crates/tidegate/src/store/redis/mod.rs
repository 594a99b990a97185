//! The Redis and Valkey store, which several hosts share.

mod address;
mod background;
mod budgets;
mod connection;
mod contention;
mod durability;
mod history;
mod journal;
mod replicas;
mod script;
mod server;
mod table;
mod tls;
mod transport;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::Error;

use self::address::Address;
use self::budgets::RedisBudgets;
use self::connection::PrimaryConnection;
use self::history::RedisHistory;
use self::journal::RedisJournal;
use self::server::Server;
use super::{Budgets, Store};
use crate::history::{Connect, Medium};
use crate::journal::JournalSource;
use crate::runtime::fork::Work;
use crate::runtime::spawn;

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Builds the store for a URL without connecting. Relative paths in the URL start from `base`.
pub(super) fn locate(url: &str, base: &Path) -> Result<Store, Error> {
    let server = Arc::new(Server::new(Address::parse(url, base)?)?);
    if server.address.sentinel.is_some() {
        let mut sentinel = None;
        spawn_monitor(&server, move |server: &Server| server.check_primary(&mut sentinel))?;
    }
    let budgets = Budgets::External(Mutex::new(Box::new(RedisBudgets(PrimaryConnection::new(&server)))));
    let of_history = Arc::clone(&server);
    let history: Connect = Box::new(move || Box::new(RedisHistory::new(&of_history)));
    let (names, origin) =
        ([server.address.to_string(), server.address.url.clone()], server.clock.origin.clone());
    Ok(Store::new(
        names,
        origin,
        budgets,
        JournalSource::new(move || RedisJournal::open(&server)),
        (Medium::Network, history),
    ))
}

/// Starts a thread that runs `check` once a second, for as long as `target` lives.
fn spawn_monitor<T: Send + Sync + 'static>(
    target: &Arc<T>,
    mut check: impl FnMut(&T) + Send + 'static,
) -> Result<(), Error> {
    let watched = Arc::downgrade(target);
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
