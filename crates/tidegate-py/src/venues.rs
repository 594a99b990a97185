//! Finding the venue that a URL belongs to.

use std::sync::Arc;

use pyo3::prelude::*;
use tidegate::embed::venue::{Defaults, Venue};

use crate::convert::OrRaise;
use crate::define::Config;

/// Every venue of a config, built-in ones included.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Venues {
    settings: tidegate::embed::venue::Config,
    venues: Vec<Arc<Venue>>,
}

#[pymethods]
impl Venues {
    #[new]
    fn new(py: Python<'_>, config: &Config) -> PyResult<Venues> {
        let settings = config.0.settings().clone();
        let read = |name: String| settings.venue(&name).map(Arc::new);
        let venues = settings.venue_names().into_iter().map(read).collect::<Result<_, _>>().or_raise(py)?;
        Ok(Venues { settings, venues })
    }

    /// The venue on that host. Of several on one host, it is the first that lists the route.
    fn at(&self, origin: &str, method: &str, path: &str) -> Option<&str> {
        let (origin, call) = (origin.parse().ok()?, tidegate::Call::new(method, path));
        let lists_route = |venue: &Arc<Venue>| {
            venue.quote(&call, &Defaults::default()).is_ok_and(|quote| quote.price().known)
        };
        let on_host = self.venues.iter().filter(|venue| venue.access.has_host_of(&origin));
        on_host
            .reduce(|best, next| if !lists_route(best) && lists_route(next) { next } else { best })
            .map(|venue| &*venue.name)
    }

    /// Whether the order watch is on for the venue.
    fn watches(&self, name: &str) -> bool {
        self.named(name).is_some_and(|venue| venue.orders.is_watched())
    }

    /// The venue that has a stream at this URL, and the origin of the REST host whose budgets that shares.
    fn at_stream(&self, url: &str) -> Option<(&str, String)> {
        let origin = |venue: &Venue| Some(venue.home_of(url)?.to_string().trim_end_matches('/').to_owned());
        self.venues.iter().find_map(|venue| Some((&*venue.name, origin(venue)?)))
    }

    fn has_name(&self, name: &str) -> bool {
        self.settings.resolve(name).is_ok()
    }
}

impl Venues {
    pub(crate) fn named(&self, name: &str) -> Option<&Venue> {
        let name = self.settings.resolve(name).ok()?;
        self.venues.iter().find(|venue| venue.name == name).map(|venue| &**venue)
    }
}
