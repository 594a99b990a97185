//! Circuit breakers, in a limiter and on their own, and the backoff.

use std::time::Duration;

use tidegate::{
    Backoff, Breaker, BreakerState, Call, Config, ErrorKind, Limiter, ManualClock, Reply, Verdict,
};

use crate::bench::{Bench, cancel, candles, millis, ok, order, secs};

fn fail(bench: &Bench, call: fn() -> Call, times: usize) {
    (0..times).for_each(|_| _ = bench.answer(call(), 503, &[], "<html>"));
}

fn balance() -> Call {
    Call::get("/api/v3/account")
}

#[test]
fn an_open_breaker_refuses_at_once_says_when_it_will_probe_and_spares_other_groups() {
    let bench = Bench::binance();
    fail(&bench, candles, 5);
    let mut patient = bench.queue(candles());
    assert_eq!(
        patient.error().map(|error| (error.kind(), error.retry_after())),
        Some((ErrorKind::Outage, Some(secs(5))))
    );
    ok(bench.take(order("a")));
    let open = bench.limiter.snapshot().unwrap().breakers.remove(0);
    assert_eq!((open.group.as_str(), open.state, open.probes_in), ("market", BreakerState::Open, secs(5)));
}

#[test]
fn only_outages_count_and_only_in_a_row() {
    let bench = Bench::binance();
    for _ in 0..3 {
        fail(&bench, candles, 2);
        bench.take(candles()).unreachable();
        bench.take(candles()).lost();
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
fn paced_probes_close_it_and_those_that_wait_meanwhile_then_go() {
    let bench = Bench::binance();
    let straggler = bench.take(candles());
    fail(&bench, candles, 5);
    bench.clock.advance(secs(5));
    let mut queued: Vec<_> = (0..5).map(|_| bench.queue(candles())).collect();
    let probe = queued[0].permit().unwrap();
    ok(straggler);
    bench.clock.advance(secs(1));
    assert!(!queued[1].is_decided(), "one probe is out at a time");
    ok(probe);
    let second_probe = queued[1].permit().unwrap();
    assert!(!queued[2].is_decided());
    ok(second_probe);
    assert!(queued[2..].iter_mut().all(|call| call.permit().is_some()));
}

#[test]
fn a_failed_probe_opens_it_for_longer() {
    let bench = Bench::binance();
    fail(&bench, candles, 5);
    for open_for in [5, 10, 20, 30, 30] {
        assert_eq!(bench.refusal(candles()).retry_after(), Some(secs(open_for)));
        bench.clock.advance(secs(open_for));
        fail(&bench, candles, 1);
    }
}

#[test]
fn an_outage_of_two_groups_stops_the_whole_venue_but_never_a_cancel() {
    let bench = Bench::binance();
    fail(&bench, candles, 4);
    fail(&bench, balance, 5);
    assert_eq!(
        bench.refusal(order("a")).to_string(),
        "binance seems to be down, so its breaker is open; try again in 5s"
    );
    fail(&bench, || cancel("a"), 20);
    assert_eq!(bench.limiter.resume().unwrap(), 3);
    ok(bench.take(order("a")));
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
