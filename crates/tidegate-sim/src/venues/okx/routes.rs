//! Gives each OKX route its limit and handler.

use super::{market_data, orders, stops, wallet};
use crate::venues::prelude::*;

/// What an endpoint keeps separate counts for. A private endpoint also counts each account separately.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scope {
    Caller,
    Instrument,
    InstrumentType,
    /// Each order of a batch is charged to its instrument's count. A batch of one is charged to the `single` route
    /// instead.
    Batch {
        single: &'static str,
    },
}

#[derive(Debug)]
pub(super) struct Route {
    pub(super) method: &'static str,
    /// The path after `/api/v5`.
    pub(super) path: &'static str,
    pub(super) limit: u32,
    pub(super) period_ms: u64,
    pub(super) scope: Scope,
    pub(super) handler: Handler,
}

impl Route {
    pub(super) fn is_private(&self) -> bool {
        ["/account/", "/asset/", "/trade/"].iter().any(|group| self.path.starts_with(group))
    }

    /// Whether the route places or amends orders. Only such routes check `expTime` and the sub-account cap.
    pub(super) fn makes_orders(&self) -> bool {
        let is_exempt = ["cancel", "algo", "close"].iter().any(|word| self.path.contains(word));
        self.method == "POST" && self.path.starts_with("/trade/") && !is_exempt
    }

    const fn every(self, period_ms: u64) -> Self {
        Self { period_ms, ..self }
    }

    const fn per(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }
}

const fn get(path: &'static str, limit: u32, handler: Handler) -> Route {
    Route { method: "GET", path, limit, period_ms: 2_000, scope: Scope::Caller, handler }
}

const fn post(path: &'static str, limit: u32, handler: Handler) -> Route {
    Route { method: "POST", ..get(path, limit, handler) }
}

static ROUTES: &[Route] = &[
    get("/public/time", 10, market_data::time),
    get("/public/instruments", 20, market_data::instruments).per(Scope::InstrumentType),
    get("/public/funding-rate", 10, market_data::funding_rate).per(Scope::Instrument),
    get("/public/funding-rate-history", 10, empty_list).per(Scope::Instrument),
    get("/public/mark-price", 10, market_data::mark_price).per(Scope::Instrument),
    get("/public/open-interest", 20, empty_list).per(Scope::Instrument),
    get("/public/position-tiers", 10, empty_list),
    get("/system/status", 1, empty_list).every(5_000),
    get("/market/ticker", 20, market_data::ticker),
    get("/market/tickers", 20, market_data::tickers),
    get("/market/books", 40, market_data::book),
    get("/market/books-full", 10, market_data::book),
    get("/market/candles", 40, market_data::candles),
    get("/market/history-candles", 20, market_data::candles),
    get("/market/mark-price-candles", 20, market_data::candles),
    get("/market/history-mark-price-candles", 20, market_data::candles),
    get("/market/trades", 100, market_data::trades),
    get("/asset/currencies", 6, wallet::currencies).every(1_000),
    get("/asset/balances", 6, empty_list).every(1_000),
    get("/account/balance", 10, wallet::balance),
    get("/account/positions", 10, wallet::positions),
    get("/account/positions-history", 10, empty_list),
    get("/account/config", 5, wallet::config),
    get("/account/bills", 5, empty_list).every(1_000),
    get("/account/bills-archive", 5, empty_list),
    post("/account/set-leverage", 20, wallet::set_leverage),
    post("/trade/order", 60, orders::place).per(Scope::Instrument),
    post("/trade/batch-orders", 300, orders::place).per(Scope::Batch { single: "/api/v5/trade/order" }),
    post("/trade/amend-order", 60, orders::amend).per(Scope::Instrument),
    post("/trade/amend-batch-orders", 300, orders::amend)
        .per(Scope::Batch { single: "/api/v5/trade/amend-order" }),
    post("/trade/cancel-order", 60, orders::cancel).per(Scope::Instrument),
    post("/trade/cancel-batch-orders", 300, orders::cancel)
        .per(Scope::Batch { single: "/api/v5/trade/cancel-order" }),
    get("/trade/order", 60, orders::look_up).per(Scope::Instrument),
    get("/trade/orders-pending", 60, orders::open),
    get("/trade/orders-history", 40, orders::ended),
    get("/trade/orders-history-archive", 20, orders::ended),
    post("/trade/order-algo", 20, stops::place).per(Scope::Instrument),
    post("/trade/cancel-algos", 20, stops::cancel),
    post("/trade/close-position", 20, stops::close_position).per(Scope::Instrument),
    get("/trade/order-algo", 20, stops::look_up),
    get("/trade/orders-algo-pending", 20, stops::pending),
    get("/trade/orders-algo-history", 20, stops::ended),
    get("/trade/fills", 60, orders::fills),
    get("/trade/fills-history", 10, orders::fills),
];

pub(super) fn find(method: &str, path: &str) -> Option<&'static Route> {
    let path = path.strip_prefix("/api/v5")?;
    ROUTES.iter().find(|route| route.method == method && route.path == path)
}
