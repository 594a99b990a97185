//! Places, edits, finds and describes Deribit's orders.

use super::{markets, markets_of};
use crate::venues::prelude::*;

pub(super) const ORDER: &str = r#"{"order_id":"$id","label":"$client_id","instrument_name":"$symbol","direction":"$side",
    "order_type":"$kind","order_state":"$state","amount":$quantity,"filled_amount":$filled,"price":$limit,
    "average_price":$fill_price,"trigger_price":$trigger,"stop_price":$trigger,"triggered":$triggered,
    "reduce_only":$reduce_only,"creation_timestamp":$placed,"last_update_timestamp":$updated}"#;
pub(super) const FILL: &str = r#"{"trade_id":"$id","order_id":"$id","label":"$client_id","instrument_name":"$symbol",
    "direction":"$side","order_type":"$type","amount":$filled,"price":$fill_price,"timestamp":$updated}"#;

const FIELDS: OrderFields = OrderFields {
    side: "direction",
    kind: "type",
    kinds: &["market", "limit"],
    quantity: "amount",
    price: "price",
    client_id: "label",
    is_client_id: |label| label.len() <= 64,
    reduce_only: "reduce_only",
};
const STOP_LOSS: OrderFields = OrderFields { kinds: &["stop_market", "stop_limit"], ..FIELDS };
const TAKE_PROFIT: OrderFields = OrderFields { kinds: &["take_market", "take_limit"], ..FIELDS };

pub(super) fn view(order: &Order) -> Value {
    markets_of(order.spec.instrument.segment).order(order, ORDER)
}

fn spec(call: &Call<'_>, side: &str) -> Result<OrderSpec, CallError> {
    if call.params.parsed::<u64>("valid_until").is_some_and(|until_ms| until_ms < call.now_ms) {
        return Err(CallError::Expired);
    }
    let params = call.params.clone().after([("direction".to_owned(), side.to_owned())]);
    let instrument = markets(call).named(&params)?;
    let (fields, stop) = match params.required("type")?.split('_').next() {
        Some("stop") => (STOP_LOSS, StopKind::StopLoss),
        Some("take") => (TAKE_PROFIT, StopKind::TakeProfit),
        _ => return FIELDS.read(&params, instrument),
    };
    Ok(fields.read(&params, instrument)?.with_stop(stop, params.required_amount("trigger_price")?))
}

pub(super) fn place(call: &mut Call<'_>, side: &str) -> CallResult {
    let spec = spec(call, side).map(|spec| OrderSpec { may_repeat_id: true, ..spec });
    Ok(json!({ "order": view(&call.place(spec)?), "trades": [] }))
}

pub(super) fn find(call: &Call<'_>) -> OrderResult {
    call.trader.find(Some(call.params.required("order_id")?), None).cloned()
}

pub(super) fn edit(call: &mut Call<'_>) -> CallResult {
    let order = call.amend(&find(call)?, call.params, ["amount", "price", "trigger_price"])?;
    Ok(json!({ "order": view(&order), "trades": [] }))
}

pub(super) fn cancel_by_label(call: &mut Call<'_>) -> CallResult {
    let label = call.params.required("label")?;
    Ok(json!(call.cancel_all(|order| order.spec.client_id == label).len()))
}

/// Whether Deribit still lists an order. It does so until 30 minutes after the order has ended.
pub(super) fn is_recent(call: &Call<'_>, order: &Order) -> bool {
    order.status == Status::Open || call.now_ms < order.updated_ms + 30 * MINUTE_MS
}

/// Lists the orders under the call's currency. Every simulated instrument is under USDT.
pub(super) fn in_currency<'a>(
    call: &'a Call<'_>,
    listing: Listing,
) -> Result<impl Iterator<Item = &'a Order>, CallError> {
    let is_usdt = call.params.required("currency")? == "USDT";
    Ok(call.orders(listing).filter(move |order| is_usdt && is_recent(call, order)))
}

pub(super) fn by_label(call: &mut Call<'_>) -> CallResult {
    let label = call.params.required("label")?;
    Ok(in_currency(call, Listing::All)?.filter(|order| order.spec.client_id == label).map(view).collect())
}
