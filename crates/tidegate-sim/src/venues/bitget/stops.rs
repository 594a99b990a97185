//! Serves Bitget's stops, which it calls plan and strategy orders, and its route that closes positions.

use super::market_data::{instrument, selected};
use super::orders::{self, ids, receipts, view};
use super::routes::Api;
use crate::venues::prelude::*;

type ReadStop = fn(&Call<'_>, &Params) -> Result<OrderSpec, CallError>;

pub(super) fn place(call: &mut Call<'_>, read: ReadStop) -> CallResult {
    let client_id = call.params.get("clientOid").unwrap_or_default().to_owned();
    let spec = read(call, call.params).map(|spec| OrderSpec { client_id, conditional: true, ..spec });
    Ok(ids(&call.place(spec)?))
}

/// Reads a plan order, which is any order that waits until the price reaches its trigger.
pub(super) fn plan(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let spec = orders::spec(call, item)?;
    let last = call.last_price(spec.instrument.coin);
    Ok(OrderSpec { trigger: Some(Trigger::towards(item.required_amount("triggerPrice")?, last)), ..spec })
}

/// Reads a stop on a classic account's position.
pub(super) fn tpsl(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let instrument = instrument(call, item)?;
    let (kind, quantity) = match item.required("planType")? {
        "pos_loss" => (StopKind::StopLoss, WHOLE_POSITION),
        "pos_profit" => (StopKind::TakeProfit, WHOLE_POSITION),
        "loss_plan" => (StopKind::StopLoss, item.required_amount("size")?),
        "profit_plan" => (StopKind::TakeProfit, item.required_amount("size")?),
        _ => return Err(CallError::Parameter("planType")),
    };
    let limit = item.amount_unless_zero("executePrice")?;
    let closing = call.closing(instrument, if limit.is_some() { "limit" } else { "market" })?;
    Ok(OrderSpec { quantity, limit, ..closing }.with_stop(kind, item.required_amount("triggerPrice")?))
}

/// Reads a stop on a unified account's position.
pub(super) fn strategy(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let instrument = instrument(call, item)?;
    let (kind, trigger, limit) = match (item.amount("stopLoss")?, item.amount("takeProfit")?) {
        (Some(price), None) => (StopKind::StopLoss, price, item.amount("slLimitPrice")?),
        (None, Some(price)) => (StopKind::TakeProfit, price, item.amount("tpLimitPrice")?),
        _ => return Err(CallError::Parameter("stopLoss or takeProfit")),
    };
    let quantity = item.amount("qty")?.unwrap_or(WHOLE_POSITION);
    let closing = call.closing(instrument, if limit.is_some() { "limit" } else { "market" })?;
    Ok(OrderSpec { quantity, limit, ..closing }.with_stop(kind, trigger))
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Params) -> OrderResult {
    let order = call.trader.find(item.get("orderId"), item.get("clientOid"))?.clone();
    order.pending_trigger().ok_or(CallError::UnknownOrder)?;
    call.cancel(&order)
}

pub(super) fn pending(call: &mut Call<'_>) -> CallResult {
    let (api, selected) = (Api::of(call.path), selected(call)?);
    let row = |order: &Order| {
        let trigger = order.spec.trigger_price().map(decimal);
        merged(view(order, api), json!({ "triggerPrice": trigger, "planStatus": "live" }))
    };
    let orders = call.trader.open_orders();
    let orders = orders.filter(|order| !order.is_ordinary() && selected.contains(&order.spec.instrument));
    let rows: Value = orders.take(call.params.rows("limit", 100, 100) as usize).map(row).collect();
    Ok(match api {
        Api::Spot => json!({ "orderList": rows, "nextFlag": false }),
        Api::Futures => json!({ "entrustedList": rows, "endId": null }),
        Api::Unified => rows,
    })
}

pub(super) fn close_positions(call: &mut Call<'_>) -> CallResult {
    let selected = selected(call)?;
    let held = call
        .trader
        .account(Segment::Linear)
        .open_positions()
        .filter(|(instrument, _)| selected.contains(instrument));
    let specs: Vec<_> = held.map(|(instrument, _)| call.closing(instrument, "market")).collect();
    let rows = specs.into_iter().map(|spec| Ok(ids(&call.place(spec)?)));
    let rows = rows.collect::<CallResult>()?;
    Ok(receipts(call, &rows))
}
