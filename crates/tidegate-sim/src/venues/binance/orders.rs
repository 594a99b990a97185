//! Serves the routes that place, cancel and find Binance orders.

use super::Product;
use super::call::Call;
use super::errors::{bad_request, describe};
use super::order_views as views;
use crate::venues::prelude::*;

/// The parameter names and reply format of one set of order routes. Futures has a second set for conditional orders.
#[derive(Clone, Copy, Debug)]
struct OrderApi {
    conditional: bool,
    id: &'static str,
    new_client_id: &'static str,
    client_id: &'static str,
    trigger_price: &'static str,
    view: fn(&Order) -> Value,
}

const ORDINARY: OrderApi = OrderApi {
    conditional: false,
    id: "orderId",
    new_client_id: "newClientOrderId",
    client_id: "origClientOrderId",
    trigger_price: "stopPrice",
    view: views::order,
};

const CONDITIONAL: OrderApi = OrderApi {
    conditional: true,
    id: "algoId",
    new_client_id: "clientAlgoId",
    client_id: "clientAlgoId",
    trigger_price: "triggerPrice",
    view: views::conditional,
};

const OPTIONS: OrderApi = OrderApi { new_client_id: "clientOrderId", client_id: "clientOrderId", ..ORDINARY };

/// Returns the names of a segment's order types. A name says whether the type has a trigger and a limit price.
pub(super) fn order_types(segment: Segment) -> &'static [&'static str] {
    if segment == Segment::Spot {
        &[
            "MARKET",
            "LIMIT",
            "LIMIT_MAKER",
            "STOP_LOSS",
            "STOP_LOSS_LIMIT",
            "TAKE_PROFIT",
            "TAKE_PROFIT_LIMIT",
        ]
    } else {
        &["MARKET", "LIMIT", "STOP_MARKET", "STOP", "TAKE_PROFIT_MARKET", "TAKE_PROFIT"]
    }
}

impl OrderApi {
    /// Returns the set that the call's route belongs to. Binance calls conditional orders algo orders.
    fn of(call: &Call<'_>) -> Self {
        if call.is_options() {
            return OPTIONS;
        }
        if call.path.contains("algo") || call.path.contains("Algo") { CONDITIONAL } else { ORDINARY }
    }

    fn lists(self, order: &Order) -> bool {
        if self.conditional { order.spec.conditional } else { order.is_ordinary() }
    }

    /// Whether these routes list the order as open. A conditional order that has triggered is open only on the ordinary
    /// routes.
    fn is_open(self, order: &Order) -> bool {
        order.status == Status::Open && order.is_ordinary() != self.conditional
    }
}

pub(super) fn spec(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let (api, instrument, is_spot) = (OrderApi::of(call), call.instrument_in(item)?, call.is_spot());
    let last_price = call.last_price(instrument.coin);
    let side = match item.required("side")? {
        "BUY" => Side::Buy,
        "SELL" => Side::Sell,
        _ => return Err(bad_request(-1117, "Invalid side.")),
    };
    let name = item.required("type")?;
    let stop = match name.split('_').next() {
        Some("STOP") => Some(StopKind::StopLoss),
        Some("TAKE") => Some(StopKind::TakeProfit),
        _ => None,
    };
    let kind = order_types(instrument.segment).iter().find(|kind| **kind == name);
    let kind = kind.filter(|_| stop.is_some() || !api.conditional);
    let kind = kind.ok_or_else(|| bad_request(-1116, "Invalid orderType."))?;
    let closes_position = !is_spot && stop.is_some() && item.is_true("closePosition");
    let quantity = match item.amount("quoteOrderQty")? {
        Some(budget) if is_spot => budget / last_price,
        _ if closes_position => WHOLE_POSITION,
        _ => item.required_amount("quantity")?,
    };
    let has_limit = if is_spot { name.contains("LIMIT") } else { !name.contains("MARKET") };
    let mut spec = OrderSpec {
        limit: has_limit.then(|| item.required_amount("price")).transpose()?,
        reduce_only: closes_position || (!is_spot && item.is_true("reduceOnly")),
        conditional: api.conditional,
        ..OrderSpec::market(instrument, kind, side, quantity)
    };
    if let Some(stop) = stop {
        spec = spec.with_stop(stop, item.required_amount(api.trigger_price)?);
    }
    match spec.trigger.is_some_and(|trigger| trigger.is_reached(last_price)) {
        true if is_spot => Err(bad_request(-2010, "Stop price would trigger immediately.")),
        true => Err(bad_request(-2021, "Order would immediately trigger.")),
        false => Ok(OrderSpec { client_id: client_id(call, item.get(api.new_client_id))?, ..spec }),
    }
}

/// Checks the client id of a new order, or makes one up if there is none.
fn client_id(call: &Call<'_>, given: Option<&str>) -> Result<String, CallError> {
    let punctuation = if call.is_spot() { "-_" } else { "-_.:/" };
    let longest = if call.context.product == Product::Portfolio && !call.is_spot() { 32 } else { 36 };
    match given {
        None => Ok(format!("sim-{}", call.account().next_id())),
        Some(id) if is_identifier(id, longest, punctuation) => Ok(id.to_owned()),
        Some(_) if call.is_spot() => {
            Err(bad_request(-1100, "Illegal characters found in parameter 'newClientOrderId'."))
        }
        Some(_) => Err(bad_request(-4015, "Client order id is not valid.")),
    }
}

fn find<'a>(call: &'a Call<'_>, item: &Params) -> Result<Option<&'a Order>, CallError> {
    let api = OrderApi::of(call);
    let order = match (item.parsed(api.id), item.get(api.client_id)) {
        (Some(id), _) => call.account().order(id),
        (None, Some(client_id)) => call.account().order_by_client_id(client_id),
        (None, None) => return Err(CallError::Parameter(api.id)),
    };
    let wanted = if api.conditional { call.instruments()? } else { vec![call.instrument_in(item)?] };
    Ok(order.filter(|order| api.lists(order) && wanted.contains(&order.spec.instrument)))
}

/// Returns the orders that the call's set of routes lists, in the instruments that it names, oldest first.
fn selected<'a>(call: &'a Call<'_>) -> Result<impl Iterator<Item = &'a Order>, CallError> {
    let (api, wanted) = (OrderApi::of(call), call.instruments()?);
    Ok(call
        .account()
        .orders()
        .filter(move |order| api.lists(order) && wanted.contains(&order.spec.instrument)))
}

/// Replies with the first `limit` orders from `startTime`, or else with the latest `limit`.
fn page<'a>(
    params: &Params,
    orders: impl Iterator<Item = &'a Order>,
    view: fn(&Order) -> Value,
) -> CallResult {
    let (start_ms, end_ms) = (params.parsed("startTime"), params.parsed("endTime"));
    let span = start_ms.unwrap_or(0)..=end_ms.unwrap_or(u64::MAX);
    let orders: Vec<&Order> = orders.filter(|order| span.contains(&order.placed_ms)).collect();
    let limit = params.rows("limit", 500, 1000) as usize;
    let skipped = if start_ms.is_some() { 0 } else { orders.len().saturating_sub(limit) };
    Ok(orders.into_iter().skip(skipped).take(limit).map(view).collect())
}

/// Runs each item of a futures batch by itself, so that the reply mixes orders and errors.
pub(super) fn batch(items: &[Value], max: usize, mut run: impl FnMut(&Params) -> CallResult) -> CallResult {
    if !(1..=max).contains(&items.len()) {
        return Err(bad_request(-1130, format!("A batch takes 1 to {max} orders.")));
    }
    let results = items.iter().map(|item| run(&Params::of_object(item)));
    Ok(results.map(|result| result.unwrap_or_else(|error| describe(&error, false).1)).collect())
}

/// Places an order directly on the account, because Binance's stats count rejected calls and not rejected orders.
pub(super) fn place(call: &mut Call<'_>, item: &Params) -> CallResult {
    let (spec, market, now_ms) = (spec(call, item)?, call.market, call.now_ms);
    Ok(views::placed(&call.account_mut().place(market, now_ms, spec)?))
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Params) -> CallResult {
    let order = find(call, item)?.filter(|order| OrderApi::of(call).is_open(order)).cloned();
    Ok(views::cancelled(&call.cancel(&order.ok_or(CallError::UnknownOrder)?)?))
}

/// Changes the quantity and price of a futures limit order.
pub(super) fn amend(call: &mut Call<'_>, item: &Params) -> CallResult {
    for name in ["side", "quantity", "price"] {
        item.required(name)?;
    }
    let order = find(call, item)?.filter(|order| order.status == Status::Open).cloned();
    let order = order.ok_or_else(no_such_order)?;
    Ok(views::order(&call.amend(&order, item, ["quantity", "price", ""])?))
}

/// Cancels a spot order and places another. Either step can fail by itself, and the error then reports both.
pub(super) fn cancel_and_replace(call: &mut Call<'_>) -> CallResult {
    let params = call.params;
    let stops_on_failure = params.required("cancelReplaceMode")? == "STOP_ON_FAILURE";
    spec(call, params)?;
    let [id, client_id] =
        ["cancelOrderId", "cancelOrigClientOrderId"].map(|name| params.get(name).unwrap_or_default());
    let old = json!({ "symbol": params.required("symbol")?, ORDINARY.id: id, ORDINARY.client_id: client_id });
    let cancelled = cancel(call, &Params::of_object(&old));
    let placed = (cancelled.is_ok() || !stops_on_failure).then(|| place(call, params));
    let report = |step: &Option<CallResult>| match step {
        None => ("NOT_ATTEMPTED", Value::Null),
        Some(Ok(order)) => ("SUCCESS", order.clone()),
        Some(Err(error)) => ("FAILURE", describe(error, true).1),
    };
    let [(cancel_result, cancelled), (new_result, placed)] = [Some(cancelled), placed].each_ref().map(report);
    let data = json!({ "cancelResult": cancel_result, "newOrderResult": new_result,
                       "cancelResponse": cancelled, "newOrderResponse": placed });
    let (status, code, message) = match (cancel_result, new_result) {
        ("SUCCESS", "SUCCESS") => return Ok(data),
        ("SUCCESS", _) | (_, "SUCCESS") => (409, -2021, "Order cancel-replace partially failed."),
        _ => (400, -2022, "Order cancel-replace failed."),
    };
    Err(CallError::NativeBody(status, json!({ "code": code, "msg": message, "data": data })))
}

/// Places or amends each order of a futures batch.
pub(super) fn order_batch(call: &mut Call<'_>, act: fn(&mut Call<'_>, &Params) -> CallResult) -> CallResult {
    let items = call.params.json_list("batchOrders").ok_or(CallError::Parameter("batchOrders"))?;
    batch(&items, 5, |item| act(call, item))
}

pub(super) fn cancel_batch(call: &mut Call<'_>) -> CallResult {
    let symbol = call.params.required("symbol")?;
    // ccxt writes the names of these lists in lower case.
    let items: Option<Vec<_>> = [ORDINARY.id, ORDINARY.client_id].into_iter().find_map(|field| {
        let name = format!("{field}List");
        let ids = call.params.json_list(&name).or_else(|| call.params.json_list(&name.to_lowercase()))?;
        Some(ids.iter().map(|id| json!({ "symbol": symbol, field: id })).collect())
    });
    batch(&items.ok_or(CallError::Parameter("orderIdList"))?, 10, |item| cancel(call, item))
}

pub(super) fn no_such_order() -> CallError {
    bad_request(-2013, "Order does not exist.")
}

pub(super) fn look_up(call: &mut Call<'_>) -> CallResult {
    let order = find(call, call.params)?.ok_or_else(no_such_order)?;
    Ok((OrderApi::of(call).view)(order))
}

pub(super) fn cancel_all(call: &mut Call<'_>) -> CallResult {
    call.instrument()?;
    let (api, wanted) = (OrderApi::of(call), call.instruments()?);
    let cancelled = call.cancel_all(|order| api.is_open(order) && wanted.contains(&order.spec.instrument));
    match call.context.segment {
        Segment::Spot if cancelled.is_empty() => Err(CallError::UnknownOrder),
        Segment::Spot => Ok(cancelled.iter().rev().map(views::cancelled).collect()),
        _ => Ok(json!({ "code": 200, "msg": "The operation of cancel all open order is done." })),
    }
}

pub(super) fn open(call: &mut Call<'_>) -> CallResult {
    let api = OrderApi::of(call);
    Ok(selected(call)?.filter(|order| api.is_open(order)).map(api.view).collect())
}

pub(super) fn history(call: &mut Call<'_>) -> CallResult {
    page(call.params, selected(call)?, OrderApi::of(call).view)
}

pub(super) fn fills(call: &mut Call<'_>) -> CallResult {
    let id: Option<u64> = call.params.parsed("orderId");
    let is_wanted = |order: &&Order| order.status == Status::Filled && id.is_none_or(|id| id == order.id);
    page(call.params, selected(call)?.filter(is_wanted), views::trade)
}
