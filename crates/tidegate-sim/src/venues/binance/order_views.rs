//! Formats orders and fills as Binance does.

use super::call::symbol;
use crate::venues::prelude::*;

fn terms(order: &Order) -> Value {
    let spec = &order.spec;
    json!({
        "symbol": symbol(spec.instrument), "side": order.spec.side_name().to_uppercase(), "timeInForce": "GTC",
        "price": decimal(spec.limit.unwrap_or(0.0)), "updateTime": order.updated_ms,
    })
}

/// Formats a futures stop. Once the stop has triggered, `actualOrderId` names the order that it became.
pub(super) fn conditional(order: &Order) -> Value {
    let spec = &order.spec;
    let statuses =
        if order.triggered { ["TRIGGERED", "FINISHED", "EXPIRED"] } else { ["NEW", "", "CANCELED"] };
    let row = json!({
        "algoId": order.id, "clientAlgoId": spec.client_id, "algoType": "CONDITIONAL",
        "orderType": spec.kind, "algoStatus": order.status.label(statuses),
        "quantity": decimal(spec.quantity), "triggerPrice": spec.trigger_price().map(decimal),
        "actualOrderId": if order.triggered { order.id.to_string() } else { String::new() },
        "actualPrice": decimal(order.fill_price().unwrap_or(0.0)), "createTime": order.placed_ms,
        "positionSide": "BOTH", "reduceOnly": spec.reduce_only, "workingType": "CONTRACT_PRICE",
    });
    merged(terms(order), row)
}

pub(super) fn order(order: &Order) -> Value {
    let spec = &order.spec;
    let (filled, average_price) = (order.filled(), order.fill_price().unwrap_or(0.0));
    let identity = json!({
        "orderId": order.id, "clientOrderId": spec.client_id, "type": spec.kind,
        "status": order.status.label(["NEW", "FILLED", "CANCELED"]), "origQty": decimal(spec.quantity),
        "executedQty": decimal(filled), "stopPrice": decimal(spec.trigger_price().unwrap_or(0.0)),
        "time": order.placed_ms,
    });
    let turnover = decimal(spec.instrument.value(filled, order.price));
    let contract = |turnover_name: &str| {
        json!({
            turnover_name: turnover, "avgPrice": decimal(average_price), "positionSide": "BOTH",
            "reduceOnly": spec.reduce_only, "workingType": "CONTRACT_PRICE",
        })
    };
    let is_working = spec.trigger_price().is_none() || order.triggered;
    let by_segment = match spec.instrument.segment {
        // Binance itself misspells "cumulative".
        Segment::Spot => json!({
            "orderListId": -1, "cummulativeQuoteQty": turnover, "isWorking": is_working,
            "workingTime": if is_working { order.placed_ms.cast_signed() } else { -1 },
        }),
        Segment::Linear => contract("cumQuote"),
        Segment::Inverse => contract("cumBase"),
    };
    merged(merged(terms(order), identity), by_segment)
}

pub(super) fn placed(placed: &Order) -> Value {
    if !placed.is_ordinary() {
        return conditional(placed);
    }
    if placed.spec.instrument.segment != Segment::Spot {
        return order(placed);
    }
    let fills =
        (placed.status == Status::Filled).then(|| merged(execution(placed), json!({ "tradeId": placed.id })));
    merged(order(placed), json!({ "transactTime": placed.placed_ms, "fills": Value::from_iter(fills) }))
}

pub(super) fn cancelled(cancelled: &Order) -> Value {
    let Order { id, spec, updated_ms, .. } = cancelled;
    let receipt = match spec.instrument.segment {
        // On spot, `clientOrderId` names the cancel and not the order.
        Segment::Spot => json!({
            "origClientOrderId": spec.client_id, "clientOrderId": format!("cancel-{id}"),
            "transactTime": updated_ms,
        }),
        _ if !cancelled.is_ordinary() => {
            return merged(conditional(cancelled), json!({ "code": "200", "msg": "success" }));
        }
        _ => json!({}),
    };
    merged(order(cancelled), receipt)
}

fn execution(filled: &Order) -> Value {
    json!({
        "price": decimal(filled.price), "qty": decimal(filled.spec.quantity),
        "commission": decimal(0.0), "commissionAsset": filled.spec.instrument.settlement_asset(),
    })
}

/// Formats a fill. An order fills in one trade, which has the order's id.
pub(super) fn trade(filled: &Order) -> Value {
    let (instrument, is_buy) = (filled.spec.instrument, filled.spec.side == Side::Buy);
    let turnover_name = if instrument.segment == Segment::Inverse { "baseQty" } else { "quoteQty" };
    let shared = json!({
        "symbol": symbol(instrument), "id": filled.id, "orderId": filled.id, "time": filled.updated_ms,
        turnover_name: decimal(instrument.value(filled.spec.quantity, filled.price)),
    });
    let role = match instrument.segment {
        Segment::Spot => json!({ "orderListId": -1, "isBuyer": is_buy, "isMaker": false }),
        _ => {
            json!({ "side": filled.spec.side_name().to_uppercase(), "positionSide": "BOTH", "buyer": is_buy, "maker": false })
        }
    };
    merged(merged(execution(filled), shared), role)
}
