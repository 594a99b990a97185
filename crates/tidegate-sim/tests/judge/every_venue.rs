//! Tests of behaviour that several venues share. Each test has a table with a row for each venue.

use serde_json::{Value, json};
use tidegate_sim::{Exchange, Request, VenueOptions, simulators};

use crate::signers::{self, public};
use crate::{at, body, passes, stamped};

fn simulator(name: &str) -> Box<dyn Exchange> {
    let row = simulators().find(|simulator| simulator.name == name).unwrap();
    (row.build)(&VenueOptions::default()).unwrap()
}

fn form(fields: &Value) -> String {
    let pairs = fields.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Builds a call such as `POST /v5/order/create`, signed `ms` after the start as the venue requires.
fn signed(venue: &str, ms: u64, call: &str, fields: &Value) -> Request {
    match venue {
        "binance" => signers::request(&stamped(ms, call), &[("x-mbx-apikey", "ann")], String::new()),
        "okx" => signers::okx("ann", ms, call, fields),
        "bybit" => signers::bybit("ann", ms, call, fields),
        "bitget" => signers::bitget(if call.contains("/v3/") { "uta" } else { "ann" }, ms, call, fields),
        "kraken" => signers::kraken("ann", ms, call.trim_start_matches("POST /0/private/"), fields.clone()),
        "kraken-futures" => signers::kraken_futures("ann", "", call, &form(fields)),
        _ => panic!("there is no signer for {venue}"),
    }
}

#[test]
fn a_signature_is_accepted_from_its_first_to_its_last_millisecond() {
    const SIGNED_MS: u64 = 40_000;
    for (name, call, early_ms, late_ms, field, fresh, stale) in [
        ("binance", "GET /api/v3/account", 999, 5_000, "code", Value::Null, json!(-1021)),
        ("okx", "GET /api/v5/account/balance", 30_000, 30_000, "code", json!("0"), json!("50102")),
        ("bybit", "GET /v5/account/info", 999, 5_000, "retCode", json!(0), json!(10_002)),
        (
            "bitget",
            "GET /api/v2/spot/account/assets?coin=BTC",
            30_000,
            30_000,
            "code",
            json!("00000"),
            json!("40008"),
        ),
    ] {
        let (mut venue, request) = (simulator(name), signed(name, SIGNED_MS, call, &Value::Null));
        let (first_ms, last_ms) = (SIGNED_MS - early_ms, SIGNED_MS + late_ms);
        let codes = [first_ms - 1, first_ms, last_ms, last_ms + 1]
            .map(|ms| body(&venue.handle(at(ms), &request))[field].clone());
        assert_eq!(codes.each_ref(), [&stale, &fresh, &fresh, &stale], "{name}");
        assert_eq!(venue.stats().stale_signatures, 2, "{name}");
    }
}

#[test]
fn one_call_over_the_ip_limit_brings_a_ban() {
    for (name, limit, ban_ms, time, status, message) in [
        ("bybit", 600, 600_000, "GET /v5/market/time", 403, "access too frequent"),
        ("bitget", 6_000, 300_000, "GET /api/v2/public/time", 429, "Too Many Requests"),
    ] {
        let mut venue = simulator(name);
        assert_eq!(passes(|| venue.handle(at(0), &public("GET /nowhere")).status() == 404), limit, "{name}");
        let refusal = venue.handle(at(ban_ms - 1), &public(time));
        assert_eq!(refusal.status(), status, "{name}");
        assert!(String::from_utf8_lossy(refusal.body()).contains(message), "{name}");
        assert_eq!(venue.handle(at(ban_ms), &public(time)).status(), 200, "{name}");
        assert_eq!((venue.stats().bans, venue.stats().sent_into_ban), (1, 1), "{name}");
    }
}

/// Sets each field of each call to each odd value in turn. The calls are a second apart, so that no rate
/// limit keeps one from its handler.
#[test]
fn odd_values_in_candle_reads_orders_and_stops_get_a_reply() {
    const ODD_VALUES: [&str; 8] = ["", "0", "-1", "NaN", "1e308", "18446744073709551615", "65535M", "é"];
    #[rustfmt::skip]
    let calls = [
        ("okx", "GET /api/v5/market/candles", "instId=BTC-USDT&bar=1m&before=1&after=9&limit=2"),
        ("okx", "POST /api/v5/trade/order", "instId=BTC-USDT&tdMode=cash&side=buy&ordType=market&sz=1"),
        ("okx", "POST /api/v5/trade/order-algo", "instId=BTC-USDT-SWAP&tdMode=cross&side=buy&\
            ordType=conditional&sz=1&slTriggerPx=1&slOrdPx=-1&closeFraction="),
        ("bybit", "GET /v5/market/kline", "category=spot&symbol=BTCUSDT&interval=1&start=1&limit=2"),
        ("bybit", "POST /v5/order/create",
            "category=inverse&symbol=BTCUSD&side=Buy&orderType=Limit&qty=1&price=1&triggerPrice=1&orderLinkId="),
        ("bybit", "POST /v5/position/trading-stop", "category=linear&symbol=BTCUSDT&stopLoss=1&slSize=1"),
        ("bitget", "GET /api/v2/spot/market/candles", "symbol=BTCUSDT&granularity=1min&startTime=1&endTime=9"),
        ("bitget", "POST /api/v3/trade/cancel-order", "orderId=&clientOid=&category=SPOT"),
        ("bitget", "POST /api/v2/spot/trade/place-plan-order",
            "symbol=BTCUSDT&side=buy&orderType=market&size=1&triggerPrice=1"),
        ("kraken", "GET /0/public/OHLC", "pair=XBTUSD&interval=1&since=1"),
        ("kraken", "POST /0/private/AddOrder",
            "pair=XBTUSD&type=buy&ordertype=limit&volume=1&price=1&deadline=&cl_ord_id="),
        ("kraken-futures", "GET /api/charts/v1/trade/PF_XBTUSD/1m", "from=1&to=9"),
        ("kraken-futures", "POST /derivatives/api/v3/sendorder",
            "symbol=PF_XBTUSD&side=buy&orderType=mkt&size=1&processBefore="),
    ];
    for (name, call, usual) in calls {
        let usual: Value = form_urlencoded::parse(usual.as_bytes()).collect();
        let (mut venue, mut ms) = (simulator(name), 0);
        for field in usual.as_object().unwrap().keys() {
            for odd in ODD_VALUES {
                let mut fields = usual.clone();
                fields[field] = odd.into();
                ms += 1_000;
                let request = match call.starts_with("GET") {
                    true => public(&format!("{call}?{}", form(&fields))),
                    false => signed(name, ms, call, &fields),
                };
                assert!(body(&venue.handle(at(ms), &request)).is_object(), "{call} with {field}={odd}");
            }
        }
        assert_eq!((venue.stats().refused, venue.stats().stale_signatures), (0, 0), "{call}");
    }
}
