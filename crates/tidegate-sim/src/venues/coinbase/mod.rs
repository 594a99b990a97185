//! Simulates spot trading on Coinbase's Advanced Trade API, and the `/v2` routes that ccxt needs for it.
//! `docs/venues/coinbase.md` lists what is assumed.

mod auth;
mod orders;
mod sockets;

use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] = &[Simulator::of::<Coinbase>("coinbase")];

const SPOT: Markets = Markets {
    segment: Segment::Spot,
    symbol: |market| format!("{}-USDT", market.coin.name),
    param: "product_id",
};

const PRIVATE: Pool = Pool::new("private", 30, 1_000)
    .per_account()
    .headers(&[("x-ratelimit-limit", Figure::Limit), ("x-ratelimit-remaining", Figure::Remaining)]);
const PUBLIC: Pool = Pool::new("public", 10, 1_000);
const APP: Pool = Pool::new("app", 10_000, HOUR_MS).per_account();

const CANDLES: CandleParams = CandleParams {
    interval: "granularity",
    parse_interval: granularity_ms,
    from: "start",
    to: "end",
    unit_ms: 1_000,
    count: ("limit", 350, 350),
    is_newest_first: true,
};

const PRODUCT: &str = r#"{"product_id":"$symbol","product_type":"SPOT","base_currency_id":"$coin","quote_currency_id":"USDT",
    "price":"$last","volume_24h":"$volume","base_increment":"$step","price_increment":"$tick","quote_increment":"$tick",
    "base_min_size":"$step","status":"online","trading_disabled":false}"#;
const TRADE: &str = r#"{"trade_id":"$time","product_id":"$symbol","price":"$price","size":"$lot","time":"$time.iso",
    "side":"SELL"}"#;
const BOOK: &str = r#"{"pricebook":{"product_id":"$symbol","time":"$now.iso","bids":$bids,"asks":$asks}}"#;
const CANDLE: &str =
    r#"{"start":"$time.s","low":"$low","high":"$high","open":"$open","close":"$close","volume":"$volume"}"#;
const CURRENCY: &str = r#"{"asset_id":"$index","code":"$asset","name":"$asset"}"#;
const WALLET: &str = r#"{"id":"$asset","type":"wallet","balance":{"amount":"$total","currency":"$asset"}}"#;
const ACCOUNT: &str = r#"{"uuid":"$asset","currency":"$asset","type":"ACCOUNT_TYPE_CRYPTO",
    "available_balance":{"value":"$free","currency":"$asset"},"hold":{"value":"$locked","currency":"$asset"}}"#;

fn granularity_ms(name: &str) -> Option<u64> {
    interval_ms(match name {
        "ONE_MINUTE" => "1m",
        "FIVE_MINUTE" => "5m",
        "FIFTEEN_MINUTE" => "15m",
        "THIRTY_MINUTE" => "30m",
        "ONE_HOUR" => "1h",
        "TWO_HOUR" => "2h",
        "SIX_HOUR" => "6h",
        "ONE_DAY" => "1d",
        _ => return None,
    })
}

/// No futures are listed.
fn products(call: &mut Call<'_>) -> CallResult {
    let is_spot = call.params.get("product_type").is_none_or(|kind| kind == "SPOT");
    Ok(json!({ "products": if is_spot { SPOT.list(call, PRODUCT)? } else { json!([]) } }))
}

fn ticker(call: &mut Call<'_>) -> CallResult {
    let trades = SPOT.trades(call, call.params.rows("limit", 100, 1_000), TRADE)?;
    Ok(merged(SPOT.one(call, r#"{"best_bid":"$bid","best_ask":"$ask"}"#)?, json!({ "trades": trades })))
}

fn book(call: &mut Call<'_>) -> CallResult {
    SPOT.book(call, call.params.rows("limit", 25, 1_000), r#"{"price":"$price","size":"$quantity"}"#, BOOK)
}

fn candles(call: &mut Call<'_>) -> CallResult {
    Ok(json!({ "candles": SPOT.candles(call, call.params, &CANDLES, CANDLE)? }))
}

fn time(call: &mut Call<'_>) -> CallResult {
    let (ms, seconds) = (call.now_ms.to_string(), (call.now_ms / 1_000).to_string());
    Ok(json!({ "iso": iso(call.now_ms), "epochSeconds": seconds, "epochMillis": ms }))
}

#[derive(Debug, Default)]
struct Coinbase;

impl TableVenue for Coinbase {
    const AUTH: &dyn Auth = &auth::JwtOrHmac;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /v2/time", &[APP.cost(1)], |call| Ok(json!({ "iso": iso(call.now_ms), "epoch": call.now_ms / 1_000 }))),
        public("GET /v2/currencies", &[APP.cost(1)], empty_list),
        public("GET /v2/currencies/crypto", &[APP.cost(1)], |_| Markets::assets(CURRENCY)),
        public("GET /v2/exchange-rates", &[APP.cost(1)], |_| Ok(json!({ "currency": "USD", "rates": { "USDT": "1" } }))),
        private("GET /v2/accounts", &[APP.cost(1)], |call| SPOT.balances(call, WALLET)),
        public("GET /api/v3/brokerage/time", &[PUBLIC.cost(1)], time),
        public("GET /api/v3/brokerage/market/products", &[PUBLIC.cost(1)], products),
        public("GET /api/v3/brokerage/market/product_book", &[PUBLIC.cost(1)], book),
        public("GET /api/v3/brokerage/market/products/{product_id}/ticker", &[PUBLIC.cost(1)], ticker),
        public("GET /api/v3/brokerage/market/products/{product_id}/candles", &[PUBLIC.cost(1)], candles),
        private("GET /api/v3/brokerage/products", &[PRIVATE.cost(1)], products),
        private("GET /api/v3/brokerage/product_book", &[PRIVATE.cost(1)], book),
        private("GET /api/v3/brokerage/products/{product_id}/ticker", &[PRIVATE.cost(1)], ticker),
        private("GET /api/v3/brokerage/products/{product_id}/candles", &[PRIVATE.cost(1)], candles),
        private("GET /api/v3/brokerage/transaction_summary", &[PRIVATE.cost(1)], |_| {
            Ok(json!({ "fee_tier": { "taker_fee_rate": "0", "maker_fee_rate": "0" } }))
        }),
        private("GET /api/v3/brokerage/accounts", &[PRIVATE.cost(1)], |call| {
            Ok(json!({ "accounts": SPOT.balances(call, ACCOUNT)?, "has_next": false }))
        }),
        private("POST /api/v3/brokerage/orders", &[PRIVATE.cost(1)], orders::place),
        private("POST /api/v3/brokerage/orders/edit", &[PRIVATE.cost(1)], orders::edit),
        private("POST /api/v3/brokerage/orders/batch_cancel", &[PRIVATE.cost(1)], orders::cancel),
        private("GET /api/v3/brokerage/orders/historical/batch", &[PRIVATE.cost(1)], orders::list),
        private("GET /api/v3/brokerage/orders/historical/fills", &[PRIVATE.cost(1)], orders::fills),
        private("GET /api/v3/brokerage/orders/historical/{order_id}", &[PRIVATE.cost(1)], orders::look_up),
    ];

    const ERRORS: &ErrorTable = &ErrorTable {
        body: r#"{"error":"$code","message":"$message"}"#,
        rows: &[
            (CallError::NoRoute, (404, "NOT_FOUND", "No such path")),
            (CallError::Parameter(""), (400, "INVALID_ARGUMENT", "{} is invalid")),
            (CallError::RateLimited, (429, "rate_limit_exceeded", "Too many requests")),
            (CallError::NoKey, (401, "unauthorized", "A key is required")),
            (CallError::DeadKey, (401, "unauthorized", "The key is invalid")),
            (CallError::BadTimestamp, (401, "unauthorized", "The timestamp is invalid")),
            (CallError::Stale, (401, "unauthorized", "The signature has expired")),
            (CallError::BadSignature, (401, "unauthorized", "The signature is invalid")),
            (CallError::UnknownOrder, (404, "NOT_FOUND", "order with this orderID was not found")),
        ],
        other: (400, "INVALID_ARGUMENT", "The request is invalid"),
    };

    fn envelope(request: &Request, _now_ms: u64, data: Value) -> Value {
        if request.uri().path().starts_with("/v2/") { json!({ "data": data }) } else { data }
    }
}
