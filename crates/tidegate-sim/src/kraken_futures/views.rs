//! What Kraken Futures tells of an account.

use serde_json::{Value, json};

use super::quotes::{instrument, symbol};
use crate::account::{Order, Side, Status};
use crate::common::calendar::iso;
use crate::common::call::Call;
use crate::common::problem::{Answer, Problem};
use crate::common::trader::uuid;
use crate::json::{decimal, merged};
use crate::market::Segment;

/// How long `orders/status` still shows an order that has ended.
const ENDED_ORDERS_SHOWN_MS: u64 = 5_000;
const MAX_FILLS: usize = 100;

pub(super) fn client_id(order: &Order) -> Option<&str> {
    Some(order.ticket.client_id.as_str()).filter(|id| !id.is_empty())
}

pub(super) fn view(order: &Order) -> Value {
    let ticket = &order.ticket;
    json!({
        "orderId": uuid(order), "cliOrdId": client_id(order), "type": ticket.kind, "side": ticket.side_name(),
        "symbol": symbol(ticket.instrument), "quantity": ticket.quantity, "filled": order.filled(),
        "limitPrice": order.price, "reduceOnly": ticket.reduce_only, "timestamp": iso(order.placed_ms),
        "lastUpdateTimestamp": iso(order.updated_ms), "stopPrice": ticket.trigger_price(),
    })
}

pub(super) fn statuses(call: &mut Call<'_>) -> Answer {
    let by_id = call.params.all("orderIds").map(|id| call.trader.find(Some(id), None));
    let by_client_id = call.params.all("cliOrdIds").map(|id| call.trader.find(None, Some(id)));
    let shown = by_id.chain(by_client_id).flatten().filter(|order| {
        order.status == Status::Open || call.now_ms < order.updated_ms + ENDED_ORDERS_SHOWN_MS
    });
    let rows = shown.map(|order| {
        json!({ "order": merged(view(order), json!({ "type": "ORDER" })), "updateReason": null, "error": null,
                "status": order.status.spelled(["ENTERED_BOOK", "FULLY_EXECUTED", "CANCELLED"]) })
    });
    Ok(json!({ "orders": rows.collect::<Value>() }))
}

pub(super) fn open(call: &mut Call<'_>) -> Answer {
    let rows = call.trader.open_orders().map(|order @ Order { ticket, .. }| {
        json!({
            "order_id": uuid(order), "cliOrdId": client_id(order), "symbol": symbol(ticket.instrument),
            "side": ticket.side_name(), "orderType": ticket.kind, "limitPrice": ticket.limit,
            "stopPrice": ticket.trigger_price(), "status": "untouched",
            "unfilledSize": ticket.quantity, "filledSize": 0, "reduceOnly": ticket.reduce_only,
            "receivedTime": iso(order.placed_ms), "lastUpdateTime": iso(order.updated_ms),
        })
    });
    Ok(json!({ "openOrders": rows.collect::<Value>() }))
}

pub(super) fn fills(call: &mut Call<'_>) -> Answer {
    let filled = call.trader.orders().filter(|order| order.status == Status::Filled);
    let rows = filled.take(MAX_FILLS).map(|order| {
        json!({
            "fill_id": uuid(order), "order_id": uuid(order), "cliOrdId": client_id(order),
            "fillType": "taker",
            "symbol": symbol(order.ticket.instrument), "side": order.ticket.side_name(),
            "size": order.filled(),
            "price": order.price, "fillTime": iso(order.updated_ms),
        })
    });
    Ok(json!({ "fills": rows.collect::<Value>() }))
}

/// The latest event of each order.
pub(super) fn order_events(call: &mut Call<'_>) -> Answer {
    let rows = call.trader.orders().take(call.params.rows("count", 1_000, 1_000) as usize).map(|order| {
        let ticket = &order.ticket;
        let row = json!({
            "uid": uuid(order), "clientId": ticket.client_id, "tradeable": symbol(ticket.instrument),
            "direction": if ticket.side == Side::Buy { "Buy" } else { "Sell" }, "timestamp": order.placed_ms,
            "quantity": ticket.quantity.to_string(), "filled": order.filled().to_string(),
            "limitPrice": decimal(order.price),
            "orderType": if ticket.limit.is_some() { "Limit" } else { "IoC" },
        });
        let kind = order.status.spelled(["OrderPlaced", "OrderPlaced", "OrderCancelled"]);
        json!({ "uid": uuid(order), "timestamp": order.updated_ms, "event": { kind: { "order": row } } })
    });
    Ok(json!({ "elements": rows.collect::<Value>() }))
}

pub(super) fn accounts(call: &mut Call<'_>) -> Answer {
    let dollars = call.trader.account(Segment::Linear).balances.get("USDT").copied().unwrap_or_default();
    let flex = json!({
        "type": "multiCollateralMarginAccount", "portfolioValue": dollars.total,
        "availableMargin": dollars.free(),
        "currencies": { "USD": { "quantity": dollars.total, "value": dollars.total,
        "available": dollars.free() } },
    });
    Ok(json!({ "accounts": { "flex": flex, "cash": { "type": "cashAccount", "balances": {} } } }))
}

pub(super) fn positions(call: &mut Call<'_>) -> Answer {
    let rows = call.trader.positions(Segment::Linear).map(|(instrument, position)| {
        json!({ "symbol": symbol(instrument), "side": if position.quantity > 0.0 { "long" } else { "short" },
                "size": position.quantity.abs(), "price": position.entry_price,
                "fillTime": iso(call.now_ms) })
    });
    Ok(json!({ "openPositions": rows.collect::<Value>() }))
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> Answer {
    let leverage = call.params.parsed("maxLeverage").ok_or(Problem::Parameter("maxLeverage"))?;
    call.trader.set_leverage(instrument(call.params.required("symbol")?)?, leverage);
    Ok(json!({}))
}
