//! Tests Binance's orders, fills, funds and candles.

use serde_json::Value;
use tidegate_sim::{Binance, Exchange, Product};

use crate::{START_MS, at, body, header, send, signed, stamped};

fn code(venue: &mut Binance, call: &str) -> Option<i64> {
    body(&signed(venue, 0, call))["code"].as_i64()
}

#[test]
fn a_changed_byte_breaks_the_signature() {
    let call = stamped(0, "GET /api/v3/openOrders?symbol=BTCUSDT").replace("BTC", "%42TC");
    assert_eq!(body(&send(&mut Binance::new(Product::Spot), 0, &call))["code"], -1022);
}

#[test]
fn a_client_id_is_a_duplicate_only_while_its_order_is_open() {
    for (product, path, duplicate) in
        [(Product::Spot, "/api/v3", -2010), (Product::Futures, "/fapi/v1", -4116)]
    {
        let mut venue = Binance::new(product);
        let place = format!("POST {path}/order?symbol=ETHUSDT&side=BUY&quantity=1&newClientOrderId=a&type=");
        let (market, limit) = (format!("{place}MARKET"), format!("{place}LIMIT&price=100"));
        let cancel = format!("DELETE {path}/order?symbol=ETHUSDT&origClientOrderId=a");
        let missing = format!("GET {path}/order?symbol=ETHUSDT&origClientOrderId=b");
        let calls = [&market, &market, &limit, &limit, &cancel, &cancel, &limit, &missing];
        let expected = [None, None, None, Some(duplicate), None, Some(-2011), None, Some(-2013)];
        assert_eq!(calls.map(|call| code(&mut venue, call)), expected);
        assert_eq!(venue.open_orders(), 1);
    }
}

#[test]
fn a_fill_lowers_the_spot_order_count() {
    let mut venue = Binance::new(Product::Spot);
    let reply = signed(&mut venue, 0, "POST /api/v3/order?symbol=ETHUSDT&side=SELL&type=MARKET&quantity=1");
    assert_eq!(body(&reply)["status"], "FILLED");
    assert_eq!(header(&reply, "x-mbx-order-count-1d"), Some(0));
}

#[test]
fn an_open_order_holds_its_funds_until_it_is_cancelled() {
    let cases = [
        (Product::Spot, "/api/v3", "openOrders", 600, -2010),
        (Product::Futures, "/fapi/v1", "allOpenOrders", 12_000, -2019),
    ];
    for (product, path, all, quantity, too_large) in cases {
        let mut venue = Binance::new(product);
        let place =
            format!("POST {path}/order?symbol=ETHUSDT&side=BUY&type=LIMIT&price=1000&quantity={quantity}");
        assert_eq!([code(&mut venue, &place), code(&mut venue, &place)], [None, Some(too_large)]);
        signed(&mut venue, 0, &format!("DELETE {path}/{all}?symbol=ETHUSDT"));
        assert_eq!(code(&mut venue, &place), None);
    }
}

#[test]
fn a_stop_that_would_trigger_at_once_is_refused() {
    let mut venue = Binance::new(Product::Futures);
    for (route, field) in [("order", "stopPrice"), ("algoOrder", "triggerPrice")] {
        let stop =
            format!("POST /fapi/v1/{route}?symbol=BTCUSDT&side=SELL&type=STOP_MARKET&quantity=1&{field}=");
        assert_eq!(code(&mut venue, &format!("{stop}90000")), Some(-2021));
        assert_eq!(code(&mut venue, &format!("{stop}30000")), None);
    }
}

#[test]
fn a_resting_bid_fills_in_the_second_that_the_price_first_reaches_it() {
    let mut venue = Binance::new(Product::Spot);
    let price_at = |venue: &mut Binance, ms| {
        let ticker = body(&send(venue, ms, "GET /api/v3/ticker/price?symbol=ETHUSDT"));
        ticker["price"].as_str().unwrap().parse::<f64>().unwrap()
    };
    let mut twin = Binance::new(Product::Spot);
    let prices: Vec<f64> = (0..4_000).map(|second| price_at(&mut twin, second * 1_000)).collect();
    let lowest = prices.iter().copied().fold(f64::MAX, f64::min);
    let second = prices.iter().position(|price| *price == lowest).unwrap() as u64;
    assert!(second > 0);

    for price in [lowest, lowest - 0.01] {
        let bid =
            format!("POST /api/v3/order?symbol=ETHUSDT&side=BUY&type=LIMIT&quantity=1&price={price:.2}");
        assert_eq!(body(&signed(&mut venue, 0, &bid))["status"], "NEW");
    }
    let orders = venue.trading(at(3_999_000)).orders;
    assert_eq!(orders[0]["fill_price"], lowest);
    assert_eq!(orders[0]["updated_ms"], START_MS + second * 1_000);
    assert_eq!(orders[1]["status"], "open");
}

#[test]
fn closing_a_position_realises_its_profit() {
    let mut venue = Binance::new(Product::Futures);
    let number = |text: &Value| text.as_str().unwrap().parse::<f64>().unwrap();
    let order = "POST /fapi/v1/order?symbol=ETHUSDT&type=MARKET";
    let sold = body(&signed(&mut venue, 0, &format!("{order}&side=SELL&quantity=2")));
    assert_eq!(number(&body(&signed(&mut venue, 0, "GET /fapi/v3/positionRisk"))[0]["positionAmt"]), -2.0);
    let bought = body(&signed(&mut venue, 900_000, &format!("{order}&side=BUY&quantity=5&reduceOnly=true")));
    let wallet = &body(&signed(&mut venue, 900_000, "GET /fapi/v3/balance"))[0];
    let profit = 2.0 * (number(&sold["avgPrice"]) - number(&bought["avgPrice"]));
    assert!(profit != 0.0 && (number(&wallet["availableBalance"]) - 1e6 - profit).abs() < 1e-6);
}

#[test]
fn candles_are_aligned_and_closed_ones_never_change() {
    let mut venue = Binance::new(Product::Spot);
    let call = "GET /api/v3/klines?symbol=BTCUSDT&interval=1m&limit=3";
    let latest = body(&send(&mut venue, 150_000, call));
    let opens: Vec<_> =
        latest.as_array().unwrap().iter().map(|row| row[0].as_u64().unwrap() - START_MS).collect();
    assert_eq!(opens, [0, 60_000, 120_000]);
    assert!(venue.set_price(at(150_000), "BTC", Some(100.0)));
    let later = body(&send(&mut venue, 900_000, &format!("{call}&startTime={}", START_MS - 1)));
    assert_eq!((&later[0], &later[1]), (&latest[0], &latest[1]));
    assert_ne!(later[2], latest[2], "it was still forming");
}

#[test]
fn absurd_parameters_get_an_answer() {
    let names =
        ["symbol", "symbols", "limit", "startTime", "endTime", "interval", "quantity", "price", "orderId"];
    let values = ["", "0", "-1", "NaN", "1e308", "1e-8", "18446744073709551615", "%FF%00", "%5B%7B%7D%5D"];
    let routes =
        ["GET depth", "GET klines", "GET aggTrades", "GET ticker/24hr", "GET allOrders", "POST order"];
    let usual = "interval=1M&side=SELL&type=LIMIT&quantity=1&price=1&symbol=BTC";
    for (product, api, quote) in
        [(Product::Spot, "api/v3", "USDT"), (Product::Futures, "dapi/v1", "USD_PERP")]
    {
        let mut venue = Binance::new(product);
        let pairs = names.iter().flat_map(|name| values.map(|value| format!("{name}={value}")));
        for (minute, pair) in (0..).zip(pairs) {
            for route in routes {
                let call = format!("{}?{pair}&{usual}{quote}", route.replace(' ', &format!(" /{api}/")));
                let reply = signed(&mut venue, minute * 60_000, &call);
                assert!(matches!(reply.status().as_u16(), 200 | 400) && !body(&reply).is_null(), "{call}");
            }
        }
    }
}
