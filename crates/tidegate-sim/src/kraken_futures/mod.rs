//! Kraken Futures' REST API, from its documentation. `docs/simulator.md` lists what is assumed where that is
//! silent.

mod auth;
mod errors;
mod orders;
mod quotes;
mod routes;
mod sockets;
mod views;

use std::time::Duration;

use self::auth::Nonces;
use self::routes::Cost;
use crate::common::call::Call;
use crate::common::judge::Judge;
use crate::common::meter::Limit;
use crate::common::problem::{Answer, Problem};
use crate::common::trader::Traders;
use crate::exchange::set_header;
use crate::params::Params;
use crate::{Dialect, Exchange, Request, Response, Shape, Stats};

const HISTORY_TOKENS: u32 = 100;
const HISTORY_TOKENS_PER_SECOND: f64 = 100.0 / 600.0;

/// Kraken Futures, as seen from one IP address. A key's secret is [`SECRET_BASE64`](crate::SECRET_BASE64).
///
/// Kraken does not say whether its two pools belong to the account or to the address. Here they belong to
/// the address, which is the stricter.
#[derive(Debug, Default)]
pub struct KrakenFutures {
    shape: Shape,
    nonces: Nonces,
    judge: Judge,
    traders: Traders,
}

impl KrakenFutures {
    /// A venue with a sliding window.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the shape of the `/derivatives` window.
    #[must_use]
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    fn serve(&mut self, request: &Request, wait_seconds: &mut Option<u64>) -> Answer {
        let (path, params) = (request.uri().path(), Params::of(request));
        let (cost, handler) =
            routes::find(request.method().as_str(), path, &params).ok_or(Problem::NoRoute)?;
        let key = (cost != Cost::Public).then(|| auth::verify(request)).transpose()?;
        let trader = self.traders.of(key)?;
        if let Some(key) = key {
            self.nonces.spend(key, request, self.judge.now_ms())?;
        }
        match cost {
            Cost::Public => {}
            Cost::Derivatives(cost) => {
                self.judge.take(&Limit::window("derivatives", 500, 10_000, self.shape), cost as f64)?;
            }
            Cost::History(cost) => {
                let limit = Limit::bucket("history", HISTORY_TOKENS, HISTORY_TOKENS_PER_SECOND);
                self.judge.take(&limit, cost.into()).inspect_err(|_| {
                    let missing = self.judge.meter(&limit).shortfall(cost.into());
                    let seconds = (missing / HISTORY_TOKENS_PER_SECOND).ceil() as u64;
                    *wait_seconds = routes::is_account_log(path).then_some(seconds);
                })?;
            }
        }
        handler(&mut Call::new(path, &params, &mut self.judge, trader))
    }
}

impl Exchange for KrakenFutures {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let now_ms = self.judge.begin(now);
        let mut wait_seconds = None;
        let answer = self.serve(request, &mut wait_seconds);
        self.judge.finish(request, &answer);
        let mut reply = errors::reply(now_ms, request.uri().path(), answer);
        if let Some(seconds) = wait_seconds {
            *reply.status_mut() = http::StatusCode::TOO_MANY_REQUESTS;
            set_header(&mut reply, "rate-limit-reset", seconds);
        }
        reply
    }

    fn dialect(&self) -> Option<&'static Dialect> {
        Some(&sockets::DIALECT)
    }

    fn stats(&self) -> Stats {
        self.judge.stats()
    }

    fn advance(&mut self, now: Duration) {
        self.judge.advance(now);
    }
}
