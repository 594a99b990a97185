//! Serves Binance Options. Each coin has one option: a call whose strike is so near zero that it is priced as the coin.
//! The USD-M handlers therefore do the work, and their replies are given the names that Options uses.

use super::call::Call;
use super::errors::bad_request;
use super::routes::{CANCEL_ORDER, Route, by_symbol, cancel, placement, public, signed};
use super::{listings, market_data, orders, wallet};
use crate::venues::prelude::*;

/// What follows the coin in an option's symbol.
pub(super) const SUFFIX: &str = "-991225-0.001-C";
const EXPIRY_MS: u64 = 4_101_868_800_000;

/// Finds the route of a path under `/eapi`.
pub(super) fn find(method: &str, path: &str, params: &Params) -> Option<Route> {
    let rows = params.parsed("limit").unwrap_or(100);
    Some(match (method, path.strip_prefix("v1/")?) {
        ("GET", "ping") => public(1, |_| Ok(json!({}))),
        ("GET", "time") => public(1, |call| Ok(json!({ "serverTime": call.now_ms }))),
        ("GET", "exchangeInfo") => public(1, exchange_info),
        ("GET", "depth") => public(by_size(rows, [(50, 1), (100, 5), (500, 10)], 20), market_data::depth),
        ("GET", "klines") => public(1, market_data::candles),
        ("GET", "trades") => public(5, market_data::trades),
        ("GET", "ticker") => public(by_symbol(params, 1, 40), market_data::day_ticker),
        ("GET", "marginAccount") => signed(3, |call| Ok(json!({ "asset": wallet::futures_balances(call)? }))),
        ("GET", "position") => signed(5, positions),
        ("POST", "order") => placement(0, 1, |call| place(call, call.params)),
        ("POST", "batchOrders") => {
            placement(5, params.json_list("orders").map_or(1, |items| items.len() as u64), |call| {
                let items = call.params.json_list("orders").ok_or(CallError::Parameter("orders"))?;
                orders::batch(&items, 10, |item| place(call, item))
            })
        }
        ("DELETE", "order") => cancel(CANCEL_ORDER),
        ("DELETE", "allOpenOrders") => cancel(orders::cancel_all),
        ("GET", "order") => signed(1, orders::look_up),
        ("GET", "openOrders") => signed(by_symbol(params, 1, 40), orders::open),
        ("GET", "historyOrders") => signed(3, orders::history),
        ("GET", "userTrades") => signed(5, orders::fills),
        _ => return None,
    })
}

/// Turns the reply of a USD-M handler into that of Options.
pub(super) fn translate(result: CallResult) -> CallResult {
    match result {
        Ok(Value::Array(items)) => items.into_iter().map(|item| translate(Ok(item))).collect(),
        Ok(mut item) if item["symbol"].is_string() => {
            item["symbol"] = text(&item["symbol"]).replace("USDT", SUFFIX).into();
            let time = item.get("origQty").map(|_| ("time", "createTime"));
            let trade = item.get("qty").map(|_| ("id", "tradeId"));
            for (old, new) in
                [("origQty", "quantity"), ("qty", "quantity")].into_iter().chain(time).chain(trade)
            {
                if let Some(value) = item.as_object_mut().and_then(|fields| fields.remove(old)) {
                    item[new] = value;
                }
            }
            Ok(item)
        }
        Err(CallError::UnknownOrder) => Err(orders::no_such_order()),
        other => other,
    }
}

fn place(call: &mut Call<'_>, item: &Params) -> CallResult {
    if item.required("type")? != "LIMIT" {
        return Err(bad_request(-1116, "Invalid orderType."));
    }
    orders::place(call, item).map_err(|error| match error {
        CallError::DuplicateId => bad_request(-6044, "Duplicate client order id."),
        CallError::InsufficientFunds => bad_request(-2018, "Balance is insufficient."),
        other => other,
    })
}

fn exchange_info(call: &mut Call<'_>) -> CallResult {
    let symbols = call.list_instruments(|Instrument { coin, .. }| {
        json!({
            "symbol": format!("{}{SUFFIX}", coin.name), "underlying": format!("{}USDT", coin.name), "side": "CALL",
            "strikePrice": "0.001", "expiryDate": EXPIRY_MS, "unit": 1, "quoteAsset": "USDT", "status": "TRADING",
            "priceScale": coin.price_decimals, "quantityScale": coin.quantity_decimals,
        })
    })?;
    Ok(
        json!({ "serverTime": call.now_ms, "rateLimits": listings::rate_limits(call), "optionSymbols": symbols }),
    )
}

fn positions(call: &mut Call<'_>) -> CallResult {
    let wanted = call.instruments()?;
    let held = call.account().open_positions().filter(|(instrument, _)| wanted.contains(instrument));
    let rows = held.map(|(Instrument { coin, .. }, position)| {
        json!({
            "symbol": format!("{}USDT", coin.name), "side": if position.quantity < 0.0 { "SHORT" } else { "LONG" },
            "quantity": decimal(position.quantity), "entryPrice": decimal(position.entry_price),
            "markPrice": decimal(call.last_price(coin)), "time": call.now_ms,
        })
    });
    Ok(rows.collect())
}
