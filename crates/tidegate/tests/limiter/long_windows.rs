//! In a long sliding window with costly reads, downloads fill the budget and delay neither a trader nor a light bot.

use std::time::Duration;

use tidegate::{Call, Config, Limiter, LimiterBuilder};
use tidegate_sim::{Exchange, Request, Response, Stats};

use crate::bench::{Bench, millis, secs};
use crate::world::{Demand, World};

const VENUE: &str = r#"
[venues.api]
pools.weight = { limit = 1200, period = "1m" }

[venues.api.routes]
"GET /book" = { priority = "market", cost = 2 }
"GET /meta" = { priority = "market", cost = 20 }
"GET /state" = { priority = "account", cost = 2 }
"GET /order" = { priority = ["reduce => exit", "order"], cost = 1 }
"GET /cancel" = { priority = "cancel", cost = 1 }

[venues.api.routes."GET /candles"]
priority = "market"
cost = ["end >= start => 20 + ceil(min(5000, (end - start) / millis(interval) + 1) / 60)", 104]
on_success = "20 + ceil(count(body) / 60)"
"#;

fn builder() -> LimiterBuilder {
    Limiter::builder("api").config(&Config::parse(VENUE).unwrap())
}

#[derive(Default)]
struct Api {
    spent: Vec<(Duration, u64)>,
    refused: u64,
}

impl Exchange for Api {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let candles: u64 =
            request.uri().query().and_then(|query| query.rsplit_once("has=")?.1.parse().ok()).unwrap_or(0);
        let cost = match request.uri().path() {
            "/candles" | "/meta" => 20 + candles.div_ceil(60),
            "/book" | "/state" => 2,
            _ => 1,
        };
        let used: u64 = self.spent.iter().filter(|(at, _)| *at + secs(60) > now).map(|(_, cost)| cost).sum();
        self.refused += u64::from(used + cost > 1_200);
        self.spent.push((now, cost));
        http::Response::new(serde_json::to_vec(&vec![0; candles as usize]).unwrap())
    }

    fn stats(&self) -> Stats {
        Stats::default()
    }
}

fn add_trader(world: &mut World<Api>, process: usize) {
    for bot in ["order", "cancel"] {
        world.add(Demand { process, rest: secs(2), ..Demand::endless(bot, format!("/{bot}"), 1) });
    }
}

#[test]
fn four_downloads_fill_the_window_and_delay_neither_a_trader_nor_a_light_bot() {
    let short = "/candles?start=0&end=29940000&interval=1m&has=500";
    let mixed = ["/candles?has=5000", short, "/candles?has=2000", "/meta"];
    let mut failures = Vec::new();
    for (seed, downloads, light, rest, processes) in [
        (1, mixed, "/book", 3, 6),
        (2, mixed, "/meta", 10, 6),
        (3, mixed, "/state", 2, 1),
        (4, ["/candles?has=5000"; 4], "/book", 3, 6),
        (5, [short; 4], "/book", 3, 1),
        (6, ["/meta"; 4], "/meta", 5, 6),
    ] {
        let mut world = World::new(seed, Api::default(), builder);
        world.network = tidegate_sim::Network::new(seed, millis(5), millis(80));
        for (at, line) in downloads.into_iter().enumerate() {
            world.add(Demand { process: at % processes, ..Demand::endless(format!("reader{at}"), line, 2) });
        }
        add_trader(&mut world, 4 % processes);
        world.run(secs(7));
        world.add(Demand { process: 5 % processes, rest: secs(rest), ..Demand::endless("light", light, 1) });
        world.run(secs(593));
        let share = world.exchange.spent.iter().map(|(_, cost)| cost).sum::<u64>() as f64 / 12_000.0;
        let [order, cancel, light] = ["order", "cancel", "light"].map(|bot| world.served[bot].longest_wait);
        let fewest = (0..4).map(|at| world.served[&format!("reader{at}")].calls).min().unwrap();
        let summary =
            format!("seed {seed}: {share} used; waits {order:?} {cancel:?} {light:?}; fewest {fewest}");
        println!("{summary}");
        if share < 0.9
            || world.exchange.refused > 0
            || !(order + cancel).is_zero()
            || light > secs(2)
            || fewest < 10
        {
            failures.push(summary);
        }
    }
    assert_eq!(failures, [""; 0]);
}

#[test]
fn readers_that_rest_for_a_moment_leave_room_for_a_trader() {
    let mut world = World::new(1, Api::default(), builder);
    for reader in 0..4 {
        world.add(Demand { rest: millis(1_100), ..Demand::endless(reader, "/meta", 1) });
    }
    add_trader(&mut world, 0);
    world.run(secs(180));
    let waits = ["order", "cancel"].map(|bot| world.served[bot].longest_wait);
    assert_eq!((waits, world.exchange.refused), ([Duration::ZERO; 2], 0));
}

#[test]
fn a_light_bot_that_first_appears_in_a_full_window_is_served_within_two_seconds() {
    let short = "/candles?start=0&end=29940000&interval=1m&has=500";
    let mixes = [["/candles?has=5000", short, "/candles?has=2000", "/meta"], [short; 4], ["/meta"; 4]];
    let mut failures = Vec::new();
    for (seed, downloads) in (0..).zip(mixes) {
        for (light, arrives) in [("/book", 58), ("/meta", 58), ("/meta", 100)] {
            let mut world = World::new(seed, Api::default(), builder);
            world.network = tidegate_sim::Network::new(seed, millis(5), millis(80));
            for (process, line) in downloads.into_iter().enumerate() {
                world.add(Demand { process, ..Demand::endless(process, line, 2) });
            }
            add_trader(&mut world, 4);
            world.run(secs(arrives));
            world.add(Demand { process: 5, ..Demand::burst("light", light, 1) });
            world.run(secs(120 - arrives));
            let share = world.exchange.spent.iter().map(|(_, cost)| cost).sum::<u64>() as f64 / 2_400.0;
            let (calls, wait) = (world.served["light"].calls, world.served["light"].longest_wait);
            if calls != 1 || wait > secs(2) || share < 0.9 || world.exchange.refused > 0 {
                failures.push(format!("seed {seed}, {light} at {arrives} s: waited {wait:?}, {share} used"));
            }
        }
    }
    assert_eq!(failures, [""; 0]);
}

#[test]
fn a_read_holds_the_most_that_it_can_cost_and_settles_at_what_it_returned() {
    for (query, most) in [
        ("start=1800000000000&end=1800089100000&interval=15m", 22.0),
        ("start=0&end=1800000000000&interval=1m", 104.0),
        ("start=0&end=60000&interval=odd", 104.0),
        ("interval=1h", 104.0),
    ] {
        let bench = Bench::new(builder());
        let permit = bench.take(Call::get(format!("/candles?{query}")));
        assert_eq!(bench.pool("weight").held, most, "{query}");
        bench.finish(permit, 200, &[], "[1,2,3]");
        assert_eq!(bench.pool("weight").used, 21.0);
    }
}
