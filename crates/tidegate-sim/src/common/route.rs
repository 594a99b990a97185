//! Defines [`Route`], a row in the table of a venue that limits each endpoint separately.

use super::call::{Call, Handler};
use crate::Request;
use crate::error::CallError;

/// An endpoint, with its limit and its handler. `S` lists the ways in which the venue can divide or vary a limit.
#[derive(Debug)]
pub(crate) struct Route<S> {
    pub(crate) method: &'static str,
    /// The path after the prefix that all of the venue's routes share.
    pub(crate) path: &'static str,
    /// The calls allowed in one period, for each account on a private route and for the IP address on a public one.
    pub(crate) limit: u32,
    /// The limit's period, if it is not the venue's usual one.
    pub(crate) period_ms: Option<u64>,
    pub(crate) scope: Option<S>,
    pub(crate) handler: Handler,
}

pub(crate) const fn get<S>(path: &'static str, limit: u32, handler: Handler) -> Route<S> {
    Route { method: "GET", path, limit, period_ms: None, scope: None, handler }
}

pub(crate) const fn post<S: Copy>(path: &'static str, limit: u32, handler: Handler) -> Route<S> {
    Route { method: "POST", ..get(path, limit, handler) }
}

impl<S: Copy> Route<S> {
    pub(crate) const fn every(self, period_ms: u64) -> Self {
        Self { period_ms: Some(period_ms), ..self }
    }

    pub(crate) const fn per(self, scope: S) -> Self {
        Self { scope: Some(scope), ..self }
    }

    pub(crate) fn find<'a>(
        routes: &'a [Self],
        prefix: &str,
        request: &Request,
    ) -> Result<&'a Self, CallError> {
        let path = request.uri().path().strip_prefix(prefix);
        let found = routes.iter().find(|route| request.method() == route.method && path == Some(route.path));
        found.ok_or(CallError::NoRoute)
    }

    /// Returns the name of the caller's count on this route. `part` tells several such counts apart, and may be empty.
    pub(crate) fn limit_name(&self, call: &Call<'_>, part: &str) -> String {
        call.trader.limit_name(format!("{} {} {part}", self.method, self.path).trim_end())
    }
}

/// Returns the cost of a call that asks for `size` rows. Each band is a largest size and its cost, smallest first.
pub(crate) fn by_size<const N: usize>(size: u64, bands: [(u64, u64); N], above: u64) -> u64 {
    bands.into_iter().find(|(largest, _)| size <= *largest).map_or(above, |(_, cost)| cost)
}
