//! Kraken Futures' REST API, from its documentation. `docs/simulator.md` lists what is assumed where that is
//! silent.

mod auth;
mod errors;
mod market_data;
mod orders;
mod routes;
mod sockets;
mod views;

use self::auth::Nonces;
use self::routes::Cost;
use crate::common::call::Call;
use crate::common::error::{CallError, CallResult};
use crate::common::signer::Signer;
use crate::common::venue::{Venue, VenueRules};
use crate::exchange::set_header;
use crate::meter::Limit;
use crate::params::Params;
use crate::{Request, Response, Shape, StreamProtocol};

const HISTORY_TOKENS: u32 = 100;
const HISTORY_TOKENS_PER_SECOND: f64 = 100.0 / 600.0;

/// Kraken Futures, as seen from one IP address. A key's secret is [`SECRET_BASE64`](crate::SECRET_BASE64).
///
/// Kraken does not say whether its two pools belong to the account or to the address. Here they belong to
/// the address, which is the stricter.
pub type KrakenFutures = Venue<KrakenFuturesRules>;

#[derive(Debug, Default)]
pub struct KrakenFuturesRules {
    shape: Shape,
    nonces: Nonces,
}

impl KrakenFutures {
    /// Sets the shape of the `/derivatives` window.
    #[must_use]
    pub fn shape(mut self, shape: Shape) -> Self {
        self.rules.shape = shape;
        self
    }

    fn serve(&mut self, request: &Request, wait_seconds: &mut Option<u64>) -> CallResult {
        let (path, params) = (request.uri().path(), Params::of(request));
        let (cost, handler) =
            routes::find(request.method().as_str(), path, &params).ok_or(CallError::NoRoute)?;
        let key = (cost != Cost::Public).then(|| auth::verify(request)).transpose()?;
        let trader = self.traders.of(key)?;
        if let Some(key) = key {
            self.rules.nonces.spend(key, request, self.enforcer.now_ms())?;
        }
        match cost {
            Cost::Public => {}
            Cost::Derivatives(cost) => {
                self.enforcer
                    .take(&Limit::window("derivatives", 500, 10_000, self.rules.shape), cost as f64)?;
            }
            Cost::History(cost) => {
                let limit = Limit::bucket("history", HISTORY_TOKENS, HISTORY_TOKENS_PER_SECOND);
                self.enforcer.take(&limit, cost.into()).inspect_err(|_| {
                    let missing = self.enforcer.meter(&limit).shortfall(cost.into());
                    let seconds = (missing / HISTORY_TOKENS_PER_SECOND).ceil() as u64;
                    *wait_seconds = routes::is_account_log(path).then_some(seconds);
                })?;
            }
        }
        handler(&mut Call::new(path, &params, &mut self.enforcer, trader))
    }
}

impl VenueRules for KrakenFuturesRules {
    const STREAM_PROTOCOL: &'static StreamProtocol = &sockets::STREAM_PROTOCOL;
    const HAS_BANS: bool = false;

    fn reply(venue: &mut KrakenFutures, request: &Request) -> Response {
        let now_ms = venue.enforcer.now_ms();
        let mut wait_seconds = None;
        let result = venue.serve(request, &mut wait_seconds);
        venue.enforcer.finish(request, &result);
        let mut reply = errors::reply(now_ms, request.uri().path(), result);
        if let Some(seconds) = wait_seconds {
            *reply.status_mut() = http::StatusCode::TOO_MANY_REQUESTS;
            set_header(&mut reply, "rate-limit-reset", seconds);
        }
        reply
    }

    fn sign(signer: Signer<'_>) {
        auth::sign(signer);
    }
}
