//! Gives each Kraken Futures route its cost and handler.

use super::{market_data, orders, views};
use crate::venues::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cost {
    Public,
    Derivatives(usize),
    History(u64),
}

pub(super) fn is_account_log(path: &str) -> bool {
    path.ends_with("/account-log") || path.ends_with("/accountlogcsv")
}

pub(super) fn find(method: &str, path: &str, params: &Params) -> Option<(Cost, Handler)> {
    match (method, path.split('/').skip(1).collect::<Vec<_>>().as_slice()) {
        ("GET", ["derivatives", "api", "v3", "tickers", _]) => Some((Cost::Public, market_data::ticker)),
        ("GET" | "POST", ["derivatives", "api", "v3", "orders", "status"]) => {
            Some((Cost::Derivatives(1), views::statuses))
        }
        (_, ["derivatives", "api", "v3", name]) => derivatives(method, name, params),
        ("GET", ["api", "charts", "v1", _, _, _]) => Some((Cost::Public, market_data::candles)),
        ("GET", ["api", "history", "v2" | "v3", "market", _, "executions"]) => {
            Some((Cost::Public, market_data::executions))
        }
        ("GET", ["api", "history", "v2" | "v3", name]) => history(name, params),
        _ => None,
    }
}

fn derivatives(method: &str, name: &str, params: &Params) -> Option<(Cost, Handler)> {
    use Cost::{Derivatives, Public};
    Some(match (method, name) {
        ("GET", "instruments") => (Public, market_data::instruments),
        ("GET", "tickers") => (Public, market_data::tickers),
        ("GET", "orderbook") => (Public, market_data::book),
        ("GET", "history") => (Public, market_data::trades),
        ("GET", "accounts") => (Derivatives(2), views::accounts),
        ("GET", "openpositions") => (Derivatives(2), views::positions),
        ("GET", "openorders") => (Derivatives(2), views::open),
        ("GET", "fills") => {
            (Derivatives(if params.get("lastFillTime").is_some() { 25 } else { 2 }), views::fills)
        }
        ("GET", "leveragepreferences") => (Derivatives(2), |_| Ok(json!({ "leveragePreferences": [] }))),
        ("PUT", "leveragepreferences") => (Derivatives(10), views::set_leverage),
        ("GET", "unwindqueue") => (Derivatives(200), |_| Ok(json!({ "queue": [] }))),
        ("POST", "sendorder") => (Derivatives(10), |call| orders::single(call, "send")),
        ("POST", "editorder") => (Derivatives(10), |call| orders::single(call, "edit")),
        ("POST", "cancelorder") => (Derivatives(10), |call| orders::single(call, "cancel")),
        ("POST", "batchorder") => {
            (Derivatives(9 + orders::instructions(params).map_or(0, |list| list.len())), orders::batch)
        }
        ("POST", "cancelallorders") => (Derivatives(25), orders::cancel_all),
        _ => return None,
    })
}

fn history(name: &str, params: &Params) -> Option<(Cost, Handler)> {
    let rows = params.parsed("count").unwrap_or(500);
    let cost = match name {
        "orders" => return Some((Cost::History(1), views::order_events)),
        "triggers" => return Some((Cost::History(1), views::trigger_events)),
        "executions" | "positions" => {
            return Some((Cost::History(1), |_| Ok(json!({ "elements": [], "len": 0 }))));
        }
        "accountlogcsv" => 6,
        "account-log" => by_size(rows, [(25, 1), (50, 2), (1_000, 3), (5_000, 6)], 10),
        _ => return None,
    };
    Some((Cost::History(cost), |_| Ok(json!({ "logs": [] }))))
}
