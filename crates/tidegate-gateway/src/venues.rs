//! The venues that the gateway serves: each with its limiter and its way upstream.

use std::sync::Arc;

use http::StatusCode;
use tidegate::{Config, Error, Limiter, Store};
use tidegate_core::Venue;

use crate::answer::Refusal;
use crate::upstream::Upstream;

#[derive(Debug)]
pub(crate) struct Door {
    pub(crate) venue: Arc<Venue>,
    pub(crate) limiter: Limiter,
    pub(crate) upstream: Upstream,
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
    Venues::new(config, &Store::memory()).map(drop)
}

impl Venues {
    /// A venue with no host is for the libraries only, and is left out.
    pub(crate) fn new(config: &Config, store: &Store) -> Result<Venues, Error> {
        let mut doors = Vec::new();
        for name in config.settings().venue_names() {
            let limiter = Limiter::builder(name).config(config).store(store.clone()).build()?;
            let venue = limiter.venue();
            if let Some(url) = &venue.access.upstream {
                doors.push(Arc::new(Door { upstream: Upstream::new(url, &venue.access)?, venue, limiter }));
            }
        }
        Ok(Venues { doors, config: config.clone() })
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
