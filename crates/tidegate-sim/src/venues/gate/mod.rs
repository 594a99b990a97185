//! Simulates Gate's v4 API for spot and USDT perpetuals, following its documentation. `docs/venues/gate.md` lists what
//! is assumed.

mod auth;
mod orders;
mod sockets;

use self::orders::{FUTURES, SPOT};
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] =
    &[Simulator::of::<Gate>("gate"), Simulator::of::<Gate>("gate-eu")];

const fn pool(name: &'static str, size: u32, period_ms: u64) -> Pool {
    Pool::new(name, size, period_ms).headers(&[
        ("x-gate-ratelimit-limit", Figure::Limit),
        ("x-gate-ratelimit-requests-remain", Figure::Remaining),
        ("x-gate-ratelimit-reset-timestamp", Figure::ResetAtMsIfRefused),
    ])
}

const PUBLIC: Pool = pool("public", 200, 10_000).per_endpoint();
const PRIVATE: Pool = pool("private", 200, 10_000).per_endpoint().per_account();
const SPOT_ORDERS_A_SECOND: u32 = 10;
const SPOT_PLACE: Pool =
    pool("spot_place", SPOT_ORDERS_A_SECOND, 1_000).per_account().per_param("currency_pair");
const SPOT_CANCEL: Pool = pool("spot_cancel", 200, 1_000).per_account();
const FUTURES_PLACE: Pool = pool("futures_place", 100, 1_000).per_account();
const FUTURES_CANCEL: Pool = pool("futures_cancel", 200, 1_000).per_account();

fn batch_size(params: &Params) -> u32 {
    params.json_list(BARE_LIST).map_or(1, |list| list.len() as u32)
}

const CANDLES: CandleParams = CandleParams {
    interval: "interval",
    parse_interval: interval_ms,
    from: "from",
    to: "to",
    unit_ms: 1_000,
    count: ("limit", 2_000, 2_000),
    is_newest_first: false,
};

const CURRENCY: &str = r#"{"currency":"$asset","name":"$asset","delisted":false,"chains":[]}"#;
const PAIR: &str = r#"{"id":"$symbol","base":"$coin","quote":"USDT","fee":"0.2","min_base_amount":"$step",
    "min_quote_amount":"1","amount_precision":$quantity_decimals,"precision":$price_decimals,"trade_status":"tradable"}"#;
const CONTRACT: &str = r#"{"name":"$symbol","type":"direct","status":"trading","quanto_multiplier":"1",
    "enable_decimal":true,"order_size_min":"$step","order_size_max":"10000000","order_price_round":"$tick",
    "order_price_deviate":"0.9","mark_price":"$last","leverage_min":"1","leverage_max":"100","maintenance_rate":"0.005"}"#;
const SPOT_TICKER: &str = r#"{"currency_pair":"$symbol","last":"$last","lowest_ask":"$ask","highest_bid":"$bid",
    "base_volume":"$volume","quote_volume":"$turnover","high_24h":"$high","low_24h":"$low"}"#;
const FUTURES_TICKER: &str = r#"{"contract":"$symbol","last":"$last","lowest_ask":"$ask","highest_bid":"$bid",
    "mark_price":"$last","volume_24h_base":"$volume","volume_24h_quote":"$turnover","high_24h":"$high","low_24h":"$low"}"#;
const SPOT_BOOK: &str = r#"{"id":$now,"current":$now,"update":$now,"bids":$bids,"asks":$asks}"#;
const FUTURES_BOOK: &str = r#"{"id":$now,"current":$now.s,"update":$now.s,"bids":$bids,"asks":$asks}"#;
const SPOT_CANDLE: &str = r#"["$time.s","$turnover","$close","$high","$low","$open","$volume"]"#;
const FUTURES_CANDLE: &str = r#"{"t":$time.s,"o":"$open","h":"$high","l":"$low","c":"$close","v":"$volume"}"#;
const SPOT_TRADE: &str = r#"{"id":"$time","create_time_ms":"$time","currency_pair":"$symbol","side":"sell",
    "amount":"$lot","price":"$price"}"#;
const FUTURES_TRADE: &str =
    r#"{"id":$time,"create_time":$time.s,"contract":"$symbol","size":"-$lot","price":"$price"}"#;
const SPOT_BALANCE: &str = r#"{"currency":"$asset","available":"$free","locked":"$locked"}"#;
const FUTURES_BALANCE: &str = r#"{"currency":"$asset","total":"$total","available":"$free"}"#;
const POSITION: &str = r#"{"contract":"$symbol","size":"$signed_quantity","leverage":"$leverage","value":"$value",
    "margin":"$margin","entry_price":"$entry_price","mark_price":"$last","unrealised_pnl":"$unrealised","mode":"single"}"#;

fn depth(call: &Call<'_>) -> u64 {
    call.params.rows("limit", 10, 1_000)
}

fn futures_balance(call: &mut Call<'_>) -> CallResult {
    let balances = FUTURES.markets.balances(call, FUTURES_BALANCE)?;
    Ok(items(&balances).iter().find(|balance| balance["currency"] == "USDT").cloned().unwrap_or_default())
}

fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let instrument = FUTURES.markets.named(call.params)?;
    let leverage = call.params.parsed("leverage").or(call.params.parsed("cross_leverage_limit"));
    call.trader.set_leverage(instrument, leverage.ok_or(CallError::Parameter("leverage"))?);
    Ok(json!({ "contract": call.params.get("contract"), "leverage": call.params.get("leverage") }))
}

#[derive(Debug, Default)]
struct Gate;

impl TableVenue for Gate {
    const AUTH: &dyn Auth = &auth::SignatureAndDeadline;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /api/v4/spot/time", &[PUBLIC.cost(1)], |call| Ok(json!({ "server_time": call.now_ms }))),
        public("GET /api/v4/spot/currencies", &[PUBLIC.cost(1)], |_| Markets::assets(CURRENCY)),
        public("GET /api/v4/spot/currency_pairs", &[PUBLIC.cost(1)], |call| SPOT.markets.list(call, PAIR)),
        public("GET /api/v4/spot/tickers", &[PUBLIC.cost(1)], |call| SPOT.markets.list(call, SPOT_TICKER)),
        public("GET /api/v4/spot/order_book", &[PUBLIC.cost(1)], |call| {
            SPOT.markets.book(call, depth(call), r#"["$price","$quantity"]"#, SPOT_BOOK)
        }),
        public("GET /api/v4/spot/candlesticks", &[PUBLIC.cost(1)], |call| SPOT.markets.candles(call, call.params, &CANDLES, SPOT_CANDLE)),
        public("GET /api/v4/spot/trades", &[PUBLIC.cost(1)], |call| SPOT.markets.trades(call, depth(call), SPOT_TRADE)),
        private("GET /api/v4/spot/accounts", &[PRIVATE.cost(1)], |call| SPOT.markets.balances(call, SPOT_BALANCE)),
        private("POST /api/v4/spot/orders", &[SPOT_PLACE.cost(1)], |call| SPOT.place(call)),
        private("POST /api/v4/spot/batch_orders", &[], |call| SPOT.place_batch(call)),
        private("GET /api/v4/spot/orders/{order_id}", &[PRIVATE.cost(1)], |call| SPOT.look_up(call)),
        private("PATCH /api/v4/spot/orders/{order_id}", &[SPOT_PLACE.cost(1)], |call| SPOT.amend(call)),
        private("DELETE /api/v4/spot/orders/{order_id}", &[SPOT_CANCEL.cost(1)], |call| SPOT.cancel(call)),
        private("DELETE /api/v4/spot/orders", &[SPOT_CANCEL.cost(1)], |call| SPOT.cancel_all(call)),
        private("POST /api/v4/spot/cancel_batch_orders", &[SPOT_CANCEL.cost_by(batch_size)], |call| SPOT.cancel_batch(call)),
        private("GET /api/v4/spot/orders", &[PRIVATE.cost(1)], |call| SPOT.list(call)),
        private("GET /api/v4/spot/open_orders", &[PRIVATE.cost(1)], orders::open_by_pair),
        private("GET /api/v4/spot/my_trades", &[PRIVATE.cost(1)], |call| SPOT.fills(call)),
        private("POST /api/v4/spot/price_orders", &[PRIVATE.cost(1)], orders::place_spot_stop),
        private("GET /api/v4/spot/price_orders", &[PRIVATE.cost(1)], |call| SPOT.list_stops(call)),
        private("DELETE /api/v4/spot/price_orders", &[PRIVATE.cost(1)], |call| SPOT.cancel_all_stops(call)),
        private("GET /api/v4/spot/price_orders/{order_id}", &[PRIVATE.cost(1)], |call| SPOT.look_up_stop(call)),
        private("DELETE /api/v4/spot/price_orders/{order_id}", &[PRIVATE.cost(1)], |call| SPOT.cancel_stop(call)),

        public("GET /api/v4/futures/usdt/contracts", &[PUBLIC.cost(1)], |call| FUTURES.markets.list(call, CONTRACT)),
        public("GET /api/v4/futures/usdt/tickers", &[PUBLIC.cost(1)], |call| FUTURES.markets.list(call, FUTURES_TICKER)),
        public("GET /api/v4/futures/usdt/order_book", &[PUBLIC.cost(1)], |call| {
            FUTURES.markets.book(call, depth(call), r#"{"p":"$price","s":"$quantity"}"#, FUTURES_BOOK)
        }),
        public("GET /api/v4/futures/usdt/candlesticks", &[PUBLIC.cost(1)], |call| {
            FUTURES.markets.candles(call, call.params, &CANDLES, FUTURES_CANDLE)
        }),
        public("GET /api/v4/futures/usdt/trades", &[PUBLIC.cost(1)], |call| FUTURES.markets.trades(call, depth(call), FUTURES_TRADE)),
        private("GET /api/v4/futures/usdt/accounts", &[PRIVATE.cost(1)], futures_balance),
        private("GET /api/v4/futures/usdt/positions", &[PRIVATE.cost(1)], |call| FUTURES.markets.positions(call, POSITION)),
        private("POST /api/v4/futures/usdt/positions/{contract}/leverage", &[PRIVATE.cost(1)], set_leverage),
        private("POST /api/v4/futures/usdt/orders", &[FUTURES_PLACE.cost(1)], |call| FUTURES.place(call)),
        private("POST /api/v4/futures/usdt/batch_orders", &[FUTURES_PLACE.cost_by(batch_size)], |call| FUTURES.place_batch(call)),
        private("GET /api/v4/futures/usdt/orders/{order_id}", &[PRIVATE.cost(1)], |call| FUTURES.look_up(call)),
        private("PUT /api/v4/futures/usdt/orders/{order_id}", &[FUTURES_PLACE.cost(1)], |call| FUTURES.amend(call)),
        private("DELETE /api/v4/futures/usdt/orders/{order_id}", &[FUTURES_CANCEL.cost(1)], |call| FUTURES.cancel(call)),
        private("DELETE /api/v4/futures/usdt/orders", &[FUTURES_CANCEL.cost(1)], |call| FUTURES.cancel_all(call)),
        // ccxt writes the settlement currency in capitals on this route.
        private("POST /api/v4/futures/{settle}/batch_cancel_orders", &[FUTURES_CANCEL.cost_by(batch_size)], |call| FUTURES.cancel_batch(call)),
        private("GET /api/v4/futures/usdt/orders", &[PRIVATE.cost(1)], |call| FUTURES.list(call)),
        private("GET /api/v4/futures/usdt/orders_timerange", &[PRIVATE.cost(1)], |call| FUTURES.list(call)),
        private("GET /api/v4/futures/usdt/my_trades_timerange", &[PRIVATE.cost(1)], |call| FUTURES.fills(call)),
        private("POST /api/v4/futures/usdt/price_orders", &[PRIVATE.cost(1)], orders::place_futures_stop),
        private("GET /api/v4/futures/usdt/price_orders", &[PRIVATE.cost(1)], |call| FUTURES.list_stops(call)),
        private("DELETE /api/v4/futures/usdt/price_orders", &[PRIVATE.cost(1)], |call| FUTURES.cancel_all_stops(call)),
        private("GET /api/v4/futures/usdt/price_orders/{order_id}", &[PRIVATE.cost(1)], |call| FUTURES.look_up_stop(call)),
        private("DELETE /api/v4/futures/usdt/price_orders/{order_id}", &[PRIVATE.cost(1)], |call| FUTURES.cancel_stop(call)),

        // ccxt calls the rest when it loads its markets. The account is a classic one, and no other product is listed.
        private("GET /api/v4/account/detail", &[PRIVATE.sized(150).cost(1)], |_| Ok(json!({ "user_id": 1, "key": { "mode": 1 } }))),
        public("GET /api/v4/margin/currency_pairs", &[PUBLIC.cost(1)], empty_list),
        public("GET /api/v4/futures/btc/contracts", &[PUBLIC.cost(1)], empty_list),
        public("GET /api/v4/delivery/{settle}/contracts", &[PUBLIC.cost(1)], empty_list),
        public("GET /api/v4/options/underlyings", &[PUBLIC.cost(1)], empty_list),
    ];

    const ERRORS: &ErrorTable = &ErrorTable {
        body: r#"{"label":"$code","message":"$message"}"#,
        rows: &[
            (CallError::NoRoute, (404, "NOT_FOUND", "No such path")),
            (CallError::Parameter(""), (400, "INVALID_PARAM_VALUE", "Invalid {}")),
            (CallError::UnknownInstrument, (400, "INVALID_CURRENCY_PAIR", "Invalid currency pair")),
            (CallError::RateLimited, (429, "TOO_MANY_REQUESTS", "Request Rate limit Exceeded")),
            (CallError::NoKey, (401, "MISSING_REQUIRED_HEADER", "Missing required header: KEY")),
            (CallError::BadTimestamp, (401, "MISSING_REQUIRED_HEADER", "Missing required header: Timestamp")),
            (CallError::DeadKey, (401, "INVALID_KEY", "Invalid key provided")),
            (CallError::BadSignature, (401, "INVALID_SIGNATURE", "Signature mismatch")),
            (CallError::Stale, (403, "REQUEST_EXPIRED", "The Timestamp is too far from the server's time")),
            (CallError::Expired, (400, "REQUEST_EXPIRED", "The request arrived after x-gate-exptime")),
            (CallError::InsufficientFunds, (400, "BALANCE_NOT_ENOUGH", "Not enough balance")),
            (CallError::NothingToReduce, (400, "INCREASE_POSITION", "The order would increase the position")),
            (CallError::TooManyOpenOrders, (400, "TOO_MANY_ORDERS", "Too many open orders")),
            (CallError::UnknownOrder, (404, "ORDER_NOT_FOUND", "Order not found")),
        ],
        other: (400, "BAD_REQUEST", "Invalid request"),
    };
}
