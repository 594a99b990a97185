//! The Redis and Valkey store, which several hosts share.

mod address;
mod budgets;
mod contention;
mod journal;
mod link;
mod replicas;
mod script;
mod server;
mod settings;
mod table;

use std::path::Path;
use std::sync::Arc;

use tidegate_core::Error;

use self::address::Address;
use self::budgets::Ledgers;
use self::journal::Journal;
use self::link::Link;
use self::server::Server;
use super::backend::Backend;
use crate::clock::Origin;
use crate::journal::Source;

#[derive(Debug)]
pub(super) struct Redis(Arc<Server>);

impl Redis {
    /// Connects, and warns of settings that could lose the journal.
    pub(super) fn open(url: &str, base: &Path) -> Result<(Redis, impl Backend + use<>), Error> {
        let server = Arc::new(Server::new(Address::parse(url, base)?)?);
        let mut link = Link::new(&server);
        for weakness in settings::weaknesses(&mut link)? {
            tracing::warn!("{} could lose the journal: {weakness}", server.address);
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
