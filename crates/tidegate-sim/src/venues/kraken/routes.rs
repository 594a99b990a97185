//! Gives each Kraken route its handler, and each private route its cost.

use super::engine_limits::EngineLimits;
use super::{market_data, orders, views};
use crate::venues::prelude::*;

type PrivateHandler = fn(&mut Call<'_>, EngineLimits) -> CallResult;

/// Returns a private route's cost on its key's counter, and its handler. Where sources disagree, the cost is the
/// highest.
pub(super) fn private(name: &str) -> Option<(f64, PrivateHandler)> {
    Some(match name {
        "AddOrder" => (0.0, orders::add),
        "AddOrderBatch" => (0.0, orders::add_batch),
        "AmendOrder" => (0.0, orders::amend),
        "EditOrder" => (0.0, orders::edit),
        "CancelOrder" => (0.0, orders::cancel),
        "CancelOrderBatch" => (0.0, orders::cancel_batch),
        "CancelAll" => (1.0, orders::cancel_all),
        "Balance" => (1.0, |call, _| views::balance(call)),
        "BalanceEx" => (1.0, |call, _| views::extended_balance(call)),
        "OpenPositions" => (1.0, |call, _| views::positions(call)),
        "TradeBalance" | "TradeVolume" | "GetWebSocketsToken" => (1.0, |_, _| views::nothing()),
        "OpenOrders" => (2.0, |call, _| views::open(call)),
        "ClosedOrders" => (4.0, |call, _| views::closed(call)),
        "QueryOrders" => (4.0, |call, _| views::query(call)),
        "TradesHistory" => (4.0, |call, _| views::trades(call)),
        "Ledgers" | "QueryLedgers" | "QueryTrades" => (4.0, |_, _| views::nothing()),
        _ => return None,
    })
}

pub(super) fn public(name: &str) -> Option<Handler> {
    Some(match name {
        "Time" => market_data::time,
        "SystemStatus" => market_data::status,
        "Assets" => market_data::asset_info,
        "AssetPairs" => market_data::pairs,
        "Ticker" => market_data::tickers,
        "Depth" => market_data::book,
        "OHLC" => market_data::candles,
        "Trades" => market_data::trades,
        _ => return None,
    })
}
