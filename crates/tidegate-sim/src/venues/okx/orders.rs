//! Serves the routes that place, amend, cancel and find OKX orders. A single order is handled as a batch of one.

use super::errors::describe;
use super::market_data::{instrument, is_selected, with_instrument};
use crate::venues::prelude::*;

const MAX_OPEN_ORDERS: usize = 4_000;
const MAX_OPEN_ORDERS_PER_INSTRUMENT: usize = 500;
const STATES: [&str; 3] = ["live", "filled", "canceled"];
const ORDER_FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "ordType",
    kinds: &["market", "limit", "post_only", "fok", "ioc"],
    quantity: "sz",
    price: "px",
    client_id: "clOrdId",
    is_client_id: |id| is_identifier(id, 32, ""),
    reduce_only: "reduceOnly",
};

fn spec(call: &Call<'_>, item: &Params) -> Result<OrderSpec, CallError> {
    let spec = ORDER_FIELDS.read(item, instrument(item)?)?;
    item.required("tdMode")?;
    if call.trader.open_orders_in(spec.instrument) >= MAX_OPEN_ORDERS_PER_INSTRUMENT
        || call.trader.open_orders().count() >= MAX_OPEN_ORDERS
    {
        return Err(CallError::TooManyOpenOrders);
    }
    Ok(call.sized_in_coins(spec, item.get("tgtCcy") != Some("base_ccy")))
}

fn find(call: &Call<'_>, item: &Params) -> OrderResult {
    let instrument = instrument(item)?;
    let order = call.trader.find(item.get("ordId"), item.get("clOrdId"))?;
    (order.spec.instrument == instrument && order.is_ordinary())
        .then(|| order.clone())
        .ok_or(CallError::UnknownOrder)
}

/// Runs `act` on each item, and replies with a result for each. `not_open_code` is the action's error code for an order
/// that is not open.
fn results(call: &mut Call<'_>, not_open_code: &'static str, act: OrderAction) -> CallResult {
    let ts = call.now_ms.to_string();
    let rows = call.each_item(act).into_iter().map(|(item, outcome)| match outcome {
        Ok(order) => json!({ "ordId": order.id.to_string(), "clOrdId": order.spec.client_id, "ts": ts,
                             "sCode": "0", "sMsg": "" }),
        Err(error) => {
            let (_, code, text) = describe(&error);
            let code = if error == CallError::UnknownOrder { not_open_code } else { code };
            let [id, client_id] = ["ordId", "clOrdId"].map(|name| item.get(name).unwrap_or_default());
            json!({ "ordId": id, "clOrdId": client_id, "ts": ts, "sCode": code, "sMsg": text })
        }
    });
    Ok(rows.collect())
}

pub(super) fn place(call: &mut Call<'_>) -> CallResult {
    results(call, "51603", |call, item| call.place(spec(call, item)))
}

pub(super) fn amend(call: &mut Call<'_>) -> CallResult {
    results(call, "51503", |call, item| call.amend(&find(call, item)?, item, ["newSz", "newPx", ""]))
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    results(call, "51400", |call, item| call.cancel(&find(call, item)?))
}

pub(super) fn view(order: &Order) -> Value {
    let spec = &order.spec;
    let row = json!({
        "ordId": order.id.to_string(), "clOrdId": spec.client_id, "ordType": spec.kind,
        "side": spec.side_name(), "sz": decimal(spec.quantity), "accFillSz": decimal(order.filled()),
        "px": spec.limit.map(decimal).unwrap_or_default(),
        "avgPx": order.fill_price().map(decimal).unwrap_or_default(),
        "state": order.status.label(STATES),
        "reduceOnly": spec.reduce_only.to_string(),
        "cTime": order.placed_ms.to_string(), "uTime": order.updated_ms.to_string(),
    });
    with_instrument(spec.instrument, row)
}

pub(super) fn look_up(call: &mut Call<'_>) -> CallResult {
    Ok(json!([view(&find(call, call.params)?)]))
}

fn fill(order: &Order) -> Value {
    let row = json!({
        "tradeId": order.id.to_string(), "ordId": order.id.to_string(), "clOrdId": order.spec.client_id,
        "fillPx": decimal(order.price), "fillSz": decimal(order.filled()), "execType": "T",
        "side": order.spec.side_name(), "ts": order.updated_ms.to_string(),
    });
    with_instrument(order.spec.instrument, row)
}

pub(super) fn list(call: &Call<'_>, listing: Listing) -> CallResult {
    let selected = call.orders(listing).filter(|order| {
        order.is_ordinary()
            && is_selected(call.params, order.spec.instrument)
            && call.params.get("state").is_none_or(|state| state == order.status.label(STATES))
    });
    let row = if listing == Listing::Fills { fill } else { view };
    Ok(selected.take(call.params.rows("limit", 100, 100) as usize).map(row).collect())
}
