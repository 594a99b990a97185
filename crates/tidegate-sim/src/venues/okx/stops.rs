//! Serves OKX's stops, which it calls algo orders, and its route that closes a position.

use super::errors::describe;
use super::market_data::{instrument, is_selected, with_instrument};
use crate::venues::prelude::*;

const MAX_CANCELS: usize = 10;
/// The order price that stands for a market order.
const AT_MARKET: &str = "-1";

/// Returns the field names of the trigger price and the order price for a kind of stop.
fn price_names(kind: Option<StopKind>) -> [&'static str; 2] {
    match kind {
        Some(StopKind::StopLoss) => ["slTriggerPx", "slOrdPx"],
        Some(StopKind::TakeProfit) => ["tpTriggerPx", "tpOrdPx"],
        None => ["triggerPx", "ordPx"],
    }
}

fn spec(call: &Call<'_>) -> Result<OrderSpec, CallError> {
    let (params, instrument) = (call.params, instrument(call.params)?);
    params.required("tdMode")?;
    let (name, kind) = match params.required("ordType")? {
        "conditional" if params.get("slTriggerPx").is_some() => ("conditional", Some(StopKind::StopLoss)),
        "conditional" => ("conditional", Some(StopKind::TakeProfit)),
        "trigger" => ("trigger", None),
        _ => return Err(CallError::Parameter("ordType")),
    };
    // A trigger order's price has one name in a request and another in a reply.
    let [trigger, limit] = if kind.is_some() { price_names(kind) } else { ["triggerPx", "orderPx"] };
    let (side, price) = (params.side("side")?, params.required_amount(trigger)?);
    let is_contract = instrument.segment != Segment::Spot;
    let closes = is_contract && params.get("closeFraction") == Some("1");
    let quantity = if closes { WHOLE_POSITION } else { params.required_amount("sz")? };
    let last = call.last_price(instrument.coin);
    Ok(OrderSpec {
        // OKX has been seen to take a `clOrdId`, which ccxt sends, as the stop's client id.
        client_id: params.get("algoClOrdId").or(params.get("clOrdId")).unwrap_or_default().to_owned(),
        limit: if params.required(limit)? == AT_MARKET { None } else { params.amount(limit)? },
        trigger: Some(kind.map_or(Trigger::towards(price, last), |kind| Trigger::new(kind, side, price))),
        reduce_only: closes || (is_contract && params.is_true("reduceOnly")),
        conditional: true,
        ..OrderSpec::market(instrument, name, side, quantity)
    })
}

fn find(call: &Call<'_>, item: &Params) -> OrderResult {
    let order = call.trader.find(item.get("algoId"), item.get("algoClOrdId"))?;
    order.spec.conditional.then(|| order.clone()).ok_or(CallError::UnknownOrder)
}

fn receipt(outcome: OrderResult) -> Value {
    match outcome {
        Ok(order) => json!({ "algoId": order.id.to_string(), "algoClOrdId": order.spec.client_id,
                             "sCode": "0", "sMsg": "" }),
        Err(error) => {
            let (_, code, text) = describe(&error);
            json!({ "algoId": "", "sCode": code, "sMsg": text })
        }
    }
}

pub(super) fn place(call: &mut Call<'_>) -> CallResult {
    Ok(json!([receipt(call.place(spec(call)))]))
}

pub(super) fn amend(call: &mut Call<'_>) -> CallResult {
    let params = call.params;
    let amended = find(call, params).and_then(|order| {
        order.pending_trigger().ok_or(CallError::UnknownOrder)?;
        let names = match order.spec.stop_kind().filter(|_| order.spec.kind == "conditional") {
            Some(StopKind::StopLoss) => ["newSz", "newSlOrdPx", "newSlTriggerPx"],
            Some(StopKind::TakeProfit) => ["newSz", "newTpOrdPx", "newTpTriggerPx"],
            None => ["newSz", "newOrdPx", "newTriggerPx"],
        };
        call.amend(&order, params, names)
    });
    Ok(json!([receipt(amended)]))
}

pub(super) fn cancel(call: &mut Call<'_>) -> CallResult {
    let items = parse_batch(call.params.json_list(BARE_LIST), "body", MAX_CANCELS)?;
    Ok(items.iter().map(|item| receipt(find(call, item).and_then(|order| call.cancel(&order)))).collect())
}

pub(super) fn close_position(call: &mut Call<'_>) -> CallResult {
    let instrument = instrument(call.params)?;
    call.place(call.closing(instrument, "market"))?;
    Ok(json!([with_instrument(instrument, json!({ "posSide": "net" }))]))
}

pub(super) fn view(order: &Order) -> Value {
    let (spec, id) = (&order.spec, order.id.to_string());
    let [trigger, limit] = price_names(spec.stop_kind().filter(|_| spec.kind == "conditional"));
    let row = json!({
        "algoId": id, "algoClOrdId": spec.client_id, "ordId": if order.triggered { id.as_str() } else { "" },
        "ordType": spec.kind, "side": spec.side_name(), "sz": decimal(spec.quantity),
        trigger: spec.trigger_price().map(decimal), limit: spec.limit.map_or(AT_MARKET.into(), decimal),
        "state": if order.triggered { "effective" } else { order.status.label(["live", "", "canceled"]) },
        "reduceOnly": spec.reduce_only.to_string(), "cTime": order.placed_ms.to_string(),
    });
    with_instrument(spec.instrument, row)
}

pub(super) fn look_up(call: &mut Call<'_>) -> CallResult {
    Ok(json!([view(&find(call, call.params)?)]))
}

/// Lists stops. One that has triggered counts as ended, even while the order that it became is open.
pub(super) fn list(call: &Call<'_>, listing: Listing) -> CallResult {
    let kinds = call.params.required("ordType")?;
    let selected = call.trader.orders().filter(|order| {
        kinds.split(',').any(|kind| kind == order.spec.kind)
            && order.spec.conditional
            && order.pending_trigger().is_some() == (listing == Listing::Open)
            && is_selected(call.params, order.spec.instrument)
    });
    Ok(selected.take(call.params.rows("limit", 100, 100) as usize).map(view).collect())
}
