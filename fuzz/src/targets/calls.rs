//! Fuzzes the pricing of requests. The input has a line for the venue, one for the headers, and then `METHOD TARGET
//! BODY`.

use http::HeaderMap;
use tidegate_core::Reply;

use super::rig::{self, Rig};
use super::{SECRET, Target, assert_discreet, lines, seeds_of, text};

pub(super) const TARGET: Target = Target { name: "calls", run, seeds: || seeds_of(&SEEDS) };

const SEEDS: [&str; 12] = [
    "binance\n\nGET /api/v3/ticker/24hr?symbols=%5B%22BTCUSDT%22%2C%22ETHUSDT%22%5D",
    "binance\n\nPOST /api/v3/order symbol=BTCUSDT&side=SELL&type=LIMIT&quantity=0.010&price=5&timestamp=1800000000000&recvWindow=6000.346",
    "binance\n\nGET /api/v3/order?symbol=BTCUSDT&origClientOrderId=a",
    "binance-usdm\n\nPOST /fapi/v1/batchOrders?batchOrders=[{\"symbol\":\"A\",\"newClientOrderId\":\"a\",\"reduceOnly\":true}]",
    "okx\nOK-ACCESS-TIMESTAMP:2027-01-15T08:00:00.123Z\texpTime:1800000009000\n\
     POST /api/v5/trade/batch-orders [{\"instId\":\"BTC-USD-270326-60000-C\",\"sz\":\"1\"},{\"instId\":\"A-B\"}]",
    "bybit\nX-BAPI-TIMESTAMP:1800000000000\tX-BAPI-RECV-WINDOW:5000\n\
     POST /v5/order/create-batch {\"category\":\"spot\",\"request\":[{\"symbol\":\"A\",\"orderLinkId\":\"a\"}]}",
    "okx\nOK-ACCESS-KEY:Bearer eyJraWQiOiJrIn0.eyJzdWIiOiJhIn0.c2ln\nGET /api/v5/account/balance",
    "bitget\n\nGET /api/v2/mix/market/candles?symbol=A&granularity=1Dutc&startTime=1",
    "kraken\n\nPOST /0/private/CancelOrderBatch {\"nonce\":17,\"orders\":[\"OA\",\"OB\"],\"cl_ord_ids\":[\"a\"]}",
    "kraken\n\nPOST /0/private/AddOrder nonce=1&pair=XXBTZUSD&cl_ord_id=a&deadline=2027-01-15T08:00:09Z",
    "kraken-futures\n\nPOST /derivatives/api/v3/batchorder json={\"batchOrder\":[{\"order\":\"send\",\"size\":1}]}",
    "kraken-futures\n\nGET https://host.example//api/charts/v1/trade/PF_XBTUSD/1%6d",
];

fn run(input: &[u8]) -> bool {
    let [venue, headers, line] = lines(input);
    let Some(venue) = rig::venue(venue) else { return false };
    let headers = rig::headers(headers);
    let call = headers.iter().fold(rig::call(line).param("signature", SECRET), |call, (name, value)| {
        call.header(name.as_str(), text(value.as_bytes()))
    });
    let mut rig = Rig::new(&venue);
    let Some(quote) = rig.quote(&call) else { return false };
    let price = quote.price();
    assert!(!price.route.contains(char::is_control), "{:?} could forge a line of a log", price.route);
    assert!(
        price.known || venue.name == "kraken-futures" || !price.costs.is_empty(),
        "an unlisted call is free"
    );

    let [method, target] = [0, 1].map(|at| line.split(|byte| *byte == b' ').nth(at).unwrap_or_default());
    let mut unsigned = tidegate_core::Call::new(text(method), text(target));
    for (name, value) in &headers {
        unsigned = unsigned.header(name.as_str(), text(value.as_bytes()));
    }
    rig.quote(&unsigned).map(|quote| quote.sharing(&unsigned, &headers));

    rig.send(&call, Some(&Reply::new(200, &HeaderMap::new(), r#"{"error":[],"result":{"txid":["OA"]}}"#)));
    rig.send(&call, None);
    assert_discreet(&format!("{call:?} {price:?} {:?} {}", quote.order_action(&call), rig.wind_up()), input);
    true
}
