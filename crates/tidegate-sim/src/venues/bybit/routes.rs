//! Gives each Bybit route its limit and handler.

use super::{market_data, orders, wallet};
use crate::venues::prelude::*;

/// The calls that a route allows in a second. The IP address's limit applies as well.
#[derive(Clone, Copy, Debug)]
pub(super) enum Budget {
    /// A public route, with no limit of its own.
    Address,
    Account(u32),
    /// A limit for each account and category, which a tier raises. The default for futures is always 10.
    Category {
        option: u32,
        spot: u32,
    },
}

#[derive(Debug)]
pub(super) struct Route {
    pub(super) method: &'static str,
    /// The path after `/v5`.
    pub(super) path: &'static str,
    pub(super) budget: Budget,
    pub(super) handler: Handler,
}

const fn public(path: &'static str, handler: Handler) -> Route {
    Route { method: "GET", path, budget: Budget::Address, handler }
}

const fn get(path: &'static str, limit: u32, handler: Handler) -> Route {
    Route { method: "GET", path, budget: Budget::Account(limit), handler }
}

const fn trade(path: &'static str, option: u32, spot: u32, handler: Handler) -> Route {
    Route { method: "POST", path, budget: Budget::Category { option, spot }, handler }
}

static ROUTES: &[Route] = &[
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
    get("/user/query-api", 10, wallet::key_info),
    get("/asset/coin/query-info", 5, wallet::coins),
    get("/account/info", 50, wallet::account_info),
    get("/account/wallet-balance", 50, wallet::balance),
    get("/account/fee-rate", 5, market_data::empty_page),
    get("/account/transaction-log", 25, market_data::empty_page),
    get("/position/list", 50, wallet::positions),
    get("/position/closed-pnl", 50, market_data::empty_page),
    Route { method: "POST", ..get("/position/set-leverage", 10, wallet::set_leverage) },
    Route { method: "POST", ..get("/position/trading-stop", 10, orders::set_trading_stop) },
    trade("/order/create", 10, 20, |call| orders::single(call, orders::place)),
    trade("/order/amend", 10, 10, |call| orders::single(call, orders::amend)),
    trade("/order/cancel", 10, 20, |call| orders::single(call, orders::cancel)),
    trade("/order/create-batch", 10, 20, |call| orders::batch(call, orders::place)),
    trade("/order/amend-batch", 10, 20, |call| orders::batch(call, orders::amend)),
    trade("/order/cancel-batch", 10, 20, |call| orders::batch(call, orders::cancel)),
    trade("/order/cancel-all", 1, 20, orders::cancel_all),
    get("/order/realtime", 50, orders::realtime),
    get("/order/history", 50, orders::history),
    get("/execution/list", 50, orders::fills),
];

pub(super) fn find(method: &str, path: &str) -> Option<&'static Route> {
    let path = path.strip_prefix("/v5")?;
    ROUTES.iter().find(|route| route.method == method && route.path == path)
}
