//! The venues that the gateway serves: each with its limiter and its way upstream.

use std::sync::Arc;

use http::StatusCode;
use tidegate::embed::http::Tally;
use tidegate::embed::venue::Venue;
use tidegate::{Audit, Config, Error, Limiter, LimiterBuilder, Store};

use crate::cache::single_flight::Flights;
use crate::proxy::refusal::Refusal;
use crate::proxy::upstream::Upstream;

#[derive(Debug)]
pub(crate) struct Door {
    pub(crate) venue: Arc<Venue>,
    pub(crate) limiter: Limiter,
    pub(crate) upstream: Upstream,
    pub(crate) flights: Flights,
}

#[derive(Debug)]
pub(crate) struct Venues {
    doors: Vec<Arc<Door>>,
    config: Config,
}

/// Checks all that a gateway would before it starts, but touches neither a store nor the network.
///
/// # Errors
/// If the gateway would not start with these settings.
pub fn check(config: &Config) -> Result<(), Error> {
    Venues::new(config, &Store::memory(), None, &Tally::default(), None).map(drop)
}

impl Venues {
    /// A venue with no host is for the libraries only, and is left out.
    pub(crate) fn new(
        config: &Config,
        store: &Store,
        audit: Option<&Audit>,
        sockets: &Tally,
        before: Option<&Venues>,
    ) -> Result<Venues, Error> {
        let mut doors = Vec::new();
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
            doors.push(Arc::new(Door { upstream, venue, limiter, flights: Flights::default() }));
        }
        // Only now that nothing can fail does any running limiter change.
        doors.iter().for_each(|door| door.limiter.replace_venue(Arc::clone(&door.venue)));
        Ok(Venues { doors, config: config.clone() })
    }

    /// A reloaded venue that stays on the same ledger keeps its limiter, and so its queue.
    fn limiter_of(&self, venue: &Venue) -> Option<Limiter> {
        let is_it = |old: &Venue| old.name == venue.name && old.ledger_name() == venue.ledger_name();
        self.iter().find(|door| is_it(&door.venue)).map(|door| door.limiter.clone())
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Door>> {
        self.doors.iter()
    }

    pub(crate) fn find(&self, name: &str) -> Result<&Arc<Door>, Refusal> {
        let named = |name: &str| self.iter().find(|door| door.venue.name == name);
        if let Some(door) = named(name) {
            return Ok(door);
        }
        let unknown = |message| Refusal::invalid(StatusCode::NOT_FOUND, "unknown_venue", message);
        let name = self.config.settings().resolve(name).map_err(|error| unknown(error.to_string()))?;
        named(&name).ok_or_else(|| unknown(format!("{name} has no host; give it an `upstream`")))
    }
}
