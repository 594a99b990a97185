//! Serves an OKX account's balances, positions and settings.

use super::market_data::{id, instrument, is_selected, with_instrument};
use crate::venues::prelude::*;

pub(super) fn currencies(_: &mut Call<'_>) -> CallResult {
    let row = |asset| {
        json!({ "ccy": asset, "name": asset, "chain": format!("{asset}-{asset}"), "canDep": false,
                "canWd": false, "wdTickSz": "8" })
    };
    Ok(assets().map(row).collect())
}

pub(super) fn config(_: &mut Call<'_>) -> CallResult {
    Ok(json!([{ "uid": "1", "acctLv": "2", "posMode": "net_mode", "level": "Lv1" }]))
}

pub(super) fn balance(call: &mut Call<'_>) -> CallResult {
    let details = call.trader.pooled_balances().into_iter().map(|(asset, balance)| {
        let (total, free) = (decimal(balance.total), decimal(balance.free()));
        json!({ "ccy": asset, "eq": total, "cashBal": total, "availEq": free, "availBal": free,
                "frozenBal": decimal(balance.locked) })
    });
    Ok(json!([{ "uTime": call.now_ms.to_string(), "details": details.collect::<Value>() }]))
}

pub(super) fn positions(call: &mut Call<'_>) -> CallResult {
    let held = call
        .trader
        .account(Segment::Linear)
        .open_positions()
        .filter(|(held, _)| is_selected(call.params, *held));
    let rows = held.map(|(instrument, position)| {
        let mark = call.last_price(instrument.coin);
        let row = json!({
            "pos": decimal(position.quantity), "posSide": "net", "mgnMode": "cross", "ccy": "USDT",
            "avgPx": decimal(position.entry_price), "markPx": decimal(mark), "imr": decimal(position.margin),
            "mmr": "0", "lever": position.leverage.to_string(), "uTime": call.now_ms.to_string(),
            "notionalUsd": decimal(instrument.value(position.quantity.abs(), mark)),
            "upl": decimal(call.unrealised(instrument, position)),
        });
        with_instrument(instrument, row)
    });
    Ok(rows.collect())
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let instrument = instrument(call.params)?;
    let leverage = call.params.parsed("lever").ok_or(CallError::Parameter("lever"))?;
    call.trader.set_leverage(instrument, leverage);
    Ok(json!([{ "instId": id(instrument), "lever": leverage.to_string(), "mgnMode": "cross" }]))
}
