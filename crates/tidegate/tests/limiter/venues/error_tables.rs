//! A sure rejection is never taken for a lost order or an outage, and a fault is never taken for a rejection.

use tidegate::Verdict::{self, *};
use tidegate::{BreakerState, Call, Limiter, Reply};

use crate::bench::{Bench, headers, millis, ok};

/// A venue, its route for orders, and the shape of an error there.
type Errors = (&'static str, &'static str, &'static str);

const FUTURES: Errors = ("binance-usdm", "/fapi/v1/order", r#"{"code":CODE,"msg":"TEXT"}"#);
const MARGIN: Errors = ("binance", "/sapi/v1/margin/order", r#"{"code":CODE,"msg":"TEXT"}"#);
const OKX: Errors = ("okx", "/api/v5/trade/order", r#"{"code":"CODE","msg":"TEXT","data":[]}"#);
const OKX_ITEM: Errors =
    ("okx", "/api/v5/trade/order", r#"{"code":"1","data":[{"sCode":"CODE","sMsg":"TEXT"}]}"#);
const BYBIT: Errors = ("bybit", "/v5/order/create", r#"{"retCode":CODE,"retMsg":"TEXT"}"#);
const BYBIT_ITEM: Errors = (
    "bybit",
    "/v5/order/create-batch",
    r#"{"retCode":0,"retExtInfo":{"list":[{"code":CODE,"msg":"TEXT"}]}}"#,
);
const BITGET: Errors = ("bitget", "/api/v3/trade/place-order", r#"{"code":"CODE","msg":"TEXT"}"#);
const BITGET_ITEM: Errors = (
    "bitget",
    "/api/v2/mix/order/batch-place-order",
    r#"{"code":"00000","data":{"failureList":[{"errorCode":"CODE","errorMsg":"TEXT"}]}}"#,
);
const KRAKEN: Errors = ("kraken", "/0/private/AddOrder", r#"{"error":["CODE"]}"#);
const KRAKEN_FUTURES: Errors =
    ("kraken-futures", "/derivatives/api/v3/sendorder", r#"{"result":"error","error":"CODE"}"#);

fn verdict((venue, path, shape): Errors, status: u16, code: &str, text: &str) -> Verdict {
    let body = shape.replace("CODE", code).replace("TEXT", text);
    Bench::new(Limiter::builder(venue)).answer(Call::post(path), status, &[], &body).verdict()
}

const REJECTIONS: [(Errors, &[&str], Verdict); 8] = [
    (FUTURES, &["-1023", "-2019", "-2022", "-4164", "-5022"], Permanent),
    (OKX, &["50015", "50122", "51008", "52921", "54000", "58350", "59000", "59101", "75003"], Permanent),
    (OKX, &["50020"], Transient),
    (BYBIT, &["10024", "10028", "30209", "30228", "34040", "131212", "176015", "3200403"], Permanent),
    (BITGET, &["00172", "22002", "25227", "40757", "45122", "50020", "95001"], Permanent),
    (KRAKEN, &["EOrder:Reduce only:No position exists", "EBM:limit exceeded:CAL"], Permanent),
    (KRAKEN, &["EService:Market in limit_only mode", "EService:Market in reduce_only mode"], Transient),
    (KRAKEN_FUTURES, &["invalidArgument", "contractNotFound"], Permanent),
];

#[test]
fn a_sure_rejection_is_one_under_any_status() {
    for ((venue, path, shape), codes, expected) in REJECTIONS {
        let limiter = Limiter::builder(venue).build().unwrap();
        for (code, status) in codes.iter().flat_map(|code| [(code, 200), (code, 400), (code, 500)]) {
            let (headers, body) = (headers(&[]), shape.replace("CODE", code));
            let outcome = limiter.report(&Call::post(path), Reply::new(status, &headers, &body)).unwrap();
            assert_eq!(outcome.verdict(), expected, "{venue} {status} {code}");
        }
    }
    for (errors, code) in [(OKX_ITEM, "54000"), (BYBIT_ITEM, "30209"), (BITGET_ITEM, "40757")] {
        assert_eq!(verdict(errors, 200, code, ""), Permanent, "{} {code}", errors.0);
    }
}

#[test]
fn rejections_that_come_with_a_500_open_no_breaker() {
    let spot = (("binance", "/api/v3/order", FUTURES.2), &["-2010"][..], Ambiguous);
    for ((venue, path, shape), codes, _) in REJECTIONS.into_iter().chain([spot]) {
        let bench = Bench::new(Limiter::builder(venue));
        let body = shape.replace("CODE", codes[0]);
        // Each try comes from another bot, so that none is slowed for repeating itself.
        for bot in 0..12 {
            bench.answer(Call::post(path).bot(bot.to_string()), 500, &[], &body);
            bench.clock.advance(millis(200));
        }
        let breakers = bench.limiter.snapshot().unwrap().breakers;
        assert!(breakers.iter().all(|breaker| breaker.state == BreakerState::Closed), "{body}");
        ok(bench.take(Call::post(path)));
    }
}

#[test]
fn a_rejection_that_asks_for_another_try_is_no_fault() {
    assert_eq!(verdict(BITGET, 400, "25209", "Too little liquidity; try again later"), Transient);
    assert_eq!(verdict(OKX_ITEM, 200, "54049", "Not allowed while the system is busy"), Transient);
}

#[test]
fn a_code_among_the_rejections_that_may_have_executed_stays_ambiguous() {
    let cases = [
        (MARGIN, "-1004", ""),
        (MARGIN, "486404", "The system is temporarily unavailable."),
        (OKX, "52912", ""),
        (OKX, "70511", ""),
        (BYBIT, "170035", ""),
        (BYBIT, "131200", ""),
        (BITGET, "49021", ""),
        (KRAKEN, "EOrder:Reduce only:Position is closed", ""),
        // No venue has published these codes, so only the message shows that they are faults.
        (OKX, "51998", "The request timed out"),
        (OKX_ITEM, "54998", "System error"),
        (BYBIT, "110998", "Internal error"),
        (BYBIT_ITEM, "170998", "Timeout"),
        (BITGET_ITEM, "45998", "Unknown error"),
    ];
    for (errors, code, text) in cases {
        assert_eq!(verdict(errors, 200, code, text), Ambiguous, "{} {code}", errors.0);
    }
}
