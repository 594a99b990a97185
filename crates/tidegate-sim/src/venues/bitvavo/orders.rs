//! Places, amends, cancels and describes Bitvavo's orders.

use super::SPOT;
use crate::venues::prelude::*;

pub(super) const IDS: &str = r#"{"orderId":"$uuid","clientOrderId":"$client_id"}"#;
pub(super) const ORDER: &str = r#"{"orderId":"$uuid","clientOrderId":"$client_id","market":"$symbol",
    "created":$placed,"updated":$updated,"status":"$state(new|filled|canceled|awaitingTrigger)","side":"$side",
    "orderType":"$kind","amount":"$quantity","amountRemaining":"$left","price":"$limit","triggerPrice":"$trigger",
    "filledAmount":"$filled","filledAmountQuote":"$value"}"#;
pub(super) const FILL: &str = r#"{"id":"$id","orderId":"$uuid","clientOrderId":"$client_id","timestamp":$updated,
    "market":"$symbol","side":"$side","amount":"$filled","price":"$fill_price","taker":true}"#;

const FIELDS: OrderFields = OrderFields {
    side: "side",
    kind: "orderType",
    kinds: &["market", "limit"],
    quantity: "amount",
    price: "price",
    client_id: "clientOrderId",
    is_client_id: |id| id.len() == 36 && is_identifier(id, 36, "-"),
    reduce_only: "",
};
const STOP_LOSS: OrderFields = OrderFields { kinds: &["stopLoss", "stopLossLimit"], ..FIELDS };
const TAKE_PROFIT: OrderFields = OrderFields { kinds: &["takeProfit", "takeProfitLimit"], ..FIELDS };

fn spec(call: &Call<'_>) -> Result<OrderSpec, CallError> {
    let (params, instrument) = (call.params, SPOT.named(call.params)?);
    params.required("operatorId")?;
    let quantity = params.amount("amountQuote")?.map(|value| value / call.last_price(instrument.coin));
    let (fields, stop) = match params.required("orderType")?.trim_end_matches("Limit") {
        "stopLoss" => (STOP_LOSS, StopKind::StopLoss),
        "takeProfit" => (TAKE_PROFIT, StopKind::TakeProfit),
        _ => return FIELDS.read_sized(params, instrument, quantity),
    };
    Ok(fields
        .read_sized(params, instrument, quantity)?
        .with_stop(stop, params.required_amount("triggerAmount")?))
}

pub(super) fn find(call: &Call<'_>) -> OrderResult {
    SPOT.named(call.params)?;
    // Bitvavo refuses a parameter that it does not know, and ccxt passes this one of its own along.
    if call.params.get("trigger").is_some() {
        return Err(CallError::Parameter("trigger"));
    }
    SPOT.find(call, call.params.get("orderId"), call.params.get("clientOrderId"))
}

pub(super) fn place(call: &mut Call<'_>) -> CallResult {
    Ok(SPOT.order(&call.place(spec(call))?, ORDER))
}

pub(super) fn amend(call: &mut Call<'_>) -> CallResult {
    Ok(SPOT.order(&call.amend(&find(call)?, call.params, ["amount", "price", "triggerAmount"])?, ORDER))
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    call.params.required("operatorId")?;
    Ok(SPOT.order(&call.cancel(&find(call)?)?, IDS))
}
