//! Gives each Bitget route its limit and handler.

use super::orders::{self, amend, batch, cancel, place, single};
use super::{market_data, stops, wallet};
use crate::venues::prelude::*;

/// Bitget's three sets of routes, which do the same things under different names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Api {
    Spot,
    Futures,
    Unified,
}

impl Api {
    pub(super) fn of(path: &str) -> Self {
        if path.starts_with("/api/v3/") {
            Self::Unified
        } else if path.starts_with("/api/v2/mix/") {
            Self::Futures
        } else {
            Self::Spot
        }
    }
}

/// Marks a route whose limit depends on the account's tier.
#[derive(Clone, Copy, Debug)]
pub(super) struct AccountTier;

/// The routes under `/api`, with the calls that each allows in a second.
pub(super) static ROUTES: &[Route<AccountTier>] = &[
    get("/v2/public/time", 20, |call| Ok(json!({ "serverTime": call.now_ms.to_string() }))),
    get("/v2/margin/currencies", 10, empty_list),
    get("/v2/spot/public/coins", 3, market_data::coins),
    get("/v2/spot/public/symbols", 20, market_data::instruments),
    get("/v2/spot/market/tickers", 20, market_data::tickers),
    get("/v2/spot/market/orderbook", 20, market_data::book),
    get("/v2/spot/market/merge-depth", 20, market_data::book),
    get("/v2/spot/market/candles", 20, market_data::candles),
    get("/v2/spot/market/history-candles", 20, market_data::candles),
    get("/v2/spot/market/fills", 10, market_data::trades),
    get("/v2/spot/market/fills-history", 10, market_data::trades),
    get("/v2/spot/account/assets", 10, wallet::balance),
    get("/v2/spot/account/bills", 10, empty_list),
    post("/v2/spot/trade/place-order", 10, |call| single(call, place)).per(AccountTier),
    post("/v2/spot/trade/cancel-order", 10, |call| single(call, cancel)).per(AccountTier),
    post("/v2/spot/trade/cancel-replace-order", 5, orders::cancel_and_replace).per(AccountTier),
    post("/v2/spot/trade/batch-orders", 5, |call| batch(call, place)),
    post("/v2/spot/trade/batch-cancel-order", 10, |call| batch(call, cancel)),
    post("/v2/spot/trade/cancel-symbol-order", 5, orders::cancel_all),
    post("/v2/spot/trade/place-plan-order", 20, |call| stops::place(call, stops::plan)),
    post("/v2/spot/trade/cancel-plan-order", 20, stops::cancel_on_spot),
    post("/v2/spot/trade/modify-plan-order", 20, |call| single(call, stops::amend)),
    get("/v2/spot/trade/current-plan-order", 20, |call| stops::list(call, Listing::Open)),
    get("/v2/spot/trade/history-plan-order", 20, |call| stops::list(call, Listing::Ended)),
    get("/v2/spot/trade/orderInfo", 20, orders::look_up),
    get("/v2/spot/trade/unfilled-orders", 20, |call| orders::list(call, Listing::Open)),
    get("/v2/spot/trade/history-orders", 20, |call| orders::list(call, Listing::Ended)),
    get("/v2/spot/trade/fills", 10, |call| orders::list(call, Listing::Fills)),
    get("/v2/mix/market/contracts", 20, market_data::instruments),
    get("/v2/mix/market/ticker", 20, market_data::tickers),
    get("/v2/mix/market/tickers", 20, market_data::tickers),
    get("/v2/mix/market/merge-depth", 20, market_data::book),
    get("/v2/mix/market/candles", 20, market_data::candles),
    get("/v2/mix/market/history-candles", 20, market_data::candles),
    get("/v2/mix/market/fills", 20, market_data::trades),
    get("/v2/mix/market/fills-history", 10, market_data::trades),
    get("/v2/mix/market/history-fund-rate", 20, empty_list),
    get("/v2/mix/account/accounts", 10, wallet::balance),
    post("/v2/mix/account/set-leverage", 5, wallet::set_leverage),
    get("/v2/mix/position/all-position", 5, wallet::positions),
    get("/v2/mix/position/single-position", 10, wallet::positions),
    post("/v2/mix/order/place-order", 10, |call| single(call, place)).per(AccountTier),
    post("/v2/mix/order/cancel-order", 10, |call| single(call, cancel)).per(AccountTier),
    post("/v2/mix/order/modify-order", 10, |call| single(call, orders::replace)).per(AccountTier),
    post("/v2/mix/order/batch-place-order", 5, |call| batch(call, place)),
    post("/v2/mix/order/batch-cancel-orders", 10, orders::cancel_listed_or_all),
    post("/v2/mix/order/cancel-all-orders", 10, orders::cancel_all),
    post("/v2/mix/order/place-plan-order", 10, |call| stops::place(call, stops::plan)),
    post("/v2/mix/order/place-tpsl-order", 10, |call| stops::place(call, stops::tpsl)),
    post("/v2/mix/order/modify-plan-order", 10, |call| single(call, stops::amend)),
    post("/v2/mix/order/modify-tpsl-order", 10, |call| single(call, stops::amend)),
    post("/v2/mix/order/cancel-plan-order", 10, |call| batch(call, stops::cancel)),
    post("/v2/mix/order/close-positions", 1, stops::close_positions),
    get("/v2/mix/order/orders-plan-pending", 10, |call| stops::list(call, Listing::Open)),
    get("/v2/mix/order/orders-plan-history", 10, |call| stops::list(call, Listing::Ended)),
    get("/v2/mix/order/detail", 10, orders::look_up),
    get("/v2/mix/order/orders-pending", 10, |call| orders::list(call, Listing::Open)),
    get("/v2/mix/order/orders-history", 10, |call| orders::list(call, Listing::Ended)),
    get("/v2/mix/order/fills", 10, |call| orders::list(call, Listing::Fills)),
    get("/v3/market/time", 20, |call| Ok(json!({ "serverTime": call.now_ms.to_string() }))),
    get("/v3/market/instruments", 20, market_data::instruments),
    get("/v3/market/tickers", 20, market_data::tickers),
    get("/v3/market/orderbook", 20, market_data::book),
    get("/v3/market/candles", 20, market_data::candles),
    // This route's limit is documented as 20, but has been measured as 5.
    get("/v3/market/history-candles", 5, market_data::candles),
    get("/v3/market/fills", 20, market_data::trades),
    get("/v3/account/settings", 20, wallet::settings),
    get("/v3/account/assets", 20, wallet::balance),
    post("/v3/account/set-leverage", 10, wallet::set_leverage),
    get("/v3/position/current-position", 20, wallet::positions),
    post("/v3/trade/place-order", 10, |call| single(call, place)).per(AccountTier),
    post("/v3/trade/cancel-order", 10, |call| single(call, cancel)).per(AccountTier),
    post("/v3/trade/modify-order", 10, |call| single(call, amend)).per(AccountTier),
    post("/v3/trade/place-batch", 5, |call| batch(call, place)),
    post("/v3/trade/cancel-batch", 5, |call| batch(call, cancel)),
    post("/v3/trade/batch-modify-order", 10, |call| batch(call, amend)),
    post("/v3/trade/cancel-symbol-order", 5, orders::cancel_all),
    post("/v3/trade/place-strategy-order", 10, |call| stops::place(call, stops::strategy)),
    post("/v3/trade/modify-strategy-order", 10, |call| single(call, stops::amend)),
    post("/v3/trade/cancel-strategy-order", 10, |call| single(call, stops::cancel)),
    post("/v3/trade/close-positions", 5, stops::close_positions),
    get("/v3/trade/unfilled-strategy-orders", 20, |call| stops::list(call, Listing::Open)),
    get("/v3/trade/history-strategy-orders", 20, |call| stops::list(call, Listing::Ended)),
    get("/v3/trade/order-info", 20, orders::look_up),
    get("/v3/trade/unfilled-orders", 20, |call| orders::list(call, Listing::Open)),
    get("/v3/trade/history-orders", 20, |call| orders::list(call, Listing::Ended)),
    get("/v3/trade/fills", 20, |call| orders::list(call, Listing::Fills)),
];
