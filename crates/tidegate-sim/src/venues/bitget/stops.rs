//! Serves Bitget's stops, which it calls plan and strategy orders, and its route that closes positions.

use super::market_data::{category, instrument, selected, symbol};
use super::orders::{self, ids, receipts};
use super::routes::Api;
use crate::venues::prelude::*;

/// The types of stop on a classic account's position. Those that begin with `pos_` close all of it.
const POSITION_PLANS: [(&str, StopKind); 4] = [
    ("pos_loss", StopKind::StopLoss),
    ("pos_profit", StopKind::TakeProfit),
    ("loss_plan", StopKind::StopLoss),
    ("profit_plan", StopKind::TakeProfit),
];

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
    let plan_type = POSITION_PLANS.into_iter().find(|(name, _)| item.get("planType") == Some(name));
    let (name, kind) = plan_type.ok_or(CallError::Parameter("planType"))?;
    let quantity = if name.starts_with("pos_") { WHOLE_POSITION } else { item.required_amount("size")? };
    let limit = item.amount_unless_zero("executePrice")?;
    let closing = call.closing(instrument, if limit.is_some() { "limit" } else { "market" })?;
    Ok(OrderSpec { quantity, limit, plan_type: Some(name), ..closing }
        .with_stop(kind, item.required_amount("triggerPrice")?))
}

/// Reads a unified account's stop, which on futures belongs to the position.
pub(super) fn strategy(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let instrument = instrument(call, item)?;
    let (kind, trigger, limit) = match (item.amount("stopLoss")?, item.amount("takeProfit")?) {
        (Some(price), None) => (StopKind::StopLoss, price, item.amount("slLimitPrice")?),
        (None, Some(price)) => (StopKind::TakeProfit, price, item.amount("tpLimitPrice")?),
        _ => return Err(CallError::Parameter("stopLoss or takeProfit")),
    };
    let name = if limit.is_some() { "limit" } else { "market" };
    let order = match instrument.segment {
        Segment::Spot => {
            OrderSpec::market(instrument, name, item.side("side")?, item.required_amount("qty")?)
        }
        _ => OrderSpec {
            quantity: item.amount("qty")?.unwrap_or(WHOLE_POSITION),
            ..call.closing(instrument, name)?
        },
    };
    Ok(OrderSpec { limit, ..order }.with_stop(kind, trigger))
}

fn plan_type(order: &Order) -> &'static str {
    order.spec.plan_type.unwrap_or("normal_plan")
}

fn find_waiting(call: &Call<'_>, item: &Params) -> OrderResult {
    let order = call.trader.find(item.get("orderId"), item.get("clientOid"))?;
    order.pending_trigger().map(|_| order.clone()).ok_or(CallError::UnknownOrder)
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Params) -> OrderResult {
    let order = find_waiting(call, item)?;
    if call.params.get("planType").is_some_and(|named| named != plan_type(&order)) {
        return Err(CallError::UnknownOrder);
    }
    call.cancel(&order)
}

pub(super) fn cancel_on_spot(call: &mut Call<'_>) -> CallResult {
    cancel(call, call.params).map(|_| json!({ "result": "success" }))
}

pub(super) fn amend(call: &mut Call<'_>, item: &Params) -> OrderResult {
    let order = find_waiting(call, item)?;
    let names = match (Api::of(call.path), order.spec.stop_kind()) {
        (Api::Unified, Some(StopKind::StopLoss)) => ["qty", "slLimitPrice", "stopLoss"],
        (Api::Unified, _) => ["qty", "tpLimitPrice", "takeProfit"],
        (Api::Futures, _) if order.spec.plan_type.is_none() => ["newSize", "newPrice", "newTriggerPrice"],
        _ => ["size", "executePrice", "triggerPrice"],
    };
    call.amend(&order, item, names)
}

/// Formats a stop. On classic futures, one that has triggered names the order that it became.
pub(super) fn view(order: &Order, api: Api) -> Value {
    let spec = &order.spec;
    let status = |[waiting, triggered]: [&'static str; 2]| match order.triggered {
        true => triggered,
        false => order.status.label([waiting, "", "cancelled"]),
    };
    let (quantity, trigger) = (decimal(spec.quantity), spec.trigger_price().map(decimal));
    let [placed, updated] = [order.placed_ms, order.updated_ms].map(|ms| ms.to_string());
    let limit = spec.limit.map(decimal).unwrap_or_default();
    let classic = |own| {
        let shared = json!({ "size": quantity, "side": spec.side_name(), "orderType": spec.kind, "triggerPrice": trigger,
                             "executePrice": limit, "cTime": placed, "uTime": updated });
        merged(shared, own)
    };
    let own = match api {
        Api::Spot => classic(json!({ "status": status(["live", "executed"]), "planType": "amount" })),
        Api::Futures => classic(json!({
            "planStatus": status(["live", "executed"]), "planType": plan_type(order), "posMode": "one_way_mode",
            "executeOrderId": if order.triggered { order.id.to_string() } else { String::new() },
        })),
        Api::Unified => {
            let is_stop_loss = spec.stop_kind() == Some(StopKind::StopLoss);
            let [trigger_name, limit_name] =
                if is_stop_loss { ["stopLoss", "slLimitPrice"] } else { ["takeProfit", "tpLimitPrice"] };
            json!({ "category": category(spec.instrument), "qty": quantity, "status": status(["pending", "success"]),
                    trigger_name: trigger, limit_name: limit, "createdTime": placed, "updatedTime": updated })
        }
    };
    merged(merged(ids(order), json!({ "symbol": symbol(spec.instrument) })), own)
}

/// Lists stops. One that has triggered counts as ended. Only the classic futures routes filter by id and by type.
pub(super) fn list(call: &Call<'_>, listing: Listing) -> CallResult {
    let (api, selected, params) = (Api::of(call.path), selected(call)?, call.params);
    let wanted_type = (api == Api::Futures).then(|| params.required("planType")).transpose()?;
    let is_named = |order: &Order| {
        let group = if order.spec.plan_type.is_some() { "profit_loss" } else { "normal_plan" };
        wanted_type == Some(group)
            && params.get("clientOid").is_none_or(|id| id == order.spec.client_id)
            && params.parsed("orderId").is_none_or(|id: u64| id == order.id)
    };
    let stops = call.trader.orders().filter(|order| {
        order.spec.conditional
            && order.pending_trigger().is_some() == (listing == Listing::Open)
            && selected.contains(&order.spec.instrument)
            && order.placed_ms >= params.parsed("startTime").unwrap_or(0)
            && (api != Api::Futures || is_named(order))
    });
    let mut rows: Vec<Value> = stops.map(|order| view(order, api)).collect();
    let (limit, count) = (params.rows("limit", 100, 100) as usize, rows.len());
    rows.truncate(limit);
    Ok(match api {
        Api::Spot => json!({ "orderList": rows, "nextFlag": count > limit }),
        Api::Futures => json!({ "entrustedList": rows, "endId": null }),
        Api::Unified if listing == Listing::Open => rows.into(),
        Api::Unified => json!({ "list": rows, "cursor": null }),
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
