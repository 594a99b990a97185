//! Describes the signatures, errors, market data and orders of MEXC's spot API.

use crate::venues::prelude::*;

pub(super) const SPOT: Markets =
    Markets { segment: Segment::Spot, symbol: |market| format!("{}USDT", market.coin.name), param: "symbol" };

pub(super) const AUTH: HmacAuth = HmacAuth {
    key: Place::Header("x-mexc-apikey"),
    stamp: Place::Query("timestamp"),
    parse_stamp: HmacAuth::parse_ms,
    format_stamp: HmacAuth::format_ms,
    life_ms: 5_000,
    window: Some((Place::Query("recvWindow"), 1)),
    signature: Place::Query("signature"),
    expected: |request, _, _| {
        hmac_sha256_hex(SECRET, &[query_without(request, "signature").join("&").as_bytes(), request.body()])
    },
};

pub(super) const ERRORS: ErrorTable = ErrorTable {
    body: r#"{"code":$code,"msg":"$message"}"#,
    rows: &[
        (CallError::NoRoute, (404, "404", "Not Found")),
        (CallError::Parameter(""), (400, "33333", "The parameter {} is wrong.")),
        (CallError::UnknownInstrument, (400, "-1121", "Invalid symbol.")),
        (CallError::RateLimited, (429, "429", "Too Many Requests")),
        (CallError::BlockedUntil(0), (418, "418", "This IP is banned.")),
        (CallError::NoKey, (400, "400", "api key required")),
        (CallError::DeadKey, (400, "10072", "Api key info invalid")),
        (CallError::BadTimestamp, (400, "700003", "The timestamp is outside of the recvWindow.")),
        (CallError::Stale, (400, "700003", "The timestamp is outside of the recvWindow.")),
        (CallError::BadSignature, (400, "700002", "The signature is not valid.")),
        (CallError::InsufficientFunds, (400, "30004", "Insufficient position")),
        (CallError::UnknownOrder, (400, "-2013", "Order does not exist.")),
    ],
    other: (400, "33333", "Parameter error"),
};

const CANDLES: CandleParams = CandleParams {
    interval: "interval",
    parse_interval: interval_ms,
    from: "startTime",
    to: "endTime",
    unit_ms: 1,
    count: ("limit", 500, 500),
    is_newest_first: false,
};

pub(super) const SYMBOL: &str = r#"{"symbol":"$symbol","status":"1","baseAsset":"$coin","quoteAsset":"USDT",
    "baseAssetPrecision":$quantity_decimals,"quoteAssetPrecision":$price_decimals,"baseSizePrecision":"$step",
    "isSpotTradingAllowed":true,"makerCommission":"0","takerCommission":"0.0005"}"#;
pub(super) const TICKER: &str = r#"{"symbol":"$symbol","closeTime":$now,"lastPrice":"$last","bidPrice":"$bid",
    "askPrice":"$ask","openPrice":"$open","highPrice":"$high","lowPrice":"$low","volume":"$volume"}"#;
const CANDLE: &str = r#"[$time,"$open","$high","$low","$close","$volume",$end,"$turnover"]"#;
pub(super) const BALANCE: &str = r#"{"asset":"$asset","free":"$free","locked":"$locked"}"#;
/// The reply to a placement does not have the client id.
const PLACED: &str = r#"{"symbol":"$symbol","orderId":"$id","price":"$limit","origQty":"$quantity","type":"$kind",
    "side":"$side(BUY|SELL)","transactTime":$placed}"#;
pub(super) const ORDER: &str = r#"{"symbol":"$symbol","orderId":"$id","clientOrderId":"$client_id","price":"$limit",
    "origQty":"$quantity","executedQty":"$filled","cummulativeQuoteQty":"$value","status":"$status(NEW|FILLED|CANCELED)",
    "type":"$kind","side":"$side(BUY|SELL)","time":$placed,"updateTime":$updated}"#;
pub(super) const FILL: &str = r#"{"symbol":"$symbol","id":"$id","orderId":"$id","clientOrderId":"$client_id",
    "price":"$fill_price","qty":"$filled","quoteQty":"$value","time":$updated,"isBuyer":$side(true|false)}"#;

const FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "type",
    kinds: &["MARKET", "LIMIT", "LIMIT_MAKER"],
    quantity: "quantity",
    price: "price",
    client_id: "newClientOrderId",
    is_client_id: |id| is_identifier(id, 32, "_-"),
    reduce_only: "",
};

/// A range that has more candles than the limit gives its first ones.
pub(super) fn candles(call: &mut Call<'_>) -> CallResult {
    let to = if call.params.get("startTime").is_some() { "" } else { CANDLES.to };
    let rows = SPOT.candles(call, call.params, &CandleParams { to, ..CANDLES }, CANDLE)?;
    let end_ms = call.params.parsed("endTime").unwrap_or(u64::MAX);
    Ok(items(&rows).iter().filter(|row| row[0].as_u64() < Some(end_ms)).cloned().collect())
}

fn spec(call: &Call<'_>, params: &Params) -> Result<OrderSpec, CallError> {
    let instrument = SPOT.named(params)?;
    let quantity = params.amount("quoteOrderQty")?.map(|value| value / call.last_price(instrument.coin));
    Ok(OrderSpec { may_repeat_id: true, ..FIELDS.read_sized(params, instrument, quantity)? })
}

pub(super) fn place(call: &mut Call<'_>, params: &Params) -> CallResult {
    Ok(SPOT.order(&call.place(spec(call, params))?, PLACED))
}

pub(super) fn place_batch(call: &mut Call<'_>) -> CallResult {
    let batch = parse_batch(call.params.json_list("batchOrders"), "batchOrders", 20)?;
    let results = batch.iter().map(|item| {
        let result = place(call, item).unwrap_or_else(|error| ERRORS.item(ERRORS.body, error, call.now_ms));
        merged(result, json!({ "newClientOrderId": item.get("newClientOrderId") }))
    });
    Ok(results.collect())
}

pub(super) fn find(call: &Call<'_>) -> OrderResult {
    SPOT.named(call.params)?;
    SPOT.find(call, call.params.get("orderId"), call.params.get("origClientOrderId"))
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    let cancelled = find(call).and_then(|order| call.cancel(&order));
    let order = cancelled.map_err(|_| CallError::Native(400, -2011, "Unknown order id.".to_owned()))?;
    Ok(SPOT.order(&order, ORDER))
}
