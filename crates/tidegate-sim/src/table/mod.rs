//! Builds a venue's simulator from tables of its endpoints, pools and error codes, and templates of its replies.

mod auth;
mod endpoint;
mod errors;
mod markets;
mod pool;
mod template;

pub(crate) use self::auth::{Auth, HmacAuth, Place, path_and_query, query_without};
pub(crate) use self::endpoint::{Endpoint, private, public};
pub(crate) use self::errors::ErrorTable;
pub(crate) use self::markets::{CandleParams, Markets};
pub(crate) use self::pool::{Figure, Pool};
use serde_json::Value;

use crate::common::{Call, Enforcer, Signer, VenueRules, VenueState};
use crate::error::{CallError, CallResult};
use crate::exchange::json_reply;
use crate::{Request, Response, StreamProtocol};

/// A venue that is described by tables. The implementing type holds any state of its own.
pub(crate) trait TableVenue: Default + Send + 'static {
    /// The first endpoint that matches a request serves it.
    const ENDPOINTS: &[Endpoint];
    const AUTH: &dyn Auth;
    const ERRORS: &ErrorTable;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = None;
    /// Each tier's name, with the default first, and its position among the sizes given to [`Pool::tiers`].
    const TIERS: &[(&str, usize)] = &[];
    /// The pool that `--weight-limit` and `--window` change, and that the stats' `windows` describe.
    const WEIGHT: Option<Pool> = None;
    const HAS_BANS: bool = false;

    /// Chooses the errors for a request, at a venue whose APIs describe them differently.
    fn errors(_request: &Request) -> &'static ErrorTable {
        Self::ERRORS
    }

    /// Puts what a handler has returned into the envelope of a success.
    fn envelope(_request: &Request, _now_ms: u64, data: Value) -> Value {
        data
    }

    /// Runs a call that has passed the pools. A venue overrides this to enforce a rule that needs state.
    fn run(&mut self, endpoint: &Endpoint, call: &mut Call<'_>) -> CallResult {
        (endpoint.handler)(call)
    }
}

impl<T: TableVenue> VenueRules for T {
    type Tier = usize;
    const TIERS: &[(&str, usize)] = <T as TableVenue>::TIERS;
    const HAS_BANS: bool = <T as TableVenue>::HAS_BANS;
    const HAS_WEIGHT: bool = T::WEIGHT.is_some();
    const STREAM_PROTOCOL: Option<&StreamProtocol> = <T as TableVenue>::STREAM_PROTOCOL;
    const REPLY: fn(&Request, u64, CallResult) -> Response = reply::<T>;
    const SIGN: fn(Signer<'_>) = |signer| T::AUTH.sign(signer);

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let (now_ms, banned_until_ms) = (venue.enforcer.now_ms, venue.enforcer.banned_until_ms);
        venue.enforcer.check_ban().map_err(|_| CallError::BlockedUntil(banned_until_ms))?;
        let (endpoint, params) = Endpoint::find(T::ENDPOINTS, request)?;
        let key = match T::AUTH.verify(request, now_ms) {
            Err(error) if endpoint.is_private => return Err(error),
            key => key.ok(),
        };
        let tier = if <T as TableVenue>::TIERS.is_empty() { 0 } else { Self::tier(venue) };
        let mut call = venue.call(request, &params, key.as_deref(), ())?;
        pool::admit(&mut call, endpoint, tier, T::WEIGHT)?;
        self.run(endpoint, &mut call)
    }

    fn advance(&mut self, enforcer: &mut Enforcer) {
        let (size, period_ms) = T::WEIGHT.map_or((0, 1_000), |pool| pool.as_weight(enforcer));
        enforcer.recorder.roll(enforcer.now_ms, period_ms, size.into());
    }
}

fn reply<T: TableVenue>(request: &Request, now_ms: u64, result: CallResult) -> Response {
    let (status, body) = match result {
        Ok(data) => (200, T::envelope(request, now_ms, data)),
        Err(error) => T::errors(request).reply(error, now_ms),
    };
    json_reply(now_ms, status, body)
}
