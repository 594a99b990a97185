//! Places, edits, cancels and describes Coinbase's orders.

use super::SPOT;
use crate::venues::prelude::*;

const MARKET: &str = "market_market_ioc";
/// The keys of `order_configuration`.
const KINDS: [&str; 3] = [MARKET, "limit_limit_gtc", "stop_limit_stop_limit_gtc"];

const PLACED: &str = r#"{"success":true,"failure_reason":"UNKNOWN_FAILURE_REASON","success_response":
    {"order_id":"$uuid","client_order_id":"$client_id","product_id":"$symbol","side":"$side(BUY|SELL)"}}"#;
const ORDER: &str = r#"{"order_id":"$uuid","client_order_id":"$client_id","product_id":"$symbol","side":"$side(BUY|SELL)",
    "order_type":"$type(MARKET|LIMIT)","status":"$status(OPEN|FILLED|CANCELLED)","created_time":"$placed.iso",
    "filled_size":"$filled","filled_value":"$value","average_filled_price":"$fill_price",
    "order_configuration":{"$kind":{"base_size":"$quantity","limit_price":"$limit","stop_price":"$trigger"}}}"#;
const FILL: &str = r#"{"trade_id":"$id","order_id":"$uuid","product_id":"$symbol","side":"$side(BUY|SELL)",
    "price":"$fill_price","size":"$filled","trade_time":"$updated.iso","liquidity_indicator":"TAKER"}"#;

fn spec(call: &Call<'_>, client_id: &str) -> Result<OrderSpec, CallError> {
    let (instrument, configuration) = (SPOT.named(call.params)?, call.params.object("order_configuration"));
    let kind = KINDS.into_iter().find(|kind| configuration.get(kind).is_some());
    let kind = kind.ok_or(CallError::Parameter("order_configuration"))?;
    let terms = configuration.object(kind);
    let quantity = match terms.amount("quote_size")? {
        Some(value) => value / call.last_price(instrument.coin),
        None => terms.required_amount("base_size")?,
    };
    let on_rise = terms.get("stop_direction") == Some("STOP_DIRECTION_STOP_UP");
    Ok(OrderSpec {
        client_id: client_id.to_owned(),
        limit: (kind != MARKET).then(|| terms.required_amount("limit_price")).transpose()?,
        trigger: terms.amount("stop_price")?.map(|price| Trigger { price, on_rise }),
        ..OrderSpec::market(instrument, kind, call.params.side("side")?, quantity)
    })
}

/// A client id that has been used brings back its order, in whatever state. A rejection is an HTTP success.
pub(super) fn place(call: &mut Call<'_>) -> CallResult {
    let client_id = call.params.required("client_order_id")?;
    match SPOT.find(call, None, Some(client_id)).or_else(|_| call.place(spec(call, client_id))) {
        Ok(order) => Ok(SPOT.order(&order, PLACED)),
        Err(CallError::InsufficientFunds) => Ok(json!({ "success": false, "error_response": {
            "error": "INSUFFICIENT_FUND", "message": "Insufficient balance in source account",
            "preview_failure_reason": "PREVIEW_INSUFFICIENT_FUND" } })),
        Err(error) => Err(error),
    }
}

fn find(call: &Call<'_>) -> OrderResult {
    SPOT.find(call, Some(call.params.required("order_id")?), None)
}

pub(super) fn edit(call: &mut Call<'_>) -> CallResult {
    match find(call).and_then(|order| call.amend(&order, call.params, ["size", "price", "stop_price"])) {
        Ok(_) => Ok(json!({ "success": true, "errors": [] })),
        Err(CallError::UnknownOrder) => {
            Ok(json!({ "success": false, "errors": [{ "edit_failure_reason": "ORDER_NOT_FOUND" }] }))
        }
        Err(error) => Err(error),
    }
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    let ids = call.params.json_list("order_ids").filter(|ids| (1..=100).contains(&ids.len()));
    let mut results = Vec::new();
    for id in ids.ok_or(CallError::Parameter("order_ids"))? {
        let success = SPOT.find(call, Some(text(&id)), None).and_then(|order| call.cancel(&order)).is_ok();
        let reason = if success { "UNKNOWN_CANCEL_FAILURE_REASON" } else { "UNKNOWN_CANCEL_ORDER" };
        results.push(json!({ "success": success, "failure_reason": reason, "order_id": id }));
    }
    Ok(json!({ "results": results }))
}

pub(super) fn look_up(call: &mut Call<'_>) -> CallResult {
    Ok(json!({ "order": SPOT.order(&find(call)?, ORDER) }))
}

pub(super) fn list(call: &mut Call<'_>) -> CallResult {
    let (status, since_ms) =
        (call.params.get("order_status"), call.params.get("start_date").and_then(parse_iso));
    let is_listed = |order: &Order| {
        status.is_none_or(|status| status == order.status.label(["OPEN", "FILLED", "CANCELLED"]))
            && since_ms.is_none_or(|since_ms| order.placed_ms >= since_ms)
    };
    Ok(
        json!({ "orders": SPOT.orders(call, Listing::All, is_listed, ORDER)?, "has_next": false, "cursor": "" }),
    )
}

pub(super) fn fills(call: &mut Call<'_>) -> CallResult {
    Ok(json!({ "fills": SPOT.orders(call, Listing::Fills, |_| true, FILL)?, "cursor": "" }))
}
