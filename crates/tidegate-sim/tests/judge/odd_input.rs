use serde_json::{Value, json};
use tidegate_sim::{Bitget, Bybit, Exchange, Kraken, KrakenFutures, Okx, Request};

use crate::{at, body, signers};

const ODD_VALUES: [&str; 8] = ["", "0", "-1", "NaN", "1e308", "18446744073709551615", "65535M", "é"];

/// `usual` with each of its fields in turn set to each odd value.
fn variants(usual: &Value) -> impl Iterator<Item = Value> {
    usual.as_object().unwrap().keys().flat_map(move |name| {
        ODD_VALUES.map(|odd| {
            let mut variant = usual.clone();
            variant[name] = odd.into();
            variant
        })
    })
}

fn form(fields: &Value) -> String {
    let pairs = fields.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Calls come a second apart, so that no limit spares a handler its input.
fn answers_all(mut venue: impl Exchange, usual: &Value, request: impl Fn(u64, Value) -> Request) {
    for (second, variant) in (1..).zip(variants(usual)) {
        assert!(body(&venue.handle(at(second * 1000), &request(second * 1000, variant))).is_object());
    }
    assert_eq!((venue.stats().refused, venue.stats().stale_signatures), (0, 0));
}

#[test]
fn odd_candle_parameters_get_an_answer() {
    let get = |path: &'static str| move |_, fields| signers::public(&format!("GET {path}?{}", form(&fields)));
    let okx = json!({ "instId": "BTC-USDT", "bar": "1m", "before": "1", "after": "9", "limit": "2" });
    answers_all(Okx::new(), &okx, get("/api/v5/market/candles"));
    let bybit =
        json!({ "category": "spot", "symbol": "BTCUSDT", "interval": "1", "start": "1", "limit": "2" });
    answers_all(Bybit::new(), &bybit, get("/v5/market/kline"));
    let bitget = json!({ "symbol": "BTCUSDT", "granularity": "1min", "startTime": "1", "endTime": "9" });
    answers_all(Bitget::new(), &bitget, get("/api/v2/spot/market/candles"));
    answers_all(
        Kraken::new(),
        &json!({ "pair": "XBTUSD", "interval": "1", "since": "1" }),
        get("/0/public/OHLC"),
    );
    let span = json!({ "from": "1", "to": "9" });
    answers_all(KrakenFutures::new(), &span, get("/api/charts/v1/trade/PF_XBTUSD/1m"));
}

#[test]
fn odd_stops_get_an_answer() {
    let okx = json!({ "instId": "BTC-USDT-SWAP", "tdMode": "cross", "side": "buy", "ordType": "conditional",
                      "sz": "1", "slTriggerPx": "1", "slOrdPx": "-1", "closeFraction": "" });
    answers_all(Okx::new(), &okx, |ms, stop| signers::okx("ann", ms, "POST /api/v5/trade/order-algo", &stop));
    let bybit = json!({ "category": "linear", "symbol": "BTCUSDT", "stopLoss": "1", "slSize": "1" });
    answers_all(Bybit::new(), &bybit, |ms, stop| {
        signers::bybit("ann", ms, "POST /v5/position/trading-stop", &stop)
    });
    let bitget = json!({ "symbol": "BTCUSDT", "side": "buy", "orderType": "market", "size": "1",
                         "triggerPrice": "1" });
    answers_all(Bitget::new(), &bitget, |ms, stop| {
        signers::bitget("ann", ms, "POST /api/v2/spot/trade/place-plan-order", &stop)
    });
}

#[test]
fn odd_orders_get_an_answer() {
    let okx =
        json!({ "instId": "BTC-USDT", "tdMode": "cash", "side": "buy", "ordType": "market", "sz": "1" });
    answers_all(Okx::new(), &okx, |ms, order| signers::okx("ann", ms, "POST /api/v5/trade/order", &order));
    let bybit = json!({ "category": "inverse", "symbol": "BTCUSD", "side": "Buy", "orderType": "Limit",
                        "qty": "1", "price": "1", "triggerPrice": "1", "orderLinkId": "" });
    answers_all(Bybit::new(), &bybit, |ms, order| signers::bybit("ann", ms, "POST /v5/order/create", &order));
    let cancel = json!({ "orderId": "", "clientOid": "", "category": "SPOT" });
    answers_all(Bitget::new(), &cancel, |ms, ids| {
        signers::bitget("uta", ms, "POST /api/v3/trade/cancel-order", &ids)
    });
    let kraken = json!({ "pair": "XBTUSD", "type": "buy", "ordertype": "limit", "volume": "1", "price": "1",
                         "deadline": "", "cl_ord_id": "" });
    answers_all(Kraken::new(), &kraken, |ms, order| signers::kraken("ann", ms, "AddOrder", order));
    let futures =
        json!({ "symbol": "PF_XBTUSD", "side": "buy", "orderType": "mkt", "size": "1", "processBefore": "" });
    answers_all(KrakenFutures::new(), &futures, |_, order| {
        signers::kraken_futures("ann", "", "POST /derivatives/api/v3/sendorder", &form(&order))
    });
}
