//! Serves a Binance account's balances, positions and settings.

use serde_json::{Value, json};

use super::call::{ApiResult, Call, decimal, list, merged, symbol};
use super::errors::ApiError;
use crate::account::{Account, Position};
use crate::market::{Instrument, Segment};

const MAX_LEVERAGE: u32 = 125;
const MAINTENANCE_MARGIN: f64 = 0.004;
const MAX_NOTIONAL: u64 = 1_000_000_000;

pub(super) fn no_entries(_: &Call, _: &mut Account) -> ApiResult {
    list([])
}

pub(super) fn spot_account(call: &Call, account: &mut Account) -> ApiResult {
    let balances = account.balances.iter().map(|(asset, balance)| {
        json!({ "asset": asset, "free": decimal(balance.free()), "locked": decimal(balance.locked) })
    });
    let summary = json!({
        "accountType": "SPOT", "permissions": ["SPOT"], "canTrade": true, "updateTime": call.now_ms,
        "makerCommission": 0, "takerCommission": 0, "balances": balances.collect::<Value>(),
    });
    Ok(summary.to_string())
}

pub(super) fn coins(_: &Call, account: &mut Account) -> ApiResult {
    list(account.balances.iter().map(|(asset, balance)| {
        json!({
            "coin": asset, "name": asset, "free": decimal(balance.free()), "locked": decimal(balance.locked),
            "trading": true, "isLegalMoney": false, "depositAllEnable": false, "withdrawAllEnable": false,
            "networkList": [],
        })
    }))
}

pub(super) fn trading_fees(call: &Call, _: &mut Account) -> ApiResult {
    let fees =
        |instrument| json!({ "symbol": symbol(instrument), "makerCommission": "0", "takerCommission": "0" });
    list(call.instruments()?.into_iter().map(fees))
}

fn unrealized_profit(call: &Call, instrument: Instrument, position: Position) -> f64 {
    instrument.profit(position.quantity, position.entry_price, call.last_price(instrument.coin))
}

fn margin_balances(call: &Call, account: &Account) -> Value {
    let balances = account.balances.iter().map(|(&asset, balance)| {
        let profit = account
            .open_positions()
            .filter(|(instrument, _)| instrument.settlement_asset() == asset)
            .fold(0.0, |sum, (instrument, position)| sum + unrealized_profit(call, instrument, position));
        let (total, free) = (decimal(balance.total), decimal(balance.free()));
        json!({
            "asset": asset, "balance": total, "walletBalance": total, "crossWalletBalance": total,
            "availableBalance": free, "maxWithdrawAmount": free, "initialMargin": decimal(balance.locked),
            "unrealizedProfit": decimal(profit), "crossUnPnl": decimal(profit),
            "marginBalance": decimal(balance.total + profit), "updateTime": call.now_ms,
        })
    });
    balances.collect()
}

fn position_view(call: &Call, (instrument, position): (Instrument, Position)) -> Value {
    let mark_price = call.last_price(instrument.coin);
    let notional = instrument.value(position.quantity, mark_price);
    let notional_name = if call.segment == Segment::Inverse { "notionalValue" } else { "notional" };
    let profit = decimal(unrealized_profit(call, instrument, position));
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

pub(super) fn futures_balances(call: &Call, account: &mut Account) -> ApiResult {
    Ok(margin_balances(call, account).to_string())
}

pub(super) fn futures_account(call: &Call, account: &mut Account) -> ApiResult {
    let positions: Value = account.open_positions().map(|held| position_view(call, held)).collect();
    Ok(json!({ "canTrade": true, "assets": margin_balances(call, account), "positions": positions })
        .to_string())
}

pub(super) fn positions(call: &Call, account: &mut Account) -> ApiResult {
    let wanted = call.instruments()?;
    let held = account.open_positions().filter(|(instrument, _)| wanted.contains(instrument));
    list(held.map(|held| position_view(call, held)))
}

pub(super) fn leverage_brackets(call: &Call, _: &mut Account) -> ApiResult {
    let bounds = match call.segment {
        Segment::Inverse => json!({ "qtyFloor": 0, "qtyCap": MAX_NOTIONAL }),
        _ => json!({ "notionalFloor": 0, "notionalCap": MAX_NOTIONAL }),
    };
    let terms = json!({ "bracket": 1, "initialLeverage": MAX_LEVERAGE, "maintMarginRatio": MAINTENANCE_MARGIN, "cum": 0 });
    let bracket = merged(terms, bounds);
    list(call.instruments()?.into_iter().map(|each| json!({ "symbol": symbol(each), "brackets": [bracket] })))
}

pub(super) fn position_mode(_: &Call, _: &mut Account) -> ApiResult {
    Ok(json!({ "dualSidePosition": false }).to_string())
}

pub(super) fn margin_assets(_: &Call, _: &mut Account) -> ApiResult {
    Ok(json!({ "multiAssetsMargin": false }).to_string())
}

fn settings(instrument: Instrument, position: Position) -> Value {
    json!({
        "symbol": symbol(instrument), "leverage": position.leverage, "maxNotionalValue": MAX_NOTIONAL.to_string(),
        "marginType": if position.isolated { "ISOLATED" } else { "CROSSED" },
    })
}

pub(super) fn symbol_settings(call: &Call, account: &mut Account) -> ApiResult {
    list(call.instruments()?.into_iter().map(|instrument| settings(instrument, account.position(instrument))))
}

pub(super) fn set_leverage(call: &Call, account: &mut Account) -> ApiResult {
    let instrument = call.instrument()?;
    let leverage = call.params.parsed("leverage").filter(|leverage| (1..=MAX_LEVERAGE).contains(leverage));
    let position = account.position_mut(instrument);
    position.leverage = leverage.ok_or_else(|| ApiError::new(-4028, "Leverage is not valid"))?;
    Ok(settings(instrument, *position).to_string())
}

pub(super) fn set_margin_type(call: &Call, account: &mut Account) -> ApiResult {
    let isolated = match call.text("marginType")? {
        "ISOLATED" => true,
        "CROSSED" => false,
        _ => return Err(ApiError::missing("marginType")),
    };
    let position = account.position_mut(call.instrument()?);
    if std::mem::replace(&mut position.isolated, isolated) == isolated {
        return Err(ApiError::new(-4046, "No need to change margin type."));
    }
    Ok(json!({ "code": 200, "msg": "success" }).to_string())
}
