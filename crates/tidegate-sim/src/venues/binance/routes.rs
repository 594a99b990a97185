//! Gives each Binance route its weight and handler. The weights are deliberately not read from the limiter's venue
//! files, so that a mistake in either shows up as a disagreement.

use super::call::Context;
use super::{Product, listings, market_data, options, orders, portfolio, sockets, wallet};
use crate::venues::prelude::*;

type Handler = crate::common::Handler<Context>;

pub(super) const PLACE_ORDER: Handler = |call| orders::place(call, call.params);
pub(super) const AMEND_ORDER: Handler = |call| orders::amend(call, call.params);
pub(super) const CANCEL_ORDER: Handler = |call| orders::cancel(call, call.params);
const TEST_ORDER: Handler = |call| orders::spec(call, call.params).map(|_| json!({}));

/// Which of the address's budgets a call draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Budget {
    /// The main weight and, on spot, the count of raw requests.
    Weight,
    /// The main weight and the count of funding calls.
    Funding,
    /// The main weight and the count of `/futures/data` calls.
    FuturesData,
    /// Only the `/sapi` endpoint's own weight.
    Endpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    /// The call places or amends orders, and adds these amounts to the short and the long order count.
    Places([u64; 2]),
    Cancels,
}

/// What the reply's header reports about the IP address's usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UsageHeader {
    Weight,
    Endpoint,
    MinusOne,
    /// Binance warns that the header is unreliable on these routes. The simulator sends the call's own weight.
    Wrong,
    Nothing,
}

#[derive(Debug)]
pub(super) struct Route {
    pub(super) weight: u64,
    pub(super) budget: Budget,
    /// The weight on a `/sapi` endpoint that is limited by account instead of by address.
    pub(super) account_weight: Option<u64>,
    pub(super) effect: Effect,
    pub(super) usage_header: UsageHeader,
    pub(super) is_signed: bool,
    pub(super) handler: Handler,
}

pub(super) fn public(weight: u64, handler: Handler) -> Route {
    let (budget, effect, usage_header) = (Budget::Weight, Effect::None, UsageHeader::Weight);
    Route { weight, budget, account_weight: None, effect, usage_header, is_signed: false, handler }
}

pub(super) fn signed(weight: u64, handler: Handler) -> Route {
    Route { is_signed: true, ..public(weight, handler) }
}

pub(super) fn cancel(handler: Handler) -> Route {
    Route { effect: Effect::Cancels, ..signed(1, handler) }
}

/// A route that adds `orders` to each order count.
pub(super) fn placement(weight: u64, orders: u64, handler: Handler) -> Route {
    Route { effect: Effect::Places([orders; 2]), ..signed(weight, handler) }
}

/// Finds the segment and route of a request. An unknown path gets a route that weighs 1 and replies 404.
pub(super) fn find(product: Product, method: &str, path: &str, params: &Params) -> (Segment, Route) {
    let (prefix, rest) = path.strip_prefix('/').and_then(|path| path.split_once('/')).unwrap_or_default();
    let (segment, route) = match (product, prefix) {
        (Product::Spot | Product::Us, "api") => (Segment::Spot, spot(method, rest, params)),
        (Product::Spot | Product::Us, "sapi") => (Segment::Spot, sapi(method, rest)),
        (Product::Futures, "fapi") => (Segment::Linear, usdm(method, rest, params)),
        (Product::Futures, "dapi") => (Segment::Inverse, coinm(method, rest, params)),
        (Product::Futures, "futures") => (Segment::Linear, futures_data(method, rest)),
        (Product::Portfolio, "papi") => portfolio::find(method, rest, params),
        (Product::Options, "eapi") => (Segment::Linear, options::find(method, rest, params)),
        _ => (Segment::Spot, None),
    };
    (segment, route.unwrap_or_else(|| public(1, |_| Err(CallError::NoRoute))))
}

pub(super) fn by_symbol(params: &Params, with: u64, without: u64) -> u64 {
    if params.get("symbol").is_some() { with } else { without }
}

fn spot(method: &str, path: &str, params: &Params) -> Option<Route> {
    let rows = params.parsed("limit").unwrap_or(100);
    // A call that names no symbol asks for all of them.
    let listed = || params.json_list("symbols").map_or(u64::MAX, |symbols| symbols.len() as u64);
    let symbols = || by_symbol(params, 1, listed());
    Some(match (method, path.strip_prefix("v3/")?) {
        ("GET", "ping") => public(1, |_| Ok(json!({}))),
        ("GET", "time") => public(1, |call| Ok(json!({ "serverTime": call.now_ms }))),
        ("GET", "exchangeInfo") => public(20, listings::exchange_info),
        ("GET", "depth") => public(by_size(rows, [(100, 5), (500, 25), (1000, 50)], 250), market_data::depth),
        ("GET", "trades" | "historicalTrades") => public(25, market_data::trades),
        ("GET", "aggTrades") => public(4, market_data::aggregate_trades),
        ("GET", "klines" | "uiKlines") => public(2, market_data::candles),
        ("GET", "avgPrice") => public(2, market_data::last_price),
        ("GET", "ticker/24hr") => {
            public(by_size(symbols(), [(20, 2), (100, 40)], 80), market_data::day_ticker)
        }
        ("GET", "ticker" | "ticker/tradingDay") => {
            public(4 * symbols().clamp(1, 50), market_data::day_ticker)
        }
        ("GET", "ticker/price") => public(by_symbol(params, 2, 4), market_data::last_price),
        ("GET", "ticker/bookTicker") => public(by_symbol(params, 2, 4), market_data::best_prices),
        ("POST", sockets::USER_DATA_PATH) => signed(2, |_| Ok(json!({ "subscriptionId": 0 }))),
        ("GET", "account") => signed(20, wallet::spot_account),
        ("POST", "order") => placement(1, 1, PLACE_ORDER),
        ("POST", "order/cancelReplace") => placement(1, 1, orders::cancel_and_replace),
        ("POST", "order/test") if params.is_true("computeCommissionRates") => signed(20, TEST_ORDER),
        ("POST", "order/test") => signed(1, TEST_ORDER),
        ("DELETE", "order") => cancel(CANCEL_ORDER),
        ("DELETE", "openOrders") => cancel(orders::cancel_all),
        ("GET", "order") => signed(4, orders::look_up),
        ("GET", "openOrders") => signed(by_symbol(params, 6, 80), orders::open),
        ("GET", "allOrders") => signed(20, orders::history),
        ("GET", "myTrades") => signed(if params.get("orderId").is_some() { 5 } else { 20 }, orders::fills),
        _ => return None,
    })
}

fn sapi(method: &str, path: &str) -> Option<Route> {
    let route = match (method, path.strip_prefix("v1/")?) {
        ("GET", "system/status") => public(1, |_| Ok(json!({ "status": 0, "msg": "normal" }))),
        ("GET", "capital/config/getall") => signed(10, wallet::coins),
        ("GET", "margin/allPairs") => public(1, listings::margin_pairs),
        ("GET", "margin/isolated/allPairs") => public(10, listings::margin_pairs),
        ("GET", "asset/tradeFee") => signed(1, wallet::trading_fees),
        ("GET", "spot/delist-schedule") => public(100, empty_list),
        ("GET", "capital/deposit/hisrec") => signed(1, empty_list),
        ("GET", "capital/withdraw/history") => {
            Route { account_weight: Some(18_000), ..signed(0, empty_list) }
        }
        _ => return None,
    };
    let usage_header =
        if route.account_weight.is_some() { UsageHeader::Nothing } else { UsageHeader::Endpoint };
    Some(Route { budget: Budget::Endpoint, usage_header, ..route })
}

fn usdm(method: &str, path: &str, params: &Params) -> Option<Route> {
    let funding =
        |handler| Route { budget: Budget::Funding, usage_header: UsageHeader::Nothing, ..public(0, handler) };
    let misreported = |route| Route { usage_header: UsageHeader::Wrong, ..route };
    Some(match (method, path) {
        ("GET", "v1/fundingRate") => funding(market_data::funding_history),
        ("GET", "v1/fundingInfo") => funding(empty_list),
        ("GET", "v1/premiumIndex") => public(by_symbol(params, 1, 10), market_data::mark_price),
        ("GET", "v2/ticker/price") => misreported(public(by_symbol(params, 1, 2), market_data::last_price)),
        ("GET", "v1/ticker/bookTicker") => {
            misreported(public(by_symbol(params, 2, 5), market_data::best_prices))
        }
        ("GET", "v2/account" | "v3/account") => signed(5, wallet::futures_account),
        ("GET", "v2/balance" | "v3/balance") => signed(5, wallet::futures_balances),
        ("GET", "v2/positionRisk" | "v3/positionRisk") => signed(5, wallet::positions),
        ("GET", "v1/symbolConfig") => signed(5, wallet::symbol_settings),
        ("GET", "v1/multiAssetsMargin") => signed(30, |_| Ok(json!({ "multiAssetsMargin": false }))),
        ("GET", "v1/income") => signed(30, empty_list),
        ("POST", "v1/order/test") => signed(1, TEST_ORDER),
        ("PUT", "v1/order") => futures_placement(0, [1, 1], AMEND_ORDER),
        ("POST", "v1/algoOrder") => futures_placement(0, [1, 1], PLACE_ORDER),
        _ => return either_futures(method, path, params),
    })
}

fn coinm(method: &str, path: &str, params: &Params) -> Option<Route> {
    Some(match (method, path) {
        ("GET", "v1/fundingRate") => public(1, market_data::funding_history),
        ("GET", "v1/fundingInfo") => public(1, empty_list),
        ("GET", "v1/premiumIndex") => public(10, market_data::mark_price),
        ("GET", "v1/ticker/bookTicker") => public(by_symbol(params, 2, 5), market_data::best_prices),
        ("GET", "v1/account") => signed(5, wallet::futures_account),
        ("GET", "v1/balance") => signed(1, wallet::futures_balances),
        ("GET", "v1/positionRisk") => signed(1, wallet::positions),
        ("GET", "v2/leverageBracket") => signed(by_symbol(params, 1, 2), wallet::leverage_brackets),
        ("GET", "v1/income") => signed(20, empty_list),
        ("PUT", "v1/order") => futures_placement(1, [1, 1], AMEND_ORDER),
        ("POST", "v1/algoOrder") => futures_placement(1, [1, 1], PLACE_ORDER),
        _ => return either_futures(method, path, params),
    })
}

fn futures_placement(weight: u64, counts: [u64; 2], handler: Handler) -> Route {
    Route { effect: Effect::Places(counts), usage_header: UsageHeader::MinusOne, ..signed(weight, handler) }
}

fn either_futures(method: &str, path: &str, params: &Params) -> Option<Route> {
    let rows = params.parsed::<u64>("limit").unwrap_or(500);
    Some(match (method, path.strip_prefix("v1/")?) {
        ("GET", "ping") => public(1, |_| Ok(json!({}))),
        ("GET", "time") => public(1, |call| Ok(json!({ "serverTime": call.now_ms }))),
        ("GET", "exchangeInfo") => public(1, listings::exchange_info),
        ("GET", "depth") => public(by_size(rows, [(50, 2), (100, 5), (500, 10)], 20), market_data::depth),
        ("GET", "klines" | "continuousKlines" | "markPriceKlines" | "indexPriceKlines") => {
            public(by_size(rows, [(99, 1), (499, 2), (1000, 5)], 10), market_data::candles)
        }
        ("GET", "trades") => public(5, market_data::trades),
        ("GET", "historicalTrades") => public(200, market_data::trades),
        ("GET", "aggTrades") => public(20, market_data::aggregate_trades),
        ("GET", "ticker/24hr") => public(by_symbol(params, 1, 40), market_data::day_ticker),
        ("GET", "ticker/price") => public(by_symbol(params, 1, 2), market_data::last_price),
        ("GET", "leverageBracket") => signed(1, wallet::leverage_brackets),
        ("GET", "positionSide/dual") => signed(30, |_| Ok(json!({ "dualSidePosition": false }))),
        ("POST" | "PUT" | "DELETE", "listenKey") => public(1, |call| {
            let api_key = call.context.unsigned_key.as_deref().ok_or(CallError::NoKey)?;
            Ok(json!({ "listenKey": sockets::listen_key(call.context.segment, api_key) }))
        }),
        ("POST", "leverage") => signed(1, wallet::set_leverage),
        ("POST", "marginType") => signed(1, wallet::set_margin_type),
        ("POST", "order") => futures_placement(0, [1, 1], PLACE_ORDER),
        ("POST", "batchOrders") => {
            futures_placement(5, [5, 1], |call| orders::order_batch(call, orders::place))
        }
        ("PUT", "batchOrders") => {
            futures_placement(5, [5, 1], |call| orders::order_batch(call, orders::amend))
        }
        ("DELETE", "order" | "algoOrder") => cancel(CANCEL_ORDER),
        ("DELETE", "batchOrders") => cancel(orders::cancel_batch),
        ("DELETE", "allOpenOrders" | "algoOpenOrders") => cancel(orders::cancel_all),
        ("GET", "order" | "algoOrder") => signed(1, orders::look_up),
        ("GET", "openOrders" | "openAlgoOrders") => signed(by_symbol(params, 1, 40), orders::open),
        ("GET", "allOrders" | "allAlgoOrders") => signed(5, orders::history),
        ("GET", "userTrades") => signed(5, orders::fills),
        _ => return None,
    })
}

/// Finds a statistics route, which always replies with an empty list. Both futures hosts serve most of these routes,
/// and the simulator uses USD-M's weights.
fn futures_data(method: &str, path: &str) -> Option<Route> {
    let weight = match path.strip_prefix("data/").filter(|_| method == "GET")? {
        "basis" | "delivery-price" | "openInterestHist" | "takerlongshortRatio" => 0,
        "globalLongShortAccountRatio" | "topLongShortAccountRatio" | "topLongShortPositionRatio" => 0,
        "takerBuySellVol" => 1,
        _ => return None,
    };
    Some(Route { budget: Budget::FuturesData, ..public(weight, empty_list) })
}
