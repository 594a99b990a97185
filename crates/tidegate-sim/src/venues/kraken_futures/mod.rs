//! Simulates Kraken Futures, following its documentation. `docs/venues/kraken.md` lists what is assumed where that is
//! silent.

mod auth;
mod errors;
mod market_data;
mod order_events;
mod orders;
mod routes;
mod sockets;
mod views;

use std::collections::HashMap;

use self::auth::NonceHistory;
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
    nonces: HashMap<String, NonceHistory>,
}

impl VenueRules for KrakenFuturesRules {
    type Tier = ();
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    const REPLY: fn(&Request, u64, CallResult) -> Response = errors::reply;
    const SIGN: fn(Signer<'_>) = auth::sign;

    fn serve(&mut self, venue: &mut VenueState, request: &Request) -> CallResult {
        let (path, params) = (request.uri().path(), Params::of(request));
        let (cost, handler) =
            routes::find(request.method().as_str(), path, &params).ok_or(CallError::NoRoute)?;
        let key = (cost != Cost::Public).then(|| auth::verify(request)).transpose()?;
        let mut call = venue.call(request, &params, key, ())?;
        if let Some((key, nonce)) = key.zip(header(request, "nonce")) {
            self.nonces.entry(key.to_owned()).or_default().spend(nonce, call.now_ms)?;
        }
        match cost {
            Cost::Public => {}
            Cost::Derivatives(cost) => {
                call.enforcer
                    .take(&Limit::window("derivatives", 500, 10_000, call.enforcer.shape), cost as f64)?;
            }
            Cost::History(cost) => {
                let limit = Limit::bucket("history", HISTORY_TOKENS, HISTORY_TOKENS_PER_SECOND);
                call.enforcer.take(&limit, cost as f64).inspect_err(|_| {
                    let missing = call.enforcer.meter(&limit).shortfall(cost as f64);
                    let seconds = (missing / HISTORY_TOKENS_PER_SECOND).ceil() as u64;
                    if routes::is_account_log(path) {
                        call.enforcer.report("rate-limit-reset", seconds);
                    }
                })?;
            }
        }
        handler(&mut call)
    }
}
