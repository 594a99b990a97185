//! The demo's imitation of a ccxt bot on Binance: it polls the market and its orders, and cancels one now and then.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::{Method, Request};
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Failure;

/// ccxt's default, for both its request timeout and its `recvWindow`.
const TIMEOUT: Duration = Duration::from_secs(10);
const CANDLES_EVERY: Duration = Duration::from_secs(2);
/// How long freqtrade waits after each refusal in a row. Like ccxt, it does not read `Retry-After`.
pub(super) const BACKOFF_SECONDS: [u64; 4] = [1, 2, 5, 10];

struct Endpoint {
    method: Method,
    path: &'static str,
    weight: u32,
    is_signed: bool,
}

const fn public(path: &'static str, weight: u32) -> Endpoint {
    Endpoint { method: Method::GET, path, weight, is_signed: false }
}

const fn signed(method: Method, path: &'static str, weight: u32) -> Endpoint {
    Endpoint { method, path, weight, is_signed: true }
}

static PLACE: Endpoint = signed(Method::POST, "order", 1);
static CANCEL: Endpoint = signed(Method::DELETE, "order", 1);
/// The reads that a bot cycles through, each with its parameters besides the symbol.
static READS: [(Endpoint, &str); 5] = [
    (public("ticker/24hr", 2), ""),
    (public("depth", 5), "&limit=20"),
    (public("klines", 2), "&interval=1m&limit=20"),
    (public("trades", 25), "&limit=20"),
    (signed(Method::GET, "openOrders", 6), ""),
];

pub(super) struct Bot {
    coin: &'static str,
    base_url: String,
    throttle: Option<Throttle>,
    client: Client<HttpConnector, Empty<Bytes>>,
    /// How many of its calls the gateway refused without sending them.
    pub(super) refused_unsent: AtomicU64,
}

impl Bot {
    pub(super) fn new(coin: &'static str, base_url: String, throttle: Option<Throttle>) -> Bot {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new()).build(connector);
        Bot { coin, base_url, throttle, client, refused_unsent: AtomicU64::new(0) }
    }

    /// Places bids far under the market, numbered from 0, to be cancelled later.
    pub(super) async fn place_bids(&self, count: u32) -> Result<(), Failure> {
        for number in 0..count {
            let bid = format!(
                "&side=BUY&type=LIMIT&timeInForce=GTC&quantity=1&price=10&newClientOrderId=bid-{number}"
            );
            if !self.succeeds(&PLACE, &bid).await {
                return Err(Failure::failed(format!("the {} bot could not place its orders", self.coin)));
            }
        }
        Ok(())
    }

    /// Tries once to cancel a bid, and returns how long that took if it succeeded.
    pub(super) async fn cancel_bid(&self, number: u32) -> Option<Duration> {
        let asked = Instant::now();
        self.succeeds(&CANCEL, &format!("&origClientOrderId=bid-{number}")).await.then(|| asked.elapsed())
    }

    /// Makes one read after another, as fast as it is allowed.
    pub(super) async fn poll(&self, first_read: usize, end: Instant) {
        let mut failures_in_a_row = 0;
        for (endpoint, parameters) in READS.iter().cycle().skip(first_read) {
            if Instant::now() >= end {
                return;
            }
            if self.succeeds(endpoint, parameters).await {
                failures_in_a_row = 0;
            } else {
                let backoff = BACKOFF_SECONDS[failures_in_a_row.min(BACKOFF_SECONDS.len() - 1)];
                failures_in_a_row += 1;
                sleep_until(Instant::now() + Duration::from_secs(backoff)).await;
            }
        }
    }

    /// Polls, with no API key, the same candles as every other bot, so that the dashboard shows reads being shared.
    pub(super) async fn follow_candles(&self, end: Instant) {
        while Instant::now() < end {
            let url = format!("{}/api/v3/klines?symbol=BTCUSDT&interval=1m&limit=20", self.base_url);
            if let Ok(url) = url.parse() {
                let _ = timeout(TIMEOUT, self.client.get(url)).await;
            }
            sleep_until(Instant::now() + CANDLES_EVERY).await;
        }
    }

    async fn succeeds(&self, endpoint: &Endpoint, parameters: &str) -> bool {
        if let Some(throttle) = &self.throttle {
            throttle.wait(endpoint.weight).await;
        }
        timeout(TIMEOUT, self.send(endpoint, parameters)).await.is_ok_and(|reply| reply.is_some())
    }

    /// Sends a request, and returns the body if it succeeded.
    async fn send(&self, endpoint: &Endpoint, parameters: &str) -> Option<Bytes> {
        let query = format!("symbol={}USDT{parameters}", self.coin);
        let query = if endpoint.is_signed { with_signature(&query) } else { query };
        let request = Request::builder()
            .method(&endpoint.method)
            .uri(format!("{}/api/v3/{}?{query}", self.base_url, endpoint.path))
            .header("x-mbx-apikey", self.coin)
            .header("x-sim-bot", self.coin)
            .body(Empty::new());
        let (head, body) = self.client.request(request.ok()?).await.ok()?.into_parts();
        if head.headers.contains_key("tidegate-refused") {
            self.refused_unsent.fetch_add(1, Ordering::Relaxed);
        }
        let body = body.collect().await.ok()?.to_bytes();
        head.status.is_success().then_some(body)
    }
}

fn with_signature(query: &str) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let payload = format!("{query}&recvWindow={}&timestamp={}", TIMEOUT.as_millis(), now.as_millis());
    format!("{payload}&signature={}", tidegate_sim::sign(&payload))
}

/// A bot's own limiter, as in ccxt: one queue, and a gap after each call in proportion to its weight.
pub(super) struct Throttle {
    time_per_weight: Duration,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub(super) fn new(time_per_weight: Duration) -> Throttle {
        Throttle { time_per_weight, free_at: Mutex::new(Instant::now()) }
    }

    async fn wait(&self, weight: u32) {
        // Tokio's mutex is first come, first served, so sleeping with it held makes the other calls queue.
        let mut free_at = self.free_at.lock().await;
        sleep_until(*free_at).await;
        *free_at = Instant::now() + self.time_per_weight * weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::demo::scenario::Scenario;

    #[tokio::test]
    async fn a_bot_paces_itself_by_the_weights_that_the_venue_charges() {
        let simulator = Scenario::FULL.simulator().await.unwrap();
        let time_per_weight = Scenario::FULL.time_per_weight();
        let bot = Bot::new("ETH", simulator.url(), Some(Throttle::new(time_per_weight)));
        let started = Instant::now();
        for (endpoint, parameters) in &READS {
            assert!(bot.succeeds(endpoint, parameters).await);
        }
        // A placement is free, and waits out the gap after the last read.
        bot.place_bids(1).await.unwrap();
        let charged: u64 = simulator.stats().windows.iter().map(|window| window.used).sum();
        let expected: u32 = READS.iter().map(|(endpoint, _)| endpoint.weight).sum();
        assert_eq!(charged, u64::from(expected));
        assert!(started.elapsed() >= time_per_weight * expected);
    }
}
