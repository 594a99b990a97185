//! The Redis and Valkey store, which several hosts share.

mod address;
mod background;
mod budgets;
mod contention;
mod journal;
mod link;
mod replicas;
mod script;
mod server;
mod settings;
mod table;
mod tls;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tidegate_core::Error;

use self::address::Address;
use self::budgets::Ledgers;
use self::journal::Journal;
use self::link::Link;
use self::server::Server;
use super::backend::Backend;
use crate::journal::Source;
use crate::runtime::fork::Work;
use crate::runtime::uptime::Origin;

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Redis(Arc<Server>);

impl Redis {
    /// Checks the URL, and does not connect yet.
    pub(super) fn new(url: &str, base: &Path) -> Result<(Redis, impl Backend + use<>), Error> {
        let server = Arc::new(Server::new(Address::parse(url, base)?)?);
        let link = Link::new(&server);
        if server.address.sentinel.is_some() {
            let mut sentinel = None;
            keep_looking(&server, &server, move |server: &Server| server.check_primary(&mut sentinel))?;
        }
        Ok((Redis(server), Ledgers(link)))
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

    pub(super) fn journal(&self) -> Source {
        let server = Arc::clone(&self.0);
        Source::new(move || Journal::open(&server))
    }
}

/// Starts a thread that looks at something once a second, for as long as that lives.
fn keep_looking<T: Send + Sync + 'static>(
    server: &Server,
    at: &Arc<T>,
    mut look: impl FnMut(&T) + Send + 'static,
) -> Result<(), Error> {
    let watched = Arc::downgrade(at);
    let lookout = move || {
        loop {
            std::thread::sleep(LOOK_EVERY);
            let _work = Work::begin_after_forks();
            let Some(watched) = watched.upgrade() else { return };
            look(&watched);
        }
    };
    let spawned = std::thread::Builder::new().name("tidegate-lookout".to_owned()).spawn(lookout);
    spawned.map(drop).map_err(|error| server.problem(format!("cannot start a thread: {error}")))
}
