//! The accounting rule, reports and outsiders.

use tidegate::{Call, ErrorKind, Limiter, Pool, Priority, Reply, Route, Verdict};
use tidegate_sim::{Binance, Exchange, Product};

use crate::bench::{Bench, any, cancel, candles, headers, millis, ok, order, secs};
use crate::world::{Demand, World, share_used};

const CANDLES: &str = "/api/v3/klines?symbol=BTCUSDT&interval=1m&limit=1";
const DEPTH: &str = "/api/v3/depth?symbol=BTCUSDT&limit=5";
const WEIGHT: &str = "x-mbx-used-weight-1m";

fn binance(seed: u64, exchange: Binance) -> World<Binance> {
    World::new(seed, exchange, || Limiter::builder("binance"))
}

#[test]
fn a_cost_ages_from_the_reply_not_from_the_send() {
    let bench = Bench::with(Pool::sliding(1, secs(1)));
    let permit = bench.take(any());
    bench.clock.advance(secs(3));
    assert_eq!(bench.refusal(any()).kind(), ErrorKind::Budget);
    ok(permit);
    assert_eq!(bench.wait_time(any()), secs(1));
}

#[test]
fn a_call_that_was_not_sent_is_refunded() {
    let bench = Bench::with(Pool::quota(1));
    bench.take(any()).not_sent();
    ok(bench.take(any()));
    assert_eq!(bench.limiter.wait_time(&any()).unwrap(), None);
}

#[test]
fn a_dropped_permit_is_held_while_it_could_arrive_then_settles_in_full() {
    let bench = Bench::with(Pool::sliding(1, secs(1)));
    drop(bench.take(any()));
    bench.clock.advance(millis(4_999));
    assert_eq!((bench.pool("calls").held, bench.pool("calls").used), (1.0, 0.0));
    bench.clock.advance(millis(1));
    assert_eq!((bench.pool("calls").held, bench.pool("calls").used), (0.0, 1.0));
    assert_eq!(bench.wait_time(any()), secs(1));
}

#[test]
fn an_expired_lease_settles_and_is_never_refunded() {
    let bench = Bench::with(Pool::sliding(5, secs(60)));
    let permit = bench.take(any());
    bench.clock.advance(secs(22));
    permit.not_sent();
    assert_eq!((bench.pool("calls").held, bench.pool("calls").used), (0.0, 1.0));
}

#[test]
fn a_call_is_admitted_to_all_of_its_pools_or_to_none() {
    let builder = Limiter::builder("api")
        .pool("burst", Pool::bucket(2, 1, secs(1)))
        .pool("cap", Pool::sliding(100, secs(60)));
    let bench = Bench::new(builder);
    assert_eq!(bench.exhaust(any), 2);
    let refusal = bench.refusal(any());
    assert_eq!((refusal.pool(), refusal.retry_after()), (Some("burst"), Some(secs(1))));
    assert_eq!((bench.pool("cap").used, bench.pool("cap").held), (2.0, 0.0));
}

#[test]
fn a_bucket_drains_at_a_fractional_rate_without_losing_any() {
    let bench = Bench::with(Pool::bucket(15, 0.33, secs(1)));
    let mut sent = bench.exhaust(any);
    for _ in 0..10_001 {
        bench.clock.advance(millis(10));
        sent += bench.exhaust(any);
    }
    assert_eq!(sent, 15 + 33);
}

#[test]
fn a_quota_comes_back_only_by_a_report_and_can_be_earned_past_its_limit() {
    let bench = Bench::with(Pool::quota(3));
    assert_eq!(bench.exhaust(any), 3);
    let mut waiting = bench.queue(any().max_wait(secs(7_200)));
    bench.clock.advance(secs(3_600));
    assert!(!waiting.is_decided());
    bench.limiter.report(&Call::any(), Reply::of(Verdict::Ok).remaining("calls", 10)).unwrap();
    ok(waiting.permit().unwrap());
    assert_eq!(bench.exhaust(any), 9);
}

#[test]
fn a_cost_that_can_never_fit_is_an_error_at_once_but_an_idle_pool_admits_its_whole_limit() {
    let bench = Bench::new(Limiter::builder("binance"));
    let mut too_dear = bench.queue(candles().cost("weight", 6_001));
    assert_eq!(
        too_dear.error().map(|e| (e.kind(), e.pool(), e.retry_after())),
        Some((ErrorKind::NeverFits, Some("weight"), None))
    );
    ok(bench.take(candles().priority(Priority::History).cost("weight", 6_000)));
}

#[test]
fn the_target_lowers_what_is_used() {
    let bench = Bench::new(Limiter::builder("api").pool("calls", Pool::sliding(100, secs(1))).target(0.8));
    assert_eq!(bench.exhaust(any), 80);
}

#[test]
fn a_successful_spot_order_costs_no_weight_and_a_failed_one_does() {
    let bench = Bench::binance();
    bench.answer(order("a"), 200, &[], r#"{"orderId":1}"#);
    assert_eq!((bench.pool("weight").used, bench.pool("orders_10s").used), (3.0, 1.0));
    bench.answer(order("b"), 400, &[], r#"{"code":-2010,"msg":"Account has insufficient balance"}"#);
    assert_eq!(bench.pool("weight").used, 4.0);
}

#[test]
fn a_reply_can_state_its_own_cost() {
    let bench = Bench::with(Pool::sliding(100, secs(1)));
    bench.take(any()).finish(Reply::of(Verdict::Ok).cost("calls", 7.5));
    assert_eq!(bench.pool("calls").used, 7.5);
}

#[test]
fn each_priority_leaves_its_share_of_a_fixed_window_and_gets_it_back_by_the_end() {
    let bench = Bench::binance();
    let spend = |priority| {
        bench.exhaust(|| candles().priority(priority).cost("weight", 10));
        bench.pool("weight").used
    };
    // 59 of 60 seconds are left: 6000 - 40 - 2 - 6000 * share * 59 / 60, in steps of 10 from 3.
    assert_eq!(
        [Priority::History, Priority::Market, Priority::Account].map(spend),
        [3_593.0, 5_063.0, 5_653.0]
    );
    bench.clock.advance(millis(58_800));
    assert_eq!(
        [Priority::History, Priority::Order, Priority::Cancel].map(spend),
        [5_943.0, 5_953.0, 5_993.0]
    );
}

#[test]
fn a_call_that_straddles_an_edge_is_booked_to_both_windows() {
    let bench = Bench::binance();
    bench.clock.advance(millis(58_900));
    let permit = bench.take(candles());
    bench.clock.advance(millis(200));
    // The report cannot be placed in either window, so it is not believed.
    bench.finish(permit, 200, &[(WEIGHT, "4000")], "[]");
    assert_eq!(bench.pool("weight").used, 2.0);
}

#[test]
fn without_the_venues_clock_a_fixed_window_slides() {
    let bench = Bench::with(Pool::fixed(10, secs(60)));
    bench.clock.advance(secs(50));
    assert_eq!(bench.exhaust(any), 10);
    assert_eq!(bench.wait_time(any()), secs(60));
}

#[test]
fn a_cached_reply_is_no_evidence_of_time_or_usage() {
    let bench = Bench::binance();
    let stale = [("date", "Fri, 15 Jan 2027 07:00:00 GMT"), (WEIGHT, "5000")];
    for cache in [("age", "3600"), ("x-cache", "Hit from cloudfront")] {
        bench.take(candles()).finish(Reply::new(200, &headers(&[stale[0], stale[1], cache]), "[]"));
    }
    assert!(bench.pool("weight").resets_in.is_some());
    assert_eq!(bench.pool("weight").used, 7.0);
    bench.take(candles()).finish(Reply::new(200, &headers(&stale[..1]), "[]"));
    assert_eq!(bench.pool("weight").resets_in, None);
}

#[test]
fn a_cost_with_no_report_is_added_to_a_report_that_may_predate_it() {
    let bench = Bench::binance();
    let (reported, blind) = (bench.take(candles()), bench.take(candles()));
    bench.finish(blind, 200, &[(WEIGHT, "-1")], "[]");
    bench.finish(reported, 200, &[(WEIGHT, "1000")], "[]");
    assert_eq!(bench.pool("weight").used, 1_002.0);
}

#[test]
fn costs_with_no_report_are_not_counted_again_when_a_slow_calls_report_includes_them() {
    let bench = Bench::binance();
    let slow = bench.take(candles());
    for _ in 0..5 {
        bench.answer(candles(), 200, &[(WEIGHT, "-1")], "[]");
    }
    bench.finish(slow, 200, &[(WEIGHT, "15")], "[]");
    // The bench has spent 3 on learning the clock.
    assert_eq!(bench.pool("weight").used, 15.0);
}

#[test]
fn an_order_count_falls_only_on_the_word_of_a_lone_call() {
    let bench = Bench::binance();
    let count = |used| [("x-mbx-order-count-10s", used)];
    bench.answer(order("a"), 200, &count("50"), "{}");
    let (first, second) = (bench.take(order("b")), bench.take(order("c")));
    bench.finish(first, 200, &count("5"), "{}");
    bench.finish(second, 200, &count("6"), "{}");
    assert_eq!(bench.pool("orders_10s").used, 50.0);
    bench.answer(order("d"), 200, &count("7"), "{}");
    assert_eq!(bench.pool("orders_10s").used, 7.0);
}

#[test]
fn what_a_report_adds_to_a_sliding_pool_ages_from_now() {
    let bench = Bench::with(Pool::sliding(100, secs(10)).remaining_header("left"));
    bench.answer(any(), 200, &[("left", "0")], "");
    assert_eq!((bench.pool("calls").used, bench.pool("calls").outside), (100.0, 99.0));
    assert_eq!(bench.wait_time(any()), secs(10));
}

/// Scenario 11.
#[test]
fn on_an_idle_budget_calls_wait_only_for_first_contact_and_trading_does_not_even_that() {
    let bench = Bench::new(Limiter::builder("binance"));
    let mut calls: Vec<_> = (0..5).map(|_| bench.queue(candles())).collect();
    let first = calls[0].permit().unwrap();
    assert!(calls[1..].iter_mut().all(|call| !call.is_decided()));
    bench.take(order("a")).not_sent();
    bench.take(cancel("b")).not_sent();
    bench.finish(first, 200, &[(WEIGHT, "2")], "[]");
    assert!(calls[1..].iter_mut().all(|call| call.permit().is_some()));
}

#[test]
fn a_first_call_that_does_not_end_holds_the_rest_for_one_second() {
    let bench = Bench::new(Limiter::builder("binance"));
    let (_first, mut second) = (bench.take(candles()), bench.queue(candles()));
    bench.clock.advance(millis(999));
    assert!(!second.is_decided());
    bench.clock.advance(millis(1));
    assert!(second.permit().is_some());
}

#[test]
fn first_contact_finds_a_budget_that_someone_else_has_spent() {
    let bench = Bench::new(Limiter::builder("binance"));
    let (first, mut second) = (bench.take(candles()), bench.queue(candles()));
    bench.finish(first, 200, &[(WEIGHT, "5990")], "[]");
    assert!(!second.is_decided());
}

/// Scenario 1.
#[test]
fn six_bots_that_warm_up_together_and_then_all_restart_are_all_served() {
    let mut world = binance(1, Binance::new(Product::Spot));
    world.run(secs(1));
    for _ in 0..6 {
        for process in 0..6 {
            world.add(Demand { process, ..Demand::burst(process, CANDLES, 48) });
            world.add(Demand { process, ..Demand::burst(process, "/api/v3/ticker/24hr", 2) });
        }
        world.run(millis(150));
        (0..6).for_each(|process| world.crash(process));
    }
    world.run(secs(180));
    assert_eq!(world.stats().refused, 0);
    assert!(world.served.values().all(|served| served.calls == 6 * 50), "{:?}", world.served);
}

#[test]
fn six_bots_with_endless_demand_use_the_whole_budget_evenly() {
    for (seed, processes) in [(1, 1), (2, 6)] {
        let mut world = binance(seed, Binance::new(Product::Spot));
        for bot in 0..6 {
            world.add(Demand { process: bot % processes, ..Demand::endless(bot, DEPTH, 8) });
        }
        world.run(secs(301));
        let stats = world.stats();
        assert!(
            stats.refused == 0 && share_used(&stats, 0) >= 0.98,
            "{} refused, {}",
            stats.refused,
            share_used(&stats, 0)
        );
        assert!(world.served.values().all(|served| served.calls * 7 >= stats.accepted), "{:?}", world.served);
    }
}

#[test]
fn room_is_left_for_an_outsider_once_it_has_been_seen() {
    for (seed, outsider) in [(1, 1_200), (2, 1_200), (3, 3_600)] {
        let mut world = binance(seed, Binance::new(Product::Spot).outsider(outsider));
        world.add(Demand::endless("bot", DEPTH, 48));
        world.run(secs(421));
        let stats = world.stats();
        // The first window can be overrun, and then the second is spent in a pause or a ban.
        let settled = if outsider > 1_200 { 4 } else { 1 };
        assert!(stats.windows[settled..].iter().all(|window| window.refused == 0), "{:?}", stats.windows);
        assert!(share_used(&stats, settled) >= 0.95, "{:?}", stats.windows);
        world.run(secs(30));
        assert_eq!(world.limiter().snapshot().unwrap().notices, [], "no route is blamed for it");
        assert!(world.limiter().snapshot().unwrap().pool("weight").unwrap().outside > outsider as f64 * 0.4);
    }
}

#[test]
fn room_is_left_for_an_outsider_that_comes_late_in_each_minute() {
    let mut world = binance(1, Binance::new(Product::Spot));
    world.add(Demand { rest: secs(1), ..Demand::endless("watcher", DEPTH, 1) });
    for minute in 0..4 {
        world.run(secs(50));
        for _ in 0..15 {
            let (now, request) =
                (world.venue_now(), http::Request::get("/api/v3/ticker/24hr").body(Vec::new()).unwrap());
            world.exchange.handle(now, &request);
        }
        world.run(secs(10));
        if minute == 0 {
            world.add(Demand::endless("greedy", DEPTH, 8));
        }
    }
    let stats = world.stats();
    assert!(stats.refused == 0 && share_used(&stats, 1) > 0.95, "{:?}", stats.windows);
}

/// Scenario 3.
#[test]
fn a_flood_on_an_unlisted_route_is_charged_paced_and_reported() {
    let mut world = binance(1, Binance::new(Product::Spot));
    world.add(Demand::endless("bot", "/api/v3/novelty?symbol=BTCUSDT", 50));
    world.run(secs(59));
    let (stats, snapshot) = (world.stats(), world.limiter().snapshot().unwrap());
    assert_eq!(stats.refused, 0);
    assert!((100..=120).contains(&stats.calls), "{}", stats.calls);
    assert_eq!(
        (snapshot.notices[0].kind, snapshot.notices[0].subject.as_str()),
        ("unlisted_route", "GET /api/v3/novelty")
    );
}

/// Scenario 5.
#[test]
fn a_weight_that_the_venue_doubles_brings_no_ban_and_is_named() {
    for seed in 0..4 {
        let mut world = binance(seed, Binance::new(Product::Spot));
        world.add(Demand::endless("bot", CANDLES, 48));
        world.run(secs(55 + seed * 3));
        assert_eq!(world.limiter().snapshot().unwrap().notices, []);
        world.exchange.set_weight("/api/v3/klines", 4);
        world.run(secs(200));
        let (stats, notices) = (world.stats(), world.limiter().snapshot().unwrap().notices);
        // Calls that are out together can pass the limit before any reply shows their cost.
        assert!(stats.bans == 0 && stats.refused < 10, "seed {seed}: {:?}", stats.windows);
        assert!(notices[0].text.starts_with("GET /api/v3/klines is charged 4 "), "{notices:?}");
    }
}

/// Scenario 6.
#[test]
fn a_spent_sapi_endpoint_holds_up_neither_another_nor_a_spot_order() {
    let bench = Bench::binance();
    let snapshot = || Call::get("/sapi/v1/accountSnapshot");
    assert_eq!(bench.exhaust(snapshot), 5);
    let mut waiting = bench.queue(snapshot());
    ok(bench.take(Call::get("/sapi/v1/capital/config/getall")));
    ok(bench.take(order("a")));
    assert!(!waiting.is_decided());
}

#[test]
fn accounts_and_instruments_are_counted_apart() {
    let pool = Pool::sliding(1, secs(1)).per_account().per_field("symbol");
    let bench =
        Bench::new(Limiter::builder("api").pool("calls", pool).route("place", Route::new(Priority::Order)));
    let place = |account: &str, symbol: &str| Call::named("place").account(account).param("symbol", symbol);
    [place("a", "BTC"), place("a", "ETH"), place("b", "BTC")]
        .into_iter()
        .for_each(|call| ok(bench.take(call)));
    assert_eq!(bench.refusal(place("A", "btc")).kind(), ErrorKind::Budget);
}
