//! Kraken spot: draining counters, penalties by an order's age, nonces and lockouts.

use tidegate::{Call, Config, ErrorKind, Limiter, ManualClock, Permit, Store, Verdict};

use crate::bench::{Bench, Queued, millis, ok, secs};

const DONE: &str = r#"{"error":[],"result":{}}"#;
/// The gap between one key's calls, with its allowance for the venue's clock.
const TURN: std::time::Duration = std::time::Duration::from_micros(1_001);

fn kraken() -> Bench {
    Bench::new(Limiter::builder("kraken"))
}

fn private(method: &str, form: &str) -> Call {
    Call::post(format!("/0/private/{method}")).body(form).api_key("key")
}

fn signed(method: &str, nonce: u64) -> Call {
    private(method, &format!("nonce={nonce}&pair=XBTUSD")).signed()
}

fn error(text: &str) -> String {
    format!(r#"{{"error":["{text}"]}}"#)
}

/// Sends a call once the key's previous call no longer blocks it.
fn send(bench: &Bench, call: Call, reply: &str) -> Verdict {
    bench.clock.advance(TURN);
    bench.answer(call, 200, &[], reply).verdict()
}

fn place(bench: &Bench, pair: &str, txid: &str) {
    let reply = format!(r#"{{"error":[],"result":{{"txid":["{txid}"]}}}}"#);
    send(bench, private("AddOrder", &format!("pair={pair}&cl_ord_id=my-{txid}")), &reply);
}

/// What a call would hold, and in whose counter.
fn price(bench: &Bench, call: Call) -> Vec<(String, f64)> {
    bench.clock.advance(TURN);
    let permit = bench.take(call);
    let held = bench
        .limiter
        .snapshot()
        .unwrap()
        .pools
        .into_iter()
        .filter(|pool| pool.name == "engine" && pool.held > 0.0);
    permit.not_sent();
    held.map(|pool| (pool.scope.split("pair=").nth(1).unwrap().to_owned(), pool.held)).collect()
}

fn on(pair: &str, cost: f64) -> (String, f64) {
    (pair.to_owned(), cost)
}

#[test]
fn a_cancel_costs_less_as_its_order_ages() {
    let bench = kraken();
    place(&bench, "XXBTZUSD", "A");
    for (wait, cost) in [(4, 8.0), (1, 6.0), (5, 5.0), (5, 4.0), (30, 2.0), (45, 1.0)] {
        bench.clock.advance(secs(wait));
        assert_eq!(price(&bench, private("CancelOrder", "txid=A")), [on("XBTUSD", cost)]);
        assert_eq!(price(&bench, private("CancelOrder", "cl_ord_id=my-A")), [on("XBTUSD", cost)]);
    }
    bench.clock.advance(secs(210));
    assert_eq!(price(&bench, private("CancelOrder", "txid=A")), []);
}

#[test]
fn cancels_of_unknown_age_all_go_and_only_entries_wait_for_what_they_may_have_cost() {
    let bench = kraken();
    (0..25).for_each(|id| _ = send(&bench, private("CancelOrder", &format!("txid=O{id}&pair=XBTUSD")), DONE));
    for exit in ["type=sell&ordertype=market", "type=sell&ordertype=limit"] {
        send(&bench, private("AddOrder", &format!("pair=XBTUSD&{exit}")), DONE);
    }
    assert_eq!(bench.wait_time(private("AddOrder", "pair=XBTUSD&type=buy")).as_secs(), 20);
}

#[test]
fn a_call_that_hangs_keeps_its_keys_turn_from_an_exit_for_half_a_second() {
    let bench = kraken();
    let _hung = bench.take(private("Ledgers", ""));
    let mut queued =
        [private("CancelOrder", "txid=A"), private("CancelOrder", "txid=B"), private("Ledgers", "")]
            .map(|call| bench.queue(call));
    bench.clock.advance(millis(450));
    assert!(queued.iter_mut().all(|call| !call.is_decided()));
    assert_eq!(take_turns(&bench, &mut queued), [0, 1]);
}

/// Kraken's own example: an add, an amend after 7 s and a cancel 36 s later cost 1, 3 and 4.
#[test]
fn an_amend_starts_an_orders_age_again() {
    let bench = kraken();
    place(&bench, "BTC/USD", "A");
    bench.clock.advance(secs(7));
    assert_eq!(price(&bench, private("AmendOrder", "txid=A")), [on("XBTUSD", 3.0)]);
    send(&bench, private("AmendOrder", "txid=A"), DONE);
    for (id, wait, cost) in [("cl_ord_id=my-A", 0, 8.0), ("txid=A", 0, 8.0), ("txid=A", 39, 4.0)] {
        bench.clock.advance(secs(wait));
        assert_eq!(price(&bench, private("CancelOrder", id)), [on("XBTUSD", cost)], "{id}");
    }
}

#[test]
fn a_cancel_that_has_waited_settles_at_the_age_at_which_it_left() {
    let bench = kraken();
    place(&bench, "XBTUSD", "A");
    bench.clock.advance(millis(4_800));
    let turn = bench.take(private("Balance", ""));
    let mut waiting = bench.queue(private("CancelOrder", "txid=A"));
    bench.clock.advance(millis(400));
    ok(turn);
    bench.clock.advance(TURN);
    ok(waiting.permit().unwrap());
    assert_eq!(bench.pool("engine").used, 6.0);
}

#[test]
fn after_a_restart_the_list_of_open_orders_makes_old_cancels_cheap_again() {
    let bench = kraken();
    let order = |opened: u64| {
        format!(r#"{{"opentm":{opened}.25,"descr":{{"pair":"ETHUSD"}},"padding":"{}"}}"#, "x".repeat(2_000))
    };
    let list = format!(
        r#"{{"error":[],"result":{{"open":{{"OLD":{},"NEW":{}}}}}}}"#,
        order(1_799_990_000),
        order(1_799_999_980)
    );
    send(&bench, private("OpenOrders", ""), &list);
    assert_eq!(price(&bench, private("CancelOrder", "txid=OLD")), []);
    assert_eq!(price(&bench, private("CancelOrder", "txid=NEW")), [on("ETHUSD", 4.0)]);
}

#[test]
fn an_order_that_was_looked_up_is_known_if_it_is_still_open() {
    let bench = kraken();
    let order = r#""opentm":1799999980.25,"descr":{"pair":"ETHUSD"}"#;
    let found = format!(r#"{{"error":[],"result":{{"A":{{{order}}},"B":{{{order},"status":"closed"}}}}}}"#);
    send(&bench, private("QueryOrders", "txid=A,B"), &found);
    assert_eq!(price(&bench, private("CancelOrder", "txid=A")), [on("ETHUSD", 4.0)]);
    assert_eq!(price(&bench, private("CancelOrder", "txid=B")), []);
}

#[test]
fn a_batch_cancel_is_charged_to_each_pair_and_may_overshoot_the_counter() {
    let bench = kraken();
    let ids: Vec<String> = (0..12).map(|id| format!("O{id}")).collect();
    ids.iter().enumerate().for_each(|(at, id)| place(&bench, if at == 0 { "ETHUSD" } else { "XBTUSD" }, id));
    let batch = || private("CancelOrderBatch", &format!(r#"{{"orders":{ids:?}}}"#));
    assert_eq!(price(&bench, batch()), [on("ETHUSD", 8.0), on("XBTUSD", 88.0)]);
    send(&bench, batch(), DONE);
    assert_eq!(bench.wait_time(private("AddOrder", "pair=XBTUSD")).as_secs(), 57);
    assert_eq!(
        price(&bench, private("AddOrderBatch", r#"{"pair":"SOLUSD","orders":[{},{},{}]}"#)),
        [on("SOLUSD", 1.5)]
    );
}

#[test]
fn one_setting_chooses_the_tier_of_both_counters() {
    let bench =
        Bench::new(Limiter::builder("kraken").config(&Config::parse("venues.kraken.tier = 'pro'").unwrap()));
    assert_eq!(
        (bench.pool("rest").limit, bench.pool("rest").period, bench.pool("engine").limit),
        (20.0, Some(secs(20)), 180.0)
    );
}

#[test]
fn a_limit_error_inside_200_pauses_that_keys_reads_until_the_counter_has_drained() {
    let bench = kraken();
    assert_eq!(
        send(&bench, private("Balance", ""), &error("EAPI:Rate limit exceeded")),
        Verdict::RateLimited
    );
    bench.clock.advance(TURN);
    let wait = |method| bench.refusal(private(method, "")).retry_after().unwrap().as_secs();
    assert_eq!(
        [wait("Ledgers"), wait("Balance")],
        [45, 12],
        "a read that an exit needs waits only for its own room"
    );
    ok(bench.take(private("AddOrder", "pair=XBTUSD")));
    ok(bench.take(private("Balance", "").api_key("another")));
}

#[test]
fn a_throttled_key_waits_until_the_stated_time() {
    for text in ["EService: Throttled: 1800000009", "EService:Throttled: 1800000009"] {
        assert_eq!(
            kraken().answer(private("Balance", ""), 200, &[], &error(text)).retry_after(),
            Some(secs(9))
        );
    }
}

/// Tries a call each second with an invalid key, and returns the seconds at which one was sent.
fn try_a_dead_key(bench: &Bench, method: &str, key: &str, seconds: u64) -> Vec<u64> {
    let mut waiting = bench.queue(private(method, "").api_key(key).max_wait(secs(8)));
    let is_sent = |_: &u64| {
        let has_left =
            waiting.permit().map(|permit| bench.finish(permit, 200, &[], &error("EAPI:Invalid key")));
        if waiting.is_decided() {
            waiting = bench.queue(private(method, "").api_key(key).max_wait(secs(8)));
        }
        bench.clock.advance(secs(1));
        has_left.is_some()
    };
    (0..seconds).filter(is_sent).collect()
}

#[test]
fn a_dead_key_is_stopped_before_it_locks_the_others_out_and_its_last_try_is_kept_for_a_cancel() {
    let bench = kraken();
    assert_eq!(try_a_dead_key(&bench, "Balance", "dead", 600), [0, 1, 3]);
    assert_eq!(try_a_dead_key(&bench, "CancelOrder", "dead", 590), [0]);
    assert_eq!(bench.refusal(private("CancelOrder", "").api_key("dead")).kind(), ErrorKind::Slowed);
    assert_eq!(bench.limiter.snapshot().unwrap().notices[0].kind, "rejected_key");
    ok(bench.take(private("AddOrder", "pair=XBTUSD")));
}

#[test]
fn dead_keys_at_one_address_share_what_the_venue_tolerates() {
    let bench = kraken();
    let sent = ["first", "second"].map(|key| try_a_dead_key(&bench, "Balance", key, 60).len());
    assert_eq!(sent, [3, 1]);
}

#[test]
fn a_good_key_that_is_called_invalid_now_and_then_goes_on_working() {
    let bench = kraken();
    for _ in 0..10 {
        assert_eq!(send(&bench, private("Balance", ""), &error("EAPI:Invalid key")), Verdict::Auth);
        let mut cancel = bench.queue(private("CancelOrder", "txid=A"));
        bench.clock.advance(millis(250));
        bench.finish(cancel.permit().unwrap(), 200, &[], DONE);
        bench.clock.advance(secs(5));
    }
    assert_eq!(send(&bench, private("Balance", ""), DONE), Verdict::Ok);
    assert_eq!(bench.limiter.snapshot().unwrap().notices, []);
}

#[test]
fn calls_that_fail_on_the_way_leave_the_counter_to_the_reads_that_an_exit_needs() {
    let failures: [fn(&Bench, Permit); 2] =
        [|_, permit| permit.lost(), |bench, permit| drop(bench.finish(permit, 502, &[], "<html>"))];
    for fail in failures {
        let bench = kraken();
        let look_up = || private("QueryOrders", "txid=A");
        for _ in 0..8 {
            fail(&bench, bench.take(look_up()));
            bench.clock.advance(TURN);
        }
        assert!(bench.wait_time(private("Ledgers", "")) > secs(10), "other calls allow for the whole cost");
        fail(&bench, bench.take(look_up()));
        // From here on it is paced as ccxt would pace it.
        assert_eq!(bench.wait_time(look_up()).as_secs(), 3);
    }
}

#[test]
fn a_public_call_that_is_lost_at_once_holds_up_a_price_no_longer_than_any_other() {
    let bench = kraken();
    (0..3).for_each(|_| bench.take(Call::get("/0/public/Time")).lost());
    assert!(bench.wait_time(Call::get("/0/public/Ticker?pair=XBTUSD")) <= millis(1_010));
}

#[test]
fn a_lockout_stops_every_key_but_no_public_call() {
    let bench = kraken();
    assert_eq!(send(&bench, private("Balance", ""), &error("EGeneral:Temporary lockout")), Verdict::Banned);
    assert_eq!(
        bench.refusal(private("Balance", "").api_key("another")).retry_after().unwrap().as_secs(),
        1_200
    );
    ok(bench.take(Call::get("/0/public/Ticker")));
}

/// Finishes each call as it is admitted, until none is. Returns their indices in `queued`, in that order.
fn take_turns(bench: &Bench, queued: &mut [Queued]) -> Vec<usize> {
    let mut order = Vec::new();
    for _ in 0..queued.len() * 2 {
        bench.clock.advance(millis(25));
        let granted: Vec<_> =
            queued.iter_mut().enumerate().filter_map(|(at, call)| Some((at, call.permit()?))).collect();
        assert!(granted.len() <= 1, "one call at a time");
        order.extend(granted.into_iter().map(|(at, permit)| (at, ok(permit)).0));
    }
    order
}

#[test]
fn two_processes_on_one_key_go_one_at_a_time_and_an_overtaken_call_is_refused_here() {
    let (clock, store) = (ManualClock::new(), Store::memory());
    let [first, second] =
        [(); 2].map(|()| Bench::on(&clock, Limiter::builder("kraken").store(store.clone())));
    let out = first.take(signed("Balance", 10));
    let mut queued =
        [signed("AddOrder", 13), signed("Balance", 11), signed("Balance", 12), signed("Balance", 9)]
            .map(|c| second.queue(c));
    clock.advance(millis(400));
    assert!(queued.iter_mut().all(|call| !call.is_decided()));
    ok(out);
    assert_eq!(take_turns(&second, &mut queued), [1, 2, 0]);
    assert_eq!(queued[3].error().map(|error| error.kind()), Some(ErrorKind::Overtaken));
    assert_eq!(first.refusal(signed("Balance", 13)).kind(), ErrorKind::Overtaken);
}

#[test]
fn a_cancel_goes_through_by_refusing_the_reads_before_it_but_not_the_orders() {
    let bench = kraken();
    let out = bench.take(signed("Balance", 1));
    let calls = [signed("AddOrder", 2), signed("Balance", 3), signed("CancelOrder", 4), signed("Balance", 5)];
    let mut queued = calls.map(|call| bench.queue(call));
    ok(out);
    assert_eq!(take_turns(&bench, &mut queued), [0, 2, 3]);
    assert_eq!(queued[1].error().map(|error| error.kind()), Some(ErrorKind::Overtaken));
}

#[test]
fn a_call_that_waits_for_budget_does_not_keep_the_keys_turn() {
    let bench = kraken();
    (0..3).for_each(|_| _ = send(&bench, private("Ledgers", ""), DONE));
    let mut queued =
        [private("Ledgers", ""), private("AddOrder", "pair=XBTUSD"), private("AddOrder", "pair=ETHUSD")]
            .map(|c| bench.queue(c));
    assert_eq!(take_turns(&bench, &mut queued), [1, 2]);
}

#[test]
fn a_forged_nonce_does_not_lock_out_the_real_ones() {
    let bench = kraken();
    send(&bench, signed("Balance", u64::MAX), &error("EAPI:Invalid signature"));
    assert_eq!(send(&bench, signed("Balance", 5), DONE), Verdict::Ok);
}

#[test]
fn a_dead_key_does_not_use_up_the_tries_of_a_key_that_has_worked() {
    let bench = kraken();
    send(&bench, private("Balance", ""), DONE);
    let tries = ["Balance", "CancelOrder"].map(|method| try_a_dead_key(&bench, method, "dead", 60).len());
    assert_eq!(tries, [3, 1]);
    send(&bench, private("Balance", ""), &error("EAPI:Invalid key"));
    bench.clock.advance(secs(1));
    for call in [private("OpenOrders", ""), private("CancelOrder", "txid=A")] {
        assert_eq!(bench.wait_time(call), secs(0));
    }
    assert_eq!(try_a_dead_key(&bench, "CancelOrder", "key", 60).len(), 3, "it has four tries of its own");
}
