//! Serves the routes that place, change, cancel and find Bitget orders.

use super::errors::describe;
use super::market_data::{category, instrument, selected, symbol};
use super::routes::Api;
use crate::venues::prelude::*;

const CLASSIC: OrderFields = OrderFields {
    side: "side",
    kind: "orderType",
    kinds: &["market", "limit"],
    quantity: "size",
    price: "price",
    client_id: "clientOid",
    is_client_id: |id| is_identifier(id, 49, "-+_#"),
    reduce_only: "reduceOnly",
};
const UNIFIED: OrderFields =
    OrderFields { quantity: "qty", is_client_id: |id| is_identifier(id, 32, ".:/_-"), ..CLASSIC };

pub(super) fn spec(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let api = Api::of(call.path);
    let spec = if api == Api::Unified { UNIFIED } else { CLASSIC }.read(item, instrument(call, item)?)?;
    if let (Api::Spot, Some(sent_ms), Some(window_ms)) =
        (api, item.parsed::<u64>("requestTime"), item.parsed("receiveWindow"))
        && call.now_ms.saturating_sub(sent_ms) > window_ms
    {
        return Err(CallError::Expired);
    }
    Ok(call.sized_in_coins(spec, true))
}

fn find(call: &Call<'_>, item: &Params) -> OrderResult {
    let order = call.trader.find(item.get("orderId"), item.get("clientOid"))?;
    let is_spot = order.spec.instrument.segment == Segment::Spot;
    let api = Api::of(call.path);
    (order.is_ordinary() && (api == Api::Unified || is_spot == (api == Api::Spot)))
        .then(|| order.clone())
        .ok_or(CallError::UnknownOrder)
}

pub(super) fn place(call: &mut Call<'_>, item: &Params) -> OrderResult {
    call.place(spec(call, item))
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Params) -> OrderResult {
    call.cancel(&find(call, item)?)
}

pub(super) fn amend(call: &mut Call<'_>, item: &Params) -> OrderResult {
    call.amend(&find(call, item)?, item, ["qty", "price", ""])
}

/// Changes an order as v2 does, by cancelling it and placing another. The placement can fail after the cancel has
/// succeeded.
pub(super) fn replace(call: &mut Call<'_>, item: &Params) -> OrderResult {
    let [size, price] =
        if Api::of(call.path) == Api::Spot { ["size", "price"] } else { ["newSize", "newPrice"] };
    let (quantity, limit) = (item.required_amount(size)?, Some(item.required_amount(price)?));
    let client_id = item.get("newClientOid").unwrap_or_default().to_owned();
    let old = cancel(call, item)?;
    call.place(Ok(OrderSpec { quantity, limit, client_id, ..old.spec }))
}

pub(super) fn cancel_and_replace(call: &mut Call<'_>) -> CallResult {
    match replace(call, call.params) {
        Ok(order) => Ok(merged(ids(&order), json!({ "success": "success", "msg": null }))),
        Err(error @ (CallError::Parameter(_) | CallError::UnknownOrder)) => Err(error),
        Err(error) => {
            Ok(json!({ "orderId": null, "success": "failure", "msg": describe(error, Api::Spot).1 }))
        }
    }
}

pub(super) fn ids(order: &Order) -> Value {
    let (id, client_id) = (order.id.to_string(), &order.spec.client_id);
    json!({ "clientOid": if client_id.is_empty() { &id } else { client_id }, "orderId": id })
}

pub(super) fn single(call: &mut Call<'_>, act: OrderAction) -> CallResult {
    Ok(ids(&act(call, call.params)?))
}

pub(super) fn batch(call: &mut Call<'_>, act: OrderAction) -> CallResult {
    let api = Api::of(call.path);
    let is_unified = api == Api::Unified;
    let list = ["orderList", "orderIdList", BARE_LIST].iter().find_map(|name| call.params.json_list(name));
    let items = parse_batch(list, "orderList", if is_unified { 20 } else { 50 })?;
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    for item in items {
        let [id, client_id] = ["orderId", "clientOid"].map(|name| item.get(name).unwrap_or_default());
        let given = json!({ "orderId": id, "clientOid": client_id });
        match act(call, &item).map_err(|error| describe(error, api)) {
            Ok(order) => rows.push(ids(&order)),
            Err((code, text)) if is_unified => rows.push(merged(given, json!({ "code": code, "msg": text }))),
            Err((code, text)) => failures.push(merged(given, json!({ "errorCode": code, "errorMsg": text }))),
        }
    }
    Ok(if is_unified { rows.into() } else { json!({ "successList": rows, "failureList": failures }) })
}

pub(super) fn cancel_listed_or_all(call: &mut Call<'_>) -> CallResult {
    if call.params.get("orderIdList").is_some() { batch(call, cancel) } else { cancel_all(call) }
}

pub(super) fn cancel_all(call: &mut Call<'_>) -> CallResult {
    let selected = selected(call)?;
    let cancelled = call.cancel_all(|order| order.is_ordinary() && selected.contains(&order.spec.instrument));
    Ok(receipts(call, &cancelled.iter().map(ids).collect()))
}

/// Builds the reply of a route that acts on every order or position in a symbol or a product.
pub(super) fn receipts(call: &Call<'_>, rows: &Value) -> Value {
    match Api::of(call.path) {
        Api::Spot => json!({ "symbol": call.params.get("symbol") }),
        Api::Futures => json!({ "successList": rows, "failureList": [] }),
        Api::Unified => json!({ "list": rows }),
    }
}

pub(super) fn view(order: &Order, api: Api) -> Value {
    let spec = &order.spec;
    let [quantity, filled, average] =
        [spec.quantity, order.filled(), order.fill_price().unwrap_or(0.0)].map(decimal);
    let [placed, updated] = [order.placed_ms, order.updated_ms].map(|ms| ms.to_string());
    let status =
        order.status.label(["live", "filled", if api == Api::Futures { "canceled" } else { "cancelled" }]);
    let mut own = if api == Api::Unified {
        json!({ "qty": quantity, "cumExecQty": filled, "avgPrice": average, "orderStatus": status,
                "category": category(spec.instrument), "createdTime": placed, "updatedTime": updated })
    } else {
        json!({ "size": quantity, "baseVolume": filled, "priceAvg": average, "status": status,
                "cTime": placed, "uTime": updated })
    };
    if api == Api::Futures {
        own = merged(own, json!({ "state": status, "posSide": "net", "posMode": "one_way_mode" }));
    }
    let shared = json!({ "symbol": symbol(spec.instrument), "side": spec.side_name(), "orderType": spec.kind,
                         "price": decimal(spec.limit.unwrap_or(0.0)) });
    merged(merged(ids(order), shared), own)
}

pub(super) fn look_up(call: &mut Call<'_>) -> CallResult {
    let api = Api::of(call.path);
    let row = view(&find(call, call.params)?, api);
    Ok(if api == Api::Spot { json!([row]) } else { row })
}

/// Formats a fill. Only a unified account's has the order's client id.
fn fill(order: &Order, api: Api) -> Value {
    let (spec, id, time) = (&order.spec, order.id.to_string(), order.updated_ms.to_string());
    let [price, quantity, cost] = [order.price, order.filled(), order.price * order.filled()].map(decimal);
    let own = match api {
        Api::Spot => {
            json!({ "tradeId": id, "priceAvg": price, "size": quantity, "amount": cost, "cTime": time })
        }
        Api::Futures => json!({ "tradeId": id, "price": price, "baseVolume": quantity, "quoteVolume": cost,
                                "posMode": "one_way_mode", "cTime": time }),
        Api::Unified => merged(
            ids(order),
            json!({ "execId": id, "execPrice": price, "execQty": quantity, "execValue": cost,
                                "category": category(spec.instrument), "createdTime": time }),
        ),
    };
    let shared = json!({ "orderId": id, "symbol": symbol(spec.instrument), "side": spec.side_name(), "orderType": spec.kind });
    merged(shared, own)
}

pub(super) fn list(call: &Call<'_>, listing: Listing) -> CallResult {
    let api = Api::of(call.path);
    let wants_all = api == Api::Unified && call.params.get("category").is_none();
    let selected = if wants_all { Vec::new() } else { selected(call)? };
    let is_selected =
        |order: &&Order| order.is_ordinary() && (wants_all || selected.contains(&order.spec.instrument));
    let orders = call.orders(listing).filter(is_selected).take(call.params.rows("limit", 100, 100) as usize);
    let row = if listing == Listing::Fills { fill } else { view };
    let rows: Value = orders.map(|order| row(order, api)).collect();
    Ok(match api {
        Api::Spot => rows,
        Api::Futures if listing == Listing::Fills => json!({ "fillList": rows, "endId": null }),
        Api::Futures => json!({ "entrustedList": rows, "endId": null }),
        Api::Unified => json!({ "list": rows, "cursor": null }),
    })
}
