//! Serves the routes that place, amend, cancel and find Bybit orders.

use super::errors::{EXTRA, describe};
use super::market_data::{instrument, page, selected, symbol};
use crate::venues::prelude::*;

const STATUSES: [&str; 3] = ["New", "Filled", "Cancelled"];
const ORDER_FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "orderType",
    kinds: &["Market", "Limit"],
    quantity: "qty",
    price: "price",
    client_id: "orderLinkId",
    is_client_id: |id| is_identifier(id, 36, "-_"),
    reduce_only: "reduceOnly",
};

fn spec(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let instrument = instrument(call, item)?;
    let closes = item.parsed("qty") == Some(0.0) && item.is_true("reduceOnly");
    let mut spec = ORDER_FIELDS.read_sized(item, instrument, closes.then_some(WHOLE_POSITION))?;
    spec.trigger = item.amount("triggerPrice")?.map(|price| match item.get("triggerDirection") {
        Some(direction) => Trigger { price, on_rise: direction == "1" },
        None => Trigger::towards(price, call.last_price(instrument.coin)),
    });
    // Bybit does not say how long it remembers a client id, so the simulator rejects a repeat only while the first
    // order is open.
    let same_id = call.trader.find(None, item.get("orderLinkId"));
    if same_id.is_ok_and(|order| order.status == Status::Open) {
        return Err(CallError::DuplicateId);
    }
    Ok(call.sized_in_coins(spec, item.get("marketUnit") != Some("baseCoin")))
}

fn find(call: &Call<'_>, item: &Params) -> OrderResult {
    let instrument = instrument(call, item)?;
    let order = call.trader.find(item.get("orderId"), item.get("orderLinkId"))?;
    (order.spec.instrument == instrument).then(|| order.clone()).ok_or(CallError::UnknownOrder)
}

pub(super) fn place(call: &mut Call<'_>, item: &Params) -> OrderResult {
    call.place(spec(call, item))
}

pub(super) fn amend(call: &mut Call<'_>, item: &Params) -> OrderResult {
    call.amend(&find(call, item)?, item, ["qty", "price", "triggerPrice"])
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Params) -> OrderResult {
    let order = find(call, item)?;
    // On spot, a cancel must say whether the order is a stop.
    let names_stop = item.get("orderFilter").is_some_and(|filter| filter != "Order");
    if order.spec.instrument.segment == Segment::Spot && order.pending_trigger().is_some() && !names_stop {
        return Err(CallError::UnknownOrder);
    }
    call.cancel(&order)
}

/// Each stop that `trading-stop` can set, with the names of its trigger price, size and limit price.
const POSITION_STOPS: [(StopKind, [&str; 3]); 2] = [
    (StopKind::StopLoss, ["stopLoss", "slSize", "slLimitPrice"]),
    (StopKind::TakeProfit, ["takeProfit", "tpSize", "tpLimitPrice"]),
];

/// Sets a position's stop-loss or take-profit. A stop on the whole position replaces the previous one, and a price of
/// zero only removes that one. Partial stops accumulate.
pub(super) fn set_trading_stop(call: &mut Call<'_>) -> CallResult {
    let (params, instrument) = (call.params, instrument(call, call.params)?);
    let is_partial = params.get("tpslMode") == Some("Partial");
    for (kind, [trigger, size, limit]) in POSITION_STOPS {
        if params.get(trigger).is_none() {
            continue;
        }
        let (price, limit) = (params.amount_unless_zero(trigger)?, params.amount(limit)?);
        let quantity = if is_partial { params.required_amount(size)? } else { WHOLE_POSITION };
        let closing = call.closing(instrument, if limit.is_some() { "Limit" } else { "Market" })?;
        if !is_partial {
            call.cancel_all(|Order { spec, .. }| {
                spec.instrument == instrument
                    && spec.quantity == WHOLE_POSITION
                    && spec.stop_kind() == Some(kind)
            });
        }
        if let Some(price) = price {
            call.place(Ok(OrderSpec { quantity, limit, ..closing }.with_stop(kind, price)))?;
        }
    }
    Ok(json!({}))
}

fn status(order: &Order) -> &'static str {
    if order.pending_trigger().is_some() { "Untriggered" } else { order.status.label(STATUSES) }
}

fn ids(order: &Order) -> Value {
    json!({ "orderId": uuid(order), "orderLinkId": order.spec.client_id })
}

pub(super) fn single(call: &mut Call<'_>, act: OrderAction) -> CallResult {
    Ok(ids(&act(call, call.params)?))
}

pub(super) fn batch(call: &mut Call<'_>, act: OrderAction) -> CallResult {
    let params = call.params;
    let results = call.each_item(act).into_iter().map(|(item, outcome)| {
        let (ids, (code, text)) = match outcome {
            Ok(order) => (ids(&order), (0, "OK".to_owned())),
            Err(error) => {
                let ids =
                    json!({ "orderId": "", "orderLinkId": item.get("orderLinkId").unwrap_or_default() });
                (ids, describe(error, params))
            }
        };
        let row = merged(ids, json!({ "category": params.get("category"), "symbol": item.get("symbol") }));
        (row, json!({ "code": code, "msg": text }))
    });
    let (rows, codes): (Vec<_>, Vec<_>) = results.unzip();
    Ok(json!({ "list": rows, EXTRA: { "list": codes } }))
}

pub(super) fn cancel_all(call: &mut Call<'_>) -> CallResult {
    let selected = selected(call)?;
    let cancelled = call.cancel_all(|order| selected.contains(&order.spec.instrument));
    Ok(json!({ "list": cancelled.iter().map(ids).collect::<Value>(), "success": "1" }))
}

pub(super) fn view(order: &Order) -> Value {
    let spec = &order.spec;
    let row = json!({
        "symbol": symbol(spec.instrument), "orderType": spec.kind, "timeInForce": "GTC",
        "side": if spec.side == Side::Buy { "Buy" } else { "Sell" }, "reduceOnly": spec.reduce_only,
        "price": decimal(spec.limit.unwrap_or(0.0)), "qty": decimal(spec.quantity),
        "triggerPrice": spec.trigger_price().map(decimal).unwrap_or_default(),
        "avgPrice": order.fill_price().map(decimal).unwrap_or_default(),
        "cumExecQty": decimal(order.filled()),
        "orderStatus": status(order),
        "createdTime": order.placed_ms.to_string(), "updatedTime": order.updated_ms.to_string(),
    });
    merged(ids(order), row)
}

pub(super) fn fill(order: &Order) -> Value {
    let fill = json!({
        "execId": order.id.to_string(), "execType": "Trade", "execPrice": decimal(order.price),
        "execQty": decimal(order.filled()), "execTime": order.updated_ms.to_string(), "isMaker": false,
    });
    merged(view(order), fill)
}

/// Lists orders or fills. A look-up by id finds an order of any status, and gives an empty list if there is none.
pub(super) fn list(call: &Call<'_>, listing: Listing) -> CallResult {
    let (selected, params) = (selected(call)?, call.params);
    let is_selected = |order: &&Order| {
        selected.contains(&order.spec.instrument)
            && params.get("orderStatus").is_none_or(|wanted| wanted == status(order))
            && (listing != Listing::Fills || order.status == Status::Filled)
    };
    let row = if listing == Listing::Fills { fill } else { view };
    let (id, client_id) = (params.get("orderId"), params.get("orderLinkId"));
    if id.or(client_id).is_some() {
        return page(call, call.trader.find(id, client_id).ok().filter(is_selected).map(row));
    }
    page(call, call.orders(listing).filter(is_selected).take(params.rows("limit", 20, 50) as usize).map(row))
}
