//! What calls cost, in the built-in venues and in those defined in code.

use tidegate::{Call, Config, ErrorKind, Limiter, Pool, Priority, Route};

use crate::bench::{Bench, candles, ok, order, secs};

/// What a call holds in one pool.
fn cost(venue: &str, pool: &str, call: Call) -> f64 {
    let bench = Bench::new(Limiter::builder(venue));
    let _permit = bench.take(call);
    bench.pool(pool).held
}

fn symbols(count: usize) -> String {
    format!("symbols=%5B{}%5D", vec!["%22BTCUSDT%22"; count].join("%2C"))
}

#[test]
fn each_form_of_a_call_is_charged_its_own_weight() {
    let spot = |target: &str| cost("binance", "weight", Call::get(format!("/api/v3/{target}")));
    assert_eq!(
        ["ticker/24hr?symbol=BTCUSDT", "ticker/24hr", "ticker/24hr?symbol="].map(spot),
        [2.0, 80.0, 80.0]
    );
    assert_eq!(
        [20, 21, 100, 101].map(|n| spot(&format!("ticker/24hr?{}", symbols(n)))),
        [2.0, 40.0, 40.0, 80.0]
    );
    assert_eq!([3, 60].map(|n| spot(&format!("ticker?{}", symbols(n)))), [12.0, 200.0]);
    assert_eq!(
        ["", "100", "101", "1000", "1001"].map(|limit| spot(&format!("depth?limit={limit}"))),
        [5.0, 5.0, 25.0, 50.0, 250.0]
    );

    let futures =
        |query| cost("binance-usdm", "weight", Call::get(format!("/fapi/v1/klines?symbol=BTCUSDT{query}")));
    let limits = ["&limit=99", "&limit=100", "&limit=499", "&limit=500", "&limit=1000", "&limit=1001", ""];
    assert_eq!(limits.map(futures), [1.0, 2.0, 2.0, 5.0, 5.0, 10.0, 5.0]);
}

#[test]
fn two_futures_reads_cost_far_more_without_a_symbol() {
    let futures = |target: &str| cost("binance-usdm", "weight", Call::get(format!("/fapi/v1/{target}")));
    assert_eq!(["insuranceBalance", "insuranceBalance?symbol=BTCUSDT"].map(futures), [40.0, 1.0]);
    assert_eq!(["indexInfo", "indexInfo?symbol=DEFIUSDT"].map(futures), [10.0, 1.0]);
}

#[test]
fn sapi_routes_that_allow_few_calls_are_not_charged_as_unlisted() {
    let fits = |method, path: &str| Bench::binance().exhaust(|| Call::new(method, format!("/sapi/{path}")));
    assert_eq!(fits("GET", "v1/unlisted"), 60);
    assert_eq!([fits("GET", "v1/fiat/orders"), fits("POST", "v2/loan/flexible/borrow")], [4, 2]);
    assert_eq!(fits("POST", "v1/equity/order/place"), 200);
}

#[test]
fn a_garbled_parameter_is_charged_the_most_costly_case() {
    let spot = |target: &str| cost("binance", "weight", Call::get(format!("/api/v3/{target}")));
    assert_eq!(
        ["depth?limit=lots", "depth?limit=-1", "ticker?symbols=[oops"].map(spot),
        [250.0, 250.0, 200.0]
    );
}

#[test]
fn a_path_is_recognised_however_it_is_spelt() {
    for target in
        ["/API/v3/Depth", "//api/v3//depth/", "/api/v3/%64epth", "https://example.test/api/v3/depth"]
    {
        assert_eq!(
            cost("binance", "weight", Call::new("get", format!("{target}?limit=5000"))),
            250.0,
            "{target}"
        );
    }
}

#[test]
fn parameters_come_from_the_body_too_and_the_query_wins() {
    let margin = |target: &str| Call::post(target).body("sideEffectType=MARGIN_BUY");
    assert_eq!(cost("binance", "sapi_uid", margin("/sapi/v1/margin/order")), 1_500.0);
    assert_eq!(
        cost("binance", "sapi_uid", margin("/sapi/v1/margin/order?sideEffectType=NO_SIDE_EFFECT")),
        6.0
    );
}

#[test]
fn a_futures_batch_counts_differently_in_each_order_window() {
    let pools = ["weight", "orders_10s", "orders_1m"];
    assert_eq!(
        pools.map(|pool| cost("binance.cm", pool, Call::post("/dapi/v1/batchOrders"))),
        [5.0, 5.0, 1.0]
    );
}

#[test]
fn the_latest_candles_outrank_a_past_range() {
    let bench = Bench::binance();
    bench.exhaust(|| candles().param("startTime", 1));
    ok(bench.take(candles()));
}

#[test]
fn a_key_is_an_account_unless_the_config_groups_it() {
    let accounts = |config: &str| {
        let bench = Bench::new(Limiter::builder("binance").config(&Config::parse(config).unwrap()));
        ok(bench.take(order("a").api_key("first-key")));
        ok(bench.take(order("b").header("x-mbx-apikey", "second-key")));
        let pools =
            bench.limiter.snapshot().unwrap().pools.into_iter().filter(|pool| pool.name == "orders_10s");
        pools.map(|pool| (pool.scope.replace("account=", ""), pool.used)).collect::<Vec<_>>()
    };
    let separate = accounts("");
    assert!(
        separate.len() == 2 && separate.iter().all(|(name, used)| name.starts_with("key-") && *used == 1.0)
    );
    let grouped = format!("[venues.binance.accounts]\nmain = [{:?}, {:?}]", separate[0].0, separate[1].0);
    assert_eq!(accounts(&grouped), [("main".to_owned(), 2.0)]);
}

#[test]
fn routes_can_be_names_or_patterns_and_a_json_body_can_set_the_cost() {
    let builder = Limiter::builder("api")
        .route("GET /orders/{id}", Route::new(Priority::Account).cost("calls", 2))
        .route("* /files/*", Route::new(Priority::History).cost("calls", 3))
        .route("batch", Route::new(Priority::Order).cost_cases("calls", ["9 + count(json.orders) / 2"]))
        .pool("calls", Pool::sliding(100, secs(1)));
    let bench = Bench::new(builder);
    let held = |call| {
        let permit = bench.take(call);
        let held = bench.pool("calls").held;
        permit.not_sent();
        held
    };
    let batch = Call::named("Batch").body(r#"{"json":{"orders":[1,2,3]}}"#);
    assert_eq!([Call::get("/orders/17"), Call::put("/files/a/b"), batch].map(held), [2.0, 3.0, 10.5]);
    assert_eq!(bench.limiter.snapshot().unwrap().notices, []);
    assert_eq!(
        held(Call::get("/orders/17/fills")),
        3.0,
        "an unlisted call costs as much as the most costly listed one"
    );
}

#[test]
fn defining_again_is_fine_if_it_is_the_same_and_changes_nothing_if_it_conflicts() {
    let bench = Bench::with(Pool::sliding(2, secs(60)));
    let limiter = &bench.limiter;
    limiter.define_pool("Calls", Pool::sliding(2.0, secs(60))).unwrap();
    limiter.define_route("ping", Route::new(Priority::Market).cost("calls", 1)).unwrap();
    limiter.define_route("PING", Route::new(Priority::Market).cost("calls", 1)).unwrap();
    let conflicts = [
        limiter.define_pool("calls", Pool::sliding(3, secs(60))),
        limiter.define_pool("other", Pool::sliding(0, secs(60))),
        limiter.define_route("ping", Route::new(Priority::Market).cost("calls", 2)),
        limiter.define_route("pong", Route::new(Priority::Market).cost("nowhere", 1)),
    ];
    assert!(
        conflicts.iter().all(|result| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Config))
    );
    assert_eq!(bench.exhaust(|| Call::named("ping")), 2);
    assert_eq!(limiter.snapshot().unwrap().pools.len(), 1);
}

#[test]
fn a_senseless_call_is_an_error_that_names_the_cause() {
    let bench = Bench::binance();
    let cases = [
        (candles().cost("wieght", 1), "did you mean `weight`?"),
        (candles().cost("weight", -1), "zero or more"),
        (candles().bot("a\nb"), "printable"),
        (candles().account(""), "account's name"),
        (Call::new("/api/v3/time", "GET"), "not an HTTP method"),
    ];
    for (call, cause) in cases {
        let error = bench.refusal(call);
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
    let unknown = Limiter::builder("binanse").build().unwrap_err();
    assert_eq!(unknown.to_string(), "there is no venue `binanse`; did you mean `binance`?");
}

#[test]
fn debug_output_shows_no_secret() {
    let call = Call::get("/api/v3/account?signature=s3cret").api_key("s3cret").body("s3cret");
    let config =
        Config::parse("token = \"s3cret-s3cret-s3cret\"\nproxy = \"http://me:s3cret@127.0.0.1:1\"").unwrap();
    let builder = Limiter::builder("binance").config(&config);
    let shown = format!("{call:?} {config:?} {builder:?}");
    let bench = Bench::new(builder);
    let shown = format!("{shown} {:?} {:?}", bench.take(call), bench.limiter.snapshot());
    assert!(!shown.contains("s3cret"), "{shown}");
}

#[test]
fn all_open_margin_orders_cost_as_much_as_asking_for_each_symbols() {
    let open = |query| cost("binance", "sapi_ip", Call::get(format!("/sapi/v1/margin/openOrders{query}")));
    assert_eq!(["?symbol=BTCUSDT", ""].map(open), [10.0, 5_000.0]);
}

#[test]
fn ccxts_regional_exchanges_are_known_by_their_ids() {
    for (id, pool) in [("myokx", "private"), ("okxus", "private"), ("bybiteu", "ip"), ("bybitid", "ip")] {
        assert_eq!(cost(id, pool, Call::get("/")), 1.0, "{id}");
    }
}

#[test]
fn a_limit_that_the_user_sets_on_a_route_is_raised_by_no_tier_or_header() {
    let config = "[venues.bybit]\ntier = 'vip3'\nroutes.'POST /v5/order/create'.limit = 4";
    let bench = Bench::new(Limiter::builder("bybit").config(&Config::parse(config).unwrap()));
    let create = || Call::post("/v5/order/create");
    bench.answer(create(), 200, &[("x-bapi-limit", "60")], r#"{"retCode":0}"#);
    assert_eq!(bench.exhaust(create), 3);
}

#[test]
fn a_method_and_a_target_in_one_name_cost_the_same_as_given_separately_and_show_no_query() {
    let limiter = Limiter::builder("binance").build().unwrap();
    for name in ["GET /api/v3/depth?limit=5000", "PUT /sapi/v9/x?signature=secret", "x?signature=secret"] {
        limiter.try_acquire(Call::named(name).priority(tidegate::Priority::Order)).unwrap().not_sent();
    }
    let _held = limiter.try_acquire(Call::named("GET /api/v3/depth?limit=5000")).unwrap();
    let snapshot = limiter.snapshot().unwrap();
    assert_eq!((snapshot.pool("weight").unwrap().held, snapshot.notices.len()), (250.0, 2));
    assert!(!format!("{snapshot:?}").contains("secret"));
}
