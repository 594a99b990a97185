//! The venues that the gateway serves. A backend is one venue at one host, with its limiter, its connections and its
//! shared reads.
//!
//! A backend is built when it is first called, so the gateway pays only for the venues that it carries. A call to
//! `/VENUE` goes to that venue's upstream. A proxied call or a peer's read can be for any of a venue's hosts, and leave
//! by any proxy.

use std::sync::{Arc, OnceLock};

use http::{StatusCode, Uri};
use parking_lot::Mutex;
use tidegate::embed::http::ConnectionCount;
use tidegate::embed::{HostUse, Hosts, Venue};
use tidegate::{Audit, Config, Error, ErrorKind, Limiter, LimiterBuilder, Store};

use super::State;
use crate::cache::candle_cache::CandleCache;
use crate::cache::single_flight::Flights;
use crate::https_proxy::Proxy;
use crate::proxy::refusal::Refusal;
use crate::proxy::upstream::Upstream;

/// A bot may go through any number of proxies, so the oldest backends are dropped.
const MOST_ON_DEMAND: usize = 64;

#[derive(Debug)]
pub(crate) struct Backend {
    pub(crate) venue: Arc<Venue>,
    pub(crate) limiter: Limiter,
    pub(crate) upstream: Upstream,
    pub(crate) flights: Flights,
    pub(crate) candles: CandleCache,
}

/// Where a call goes, and how it leaves. It has no `Debug` output, since a proxy's URL may hold a password.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Destination {
    pub(crate) venue: String,
    pub(crate) upstream: String,
    pub(crate) egress: Egress,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Egress {
    /// As the config says. Where that is silent, through the bot's own proxy and from its own source address.
    Configured {
        or_through: Option<Uri>,
        or_from: Option<std::net::IpAddr>,
    },
    Through(Uri),
    /// As a peer's own call would have: with no proxy, and under the peer's label.
    OfPeer {
        ip: Option<String>,
    },
}

/// What every backend is built with.
#[derive(Clone, Debug)]
pub(crate) struct Resources {
    pub(crate) store: Store,
    pub(crate) audit: Option<Audit>,
    pub(crate) sockets: ConnectionCount,
}

/// A venue that is served at `/VENUE`.
pub(crate) struct Served {
    pub(crate) venue: String,
    pub(crate) upstream: String,
    pub(crate) ledger: String,
    backend: OnceLock<Arc<Backend>>,
}

pub(crate) struct Backends {
    pub(crate) served: Vec<Served>,
    on_demand: Mutex<Vec<(Destination, Arc<Backend>)>>,
    /// Held while a backend is built, so that two calls do not each build one.
    building: Mutex<()>,
    hosts: OnceLock<Hosts>,
    pub(crate) config: Config,
    pub(crate) resources: Resources,
}

/// Checks all that a gateway would before it starts, but touches neither a store nor the network.
///
/// # Errors
/// If the gateway would not start with these settings.
pub fn check(config: &Config) -> Result<(), Error> {
    let resources = Resources { store: Store::memory(), audit: None, sockets: ConnectionCount::default() };
    Backends::configured(config, resources, None).map(drop)
}

impl Backend {
    /// Whether calls for this URL are sent to another host, such as a simulator.
    pub(crate) fn stands_in_for(&self, url: &Uri) -> bool {
        self.venue.access.stand_in().is_some_and(|stand_in| stand_in.host() != url.host())
    }

    fn is_for(&self, venue: &Venue) -> bool {
        let way = |venue: &'_ Venue| {
            (venue.access.upstream.clone(), venue.access.proxy.clone(), venue.access.source_address)
        };
        self.has_limiter_for(venue) && way(&self.venue) == way(venue)
    }

    fn has_limiter_for(&self, venue: &Venue) -> bool {
        self.has_ledger_of(venue) && self.venue.ip_label() == venue.ip_label()
    }

    fn has_ledger_of(&self, venue: &Venue) -> bool {
        self.venue.name == venue.name && self.venue.ledger_name() == venue.ledger_name()
    }
}

impl Backends {
    /// Has no backend until one is needed, and so reads no venue's file.
    pub(crate) fn on_demand_only(config: &Config, resources: Resources, hosts: OnceLock<Hosts>) -> Backends {
        let (on_demand, building) = Default::default();
        Backends { served: Vec::new(), on_demand, building, hosts, config: config.clone(), resources }
    }

    /// Serves each venue that has a host. A venue without one can be used only through the libraries.
    ///
    /// A venue that the user has customised is built at once, so that a mistake in its settings is reported at the
    /// start. So is one that was in use `before` a reload.
    pub(crate) fn configured(
        config: &Config,
        resources: Resources,
        before: Option<&Backends>,
    ) -> Result<Backends, Error> {
        let mut backends = Backends::on_demand_only(config, resources, OnceLock::new());
        let settings = config.settings();
        for (at, name) in settings.venue_names().into_iter().enumerate() {
            let access = settings.access(&name)?;
            let Some(url) = &access.upstream else { continue };
            let (upstream, backend) =
                (Upstream::new(url, &access, &backends.resources.sockets)?.base, OnceLock::new());
            let old =
                before.and_then(|before| before.served.iter().find(|old| old.venue == name)?.backend.get());
            // The settings that all venues inherit are checked by building any one of them.
            if at == 0 || old.is_some() || settings.is_customised(&name) {
                let mut builder = backends.builder(&name);
                let venue = builder.venue()?.through_its_proxy();
                // A reloaded venue that stays on the same ledger keeps its limiter, and so its queue.
                let limiter = old.filter(|old| old.has_ledger_of(&venue)).map(|old| old.limiter.clone());
                let _ = backend.set(backends.build(builder, venue, limiter)?);
            }
            backends.served.push(Served {
                ledger: settings.ledger_name(&name)?,
                venue: name,
                upstream,
                backend,
            });
        }
        // Running limiters change last, so that a reload that fails changes nothing.
        for backend in backends.all() {
            backend.limiter.replace_venue(Arc::clone(&backend.venue));
        }
        Ok(backends)
    }

    fn builder(&self, venue: &str) -> LimiterBuilder {
        let builder = Limiter::builder(venue).config(&self.config).store(self.resources.store.clone());
        let builder = self.resources.audit.iter().fold(builder, LimiterBuilder::audit);
        if self.config.settings().gateway.observe { builder.observe() } else { builder }
    }

    fn build(
        &self,
        builder: LimiterBuilder,
        venue: Venue,
        limiter: Option<Limiter>,
    ) -> Result<Arc<Backend>, Error> {
        let url =
            venue.access.upstream.as_ref().ok_or_else(|| Error::new(ErrorKind::Config, "it has no host"))?;
        let upstream = Upstream::new(url, &venue.access, &self.resources.sockets)?;
        let (venue, limiter) = match limiter {
            Some(limiter) => (Arc::new(venue), limiter),
            None => builder.build_for(venue).map(|limiter| (limiter.venue(), limiter))?,
        };
        Ok(Arc::new(Backend {
            upstream,
            venue,
            limiter,
            flights: Flights::default(),
            candles: CandleCache::default(),
        }))
    }

    /// Reads a venue's file and may open the store, so it blocks.
    fn build_on_demand(
        &self,
        destination: Destination,
        companion: Option<&Proxy>,
    ) -> Result<Arc<Backend>, Error> {
        let _building = self.building.lock();
        if let Some(backend) = self.built_for(&destination) {
            return Ok(backend);
        }
        let mut builder = self.builder(&destination.venue).upstream(&destination.upstream);
        let mut venue = builder.venue()?;
        if let Some(proxy) = companion {
            venue.access.bots_ca_files = proxy.ca_files().to_vec();
            // The bot's link may be slow to connect, as through Tor. Its own timeout is the one that counts.
            venue.access.connect_timeout = Some(self.config.settings().gateway.upstream_timeout);
        }
        match destination.egress.clone() {
            Egress::Configured { or_through, or_from } => {
                venue.access.proxy = venue.access.proxy.or(or_through);
                if let (None, Some(address)) = (venue.access.source_address, or_from) {
                    venue.access.source_address = Some(address);
                    venue = venue.through_its_proxy();
                    let label = venue.ip_label().map_or_else(|| format!("source-{address}"), str::to_owned);
                    venue = venue.with_ip_label(Some(label));
                }
            }
            Egress::Through(proxy) => venue.access.proxy = Some(proxy),
            Egress::OfPeer { ip } => {
                (venue.access.proxy, venue.access.source_address) = (None, None);
                venue = venue.with_ip_label(ip);
            }
        }
        let (venue, all) = (venue.through_its_proxy(), self.all());
        // Calls must meet in one backend to be shared, and in one limiter to be ranked.
        let backend = match all.iter().find(|known| known.is_for(&venue)) {
            Some(known) => Arc::clone(known),
            None => {
                let limiter =
                    all.iter().find(|known| known.has_limiter_for(&venue)).map(|known| known.limiter.clone());
                self.build(builder, venue, limiter)?
            }
        };
        let mut on_demand = self.on_demand.lock();
        // `all` keeps the backend alive until the lock is released, since dropping a limiter waits for the store.
        if on_demand.len() >= MOST_ON_DEMAND {
            on_demand.remove(0);
        }
        on_demand.push((destination, Arc::clone(&backend)));
        Ok(backend)
    }

    fn built_for(&self, destination: &Destination) -> Option<Arc<Backend>> {
        self.on_demand
            .lock()
            .iter()
            .find(|(known, _)| known == destination)
            .map(|(_, backend)| Arc::clone(backend))
    }

    /// Every backend that has been built. One may be listed twice.
    pub(crate) fn all(&self) -> Vec<Arc<Backend>> {
        let served = self.served.iter().filter_map(|served| served.backend.get());
        served.chain(self.on_demand.lock().iter().map(|(_, backend)| backend)).cloned().collect()
    }

    pub(crate) fn hosts(&self) -> &Hosts {
        let read = || {
            self.config
                .settings()
                .hosts()
                .inspect_err(|error| tracing::error!("the proxy only tunnels: {error}"))
        };
        self.hosts.get_or_init(|| read().unwrap_or_default())
    }

    fn find(&self, name: &str) -> Result<&Served, Refusal> {
        let named = |name: &str| self.served.iter().find(|served| served.venue == name);
        if let Some(served) = named(name) {
            return Ok(served);
        }
        let unknown = |message| Refusal::invalid(StatusCode::NOT_FOUND, "unknown_venue", message);
        let name = self.config.settings().resolve(name).map_err(|error| unknown(error.to_string()))?;
        named(&name).ok_or_else(|| unknown(format!("{name} has no host; give it an `upstream`")))
    }
}

impl State {
    /// The backend at `/VENUE`.
    pub(crate) async fn backend_named(&self, name: &str) -> Result<&Arc<Backend>, Refusal> {
        let Served { venue, upstream, backend, .. } = self.backends.find(name)?;
        if let Some(backend) = backend.get() {
            return Ok(backend);
        }
        let egress = Egress::Configured { or_through: None, or_from: None };
        let destination = Destination { venue: venue.clone(), upstream: upstream.clone(), egress };
        let built = Box::pin(self.backend_at(destination)).await?;
        Ok(backend.get_or_init(|| built))
    }

    /// The backend for a proxied call.
    pub(crate) async fn backend_for(&self, used: &HostUse, egress: Egress) -> Result<Arc<Backend>, Error> {
        self.backend_at(Destination { venue: used.venue.clone(), upstream: used.upstream.clone(), egress })
            .await
    }

    pub(crate) async fn backend_at(&self, destination: Destination) -> Result<Arc<Backend>, Error> {
        if let Some(backend) = self.backends.built_for(&destination) {
            return Ok(backend);
        }
        let (backends, role) = (Arc::clone(&self.backends), Arc::clone(&self.role));
        let built =
            tokio::task::spawn_blocking(move || backends.build_on_demand(destination, role.companion()));
        built.await.map_err(|error| Error::new(ErrorKind::Overloaded, error.to_string()))?
    }
}

impl std::fmt::Debug for Backends {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.all()).finish()
    }
}
