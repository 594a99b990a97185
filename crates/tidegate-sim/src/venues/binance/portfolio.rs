//! Gives each Portfolio Margin route its weight and handler. Its three markets keep separate funds here.

use super::call::Call;
use super::routes::{
    AMEND_ORDER, CANCEL_ORDER, PLACE_ORDER, Route, by_symbol, cancel, placement, public, signed,
};
use super::{listings, orders, wallet};
use crate::venues::prelude::*;

/// Finds the segment and route of a path under `/papi`.
pub(super) fn find(method: &str, path: &str, params: &Params) -> (Segment, Option<Route>) {
    let path = path.strip_prefix("v1/").unwrap_or_default();
    match path.split_once('/') {
        Some(("um", rest)) => (Segment::Linear, usdm(method, rest, params)),
        Some(("cm", rest)) => (Segment::Inverse, coinm(method, rest, params)),
        Some(("margin", rest)) => (Segment::Spot, margin(method, rest, params)),
        _ => (Segment::Spot, whole_account(method, path)),
    }
}

fn whole_account(method: &str, path: &str) -> Option<Route> {
    Some(match (method, path) {
        ("GET", "ping") => public(1, |_| Ok(json!({}))),
        ("GET", "balance") => signed(20, balances),
        ("GET", "rateLimit/order") => signed(1, listings::order_limits),
        _ => return None,
    })
}

fn usdm(method: &str, path: &str, params: &Params) -> Option<Route> {
    Some(match (method, path) {
        ("POST", "algo/order") => placement(1, 1, PLACE_ORDER),
        ("DELETE", "algo/order") => cancel(CANCEL_ORDER),
        ("DELETE", "algo/allOpenOrders") => cancel(orders::cancel_all),
        ("GET", "algo/algoOrder") => signed(1, orders::look_up),
        ("GET", "algo/openAlgoOrders") => signed(1, orders::open),
        ("GET", "allOrders" | "algo/allAlgoOrders") => signed(5, orders::history),
        ("GET", "userTrades") => signed(5, orders::fills),
        ("GET", "positionRisk") => signed(5, wallet::positions),
        _ => return either_futures(method, path, params),
    })
}

fn coinm(method: &str, path: &str, params: &Params) -> Option<Route> {
    Some(match (method, path) {
        ("GET", "allOrders") => signed(by_symbol(params, 20, 40), orders::history),
        ("GET", "userTrades") => signed(by_symbol(params, 20, 40), orders::fills),
        ("GET", "positionRisk") => signed(1, wallet::positions),
        _ => return either_futures(method, path, params),
    })
}

fn either_futures(method: &str, path: &str, params: &Params) -> Option<Route> {
    Some(match (method, path) {
        ("POST", "order") => placement(1, 1, PLACE_ORDER),
        ("PUT", "order") => placement(1, 1, AMEND_ORDER),
        ("DELETE", "order") => cancel(CANCEL_ORDER),
        ("DELETE", "allOpenOrders") => cancel(orders::cancel_all),
        ("GET", "order") => signed(1, orders::look_up),
        ("GET", "openOrders") => signed(by_symbol(params, 1, 40), orders::open),
        ("GET", "account") => signed(5, wallet::futures_account),
        ("GET", "leverageBracket") => signed(1, wallet::leverage_brackets),
        ("POST", "leverage") => signed(1, wallet::set_leverage),
        _ => return None,
    })
}

fn margin(method: &str, path: &str, params: &Params) -> Option<Route> {
    let symbols = by_symbol(params, 1, Instrument::all(Segment::Spot).count() as u64);
    Some(match (method, path) {
        ("POST", "order") => placement(1, 1, PLACE_ORDER),
        ("DELETE", "order") => Route { weight: 2, ..cancel(CANCEL_ORDER) },
        ("DELETE", "allOpenOrders") => Route { weight: 5, ..cancel(orders::cancel_all) },
        ("GET", "order") => signed(10, orders::look_up),
        ("GET", "openOrders") => signed(5 * symbols, orders::open),
        ("GET", "allOrders") => signed(100, orders::history),
        ("GET", "myTrades") => signed(5, orders::fills),
        _ => return None,
    })
}

fn balances(call: &mut Call<'_>) -> CallResult {
    let rows = call.account().balances.iter().map(|(&asset, margin)| {
        let [usdm, coinm] = [Segment::Linear, Segment::Inverse]
            .map(|segment| call.trader.account(segment).balances.get(asset).map_or(0.0, |held| held.total));
        json!({
            "asset": asset, "totalWalletBalance": decimal(margin.total + usdm + coinm),
            "crossMarginAsset": decimal(margin.total), "crossMarginFree": decimal(margin.free()),
            "crossMarginLocked": decimal(margin.locked), "crossMarginBorrowed": "0", "crossMarginInterest": "0",
            "umWalletBalance": decimal(usdm), "umUnrealizedPNL": "0",
            "cmWalletBalance": decimal(coinm), "cmUnrealizedPNL": "0", "updateTime": call.now_ms,
        })
    });
    Ok(rows.collect())
}
