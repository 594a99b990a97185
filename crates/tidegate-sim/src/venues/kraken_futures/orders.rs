//! Serves the routes that place, edit and cancel Kraken Futures orders. A call can succeed while its instructions fail,
//! so each has its own status.

use super::errors::{describe, status};
use super::market_data::instrument;
use super::views::{client_id, view};
use crate::venues::prelude::*;

const MAX_BATCH: usize = 500;
const ORDER_FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "orderType",
    kinds: &["mkt", "lmt", "post", "ioc"],
    quantity: "size",
    price: "limitPrice",
    client_id: "cliOrdId",
    is_client_id: |id| id.len() <= 100,
    reduce_only: "reduceOnly",
};

fn check_deadline(call: &Call<'_>) -> Result<(), CallError> {
    let Some(deadline) = call.params.get("processBefore") else { return Ok(()) };
    let deadline_ms = parse_iso(deadline).ok_or(CallError::Parameter("processBefore"))?;
    if call.now_ms < deadline_ms { Ok(()) } else { Err(CallError::Expired) }
}

fn find(call: &Call<'_>, item: &Params) -> OrderResult {
    check_deadline(call)?;
    call.trader.find(item.get("order_id").or(item.get("orderId")), item.get("cliOrdId")).cloned()
}

fn report(status: &str, order: &Order, event: Value) -> Value {
    json!({ "status": status, "order_id": uuid(order), "cliOrdId": client_id(order), "orderEvents": [event] })
}

fn cancel_event(order: &Order) -> Value {
    json!({ "type": "CANCEL", "uid": uuid(order), "order": view(order) })
}

fn spec(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    check_deadline(call)?;
    let instrument = instrument(item.required("symbol")?)?;
    let (fields, kind) = match item.required("orderType")? {
        "stp" => (OrderFields { kinds: &["stp"], ..ORDER_FIELDS }, StopKind::StopLoss),
        "take_profit" => (OrderFields { kinds: &["take_profit"], ..ORDER_FIELDS }, StopKind::TakeProfit),
        _ => return ORDER_FIELDS.read(item, instrument),
    };
    let spec = OrderSpec { limit: item.amount("limitPrice")?, ..fields.read(item, instrument)? };
    Ok(spec.with_stop(kind, item.required_amount("stopPrice")?))
}

fn send(call: &mut Call<'_>, item: &Params) -> CallResult {
    let order = call.place(spec(call, item))?;
    let event = if order.status == Status::Open {
        json!({ "type": "PLACE", "order": view(&order) })
    } else {
        json!({ "type": "EXECUTION", "executionId": uuid(&order), "price": order.price,
                "amount": order.filled(),
                "orderPriorExecution": merged(view(&order), json!({ "filled": 0 })) })
    };
    Ok(report("placed", &order, event))
}

fn edit(call: &mut Call<'_>, item: &Params) -> CallResult {
    let old = find(call, item)?;
    let new = call.amend(&old, item, ["size", "limitPrice", "stopPrice"])?;
    Ok(report("edited", &new, json!({ "type": "EDIT", "old": view(&old), "new": view(&new) })))
}

fn cancel(call: &mut Call<'_>, item: &Params) -> CallResult {
    let order = find(call, item)?;
    if order.status == Status::Filled {
        return Ok(json!({ "status": "filled", "order_id": uuid(&order), "orderEvents": [] }));
    }
    let order = call.cancel(&order)?;
    Ok(report("cancelled", &order, cancel_event(&order)))
}

fn execute(call: &mut Call<'_>, action: &str, item: &Params) -> CallResult {
    let outcome = match action {
        "send" => send(call, item),
        "edit" => edit(call, item),
        "cancel" => cancel(call, item),
        _ => Err(CallError::Parameter("order")),
    };
    let row = outcome.or_else(|error| {
        let is_lost_edit = action == "edit" && error == CallError::UnknownOrder;
        let status = if is_lost_edit { "orderForEditNotFound" } else { status(&error).ok_or(error)? };
        Ok::<_, CallError>(json!({ "status": status, "cliOrdId": item.get("cliOrdId"), "orderEvents": [] }))
    })?;
    Ok(merged(row, json!({ "receivedTime": iso(call.now_ms) })))
}

pub(super) fn single(call: &mut Call<'_>, action: &str) -> CallResult {
    Ok(json!({ format!("{action}Status"): execute(call, action, call.params)? }))
}

pub(super) fn instructions(params: &Params) -> Option<Vec<Value>> {
    Params::of_object(&serde_json::from_str(params.get("json")?).ok()?).json_list("batchOrder")
}

pub(super) fn batch(call: &mut Call<'_>) -> CallResult {
    let rows = parse_batch(instructions(call.params), "json", MAX_BATCH)?.into_iter().map(|item| {
        let row = execute(call, item.get("order").unwrap_or_default(), &item)
            .unwrap_or_else(|error| json!({ "status": describe(error), "orderEvents": [] }));
        merged(row, json!({ "order_tag": item.get("order_tag") }))
    });
    Ok(json!({ "batchStatus": rows.collect::<Value>() }))
}

pub(super) fn cancel_all(call: &mut Call<'_>) -> CallResult {
    let only = call.params.get("symbol").map(instrument).transpose()?;
    let cancelled = call.cancel_all(|order| only.is_none_or(|only| only == order.spec.instrument));
    let ids: Value = cancelled.iter().map(|order| json!({ "order_id": uuid(order) })).collect();
    let status = if cancelled.is_empty() { "noOrdersToCancel" } else { "cancelled" };
    let events: Value = cancelled.iter().map(cancel_event).collect();
    Ok(json!({ "cancelStatus": { "status": status, "cancelledOrders": ids, "orderEvents": events } }))
}
