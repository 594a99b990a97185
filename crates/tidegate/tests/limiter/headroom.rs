//! The estimate of how many more bots fit, put to a simulated exchange: that many fit, and half as many again do not.

use std::time::Duration;

use tidegate::embed::history::Headroom;
use tidegate::{Call, Limiter, ManualClock, Pool, Priority, Reply, Route, Verdict};
use tidegate_sim::{Limit, Network, Plain};

use crate::bench::{millis, secs};
use crate::simulations::own_api;
use crate::world::{Demand, World};

/// Each allows 50 a second.
const LIMITS: [Limit; 3] = [
    Limit::Fixed { limit: 3_000, period: secs(60) },
    Limit::Sliding { limit: 500, period: secs(10) },
    Limit::Bucket { capacity: 100, refill: 50, period: secs(1) },
];
const RUN: Duration = secs(180);

/// A light bot, and so many that each spend about 4 a second.
fn fleet(limit: Limit, heavy: u64) -> World<Plain> {
    let (exchange, builder) = own_api(limit, true);
    let mut world = World::new(1, exchange, builder);
    world.network = Network::new(1, millis(5), millis(20));
    world.add(Demand { rest: secs(1), ..Demand::endless("light", "/read?cost=1", 1) });
    for bot in 0..heavy {
        world.add(Demand { rest: secs(2), ..Demand::endless(format!("grid-{bot}"), "/read?cost=8", 1) });
    }
    world.run(RUN);
    world
}

fn estimate(limiter: &Limiter) -> Headroom {
    let history = limiter.record_history().usage(secs(86_400), u16::MAX).unwrap();
    Headroom::estimate(&limiter.snapshot().unwrap(), history.first(), &[limiter.venue()])
}

#[test]
fn as_many_more_bots_as_estimated_keep_their_pace_and_clearly_more_do_not() {
    for limit in LIMITS {
        let first = fleet(limit, 2);
        let (headroom, pace) = (estimate(first.limiter()), first.served["grid-0"].calls as f64);
        let more = headroom.more_bots().unwrap();
        assert!(
            headroom.describe("api").contains(&format!("about {more} more bots like `grid-")),
            "{headroom:?}"
        );

        let slowest =
            |world: &World<Plain>| world.served.values().map(|bot| bot.calls).min().unwrap() as f64 / pace;
        let (mut full, overfull) = (fleet(limit, 2 + more), fleet(limit, 2 + more * 3 / 2 + 1));
        assert!(slowest(&full) > 0.97 && full.stats().refused == 0, "{limit:?}: {more}, {}", slowest(&full));
        assert!(slowest(&overfull) < 0.9, "{limit:?}: {more}, {}", slowest(&overfull));
        assert_eq!(estimate(full.limiter()).more_bots(), Some(0), "{limit:?}");
        assert!(matches!(estimate(overfull.limiter()), Headroom::Throttled { .. }), "{limit:?}");
    }
}

struct Bots {
    limiter: Limiter,
    clock: ManualClock,
}

impl Bots {
    /// 1,000 a minute for the address, 100 orders a minute for each account, and 100 a minute for each of two endpoints.
    fn new() -> Bots {
        let file = r#"
            name = "api"
            pools.weight = { limit = 1000, period = "1m" }
            pools.orders = { limit = 100, period = "1m", per = "account" }
            pools.each = { limit = 100, period = "1m", per = ["ip", "endpoint"] }
            [routes]
            "GET /read" = { priority = "market", cost.weight = 10 }
            "GET /one" = { priority = "market", cost.each = 1 }
            "GET /two" = { priority = "market", cost.each = 1 }
            "POST /order" = { priority = "order", cost.orders = 1 }
        "#;
        let (config, clock) = (tidegate::Config::parse(file).unwrap(), ManualClock::new());
        Bots { limiter: Limiter::builder("api").config(&config).clock(&clock).build().unwrap(), clock }
    }

    /// Makes each call ten times a minute.
    fn run(&self, minutes: u32, calls: &[Call]) -> Headroom {
        for _ in 0..minutes * 10 {
            for call in calls {
                self.limiter.try_acquire(call.clone().bot("grid")).unwrap().finish(Reply::of(Verdict::Ok));
            }
            self.limiter.record_history();
            self.clock.advance(secs(6));
        }
        estimate(&self.limiter)
    }
}

#[test]
fn too_little_use_gives_no_figure() {
    let bots = Bots::new();
    assert_eq!(bots.run(0, &[]), Headroom::Unknown);
    assert_eq!(bots.run(1, &[Call::get("/read")]), Headroom::Unknown);
    assert_eq!(bots.run(2, &[Call::get("/read")]).more_bots(), Some(8));
}

#[test]
fn bots_that_ran_last_night_are_judged_by_the_stored_usage() {
    let bots = Bots::new();
    bots.run(30, &[Call::get("/read"), Call::get("/read")]);
    bots.clock.advance(secs(8 * 3_600));
    let text = bots.run(3, &[Call::get("/read")]).describe("api");
    assert!(text.contains("about 3 more bots like `grid`") && text.contains("busiest time"), "{text}");
}

#[test]
fn outside_traffic_takes_room() {
    let bots = Bots::new();
    bots.run(3, &[Call::get("/read")]);
    bots.limiter.report(&Call::get("/read"), Reply::of(Verdict::Ok).used("weight", 550)).unwrap();
    assert_eq!(estimate(&bots.limiter).more_bots(), Some(3));
}

#[test]
fn a_pool_of_the_account_limits_only_bots_on_that_account() {
    let order = Call::post("/order").account("main");
    let both =
        Bots::new().run(3, &[Call::get("/read"), order.clone(), order.clone(), order.clone(), order.clone()]);
    assert_eq!(both.more_bots(), Some(8));
    assert!(
        both.describe("api").ends_with("On the same account, pool `orders` has room for about 1 more bot.")
    );
    let only_orders = Bots::new().run(3, &[order]);
    assert!(
        only_orders.describe("api").contains("spends nothing that a bot with another account would share")
    );
}

#[test]
fn each_endpoint_of_a_pool_is_counted_by_itself() {
    let (bots, calls) = (Bots::new(), [Call::get("/one"), Call::get("/two"), Call::get("/two")]);
    assert_eq!(bots.run(30, &calls).more_bots(), Some(3));
    bots.clock.advance(secs(3 * 3_600));
    assert_eq!(estimate(&bots.limiter).more_bots(), Some(3));
}

#[test]
fn a_venue_that_was_defined_in_a_bots_code_is_judged_by_its_snapshot_alone() {
    let (clock, route) = (ManualClock::new(), Route::new(Priority::Market).cost("calls", 10));
    let builder =
        Limiter::builder("api").pool("calls", Pool::sliding(1_000.0, secs(60))).route("GET /read", route);
    let bots = Bots { limiter: builder.clock(&clock).build().unwrap(), clock };
    bots.run(3, &[Call::get("/read")]);
    assert_eq!(Headroom::estimate(&bots.limiter.snapshot().unwrap(), None, &[]).more_bots(), Some(8));
}
