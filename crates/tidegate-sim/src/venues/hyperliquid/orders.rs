//! Places, replaces, cancels and describes Hyperliquid's orders.

use super::info::{FIRST_SPOT_ASSET, markets_of};
use crate::market::COINS;
use crate::venues::prelude::*;

/// With this many orders open, an address can place no other, not even one that reduces a position.
const MAX_OPEN_ORDERS: usize = 1_000;
const ORDER: &str = r#"{"coin":"$symbol","side":"$side(B|A)","limitPx":"$limit","sz":"$left","origSz":"$quantity",
    "oid":$id,"timestamp":$placed,"isTrigger":$is_stop,"triggerPx":"$trigger","isPositionTpsl":false,"children":[],
    "reduceOnly":$reduce_only,"orderType":"$kind"}"#;
const FILL: &str = r#"{"coin":"$symbol","px":"$fill_price","sz":"$filled","side":"$side(B|A)","time":$updated,
    "closedPnl":"0.0","hash":"0x0","oid":$id,"tid":$id,"crossed":true,"fee":"0.0","feeToken":"USDC"}"#;

/// Finds an instrument by its asset number.
pub(super) fn instrument(asset: &Value) -> Option<Instrument> {
    let asset = usize::try_from(asset.as_u64()?).ok()?;
    let (segment, index) = match asset.checked_sub(FIRST_SPOT_ASSET) {
        Some(index) => (Segment::Spot, index),
        None => (Segment::Linear, asset),
    };
    Some(Instrument { segment, coin: COINS.get(index)? })
}

fn client_id(order: &Order) -> Value {
    json!({ "cloid": Some(&order.spec.client_id).filter(|id| !id.is_empty()) })
}

pub(super) fn describe(order: &Order) -> Value {
    let mut described = merged(markets_of(order.spec.instrument).order(order, ORDER), client_id(order));
    if order.spec.trigger.is_none() {
        (described["tif"], described["orderType"]) = (order.spec.kind.into(), "Limit".into());
    } else if order.spec.limit.is_none() {
        described["limitPx"] = described["triggerPx"].clone();
    }
    described
}

pub(super) fn with_status(order: &Order) -> Value {
    let status = order.status.label(["open", "filled", "canceled"]);
    json!({ "order": describe(order), "status": status, "statusTimestamp": order.updated_ms })
}

pub(super) fn describe_fill(order: &Order) -> Value {
    merged(markets_of(order.spec.instrument).order(order, FILL), client_id(order))
}

/// Finds an order by the venue's id, which is a number, or by its client id.
pub(super) fn find(call: &Call<'_>, id: &str) -> OrderResult {
    let (id, client_id) = if id.starts_with("0x") { (None, Some(id)) } else { (Some(id), None) };
    call.trader.find(id, client_id).cloned()
}

fn spec(call: &Call<'_>, item: &Value) -> Result<OrderSpec, CallError> {
    let (fields, trigger) = (Params::of_object(item), Params::of_object(&item["t"]["trigger"]));
    let instrument = instrument(&item["a"]).ok_or(CallError::UnknownInstrument)?;
    let side = if item["b"] == true { Side::Buy } else { Side::Sell };
    let (price, client_id) = (fields.required_amount("p")?, text(&item["c"]).to_owned());
    let digits = client_id.strip_prefix("0x").unwrap_or_default();
    let is_client_id = digits.len() == 32 && digits.chars().all(|digit| digit.is_ascii_hexdigit());
    if !client_id.is_empty() && !is_client_id {
        return Err(CallError::Parameter("c"));
    }
    if call.trader.open_orders().count() >= MAX_OPEN_ORDERS {
        return Err(CallError::TooManyOpenOrders);
    }
    let reduce_only = item["r"] == true && instrument.segment != Segment::Spot;
    let quantity = match fields.amount_unless_zero("s")? {
        None if reduce_only && trigger.get("triggerPx").is_some() => WHOLE_POSITION,
        quantity => quantity.ok_or(CallError::Parameter("s"))?,
    };
    let plain = |kind| OrderSpec {
        client_id,
        reduce_only,
        limit: Some(price).filter(|_| !trigger.is_true("isMarket")),
        ..OrderSpec::market(instrument, kind, side, quantity)
    };
    if let Some(trigger_price) = trigger.amount("triggerPx")? {
        let (stop, kinds) = match trigger.required("tpsl")? {
            "tp" => (StopKind::TakeProfit, ["Take Profit Limit", "Take Profit Market"]),
            _ => (StopKind::StopLoss, ["Stop Limit", "Stop Market"]),
        };
        return Ok(plain(kinds[usize::from(trigger.is_true("isMarket"))]).with_stop(stop, trigger_price));
    }
    let would_trade = (side == Side::Buy) == (price > call.last_price(instrument.coin));
    let rejection = |message: &str| Err(CallError::Native(200, 0, message.to_owned()));
    match text(&item["t"]["limit"]["tif"]) {
        "Ioc" if !would_trade => rejection("Order could not immediately match against any resting orders."),
        "Alo" if would_trade => rejection("Post only order would have immediately matched, bbo was near."),
        tif => ["Gtc", "Ioc", "Alo"]
            .into_iter()
            .find(|known| *known == tif)
            .map(plain)
            .ok_or(CallError::Parameter("t")),
    }
}

fn failure(error: CallError, asset: &Value) -> Value {
    let is_spot = instrument(asset).is_some_and(|instrument| instrument.segment == Segment::Spot);
    let message = match &error {
        CallError::Native(_, _, message) => message,
        CallError::InsufficientFunds if is_spot => "Insufficient spot balance",
        CallError::InsufficientFunds => "Insufficient margin to place order.",
        CallError::NothingToReduce => "Reduce only order would increase position.",
        CallError::TooManyOpenOrders => "Too many open orders.",
        CallError::DuplicateId => "Duplicate cloid.",
        CallError::UnknownOrder => "Order was never placed, already canceled, or filled.",
        CallError::Parameter("s") => "Order has invalid size.",
        _ => "Invalid order.",
    };
    json!({ "error": format!("{message} asset={asset}") })
}

/// Places one order of an action, and returns its item of the reply.
pub(super) fn place(call: &mut Call<'_>, item: &Value) -> Value {
    let (state, details, order) = match call.place(spec(call, item)) {
        Err(error) => return failure(error, &item["a"]),
        Ok(order) if order.status == Status::Filled => {
            let (size, price) = (order.filled().to_string(), order.price.to_string());
            ("filled", json!({ "oid": order.id, "totalSz": size, "avgPx": price }), order)
        }
        Ok(order) => ("resting", json!({ "oid": order.id }), order),
    };
    json!({ state: if order.spec.client_id.is_empty() { details } else { merged(details, client_id(&order)) } })
}

pub(super) fn cancel(call: &mut Call<'_>, item: &Value) -> Value {
    let (asset, id) = if item["cloid"].is_null() { ("a", "o") } else { ("asset", "cloid") };
    let cancelled = find(call, &unquoted(&item[id])).and_then(|order| call.cancel(&order));
    cancelled.map_or_else(|error| failure(error, &item[asset]), |_| json!("success"))
}

/// Replaces an order by one with a new id.
pub(super) fn modify(call: &mut Call<'_>, item: &Value) -> Value {
    let Ok(old) = find(call, &unquoted(&item["oid"])).and_then(|order| call.cancel(&order)) else {
        return json!({ "error": "Cannot modify canceled or filled order" });
    };
    let placed = place(call, &item["order"]);
    // A replacement that keeps its client id is not a second order.
    let keeps_id = !old.spec.client_id.is_empty() && item["order"]["c"] == *old.spec.client_id;
    let duplicates = &mut call.trader.account_mut(old.spec.instrument.segment).duplicate_orders;
    *duplicates = duplicates.saturating_sub((keeps_id && placed["error"].is_null()).into());
    placed
}
