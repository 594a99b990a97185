//! Simulates Bitvavo's v2 API, following its documentation. `docs/venues/bitvavo.md` lists what is assumed.

mod orders;
mod sockets;

use self::orders::{FILL, ORDER};
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] = &[Simulator::of::<Bitvavo>("bitvavo")];

const SPOT: Markets = Markets {
    segment: Segment::Spot,
    symbol: |market| format!("{}-USDT", market.coin.name),
    param: "market",
};

/// A breach blocks a key until the end of the next minute, and an address for 15 minutes.
const WEIGHT: Pool = Pool::new("weight", 1_000, MINUTE_MS)
    .fixed()
    .per_account()
    .headers(&[
        ("bitvavo-ratelimit-limit", Figure::Limit),
        ("bitvavo-ratelimit-remaining", Figure::Remaining),
        ("bitvavo-ratelimit-resetat", Figure::ResetAtMs),
    ])
    .blocks_until(|call| match call.trader.is_anonymous() {
        true => call.now_ms + 15 * MINUTE_MS,
        false => (call.now_ms / MINUTE_MS + 2) * MINUTE_MS,
    });
const ORDERS: Pool = Pool::new("orders", 100, 1_000).per_account();

fn by_market(params: &Params, one: u32, all: u32) -> u32 {
    if params.get("market").is_some() { one } else { all }
}

const CANDLES: CandleParams = CandleParams {
    interval: "interval",
    parse_interval: interval_ms,
    from: "start",
    to: "end",
    unit_ms: 1,
    count: ("limit", 1_440, 1_440),
    is_newest_first: true,
};

const MARKET: &str = r#"{"market":"$symbol","status":"trading","base":"$coin","quote":"USDT","tickSize":"$tick",
    "quantityDecimals":$quantity_decimals,"notionalDecimals":2,"minOrderInBaseAsset":"$step"}"#;
const TICKER: &str = r#"{"market":"$symbol","timestamp":$now,"last":"$last","bid":"$bid","ask":"$ask","open":"$open",
    "high":"$high","low":"$low","volume":"$volume","volumeQuote":"$turnover"}"#;
const ASSET: &str = r#"{"symbol":"$asset","name":"$asset","decimals":8,"networks":[]}"#;
const BOOK: &str = r#"{"market":"$symbol","nonce":$now.s,"bids":$bids,"asks":$asks}"#;
const CANDLE: &str = r#"[$time,"$open","$high","$low","$close","$volume"]"#;
const TRADE: &str = r#"{"id":"$time","timestamp":$time,"amount":"$lot","price":"$price","side":"sell"}"#;
const BALANCE: &str = r#"{"symbol":"$asset","available":"$free","inOrder":"$locked"}"#;

/// Leaves out a candle that opens at `end`, as ccxt's requests assume.
fn candles(call: &mut Call<'_>) -> CallResult {
    let end = call.params.parsed::<u64>("end").map(|ms| ("end".to_owned(), ms.saturating_sub(1).to_string()));
    SPOT.candles(call, &call.params.clone().after(end), &CANDLES, CANDLE)
}

#[derive(Debug, Default)]
struct Bitvavo;

impl TableVenue for Bitvavo {
    const WEIGHT: Option<Pool> = Some(WEIGHT);
    const HAS_BANS: bool = true;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /v2/time", &[WEIGHT.cost(1)], |call| Ok(json!({ "time": call.now_ms }))),
        public("GET /v2/markets", &[WEIGHT.cost(1)], |call| SPOT.list(call, MARKET)),
        public("GET /v2/assets", &[WEIGHT.cost(1)], |_| Markets::assets(ASSET)),
        public("GET /v2/ticker/24h", &[WEIGHT.cost_by(|params| by_market(params, 1, 25))], |call| {
            if call.params.get("market").is_some() { SPOT.one(call, TICKER) } else { SPOT.list(call, TICKER) }
        }),
        public("GET /v2/{market}/book", &[WEIGHT.cost(1)], |call| {
            SPOT.book(call, call.params.rows("depth", 25, 1_000), r#"["$price","$quantity"]"#, BOOK)
        }),
        public("GET /v2/{market}/candles", &[WEIGHT.cost(1)], candles),
        public("GET /v2/{market}/trades", &[WEIGHT.cost(5)], |call| SPOT.trades(call, call.params.rows("limit", 500, 1_000), TRADE)),
        private("GET /v2/balance", &[WEIGHT.cost(5)], |call| SPOT.balances(call, BALANCE)),
        private("POST /v2/order", &[WEIGHT.cost(1), ORDERS.cost(1)], orders::place),
        private("PUT /v2/order", &[WEIGHT.cost(1)], orders::amend),
        private("GET /v2/order", &[WEIGHT.cost(1)], |call| Ok(SPOT.order(&orders::find(call)?, ORDER))),
        private("DELETE /v2/order", &[WEIGHT.cost(1)], orders::cancel),
        private("DELETE /v2/orders", &[WEIGHT.cost_by(|params| by_market(params, 25, 100))], |call| {
            SPOT.cancel_all(call, |_| true, orders::IDS)
        }),
        private("GET /v2/ordersOpen", &[WEIGHT.cost_by(|params| by_market(params, 5, 100))], |call| {
            SPOT.orders(call, Listing::Open, |_| true, ORDER)
        }),
        private("GET /v2/orders", &[WEIGHT.cost(5)], |call| SPOT.orders(call, Listing::All, |_| true, ORDER)),
        private("GET /v2/trades", &[WEIGHT.cost(5)], |call| SPOT.orders(call, Listing::Fills, |_| true, FILL)),
    ];

    const AUTH: &dyn Auth = &HmacAuth {
        key: Place::Header("bitvavo-access-key"),
        stamp: Place::Header("bitvavo-access-timestamp"),
        parse_stamp: HmacAuth::parse_ms,
        format_stamp: HmacAuth::format_ms,
        life_ms: 10_000,
        window: Some((Place::Header("bitvavo-access-window"), 1)),
        signature: Place::Header("bitvavo-access-signature"),
        expected: |request, _, stamp| {
            let head = format!("{stamp}{}{}", request.method(), path_and_query(request));
            hmac_sha256_hex(SECRET, &[head.as_bytes(), request.body()])
        },
    };

    const ERRORS: &ErrorTable = &ErrorTable {
        body: r#"{"errorCode":$code,"error":"$message"}"#,
        rows: &[
            (CallError::NoRoute, (404, "110", "Invalid endpoint.")),
            (CallError::Parameter(""), (400, "205", "{} parameter is invalid.")),
            (CallError::RateLimited, (429, "104", "Too many new orders.")),
            (CallError::BlockedUntil(0), (429, "105", "You are banned. The ban expires at {}.")),
            (CallError::NoKey, (403, "300", "Authentication is required.")),
            (CallError::DeadKey, (403, "305", "No active API key found.")),
            (CallError::BadTimestamp, (403, "302", "The timestamp is invalid.")),
            (CallError::Stale, (403, "304", "The request was not received within its window.")),
            (CallError::BadSignature, (403, "309", "The signature is invalid.")),
            (CallError::InsufficientFunds, (400, "216", "The balance is insufficient.")),
            (CallError::DuplicateId, (400, "220", "This clientOrderId is in use.")),
            (CallError::TooManyOpenOrders, (400, "235", "Too many open orders.")),
            (CallError::UnknownOrder, (404, "240", "No order found.")),
        ],
        other: (400, "205", "Invalid parameter value."),
    };
}
