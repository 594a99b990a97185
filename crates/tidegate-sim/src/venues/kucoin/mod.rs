//! Simulates KuCoin's classic API, following its documentation. `docs/venues/kucoin.md` lists what is assumed.
//!
//! ccxt calls both of KuCoin's hosts, so each simulator serves the routes of both.

mod orders;
mod sockets;

use self::orders::{CANCELLED, CONTRACT_ORDER, FILL, SPOT_ORDER, STOP};
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] =
    &[Simulator::of::<Kucoin>("kucoin"), Simulator::of::<Kucoin>("kucoin-futures")];

const SPOT: Markets = Markets {
    segment: Segment::Spot,
    symbol: |market| format!("{}-USDT", market.coin.name),
    param: "symbol",
};
const CONTRACTS: Markets = Markets {
    segment: Segment::Linear,
    symbol: |market| format!("{}USDTM", market.coin.name),
    param: "symbol",
};

const fn quota(name: &'static str, size: u32) -> Pool {
    Pool::new(name, size, 30_000).opened_by_first_call().headers(&[
        ("gw-ratelimit-limit", Figure::Limit),
        ("gw-ratelimit-remaining", Figure::Remaining),
        ("gw-ratelimit-reset", Figure::ResetInMs),
    ])
}

const IP: Pool = Pool::new("ip", 500, 10_000).blocks_until(|call| call.now_ms + 30_000);
const PUBLIC: Pool = quota("public", 2_000);
const TRADING: Pool = quota("spot", 4_000).per_account().tiers(&[4_000, 16_000, 40_000]);
const FUTURES: Pool = quota("futures", 2_000).per_account().tiers(&[2_000, 7_000, 20_000]);
const MANAGEMENT: Pool = quota("management", 2_000).per_account().tiers(&[2_000, 7_000, 20_000]);
const UNIFIED: Pool = Pool::new("unified", 200, 3_000).per_account().tiers(&[200, 700, 2_000]);

const SPOT_CANDLES: CandleParams = CandleParams {
    interval: "type",
    parse_interval: |name| interval_ms(&name.replace("hour", "h")),
    from: "startAt",
    to: "endAt",
    unit_ms: 1_000,
    count: ("", 1_500, 1_500),
    is_newest_first: true,
};
const CONTRACT_CANDLES: CandleParams = CandleParams {
    interval: "granularity",
    parse_interval: interval_ms,
    from: "from",
    to: "to",
    unit_ms: 1,
    count: ("", 200, 200),
    is_newest_first: false,
};

const SYMBOL: &str = r#"{"symbol":"$symbol","baseCurrency":"$coin","quoteCurrency":"USDT","enableTrading":true,
    "baseIncrement":"$step","baseMinSize":"$step","priceIncrement":"$tick","quoteIncrement":"$tick"}"#;
const CONTRACT: &str = r#"{"symbol":"$symbol","baseCurrency":"$coin","quoteCurrency":"USDT","settleCurrency":"USDT",
    "status":"Open","isInverse":false,"multiplier":1,"lotSize":1,"tickSize":$tick,"maxLeverage":100,
    "nextFundingRateTime":1,"lastTradePrice":$last,"takerFeeRate":0.0006,"makerFeeRate":0.0002}"#;
const CURRENCY: &str = r#"{"currency":"$asset","fullName":"$asset","precision":8,"chains":[]}"#;
const SPOT_TICKER: &str = r#"{"symbol":"$symbol","time":$now,"last":"$last","buy":"$bid","sell":"$ask","high":"$high",
    "low":"$low","vol":"$volume","volValue":"$turnover","takerFeeRate":"0.001","makerFeeRate":"0.001",
    "takerCoefficient":"1","makerCoefficient":"1"}"#;
const CONTRACT_TICKER: &str =
    r#"{"symbol":"$symbol","ts":$now.ns,"price":"$last","bestBidPrice":"$bid","bestAskPrice":"$ask"}"#;
const SPOT_CANDLE: &str = r#"["$time.s","$open","$close","$high","$low","$volume","$turnover"]"#;
const CONTRACT_CANDLE: &str = "[$time,$open,$high,$low,$close,$volume]";
const TRADE: &str =
    r#"{"sequence":"$time","time":$time.ns,"ts":$time.ns,"size":"$lot","price":"$price","side":"sell"}"#;
const BALANCE: &str =
    r#"{"currency":"$asset","type":"trade_hf","balance":"$total","available":"$free","holds":"$locked"}"#;
const OVERVIEW: &str = r#"{"currency":"$asset","accountEquity":$total,"availableBalance":$free}"#;
const POSITION: &str = r#"{"symbol":"$symbol","currentTimestamp":$now,"currentQty":$signed_quantity,"isOpen":true,
    "avgEntryPrice":$entry_price,"markPrice":$last,"posCost":$value,"posInit":$margin,"realLeverage":$leverage,
    "unrealisedPnl":$unrealised,"crossMode":false}"#;

const KEY: Place = Place::Header("kc-api-key");

/// Where spot and futures differ, these are the codes of spot. `orders` has those of futures.
const ERRORS: ErrorTable = ErrorTable {
    body: r#"{"code":"$code","msg":"$message"}"#,
    rows: &[
        (CallError::NoRoute, (404, "404000", "Url Not Found")),
        (CallError::Parameter(""), (200, "400100", "The parameter {} is invalid.")),
        (CallError::UnknownInstrument, (200, "400100", "Unsupported trading pair.")),
        (CallError::RateLimited, (429, "429000", "Too many requests. User-level rate limit exceeded.")),
        (CallError::BlockedUntil(0), (429, "429", "error code: 1015")),
        (CallError::NoKey, (401, "400001", "An authentication header is missing.")),
        (CallError::DeadKey, (401, "400003", "KC-API-KEY not exists")),
        (CallError::BadTimestamp, (400, "400002", "Invalid KC-API-TIMESTAMP")),
        (CallError::Stale, (400, "400002", "Invalid KC-API-TIMESTAMP")),
        (CallError::BadSignature, (401, "400005", "Invalid KC-API-SIGN")),
        (CallError::InsufficientFunds, (200, "200004", "Balance insufficient!")),
        (CallError::NothingToReduce, (200, "300009", "No open positions to close.")),
        (CallError::DuplicateId, (200, "102426", "Duplicate clientOid.")),
        (CallError::UnknownOrder, (200, "400100", "The order does not exist.")),
    ],
    other: (200, "400100", "Parameter Error"),
};

fn book(markets: &Markets, call: &Call<'_>, depth: u64) -> CallResult {
    let template = r#"{"time":$now,"sequence":"$now","bids":$bids,"asks":$asks}"#;
    markets.book(call, depth, r#"["$price","$quantity"]"#, template)
}

fn page(rows: CallResult) -> CallResult {
    Ok(json!({ "currentPage": 1, "totalPage": 1, "items": rows? }))
}

fn overview(call: &mut Call<'_>) -> CallResult {
    let (balances, currency) = (CONTRACTS.balances(call, OVERVIEW)?, call.params.required("currency")?);
    let balance = items(&balances).iter().find(|balance| balance["currency"] == currency);
    balance.cloned().ok_or(CallError::Parameter("currency"))
}

#[derive(Debug, Default)]
struct Kucoin;

impl TableVenue for Kucoin {
    const HAS_BANS: bool = true;
    const TIERS: &[(&str, usize)] = &[("vip0", 0), ("vip5", 1), ("vip12", 2)];
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::PROTOCOL);

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /api/v1/timestamp", &[IP.cost(1), PUBLIC.cost(2)], |call| Ok(json!(call.now_ms))),
        public("POST /api/v1/bullet-public", &[IP.cost(1), PUBLIC.cost(10)], empty_list),
        private("POST /api/v1/bullet-private", &[IP.cost(1), TRADING.cost(10)], empty_list),

        public("GET /api/v2/symbols", &[IP.cost(1), PUBLIC.cost(4)], |call| SPOT.list(call, SYMBOL)),
        public("GET /api/v3/currencies", &[IP.cost(1), PUBLIC.cost(3)], |_| Markets::assets(CURRENCY)),
        public("GET /api/v3/margin/symbols", &[IP.cost(1), PUBLIC.cost(3)], |_| Ok(json!({ "items": [] }))),
        public("GET /api/v1/isolated/symbols", &[IP.cost(1), PUBLIC.cost(3)], empty_list),
        public("GET /api/v1/market/allTickers", &[IP.cost(1), PUBLIC.cost(15)], |call| {
            Ok(json!({ "time": call.now_ms, "ticker": SPOT.list(call, SPOT_TICKER)? }))
        }),
        public("GET /api/v1/market/stats", &[IP.cost(1), PUBLIC.cost(15)], |call| SPOT.one(call, SPOT_TICKER)),
        public("GET /api/v1/market/orderbook/level2_20", &[IP.cost(1), PUBLIC.cost(2)], |call| book(&SPOT, call, 20)),
        public("GET /api/v1/market/orderbook/level2_100", &[IP.cost(1), PUBLIC.cost(4)], |call| book(&SPOT, call, 100)),
        public("GET /api/v1/market/candles", &[IP.cost(1), PUBLIC.cost(3)], |call| SPOT.candles(call, call.params, &SPOT_CANDLES, SPOT_CANDLE)),
        public("GET /api/v1/market/histories", &[IP.cost(1), PUBLIC.cost(3)], |call| SPOT.trades(call, 100, TRADE)),
        private("GET /api/v3/market/orderbook/level2", &[IP.cost(1), TRADING.cost(3)], |call| book(&SPOT, call, 25)),
        private("GET /api/ua/{version}/account/mode", &[IP.cost(1), UNIFIED.cost(30)], |_| Ok(json!({ "selfAccountMode": "CLASSIC" }))),
        private("GET /api/v1/hf/accounts/opened", &[IP.cost(1), TRADING.cost(30)], |_| Ok(json!(true))),
        private("GET /api/v1/accounts", &[IP.cost(1), MANAGEMENT.cost(5)], |call| SPOT.balances(call, BALANCE)),
        private("POST /api/v1/hf/orders", &[IP.cost(1), TRADING.cost(1)], |call| orders::place(&SPOT, call)),
        private("POST /api/v1/hf/orders/multi", &[IP.cost(1), TRADING.cost(1)], orders::place_spot_batch),
        private("POST /api/v1/hf/orders/alter", &[IP.cost(1), TRADING.cost(1)], orders::replace),
        private("GET /api/v1/hf/orders/active", &[IP.cost(1), TRADING.cost(2)], |call| SPOT.orders(call, Listing::Open, Order::is_ordinary, SPOT_ORDER)),
        private("GET /api/v1/hf/orders/done", &[IP.cost(1), TRADING.cost(2)], |call| page(SPOT.orders(call, Listing::Ended, |_| true, SPOT_ORDER))),
        private("GET /api/v1/hf/fills", &[IP.cost(1), TRADING.cost(2)], |call| page(SPOT.orders(call, Listing::Fills, |_| true, FILL))),
        private("GET /api/v1/hf/orders/{orderId}", &[IP.cost(1), TRADING.cost(2)], orders::show_spot),
        private("GET /api/v1/hf/orders/client-order/{clientOid}", &[IP.cost(1), TRADING.cost(2)], orders::show_spot),
        private("DELETE /api/v1/hf/orders", &[IP.cost(1), TRADING.cost(2)], |call| SPOT.cancel_all(call, Order::is_ordinary, "0").map(|_| json!("success"))),
        private("DELETE /api/v1/hf/orders/{orderId}", &[IP.cost(1), TRADING.cost(1)], orders::cancel_spot),
        private("DELETE /api/v1/hf/orders/client-order/{clientOid}", &[IP.cost(1), TRADING.cost(1)], orders::cancel_spot),
        private("POST /api/v1/stop-order", &[IP.cost(1), TRADING.cost(1)], |call| orders::place(&SPOT, call)),
        private("GET /api/v1/stop-order", &[IP.cost(1), TRADING.cost(8)], |call| page(SPOT.orders(call, Listing::Open, orders::is_waiting, STOP))),
        private("GET /api/v1/stop-order/queryOrderByClientOid", &[IP.cost(1), TRADING.cost(3)], |call| {
            Ok(orders::find_stop(call).iter().map(|stop| SPOT.order(stop, STOP)).collect())
        }),
        private("GET /api/v1/stop-order/{orderId}", &[IP.cost(1), TRADING.cost(3)], |call| Ok(SPOT.order(&orders::find_stop(call)?, STOP))),
        private("DELETE /api/v1/stop-order/cancel", &[IP.cost(1), TRADING.cost(3)], |call| orders::cancel_all(&SPOT, call, orders::is_waiting)),
        private("DELETE /api/v1/stop-order/cancelOrderByClientOid", &[IP.cost(1), TRADING.cost(5)], |call| {
            Ok(SPOT.order(&call.cancel(&orders::find_stop(call)?)?, r#"{"cancelledOrderId":"$id","clientOid":"$client_id"}"#))
        }),
        private("DELETE /api/v1/stop-order/{orderId}", &[IP.cost(1), TRADING.cost(3)], |call| Ok(SPOT.order(&call.cancel(&orders::find_stop(call)?)?, CANCELLED))),

        public("GET /api/v1/contracts/active", &[IP.cost(1), PUBLIC.cost(3)], |call| CONTRACTS.list(call, CONTRACT)),
        public("GET /api/v1/ticker", &[IP.cost(1), PUBLIC.cost(2)], |call| CONTRACTS.one(call, CONTRACT_TICKER)),
        public("GET /api/v1/level2/snapshot", &[IP.cost(1), PUBLIC.cost(3)], |call| book(&CONTRACTS, call, 25)),
        public("GET /api/v1/level2/depth20", &[IP.cost(1), PUBLIC.cost(5)], |call| book(&CONTRACTS, call, 20)),
        public("GET /api/v1/level2/depth100", &[IP.cost(1), PUBLIC.cost(10)], |call| book(&CONTRACTS, call, 100)),
        public("GET /api/v1/kline/query", &[IP.cost(1), PUBLIC.cost(3)], |call| CONTRACTS.candles(call, call.params, &CONTRACT_CANDLES, CONTRACT_CANDLE)),
        public("GET /api/v1/trade/history", &[IP.cost(1), PUBLIC.cost(5)], |call| CONTRACTS.trades(call, 100, TRADE)),
        private("GET /api/v1/account-overview", &[IP.cost(1), FUTURES.cost(5)], overview),
        private("GET /api/v1/positions", &[IP.cost(1), FUTURES.cost(2)], |call| CONTRACTS.positions(call, POSITION)),
        private("POST /api/v1/orders", &[IP.cost(1), FUTURES.cost(2)], |call| orders::place(&CONTRACTS, call)),
        private("POST /api/v1/orders/multi", &[IP.cost(1), FUTURES.cost(20)], orders::place_contract_batch),
        private("GET /api/v1/orders?status=active", &[IP.cost(1), FUTURES.cost(2)], |call| page(CONTRACTS.orders(call, Listing::Open, Order::is_ordinary, CONTRACT_ORDER))),
        private("GET /api/v1/orders", &[IP.cost(1), FUTURES.cost(2)], |call| page(CONTRACTS.orders(call, Listing::Ended, |_| true, CONTRACT_ORDER))),
        private("GET /api/v1/stopOrders", &[IP.cost(1), FUTURES.cost(6)], |call| page(CONTRACTS.orders(call, Listing::Open, orders::is_waiting, CONTRACT_ORDER))),
        private("GET /api/v1/fills", &[IP.cost(1), FUTURES.cost(5)], |call| page(CONTRACTS.orders(call, Listing::Fills, |_| true, FILL))),
        private("GET /api/v1/orders/byClientOid", &[IP.cost(1), FUTURES.cost(5)], orders::show_contract),
        private("GET /api/v1/orders/{orderId}", &[IP.cost(1), FUTURES.cost(5)], orders::show_contract),
        private("DELETE /api/v1/orders/multi-cancel", &[IP.cost(1), FUTURES.cost(20)], orders::cancel_contract_batch),
        private("DELETE /api/v1/orders/{orderId}", &[IP.cost(1), FUTURES.cost(1)], orders::cancel_contract),
        private("DELETE /api/v1/orders/client-order/{clientOid}", &[IP.cost(1), FUTURES.cost(1)], orders::cancel_contract),
        private("DELETE /api/v1/orders", &[IP.cost(1), FUTURES.cost(800)], |call| orders::cancel_all(&CONTRACTS, call, Order::is_ordinary)),
        private("DELETE /api/v3/orders", &[IP.cost(1), FUTURES.cost(10)], |call| orders::cancel_all(&CONTRACTS, call, Order::is_ordinary)),
        private("DELETE /api/v1/stopOrders", &[IP.cost(1), FUTURES.cost(15)], |call| orders::cancel_all(&CONTRACTS, call, orders::is_waiting)),
    ];

    const AUTH: &dyn Auth = &HmacAuth {
        key: KEY,
        stamp: Place::Header("kc-api-timestamp"),
        parse_stamp: HmacAuth::parse_ms,
        format_stamp: HmacAuth::format_ms,
        life_ms: 5_000,
        window: None,
        signature: Place::Header("kc-api-sign"),
        expected: |request, _, stamp| {
            let head = format!("{stamp}{}{}", request.method(), path_and_query(request));
            hmac_sha256_base64(&[head.as_bytes(), request.body()])
        },
    };

    const ERRORS: &ErrorTable = &ERRORS;

    /// A token's reply names the address that the request was sent to, which a handler cannot see.
    fn envelope(request: &Request, _now_ms: u64, data: Value) -> Value {
        let is_token = request.uri().path().contains("/bullet-");
        json!({ "code": "200000", "data": if is_token { sockets::token(request) } else { data } })
    }
}
