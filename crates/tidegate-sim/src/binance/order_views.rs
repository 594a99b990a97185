//! Orders and fills as Binance writes them.

use serde_json::{Value, json};

use super::call::{decimal, merged, symbol};
use crate::account::{Order, Side, Status};
use crate::market::Segment;

fn side(order: &Order) -> &'static str {
    if order.ticket.side == Side::Buy { "BUY" } else { "SELL" }
}

pub(super) fn order(order: &Order) -> Value {
    let ticket = &order.ticket;
    let (status, filled, average_price) = match order.status {
        Status::Open => ("NEW", 0.0, 0.0),
        Status::Filled => ("FILLED", ticket.quantity, order.price),
        Status::Cancelled => ("CANCELED", 0.0, 0.0),
    };
    let (quantity, trigger) = (decimal(ticket.quantity), decimal(ticket.trigger.unwrap_or(0.0)));
    let shared = json!({
        "symbol": symbol(ticket.instrument), "side": side(order), "timeInForce": "GTC",
        "price": decimal(ticket.limit.unwrap_or(0.0)), "updateTime": order.updated_ms,
    });
    let identity = if ticket.conditional {
        json!({
            "algoId": order.id, "clientAlgoId": ticket.client_id, "algoType": "CONDITIONAL",
            "orderType": ticket.kind, "algoStatus": status, "quantity": quantity, "triggerPrice": trigger,
            "createTime": order.placed_ms,
        })
    } else {
        json!({
            "orderId": order.id, "clientOrderId": ticket.client_id, "type": ticket.kind, "status": status,
            "origQty": quantity, "executedQty": decimal(filled), "stopPrice": trigger, "time": order.placed_ms,
        })
    };
    let turnover = decimal(ticket.instrument.value(filled, order.price));
    let contract = |turnover_name: &str| {
        json!({
            turnover_name: turnover, "avgPrice": decimal(average_price), "positionSide": "BOTH",
            "reduceOnly": ticket.reduce_only, "workingType": "CONTRACT_PRICE",
        })
    };
    let by_segment = match ticket.instrument.segment {
        // The spelling is Binance's.
        Segment::Spot => json!({ "orderListId": -1, "cummulativeQuoteQty": turnover, "isWorking": true }),
        Segment::Linear => contract("cumQuote"),
        Segment::Inverse => contract("cumBase"),
    };
    merged(merged(shared, identity), by_segment)
}

pub(super) fn placed(placed: &Order) -> Value {
    if placed.ticket.instrument.segment != Segment::Spot {
        return order(placed);
    }
    let fills =
        (placed.status == Status::Filled).then(|| merged(execution(placed), json!({ "tradeId": placed.id })));
    merged(order(placed), json!({ "transactTime": placed.placed_ms, "fills": Value::from_iter(fills) }))
}

pub(super) fn cancelled(cancelled: &Order) -> Value {
    let Order { id, ticket, updated_ms, .. } = cancelled;
    let receipt = match ticket.instrument.segment {
        // On spot, `clientOrderId` names the cancel and not the order.
        Segment::Spot => json!({
            "origClientOrderId": ticket.client_id, "clientOrderId": format!("cancel-{id}"),
            "transactTime": updated_ms,
        }),
        _ if ticket.conditional => json!({ "code": "200", "msg": "success" }),
        _ => json!({}),
    };
    merged(order(cancelled), receipt)
}

fn execution(filled: &Order) -> Value {
    json!({
        "price": decimal(filled.price), "qty": decimal(filled.ticket.quantity),
        "commission": decimal(0.0), "commissionAsset": filled.ticket.instrument.settlement_asset(),
    })
}

/// An order fills in one trade, which shares its id.
pub(super) fn trade(filled: &Order) -> Value {
    let (instrument, is_buy) = (filled.ticket.instrument, filled.ticket.side == Side::Buy);
    let turnover_name = if instrument.segment == Segment::Inverse { "baseQty" } else { "quoteQty" };
    let shared = json!({
        "symbol": symbol(instrument), "id": filled.id, "orderId": filled.id, "time": filled.updated_ms,
        turnover_name: decimal(instrument.value(filled.ticket.quantity, filled.price)),
    });
    let role = match instrument.segment {
        Segment::Spot => json!({ "orderListId": -1, "isBuyer": is_buy, "isMaker": false }),
        _ => json!({ "side": side(filled), "positionSide": "BOTH", "buyer": is_buy, "maker": false }),
    };
    merged(merged(execution(filled), shared), role)
}
