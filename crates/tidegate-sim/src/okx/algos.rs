//! OKX's stops, which it calls algo orders, and its route that closes a position.

use serde_json::{Value, json};

use super::errors::describe;
use super::quotes::{instrument, is_chosen, named};
use crate::account::{Order, StopKind, Ticket, Trigger, WHOLE_POSITION};
use crate::common::call::{Call, batch};
use crate::common::problem::{Answer, Problem};
use crate::json::decimal;
use crate::market::Segment;
use crate::params::{BARE_LIST, Params};

const MAX_CANCELS: usize = 10;
/// The order price that stands for a market order.
const AT_MARKET: &str = "-1";

/// The names of the trigger price and the order price, by the kind of stop.
fn price_names(kind: Option<StopKind>) -> [&'static str; 2] {
    match kind {
        Some(StopKind::StopLoss) => ["slTriggerPx", "slOrdPx"],
        Some(StopKind::TakeProfit) => ["tpTriggerPx", "tpOrdPx"],
        None => ["triggerPx", "ordPx"],
    }
}

fn ticket(call: &Call<'_>) -> Result<Ticket, Problem> {
    let (params, instrument) = (call.params, instrument(call.params)?);
    params.required("tdMode")?;
    let (name, kind) = match params.required("ordType")? {
        "conditional" if params.get("slTriggerPx").is_some() => ("conditional", Some(StopKind::StopLoss)),
        "conditional" => ("conditional", Some(StopKind::TakeProfit)),
        "trigger" => ("trigger", None),
        _ => return Err(Problem::Parameter("ordType")),
    };
    // A trigger order's price has one name in a request and another in a reply.
    let [trigger, limit] = if kind.is_some() { price_names(kind) } else { ["triggerPx", "orderPx"] };
    let (side, price) = (params.side("side")?, params.required_amount(trigger)?);
    let is_contract = instrument.segment != Segment::Spot;
    let closes = is_contract && params.get("closeFraction") == Some("1");
    let quantity = if closes { WHOLE_POSITION } else { params.required_amount("sz")? };
    let last = instrument.coin.price(&call.market, call.now_ms);
    Ok(Ticket {
        client_id: params.get("algoClOrdId").unwrap_or_default().to_owned(),
        limit: if params.required(limit)? == AT_MARKET { None } else { params.amount(limit)? },
        trigger: Some(kind.map_or(Trigger::towards(price, last), |kind| Trigger::new(kind, side, price))),
        reduce_only: closes || (is_contract && params.is_true("reduceOnly")),
        conditional: true,
        ..Ticket::market(instrument, name, side, quantity)
    })
}

fn find(call: &Call<'_>, item: &Params) -> Result<Order, Problem> {
    let order = call.trader.find(item.get("algoId"), item.get("algoClOrdId"))?;
    order.ticket.conditional.then(|| order.clone()).ok_or(Problem::UnknownOrder)
}

fn receipt(outcome: Result<Order, Problem>) -> Value {
    match outcome {
        Ok(order) => json!({ "algoId": order.id.to_string(), "algoClOrdId": order.ticket.client_id,
                             "sCode": "0", "sMsg": "" }),
        Err(problem) => {
            let (_, code, text) = describe(problem);
            json!({ "algoId": "", "sCode": code, "sMsg": text })
        }
    }
}

pub(super) fn place(call: &mut Call<'_>) -> Answer {
    Ok(json!([receipt(call.place(ticket(call)))]))
}

pub(super) fn cancel(call: &mut Call<'_>) -> Answer {
    let items = batch(call.params.json_list(BARE_LIST), "body", MAX_CANCELS)?;
    Ok(items.iter().map(|item| receipt(find(call, item).and_then(|order| call.cancel(&order)))).collect())
}

pub(super) fn close_position(call: &mut Call<'_>) -> Answer {
    let instrument = instrument(call.params)?;
    call.place(call.closing(instrument, "market"))?;
    Ok(json!([named(instrument, json!({ "posSide": "net" }))]))
}

fn view(order: &Order) -> Value {
    let (ticket, id) = (&order.ticket, order.id.to_string());
    let [trigger, limit] = price_names(ticket.stop_kind().filter(|_| ticket.kind == "conditional"));
    let row = json!({
        "algoId": id, "algoClOrdId": ticket.client_id, "ordId": if order.triggered { id.as_str() } else { "" },
        "ordType": ticket.kind, "side": ticket.side_name(), "sz": decimal(ticket.quantity),
        trigger: ticket.trigger_price().map(decimal), limit: ticket.limit.map_or(AT_MARKET.into(), decimal),
        "state": if order.triggered { "effective" } else { order.status.spelled(["live", "", "canceled"]) },
        "reduceOnly": ticket.reduce_only.to_string(), "cTime": order.placed_ms.to_string(),
    });
    named(ticket.instrument, row)
}

pub(super) fn look_up(call: &mut Call<'_>) -> Answer {
    Ok(json!([view(&find(call, call.params)?)]))
}

fn listed(call: &Call<'_>, wants_pending: bool) -> Answer {
    let kinds = call.params.required("ordType")?;
    let chosen = call.trader.orders().filter(|order| {
        kinds.split(',').any(|kind| kind == order.ticket.kind)
            && order.ticket.conditional
            && order.pending_trigger().is_some() == wants_pending
            && is_chosen(call.params, order.ticket.instrument)
    });
    Ok(chosen.take(call.params.rows("limit", 100, 100) as usize).map(view).collect())
}

pub(super) fn pending(call: &mut Call<'_>) -> Answer {
    listed(call, true)
}

pub(super) fn ended(call: &mut Call<'_>) -> Answer {
    listed(call, false)
}
