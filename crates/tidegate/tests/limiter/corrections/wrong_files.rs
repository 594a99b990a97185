//! With a limit or a weight that is wrong by a factor of five, a venue that reports usage never bans, and refuses
//! nothing after the first window. `--nocapture` prints the figures.

use std::time::Duration;

use tidegate::{Config, Limiter};
use tidegate_sim::{Binance, Exchange, Product, Request, Response, Stats, VenueOptions, simulators};

use super::DEPTH;
use crate::bench::{millis, secs};
use crate::world::{Demand, World};

const BOTS: usize = 4;
const CALLS_IN_FLIGHT_EACH: usize = 16;
const WINDOWS: u32 = 5;

/// A venue whose real figures differ from its file's.
struct Case {
    wrong: &'static str,
    exchange: Box<dyn Fn() -> Box<dyn Exchange>>,
    line: &'static str,
    /// How many of those calls the venue really allows in a window.
    allowed: u64,
    /// The share of them that must be made in the last two windows.
    least_use: f64,
}

fn case(
    wrong: &'static str,
    line: &'static str,
    allowed: u64,
    exchange: impl Fn() -> Box<dyn Exchange> + 'static,
) -> Case {
    Case { wrong, exchange: Box::new(exchange), line, allowed, least_use: 0.9 }
}

/// Changes the requests that reach a simulator, or its replies, so that its figures seem to be others.
struct Altered<F>(Box<dyn Exchange>, F);

impl<F: FnMut(&mut dyn Exchange, Duration, &Request) -> Response + Send> Exchange for Altered<F> {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        (self.1)(&mut *self.0, now, request)
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }

    fn sign(&self, request: &mut Request, key: &str, now: Duration, deadline: Option<Duration>) {
        self.0.sign(request, key, now, deadline);
    }
}

fn simulator(name: &str, weight_limit: Option<u64>) -> Box<dyn Exchange> {
    let found = simulators().find(|simulator| simulator.name == name).unwrap();
    (found.build)(&VenueOptions { weight_limit, ..VenueOptions::default() }).unwrap()
}

/// A simulator that charges each call five times.
fn five_times(name: &str) -> Box<dyn Exchange> {
    let repeat = |venue: &mut dyn Exchange, now, request: &Request| {
        for _ in 0..4 {
            venue.handle(now, request);
        }
        venue.handle(now, request)
    };
    Box::new(Altered(simulator(name, None), repeat))
}

/// A simulator that serves, and charges, every call as if it were to `target`.
fn redirected(name: &str, target: &'static str) -> Box<dyn Exchange> {
    let redirect = move |venue: &mut dyn Exchange, now, _: &Request| {
        venue.handle(now, &http::Request::get(target).body(Vec::new()).unwrap())
    };
    Box::new(Altered(simulator(name, None), redirect))
}

fn check(venue: &'static str, config: &str, key: Option<&'static str>, period: Duration, cases: &[Case]) {
    let mut failures = Vec::new();
    for case in cases {
        let (mut bans, mut first, mut later, mut least_use) = (0, 0, 0, f64::MAX);
        for seed in 0..std::env::var("TIDEGATE_TEST_SEEDS").map_or(1, |count| count.parse().unwrap()) {
            let config = Config::parse(config).unwrap();
            let builder = Box::new(move || Limiter::builder(venue).config(&config));
            let mut world = World::boxed(seed, (case.exchange)(), builder);
            world.skew = 0;
            world.run(millis(300));
            for process in 0..BOTS {
                world.add(Demand {
                    process,
                    key,
                    ..Demand::endless(process, case.line, CALLS_IN_FLIGHT_EACH)
                });
            }
            // The first of a short window is counted from the first reply, which can be that late.
            world.run(if period < secs(5) { period + millis(200) } else { period - millis(300) });
            let in_first = world.stats().refused;
            let calls = |world: &World<dyn Exchange>| world.served.values().map(|bot| bot.calls).sum::<u64>();
            let (measured, scale) = (2, if period < secs(5) { 5 } else { 1 });
            world.run(period * scale * (WINDOWS - 1 - measured));
            let before = calls(&world);
            world.run(period * scale * measured);
            let share = (calls(&world) - before) as f64 / (case.allowed * u64::from(scale * measured)) as f64;
            let stats = world.stats();
            (bans, first, later) = (bans + stats.bans, first.max(in_first), later + stats.refused - in_first);
            least_use = least_use.min(share);
        }
        let row =
            format!("| {venue} | {} | {bans} | {first} | {later} | {:.0}% |", case.wrong, least_use * 100.0);
        println!("{row}");
        if bans + later > 0 || least_use < case.least_use {
            failures.push(row);
        }
    }
    assert_eq!(
        failures, [""; 0],
        "venue, fault, bans, most refusals in the first window, later ones, least use"
    );
}

/// No bot reads `exchangeInfo`, so only a refusal can show a lower limit, and nothing shows a higher one.
#[test]
fn binance() {
    const TRADES: &str = "/api/v3/trades?symbol=BTCUSDT&limit=1";
    let limited = |limit| move || simulator("binance", Some(limit));
    let weighing = |path, weight| {
        move || {
            let mut exchange = Binance::new(Product::Spot);
            exchange.set_weight(path, weight);
            Box::new(exchange) as Box<dyn Exchange>
        }
    };
    let cases = [
        case("limit 5 times too high, weight 5", DEPTH, 240, limited(1_200)),
        case("limit 5 times too high, weight 25", TRADES, 48, limited(1_200)),
        Case { least_use: 0.19, ..case("limit 5 times too low", TRADES, 1_200, limited(30_000)) },
        case("weight 5, really 25", DEPTH, 240, weighing("/api/v3/depth", 25)),
        case("weight 25, really 125", TRADES, 48, weighing("/api/v3/trades", 125)),
        case("weight 25, really 5", TRADES, 1_200, weighing("/api/v3/trades", 5)),
    ];
    check("binance", "", None, secs(60), &cases);
}

/// Bybit allows 50 of these calls in a second. A round trip takes 85 ms of each such window.
#[test]
fn bybit() {
    const ORDERS: &str = "/v5/order/realtime?category=linear&symbol=BTCUSDT";
    let check = |venue, config: &str, case| {
        check(venue, config, Some("key"), secs(1), &[Case { least_use: 0.8, ..case }])
    };
    let real = || simulator("bybit", None);
    let too_high = r#"venues.bybit.routes."GET /v5/order/realtime".limit = 250"#;
    check("bybit", too_high, case("limit 5 times too high", ORDERS, 50, real));
    check("bybit", "", case("weight 1, really 5", ORDERS, 10, || five_times("bybit")));

    // A limit that overrides the built-in one is never raised, so the low one is in a file of its own.
    let too_low = r#"
        [venues.like-bybit.pools.private]
        limit = 10
        period = "1s"
        per = ["account", "endpoint"]
        limit_header = "x-bapi-limit"
        remaining_header = "x-bapi-limit-status"
    "#;
    check("like-bybit", too_low, case("limit 5 times too low", ORDERS, 50, real));
}

/// Bitvavo blocks an address at its first breach.
#[test]
fn bitvavo() {
    const TRADES: &str = "/v2/BTC-USDT/trades?limit=1";
    let cases = [
        case("limit 5 times too high", TRADES, 40, || simulator("bitvavo", Some(200))),
        case("limit 5 times too low", TRADES, 1_000, || simulator("bitvavo", Some(5_000))),
        case("weight 5, really 25", TRADES, 40, || redirected("bitvavo", "/v2/ticker/24h")),
        case("weight 5, really 1", TRADES, 1_000, || redirected("bitvavo", "/v2/time")),
    ];
    check("bitvavo", "", None, secs(60), &cases);
}

/// KuCoin's window starts at the first request.
#[test]
fn kucoin() {
    const STATS: &str = "/api/v1/market/stats?symbol=BTC-USDT";
    const CURRENCIES: &str = "/api/v3/currencies";
    let cases = [
        case("weight 3, really 15", CURRENCIES, 133, || redirected("kucoin", STATS)),
        case("weight 15, really 3", STATS, 666, || redirected("kucoin", "/api/v1/isolated/symbols")),
    ];
    check("kucoin", "", None, secs(30), &cases);
    let cases = [case("limit 5 times too high", STATS, 133, || simulator("kucoin", None))];
    check("kucoin", "venues.kucoin.pools.public.limit = 10000", None, secs(30), &cases);
}
