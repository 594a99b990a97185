//! The venue's refusals below the believed limit lower it, and it recovers slowly.

use tidegate::{Call, ErrorKind, Limiter, Pool, Reply, Verdict};

use super::{Counter, DEPTH, USED, notices};
use crate::bench::{Bench, any, cancel, ok, secs};

const TOO_MUCH: &str = r#"{"code":-1003,"msg":"Too much request weight used."}"#;

fn limit_after(call: Call, headers: &[(&str, &str)], body: &str) -> f64 {
    let bench = Bench::binance();
    bench.answer(call, 429, headers, body);
    bench.pool("weight").limit
}

/// Binance after it has refused this many calls, the first of them at a usage of 1,200.
fn refused(calls: u64) -> Bench {
    let bench = Bench::binance();
    let permits: Vec<_> = (0..calls).map(|_| bench.take(Call::get(DEPTH))).collect();
    for (earlier, permit) in (0..).zip(permits) {
        bench.clock.advance(secs(1));
        bench.finish(permit, 429, &[(USED, &(1_205 + 5 * earlier).to_string())], TOO_MUCH);
    }
    bench
}

#[test]
fn only_the_venues_own_unexplained_refusal_for_the_pool_lowers_it() {
    let depth = || Call::get(DEPTH);
    assert_eq!(limit_after(depth(), &[(USED, "1205")], TOO_MUCH), 1_176.0);
    for (why, call, headers, body) in [
        ("a firewall's page", depth(), vec![(USED, "1205")], "<html>"),
        ("a firewall's wait", depth(), vec![(USED, "1205"), ("retry-after", "5")], "<html>"),
        ("outside traffic", depth(), vec![(USED, "5990")], TOO_MUCH),
        ("far too low", depth(), vec![(USED, "700")], TOO_MUCH),
        ("a cached count", depth(), vec![(USED, "1205"), ("age", "3")], TOO_MUCH),
        ("a longer window", depth(), vec![(USED, "1205"), ("retry-after", "200")], TOO_MUCH),
        ("an unlisted route", Call::get("/api/v3/novelty"), vec![(USED, "1205")], TOO_MUCH),
        (
            "another pool",
            Call::post("/api/v3/order"),
            vec![(USED, "1205")],
            r#"{"code":-1015,"msg":"Too many"}"#,
        ),
    ] {
        assert_eq!(limit_after(call, &headers, body), 6_000.0, "{why}");
    }
}

#[test]
fn an_endpoints_own_limit_does_not_lower_the_pool_that_it_shares() {
    let builder = Limiter::builder("api").pool("all", Pool::sliding(100, secs(10)));
    let bench = Bench::new(builder.pool("each", Pool::sliding(30, secs(10)).per_endpoint()));
    for _ in 0..3 {
        (0..20).for_each(|_| ok(bench.take(any())));
        bench.take(any()).finish(Reply::of(Verdict::RateLimited));
        bench.clock.advance(secs(45));
    }
    assert_eq!(bench.pool("all").limit, 100.0);
}

#[test]
fn a_limit_recovers_in_steps_and_far_sooner_after_a_single_refusal() {
    for (calls, minutes) in [(1, 5), (3, 30)] {
        let bench = refused(calls);
        assert!(notices(&bench.limiter, "lowered_limit")[0].contains("from 6000 to 1176"));
        let after = |minutes: u64| {
            bench.clock.advance(secs(60 * minutes));
            bench.pool("weight").limit
        };
        assert_eq!([after(minutes), after(1), after(1), after(7)], [1_176.0, 1_776.0, 2_376.0, 6_000.0]);
        assert_eq!(notices(&bench.limiter, "lowered_limit"), [""; 0]);
    }
}

#[test]
fn a_limit_that_is_refused_again_stays_down_for_twice_as_long() {
    let bench = refused(2);
    bench.clock.advance(secs(31 * 60));
    bench.answer(Call::get(DEPTH), 429, &[(USED, "1205")], TOO_MUCH);
    bench.clock.advance(secs(60 * 60));
    assert_eq!(bench.pool("weight").limit, 1_176.0);
    bench.clock.advance(secs(60));
    assert_eq!(bench.pool("weight").limit, 1_776.0);
}

#[test]
fn a_lowered_limit_holds_no_cancel_or_exit_and_rises_to_what_the_venue_accepts() {
    let mut counter = Counter { bench: refused(2), minute: 0, used: 0 };
    counter.bench.clock.advance(secs(110));
    let permit = counter.bench.take(Call::get(DEPTH));
    counter.accept(permit, 1_176);
    assert_eq!(counter.bench.refusal(Call::get(DEPTH)).kind(), ErrorKind::Budget);
    let exit = Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL&type=MARKET");
    for call in [cancel("a"), exit] {
        let permit = counter.bench.take(call);
        counter.accept(permit, 100);
    }
    assert_eq!(counter.bench.pool("weight").limit, 1_376.0);
}

#[test]
fn without_usage_reports_it_takes_a_second_refusal_since_the_first_may_be_another_programs_doing() {
    let bench = Bench::with(Pool::sliding(100, secs(10)));
    let limits = [(); 2].map(|()| {
        (0..50).for_each(|_| ok(bench.take(any())));
        bench.take(any()).finish(Reply::of(Verdict::RateLimited));
        bench.clock.advance(secs(21));
        bench.pool("calls").limit
    });
    assert_eq!(limits, [100.0, 49.0]);
}
