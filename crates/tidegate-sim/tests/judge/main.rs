//! Tests that the simulators enforce what the exchanges document. The rest of the project's tests use the
//! simulators as their judge, so they rely on these.

#![cfg(test)]

mod binance_limits;
mod binance_trading;
mod bitget;
mod bybit;
mod every_venue;
mod kraken;
mod kraken_futures;
mod okx;
mod plain;
mod server;
mod signers;
mod sockets;

use std::time::Duration;

use serde_json::Value;
use tidegate_sim::{Exchange, Response, sign};

/// The time at which tests start. It is a whole number of hours, so every short window begins then.
const START_MS: u64 = 1_800_000_000_000;

fn at(ms: u64) -> Duration {
    Duration::from_millis(START_MS + ms)
}

/// Sends a call such as `GET /api/v3/time`, `ms` after the start.
fn send_as(key: &str, venue: &mut impl Exchange, ms: u64, call: &str) -> Response {
    let (method, target) = call.split_once(' ').unwrap();
    let request = http::Request::builder().method(method).uri(target);
    venue.handle(
        at(ms),
        &request.header("x-mbx-apikey", key).header("x-sim-bot", key).body(Vec::new()).unwrap(),
    )
}

fn send(venue: &mut impl Exchange, ms: u64, call: &str) -> Response {
    send_as("ann", venue, ms, call)
}

fn stamped(ms: u64, call: &str) -> String {
    let (route, query) = call.split_once('?').unwrap_or((call, "recvWindow=5000"));
    let query = format!("{query}&timestamp={}", START_MS + ms);
    format!("{route}?{query}&signature={}", sign(&query))
}

fn signed(venue: &mut impl Exchange, ms: u64, call: &str) -> Response {
    send(venue, ms, &stamped(ms, call))
}

fn body(reply: &Response) -> Value {
    serde_json::from_slice(reply.body()).unwrap()
}

fn header(reply: &Response, name: &str) -> Option<i64> {
    reply.headers().get(name).map(|value| value.to_str().unwrap().parse().unwrap())
}

/// Counts how many times in a row `call` returns true. It stops at 10,000, which is above every limit.
fn passes(mut call: impl FnMut() -> bool) -> usize {
    (0..10_000).take_while(|_| call()).count()
}
