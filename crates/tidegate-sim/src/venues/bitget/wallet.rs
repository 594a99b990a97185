//! Serves a Bitget account's balances, positions and settings.

use super::market_data::{category, instrument, selected, symbol};
use super::routes::Api;
use crate::venues::prelude::*;

pub(super) fn settings(_: &mut Call<'_>) -> CallResult {
    Ok(json!({ "accountMode": "unified", "assetMode": "multi_assets", "holdMode": "one_way_mode" }))
}

pub(super) fn balance(call: &mut Call<'_>) -> CallResult {
    let api = Api::of(call.path);
    let balances = match api {
        Api::Spot => call.trader.account(Segment::Spot).balances.clone(),
        Api::Futures => call.trader.account(Segment::Linear).balances.clone(),
        Api::Unified => call.trader.pooled_balances(),
    };
    let rows = balances.into_iter().map(|(asset, balance)| {
        let [total, free, locked] = [balance.total, balance.free(), balance.locked].map(decimal);
        match api {
            Api::Spot => json!({ "coin": asset, "available": free, "frozen": locked, "locked": "0" }),
            Api::Futures => json!({ "marginCoin": asset, "available": free, "locked": locked,
                                    "maxTransferOut": free, "accountEquity": total }),
            Api::Unified => {
                json!({ "coin": asset, "available": free, "locked": locked, "balance": total,
                        "equity": total })
            }
        }
    });
    let rows: Value = rows.collect();
    Ok(if api == Api::Unified { json!({ "assets": rows }) } else { rows })
}

pub(super) fn positions(call: &mut Call<'_>) -> CallResult {
    let (selected, is_unified) = (selected(call)?, Api::of(call.path) == Api::Unified);
    let held = call
        .trader
        .account(Segment::Linear)
        .open_positions()
        .filter(|(instrument, _)| selected.contains(instrument));
    let rows = held.map(|(instrument, position)| {
        let mark = call.last_price(instrument.coin);
        let side = if position.quantity > 0.0 { "long" } else { "short" };
        let profit = decimal(call.unrealised(instrument, position));
        let (entry, margin) = (decimal(position.entry_price), decimal(position.margin));
        let own = if is_unified {
            json!({ "category": category(instrument), "posSide": side, "avgPrice": entry,
                    "unrealisedPnl": profit, "positionBalance": margin, "holdMode": "one_way_mode" })
        } else {
            json!({ "holdSide": side, "openPriceAvg": entry, "unrealizedPL": profit, "marginSize": margin,
                    "posMode": "one_way_mode" })
        };
        let shared = json!({
            "symbol": symbol(instrument), "marginCoin": "USDT", "marginMode": "crossed",
            "total": decimal(position.quantity.abs()), "leverage": position.leverage.to_string(),
            "markPrice": decimal(mark),
        });
        merged(shared, own)
    });
    let rows: Value = rows.collect();
    Ok(if is_unified { json!({ "list": rows }) } else { rows })
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let leverage = call.params.parsed("leverage").ok_or(CallError::Parameter("leverage"))?;
    let instrument = instrument(call, call.params)?;
    call.trader.set_leverage(instrument, leverage);
    Ok(json!({ "symbol": symbol(instrument), "marginCoin": "USDT" }))
}
