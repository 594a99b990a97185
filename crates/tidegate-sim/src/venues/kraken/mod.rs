//! Simulates Kraken's spot API, following its documentation. `docs/simulator.md` lists what is assumed where that is
//! silent.

mod auth;
mod engine_limits;
mod errors;
mod market_data;
mod orders;
mod routes;
mod sockets;
mod views;

use self::auth::AuthState;
use self::engine_limits::EngineLimits;
use crate::venues::prelude::*;

const PUBLIC_PREFIX: &str = "/0/public/";

// Kraken says that one public call a second is safe. It does not publish the burst, so this size is assumed.
const PUBLIC_BURST: u32 = 15;
const PUBLIC_PER_SECOND: f64 = 1.0;
/// How far failed calls can push a counter above its size, in seconds of draining. They count too, so a client that
/// keeps calling stays blocked for longer.
const OVERFLOW_SECONDS: f64 = 5.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tier {
    counter_size: u32,
    counter_per_second: f64,
    engine: EngineLimits,
}

const fn tier(counter: (u32, f64), engine: (u32, f64), max_open_orders: usize) -> Tier {
    let engine = EngineLimits { threshold: engine.0, per_second: engine.1, max_open_orders };
    Tier { counter_size: counter.0, counter_per_second: counter.1, engine }
}

const TIERS: [(&str, Tier); 3] = [
    ("starter", tier((15, 0.33), (60, 1.0), 60)),
    ("intermediate", tier((20, 0.5), (125, 2.34), 80)),
    ("pro", tier((20, 1.0), (180, 3.75), 225)),
];

/// Kraken's spot exchange, as seen from one IP address. A key's secret is
/// [`SECRET_BASE64`](crate::SECRET_BASE64).
pub type Kraken = Venue<KrakenRules>;

#[derive(Debug, Default)]
pub struct KrakenRules {
    auth: AuthState,
}

impl Kraken {
    fn serve_public(&mut self, request: &Request, name: &str) -> CallResult {
        let handler = routes::public(name).ok_or(CallError::NoRoute)?;
        let params = Params::of(request);
        let pair = market_data::instrument(&params).ok().filter(|_| matches!(name, "OHLC" | "Trades"));
        let scope =
            pair.map_or_else(|| "public".to_owned(), |pair| format!("public {}", market_data::pair_id(pair)));
        take_or_penalise(&mut self.enforcer, &Limit::bucket(scope, PUBLIC_BURST, PUBLIC_PER_SECOND), 1.0)?;
        handler(&mut Call::new(name, &params, &mut self.enforcer, self.traders.of(None)?))
    }

    fn serve_private(&mut self, request: &Request, name: &str) -> CallResult {
        self.enforcer.check_ban()?;
        let tier = self.tier_limits();
        let route = routes::private(name).filter(|_| request.method() == http::Method::POST);
        let (cost, handler) = route.ok_or(CallError::NoRoute)?;
        let is_json = request.body().trim_ascii_start().starts_with(b"{");
        let params = if is_json { Params::of_json(request) } else { Params::of(request) };
        // A call from a WebSocket has no nonce, and is not charged to the key's counter.
        if let Some(key) = socket_key(request) {
            let trader = self.traders.of(Some(key?))?;
            return handler(&mut Call::new(name, &params, &mut self.enforcer, trader), tier.engine);
        }
        let key = auth::verify(request, &params)
            .inspect_err(|error| self.rules.auth.record_failure(*error, &mut self.enforcer))?;
        let trader = self.traders.of(Some(key))?;

        let counter = Limit::bucket(format!("private@{key}"), tier.counter_size, tier.counter_per_second);
        if let Err(error) = self.rules.auth.use_nonce(key, &params) {
            self.enforcer.meter(&counter).penalise(cost, OVERFLOW_SECONDS);
            self.rules.auth.record_failure(error, &mut self.enforcer);
            return Err(error);
        }
        if cost > 0.0 {
            take_or_penalise(&mut self.enforcer, &counter, cost)?;
        }
        if name == "GetWebSocketsToken" {
            return Ok(json!({ "token": sockets::token_of(key), "expires": 900 }));
        }
        handler(&mut Call::new(name, &params, &mut self.enforcer, trader), tier.engine)
    }
}

fn take_or_penalise(enforcer: &mut Enforcer, limit: &Limit, cost: f64) -> Result<(), CallError> {
    enforcer.take(limit, cost).inspect_err(|_| enforcer.meter(limit).penalise(cost, OVERFLOW_SECONDS))
}

impl VenueRules for KrakenRules {
    type Tier = Tier;
    const TIERS: &[(&str, Tier)] = &TIERS;
    const STREAM_PROTOCOL: &StreamProtocol = &sockets::STREAM_PROTOCOL;
    /// A ban locks out every key, but public calls still work.
    const HAS_BANS: bool = true;

    fn serve(venue: &mut Kraken, request: &Request) -> CallResult {
        let path = request.uri().path();
        match (path.strip_prefix(PUBLIC_PREFIX), path.strip_prefix("/0/private/")) {
            (Some(name), _) => venue.serve_public(request, name),
            (_, Some(name)) => venue.serve_private(request, name),
            (None, None) => Err(CallError::NoRoute),
        }
    }

    fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
        errors::reply(now_ms, request.uri().path().starts_with(PUBLIC_PREFIX), result)
    }

    fn sign(signer: Signer<'_>) {
        auth::sign(signer);
    }
}
