//! Simulates Kraken Futures, following its documentation. `docs/simulator.md` lists what is assumed where that is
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
use crate::venues::prelude::*;

const HISTORY_TOKENS: u32 = 100;
const HISTORY_TOKENS_PER_SECOND: f64 = 100.0 / 600.0;

/// Kraken Futures, as seen from one IP address. A key's secret is [`SECRET_BASE64`](crate::SECRET_BASE64).
///
/// Kraken does not say whether its two pools belong to the account or to the address. Here they belong to
/// the address, which is the stricter.
pub type KrakenFutures = Venue<KrakenFuturesRules>;

#[derive(Debug, Default)]
pub struct KrakenFuturesRules {
    nonces: Nonces,
}

impl VenueRules for KrakenFuturesRules {
    type Tier = ();
    const TIERS: &[(&str, ())] = &[];
    const STREAM_PROTOCOL: &StreamProtocol = &sockets::STREAM_PROTOCOL;
    const HAS_BANS: bool = false;

    fn serve(venue: &mut KrakenFutures, request: &Request) -> CallResult {
        let (path, params) = (request.uri().path(), Params::of(request));
        let (cost, handler) =
            routes::find(request.method().as_str(), path, &params).ok_or(CallError::NoRoute)?;
        let key = (cost != Cost::Public).then(|| auth::verify(request)).transpose()?;
        let trader = venue.traders.of(key)?;
        if let Some(key) = key {
            venue.rules.nonces.spend(key, request, venue.enforcer.now_ms())?;
        }
        match cost {
            Cost::Public => {}
            Cost::Derivatives(cost) => {
                venue.enforcer.take(&Limit::window("derivatives", 500, 10_000, venue.shape), cost as f64)?;
            }
            Cost::History(cost) => {
                let limit = Limit::bucket("history", HISTORY_TOKENS, HISTORY_TOKENS_PER_SECOND);
                venue.enforcer.take(&limit, cost.into()).inspect_err(|_| {
                    let missing = venue.enforcer.meter(&limit).shortfall(cost.into());
                    let seconds = (missing / HISTORY_TOKENS_PER_SECOND).ceil() as u64;
                    if routes::is_account_log(path) {
                        venue.reply_headers.push(("rate-limit-reset", seconds));
                    }
                })?;
            }
        }
        handler(&mut Call::new(path, &params, &mut venue.enforcer, trader))
    }

    fn reply(request: &Request, now_ms: u64, result: CallResult) -> Response {
        errors::reply(now_ms, request.uri().path(), result)
    }

    fn sign(signer: Signer<'_>) {
        auth::sign(signer);
    }
}
