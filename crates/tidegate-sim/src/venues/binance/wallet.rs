//! Serves a Binance account's balances, positions and settings.

use super::call::{Call, symbol};
use super::errors::bad_request;
use crate::venues::prelude::*;

const MAX_LEVERAGE: u32 = 125;
const MAINTENANCE_MARGIN: f64 = 0.004;
const MAX_NOTIONAL: u64 = 1_000_000_000;

pub(super) fn spot_account(call: &mut Call<'_>) -> CallResult {
    let balances = call.account().balances.iter().map(|(asset, balance)| {
        json!({ "asset": asset, "free": decimal(balance.free()), "locked": decimal(balance.locked) })
    });
    Ok(json!({
        "accountType": "SPOT", "permissions": ["SPOT"], "canTrade": true, "updateTime": call.now_ms,
        "makerCommission": 0, "takerCommission": 0, "balances": balances.collect::<Value>(),
    }))
}

pub(super) fn coins(call: &mut Call<'_>) -> CallResult {
    let rows = call.account().balances.iter().map(|(asset, balance)| {
        json!({
            "coin": asset, "name": asset, "free": decimal(balance.free()), "locked": decimal(balance.locked),
            "trading": true, "isLegalMoney": false, "depositAllEnable": false, "withdrawAllEnable": false,
            "networkList": [],
        })
    });
    Ok(rows.collect())
}

pub(super) fn trading_fees(call: &mut Call<'_>) -> CallResult {
    call.list_instruments(
        |each| json!({ "symbol": symbol(each), "makerCommission": "0", "takerCommission": "0" }),
    )
}

fn position_view(call: &Call<'_>, (instrument, position): (Instrument, Position)) -> Value {
    let mark_price = call.last_price(instrument.coin);
    let notional = instrument.value(position.quantity, mark_price);
    let notional_name = if call.context.segment == Segment::Inverse { "notionalValue" } else { "notional" };
    let profit = decimal(call.unrealised(instrument, position));
    let isolated_margin = decimal(if position.isolated { position.margin } else { 0.0 });
    let cushion = 1.0 / f64::from(position.leverage) - MAINTENANCE_MARGIN;
    json!({
        "symbol": symbol(instrument), "positionSide": "BOTH", "positionAmt": decimal(position.quantity),
        "entryPrice": decimal(position.entry_price), "markPrice": decimal(mark_price),
        "liquidationPrice": decimal(position.entry_price * (1.0 - cushion.copysign(position.quantity))),
        notional_name: decimal(notional), "unRealizedProfit": profit, "unrealizedProfit": profit,
        "leverage": position.leverage.to_string(), "marginAsset": instrument.settlement_asset(),
        "marginType": if position.isolated { "isolated" } else { "cross" }, "isolated": position.isolated,
        "isolatedMargin": isolated_margin, "isolatedWallet": isolated_margin,
        "initialMargin": decimal(position.margin), "maintMargin": decimal(notional.abs() * MAINTENANCE_MARGIN),
        "updateTime": call.now_ms,
    })
}

pub(super) fn futures_balances(call: &mut Call<'_>) -> CallResult {
    let balances = call.account().balances.iter().map(|(&asset, balance)| {
        let held = call.account().open_positions().filter(|(held, _)| held.settlement_asset() == asset);
        let profit =
            held.fold(0.0, |sum, (instrument, position)| sum + call.unrealised(instrument, position));
        let (total, free) = (decimal(balance.total), decimal(balance.free()));
        json!({
            "asset": asset, "balance": total, "walletBalance": total, "crossWalletBalance": total,
            "availableBalance": free, "maxWithdrawAmount": free, "initialMargin": decimal(balance.locked),
            "unrealizedProfit": decimal(profit), "crossUnPnl": decimal(profit),
            "marginBalance": decimal(balance.total + profit), "updateTime": call.now_ms,
        })
    });
    Ok(balances.collect())
}

pub(super) fn futures_account(call: &mut Call<'_>) -> CallResult {
    let positions: Value = call.account().open_positions().map(|held| position_view(call, held)).collect();
    Ok(json!({ "canTrade": true, "assets": futures_balances(call)?, "positions": positions }))
}

pub(super) fn positions(call: &mut Call<'_>) -> CallResult {
    let wanted = call.instruments()?;
    let held = call.account().open_positions().filter(|(instrument, _)| wanted.contains(instrument));
    Ok(held.map(|held| position_view(call, held)).collect())
}

pub(super) fn leverage_brackets(call: &mut Call<'_>) -> CallResult {
    let bounds = match call.context.segment {
        Segment::Inverse => json!({ "qtyFloor": 0, "qtyCap": MAX_NOTIONAL }),
        _ => json!({ "notionalFloor": 0, "notionalCap": MAX_NOTIONAL }),
    };
    let terms = json!({ "bracket": 1, "initialLeverage": MAX_LEVERAGE, "maintMarginRatio": MAINTENANCE_MARGIN, "cum": 0 });
    let bracket = merged(terms, bounds);
    call.list_instruments(|each| json!({ "symbol": symbol(each), "brackets": [bracket] }))
}

fn settings(instrument: Instrument, position: Position) -> Value {
    json!({
        "symbol": symbol(instrument), "leverage": position.leverage, "maxNotionalValue": MAX_NOTIONAL.to_string(),
        "marginType": if position.isolated { "ISOLATED" } else { "CROSSED" },
    })
}

pub(super) fn symbol_settings(call: &mut Call<'_>) -> CallResult {
    call.list_instruments(|instrument| settings(instrument, call.account().position(instrument)))
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let instrument = call.instrument()?;
    let leverage = call.params.parsed("leverage").filter(|leverage| (1..=MAX_LEVERAGE).contains(leverage));
    let position = call.account_mut().position_mut(instrument);
    position.leverage = leverage.ok_or_else(|| bad_request(-4028, "Leverage is not valid"))?;
    Ok(settings(instrument, *position))
}

pub(super) fn set_margin_type(call: &mut Call<'_>) -> CallResult {
    let isolated = match call.params.required("marginType")? {
        "ISOLATED" => true,
        "CROSSED" => false,
        _ => return Err(CallError::Parameter("marginType")),
    };
    let instrument = call.instrument()?;
    let position = call.account_mut().position_mut(instrument);
    if std::mem::replace(&mut position.isolated, isolated) == isolated {
        return Err(bad_request(-4046, "No need to change margin type."));
    }
    Ok(json!({ "code": 200, "msg": "success" }))
}
