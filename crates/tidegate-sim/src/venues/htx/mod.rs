//! Simulates HTX's spot API and its USDT swaps. One client calls both hosts, so one simulator plays both.
//! `docs/venues/htx.md` lists what is assumed.

mod sockets;
mod spot;
mod swaps;

use self::spot::SPOT;
use self::swaps::SWAPS;
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] =
    &[Simulator::of::<Htx>("htx"), Simulator::of::<Htx>("htx-futures")];

const PRIVATE: Pool = Pool::new("private", 100, 2_000).per_account().per_endpoint().headers(&[
    ("x-hb-ratelimit-requests-remain", Figure::Remaining),
    ("x-hb-ratelimit-requests-expire", Figure::ResetAtMs),
]);
const PUBLIC: Pool = Pool::new("public", 10, 1_000).per_endpoint();
const SPOT_REFERENCE: Pool = Pool::new("public", 100, 2_000).per_endpoint();
const OTHER: Pool = Pool::new("other", 10, 1_000).per_account();

const CONTRACT_HEADERS: &[(&str, Figure)] = &[
    ("ratelimit-limit", Figure::Limit),
    ("ratelimit-remaining", Figure::Remaining),
    ("ratelimit-interval", Figure::PeriodMs),
    ("ratelimit-reset", Figure::ResetAtMs),
];
const TRADES: Pool = Pool::new("trades", 72, 3_000).per_account().headers(CONTRACT_HEADERS);
const READS: Pool = Pool::new("reads", 72, 3_000).per_account().headers(CONTRACT_HEADERS);
const REFERENCE: Pool = Pool::new("reference", 240, 3_000);
const MARKET: Pool = Pool::new("market", 800, 1_000);

const SIGNATURE_LIFE_MS: u64 = 5 * MINUTE_MS;

const CANDLES: CandleParams = CandleParams {
    interval: "period",
    parse_interval: |period| interval_ms(&period.replace("hour", "h").replace("mon", "M")),
    from: "from",
    to: "to",
    unit_ms: 1_000,
    count: ("size", 150, 2_000),
    is_newest_first: true,
};
const SWAP_CANDLES: CandleParams =
    CandleParams { count: ("size", 2_000, 2_000), is_newest_first: false, ..CANDLES };

const CURRENCY: &str = r#"{"currency":"$asset","assetType":1,"instStatus":"normal","chains":[]}"#;
const CANDLE: &str =
    r#"{"id":$time.s,"open":$open,"high":$high,"low":$low,"close":$close,"amount":$volume,"vol":$turnover}"#;
const TICKER: &str = r#"{"symbol":"$symbol","ts":$now,"open":$open,"high":$high,"low":$low,"close":$last,
    "amount":$volume,"vol":$turnover,"bid":[$bid,$lot],"ask":[$ask,$lot]}"#;

fn book(markets: &Markets, call: &Call<'_>) -> CallResult {
    let template = r#"{"ts":$now,"version":$now.s,"bids":$bids,"asks":$asks}"#;
    markets.book(call, call.params.rows("depth", 20, 150), "[$price,$quantity]", template)
}

fn trades(markets: &Markets, call: &Call<'_>) -> CallResult {
    let template =
        r#"{"ts":$time,"data":[{"id":$time,"ts":$time,"price":$price,"amount":$lot,"direction":"sell"}]}"#;
    markets.trades(call, call.params.rows("size", 1, 2_000), template)
}

/// The first candle is the one that `from` lies in.
fn swap_candles(call: &mut Call<'_>) -> CallResult {
    let period_ms =
        call.params.get("period").and_then(CANDLES.parse_interval).ok_or(CallError::Parameter("period"))?;
    let from = call.params.parsed::<u64>("from").map(|from| from - from % (period_ms / 1_000));
    let rest = ["contract_code", "period", "to", "size"]
        .map(|name| (name, call.params.get(name).map(str::to_owned)));
    let given = rest.into_iter().chain([("from", from.map(|from| from.to_string()))]);
    let params = Params::default().after(given.filter_map(|(name, value)| Some((name.to_owned(), value?))));
    SWAPS.candles(call, &params, &SWAP_CANDLES, CANDLE)
}

fn is_for_contracts(request: &Request) -> bool {
    ["/v5/", "/api/", "/swap-", "/linear-swap-"].iter().any(|start| request.uri().path().starts_with(start))
}

fn parse_stamp(stamp: &str) -> Option<u64> {
    parse_iso(&format!("{stamp}Z"))
}

/// A client signs HTX's host. One that calls the simulator at another address is taken to have signed ccxt's default.
fn signature(request: &Request, _key: &str, _stamp: &str) -> String {
    let named = header(request, "host").filter(|host| host.contains(".huobi.") || host.contains(".hbdm."));
    let host = named.unwrap_or(if is_for_contracts(request) { "api.hbdm.vn" } else { "api.huobi.pro" });
    let mut pairs = query_without(request, "Signature");
    pairs.sort_unstable_by_key(|pair| pair.split('=').next());
    let signed = [request.method().as_str(), host, request.uri().path(), &pairs.join("&")].join("\n");
    hmac_sha256_base64(&[signed.as_bytes()])
}

#[derive(Debug, Default)]
struct Htx;

impl TableVenue for Htx {
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::STREAM_PROTOCOL);
    const ERRORS: &ErrorTable = &spot::ERRORS;

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /v1/common/timestamp", &[SPOT_REFERENCE.cost(1)], |call| Ok(json!(call.now_ms))),
        public("GET /v1/common/symbols", &[OTHER.cost(1)], |call| SPOT.list(call, spot::SYMBOL).map(spot::in_lower_case)),
        public("GET /v2/reference/currencies", &[SPOT_REFERENCE.cost(1)], |_| Markets::assets(CURRENCY).map(spot::in_lower_case)),
        public("GET /market/tickers", &[PUBLIC.cost(1)], |call| SPOT.list(call, TICKER)),
        public("GET /market/detail/merged", &[PUBLIC.cost(1)], |call| SPOT.one(call, TICKER)),
        public("GET /market/depth", &[PUBLIC.cost(1)], |call| book(&SPOT, call)),
        public("GET /market/history/kline", &[PUBLIC.cost(1)], |call| SPOT.candles(call, call.params, &CANDLES, CANDLE)),
        public("GET /market/history/candles", &[OTHER.cost(1)], |call| SPOT.candles(call, call.params, &CANDLES, CANDLE)),
        public("GET /market/history/trade", &[PUBLIC.cost(1)], |call| trades(&SPOT, call)),
        private("GET /v1/account/accounts", &[PRIVATE.cost(1)], |_| Ok(json!([{ "id": 1, "type": "spot", "state": "working" }]))),
        private("GET /v1/account/accounts/{account-id}/balance", &[PRIVATE.cost(1)], spot::balance),
        private("POST /v1/order/orders/place", &[PRIVATE.cost(1)], spot::place),
        private("POST /v1/order/batch-orders", &[PRIVATE.sized(50).cost(1)], spot::place_batch),
        private("POST /v1/order/orders/{order-id}/submitcancel", &[PRIVATE.cost(1)], spot::cancel),
        private("POST /v1/order/orders/submitCancelClientOrder", &[PRIVATE.cost(1)], spot::cancel_by_client_id),
        private("POST /v1/order/orders/batchCancelOpenOrders", &[PRIVATE.sized(50).cost(1)], spot::cancel_all),
        private("POST /v1/order/orders/batchcancel", &[PRIVATE.sized(50).cost(1)], spot::cancel_batch),
        private("GET /v1/order/orders/getClientOrder", &[PRIVATE.sized(50).cost(1)], spot::look_up),
        private("GET /v1/order/orders/{order-id}", &[PRIVATE.sized(50).cost(1)], spot::look_up),
        private("GET /v1/order/openOrders", &[PRIVATE.sized(50).cost(1)], |call| SPOT.orders(call, Listing::Open, |_| true, spot::ORDER)),
        private("GET /v1/order/orders", &[PRIVATE.sized(50).cost(1)], spot::orders_in_states),
        private("GET /v1/order/matchresults", &[PRIVATE.sized(20).cost(1)], |call| SPOT.orders(call, Listing::Fills, |_| true, spot::FILL)),

        public("GET /api/v1/timestamp", &[REFERENCE.cost(1)], |_| Ok(Value::Null)),
        public("GET /linear-swap-api/v1/swap_contract_info", &[REFERENCE.cost(1)], |call| SWAPS.list(call, swaps::CONTRACT)),
        public("GET /swap-api/v1/swap_contract_info", &[REFERENCE.cost(1)], |_| Ok(swaps::coin_swaps())),
        public("GET /api/v1/contract_contract_info", &[REFERENCE.cost(1)], |_| Ok(swaps::coin_futures())),
        public("GET /linear-swap-ex/market/detail/merged", &[MARKET.cost(1)], |call| SWAPS.one(call, TICKER)),
        public("GET /linear-swap-ex/market/detail/batch_merged", &[MARKET.cost(1)], |call| SWAPS.list(call, TICKER)),
        public("GET /linear-swap-ex/market/depth", &[MARKET.cost(1)], |call| book(&SWAPS, call)),
        public("GET /linear-swap-ex/market/history/kline", &[MARKET.cost(1)], swap_candles),
        public("GET /linear-swap-ex/market/history/trade", &[MARKET.cost(1)], |call| trades(&SWAPS, call)),
        private("GET /v5/account/balance", &[READS.cost(1)], |call| Ok(json!({ "details": SWAPS.balances(call, swaps::BALANCE)? }))),
        private("GET /v5/trade/position/opens", &[READS.cost(1)], |call| SWAPS.positions(call, swaps::POSITION)),
        private("POST /v5/position/lever", &[TRADES.cost(1)], swaps::set_leverage),
        private("POST /v5/trade/order", &[TRADES.cost(1)], swaps::place),
        private("POST /v5/trade/batch_orders", &[TRADES.cost(1)], swaps::place_batch),
        private("POST /v5/trade/cancel_order", &[TRADES.cost(1)], swaps::cancel),
        private("POST /v5/trade/cancel_batch_orders", &[TRADES.cost(1)], swaps::cancel_batch),
        private("POST /v5/trade/cancel_all_orders", &[TRADES.cost(1)], |call| SWAPS.cancel_all(call, Order::is_ordinary, swaps::IDS)),
        private("GET /v5/trade/order", &[READS.cost(1)], |call| Ok(SWAPS.order(&swaps::find(call)?, swaps::ORDER))),
        private("GET /v5/trade/order/opens", &[READS.cost(1)], |call| SWAPS.orders(call, Listing::Open, Order::is_ordinary, swaps::ORDER)),
        private("GET /v5/trade/order/history", &[READS.cost(1)], |call| SWAPS.orders(call, Listing::Ended, Order::is_ordinary, swaps::ORDER)),
        private("GET /v5/trade/order/details", &[READS.cost(1)], |call| SWAPS.orders(call, Listing::Fills, |_| true, swaps::FILL)),
        private("POST /v5/algo/order", &[TRADES.cost(1)], swaps::place_stop),
        private("POST /v5/algo/cancel_orders", &[TRADES.cost(1)], swaps::cancel_stops),
        private("GET /v5/algo/order", &[READS.cost(1)], swaps::look_up_stop),
        private("GET /v5/algo/order/opens", &[READS.cost(1)], swaps::open_stops),
    ];

    const AUTH: &dyn Auth = &HmacAuth {
        key: Place::Query("AccessKeyId"),
        stamp: Place::Query("Timestamp"),
        parse_stamp,
        format_stamp: |stamp_ms| iso(stamp_ms).split('.').take(1).collect(),
        life_ms: SIGNATURE_LIFE_MS,
        window: None,
        signature: Place::Query("Signature"),
        expected: signature,
    };

    fn errors(request: &Request) -> &'static ErrorTable {
        if is_for_contracts(request) { &swaps::ERRORS } else { Self::ERRORS }
    }

    fn envelope(request: &Request, now_ms: u64, data: Value) -> Value {
        let path = request.uri().path();
        if path.starts_with("/v2/") || path.starts_with("/v5/") {
            return json!({ "code": 200, "message": "Success", "data": data, "ts": now_ms });
        }
        let name = if path.ends_with("/merged") || path.ends_with("/depth") { "tick" } else { "data" };
        json!({ "status": "ok", name: data, "ts": now_ms })
    }
}
