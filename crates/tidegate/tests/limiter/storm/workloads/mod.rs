//! The calls that the simulated bots make at each venue. The routes have short replies, which keeps a long run quick.

mod binance;
mod bingx;
mod bitget;
mod bitvavo;
mod bybit;
mod coinbase;
mod deribit;
mod gate;
mod htx;
mod hyperliquid;
mod kraken;
mod kucoin;
mod mexc;
mod okx;

use std::time::Duration;

use crate::bench::secs;

/// Each call is a line as for a [`SimCall`](crate::world::SimCall). `{coin}`, `{id}` and `{key}` are filled in.
pub(super) struct Workload {
    pub(super) venue: &'static str,
    pub(super) public: &'static [&'static str],
    pub(super) private: &'static [&'static str],
    pub(super) trading: Option<Trading>,
    /// The longest that a caller may wait in the queue: several times what the slowest pool needs to serve everyone.
    pub(super) longest_wait: Duration,
    /// How long a full run injects faults for. Slow venues cost more time for each call, so they get no more than quick
    /// ones.
    pub(super) minutes: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Trading {
    /// A market order, and a limit order that rests.
    pub(super) buy: &'static str,
    pub(super) bid: &'static str,
    /// A reduce-only order, or a spot market sell.
    pub(super) exit: &'static str,
    pub(super) amend: Option<&'static str>,
    pub(super) cancel: &'static str,
    /// Every place where an order can be.
    pub(super) look_ups: &'static [&'static str],
    /// Market orders with no client id, singly or in batches.
    pub(super) market_orders: &'static [&'static str],
    /// The least rest between a bot's orders, as no read is promised a turn if those take the whole budget.
    pub(super) rest: Duration,
    /// A socket's path, and a message that subscribes to a topic.
    pub(super) stream: Option<[&'static str; 2]>,
    /// Turns a name into a client id of the form that the venue takes.
    pub(super) client_id: fn(&str) -> String,
    /// What shows, in a look-up's reply in lower case, that the order is cancelled.
    pub(super) cancelled: &'static str,
    pub(super) bots: Bots,
}

/// The bots that can trade at a venue. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Bots {
    /// An order cannot be cancelled by its client id, so none may rest.
    Takers,
    /// These look-ups cannot prove that an order was never placed, so `Orders` would rightly never send it again.
    Makers,
    Orders,
}

impl Trading {
    const USUAL: Trading = Trading {
        buy: "",
        bid: "",
        exit: "",
        amend: None,
        cancel: "",
        look_ups: &[],
        market_orders: &[],
        rest: Duration::ZERO,
        stream: None,
        client_id: str::to_owned,
        cancelled: "cancel",
        bots: Bots::Orders,
    };
}

/// What each caller of a route adds to the longest fair wait. Binance allows ten reads of withdrawals a minute, and a
/// priority that is outranked gets a tenth of them.
pub(super) fn time_per_turn(line: &str) -> Duration {
    if line.ends_with("/withdraw/history") { secs(60) } else { Duration::ZERO }
}

/// It fits in a signed 64-bit number.
fn hash_of(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 1
}

/// Every built-in venue. A seed picks one by its place, so a new one goes at the end.
pub(super) static VENUES: [Workload; 23] = [
    binance::SPOT,
    binance::US,
    binance::USDM,
    binance::COINM,
    okx::OKX,
    bybit::BYBIT,
    bitget::BITGET,
    kraken::SPOT,
    kraken::FUTURES,
    binance::OPTIONS,
    binance::PORTFOLIO,
    bingx::BINGX,
    bitvavo::BITVAVO,
    coinbase::COINBASE,
    deribit::DERIBIT,
    gate::GATE,
    gate::EU,
    htx::SPOT,
    htx::FUTURES,
    hyperliquid::HYPERLIQUID,
    kucoin::SPOT,
    kucoin::FUTURES,
    mexc::MEXC,
];

/// A made-up API with one pool, which is how users describe their own.
pub(super) static OWN_API: Workload = Workload {
    venue: "own API",
    public: &["/read", "/read", "/read?cost=2", "/read?cost=9"],
    private: &[],
    trading: None,
    longest_wait: secs(120),
    minutes: 5,
};
