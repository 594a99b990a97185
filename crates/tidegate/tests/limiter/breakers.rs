//! Circuit breakers, in a limiter and on their own, and the backoff.

use std::time::Duration;

use tidegate::{
    Backoff, Breaker, BreakerState, Call, Config, ErrorKind, Limiter, ManualClock, Reply, Store, Verdict,
};

use crate::bench::{Bench, candles, millis, ok, order, secs};

fn fail(bench: &Bench, call: impl Fn() -> Call, times: usize) {
    (0..times).for_each(|_| _ = bench.answer(call(), 503, &[], "<html>"));
}

#[test]
fn an_open_breaker_refuses_at_once_says_when_it_will_probe_and_spares_routes_that_have_not_failed() {
    let bench = Bench::binance();
    fail(&bench, candles, 5);
    let mut waiter = bench.queue(candles());
    assert_eq!(
        waiter.error().map(|error| (error.kind(), error.to_string())),
        Some((
            ErrorKind::Outage,
            "binance's GET /api/v3/klines seems to be down, so its breaker is open; try again in 500ms"
                .to_owned()
        ))
    );
    [order("a"), Call::get("/api/v3/trades?symbol=BTCUSDT")]
        .into_iter()
        .for_each(|call| ok(bench.take(call)));
    let open = bench.limiter.snapshot().unwrap().breakers.remove(0);
    assert_eq!(
        (&*open.group, &*open.bot, &*open.route, open.state, open.probes_in),
        ("market", "default", "GET /api/v3/klines", BreakerState::Open, millis(500))
    );
    assert_eq!(bench.limiter.resume().unwrap(), 1);
    ok(bench.take(candles()));
}

#[test]
fn only_outages_count() {
    let bench = Bench::binance();
    for _ in 0..10 {
        drop(bench.take(candles()));
        bench.take(candles()).not_sent();
        bench.answer(candles(), 400, &[], r#"{"code":-1121,"msg":"Invalid symbol."}"#);
    }
    fail(&bench, candles, 3);
    bench.take(candles()).unreachable();
    bench.take(candles()).lost();
    assert_eq!(bench.refusal(candles()).kind(), ErrorKind::Outage);
}

#[test]
fn a_route_on_which_a_third_of_the_calls_work_stays_open_to_all_of_them() {
    let bench = Bench::binance();
    for failures in [2, 1, 2, 6, 1, 1, 7, 1, 1, 2, 5, 1] {
        fail(&bench, candles, failures);
        ok(bench.take(candles()));
    }
    assert_eq!(bench.limiter.snapshot().unwrap().breakers, []);
}

#[test]
fn one_probe_closes_it_and_those_that_wait_meanwhile_then_go() {
    let bench = Bench::binance();
    let straggler = bench.take(candles());
    fail(&bench, candles, 5);
    bench.clock.advance(millis(500));
    let mut queued: Vec<_> = (0..5).map(|_| bench.queue(candles())).collect();
    let probe = queued[0].permit().unwrap();
    ok(straggler);
    bench.clock.advance(millis(900));
    assert!(!queued[1].is_decided(), "one probe is out at a time");
    ok(probe);
    assert!(queued[1..].iter_mut().all(|call| call.permit().is_some()));
}

#[test]
fn a_bot_that_keeps_trying_finds_the_venue_within_two_seconds_of_its_recovery() {
    let bench = Bench::binance();
    fail(&bench, candles, 5);
    for open_for in [500, 1_000, 1_500, 1_500] {
        assert_eq!(bench.refusal(candles()).retry_after(), Some(millis(open_for)));
        bench.clock.advance(millis(open_for));
        fail(&bench, candles, 1);
    }
    bench.clock.advance(millis(1_500));
    let _never_answered = bench.take(candles());
    let mut waiting = bench.queue(candles());
    bench.clock.advance(millis(1_500));
    assert_eq!(waiting.error().map(|error| error.kind()), Some(ErrorKind::Outage), "it does not hang");
    ok(bench.take(candles()));
    assert_eq!(bench.limiter.snapshot().unwrap().breakers, []);
}

#[test]
fn one_bots_dead_network_or_bad_calls_stop_no_other_bot_and_not_itself_after_a_restart() {
    let (clock, store) = (ManualClock::new(), Store::memory());
    let process = || Bench::on(&clock, Limiter::builder("binance").store(store.clone()));
    let first = process();
    (0..5).for_each(|_| first.take(candles().bot("cut off")).unreachable());
    fail(&first, || candles().bot("buggy"), 5);
    for bot in ["cut off", "buggy"] {
        assert_eq!(first.refusal(candles().bot(bot)).kind(), ErrorKind::Outage);
        ok(process().take(candles().bot(bot)));
    }
    ok(first.take(candles().bot("healthy")));
}

#[test]
fn a_file_can_tune_the_breakers_or_switch_them_off() {
    let after_two_failures = |setting: &str, more: usize| {
        let bench = Bench::new(
            Limiter::builder("binance")
                .config(&Config::parse(&format!("venues.binance.breaker = {setting}")).unwrap()),
        );
        (0..2 + more).for_each(|_| _ = bench.take(candles()).finish(Reply::of(Verdict::Transient)));
        bench.limiter.try_acquire(candles()).err().and_then(|error| error.retry_after())
    };
    assert_eq!(after_two_failures("{ failures = 2, open_for = '1m' }", 0), Some(secs(60)));
    assert_eq!(after_two_failures("false", 20), None);
    assert!(
        Config::parse("venues.binance.breaker.probes = 0")
            .unwrap_err()
            .to_string()
            .contains("`probes` must be from 1")
    );
}

#[test]
fn a_breaker_on_its_own_caps_and_paces_its_probes() {
    let clock = ManualClock::new();
    let builder =
        Breaker::builder().failures(1).successes(3).probes(2).probe_interval(millis(100)).open_for(secs(1));
    let breaker = builder.clock(&clock).build().unwrap();
    breaker.try_acquire().unwrap().failure();
    assert_eq!(
        (breaker.state(), breaker.try_acquire().unwrap_err().retry_after()),
        (BreakerState::Open, Some(secs(1)))
    );

    clock.advance(secs(1));
    let first = breaker.try_acquire().unwrap();
    assert_eq!(breaker.try_acquire().unwrap_err().retry_after(), Some(millis(100)));
    clock.advance(millis(100));
    let abandoned = breaker.try_acquire().unwrap();
    clock.advance(secs(1));
    assert!(breaker.try_acquire().is_err());
    drop(abandoned);
    first.success();
    for _ in 0..2 {
        assert_eq!(breaker.state(), BreakerState::HalfOpen);
        breaker.try_acquire().unwrap().success();
        clock.advance(millis(100));
    }
    assert_eq!(breaker.state(), BreakerState::Closed);
}

#[test]
fn a_backoff_doubles_to_its_cap_and_its_jitter_follows_the_key() {
    let backoff = Backoff::new(secs(1), secs(10));
    let plain =
        [0, 1, 2, 3, 4, 5, u32::MAX].map(|failures| backoff.clone().without_jitter().delay(failures, "op"));
    assert_eq!(plain, [0, 1, 2, 4, 8, 10, 10].map(secs));

    let at_cap: Vec<Duration> = (0..100).map(|op| backoff.delay(9, &op.to_string())).collect();
    assert!(at_cap.iter().all(|delay| (secs(5)..=secs(10)).contains(delay)));
    assert!(at_cap.iter().any(|delay| *delay < secs(6)) && at_cap.iter().any(|delay| *delay > secs(9)));
    assert_eq!(backoff.delay(9, "7"), at_cap[7]);
    assert_eq!(Backoff::new(Duration::MAX, Duration::ZERO).delay(3, ""), Duration::ZERO);
}

#[test]
fn a_throttle_that_spares_exits_opens_no_breaker() {
    let bench = Bench::new(Limiter::builder("binance-usdm"));
    let throttled = r#"{"code":-1008,"msg":"Request throttled by system-level protection."}"#;
    (0..6).for_each(|_| _ = bench.answer(Call::post("/fapi/v1/order"), 503, &[], throttled));
    assert_eq!(bench.limiter.snapshot().unwrap().breakers, []);
}

#[test]
fn with_no_file_a_cancel_still_passes_an_open_breaker_and_a_418_is_a_ban() {
    let bench = Bench::with(tidegate::Pool::sliding(100, secs(1)));
    fail(&bench, || Call::post("/order/submit"), 5);
    assert_eq!(bench.refusal(Call::post("/order/submit")).kind(), ErrorKind::Outage);
    ok(bench.take(Call::delete("/um/allOpenOrders")));
    bench.answer(Call::post("/order/Cancel"), 418, &[("retry-after", "120")], "");
    assert_eq!(bench.refusal(Call::post("/order/cancel")).kind(), ErrorKind::Banned);
}
