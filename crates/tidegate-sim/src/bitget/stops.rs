//! Bitget's stops, which it calls plan and strategy orders, and its route that closes positions.

use serde_json::{Value, json};

use super::orders::{self, Outcome, ids, receipts, view};
use super::quotes::{chosen, instrument};
use super::routes::Api;
use crate::account::{Order, StopKind, Ticket, Trigger, WHOLE_POSITION};
use crate::common::call::Call;
use crate::common::problem::{Answer, Problem};
use crate::json::{decimal, merged};
use crate::market::Segment;
use crate::params::Params;

fn place(call: &mut Call<'_>, ticket: Result<Ticket, Problem>) -> Outcome {
    let client_id = call.params.get("clientOid").unwrap_or_default().to_owned();
    call.place(ticket.map(|ticket| Ticket { client_id, conditional: true, ..ticket }))
}

/// Any order, held back until the price reaches its trigger.
pub(super) fn place_plan(call: &mut Call<'_>, item: &Params) -> Outcome {
    let ticket = orders::ticket(call, item).and_then(|ticket| {
        let last = ticket.instrument.coin.price(&call.market, call.now_ms);
        Ok(Ticket { trigger: Some(Trigger::towards(item.required_amount("triggerPrice")?, last)), ..ticket })
    });
    place(call, ticket)
}

/// A stop on a classic account's position.
pub(super) fn place_tpsl(call: &mut Call<'_>, item: &Params) -> Outcome {
    let ticket = instrument(call, item).and_then(|instrument| {
        let (kind, quantity) = match item.required("planType")? {
            "pos_loss" => (StopKind::StopLoss, WHOLE_POSITION),
            "pos_profit" => (StopKind::TakeProfit, WHOLE_POSITION),
            "loss_plan" => (StopKind::StopLoss, item.required_amount("size")?),
            "profit_plan" => (StopKind::TakeProfit, item.required_amount("size")?),
            _ => return Err(Problem::Parameter("planType")),
        };
        let limit = item.amount_unless_zero("executePrice")?;
        let closing = call.closing(instrument, if limit.is_some() { "limit" } else { "market" })?;
        Ok(Ticket { quantity, limit, ..closing }.with_stop(kind, item.required_amount("triggerPrice")?))
    });
    place(call, ticket)
}

/// A stop on a unified account's position.
pub(super) fn place_strategy(call: &mut Call<'_>, item: &Params) -> Outcome {
    let ticket = instrument(call, item).and_then(|instrument| {
        let (kind, trigger, limit) = match (item.amount("stopLoss")?, item.amount("takeProfit")?) {
            (Some(price), None) => (StopKind::StopLoss, price, item.amount("slLimitPrice")?),
            (None, Some(price)) => (StopKind::TakeProfit, price, item.amount("tpLimitPrice")?),
            _ => return Err(Problem::Parameter("stopLoss or takeProfit")),
        };
        let quantity = item.amount("qty")?.unwrap_or(WHOLE_POSITION);
        let closing = call.closing(instrument, if limit.is_some() { "limit" } else { "market" })?;
        Ok(Ticket { quantity, limit, ..closing }.with_stop(kind, trigger))
    });
    place(call, ticket)
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Params) -> Outcome {
    let order = call.trader.find(item.get("orderId"), item.get("clientOid"))?.clone();
    order.pending_trigger().ok_or(Problem::UnknownOrder)?;
    call.cancel(&order)
}

pub(super) fn pending(call: &mut Call<'_>) -> Answer {
    let (api, chosen) = (Api::of(call.path), chosen(call)?);
    let row = |order: &Order| {
        let trigger = order.ticket.trigger_price().map(decimal);
        merged(view(order, api), json!({ "triggerPrice": trigger, "planStatus": "live" }))
    };
    let orders = call.trader.open_orders();
    let orders = orders.filter(|order| !order.is_ordinary() && chosen.contains(&order.ticket.instrument));
    let rows: Value = orders.take(call.params.rows("limit", 100, 100) as usize).map(row).collect();
    Ok(match api {
        Api::Spot => json!({ "orderList": rows, "nextFlag": false }),
        Api::Futures => json!({ "entrustedList": rows, "endId": null }),
        Api::Unified => rows,
    })
}

pub(super) fn close_positions(call: &mut Call<'_>) -> Answer {
    let chosen = chosen(call)?;
    let held = call.trader.positions(Segment::Linear).filter(|(instrument, _)| chosen.contains(instrument));
    let tickets: Vec<_> = held.map(|(instrument, _)| call.closing(instrument, "market")).collect();
    let rows = tickets.into_iter().map(|ticket| Ok(ids(&call.place(ticket)?)));
    let rows = rows.collect::<Answer>()?;
    Ok(receipts(call, &rows))
}
