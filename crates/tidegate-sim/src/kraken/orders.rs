//! Kraken's orders, and what each action costs on its pair's counter.

use serde_json::{Value, json};

use super::engine::{AMEND, CANCEL, EDIT, Engine, penalty};
use super::errors::describe;
use super::quotes::instrument;
use super::views::{summary, txid};
use crate::account::{Order, Rejection, Status, StopKind, Ticket};
use crate::common::calendar::parse_iso;
use crate::common::call::{Call, batch};
use crate::common::problem::{Answer, Problem};
use crate::common::ticket::Spelling;
use crate::market::{Instrument, Segment};
use crate::params::Params;

const MAX_BATCH: usize = 15;
const MAX_CANCEL_BATCH: usize = 50;
pub(super) const FURTHEST_DEADLINE_MS: u64 = 60_000;
const SPELLING: Spelling = Spelling {
    side: "type",
    kind: "ordertype",
    kinds: &["market", "limit"],
    quantity: "volume",
    price: "price",
    client_id: "cl_ord_id",
    is_client_id,
    reduce_only: "reduce_only",
};
/// A stop's `price` is its trigger.
const STOP_LOSS: Spelling =
    Spelling { kinds: &["stop-loss", "stop-loss-limit"], price: "price2", ..SPELLING };
const TAKE_PROFIT: Spelling = Spelling { kinds: &["take-profit", "take-profit-limit"], ..STOP_LOSS };

/// A UUID with or without its dashes, or a short text.
fn is_client_id(id: &str) -> bool {
    let digits = id.replace('-', "");
    let is_uuid =
        matches!(id.len(), 32 | 36) && digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit());
    is_uuid || (id.is_ascii() && id.len() <= 18)
}

fn check_deadline(call: &Call<'_>) -> Result<(), Problem> {
    match call.params.get("deadline").map(parse_iso) {
        None => Ok(()),
        Some(Some(deadline_ms)) if deadline_ms < call.now_ms => Err(Problem::Expired),
        Some(Some(deadline_ms)) if deadline_ms <= call.now_ms + FURTHEST_DEADLINE_MS => Ok(()),
        Some(_) => Err(Problem::Parameter("deadline")),
    }
}

fn ticket(call: &Call<'_>, item: &Params, pair: Instrument) -> Result<Ticket, Problem> {
    check_deadline(call)?;
    let stop = |spelling: Spelling, kind| {
        Ok::<_, Problem>(spelling.read(item, pair)?.with_stop(kind, item.required_amount("price")?))
    };
    let ticket = match item.required("ordertype")?.trim_end_matches("-limit") {
        "stop-loss" => stop(STOP_LOSS, StopKind::StopLoss)?,
        "take-profit" => stop(TAKE_PROFIT, StopKind::TakeProfit)?,
        _ => SPELLING.read(item, pair)?,
    };
    let in_money =
        ticket.is_spot_market_buy() && item.get("oflags").is_some_and(|flags| flags.contains("viqc"));
    Ok(if in_money { ticket.sized_in_money(&call.market, call.now_ms) } else { ticket })
}

fn place(call: &mut Call<'_>, engine: Engine, ticket: Result<Ticket, Problem>) -> Result<Order, Problem> {
    let ticket = ticket.and_then(|ticket| {
        let is_full = call.trader.open_orders_in(ticket.instrument) >= engine.max_open_orders;
        if is_full { Err(Rejection::TooManyOpenOrders.into()) } else { Ok(ticket) }
    });
    call.place(ticket)
}

pub(super) fn add(call: &mut Call<'_>, engine: Engine) -> Answer {
    let pair = instrument(call.params).inspect_err(|_| call.judge.note_rejected_order())?;
    engine.take(call, pair, 1.0)?;
    let order = place(call, engine, ticket(call, call.params, pair))?;
    Ok(json!({ "descr": { "order": summary(&order) }, "txid": [txid(&order)] }))
}

pub(super) fn add_batch(call: &mut Call<'_>, engine: Engine) -> Answer {
    let pair = instrument(call.params)?;
    let items = batch(call.params.json_list("orders").filter(|list| list.len() >= 2), "orders", MAX_BATCH)?;
    engine.take(call, pair, items.len() as f64 / 2.0)?;
    // One invalid order fails the whole batch, but a later failure only its own row.
    let tickets: Result<Vec<_>, _> = items.iter().map(|item| ticket(call, item, pair)).collect();
    let tickets = tickets.inspect_err(|_| items.iter().for_each(|_| call.judge.note_rejected_order()))?;
    let rows = tickets.into_iter().map(|ticket| match place(call, engine, Ok(ticket)) {
        Ok(order) => json!({ "descr": { "order": summary(&order) }, "txid": txid(&order) }),
        Err(problem) => json!({ "error": describe(problem) }),
    });
    Ok(json!({ "orders": rows.collect::<Value>() }))
}

fn named(call: &Call<'_>) -> Result<Order, Problem> {
    call.trader.find(call.params.get("txid"), call.params.get("cl_ord_id")).cloned()
}

/// Charges for changing the named order. The fixed part is due even if the order has ended.
fn pay_to_change(call: &mut Call<'_>, engine: Engine, penalties: [u8; 7]) -> Result<Order, Problem> {
    let order = named(call)?;
    let by_age = if order.status == Status::Open { penalty(penalties, &order, call.now_ms) } else { 0.0 };
    engine.take(call, order.ticket.instrument, 1.0 + by_age)?;
    check_deadline(call)?;
    Ok(order)
}

pub(super) fn amend(call: &mut Call<'_>, engine: Engine) -> Answer {
    let order = pay_to_change(call, engine, AMEND)?;
    let order = call.amend(&order, call.params, ["order_qty", "limit_price"])?;
    Ok(json!({ "amend_id": txid(&order).replacen('O', "T", 1) }))
}

pub(super) fn edit(call: &mut Call<'_>, engine: Engine) -> Answer {
    call.params.required("txid")?;
    let old = pay_to_change(call, engine, EDIT)?;
    let quantity = call.params.amount("volume")?.unwrap_or(old.ticket.quantity);
    let Ticket { mut limit, mut trigger, .. } = old.ticket;
    if let Some(trigger) = &mut trigger {
        trigger.price = call.params.amount("price")?.unwrap_or(trigger.price);
    }
    limit = call.params.amount(if trigger.is_some() { "price2" } else { "price" })?.or(limit);
    let ticket = Ticket { quantity, limit, trigger, client_id: String::new(), ..call.cancel(&old)?.ticket };
    let order = place(call, engine, Ok(ticket))?;
    Ok(json!({ "status": "ok", "txid": txid(&order), "originaltxid": txid(&old), "orders_cancelled": 1,
               "descr": { "order": summary(&order) } }))
}

pub(super) fn cancel(call: &mut Call<'_>, engine: Engine) -> Answer {
    let order = named(call)?;
    if order.status == Status::Open {
        engine.take(call, order.ticket.instrument, penalty(CANCEL, &order, call.now_ms))?;
    }
    call.cancel(&order)?;
    Ok(json!({ "count": 1 }))
}

pub(super) fn cancel_batch(call: &mut Call<'_>, engine: Engine) -> Answer {
    let [ids, client_ids] =
        ["orders", "cl_ord_ids"].map(|name| call.params.json_list(name).unwrap_or_default());
    if !(1..=MAX_CANCEL_BATCH).contains(&(ids.len() + client_ids.len())) {
        return Err(Problem::Parameter("orders"));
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
            engine.overshoot(call, order.ticket.instrument, penalty(CANCEL, &order, call.now_ms));
            count += 1;
        }
    }
    Ok(json!({ "count": count }))
}

pub(super) fn cancel_all(call: &mut Call<'_>, engine: Engine) -> Answer {
    let cancelled = call.cancel_all(|_| true);
    for pair in Instrument::all(Segment::Spot) {
        if cancelled.iter().any(|order| order.ticket.instrument == pair) {
            engine.overshoot(call, pair, 1.0);
        }
    }
    Ok(json!({ "count": cancelled.len() }))
}
