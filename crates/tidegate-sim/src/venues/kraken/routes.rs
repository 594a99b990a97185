//! Gives each Kraken route its handler, and each private route its cost.

use super::{Tier, market_data, orders, views};
use crate::venues::prelude::*;

/// Returns a private route's cost on its key's counter, and its handler. Where sources disagree, the cost is the
/// highest.
pub(super) fn private(name: &str) -> Option<(f64, Handler<Tier>)> {
    Some(match name {
        "AddOrder" => (0.0, orders::add),
        "AddOrderBatch" => (0.0, orders::add_batch),
        "AmendOrder" => (0.0, orders::amend),
        "EditOrder" => (0.0, orders::edit),
        "CancelOrder" => (0.0, orders::cancel),
        "CancelOrderBatch" => (0.0, orders::cancel_batch),
        "CancelAll" => (1.0, orders::cancel_all),
        "Balance" => (1.0, views::balance),
        "BalanceEx" => (1.0, views::extended_balance),
        "OpenPositions" => (1.0, views::positions),
        "TradeBalance" | "TradeVolume" | "GetWebSocketsToken" => (1.0, |_| Ok(json!({}))),
        "OpenOrders" => (2.0, views::open),
        "ClosedOrders" => (4.0, |call| views::page(call, Listing::Ended)),
        "QueryOrders" => (4.0, views::query),
        "TradesHistory" => (4.0, |call| views::page(call, Listing::Fills)),
        "Ledgers" | "QueryLedgers" | "QueryTrades" => (4.0, |_| Ok(json!({}))),
        _ => return None,
    })
}

pub(super) fn public(name: &str) -> Option<Handler<Tier>> {
    Some(match name {
        "Time" => market_data::time,
        "SystemStatus" => |call| Ok(json!({ "status": "online", "timestamp": iso(call.now_ms) })),
        "Assets" => market_data::asset_info,
        "AssetPairs" => market_data::pairs,
        "Ticker" => market_data::tickers,
        "Depth" => market_data::book,
        "OHLC" => market_data::candles,
        "Trades" => market_data::trades,
        _ => return None,
    })
}
