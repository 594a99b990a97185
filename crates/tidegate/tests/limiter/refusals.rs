//! When the venue says stop.

use std::time::Duration;

use tidegate::{Call, ErrorKind, Limiter, Pool, Reply, Verdict};

use crate::bench::{Bench, cancel, candles, millis, ok, order, secs};

const TOO_MUCH: &str = r#"{"code":-1003,"msg":"Too much request weight used"}"#;
const BANNED: &str = r#"{"code":-1003,"msg":"Way too much request weight used"}"#;

/// Pauses have up to half a second of jitter.
#[track_caller]
fn assert_stopped(bench: &Bench, call: Call, kind: ErrorKind, length: Duration) {
    let error = bench.refusal(call);
    let wait = error.retry_after().unwrap();
    assert!(error.kind() == kind && (length..=length + millis(500)).contains(&wait), "{error}");
}

/// Scenario 19.
#[test]
fn one_429_stops_every_bot_for_its_wait_and_then_one_call_goes_first() {
    let bench = Bench::binance();
    let outcome = bench.answer(candles().bot("a"), 429, &[("retry-after", "30")], TOO_MUCH);
    assert_eq!((outcome.verdict(), outcome.retry_after()), (Verdict::RateLimited, Some(secs(30))));
    for call in [candles(), order("a"), cancel("a")] {
        assert_stopped(&bench, call.bot("b"), ErrorKind::Paused, secs(30));
    }
    let mut queued: Vec<_> = (0..20).map(|bot| bench.queue(candles().bot(bot.to_string()))).collect();
    bench.clock.advance(secs(30));
    assert!(queued.iter_mut().all(|call| !call.is_decided()));
    bench.clock.advance(millis(500));
    let mut first: Vec<_> = queued.iter_mut().filter_map(|call| call.permit()).collect();
    assert_eq!(first.len(), 1);
    assert_eq!(bench.refusal(order("a")).kind(), ErrorKind::Budget);
    ok(bench.take(cancel("a")));
    ok(first.remove(0));
    assert_eq!(queued.iter_mut().filter_map(|call| call.permit()).count(), 19);
}

#[test]
fn a_futures_order_that_costs_no_weight_stops_with_the_weight() {
    let bench = Bench::new(Limiter::builder("binance-usdm"));
    bench.answer(Call::get("/fapi/v1/time"), 429, &[("retry-after", "30")], TOO_MUCH);
    assert_stopped(&bench, Call::post("/fapi/v1/order"), ErrorKind::Paused, secs(30));
}

#[test]
fn an_order_count_pauses_that_accounts_placements_until_its_window_ends_and_nothing_else() {
    let bench = Bench::binance();
    let too_many =
        r#"{"code":-1015,"msg":"Too many new orders; current limit is 100 orders per 10 SECOND."}"#;
    bench.answer(order("a"), 429, &[], too_many);
    assert_stopped(&bench, order("b"), ErrorKind::Paused, secs(9));
    [cancel("a"), candles(), order("c").account("other")].into_iter().for_each(|call| ok(bench.take(call)));
}

#[test]
fn a_wait_that_is_missing_past_garbled_or_absurd_means_until_the_window_ends() {
    for wait in
        ["", "0", "-5", "soon", "1e9", "99999999999999999999999", "Thu, 01 Jan 1970 00:00:00 GMT", "31536000"]
    {
        let outcome = Bench::binance().answer(candles(), 429, &[("retry-after", wait)], TOO_MUCH);
        assert_eq!(outcome.retry_after(), Some(secs(59)), "{wait:?}");
    }
}

#[test]
fn a_wait_can_be_a_date_on_the_venues_clock() {
    let headers =
        [("date", "Fri, 15 Jan 2027 09:00:00 GMT"), ("retry-after", "Fri, 15 Jan 2027 09:00:42 GMT")];
    assert_eq!(Bench::binance().answer(candles(), 429, &headers, TOO_MUCH).retry_after(), Some(secs(42)));
}

#[test]
fn a_pause_is_never_shortened() {
    let bench = Bench::binance();
    let later = bench.take(candles());
    bench.answer(candles(), 429, &[("retry-after", "30")], TOO_MUCH);
    bench.finish(later, 429, &[("retry-after", "1")], TOO_MUCH);
    assert_stopped(&bench, candles(), ErrorKind::Paused, secs(30));
}

#[test]
fn a_ban_stops_everything_until_the_later_of_its_two_stated_ends() {
    let bench = Bench::binance();
    let body = r#"{"code":-1003,"msg":"Way too much request weight used; IP banned until 1800000301000. Please stop."}"#;
    assert_eq!(bench.answer(candles(), 418, &[("retry-after", "120")], body).verdict(), Verdict::Banned);
    for call in [cancel("a"), order("a").account("other"), Call::get("/sapi/v1/system/status")] {
        assert_stopped(&bench, call, ErrorKind::Banned, secs(300));
    }
}

#[test]
fn a_ban_refuses_those_in_the_queue_at_once() {
    let bench = Bench::binance();
    let out = bench.take(candles());
    bench.exhaust(candles);
    let mut queued: Vec<_> = (0..10).map(|_| bench.queue(candles().max_wait(secs(8)))).collect();
    assert!(!queued[9].is_decided());
    bench.finish(out, 418, &[], BANNED);
    assert!(
        queued.iter_mut().all(|call| call.error().is_some_and(|error| error.kind() == ErrorKind::Banned))
    );
}

#[test]
fn bans_with_no_stated_end_double_up_to_three_days_and_strikes_expire() {
    let bench = Bench::binance();
    for strike in 0..14 {
        let length = secs(120 << strike).min(secs(3 * 86_400));
        bench.answer(candles(), 418, &[], BANNED);
        assert_stopped(&bench, candles(), ErrorKind::Banned, length);
        bench.clock.advance(length + secs(1));
    }
    bench.clock.advance(secs(86_400));
    bench.answer(candles(), 418, &[], BANNED);
    assert_stopped(&bench, candles(), ErrorKind::Banned, secs(120));
}

#[test]
fn replies_that_were_in_flight_are_the_same_ban() {
    let bench = Bench::binance();
    for permit in [(); 5].map(|()| bench.take(candles())) {
        bench.finish(permit, 418, &[], BANNED);
    }
    assert_stopped(&bench, candles(), ErrorKind::Banned, secs(120));
    assert_eq!(bench.limiter.snapshot().unwrap().bans[0].strikes, 1);
}

#[test]
fn an_exit_may_try_again_after_the_venues_usual_ban_however_long_we_would_wait() {
    let bench = Bench::binance();
    bench.answer(candles(), 418, &[], BANNED);
    bench.clock.advance(secs(121));
    bench.answer(candles(), 418, &[], BANNED);
    assert_stopped(&bench, cancel("a"), ErrorKind::Banned, secs(120));
    bench.clock.advance(secs(121));
    assert_eq!(bench.refusal(candles()).kind(), ErrorKind::Banned);
    bench.answer(cancel("a"), 418, &[], BANNED);
    assert_stopped(&bench, cancel("a"), ErrorKind::Banned, secs(120));
}

#[test]
fn a_ban_or_pause_that_outlasts_the_clients_timeout_refuses_at_once_but_a_spent_budget_does_not() {
    let bench = Bench::binance();
    bench.exhaust(|| candles().priority(tidegate::Priority::Cancel).cost("weight", 100));
    assert!(!bench.queue(candles().cost("weight", 200).client_timeout(secs(10))).is_decided());

    let bench = Bench::binance();
    bench.answer(candles(), 429, &[("retry-after", "30")], TOO_MUCH);
    let mut hurried = bench.queue(cancel("a").client_timeout(secs(10)));
    assert_eq!(hurried.error().map(|error| error.kind()), Some(ErrorKind::Paused));
    assert!(!bench.queue(cancel("a").client_timeout(secs(40))).is_decided());
}

#[test]
fn resume_lifts_a_ban_for_those_who_wait() {
    let bench = Bench::binance();
    bench.answer(candles(), 418, &[], BANNED);
    let mut waiting = bench.queue(candles());
    assert_eq!(bench.limiter.resume().unwrap(), 1);
    assert!(waiting.permit().is_some());
    assert_eq!(bench.limiter.resume().unwrap(), 0);
}

#[test]
fn a_refusal_can_be_reported_without_a_permit_and_costs_nothing() {
    let bench = Bench::with(Pool::sliding(10, secs(1)).cooldown(secs(7)));
    let outcome = bench.limiter.report(&Call::any(), Reply::of(Verdict::RateLimited)).unwrap();
    assert_eq!((outcome.retry_after(), bench.pool("calls").used), (Some(secs(7)), 0.0));
    assert_stopped(&bench, Call::get("/"), ErrorKind::Paused, secs(7));
    bench.limiter.report(&Call::any(), Reply::of(Verdict::Banned).retry_after(secs(99))).unwrap();
    assert_stopped(&bench, Call::get("/"), ErrorKind::Banned, secs(99));
}

#[test]
fn a_report_of_nonsense_is_an_error_and_changes_nothing() {
    let bench = Bench::binance();
    let report = |reply| bench.limiter.report(&Call::any(), reply).unwrap_err().to_string();
    assert_eq!(
        report(Reply::of(Verdict::Banned).used("wieght", 1)),
        "there is no pool `wieght`; did you mean `weight`?"
    );
    assert!(report(Reply::of(Verdict::Banned).used("weight", f64::NAN)).contains("zero or more"));
    ok(bench.take(candles()));
}
