//! OKX's orders. A single order is handled, and answered, as a batch of one.

use serde_json::{Value, json};

use super::errors::describe;
use super::quotes::{instrument, is_chosen, named};
use crate::account::{Order, Rejection, Status, Ticket};
use crate::common::call::Call;
use crate::common::problem::{Answer, Problem};
use crate::common::ticket::{Spelling, is_word};
use crate::json::decimal;
use crate::params::Params;

const MAX_OPEN_ORDERS: usize = 4_000;
const MAX_OPEN_ORDERS_PER_INSTRUMENT: usize = 500;
const SPELLING: Spelling = Spelling {
    side: "side",
    kind: "ordType",
    kinds: &["market", "limit", "post_only", "fok", "ioc"],
    quantity: "sz",
    price: "px",
    client_id: "clOrdId",
    is_client_id: |id| is_word(id, 32, ""),
    reduce_only: "reduceOnly",
};

fn ticket(call: &Call<'_>, item: &Params) -> Result<Ticket, Problem> {
    let ticket = SPELLING.read(item, instrument(item)?)?;
    item.required("tdMode")?;
    if call.trader.open_orders_in(ticket.instrument) >= MAX_OPEN_ORDERS_PER_INSTRUMENT
        || call.trader.open_orders().count() >= MAX_OPEN_ORDERS
    {
        return Err(Rejection::TooManyOpenOrders.into());
    }
    let in_money = ticket.is_spot_market_buy() && item.get("tgtCcy") != Some("base_ccy");
    Ok(if in_money { ticket.sized_in_money(&call.market, call.now_ms) } else { ticket })
}

fn find(call: &Call<'_>, item: &Params) -> Result<Order, Problem> {
    let instrument = instrument(item)?;
    let order = call.trader.find(item.get("ordId"), item.get("clOrdId"))?;
    (order.ticket.instrument == instrument && order.is_ordinary())
        .then(|| order.clone())
        .ok_or(Problem::UnknownOrder)
}

/// One result for each item. `if_gone` is the action's own code for an order that is not open.
fn results(
    call: &mut Call<'_>,
    if_gone: &'static str,
    act: fn(&mut Call<'_>, &Params) -> Result<Order, Problem>,
) -> Answer {
    let ts = call.now_ms.to_string();
    let rows = call.each_item(act).into_iter().map(|(item, outcome)| match outcome {
        Ok(order) => json!({ "ordId": order.id.to_string(), "clOrdId": order.ticket.client_id, "ts": ts,
                             "sCode": "0", "sMsg": "" }),
        Err(problem) => {
            let (_, code, text) = describe(problem);
            let code = if problem == Problem::UnknownOrder { if_gone } else { code };
            let [id, client_id] = ["ordId", "clOrdId"].map(|name| item.get(name).unwrap_or_default());
            json!({ "ordId": id, "clOrdId": client_id, "ts": ts, "sCode": code, "sMsg": text })
        }
    });
    Ok(rows.collect())
}

pub(super) fn place(call: &mut Call<'_>) -> Answer {
    results(call, "51603", |call, item| call.place(ticket(call, item)))
}

pub(super) fn amend(call: &mut Call<'_>) -> Answer {
    results(call, "51503", |call, item| call.amend(&find(call, item)?, item, ["newSz", "newPx"]))
}

pub(super) fn cancel(call: &mut Call<'_>) -> Answer {
    results(call, "51400", |call, item| call.cancel(&find(call, item)?))
}

fn view(order: &Order) -> Value {
    let ticket = &order.ticket;
    let row = json!({
        "ordId": order.id.to_string(), "clOrdId": ticket.client_id, "ordType": ticket.kind,
        "side": ticket.side_name(), "sz": decimal(ticket.quantity), "accFillSz": decimal(order.filled()),
        "px": ticket.limit.map(decimal).unwrap_or_default(),
        "avgPx": order.fill_price().map(decimal).unwrap_or_default(),
        "state": order.status.spelled(["live", "filled", "canceled"]),
        "reduceOnly": ticket.reduce_only.to_string(),
        "cTime": order.placed_ms.to_string(), "uTime": order.updated_ms.to_string(),
    });
    named(ticket.instrument, row)
}

fn listed(call: &Call<'_>, statuses: &[Status], row: fn(&Order) -> Value) -> Answer {
    let state = call.params.get("state");
    let chosen = call.trader.orders().filter(|order| {
        statuses.contains(&order.status)
            && order.is_ordinary()
            && is_chosen(call.params, order.ticket.instrument)
            && state.is_none_or(|state| state == order.status.spelled(["live", "filled", "canceled"]))
    });
    Ok(chosen.take(call.params.rows("limit", 100, 100) as usize).map(row).collect())
}

pub(super) fn look_up(call: &mut Call<'_>) -> Answer {
    Ok(json!([view(&find(call, call.params)?)]))
}

pub(super) fn open(call: &mut Call<'_>) -> Answer {
    listed(call, &[Status::Open], view)
}

pub(super) fn ended(call: &mut Call<'_>) -> Answer {
    listed(call, &[Status::Filled, Status::Cancelled], view)
}

pub(super) fn fills(call: &mut Call<'_>) -> Answer {
    listed(call, &[Status::Filled], |order| {
        let row = json!({
            "tradeId": order.id.to_string(), "ordId": order.id.to_string(), "clOrdId": order.ticket.client_id,
            "fillPx": decimal(order.price), "fillSz": decimal(order.filled()), "execType": "T",
            "side": order.ticket.side_name(), "ts": order.updated_ms.to_string(),
        });
        named(order.ticket.instrument, row)
    })
}
