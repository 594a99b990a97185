//! Serves the routes that place, change and cancel Kraken orders, and charges each action to its pair's counter.

use super::Call;
use super::engine_limits::{AMEND, CANCEL, EDIT, Penalties, charge, charge_unchecked, penalty};
use super::errors::describe;
use super::market_data::instrument;
use super::views::{summary, txid};
use crate::venues::prelude::*;

const MAX_BATCH: usize = 15;
const MAX_CANCEL_BATCH: usize = 50;
pub(super) const MAX_DEADLINE_MS: u64 = 60_000;
const ORDER_FIELDS: OrderFields = OrderFields {
    side: "type",
    kind: "ordertype",
    kinds: &["market", "limit"],
    quantity: "volume",
    price: "price",
    client_id: "cl_ord_id",
    is_client_id,
    reduce_only: "reduce_only",
};
/// The fields of a stop. Its `price` is the trigger, so its limit price is in `price2`.
const STOP_LOSS: OrderFields =
    OrderFields { kinds: &["stop-loss", "stop-loss-limit"], price: "price2", ..ORDER_FIELDS };
const TAKE_PROFIT: OrderFields = OrderFields { kinds: &["take-profit", "take-profit-limit"], ..STOP_LOSS };

/// Whether `id` is a valid client id: a UUID with or without its dashes, or up to 18 ASCII characters.
fn is_client_id(id: &str) -> bool {
    let digits = id.replace('-', "");
    let is_uuid =
        matches!(id.len(), 32 | 36) && digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit());
    is_uuid || (id.is_ascii() && id.len() <= 18)
}

fn check_deadline(call: &Call<'_>) -> Result<(), CallError> {
    match call.params.get("deadline").map(parse_iso) {
        None => Ok(()),
        Some(Some(deadline_ms)) if deadline_ms < call.now_ms => Err(CallError::Expired),
        Some(Some(deadline_ms)) if deadline_ms <= call.now_ms + MAX_DEADLINE_MS => Ok(()),
        Some(_) => Err(CallError::Parameter("deadline")),
    }
}

fn spec(call: &Call<'_>, item: &Params, pair: Instrument) -> Result<OrderSpec, CallError> {
    check_deadline(call)?;
    let stop = |fields: OrderFields, kind| {
        Ok::<_, CallError>(fields.read(item, pair)?.with_stop(kind, item.required_amount("price")?))
    };
    let spec = match item.required("ordertype")?.trim_end_matches("-limit") {
        "stop-loss" => stop(STOP_LOSS, StopKind::StopLoss)?,
        "take-profit" => stop(TAKE_PROFIT, StopKind::TakeProfit)?,
        _ => ORDER_FIELDS.read(item, pair)?,
    };
    Ok(call.sized_in_coins(spec, item.get("oflags").is_some_and(|flags| flags.contains("viqc"))))
}

fn place(call: &mut Call<'_>, spec: Result<OrderSpec, CallError>) -> OrderResult {
    let spec = spec.and_then(|spec| {
        let is_full = call.trader.open_orders_in(spec.instrument) >= call.context.max_open_orders;
        if is_full { Err(CallError::TooManyOpenOrders) } else { Ok(spec) }
    });
    call.place(spec)
}

pub(super) fn add(call: &mut Call<'_>) -> CallResult {
    let pair = instrument(call.params).inspect_err(|_| call.enforcer.record_rejected_orders(1))?;
    charge(call, pair, 1.0)?;
    let order = place(call, spec(call, call.params, pair))?;
    Ok(json!({ "descr": { "order": summary(&order) }, "txid": [txid(&order)] }))
}

pub(super) fn add_batch(call: &mut Call<'_>) -> CallResult {
    let pair = instrument(call.params)?;
    let items =
        parse_batch(call.params.json_list("orders").filter(|list| list.len() >= 2), "orders", MAX_BATCH)?;
    charge(call, pair, items.len() as f64 / 2.0)?;
    // An order that cannot be parsed fails the whole batch. One that is rejected later fails only its own row.
    let specs: Result<Vec<_>, _> = items.iter().map(|item| spec(call, item, pair)).collect();
    let specs = specs.inspect_err(|_| call.enforcer.record_rejected_orders(items.len()))?;
    let rows = specs.into_iter().map(|spec| match place(call, Ok(spec)) {
        Ok(order) => json!({ "descr": { "order": summary(&order) }, "txid": txid(&order) }),
        Err(error) => json!({ "error": describe(error) }),
    });
    Ok(json!({ "orders": rows.collect::<Value>() }))
}

fn named(call: &Call<'_>) -> OrderResult {
    call.trader.find(call.params.get("txid"), call.params.get("cl_ord_id")).cloned()
}

/// Finds the order that the call names, and charges for changing it. The fixed cost of 1 applies even if the order has
/// ended.
fn charge_for_change(call: &mut Call<'_>, penalties: Penalties) -> OrderResult {
    let order = named(call)?;
    let by_age = if order.status == Status::Open { penalty(penalties, &order, call.now_ms) } else { 0.0 };
    charge(call, order.spec.instrument, 1.0 + by_age)?;
    check_deadline(call)?;
    Ok(order)
}

pub(super) fn amend(call: &mut Call<'_>) -> CallResult {
    let order = charge_for_change(call, AMEND)?;
    let order = call.amend(&order, call.params, ["order_qty", "limit_price", "trigger_price"])?;
    Ok(json!({ "amend_id": txid(&order).replacen('O', "T", 1) }))
}

pub(super) fn edit(call: &mut Call<'_>) -> CallResult {
    call.params.required("txid")?;
    let old = charge_for_change(call, EDIT)?;
    let quantity = call.params.amount("volume")?.unwrap_or(old.spec.quantity);
    let OrderSpec { mut limit, mut trigger, .. } = old.spec;
    if let Some(trigger) = &mut trigger {
        trigger.price = call.params.amount("price")?.unwrap_or(trigger.price);
    }
    limit = call.params.amount(if trigger.is_some() { "price2" } else { "price" })?.or(limit);
    let spec = OrderSpec { quantity, limit, trigger, client_id: String::new(), ..call.cancel(&old)?.spec };
    let order = place(call, Ok(spec))?;
    Ok(json!({ "status": "ok", "txid": txid(&order), "originaltxid": txid(&old), "orders_cancelled": 1,
               "descr": { "order": summary(&order) } }))
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    let order = named(call)?;
    if order.status == Status::Open {
        charge(call, order.spec.instrument, penalty(CANCEL, &order, call.now_ms))?;
    }
    call.cancel(&order)?;
    Ok(json!({ "count": 1 }))
}

pub(super) fn cancel_batch(call: &mut Call<'_>) -> CallResult {
    let [ids, client_ids] =
        ["orders", "cl_ord_ids"].map(|name| call.params.json_list(name).unwrap_or_default());
    if !(1..=MAX_CANCEL_BATCH).contains(&(ids.len() + client_ids.len())) {
        return Err(CallError::Parameter("orders"));
    }
    // An entry is the id itself, or an object that holds it.
    let by_id = ids.iter().map(|entry| (entry.get("txid").unwrap_or(entry).as_str(), None));
    let by_client_id =
        client_ids.iter().map(|entry| (None, entry.get("cl_ord_id").unwrap_or(entry).as_str()));
    let mut count = 0;
    for (id, client_id) in by_id.chain(by_client_id) {
        if let Ok(order) = call.trader.find(id, client_id).cloned()
            && call.cancel(&order).is_ok()
        {
            charge_unchecked(call, order.spec.instrument, penalty(CANCEL, &order, call.now_ms));
            count += 1;
        }
    }
    Ok(json!({ "count": count }))
}

pub(super) fn cancel_all(call: &mut Call<'_>) -> CallResult {
    let cancelled = call.cancel_all(|_| true);
    for pair in Instrument::all(Segment::Spot) {
        if cancelled.iter().any(|order| order.spec.instrument == pair) {
            charge_unchecked(call, pair, 1.0);
        }
    }
    Ok(json!({ "count": cancelled.len() }))
}
