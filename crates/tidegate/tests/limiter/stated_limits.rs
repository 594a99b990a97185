//! A limit that a reply's body states replaces the file's, for every process.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tidegate::{Call, Config, Limiter, Reply, Store};
use tidegate_sim::{Binance, Product};

use crate::bench::{Bench, headers, millis, secs};
use crate::world::{Demand, World};

fn item(kind: &str, count: u32, unit: &str, limit: &str) -> String {
    format!(r#"{{"rateLimitType":"{kind}","interval":"{unit}","intervalNum":{count},"limit":{limit}}}"#)
}

fn exchange_info(weight: &str) -> String {
    let items = [item("REQUEST_WEIGHT", 10, "SECOND", "77"), item("REQUEST_WEIGHT", 1, "MINUTE", weight)];
    format!(r#"{{"timezone":"UTC","rateLimits":[{}],"symbols":[]}}"#, items.join(","))
}

#[test]
fn each_binance_venue_learns_its_weight_and_shares_it() {
    for (venue, api) in [
        ("binance", "api/v3"),
        ("binance-us", "api/v3"),
        ("binance-usdm", "fapi/v1"),
        ("binance-coinm", "dapi/v1"),
        ("binance-options", "eapi/v1"),
    ] {
        let store = Store::memory();
        let bench = Bench::new(Limiter::builder(venue).store(store.clone()));
        let other = Bench::on(&bench.clock, Limiter::builder(venue).store(store));
        let configured = other.pool("weight").limit;
        bench.answer(Call::get(format!("/{api}/exchangeInfo")), 200, &[], &exchange_info("1200"));
        assert_eq!(
            (other.pool("weight").limit, other.pool("weight").configured_limit),
            (1_200.0, configured)
        );
    }
}

#[test]
fn an_accounts_order_limit_is_learned_from_a_read_that_a_pause_of_orders_does_not_stop() {
    for (venue, api) in [("binance", "api/v3"), ("binance-us", "api/v3"), ("binance-usdm", "fapi/v1")] {
        let bench = Bench::new(Limiter::builder(venue));
        let order = Call::post(format!("/{api}/order?symbol=BTCUSDT&side=BUY")).api_key("ann");
        bench.answer(order, 429, &[], r#"{"code":-1015,"msg":"Too many new orders."}"#);
        let read = Call::get(format!("/{api}/rateLimit/order")).api_key("ann");
        bench.answer(read, 200, &[], &format!("[{}]", item("ORDERS", 10, "SECOND", "500")));
        assert_eq!(bench.pool("orders_10s").limit, 500.0, "{venue}");
    }
}

#[test]
fn an_options_order_has_the_limits_that_exchange_info_states() {
    let bench = Bench::new(Limiter::builder("binance-options"));
    let items = [item("ORDERS", 10, "SECOND", "300"), item("ORDERS", 1, "MINUTE", "1200")].join(",");
    bench.answer(Call::get("/eapi/v1/exchangeInfo"), 200, &[], &format!(r#"{{"rateLimits":[{items}]}}"#));
    for _ in 0..150 {
        bench.answer(Call::post("/eapi/v1/order?symbol=A&side=BUY").api_key("ann"), 200, &[], "{}");
    }
    assert_eq!([bench.pool("orders_10s").limit, bench.pool("orders_1m").limit], [300.0, 1_200.0]);
}

#[test]
fn portfolio_margins_order_limit_is_learned_and_its_heaviest_call_fits() {
    let bench = Bench::new(Limiter::builder("binance-portfolio"));
    let read = Call::get("/papi/v1/rateLimit/order").api_key("ann");
    bench.answer(read, 200, &[], &format!("[{}]", item("ORDERS", 1, "MINUTE", "2400")));
    assert_eq!(bench.pool("orders_1m").limit, 2_400.0);
    bench.answer(Call::post("/papi/v1/margin/repay-debt").api_key("ann"), 200, &[], "{}");
}

#[test]
fn a_stated_limit_stays_under_the_users_and_nonsense_teaches_nothing() {
    let config = Config::parse("venues.binance.pools.weight.limit = 3000").unwrap();
    let bench = Bench::new(Limiter::builder("binance").config(&config));
    let after = |status, weight| {
        bench.answer(Call::get("/api/v3/exchangeInfo"), status, &[], &exchange_info(weight));
        bench.pool("weight").limit
    };
    assert_eq!([after(200, "2000"), after(200, "6000"), after(200, "2500")], [2_000.0, 3_000.0, 2_500.0]);
    for nonsense in ["0", "1", "-5", "null", "\"many\"", "1e99", "99999999999", "{}", "12,"] {
        assert_eq!(after(200, nonsense), 2_500.0, "{nonsense}");
    }
    assert_eq!(after(400, "1000"), 2_500.0);
}

#[test]
fn resuming_forgets_a_stated_limit_that_is_below_the_files() {
    for (stated, after) in [("1200", 6_000.0), ("9000", 9_000.0)] {
        let bench = Bench::binance();
        bench.answer(Call::get("/api/v3/exchangeInfo"), 200, &[], &exchange_info(stated));
        assert_eq!(bench.pool("weight").limit.to_string(), stated);
        bench.limiter.resume().unwrap();
        assert_eq!(bench.pool("weight").limit, after);
    }
}

#[test]
fn a_limit_is_found_in_a_huge_body_whether_or_not_it_is_compressed() {
    let symbols = |count| format!("[{}0]", r#"{"symbol":"BTCUSDT"},"#.repeat(count));
    let limits_first = exchange_info("1200").replace("[]", &symbols(250_000));
    let limits_last = exchange_info("1200").replace("\"UTC\"", &symbols(5_000));
    for body in [limits_first, limits_last] {
        let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
        zipped.write_all(body.as_bytes()).unwrap();
        for bytes in [zipped.finish().unwrap(), body.into_bytes()] {
            let (bench, head) = (Bench::binance(), headers(&[("content-encoding", "gzip")]));
            bench.take(Call::get("/api/v3/exchangeInfo")).finish(Reply::new(200, &head, &bytes));
            assert_eq!(bench.pool("weight").limit, 1_200.0);
        }
    }
}

#[test]
fn a_bucket_learns_its_burst_and_its_rate() {
    let venue = r#"
        [venues.api]
        routes = { "GET /summary".cost = {}, "GET /buy" = {} }
        [venues.api.pools.matching]
        shape = "bucket"
        limit = 20
        refill = 5
        period = "1s"
        reported_by = { route = "GET /summary", at = "result.limits.trading", limit = "burst", refill = "rate" }
    "#;
    let bench = Bench::new(Limiter::builder("api").config(&Config::parse(venue).unwrap()));
    bench.answer(
        Call::get("/summary"),
        200,
        &[],
        r#"{"result":{"limits":{"trading":{"burst":50,"rate":20}}}}"#,
    );
    assert_eq!(bench.exhaust(|| Call::get("/buy")), 50);
    bench.clock.advance(millis(1_010));
    assert_eq!(bench.exhaust(|| Call::get("/buy")), 20);
}

#[test]
fn bots_keep_to_a_limit_that_binance_has_lowered() {
    let exchange = Binance::new(Product::Spot).weight_limit(1_200, secs(60));
    let mut world = World::new(1, exchange, || Limiter::builder("binance"));
    world.add(Demand::burst("loader", "/api/v3/exchangeInfo", 1));
    world.run(secs(3));
    world
        .add(Demand { process: 1, ..Demand::endless("reader", "/api/v3/depth?symbol=BTCUSDT&limit=100", 8) });
    world.run(secs(180));
    assert_eq!(world.stats().refused, 0);
    assert!(world.served["reader"].calls * 5 >= 3_300, "{:?}", world.served);
}

#[test]
fn a_report_from_a_route_that_is_not_listed_is_refused() {
    let venue =
        "venues.api.pools.a = { limit = 1, period = '1s', reported_by = { route = 'GET /x', limit = 'n' } }";
    let error =
        Config::parse(venue).and_then(|config| Limiter::builder("api").config(&config).build()).unwrap_err();
    assert!(error.to_string().contains("no route has this name"), "{error}");
}
