//! Simulates Kraken's spot API, following its documentation. `docs/venues/kraken.md` lists what is assumed where that is
//! silent.

mod auth;
mod engine_limits;
mod errors;
mod market_data;
mod order_events;
mod orders;
mod routes;
mod sockets;
mod views;

use self::auth::AuthState;
use crate::venues::prelude::*;

const PUBLIC_PREFIX: &str = "/0/public/";

// Kraken says that one public call a second is safe. It does not publish the burst, so this size is assumed.
const PUBLIC_BURST: u32 = 15;
const PUBLIC_PER_SECOND: f64 = 1.0;
/// How far failed calls can push a counter above its size, in seconds of draining. They count too, so a client that
/// keeps calling stays blocked for longer.
const OVERFLOW_SECONDS: f64 = 5.0;

/// The limits of an account's tier. Each counter has a size, and drains by the second figure in a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tier {
    key_counter: (u32, f64),
    engine_counter: (u32, f64),
    max_open_orders: usize,
}

type Call<'a> = crate::common::Call<'a, Tier>;

/// Kraken's spot exchange, as seen from one IP address. A key's secret is
/// [`SECRET_BASE64`](crate::SECRET_BASE64).
pub type Kraken = Venue<KrakenRules>;

#[derive(Debug, Default)]
pub struct KrakenRules {
    auth: AuthState,
}

impl KrakenRules {
    /// Checks a private call's signature and nonce, charges `cost` to its key's counter, and returns the key.
    fn admit<'a>(
        &mut self,
        venue: &mut VenueState,
        request: &'a Request,
        params: &Params,
        cost: f64,
    ) -> Result<&'a str, CallError> {
        let key = auth::verify(request, params)
            .inspect_err(|error| self.auth.record_failure(error, &mut venue.enforcer))?;
        // A key beyond the venue's maximum must be refused before it gets a counter and a nonce.
        venue.traders.of(Some(key))?;
        let (size, per_second) = Self::tier(venue).key_counter;
        let counter = Limit::bucket(format!("private@{key}"), size, per_second);
        self.auth.use_nonce(key, params).inspect_err(|error| {
            venue.enforcer.meter(&counter).penalise(cost, OVERFLOW_SECONDS);
            self.auth.record_failure(error, &mut venue.enforcer);
        })?;
        if cost > 0.0 {
            take_or_penalise(&mut venue.enforcer, &counter, cost)?;
        }
        Ok(key)
    }
}

fn take_or_penalise(enforcer: &mut Enforcer, limit: &Limit, cost: f64) -> Result<(), CallError> {
    enforcer.take(limit, cost).inspect_err(|_| enforcer.meter(limit).penalise(cost, OVERFLOW_SECONDS))
}

impl VenueRules for KrakenRules {
    type Tier = Tier;
    const TIERS: &[(&str, Tier)] = &[
        ("starter", Tier { key_counter: (15, 0.33), engine_counter: (60, 1.0), max_open_orders: 60 }),
        ("intermediate", Tier { key_counter: (20, 0.5), engine_counter: (125, 2.34), max_open_orders: 80 }),
        ("pro", Tier { key_counter: (20, 1.0), engine_counter: (180, 3.75), max_open_orders: 225 }),
    ];
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    /// A ban locks out every key, but public calls still work.
    const HAS_BANS: bool = true;
    const REPLY: fn(&Request, u64, CallResult) -> Response = errors::reply;
    const SIGN: fn(Signer<'_>) = auth::sign;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let (path, tier) = (request.uri().path(), Self::tier(venue));
        if let Some(name) = path.strip_prefix(PUBLIC_PREFIX) {
            let (handler, params) = (routes::public(name).ok_or(CallError::NoRoute)?, Params::of(request));
            let pair = market_data::instrument(&params).ok().filter(|_| matches!(name, "OHLC" | "Trades"));
            let scope =
                pair.map_or("public".to_owned(), |pair| format!("public {}", market_data::pair_id(pair)));
            let counter = Limit::bucket(scope, PUBLIC_BURST, PUBLIC_PER_SECOND);
            take_or_penalise(&mut venue.enforcer, &counter, 1.0)?;
            return handler(&mut venue.call(request, &params, None, tier)?);
        }
        let name = path.strip_prefix("/0/private/").ok_or(CallError::NoRoute)?;
        venue.enforcer.check_ban()?;
        let route = routes::private(name).filter(|_| request.method() == http::Method::POST);
        let (cost, handler) = route.ok_or(CallError::NoRoute)?;
        let is_json = request.body().trim_ascii_start().starts_with(b"{");
        let params = if is_json { Params::of_json(request) } else { Params::of(request) };
        // A call from a WebSocket has no nonce, and is not charged to the key's counter.
        let key = socket_key(request).unwrap_or_else(|| self.admit(venue, request, &params, cost))?;
        if name == "GetWebSocketsToken" {
            return Ok(json!({ "token": token_of(key), "expires": 900 }));
        }
        handler(&mut venue.call(request, &params, Some(key), tier)?)
    }
}
