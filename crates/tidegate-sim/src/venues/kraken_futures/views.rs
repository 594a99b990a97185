//! Serves the routes that read a Kraken Futures account's orders, fills and positions, and set its leverage.

use super::market_data::{instrument, symbol};
use crate::venues::prelude::*;

/// How long `orders/status` still shows an order that has ended.
const ENDED_ORDERS_SHOWN_MS: u64 = 5_000;
const MAX_FILLS: usize = 100;

pub(super) fn client_id(order: &Order) -> Option<&str> {
    Some(order.spec.client_id.as_str()).filter(|id| !id.is_empty())
}

pub(super) fn view(order: &Order) -> Value {
    let spec = &order.spec;
    json!({
        "orderId": uuid(order), "cliOrdId": client_id(order), "type": spec.kind, "side": spec.side_name(),
        "symbol": symbol(spec.instrument), "quantity": spec.quantity, "filled": order.filled(),
        "limitPrice": order.price, "reduceOnly": spec.reduce_only, "timestamp": iso(order.placed_ms),
        "lastUpdateTimestamp": iso(order.updated_ms), "stopPrice": spec.trigger_price(),
    })
}

fn is_untriggered(order: &Order) -> bool {
    order.spec.trigger.is_some() && !order.triggered
}

pub(super) fn statuses(call: &mut Call<'_>) -> CallResult {
    let by_id = call.params.all("orderIds").map(|id| call.trader.find(Some(id), None));
    let by_client_id = call.params.all("cliOrdIds").map(|id| call.trader.find(None, Some(id)));
    let shown = by_id.chain(by_client_id).flatten().filter(|order| {
        order.status == Status::Open || call.now_ms < order.updated_ms + ENDED_ORDERS_SHOWN_MS
    });
    let rows = shown.map(|order| {
        let [kind, open] = if is_untriggered(order) {
            ["TRIGGER_ORDER", "TRIGGER_PLACED"]
        } else {
            ["ORDER", "ENTERED_BOOK"]
        };
        let trigger = order.spec.trigger_price().map(|price| json!({ "triggerPrice": price }));
        let own = json!({ "type": kind, "priceTriggerOptions": trigger });
        json!({ "order": merged(view(order), own), "updateReason": null, "error": null,
                "status": order.status.label([open, "FULLY_EXECUTED", "CANCELLED"]) })
    });
    Ok(json!({ "orders": rows.collect::<Value>() }))
}

pub(super) fn open(call: &mut Call<'_>) -> CallResult {
    let rows = call.trader.open_orders().map(|order @ Order { spec, .. }| {
        json!({
            "order_id": uuid(order), "cliOrdId": client_id(order), "symbol": symbol(spec.instrument),
            "side": spec.side_name(), "orderType": spec.kind, "limitPrice": spec.limit,
            "stopPrice": spec.trigger_price(), "status": "untouched",
            "unfilledSize": spec.quantity, "filledSize": 0, "reduceOnly": spec.reduce_only,
            "receivedTime": iso(order.placed_ms), "lastUpdateTime": iso(order.updated_ms),
        })
    });
    Ok(json!({ "openOrders": rows.collect::<Value>() }))
}

pub(super) fn fills(call: &mut Call<'_>) -> CallResult {
    let rows = call.orders(Listing::Fills).take(MAX_FILLS).map(|order| {
        json!({
            "fill_id": uuid(order), "order_id": uuid(order), "cliOrdId": client_id(order),
            "fillType": "taker",
            "symbol": symbol(order.spec.instrument), "side": order.spec.side_name(),
            "size": order.filled(),
            "price": order.price, "fillTime": iso(order.updated_ms),
        })
    });
    Ok(json!({ "fills": rows.collect::<Value>() }))
}

/// Lists the latest event of each order. A stop becomes an order when it triggers.
pub(super) fn order_events(call: &mut Call<'_>) -> CallResult {
    history(call, |order| {
        (!is_untriggered(order)).then(|| order.status.label(["OrderPlaced", "OrderPlaced", "OrderCancelled"]))
    })
}

/// Lists the latest event of each stop.
pub(super) fn trigger_events(call: &mut Call<'_>) -> CallResult {
    history(call, |order| {
        let untriggered = order.status.label(["OrderTriggerPlaced", "", "OrderTriggerCancelled"]);
        order.spec.trigger.map(|_| if order.triggered { "OrderTriggerActivated" } else { untriggered })
    })
}

/// Lists an event for each order for which `event_name` gives one.
fn history(call: &Call<'_>, event_name: fn(&Order) -> Option<&'static str>) -> CallResult {
    let events = call.trader.orders().filter_map(|order| Some((order, event_name(order)?)));
    let rows = events.take(call.params.rows("count", 1_000, 1_000) as usize).map(|(order, kind)| {
        let spec = &order.spec;
        let row = json!({
            "uid": uuid(order), "clientId": spec.client_id, "tradeable": symbol(spec.instrument),
            "direction": if spec.side == Side::Buy { "Buy" } else { "Sell" }, "timestamp": order.placed_ms,
            "quantity": spec.quantity.to_string(), "filled": order.filled().to_string(),
            "limitPrice": decimal(order.price),
            "orderType": if spec.limit.is_some() { "Limit" } else { "IoC" },
        });
        json!({ "uid": uuid(order), "timestamp": order.updated_ms, "event": { kind: { "order": row } } })
    });
    Ok(json!({ "elements": rows.collect::<Value>() }))
}

pub(super) fn accounts(call: &mut Call<'_>) -> CallResult {
    let dollars = call.trader.account(Segment::Linear).balances.get("USDT").copied().unwrap_or_default();
    let flex = json!({
        "type": "multiCollateralMarginAccount", "portfolioValue": dollars.total,
        "availableMargin": dollars.free(),
        "currencies": { "USD": { "quantity": dollars.total, "value": dollars.total,
        "available": dollars.free() } },
    });
    Ok(json!({ "accounts": { "flex": flex, "cash": { "type": "cashAccount", "balances": {} } } }))
}

pub(super) fn positions(call: &mut Call<'_>) -> CallResult {
    let rows = call.trader.account(Segment::Linear).open_positions().map(|(instrument, position)| {
        json!({ "symbol": symbol(instrument), "side": if position.quantity > 0.0 { "long" } else { "short" },
                "size": position.quantity.abs(), "price": position.entry_price,
                "fillTime": iso(call.now_ms) })
    });
    Ok(json!({ "openPositions": rows.collect::<Value>() }))
}

pub(super) fn set_leverage(call: &mut Call<'_>) -> CallResult {
    let leverage = call.params.parsed("maxLeverage").ok_or(CallError::Parameter("maxLeverage"))?;
    call.trader.set_leverage(instrument(call.params.required("symbol")?)?, leverage);
    Ok(json!({}))
}
