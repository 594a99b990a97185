//! A reply stops no more than its venue has said.

use tidegate::{Call, ErrorKind, Limiter, Verdict};

use crate::bench::{Bench, millis, ok, secs};

/// The pools that one reply pauses. It must ban nothing.
#[track_caller]
fn paused_by(venue: &str, call: Call, status: u16, body: &str) -> Vec<String> {
    let bench = Bench::new(Limiter::builder(venue));
    bench.answer(call, status, &[], body);
    let snapshot = bench.limiter.snapshot().unwrap();
    assert!(snapshot.bans.is_empty(), "{body}");
    snapshot.pools.into_iter().filter(|pool| pool.paused_for.is_some()).map(|pool| pool.name).collect()
}

#[test]
fn bybits_compliance_code_rejects_one_order_and_stops_nothing() {
    let bench = Bench::new(Limiter::builder("bybit"));
    let outcome = bench.answer(Call::post("/v5/order/create"), 200, &[], r#"{"retCode":10024}"#);
    assert_eq!((outcome.verdict(), outcome.retry_after()), (Verdict::Permanent, None));
    for path in ["/v5/order/cancel", "/v5/order/create"] {
        ok(bench.take(Call::post(path)));
    }
}

#[test]
fn bybits_10006_on_candles_pauses_that_endpoint_for_every_bot_and_nothing_else() {
    let bench = Bench::new(Limiter::builder("bybit"));
    let candles = |bot| Call::get("/v5/market/kline?symbol=BTCUSDT").bot(bot);
    bench.answer(candles("a"), 200, &[], r#"{"retCode":10006,"retMsg":"Too many visits."}"#);
    assert_eq!(bench.refusal(candles("b")).kind(), ErrorKind::Paused);
    for call in
        [Call::post("/v5/order/cancel"), Call::post("/v5/order/create"), Call::get("/v5/market/tickers")]
    {
        ok(bench.take(call.bot("a")));
    }
    bench.clock.advance(millis(1_500));
    ok(bench.take(candles("b")));
}

#[test]
fn a_ban_of_binances_own_proxy_pauses_only_the_data_routes() {
    let ban = |address| format!(r#"{{"code":-1003,"msg":"IP({address}) banned until 1800007200000."}}"#);
    for (venue, api) in [("binance-usdm", "fapi"), ("binance-coinm", "dapi")] {
        let bench = Bench::new(Limiter::builder(venue));
        let outcome = bench.answer(Call::get("/futures/data/basis"), 418, &[], &ban("10.1.2.3"));
        assert_eq!((outcome.verdict(), outcome.retry_after()), (Verdict::Banned, Some(secs(7_200))));
        let refusal = bench.refusal(Call::get("/futures/data/openInterestHist").bot("other"));
        assert_eq!((refusal.kind(), refusal.pool()), (ErrorKind::Paused, Some("futures_data")));
        for method in ["DELETE", "POST", "GET"] {
            ok(bench.take(Call::new(method, format!("/{api}/v1/order"))));
        }

        bench.clock.advance(secs(7_201));
        bench.answer(Call::get("/futures/data/basis"), 418, &[], &ban("110.1.2.3"));
        assert_eq!(bench.refusal(Call::get(format!("/{api}/v1/klines"))).kind(), ErrorKind::Banned);
    }
}

#[test]
fn a_stated_limit_pauses_only_the_pools_that_it_names() {
    let weight = r#"{"code":-1003,"msg":"Too much request weight used"}"#;
    let proxy = r#"{"code":-1003,"msg":"The limit of IP(10.1.2.3) is used up"}"#;
    let orders = r#"{"code":-1015,"msg":"The limit is 10 orders per SECOND."}"#;
    assert_eq!(paused_by("binance", Call::get("/sapi/v1/margin/account"), 429, weight), ["sapi_ip"]);
    assert_eq!(paused_by("binance", Call::post("/sapi/v1/margin/order"), 429, orders), ["margin_orders"]);
    assert_eq!(paused_by("binance-us", Call::post("/api/v3/order"), 429, orders), ["orders_1s"]);
    assert_eq!(paused_by("binance-usdm", Call::get("/futures/data/basis"), 429, proxy), ["futures_data"]);
    let too_many = r#"{"error":["EGeneral:Too many requests"]}"#;
    assert_eq!(paused_by("kraken", Call::post("/0/private/Balance"), 200, too_many), ["rest"]);
}
