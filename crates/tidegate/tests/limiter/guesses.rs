//! What is only a guess never keeps a bot in a position, and stays with the bot that met it.

use tidegate::{Call, ErrorKind, Limiter, ManualClock, Pool, Priority, Store, Verdict};

use crate::bench::{Bench, cancel, candles, millis, ok, order, secs};

const PAGE: &str = "<html>Request blocked</html>";

fn trades() -> Call {
    Call::get("/api/v3/trades?symbol=BTCUSDT")
}

/// A price, a look-up, a balance, a cancel, an exit and a possible exit.
fn way_out() -> [Call; 6] {
    [
        Call::get("/api/v3/ticker/price?symbol=BTCUSDT"),
        Call::get("/api/v3/order?symbol=BTCUSDT&origClientOrderId=a"),
        Call::get("/api/v3/account"),
        cancel("a"),
        Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL&type=MARKET&quantity=1"),
        Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL&type=LIMIT&quantity=1&price=9"),
    ]
}

#[test]
fn the_way_out_is_never_refused_nor_held_for_a_second_whatever_has_gone_wrong() {
    type Trouble = fn(&Bench, tidegate::Permit);
    let troubles: [(&str, Trouble); 8] = [
        ("403", |bench, permit| _ = bench.finish(permit, 403, &[], PAGE)),
        ("429", |bench, permit| _ = bench.finish(permit, 429, &[], PAGE)),
        ("429 with a wait", |bench, permit| _ = bench.finish(permit, 429, &[("retry-after", "600")], PAGE)),
        ("502", |bench, permit| _ = bench.finish(permit, 502, &[], PAGE)),
        ("garbage", |bench, permit| _ = bench.finish(permit, 200, &[], PAGE)),
        ("bad key", |bench, permit| {
            _ = bench.finish(permit, 401, &[], r#"{"code":-2015,"msg":"Invalid API-key"}"#)
        }),
        ("unreachable", |_, permit| permit.unreachable()),
        ("lost", |_, permit| permit.lost()),
    ];
    for (name, trouble) in troubles {
        let bench = Bench::binance();
        for _ in 0..30 {
            let others = [candles(), trades(), order("a")].map(|call| bench.limiter.try_acquire(call));
            others.into_iter().flatten().for_each(|permit| trouble(&bench, permit));
            let mut queued = way_out().map(|call| bench.queue(call));
            bench.clock.advance(millis(850));
            for (at, call) in queued.iter_mut().enumerate() {
                trouble(
                    &bench,
                    call.permit().unwrap_or_else(|| panic!("{name}, call {at}: {:?}", call.error())),
                );
            }
        }
        way_out().into_iter().for_each(|call| ok(bench.take(call)));
    }
}

#[test]
fn a_403_backs_off_one_route_of_one_bot_at_gaps_that_grow_while_probes_fail() {
    let (clock, store) = (ManualClock::new(), Store::memory());
    let process = || Bench::on(&clock, Limiter::builder("binance").store(store.clone()));
    let bench = process().warmed_up();
    for gap in [250, 500, 1_000, 2_000, 4_000, 8_000, 15_000, 15_000] {
        assert_eq!(bench.answer(candles(), 403, &[], PAGE).verdict(), Verdict::Banned);
        let refusal = bench.refusal(candles());
        assert_eq!((refusal.kind(), refusal.retry_after()), (ErrorKind::Outage, Some(millis(gap))));
        assert_eq!(bench.queue(candles()).is_decided(), gap > 500, "a call waits only for a near probe");
        bench.take(trades()).not_sent();
        ok(bench.take(candles().bot("other")));
        ok(process().take(candles()));
        clock.advance(millis(gap));
    }
    let snapshot = bench.limiter.snapshot().unwrap();
    assert_eq!((snapshot.bans.len(), snapshot.notices[0].kind), (0, "possible_block"));
}

#[test]
fn a_block_that_lasts_covers_the_bots_other_routes_until_any_call_gets_through() {
    let bench = Bench::binance();
    for call in [candles(), trades(), candles(), trades()] {
        bench.take(order("a")).not_sent();
        bench.clock.advance(secs(1));
        bench.answer(call, 403, &[], PAGE);
    }
    assert_eq!(bench.refusal(order("a")).kind(), ErrorKind::Outage);
    ok(bench.take(cancel("a")));
    [order("a"), candles(), trades()].into_iter().for_each(|call| ok(bench.take(call)));
    assert_eq!(bench.limiter.snapshot().unwrap().notices, []);
}

#[test]
fn calls_that_meet_a_403_together_count_once_and_one_of_them_probes() {
    let bench = Bench::binance();
    for permit in [(); 20].map(|()| bench.take(candles())) {
        bench.finish(permit, 403, &[], PAGE);
    }
    let mut queued = [(); 20].map(|()| bench.queue(candles()));
    bench.clock.advance(millis(250));
    let mut probes: Vec<_> = queued.iter_mut().filter_map(|call| call.permit()).collect();
    assert_eq!(probes.len(), 1);
    ok(probes.remove(0));
    assert_eq!(queued.iter_mut().filter_map(|call| call.permit()).count(), 19);
}

#[test]
fn a_firewalls_429_stops_one_bots_route_unless_it_states_a_wait() {
    let bench = Bench::binance();
    bench.answer(candles(), 429, &[], PAGE);
    assert_eq!(bench.refusal(candles()).kind(), ErrorKind::Paused);
    bench.answer(candles().bot("other"), 429, &[("retry-after", "30")], PAGE);
    assert!(bench.refusal(trades().bot("third")).retry_after().unwrap() >= secs(30));
}

#[test]
fn on_an_api_with_no_error_codes_a_429_holds_a_cancel_only_for_a_wait_that_it_states() {
    let bench = Bench::with(Pool::bucket(10, 1, secs(1)));
    let pull = || Call::delete("/order/1");
    bench.answer(Call::get("/book"), 429, &[], "slow down");
    assert_eq!(bench.refusal(Call::get("/book")).kind(), ErrorKind::Paused);
    bench.answer(pull(), 429, &[("retry-after", "5")], "slow down");
    assert_eq!(bench.refusal(pull()).kind(), ErrorKind::Paused);
}

#[test]
fn a_pause_that_grows_with_each_refusal_does_not_grow_for_an_exit() {
    let bench = Bench::with(Pool::sliding(10, secs(1)));
    for _ in 0..6 {
        bench.clock.advance(bench.wait_time(Call::get("/book")));
        bench.take(Call::get("/book")).finish(tidegate::Reply::of(Verdict::RateLimited));
    }
    assert!(bench.wait_time(Call::get("/book")) >= secs(32));
    assert!(bench.wait_time(Call::post("/order").priority(Priority::Exit)) <= millis(1_100));
}

#[test]
fn exits_that_are_lost_in_an_outage_do_not_use_up_the_tries_that_follow() {
    let bench = Bench::new(Limiter::builder("bybit"));
    let exit = r#"{"category":"linear","symbol":"BTCUSDT","side":"Sell","reduceOnly":true}"#;
    for _ in 0..100 {
        bench.take(Call::post("/v5/order/create").body(exit)).lost();
        bench.clock.advance(millis(110));
    }
}

#[test]
fn a_tight_retry_loop_in_an_outage_does_not_spend_the_budget_that_the_exit_needs() {
    let cancel = || Call::delete("/api/v3/order?symbol=BTCUSDT&orderId=1");
    let balance = || Call::get("/api/v3/account");
    for (status, call) in [(502, cancel()), (502, balance()), (403, cancel()), (403, balance())] {
        let bench = Bench::binance();
        let (mut tries, mut waiting) = (0, bench.queue(call.clone()));
        for _ in 0..4_000 {
            bench.clock.advance(millis(10));
            if let Some(permit) = waiting.permit() {
                bench.finish(permit, status, &[], "<html>");
                (tries, waiting) = (tries + 1, bench.queue(call.clone()));
            }
        }
        assert!((190..400).contains(&tries), "{tries} tries in 40 s of {status}");
        for call in way_out().into_iter().chain([balance()]) {
            assert!(bench.wait_time(call) <= millis(250));
        }
    }
}

#[test]
fn one_cancel_that_gets_through_after_an_outage_frees_all_that_wait() {
    let (bench, cancel) = (Bench::binance(), || Call::delete("/api/v3/order?symbol=BTCUSDT&orderId=1"));
    (0..5).for_each(|_| drop(bench.answer(cancel(), 502, &[], "<html>")));
    let mut queued: Vec<_> = (0..20).map(|_| bench.queue(cancel())).collect();
    assert!(!queued[0].is_decided());
    bench.clock.advance(millis(200));
    ok(queued[0].permit().unwrap());
    assert!(queued[1..].iter_mut().all(|waiting| waiting.is_decided()));
}

#[test]
fn first_contact_holds_a_price_for_a_quarter_of_a_second_and_an_exit_not_at_all() {
    let bench = Bench::new(Limiter::builder("binance"));
    let _never_answered = bench.take(candles());
    let [mut price, .., mut cancel, mut exit, mut sell] = way_out().map(|call| bench.queue(call));
    assert!(cancel.is_decided() && exit.is_decided() && sell.is_decided() && !price.is_decided());
    bench.clock.advance(millis(250));
    assert!(price.permit().is_some());
    assert_eq!(bench.refusal(candles()).kind(), ErrorKind::Budget);
}

#[test]
fn a_batch_of_cancels_that_is_larger_than_the_assumed_tier_is_left_to_the_venue() {
    let bench = Bench::new(Limiter::builder("bybit"));
    let batch = format!(r#"{{"category":"linear","request":[{}]}}"#, ["{}"; 20].join(","));
    ok(bench.take(Call::post("/v5/order/cancel-batch").body(batch)));
}
