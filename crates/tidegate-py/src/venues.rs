//! What the Python package asks of the venue files: the venue of a URL or of a ccxt class, and its rules for orders.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use http::Uri;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use tidegate::embed::journal::{OrderAction, OrderKind};
use tidegate::embed::{Defaults, Hosts, Venue, is_same_id, shows_order};

use crate::call::Call;
use crate::convert::OrRaise;
use crate::define::Config;

/// Every venue of a config, built-in ones included. Each is read when it is first needed, since a bot calls few.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Venues {
    settings: tidegate::embed::Config,
    hosts: Hosts,
    venues: Vec<(String, OnceLock<Option<Arc<Venue>>>)>,
}

#[pymethods]
impl Venues {
    #[new]
    fn new(py: Python<'_>, config: &Config) -> PyResult<Venues> {
        let settings = config.0.settings().clone();
        let venues = settings.venue_names().into_iter().map(|name| (name, OnceLock::new())).collect();
        Ok(Venues { hosts: settings.hosts().or_raise(py)?, settings, venues })
    }

    /// The venue on that host. If several share the host, it is the first that lists the route.
    fn at(&self, origin: &str, method: &str, path: &str) -> Option<&str> {
        let (origin, call) = (origin.parse().ok()?, tidegate::Call::new(method, path));
        let on_host = self
            .candidates_at(std::slice::from_ref(&origin))
            .into_iter()
            .filter(|venue| venue.access.has_host_of(&origin));
        Venue::choose(on_host, |venue| venue, &call).map(|venue| &*venue.name)
    }

    /// The venue that has a stream at this URL, and the origin of the REST host whose budgets that shares.
    fn at_stream(&self, url: &str) -> Option<(&str, String)> {
        let origin =
            |venue: &Venue| Some(venue.rest_host_of(url)?.to_string().trim_end_matches('/').to_owned());
        self.candidates_at(&[url.trim().parse().ok()?])
            .into_iter()
            .find_map(|venue| Some((&*venue.name, origin(venue)?)))
    }

    /// The base URL of each venue's stand-in: an `upstream` that takes the place of its live hosts.
    fn stand_ins(&self) -> HashMap<&str, String> {
        let venues = self.settings.configured_venues().filter_map(|name| self.named(name));
        venues.filter_map(|venue| Some((&*venue.name, stand_in_of(venue)?))).collect()
    }

    /// The stand-in for a venue that has a live host at this origin.
    fn stand_in_at(&self, origin: &str) -> Option<String> {
        let origin: Uri = origin.parse().ok()?;
        self.hosts.at(&origin).iter().find_map(|used| {
            let venue = self.named(&used.venue)?;
            let is_the_stand_in = venue.access.stand_in()?.authority() == origin.authority();
            stand_in_of(venue).filter(|stand_in| *stand_in == used.upstream && !is_the_stand_in)
        })
    }

    /// The name of the venue's budget, and the name under which the journal has the account of this API key.
    fn account_of(&self, venue: &str, api_key: &str) -> Option<(&str, String)> {
        let venue = self.named(venue)?;
        Some((&venue.budget, venue.account_of(api_key)?))
    }

    fn has_name(&self, name: &str) -> bool {
        self.settings.resolve(name).is_ok()
    }

    /// The fields of `Rules` in dialects.py, given an exchange's classes from the nearest and the origins of its stock
    /// URLs. There are none for an exchange with no file.
    fn ccxt_rules<'py>(
        &self,
        py: Python<'py>,
        classes: Vec<String>,
        origins: Vec<String>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let mut matches = Vec::new();
        for class in &classes {
            let name = self.settings.venue_of_ccxt_class(class).or_raise(py)?;
            matches.extend(name.and_then(|name| self.named(&name)));
        }
        if matches.is_empty() {
            matches.extend(self.classless_on(&origins));
        }
        let rules = PyDict::new(py);
        let Some(&own) = matches.first() else { return Ok(rules) };
        let families = Vec::from_iter(matches.iter().map(|venue| venue.clients.family.as_str()));
        let related = self.settings.venues_in_families(&families).or_raise(py)?;
        let reachable =
            Vec::from_iter([own].into_iter().chain(related.iter().filter_map(|name| self.named(name))));
        // One client object calls the whole family, in which only the futures venues may have routes for stops.
        let family = || reachable.iter().map(|venue| &venue.clients.ccxt);
        let ccxt = &own.clients.ccxt;
        rules.set_item("venues", Vec::from_iter(reachable.iter().map(|venue| &venue.name)))?;
        rules.set_item("is_watched", own.orders.is_watched())?;
        rules.set_item("reads_error_codes", own.reads_error_codes())?;
        rules.set_item("client_id_fields", &own.orders.client_id_fields)?;
        rules.set_item("found_at", Vec::from_iter(own.orders.found_at()))?;
        rules.set_item("order_urls", &ccxt.order_urls)?;
        let searches = ccxt.searches.iter().map(|search| (&search.method, &search.id_param));
        rules.set_item("searches", Vec::from_iter(searches))?;
        let stop_searches = family().map(|ccxt| &ccxt.stop_searches).find(|searches| !searches.is_empty());
        let stop_searches = stop_searches.into_iter().flatten();
        let stop_searches =
            stop_searches.map(|search| (&search.method, &search.id_param, search.is_for_stops));
        rules.set_item("stop_searches", Vec::from_iter(stop_searches))?;
        rules.set_item(
            "is_stop_at",
            HashMap::<_, _>::from_iter(family().flat_map(|ccxt| ccxt.is_stop_at.clone())),
        )?;
        rules.set_item("triggered_order_id", &ccxt.triggered_order_id)?;
        rules.set_item("search_by_symbol", ccxt.search_by_symbol)?;
        rules.set_item("costly_searches", ccxt.costly_searches)?;
        rules.set_item("add_client_id", ccxt.add_client_id)?;
        rules.set_item("id_format", &ccxt.id_format)?;
        rules.set_item("id_prefix", &ccxt.id_prefix)?;
        rules.set_item("id_param", &ccxt.id_param)?;
        rules.set_item("no_client_id_with", &ccxt.no_client_id_with)?;
        rules.set_item("market_buy_needs_price", ccxt.market_buy_needs_price)?;
        rules.set_item("symbol_param", &ccxt.symbol_param)?;
        rules.set_item("deadline", &ccxt.deadline)?;
        rules.set_item("window_option", &ccxt.window_option)?;
        rules.set_item("stop_lifetime", ccxt.stop_lifetime.map(|length| length.as_secs_f64()))?;
        let markets = PyDict::new(py);
        let (spot, futures) =
            (family().find_map(|ccxt| ccxt.spot.as_ref()), family().find_map(|ccxt| ccxt.futures.as_ref()));
        for (kind, abilities) in [("spot", spot), ("futures", futures)] {
            let Some(abilities) = abilities else { continue };
            let fields = PyDict::new(py);
            fields.set_item("stops", abilities.stops.iter().cloned().into_py_dict(py)?)?;
            fields.set_item("batch_size", abilities.batch_size)?;
            fields.set_item("edits", abilities.edits)?;
            fields.set_item("amends", &abilities.amends)?;
            fields.set_item("amend_trigger", &abilities.amend_trigger)?;
            fields.set_item("amend_params", &abilities.amend_params)?;
            markets.set_item(kind, fields)?;
        }
        rules.set_item("abilities", markets)?;
        Ok(rules)
    }

    /// The params that `Orders` refuses on these venues, in lower case. An exchange with no file has none, and may
    /// have copied any other's names, so then every venue's count.
    fn reserved_params(&self, venues: Vec<String>) -> Vec<String> {
        let venues = if venues.is_empty() { self.settings.venue_names() } else { venues };
        let mut names = Vec::new();
        for Venue { orders, clients, .. } in
            venues.iter().filter_map(|name| self.named(name)).map(Arc::as_ref)
        {
            names.extend(orders.client_id_fields.iter().chain(&orders.term_fields));
            names.extend(clients.ccxt.reserved_params.iter().chain([&clients.ccxt.id_param]));
            names.extend(clients.ccxt.deadline.as_ref().map(|(field, _)| field));
        }
        names.into_iter().map(|name| name.to_lowercase()).collect()
    }

    /// The route's name, if the call looks an order up by its client id.
    fn look_up_route(&self, venue: &str, call: &Call) -> Option<String> {
        let quote = self.named(venue)?.quote(&call.0, &Defaults::default()).ok()?;
        matches!(quote.order_action(&call.0)?, OrderAction::Lookup(_)).then(|| quote.route_name().to_owned())
    }

    /// Whether the reply to a look-up proves that the order with this client id is not there.
    #[staticmethod]
    fn shows_no_order(py: Python<'_>, verdict: &str, body: &str, client_id: &str) -> PyResult<bool> {
        let verdict = verdict.parse().or_raise(py)?;
        Ok(shows_order(verdict, &Default::default(), body.as_bytes(), client_id) == Some(false))
    }

    /// Whether a client id that a venue has reported is `own`.
    #[staticmethod]
    fn is_same_id(reported: &str, own: &str) -> bool {
        is_same_id(reported, own)
    }

    /// Whether an order is an exit, by the rules for `caller` in `venues/_shared/ccxt/orders.toml`.
    #[staticmethod]
    fn kind_of_order(py: Python<'_>, caller: &str, fields: Vec<(String, String)>) -> PyResult<&'static str> {
        Ok(match OrderKind::of_ccxt_order(caller, &fields).or_raise(py)? {
            OrderKind::Entry => "entry",
            OrderKind::PossibleExit => "possible_exit",
            OrderKind::Exit | OrderKind::ReduceOnly => "exit",
        })
    }
}

fn stand_in_of(venue: &Venue) -> Option<String> {
    let url = venue.access.stand_in().filter(|_| venue.access.live_host().is_some())?;
    Some(url.to_string().trim_end_matches('/').to_owned())
}

impl Venues {
    pub(crate) fn named(&self, name: &str) -> Option<&Arc<Venue>> {
        let name = self.settings.resolve(name).ok()?;
        let (_, venue) = self.venues.iter().find(|(known, _)| *known == name)?;
        // The user's venues were checked when the config was read, and the tests read every built-in one.
        venue.get_or_init(|| self.settings.venue(&name).ok().map(Arc::new)).as_ref()
    }

    /// The venues that may have the host of one of these URLs. The user's own are among them, since those can be on loopback, which
    /// has several names.
    fn candidates_at(&self, urls: &[Uri]) -> Vec<&Arc<Venue>> {
        let on_hosts = urls.iter().flat_map(|url| self.hosts.venues_on(url.host().unwrap_or_default()));
        let names = Vec::from_iter(on_hosts.chain(self.settings.configured_venues()));
        let candidates = self.venues.iter().filter(|(name, _)| names.contains(&name.as_str()));
        candidates.filter_map(|(name, _)| self.named(name)).collect()
    }

    /// The venue on one of these hosts whose file names no ccxt class. If several describe orders, none is chosen,
    /// because one venue's `lag` could prove another's order absent too early.
    fn classless_on(&self, origins: &[String]) -> Option<&Arc<Venue>> {
        let origins: Vec<_> = origins.iter().filter_map(|origin| origin.parse().ok()).collect();
        let is_there = |venue: &&Arc<Venue>| {
            venue.clients.ccxt.class.is_none()
                && origins.iter().any(|origin| venue.access.has_host_of(origin))
        };
        let (with_orders, without): (Vec<_>, Vec<_>) = self
            .candidates_at(&origins)
            .into_iter()
            .filter(is_there)
            .partition(|venue| venue.orders.found_at().next().is_some());
        match with_orders[..] {
            [only] => Some(only),
            _ => without.first().copied(),
        }
    }
}
