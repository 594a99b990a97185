//! Serves a Bybit account's balances, positions and settings.

use super::market_data::{category, instrument, page, selected, symbol};
use crate::venues::prelude::*;

pub(super) fn coins(_: &mut Call<'_>) -> CallResult {
    let rows = assets().map(|asset| json!({ "name": asset, "coin": asset, "chains": [] }));
    Ok(json!({ "rows": rows.collect::<Value>() }))
}

pub(super) fn balance(call: &mut Call<'_>) -> CallResult {
    call.params.required("accountType")?;
    let coins = call.trader.pooled_balances().into_iter().map(|(asset, balance)| {
        json!({ "coin": asset, "walletBalance": decimal(balance.total), "equity": decimal(balance.total),
                "locked": decimal(balance.locked), "totalOrderIM": "0", "totalPositionIM": "0" })
    });
    Ok(json!({ "list": [{ "accountType": "UNIFIED", "coin": coins.collect::<Value>() }] }))
}

pub(super) fn positions(call: &mut Call<'_>) -> CallResult {
    let (selected, segment) = (selected(call)?, category(call.params)?);
    let held = segment.into_iter().flat_map(|segment| call.trader.account(segment).open_positions());
    let rows = held.filter(|(instrument, _)| selected.contains(instrument)).map(|(instrument, position)| {
        let (mark, size) = (call.last_price(instrument.coin), position.quantity.abs());
        json!({
            "symbol": symbol(instrument), "side": if position.quantity > 0.0 { "Buy" } else { "Sell" },
            "size": decimal(size), "avgPrice": decimal(position.entry_price), "markPrice": decimal(mark),
            "positionValue": decimal(instrument.value(size, position.entry_price)), "positionIdx": 0,
            "leverage": position.leverage.to_string(), "positionIM": decimal(position.margin),
            "unrealisedPnl": decimal(call.unrealised(instrument, position)),
            "updatedTime": call.now_ms.to_string(),
        })
    });
    page(call, rows)
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let leverage = call.params.parsed("buyLeverage").ok_or(CallError::Parameter("buyLeverage"))?;
    let instrument = instrument(call, call.params)?;
    call.trader.set_leverage(instrument, leverage);
    Ok(json!({}))
}
