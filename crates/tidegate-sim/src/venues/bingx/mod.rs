//! Simulates BingX's spot and USDT perpetuals, following its documentation. `docs/venues/bingx.md` lists what is assumed.

mod orders;
mod sockets;

use std::collections::HashMap;

use self::orders::{SPOT, SWAP};
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] = &[Simulator::of::<BingX>("bingx")];

const BLOCK_MS: u64 = 5 * MINUTE_MS;
/// How many errors of one code an account may draw from an endpoint, and in how long.
const TOLERATED_ERRORS: (usize, u64) = (20, 480_000);

const fn pool(name: &'static str, size: u32, period_ms: u64) -> Pool {
    Pool::new(name, size, period_ms).blocks_until(|call| call.now_ms + BLOCK_MS)
}

const OWN: Pool = pool("private", 5, 1_000).per_endpoint().per_account().headers(&[
    ("x-ratelimit-requests-remain", Figure::Remaining),
    ("x-ratelimit-requests-expire", Figure::ResetInMs),
]);
const MARKET_10S: Pool = pool("market_10s", 500, 10_000);
const MARKET_1M: Pool = pool("market_1m", 1_000, MINUTE_MS);
const GROUP_2: Pool = pool("group2", 2_000, 10_000);
const GROUP_3: Pool = pool("group3", 2_000, 10_000);
const OF_GROUP: Pool = pool("group_endpoint", 300, 10_000).per_endpoint();

/// Describes an endpoint of group 1.
macro_rules! market {
    ($name:literal, $handler:expr) => {
        public($name, &[MARKET_10S.cost(1), MARKET_1M.cost(1)], $handler)
    };
}

/// Describes a signed endpoint by its group, and by the calls that an account may make to it in a second.
macro_rules! signed {
    ($name:literal, $group:ident, $rate:literal, $handler:expr) => {
        private($name, &[OWN.sized($rate).cost(1), $group.cost(1), OF_GROUP.cost(1)], $handler)
    };
}

const CANDLES: CandleParams = CandleParams {
    interval: "interval",
    parse_interval: interval_ms,
    from: "startTime",
    to: "endTime",
    unit_ms: 1,
    count: ("limit", 500, 1_440),
    is_newest_first: true,
};

const PAIR: &str = r#"{"symbol":"$symbol","tickSize":$tick,"stepSize":$step,"minNotional":1,"status":1,
    "apiStateBuy":true,"apiStateSell":true}"#;
const CONTRACT: &str = r#"{"symbol":"$symbol","currency":"USDT","asset":"$coin","pricePrecision":$price_decimals,
    "quantityPrecision":$quantity_decimals,"tradeMinQuantity":$step,"status":1,"apiStateOpen":"true","apiStateClose":"true"}"#;
const TICKER: &str = r#"{"symbol":"$symbol","lastPrice":"$last","bidPrice":"$bid","askPrice":"$ask","openPrice":"$open",
    "highPrice":"$high","lowPrice":"$low","volume":"$volume","quoteVolume":"$turnover","closeTime":$now}"#;
const LEVEL: &str = r#"["$price","$quantity"]"#;
const SPOT_CANDLE: &str = "[$time,$open,$high,$low,$close,$volume,$end,$turnover]";
const SWAP_CANDLE: &str =
    r#"{"open":"$open","close":"$close","high":"$high","low":"$low","volume":"$volume","time":$time}"#;
const TRADE: &str = r#"{"id":$time,"price":$price,"qty":$lot,"time":$time,"buyerMaker":true}"#;
const SPOT_BALANCE: &str = r#"{"asset":"$asset","free":"$free","locked":"$locked"}"#;
const SWAP_BALANCE: &str =
    r#"{"asset":"$asset","balance":"$total","availableMargin":"$free","usedMargin":"$locked"}"#;
const POSITION: &str = r#"{"symbol":"$symbol","positionId":"$index","positionSide":"$side(LONG|SHORT)","isolated":true,
    "positionAmt":"$quantity","avgPrice":"$entry_price","leverage":$leverage,"initialMargin":"$margin",
    "positionValue":"$value","markPrice":"$last","unrealizedProfit":"$unrealised"}"#;

fn depth(call: &Call<'_>) -> u64 {
    call.params.rows("limit", 20, 1_000)
}

/// A ticker of perpetuals is told from a spot one by `lastQty`, and is no list if a symbol is named.
fn swap_tickers(call: &mut Call<'_>) -> CallResult {
    let template = TICKER.replacen('{', r#"{"lastQty":"$lot","#, 1);
    match call.params.get("symbol") {
        Some(_) => SWAP.markets.one(call, &template),
        None => SWAP.markets.list(call, &template),
    }
}

fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let leverage = call.params.parsed("leverage").ok_or(CallError::Parameter("leverage"))?;
    call.trader.set_leverage(SWAP.markets.named(call.params)?, leverage);
    Ok(json!({ "symbol": call.params.get("symbol"), "leverage": leverage }))
}

#[derive(Debug, Default)]
struct BingX {
    /// For each endpoint and account, the code and the time of each recent error.
    errors: HashMap<String, Vec<(Value, u64)>>,
}

impl TableVenue for BingX {
    const HAS_BANS: bool = true;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        market!("GET /openApi/spot/v1/common/symbols", |call| Ok(json!({ "symbols": SPOT.markets.list(call, PAIR)? }))),
        market!("GET /openApi/spot/v2/quote/ticker", |call| SPOT.markets.list(call, TICKER)),
        market!("GET /openApi/spot/v1/ticker/24hr", |call| SPOT.markets.list(call, TICKER)),
        market!("GET /openApi/spot/v1/market/depth", |call| SPOT.markets.book(call, depth(call), LEVEL, r#"{"ts":$now,"bids":$bids,"asks":$asks}"#)),
        market!("GET /openApi/spot/v1/market/kline", |call| SPOT.markets.candles(call, call.params, &CANDLES, SPOT_CANDLE)),
        market!("GET /openApi/spot/v1/market/trades", |call| SPOT.markets.trades(call, depth(call), TRADE)),
        signed!("GET /openApi/spot/v1/account/balance", GROUP_3, 5, |call| Ok(json!({ "balances": SPOT.markets.balances(call, SPOT_BALANCE)? }))),
        signed!("POST /openApi/spot/v1/trade/order", GROUP_3, 5, |call| SPOT.place(call)),
        signed!("POST /openApi/spot/v1/trade/batchOrders", GROUP_3, 2, |call| SPOT.place_batch(call, "data")),
        signed!("POST /openApi/spot/v1/trade/order/cancelReplace", GROUP_3, 2, |call| SPOT.replace(call)),
        signed!("POST /openApi/spot/v1/trade/cancel", GROUP_3, 5, |call| SPOT.cancel(call)),
        signed!("POST /openApi/spot/v1/trade/cancelOrders", GROUP_3, 2, |call| SPOT.cancel_batch(call, "orderIds", "orders")),
        signed!("POST /openApi/spot/v1/trade/cancelOpenOrders", GROUP_3, 2, |call| SPOT.cancel_all(call, "orders")),
        signed!("GET /openApi/spot/v1/trade/query", GROUP_2, 10, |call| SPOT.look_up(call)),
        signed!("GET /openApi/spot/v1/trade/openOrders", GROUP_2, 10, |call| SPOT.list(call, Listing::Open)),
        signed!("GET /openApi/spot/v1/trade/historyOrders", GROUP_2, 10, |call| SPOT.list(call, Listing::Ended)),
        signed!("GET /openApi/spot/v1/trade/myTrades", GROUP_2, 5, |call| SPOT.fills(call, "fills")),

        market!("GET /openApi/swap/v2/server/time", |call| Ok(json!({ "serverTime": call.now_ms }))),
        market!("GET /openApi/swap/v2/quote/contracts", |call| SWAP.markets.list(call, CONTRACT)),
        market!("GET /openApi/swap/v2/quote/ticker", swap_tickers),
        market!("GET /openApi/swap/v2/quote/depth", |call| SWAP.markets.book(call, depth(call), LEVEL, r#"{"T":$now,"bids":$bids,"asks":$asks}"#)),
        market!("GET /openApi/swap/v3/quote/klines", |call| SWAP.markets.candles(call, call.params, &CANDLES, SWAP_CANDLE)),
        market!("GET /openApi/swap/v2/quote/trades", |call| SWAP.markets.trades(call, depth(call), TRADE)),
        signed!("GET /openApi/swap/v3/user/balance", GROUP_3, 5, |call| SWAP.markets.balances(call, SWAP_BALANCE)),
        signed!("GET /openApi/swap/v2/user/positions", GROUP_3, 5, |call| SWAP.markets.positions(call, POSITION)),
        signed!("POST /openApi/swap/v2/trade/leverage", GROUP_2, 5, set_leverage),
        signed!("POST /openApi/swap/v2/trade/order", GROUP_3, 10, |call| SWAP.place(call)),
        signed!("POST /openApi/swap/v2/trade/batchOrders", GROUP_3, 5, |call| SWAP.place_batch(call, "batchOrders")),
        signed!("POST /openApi/swap/v1/trade/cancelReplace", GROUP_2, 5, |call| SWAP.replace(call)),
        signed!("DELETE /openApi/swap/v2/trade/order", GROUP_3, 5, |call| SWAP.cancel(call)),
        signed!("DELETE /openApi/swap/v2/trade/batchOrders", GROUP_3, 5, |call| SWAP.cancel_batch(call, "orderIdList", "success")),
        signed!("DELETE /openApi/swap/v2/trade/allOpenOrders", GROUP_2, 5, |call| SWAP.cancel_all(call, "success")),
        signed!("GET /openApi/swap/v2/trade/order", GROUP_2, 5, |call| SWAP.look_up(call)),
        signed!("GET /openApi/swap/v2/trade/openOrders", GROUP_3, 5, |call| SWAP.list(call, Listing::Open)),
        signed!("GET /openApi/swap/v2/trade/allOrders", GROUP_3, 5, |call| SWAP.list(call, Listing::Ended)),
        signed!("GET /openApi/swap/v1/trade/fullOrder", GROUP_2, 5, |call| SWAP.list(call, Listing::All)),
        signed!("GET /openApi/swap/v2/trade/allFillOrders", GROUP_2, 5, |call| SWAP.fills(call, "fill_orders")),

        market!("GET /openApi/cswap/v1/market/contracts", empty_list),
        signed!("GET /openApi/wallets/v1/capital/config/getall", GROUP_2, 5, |_| Markets::assets(r#"{"coin":"$asset","networkList":[]}"#)),
        signed!("* /openApi/user/auth/userDataStream", GROUP_2, 2, |_| Ok(Value::Null)),
    ];

    const AUTH: &dyn Auth = &HmacAuth {
        key: Place::Header("x-bx-apikey"),
        stamp: Place::Query("timestamp"),
        parse_stamp: HmacAuth::parse_ms,
        format_stamp: HmacAuth::format_ms,
        life_ms: 5_000,
        window: Some((Place::Query("recvWindow"), 1)),
        signature: Place::Query("signature"),
        expected: |request, _, _| {
            let pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
            let signed =
                pairs.filter(|(name, _)| name != "signature").map(|(name, value)| format!("{name}={value}"));
            hmac_sha256_hex(SECRET, &[Vec::from_iter(signed).join("&").as_bytes()])
        },
    };

    const ERRORS: &ErrorTable = &ErrorTable {
        body: r#"{"code":$code,"msg":"$message","timestamp":$now}"#,
        rows: &[
            (CallError::NoRoute, (200, "100404", "this api is not exist")),
            (CallError::Parameter(""), (200, "100400", "invalid parameter: {}")),
            (CallError::UnknownInstrument, (200, "100204", "symbol is not found")),
            (
                CallError::BlockedUntil(0),
                (200, "100410", "The endpoint is disabled and will be unblocked after {}"),
            ),
            (CallError::NoKey, (200, "100413", "Null apiKey")),
            (CallError::DeadKey, (200, "100413", "Incorrect apiKey")),
            (CallError::BadTimestamp, (200, "100421", "Null timestamp or timestamp mismatch")),
            (CallError::Stale, (200, "100421", "Null timestamp or timestamp mismatch")),
            (CallError::BadSignature, (200, "100001", "Signature verification failed")),
            (CallError::InsufficientFunds, (200, "100202", "Insufficient assets")),
            (CallError::NothingToReduce, (200, "101205", "No position to close")),
            (CallError::DuplicateId, (200, "101481", "The clientOrderID has already been used")),
            (CallError::TooManyOpenOrders, (200, "101419", "Too many pending orders")),
            (CallError::UnknownOrder, (200, "109421", "order not exist")),
        ],
        other: (200, "100400", "invalid parameter"),
    };

    /// The reply with a listen key has no envelope.
    fn envelope(request: &Request, _: u64, data: Value) -> Value {
        match Self::AUTH.key_of(request).filter(|_| request.uri().path().ends_with("/userDataStream")) {
            Some(key) => json!({ "listenKey": token_of(&key) }),
            None => json!({ "code": 0, "msg": "", "data": data }),
        }
    }

    /// Blocks an endpoint for an account that has drawn too many errors of one code from it.
    fn run(&mut self, endpoint: &Endpoint, call: &mut Call<'_>) -> CallResult {
        let (tolerated, period_ms) = TOLERATED_ERRORS;
        let errors = self.errors.entry(call.trader.limit_name(endpoint.name)).or_default();
        errors.retain(|(_, at_ms)| call.now_ms < at_ms + period_ms);
        let is_too_common =
            |code: &Value| errors.iter().filter(|(other, _)| other == code).count() > tolerated;
        if let Some((_, first_ms)) = errors.iter().find(|(code, _)| is_too_common(code)) {
            call.enforcer.current.outcome = Outcome::DuringBan;
            let message = format!("Too many errors, can retry after time: {}", first_ms + period_ms);
            return Err(CallError::Native(200, 109_429, message));
        }
        let result = (endpoint.handler)(call);
        if let Err(error) = &result {
            errors.push((Self::ERRORS.reply(error.clone(), call.now_ms).1["code"].take(), call.now_ms));
        }
        result
    }
}
