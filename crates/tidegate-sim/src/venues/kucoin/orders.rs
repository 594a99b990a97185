//! Places, finds, cancels and describes KuCoin's orders.

use super::{CONTRACTS, ERRORS, SPOT};
use crate::venues::prelude::*;

const IDS: &str = r#"{"orderId":"$id","clientOid":"$client_id"}"#;
pub(super) const CANCELLED: &str = r#"{"cancelledOrderIds":["$id"]}"#;
pub(super) const SPOT_ORDER: &str = r#"{"id":"$id","clientOid":"$client_id","symbol":"$symbol","side":"$side",
    "type":"$type","size":"$quantity","price":"$limit","dealSize":"$filled","dealFunds":"$value","createdAt":$placed,
    "active":$status(true|false|false),"cancelExist":$status(false|false|true),"tradeType":"TRADE"}"#;
pub(super) const STOP: &str = r#"{"id":"$id","clientOid":"$client_id","symbol":"$symbol","side":"$side","type":"$type",
    "size":"$quantity","price":"$limit","status":"NEW","stop":"$direction(entry|loss)","stopPrice":"$trigger",
    "createdAt":$placed,"tradeType":"TRADE"}"#;
pub(super) const CONTRACT_ORDER: &str = r#"{"id":"$id","clientOid":"$client_id","symbol":"$symbol","side":"$side",
    "type":"$type","size":$quantity,"price":"$limit","filledSize":$filled,"filledValue":"$value","createdAt":$placed,
    "updatedAt":$updated,"isActive":$status(true|false|false),"cancelExist":$status(false|false|true),
    "status":"$status(open|done|done)","reduceOnly":$reduce_only,"stopTriggered":$triggered,"stopPrice":"$trigger"}"#;
pub(super) const FILL: &str = r#"{"tradeId":"$id","orderId":"$id","symbol":"$symbol","side":"$side","size":"$filled",
    "price":"$fill_price","liquidity":"taker","createdAt":$updated}"#;

const FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "type",
    kinds: &["market", "limit"],
    quantity: "size",
    price: "price",
    client_id: "clientOid",
    is_client_id: |id| is_identifier(id, 40, "_-"),
    reduce_only: "reduceOnly",
};

fn spec(markets: &Markets, call: &Call<'_>, params: &Params) -> Result<OrderSpec, CallError> {
    let instrument = markets.named(params)?;
    if markets.segment != Segment::Spot {
        params.required("clientOid")?;
    }
    if params.is_true("closeOrder") {
        let client_id = params.required("clientOid")?.to_owned();
        return Ok(OrderSpec { client_id, ..call.closing(instrument, "market")? });
    }
    let quantity = params.amount("funds")?.map(|value| value / call.last_price(instrument.coin));
    let on_rise = matches!(params.get("stop"), Some("up" | "entry"));
    let trigger = params.amount("stopPrice")?.map(|price| Trigger { price, on_rise });
    Ok(OrderSpec {
        trigger,
        conditional: trigger.is_some(),
        ..FIELDS.read_sized(params, instrument, quantity)?
    })
}

fn place_one(markets: &Markets, call: &mut Call<'_>, params: &Params) -> OrderResult {
    call.place(spec(markets, call, params)).map_err(|error| match (markets.segment, error) {
        (Segment::Linear, CallError::DuplicateId) => native(300_018, "clientOid parameter repeated."),
        (Segment::Linear, CallError::InsufficientFunds) => native(300_003, "Balance not enough."),
        (_, error) => error,
    })
}

fn native(code: i32, message: &str) -> CallError {
    CallError::Native(200, code, message.to_owned())
}

pub(super) fn place(markets: &Markets, call: &mut Call<'_>) -> CallResult {
    Ok(markets.order(&place_one(markets, call, call.params)?, IDS))
}

pub(super) fn place_spot_batch(call: &mut Call<'_>) -> CallResult {
    let batch = parse_batch(call.params.json_list("orderList"), "orderList", 5)?;
    let results = batch.iter().map(|item| match place_one(&SPOT, call, item) {
        Ok(order) => merged(SPOT.order(&order, IDS), json!({ "success": true })),
        Err(error) => ERRORS.item(r#"{"success":false,"failMsg":"$message"}"#, error, call.now_ms),
    });
    Ok(results.collect())
}

pub(super) fn place_contract_batch(call: &mut Call<'_>) -> CallResult {
    let batch = parse_batch(call.params.json_list(BARE_LIST), "orders", 20)?;
    let results = batch.iter().map(|item| {
        let result = match place_one(&CONTRACTS, call, item) {
            Ok(order) => CONTRACTS.order(&order, r#"{"orderId":"$id","code":"200000","msg":"success"}"#),
            Err(error) => ERRORS.item(ERRORS.body, error, call.now_ms),
        };
        merged(result, json!({ "clientOid": item.get("clientOid"), "symbol": item.get("symbol") }))
    });
    Ok(results.collect())
}

/// Cancels a spot order, and places another with the same client id.
pub(super) fn replace(call: &mut Call<'_>) -> CallResult {
    let (quantity, limit) = (call.params.amount("newSize")?, call.params.amount("newPrice")?);
    let old = call.cancel(&find_spot(call)?)?.spec;
    let new = OrderSpec { quantity: quantity.unwrap_or(old.quantity), limit: limit.or(old.limit), ..old };
    Ok(SPOT.order(&call.place(Ok(new))?, r#"{"newOrderId":"$id","clientOid":"$client_id"}"#))
}

/// Whether an order is a stop that has not triggered or ended.
pub(super) fn is_waiting(order: &Order) -> bool {
    order.pending_trigger().is_some()
}

fn find(markets: &Markets, call: &Call<'_>) -> OrderResult {
    markets.find(call, call.params.get("orderId"), call.params.get("clientOid"))
}

fn find_spot(call: &Call<'_>) -> OrderResult {
    SPOT.named(call.params)?;
    Some(find(&SPOT, call)?).filter(|order| !is_waiting(order)).ok_or(CallError::UnknownOrder)
}

pub(super) fn find_stop(call: &Call<'_>) -> OrderResult {
    Some(find(&SPOT, call)?).filter(is_waiting).ok_or(CallError::UnknownOrder)
}

pub(super) fn show_spot(call: &mut Call<'_>) -> CallResult {
    Ok(SPOT.order(&find_spot(call)?, SPOT_ORDER))
}

/// A miss is a success with no data, which is the form that is easiest to misread.
pub(super) fn show_contract(call: &mut Call<'_>) -> CallResult {
    Ok(find(&CONTRACTS, call).map_or(Value::Null, |order| CONTRACTS.order(&order, CONTRACT_ORDER)))
}

pub(super) fn cancel_spot(call: &mut Call<'_>) -> CallResult {
    Ok(SPOT.order(&call.cancel(&find_spot(call)?)?, IDS))
}

fn cancel_contract_named(call: &mut Call<'_>, id: Option<&str>, client_id: Option<&str>) -> OrderResult {
    let cancelled = CONTRACTS.find(call, id, client_id).and_then(|order| call.cancel(&order));
    cancelled.map_err(|_| native(100_004, "The order cannot be canceled."))
}

pub(super) fn cancel_contract(call: &mut Call<'_>) -> CallResult {
    let order = cancel_contract_named(call, call.params.get("orderId"), call.params.get("clientOid"))?;
    Ok(CONTRACTS.order(&order, CANCELLED))
}

pub(super) fn cancel_contract_batch(call: &mut Call<'_>) -> CallResult {
    let ids = call.params.json_list("orderIdsList").ok_or(CallError::Parameter("orderIdsList"))?;
    let results = ids.iter().map(|id| match cancel_contract_named(call, Some(text(id)), None) {
        Ok(_) => json!({ "orderId": id, "code": "200", "msg": "success" }),
        Err(error) => merged(ERRORS.item(ERRORS.body, error, call.now_ms), json!({ "orderId": id })),
    });
    Ok(results.collect())
}

pub(super) fn cancel_all(markets: &Markets, call: &mut Call<'_>, is_meant: fn(&Order) -> bool) -> CallResult {
    Ok(json!({ "cancelledOrderIds": markets.cancel_all(call, is_meant, r#""$id""#)? }))
}
