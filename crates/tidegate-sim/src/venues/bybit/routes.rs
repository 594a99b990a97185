//! Gives each Bybit route its limit and handler.

use super::{market_data, orders, wallet};
use crate::venues::prelude::*;

/// The limits of an order route on options and on spot. Each category has its own count, which a tier raises.
#[derive(Clone, Copy, Debug)]
pub(super) struct Categories {
    pub(super) option: u32,
    pub(super) spot: u32,
}

/// Describes a route under `/market`, which has no limit but the IP address's.
const fn public(path: &'static str, handler: Handler) -> Route<Categories> {
    get(path, 0, handler)
}

/// Describes an order route. The default limit on futures is always 10.
const fn trade(path: &'static str, option: u32, spot: u32, handler: Handler) -> Route<Categories> {
    post(path, 10, handler).per(Categories { option, spot })
}

/// The routes under `/v5`, with the calls that each allows an account in a second.
pub(super) static ROUTES: &[Route<Categories>] = &[
    public("/market/time", market_data::time),
    public("/market/instruments-info", market_data::instruments),
    public("/market/tickers", market_data::tickers),
    public("/market/orderbook", market_data::book),
    public("/market/kline", market_data::candles),
    public("/market/mark-price-kline", market_data::candles),
    public("/market/index-price-kline", market_data::candles),
    public("/market/recent-trade", market_data::trades),
    public("/market/funding/history", market_data::empty_page),
    public("/market/open-interest", market_data::empty_page),
    public("/market/risk-limit", market_data::empty_page),
    get("/user/query-api", 10, |_| Ok(json!({ "readOnly": 0, "unified": 0, "uta": 1 }))),
    get("/asset/coin/query-info", 5, wallet::coins),
    get("/account/info", 50, |_| Ok(json!({ "unifiedMarginStatus": 5, "marginMode": "REGULAR_MARGIN" }))),
    get("/account/wallet-balance", 50, wallet::balance),
    get("/account/fee-rate", 5, market_data::empty_page),
    get("/account/transaction-log", 25, market_data::empty_page),
    get("/position/list", 50, wallet::positions),
    get("/position/closed-pnl", 50, market_data::empty_page),
    post("/position/set-leverage", 10, wallet::set_leverage),
    post("/position/trading-stop", 10, orders::set_trading_stop),
    trade("/order/create", 10, 20, |call| orders::single(call, orders::place)),
    trade("/order/amend", 10, 10, |call| orders::single(call, orders::amend)),
    trade("/order/cancel", 10, 20, |call| orders::single(call, orders::cancel)),
    trade("/order/create-batch", 10, 20, |call| orders::batch(call, orders::place)),
    trade("/order/amend-batch", 10, 20, |call| orders::batch(call, orders::amend)),
    trade("/order/cancel-batch", 10, 20, |call| orders::batch(call, orders::cancel)),
    trade("/order/cancel-all", 1, 20, orders::cancel_all),
    get("/order/realtime", 50, |call| orders::list(call, Listing::Open)),
    get("/order/history", 50, |call| orders::list(call, Listing::Ended)),
    get("/execution/list", 50, |call| orders::list(call, Listing::Fills)),
];
