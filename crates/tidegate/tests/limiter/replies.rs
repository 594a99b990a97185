//! How Binance's replies are classed, and what no venue's may be taken for.

use std::io::Write;

use tidegate::Verdict::{self, *};
use tidegate::{Call, Limiter, Outcome, Priority, Reply};

use crate::bench::{Bench, candles, headers, order};

fn read(venue: &str, call: Call, status: u16, body: &str) -> Outcome {
    Bench::new(Limiter::builder(venue)).answer(call, status, &[], body)
}

fn error(code: i32, message: &str) -> String {
    format!(r#"{{"code":{code},"msg":"{message}"}}"#)
}

#[track_caller]
fn assert_classes(venue: &str, path: &str, cases: &[(u16, String, Verdict)]) {
    for (status, body, verdict) in cases {
        assert_eq!(
            read(venue, Call::post(path), *status, body).verdict(),
            *verdict,
            "{venue} {status} {body}"
        );
    }
}

#[test]
fn every_product_classes_the_common_replies_alike() {
    let cases = [
        (200, r#"{"orderId":1}"#.to_owned(), Ok),
        (200, error(200, "success"), Ok),
        (429, error(-1003, "Too many requests"), RateLimited),
        (429, error(-1015, "Too many new orders"), RateLimited),
        (429, "<html>".to_owned(), RateLimited),
        (418, String::new(), Banned),
        (429, error(-1003, "Way too many requests; IP(192.0.2.7) banned until 1800000172000."), Banned),
        (403, "<html>".to_owned(), Banned),
        (408, error(-1007, "Timeout waiting for response from backend server."), Ambiguous),
        (200, error(-1006, "An unexpected response was received"), Ambiguous),
        (400, error(-1000, "An unknown error occurred"), Ambiguous),
        (502, "<html>Bad Gateway</html>".to_owned(), Ambiguous),
        (200, r#"{"orderId":"#.to_owned(), Ambiguous),
        (200, String::new(), Ambiguous),
        (401, error(-2015, "Invalid API-key"), Auth),
        (400, error(-1022, "Signature for this request is not valid."), Auth),
        (400, error(-1021, "Timestamp for this request is outside of the recvWindow."), ClockSkew),
        (400, error(-2013, "Order does not exist."), NotFound),
        (400, error(-2011, "Unknown order sent."), NotFound),
        (400, error(-2010, "Account has insufficient balance for requested action."), Permanent),
        (400, error(-1111, "Precision is over the maximum"), Permanent),
        (451, error(0, "Service unavailable from a restricted location"), Permanent),
        (200, r#"{"code":"000000","success":true}"#.to_owned(), Ok),
    ];
    for (venue, path) in [
        ("binance", "/api/v3"),
        ("binance-us", "/api/v3"),
        ("binance-usdm", "/fapi/v1"),
        ("binance-coinm", "/dapi/v1"),
    ] {
        assert_classes(venue, &format!("{path}/order"), &cases);
    }
}

#[test]
fn spot_and_futures_read_the_same_signs_differently() {
    let throttled = error(-1008, "Request throttled by system-level protection.");
    let spot = [
        (503, error(-1001, "Service Unavailable."), Ambiguous),
        (503, throttled.clone(), Ambiguous),
        (500, error(-2010, "odd"), Ambiguous),
        (500, error(-1021, "Timestamp for this request is outside of the recvWindow."), Ambiguous),
        (400, error(-3000, "Internal server error."), Ambiguous),
        (400, error(-2026, "Order was canceled or expired with no executed qty over 90 days ago"), NotFound),
        (400, error(-2010, "Duplicate order sent."), Duplicate),
    ];
    assert_classes("binance", "/api/v3/order", &spot);
    let futures = [
        (503, error(-1001, "Service Unavailable."), Transient),
        (503, "<p>Service Unavailable. The upstream did not answer.</p>".to_owned(), Ambiguous),
        (503, error(-1001, "Internal error; unable to process your request. Please try again."), Transient),
        (503, throttled, Transient),
        (503, error(-1008, "Server is currently overloaded with other requests."), Ambiguous),
        (503, error(-1000, "Unknown error, please check your request or try again later."), Ambiguous),
        (503, "<h1>503 Service Unavailable</h1>".to_owned(), Ambiguous),
        (400, error(-2026, "This OrderType is not supported when reduceOnly."), Permanent),
        (400, error(-4116, "clientOrderId is duplicated"), Duplicate),
        (400, error(-5028, "Timestamp for this request is outside of the ME recvWindow"), ClockSkew),
        (400, error(-4400, "Futures Trading Quantitative Rules violated"), Permanent),
    ];
    assert_classes("binance-usdm", "/fapi/v1/order", &futures);
}

#[test]
fn doubt_about_a_read_is_only_transient() {
    for (status, body) in
        [(502, "<html>".to_owned()), (408, error(-1007, "Timeout")), (200, "[[1,".to_owned())]
    {
        assert_eq!(read("binance", candles(), status, &body).verdict(), Transient);
    }
}

#[test]
fn a_batch_has_a_verdict_for_each_item_and_is_ambiguous_if_any_is() {
    let batch = |items: &[String]| {
        read("binance-usdm", Call::post("/fapi/v1/batchOrders"), 200, &format!("[{}]", items.join(",")))
    };
    let (placed, poor) = (r#"{"orderId":1}"#.to_owned(), error(-2019, "Margin is insufficient."));
    let outcome = batch(&[poor, placed.clone()]);
    assert_eq!((outcome.verdict(), outcome.items()), (Ok, &[Permanent, Ok][..]));
    let outcome = batch(&[placed, error(-1007, "Timeout")]);
    assert_eq!((outcome.verdict(), outcome.items()), (Ambiguous, &[Ok, Ambiguous][..]));
    assert_eq!(
        read("binance-usdm", Call::post("/fapi/v1/batchOrders"), 400, &error(-1130, "bad")).items(),
        []
    );
}

#[test]
fn a_cancel_and_replace_distinguishes_a_cancel_that_worked_from_the_429_after_it() {
    let refused = error(-1015, "Too many new orders; current limit is 100 orders per 10 SECOND.");
    let body = format!(
        r#"{{"code":-2021,"msg":"partially failed","data":{{"cancelResponse":{{"orderId":1}},"newOrderResponse":{refused}}}}}"#
    );
    let bench = Bench::binance();
    let outcome = bench.answer(Call::post("/api/v3/order/cancelReplace"), 429, &[], &body);
    assert_eq!((outcome.verdict(), outcome.items()), (RateLimited, &[Ok, RateLimited][..]));
    assert!(bench.pool("orders_10s").paused_for.is_some());
    assert_eq!(bench.pool("weight").paused_for, None, "an order count must not stop cancels");
}

#[test]
fn a_compressed_reply_is_read_and_so_is_one_that_the_client_has_unpacked() {
    let body = error(-2010, "Duplicate order sent.");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(body.as_bytes()).and_then(|()| zlib.write_all(body.as_bytes())).unwrap();
    for (encoding, bytes) in
        [("gzip", gzip.finish().unwrap()), ("deflate", zlib.finish().unwrap()), ("gzip", body.into_bytes())]
    {
        let outcome = Bench::binance().take(order("a")).finish(Reply::new(
            400,
            &headers(&[("content-encoding", encoding)]),
            &bytes,
        ));
        assert_eq!(outcome.verdict(), Duplicate);
    }
}

#[test]
fn usage_that_is_nonsense_or_known_to_be_wrong_is_not_believed() {
    for usage in ["-1", "", "lots", "1e3", "999999999999"] {
        let bench = Bench::binance();
        bench.answer(candles(), 200, &[("x-mbx-used-weight-1m", usage)], "[]");
        assert_eq!(bench.pool("weight").used, 5.0, "{usage:?}");
    }
    let bench = Bench::new(Limiter::builder("binance-usdm"));
    bench.answer(
        Call::get("/fapi/v1/ticker/bookTicker?symbol=BTCUSDT"),
        200,
        &[("x-mbx-used-weight-1m", "900")],
        "{}",
    );
    assert_eq!(bench.pool("weight").used, 2.0);
}

#[test]
fn a_cancel_and_replace_has_worked_if_its_new_order_has() {
    let unknown = error(-2011, "Unknown order sent.");
    let body = format!(
        r#"{{"code":-2021,"data":{{"cancelResponse":{unknown},"newOrderResponse":{{"orderId":2}}}}}}"#
    );
    let outcome = read("binance", Call::post("/api/v3/order/cancelReplace"), 409, &body);
    assert_eq!((outcome.verdict(), outcome.items()), (Ok, &[NotFound, Ok][..]));
}

#[test]
fn a_4xx_that_is_not_the_venues_own_word_leaves_an_order_in_doubt_but_not_a_read() {
    let placements = [
        ("binance", "/api/v3/order"),
        ("okx", "/api/v5/trade/order"),
        ("bybit", "/v5/order/create"),
        ("bitget", "/api/v3/trade/place-order"),
        ("kraken", "/0/private/AddOrder"),
        ("kraken-futures", "/derivatives/api/v3/sendorder"),
    ];
    for (venue, path) in placements {
        let cases = [
            (400, r#"{"message":"Bad Request"}"#, Ambiguous),
            (404, "<html>Not Found</html>", Ambiguous),
            (405, "", Ambiguous),
            (401, "", Auth),
        ];
        assert_classes(venue, path, &cases.map(|(status, body, verdict)| (status, body.to_owned(), verdict)));
    }
    assert_eq!(read("binance", candles(), 404, "<html>Not Found</html>").verdict(), Permanent);
}

#[test]
fn nothing_that_may_have_been_executed_is_taken_for_a_rejection() {
    let (kraken, futures) = ("/0/private/AddOrder", "/derivatives/api/v3/sendorder");
    let bitget = "/api/v3/trade/place-order";
    let cases = [
        ("bybit", "/v5/order/create", 200, r#"{"retCode":170234,"retMsg":"System Error"}"#, Ambiguous),
        ("bitget", bitget, 400, r#"{"code":"40604","msg":"Server is busy"}"#, Ambiguous),
        (
            "bitget",
            bitget,
            400,
            r#"{"code":"45111","msg":"less than the minimum order quantity"}"#,
            Permanent,
        ),
        ("kraken", kraken, 200, r#"{"error":["EOrder:Something new"]}"#, Ambiguous),
        (
            "kraken",
            kraken,
            200,
            r#"{"error":["EOrder:Invalid price","EService:Deadline elapsed"]}"#,
            Ambiguous,
        ),
        ("kraken", kraken, 502, r#"{"error":[]}"#, Ambiguous),
        ("kraken", kraken, 200, r#"{"error":["EOrder:Tick size check failed"]}"#, Permanent),
        ("kraken-futures", futures, 200, r#"{"result":"error"}"#, Ambiguous),
        ("okx", "/api/v5/trade/order", 200, r#"{"code":"1","data":[{"ordId":""}]}"#, Ambiguous),
        ("binance-usdm", "/fapi/v1/batchOrders", 200, "[null]", Ok),
    ];
    for (venue, path, status, body, verdict) in cases {
        assert_classes(venue, path, &[(status, body.to_owned(), verdict)]);
    }
}

#[test]
fn a_batch_that_was_refused_halfway_is_not_to_be_sent_again() {
    let body = r#"{"retCode":10006,"retExtInfo":{"list":[{"code":0},{"code":10006}]}}"#;
    let outcome = read("bybit", Call::post("/v5/order/create-batch"), 200, body);
    assert_eq!((outcome.verdict(), outcome.items()), (Ok, &[Ok, RateLimited][..]));
    assert!(outcome.retry_after().is_some());
}

#[test]
fn a_callers_priority_does_not_change_what_a_fill_means() {
    let filled = |route: &str, status: &str, priority| {
        let call = Call::post(format!("/derivatives/api/v3/{route}")).priority(priority);
        let body = format!(r#"{{"result":"success","{status}":{{"status":"filled"}}}}"#);
        read("kraken-futures", call, 200, &body).verdict()
    };
    assert_eq!(filled("sendorder", "sendStatus", Priority::Cancel), Ok);
    assert_eq!(filled("cancelorder", "cancelStatus", Priority::Order), NotFound);
}

#[test]
fn brotli_is_unpacked_unless_it_asks_for_a_window_of_a_gigabyte() {
    // The bits that give the window, then one block that is stored as it is, then the end.
    let verdict = |(window, bits): (u64, usize)| {
        let body = error(-2010, "Duplicate order sent.");
        let start = window | ((body.len() as u64 - 1) << 3 | 1 << 19) << bits;
        let bytes = [&start.to_le_bytes()[..(bits + 20).div_ceil(8)], body.as_bytes(), &[3]].concat();
        let headers = headers(&[("content-encoding", "br")]);
        Bench::binance().take(order("a")).finish(Reply::new(400, &headers, &bytes)).verdict()
    };
    assert_eq!([(0b1111, 4), (30 << 8 | 0x11, 14)].map(verdict), [Duplicate, Ambiguous]);
}
