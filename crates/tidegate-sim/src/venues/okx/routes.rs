//! Gives each OKX route its limit and handler.

use super::{market_data, orders, stops, wallet};
use crate::venues::prelude::*;

/// What an endpoint keeps separate counts for. A private endpoint also counts each account separately.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scope {
    Instrument,
    InstrumentType,
    /// Each order of a batch is charged to its instrument's count. A batch of one is charged to the route with
    /// this path instead.
    Batch(&'static str),
}

/// The routes under `/api/v5`.
pub(super) static ROUTES: &[Route<Scope>] = &[
    get("/public/time", 10, |call| Ok(json!([{ "ts": call.now_ms.to_string() }]))),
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
    post("/trade/batch-orders", 300, orders::place).per(Scope::Batch("/trade/order")),
    post("/trade/amend-order", 60, orders::amend).per(Scope::Instrument),
    post("/trade/amend-batch-orders", 300, orders::amend).per(Scope::Batch("/trade/amend-order")),
    post("/trade/cancel-order", 60, orders::cancel).per(Scope::Instrument),
    post("/trade/cancel-batch-orders", 300, orders::cancel).per(Scope::Batch("/trade/cancel-order")),
    get("/trade/order", 60, orders::look_up).per(Scope::Instrument),
    get("/trade/orders-pending", 60, |call| orders::list(call, Listing::Open)),
    get("/trade/orders-history", 40, |call| orders::list(call, Listing::Ended)),
    get("/trade/orders-history-archive", 20, |call| orders::list(call, Listing::Ended)),
    post("/trade/order-algo", 20, stops::place).per(Scope::Instrument),
    post("/trade/amend-algos", 20, stops::amend).per(Scope::Instrument),
    post("/trade/cancel-algos", 20, stops::cancel),
    post("/trade/close-position", 20, stops::close_position).per(Scope::Instrument),
    get("/trade/order-algo", 20, stops::look_up),
    get("/trade/orders-algo-pending", 20, |call| stops::list(call, Listing::Open)),
    get("/trade/orders-algo-history", 20, |call| stops::list(call, Listing::Ended)),
    get("/trade/fills", 60, |call| orders::list(call, Listing::Fills)),
    get("/trade/fills-history", 10, |call| orders::list(call, Listing::Fills)),
];
