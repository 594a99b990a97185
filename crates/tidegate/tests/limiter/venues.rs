//! Limits that are particular to one built-in venue. What all venues must do is in `venues/every_venue.rs`.

mod conditions;
mod error_tables;
mod every_venue;
mod exits;
mod fields;
mod identity;
mod look_ups;
mod order_shapes;
mod reply_shapes;
mod reports;
mod scopes;
mod table;

use tidegate::Verdict::*;
use tidegate::{Call, Config, ErrorKind, Limiter, Reply};

use crate::bench::{Bench, millis, ok, secs};

fn venue(name: &str) -> Bench {
    Bench::new(Limiter::builder(name))
}

/// The pools in which a call holds something.
fn holds(bench: &Bench, call: Call) -> Vec<String> {
    let permit = bench.take(call);
    let pools = bench.limiter.snapshot().unwrap().pools;
    permit.not_sent();
    let held = pools.iter().filter(|pool| pool.held > 0.0);
    held.map(|pool| {
        format!("{} of {} {} {}", pool.held, pool.limit, pool.name, pool.scope.rsplit(' ').next().unwrap())
    })
    .collect()
}

fn okx_batch(instruments: &[&str]) -> Call {
    let orders: Vec<_> = instruments.iter().map(|id| format!(r#"{{"instId":"{id}"}}"#)).collect();
    Call::post("/api/v5/trade/batch-orders").body(format!("[{}]", orders.join(",")))
}

fn bybit_order(category: &str) -> Call {
    Call::post("/v5/order/create").body(format!(r#"{{"category":"{category}"}}"#))
}

fn bybit_batch(category: &str, size: usize) -> Call {
    Call::post("/v5/order/create-batch")
        .body(format!(r#"{{"category":"{category}","request":[{}]}}"#, vec!["{}"; size].join(",")))
}

fn left(limit: &'static str, left: &'static str) -> [(&'static str, &'static str); 2] {
    [("x-bapi-limit", limit), ("x-bapi-limit-status", left)]
}

const BYBIT_OK: &str = r#"{"retCode":0,"retMsg":"OK","result":{}}"#;

#[test]
fn an_okx_batch_is_charged_to_each_instrument_and_a_batch_of_one_as_a_single_order() {
    let okx = venue("okx");
    let mixed = holds(&okx, okx_batch(&["BTC-USDT", "ETH-USDT", "BTC-USDT"]));
    let expected = [
        "2 of 300 batch_place instId=BTC-USDT",
        "1 of 300 batch_place instId=ETH-USDT",
        "3 of 1000 orders account=default",
    ];
    assert_eq!(mixed, expected);
    assert_eq!(holds(&okx, okx_batch(&["BTC-USDT"]))[1], "1 of 60 place instId=BTC-USDT");
    assert_eq!(
        holds(&okx, okx_batch(&["BTC-USD-270326-60000-C", "BTC-USD-270625-90000-P"]))[0],
        "2 of 300 batch_place instId=BTC-USD"
    );
}

#[test]
fn each_endpoint_has_its_own_size_and_a_file_can_change_one() {
    let config = Config::parse("[venues.okx.routes.'GET /api/v5/market/books']\nlimit = 7").unwrap();
    let okx = Bench::new(Limiter::builder("OKX").config(&config));
    let targets = [
        "market/ticker",
        "market/books",
        "account/balance",
        "public/funding-rate?instId=A",
        "public/funding-rate?instId=B",
    ];
    assert_eq!(
        targets.map(|target| okx.exhaust(|| Call::get(format!("/api/v5/{target}")))),
        [20, 7, 10, 10, 10]
    );
    assert_eq!(okx.wait_time(Call::get("/api/v5/market/ticker")), secs(2));
}

#[test]
fn a_tier_raises_only_what_it_should() {
    let tiered = |venue: &str, tier: &str| {
        Bench::new(
            Limiter::builder(venue)
                .config(&Config::parse(&format!("venues.{venue}.tier = '{tier}'")).unwrap()),
        )
    };
    let bybit = tiered("bybit", "VIP2");
    assert_eq!(
        [bybit.exhaust(|| bybit_order("linear")), bybit.exhaust(|| Call::get("/v5/account/fee-rate"))],
        [39, 5]
    );
    let bitget = tiered("bitget", "lead");
    let orders = ["place-order", "cancel-order"]
        .map(|path| bitget.exhaust(|| Call::post(format!("/api/v2/spot/trade/{path}"))));
    assert_eq!(orders, [1, 10]);
}

#[test]
fn bybit_counts_by_category_and_refuses_at_once_a_batch_that_can_never_fit() {
    let bybit = venue("bybit");
    assert_eq!(
        ["linear", "inverse", "spot", "option"].map(|category| bybit.exhaust(|| bybit_order(category))),
        [9, 0, 19, 9],
        "the last of each is kept for an exit"
    );
    assert_eq!(
        bybit.queue(bybit_batch("linear", 20)).error().map(|error| error.kind()),
        Some(ErrorKind::NeverFits)
    );
    assert_eq!(holds(&bybit, bybit_batch("option", 20))[1], "1 of 10 option /v5/order/create-batch");
}

#[test]
fn bybits_headers_teach_the_real_limit_unless_they_are_absurd() {
    let bybit = venue("bybit");
    bybit.answer(bybit_batch("linear", 1), 200, &left("60", "59"), BYBIT_OK);
    bybit.clock.advance(secs(3_600));
    assert_eq!(bybit.exhaust(|| bybit_batch("linear", 19)), 3);
    for absurd in ["0", "-1", "999999999", "many"] {
        let bybit = venue("bybit");
        bybit.answer(bybit_order("linear"), 200, &[("x-bapi-limit", absurd)], BYBIT_OK);
        assert_eq!(bybit.exhaust(|| bybit_order("linear")), 8, "{absurd}");
    }
}

/// Keys that the config groups into one account are tested in `costs.rs`.
#[test]
fn undeclared_keys_of_one_account_are_slowed_by_the_usage_header() {
    let bybit = venue("bybit");
    (0..9).for_each(|_| ok(bybit.take(bybit_order("linear").api_key("busy"))));
    bybit.answer(bybit_order("linear").api_key("quiet"), 200, &left("10", "0"), BYBIT_OK);
    assert_eq!(bybit.wait_time(bybit_order("linear").api_key("quiet")), secs(1));
}

#[test]
fn bybits_10006_pauses_for_a_bounded_time_whatever_its_reset_header_says() {
    let refused = r#"{"retCode":10006,"retMsg":"Too many visits!","result":{},"time":1800000000480}"#;
    let cases = [
        ("1800000001120", 640),
        ("", 1_000),
        ("1700000000000", 1_000),
        ("soon", 1_000),
        ("1831536000000", 1_000),
    ];
    for (reset, wait) in cases {
        let bybit = venue("bybit");
        let outcome =
            bybit.answer(bybit_order("linear"), 200, &[("x-bapi-limit-reset-timestamp", reset)], refused);
        assert_eq!(
            (outcome.verdict(), outcome.retry_after()),
            (RateLimited, Some(millis(wait))),
            "{reset:?}"
        );
        assert_eq!(bybit.refusal(bybit_order("linear")).kind(), ErrorKind::Paused);
        ok(bybit.take(Call::post("/v5/order/cancel")));
    }
}

#[test]
fn kraken_futures_charges_a_batch_by_its_length_and_keeps_room_for_a_cancel() {
    let futures = venue("krakenfutures");
    let batch = |size| {
        Call::post("/derivatives/api/v3/batchorder")
            .body(format!(r#"json={{"batchOrder":[{}]}}"#, vec!["{}"; size].join(",")))
    };
    assert_eq!(holds(&futures, batch(5))[0], "14 of 500 derivatives account=default");
    assert_eq!(futures.refusal(batch(492)).kind(), ErrorKind::NeverFits);
    assert_eq!(futures.exhaust(|| Call::post("/derivatives/api/v3/sendorder")), 48);
    ok(futures.take(Call::post("/derivatives/api/v3/cancelorder")));
    ok(futures.take(Call::get("/api/charts/v1/trade/PF_XBTUSD/1m")));
}

#[test]
fn a_signed_call_waits_no_longer_than_each_venue_lets_its_signature_live() {
    let waits = |name: &str, call: &dyn Fn() -> Call| {
        let bench = venue(name);
        bench.limiter.report(&call(), Reply::of(RateLimited).retry_after(secs(20))).unwrap();
        !bench.queue(call().signed().max_wait(secs(60))).is_decided()
    };
    let okx = || okx_batch(&["BTC-USDT"]).header("OK-ACCESS-TIMESTAMP", "2027-01-15T08:00:00.000Z");
    assert!(waits("okx", &okx) && !waits("okx", &|| okx().header("expTime", "1800000010000")));
    let bybit = || bybit_order("spot").header("X-BAPI-TIMESTAMP", "1800000000000");
    assert!(!waits("bybit", &bybit) && waits("bybit", &|| bybit().header("X-BAPI-RECV-WINDOW", "30000")));
    let bitget =
        |at: &'static str| move || Call::post("/api/v3/trade/place-order").header("ACCESS-TIMESTAMP", at);
    assert!(waits("bitget", &bitget("1800000000000")) && !waits("bitget", &bitget("1799999985000")));
    let kraken = || Call::post("/0/private/AddOrder");
    assert!(
        waits("kraken", &kraken) && !waits("kraken", &|| kraken().body("deadline=2027-01-15T08%3A00%3A10Z"))
    );
    assert!(!waits("kraken-futures", &|| Call::post(
        "/derivatives/api/v3/sendorder?processBefore=2027-01-15T08:00:10Z"
    )));
}

#[test]
fn a_long_reply_that_is_cut_off_is_not_taken_for_a_success() {
    let cut_off = format!(r#"{{"code":"0","data":["{}"#, "x".repeat(5_000));
    assert_eq!(
        venue("okx").answer(Call::get("/api/v5/market/books"), 200, &[], &cut_off).verdict(),
        Transient
    );
}

fn kraken(route: &str, form: &str) -> Call {
    Call::post(format!("/0/private/{route}")).body(form)
}

const KRAKEN_BID: &str = "pair=ETHUSD&type=buy&cl_ord_id=bid";

#[test]
fn a_kraken_cancel_is_charged_to_its_pair_though_the_placements_reply_was_lost() {
    let bench = venue("kraken");
    bench.take(kraken("AddOrder", KRAKEN_BID)).lost();
    bench.clock.advance(secs(6));
    assert_eq!(holds(&bench, kraken("CancelOrder", "cl_ord_id=bid"))[0], "8 of 60 engine pair=ETHUSD");
}

#[test]
fn a_kraken_amendment_makes_its_order_young_though_its_reply_was_lost() {
    let bench = venue("kraken");
    bench.answer(kraken("AddOrder", KRAKEN_BID), 200, &[], r#"{"error":[],"result":{"txid":["O1"]}}"#);
    bench.clock.advance(secs(100));
    assert_eq!(holds(&bench, kraken("CancelOrder", "txid=O1"))[0], "1 of 60 engine pair=ETHUSD");
    bench.take(kraken("AmendOrder", "cl_ord_id=bid")).lost();
    bench.clock.advance(secs(6));
    assert_eq!(holds(&bench, kraken("CancelOrder", "txid=O1"))[0], "8 of 60 engine pair=ETHUSD");
}

#[test]
fn two_accounts_at_one_address_share_kraken_futures_history_budget() {
    let futures = venue("kraken-futures");
    let spent =
        ["ann", "bob"].map(|key| futures.exhaust(|| Call::get("/api/history/v3/orders").api_key(key)));
    assert_eq!(spent, [100, 0]);
}
