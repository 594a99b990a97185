//! What a cancel or a ban does to a call that has not been sent yet, because it is queued or its frontend is
//! journalling it or connecting.

use std::sync::Arc;

use tidegate::{Call, Error, ErrorKind, Limiter, ManualClock, Permit, Reply, Store, Verdict};
use tidegate_core::scheduler::Engine;
use tidegate_core::{Ledger, Now, Time, UnixTime};

use crate::bench::{Bench, cancel, candles, millis, ok, order, secs};

fn recheck(permit: &Permit) -> Result<(), ErrorKind> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(permit.recheck()).map_err(|error| error.kind())
}

#[test]
fn a_cancel_is_delayed_by_as_long_as_the_frontend_has_delayed_its_order() {
    let bench = Bench::binance();
    let placement = bench.take(order("a").deferred_send());
    let mut cancelling = bench.queue(cancel("a"));
    ok(bench.take(cancel("b")));
    bench.clock.advance(millis(30));
    assert_eq!(recheck(&placement), Ok(()));
    bench.clock.advance(millis(29));
    assert!(!cancelling.is_decided());
    bench.clock.advance(millis(1));
    assert!(cancelling.permit().is_some());
}

#[test]
fn an_order_that_is_held_back_for_long_is_withdrawn_if_its_cancel_has_come() {
    let bench = Bench::binance();
    let [named, named_late, other] = ["a", "b", "c"].map(|id| bench.take(order(id).deferred_send()));
    let mut cancelling = bench.queue(cancel("a").max_wait(secs(0)));
    assert!(!cancelling.is_decided());
    bench.clock.advance(secs(1));
    assert!(cancelling.permit().is_some());
    bench.clock.advance(secs(1));
    ok(bench.take(cancel("b")));
    assert_eq!(
        [&named, &named_late, &other].map(recheck),
        [Err(ErrorKind::Withdrawn), Err(ErrorKind::Withdrawn), Ok(())]
    );
}

#[test]
fn a_pause_or_a_ban_stops_the_calls_that_it_concerns_though_they_have_their_permits() {
    let bench = Bench::binance();
    let [refused, placement, banned, reading] =
        [order("a"), order("b"), candles(), candles()].map(|call| bench.take(call));
    bench.finish(refused, 429, &[], r#"{"code":-1015,"msg":"Too many new orders."}"#);
    assert_eq!([&placement, &reading].map(recheck), [Err(ErrorKind::Paused), Ok(())]);
    bench.finish(banned, 418, &[("retry-after", "120")], "");
    assert_eq!(recheck(&reading), Err(ErrorKind::Banned));
}

#[test]
fn a_ban_on_a_shared_ledger_stops_the_other_venues_order_but_not_its_cancel() {
    let (clock, store) = (ManualClock::new(), Store::memory());
    let [usdm, coinm] = ["binance-usdm", "binance-coinm"]
        .map(|venue| Bench::on(&clock, Limiter::builder(venue).store(store.clone())));
    let permits = [Call::post("/fapi/v1/order"), Call::delete("/fapi/v1/order")].map(|call| usdm.take(call));
    coinm.answer(Call::post("/dapi/v1/order"), 418, &[("retry-after", "120")], "");
    assert_eq!(permits.each_ref().map(recheck), [Err(ErrorKind::Banned), Ok(())]);
}

#[test]
fn an_observer_holds_back_nothing() {
    let bench = Bench::new(Limiter::builder("binance").observe());
    let placement = bench.take(order("a").deferred_send());
    assert!(bench.queue(cancel("a")).is_decided());
    bench.answer(candles(), 418, &[("retry-after", "120")], "");
    bench.clock.advance(secs(1));
    assert_eq!(recheck(&placement), Ok(()));
}

#[test]
fn a_cancel_of_all_withdraws_only_what_would_have_rested_in_its_book() {
    let post = |target: &str| Call::post(format!("{target}&symbol=BTCUSDT"));
    let bybit = |path: &str, category: &str, rest: &str| {
        let body = format!(r#"{{"category":"{category}","symbol":"BTCUSDT"{rest}}}"#);
        Call::post(format!("/v5/order/{path}")).body(body)
    };
    let batch = |first: &str| {
        let item = |kind: &str| format!(r#"{{"symbol":"BTCUSDT","orderType":"{kind}"}}"#);
        bybit("create-batch", "linear", &format!(r#","request":[{},{}]"#, item(first), item("Market")))
    };
    let cases = [
        (
            "binance-usdm",
            Call::delete("/fapi/v1/allOpenOrders?symbol=BTCUSDT"),
            post("/fapi/v1/order?type=LIMIT"),
            vec![post("/fapi/v1/order?type=MARKET"), post("/fapi/v1/algoOrder?type=STOP_MARKET")],
        ),
        (
            "binance",
            Call::delete("/sapi/v1/margin/openOrders?symbol=BTCUSDT"),
            post("/sapi/v1/margin/order?type=LIMIT"),
            vec![post("/api/v3/order?type=LIMIT")],
        ),
        (
            "bybit",
            bybit("cancel-all", "linear", ""),
            bybit("create", "linear", r#","orderType":"Market","triggerPrice":"1""#),
            vec![bybit("create", "spot", "")],
        ),
        ("bybit", bybit("cancel-all", "linear", ""), batch("Limit"), vec![batch("Market")]),
    ];
    for (venue, cancel_all, resting, others) in cases {
        let bench = Bench::new(Limiter::builder(venue));
        let ban = Reply::of(Verdict::Banned).retry_after(secs(5));
        bench.limiter.report(&Call::any(), ban).unwrap();
        let mut resting = bench.queue(resting.max_wait(secs(3_600)));
        let mut others: Vec<_> =
            others.into_iter().map(|call| bench.queue(call.max_wait(secs(3_600)))).collect();
        let _cancelling = bench.queue(cancel_all);
        assert_eq!(resting.error().map(Error::kind), Some(ErrorKind::Withdrawn), "{venue}");
        assert!(others.iter_mut().all(|other| !other.is_decided()), "{venue}");
    }
}

#[test]
fn an_order_and_its_cancel_that_come_in_one_step_both_go_if_there_is_budget() {
    let limiter = Limiter::builder("binance").build().unwrap();
    let (mut engine, mut ledger, mut deliveries) = (Engine::new(1, 10), Ledger::default(), Vec::new());
    for (ticket, call) in [(0, order("a")), (1, cancel("a"))] {
        engine.submit(ticket, Arc::new(limiter.quote(&call).unwrap()), Time(0), ticket);
    }
    for micros in [0, 1_000] {
        engine.step(&mut ledger, Now { time: Time(micros), wall: UnixTime(micros) });
        engine.commit(|ticket, decision| deliveries.push((micros, ticket, decision.is_ok())));
    }
    assert_eq!(deliveries, [(0, 0, true), (1_000, 1, true)]);
}
