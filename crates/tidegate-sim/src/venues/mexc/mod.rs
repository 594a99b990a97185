//! Simulates MEXC's spot and contract APIs, following its documentation. `docs/venues/mexc.md` lists what is assumed.

mod contracts;
mod sockets;
mod spot;

use self::contracts::CONTRACTS;
use self::spot::SPOT;
use super::Simulator;
use crate::venues::prelude::*;

pub(super) const SIMULATORS: &[Simulator] = &[Simulator::of::<Mexc>("mexc")];

const RETRY_AFTER: &[(&str, Figure)] = &[("retry-after", Figure::RetryAfter)];
const IP: Pool = Pool::new("ip", 300, 10_000).headers(RETRY_AFTER);
const PUBLIC: Pool = Pool::new("public", 20, 1_000).per_endpoint().headers(RETRY_AFTER);
const PRIVATE: Pool = Pool::new("private", 20, 1_000).per_account().per_endpoint().headers(RETRY_AFTER);
const CONTRACT: Pool = Pool::new("contract", 20, 2_000).per_account().per_endpoint();

#[derive(Debug, Default)]
struct Mexc;

impl TableVenue for Mexc {
    const HAS_BANS: bool = true;
    const STREAM_PROTOCOL: Option<&StreamProtocol> = Some(&sockets::PROTOCOL);
    const AUTH: &dyn Auth = &EitherAuth;

    #[rustfmt::skip]
    const ENDPOINTS: &[Endpoint] = &[
        public("GET /api/v3/time", &[IP.cost(1), PUBLIC.cost(1)], |call| Ok(json!({ "serverTime": call.now_ms }))),
        public("GET /api/v3/exchangeInfo", &[IP.cost(25), PUBLIC.cost(1)], |call| Ok(json!({ "symbols": SPOT.list(call, spot::SYMBOL)? }))),
        public("GET /api/v3/ticker/24hr", &[IP.cost_by(|params| if params.get("symbol").is_some() { 1 } else { 40 }), PUBLIC.cost(1)], |call| {
            tickers(&SPOT, call, spot::TICKER)
        }),
        public("GET /api/v3/depth", &[IP.cost(3), PUBLIC.cost(1)], |call| SPOT.book(call, call.params.rows("limit", 100, 5_000), r#"["$price","$quantity"]"#, BOOK)),
        public("GET /api/v3/klines", &[IP.cost(1), PUBLIC.cost(1)], spot::candles),
        public("GET /api/v3/aggTrades", &[IP.cost(1), PUBLIC.cost(1)], |call| SPOT.trades(call, 100, r#"{"p":"$price","q":"$lot","T":$time,"m":true}"#)),
        private("GET /api/v3/capital/config/getall", &[IP.cost(10), PRIVATE.cost(1)], |_| Markets::assets(r#"{"coin":"$asset","networkList":[]}"#)),
        private("GET /api/v3/account", &[IP.cost(10), PRIVATE.sized(2).cost(1)], |call| Ok(json!({ "balances": SPOT.balances(call, spot::BALANCE)? }))),
        private("POST /api/v3/order", &[IP.cost(1), PRIVATE.cost(1)], |call| spot::place(call, call.params)),
        private("POST /api/v3/batchOrders", &[IP.cost(10), PRIVATE.sized(2).cost(1)], spot::place_batch),
        private("GET /api/v3/order", &[IP.cost(2), PRIVATE.cost(1)], |call| Ok(SPOT.order(&spot::find(call)?, spot::ORDER))),
        private("DELETE /api/v3/order", &[IP.cost(1), PRIVATE.cost(1)], spot::cancel),
        private("DELETE /api/v3/openOrders", &[IP.cost(1), PRIVATE.cost(1)], |call| SPOT.cancel_all(call, |_| true, spot::ORDER)),
        private("GET /api/v3/openOrders", &[IP.cost(3), PRIVATE.cost(1)], |call| SPOT.orders(call, Listing::Open, |_| true, spot::ORDER)),
        private("GET /api/v3/allOrders", &[IP.cost(10), PRIVATE.cost(1)], |call| SPOT.orders(call, Listing::All, |_| true, spot::ORDER)),
        private("GET /api/v3/myTrades", &[IP.cost(10), PRIVATE.cost(1)], |call| SPOT.orders(call, Listing::Fills, |_| true, spot::FILL)),

        public("GET /api/v1/contract/ping", &[CONTRACT.cost(1)], |call| Ok(json!(call.now_ms))),
        public("GET /api/v1/contract/detail", &[CONTRACT.cost(1)], |call| CONTRACTS.list(call, contracts::DETAIL)),
        public("GET /api/v1/contract/ticker", &[CONTRACT.cost(1)], |call| tickers(&CONTRACTS, call, contracts::TICKER)),
        public("GET /api/v1/contract/depth/{symbol}", &[CONTRACT.cost(1)], |call| CONTRACTS.book(call, call.params.rows("limit", 20, 100), "[$price,$quantity,1]", BOOK)),
        public("GET /api/v1/contract/kline/{symbol}", &[CONTRACT.cost(1)], contracts::candles),
        public("GET /api/v1/contract/deals/{symbol}", &[CONTRACT.cost(1)], |call| CONTRACTS.trades(call, 100, r#"{"p":$price,"v":$lot,"T":2,"t":$time}"#)),
        private("GET /api/v1/private/account/assets", &[CONTRACT.cost(1)], |call| CONTRACTS.balances(call, contracts::BALANCE)),
        private("GET /api/v1/private/position/open_positions", &[CONTRACT.cost(1)], |call| CONTRACTS.positions(call, contracts::POSITION)),
        private("POST /api/v1/private/order/create", &[CONTRACT.sized(4).cost(1)], |call| Ok(CONTRACTS.order(&contracts::place(call)?, r#"{"orderId":"$id","ts":$placed}"#))),
        private("GET /api/v1/private/order/get/{orderId}", &[CONTRACT.cost(1)], contracts::show),
        private("GET /api/v1/private/order/external/{symbol}/{externalOid}", &[CONTRACT.cost(1)], contracts::show),
        private("POST /api/v1/private/order/cancel", &[CONTRACT.cost(1)], contracts::cancel_listed),
        private("POST /api/v1/private/order/cancel_with_external", &[CONTRACT.cost(1)], |call| Ok(contracts::cancel(call, None, call.params.get("externalOid")))),
        private("POST /api/v1/private/order/cancel_all", &[CONTRACT.cost(1)], |call| CONTRACTS.cancel_all(call, Order::is_ordinary, "0").map(|_| Value::Null)),
        private("GET /api/v1/private/order/list/open_orders", &[CONTRACT.cost(1)], |call| CONTRACTS.orders(call, Listing::Open, Order::is_ordinary, contracts::ORDER)),
        private("GET /api/v1/private/order/list/history_orders", &[CONTRACT.cost(1)], |call| CONTRACTS.orders(call, Listing::Ended, Order::is_ordinary, contracts::ORDER)),
        private("GET /api/v1/private/order/list/order_deals", &[CONTRACT.cost(1)], |call| CONTRACTS.orders(call, Listing::Fills, |_| true, contracts::FILL)),
        private("POST /api/v1/private/planorder/place", &[CONTRACT.sized(4).cost(1)], |call| Ok(json!(contracts::place(call)?.id.to_string()))),
        private("POST /api/v1/private/planorder/cancel", &[CONTRACT.cost(1)], |call| contracts::cancel_listed(call).map(|_| Value::Null)),
        private("GET /api/v1/private/planorder/list/orders", &[CONTRACT.cost(1)], |call| CONTRACTS.orders(call, Listing::Open, |order| !order.is_ordinary(), contracts::STOP)),
    ];

    const ERRORS: &ErrorTable = &spot::ERRORS;

    fn errors(request: &Request) -> &'static ErrorTable {
        if is_contract(request) { &contracts::ERRORS } else { Self::ERRORS }
    }

    fn envelope(request: &Request, _now_ms: u64, data: Value) -> Value {
        if is_contract(request) { json!({ "success": true, "code": 0, "data": data }) } else { data }
    }
}

const BOOK: &str = r#"{"timestamp":$now,"bids":$bids,"asks":$asks}"#;

fn tickers(markets: &Markets, call: &Call<'_>, template: &str) -> CallResult {
    if call.params.get("symbol").is_some() {
        markets.one(call, template)
    } else {
        markets.list(call, template)
    }
}

fn is_contract(request: &Request) -> bool {
    request.uri().path().starts_with("/api/v1/")
}

/// Chooses between the signatures of the two APIs by a request's path.
struct EitherAuth;

fn auth_of(request: &Request) -> &'static HmacAuth {
    if is_contract(request) { &contracts::AUTH } else { &spot::AUTH }
}

impl Auth for EitherAuth {
    fn key_of(&self, request: &Request) -> Option<String> {
        auth_of(request).key_of(request)
    }

    fn verify(&self, request: &Request, now_ms: u64) -> Result<String, CallError> {
        auth_of(request).verify(request, now_ms)
    }

    fn sign(&self, signer: Signer<'_>) {
        auth_of(signer.request).sign(signer);
    }
}
