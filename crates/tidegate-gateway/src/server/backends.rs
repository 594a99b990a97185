//! The venues that the gateway serves. A backend is one venue with its limiter, its connections and its shared reads.

use std::sync::Arc;

use http::StatusCode;
use tidegate::embed::Venue;
use tidegate::embed::http::ConnectionCount;
use tidegate::{Audit, Config, Error, Limiter, LimiterBuilder, Store};

use crate::cache::single_flight::Flights;
use crate::proxy::refusal::Refusal;
use crate::proxy::upstream::Upstream;

#[derive(Debug)]
pub(crate) struct Backend {
    pub(crate) venue: Arc<Venue>,
    pub(crate) limiter: Limiter,
    pub(crate) upstream: Upstream,
    pub(crate) flights: Flights,
}

#[derive(Debug)]
pub(crate) struct Backends {
    backends: Vec<Arc<Backend>>,
    pub(crate) config: Config,
}

/// Checks all that a gateway would before it starts, but touches neither a store nor the network.
///
/// # Errors
/// If the gateway would not start with these settings.
pub fn check(config: &Config) -> Result<(), Error> {
    Backends::new(config, &Store::memory(), None, &ConnectionCount::default(), None).map(drop)
}

impl Backends {
    /// Builds a backend for each venue that has a host. A venue without one can be used only through the libraries.
    pub(crate) fn new(
        config: &Config,
        store: &Store,
        audit: Option<&Audit>,
        sockets: &ConnectionCount,
        before: Option<&Backends>,
    ) -> Result<Backends, Error> {
        let mut backends = Vec::new();
        for name in config.settings().venue_names() {
            let mut builder = Limiter::builder(name).config(config).store(store.clone());
            let venue = builder.venue()?.through_its_proxy();
            let (venue, limiter) = match before.and_then(|before| before.limiter_of(&venue)) {
                Some(limiter) => (Arc::new(venue), limiter),
                None => {
                    let builder = audit.into_iter().fold(builder, LimiterBuilder::audit);
                    let builder = if config.settings().gateway.observe { builder.observe() } else { builder };
                    let limiter = builder.build_for(venue)?;
                    (limiter.venue(), limiter)
                }
            };
            let Some(url) = &venue.access.upstream else { continue };
            let upstream = Upstream::new(url, &venue.access, sockets)?;
            backends.push(Arc::new(Backend { upstream, venue, limiter, flights: Flights::default() }));
        }
        // Running limiters change last, so that a reload that fails changes nothing.
        backends.iter().for_each(|backend| backend.limiter.replace_venue(Arc::clone(&backend.venue)));
        Ok(Backends { backends, config: config.clone() })
    }

    /// A reloaded venue that stays on the same ledger keeps its limiter, and so its queue.
    fn limiter_of(&self, venue: &Venue) -> Option<Limiter> {
        let is_it = |old: &Venue| old.name == venue.name && old.ledger_name() == venue.ledger_name();
        self.iter().find(|backend| is_it(&backend.venue)).map(|backend| backend.limiter.clone())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Backend>> {
        self.backends.iter()
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Arc<Backend>, Refusal> {
        let named = |name: &str| self.iter().find(|backend| backend.venue.name == name);
        if let Some(backend) = named(name) {
            return Ok(backend);
        }
        let unknown = |message| Refusal::invalid(StatusCode::NOT_FOUND, "unknown_venue", message);
        let name = self.config.settings().resolve(name).map_err(|error| unknown(error.to_string()))?;
        named(&name).ok_or_else(|| unknown(format!("{name} has no host; give it an `upstream`")))
    }
}
