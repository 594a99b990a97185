//! Exits that do not fit the rows of `table/`: those with their own routes, or their own field names on a socket.

use serde_json::json;
use tidegate::embed::socket::Socket;
use tidegate::{Call, Limiter, Priority};
use tidegate_core::OrderKind::{self, *};
use tidegate_core::journal::OrderAction;

pub(super) fn limiter(venue: &str) -> Limiter {
    Limiter::builder(venue).build().unwrap()
}

#[track_caller]
pub(super) fn assert_kind(limiter: &Limiter, call: &Call, kind: OrderKind, case: &str) {
    let quote = limiter.quote(call).unwrap();
    let Some(OrderAction::Placement(placement)) = quote.order_action(call) else {
        panic!("{case} places nothing")
    };
    let priority = if kind >= Exit { Priority::Exit } else { Priority::Order };
    assert_eq!(
        (placement.orders[0].kind, quote.priority(), quote.serves_exit()),
        (kind, priority, kind != Entry),
        "{case}"
    );
}

#[test]
fn krakens_sockets_distinguish_exits_from_entries_by_their_own_field_names() {
    let limiter = limiter("kraken");
    let socket =
        Socket::new(&limiter, &limiter.venue().stream_endpoint("/auth/v2").unwrap(), None, None).unwrap();
    for (order, kind) in [
        (json!({ "side": "buy", "order_type": "market", "margin": true, "reduce_only": true }), ReduceOnly),
        (json!({ "side": "sell", "order_type": "stop-loss", "triggers": { "price": 9 } }), Exit),
        (json!({ "side": "sell", "order_type": "market", "margin": false }), Exit),
        (json!({ "side": "buy", "order_type": "market", "margin": true }), PossibleExit),
        (
            json!({ "side": "buy", "order_type": "limit", "conditional": { "order_type": "stop-loss" } }),
            Entry,
        ),
    ] {
        let text = json!({ "method": "add_order", "params": order }).to_string();
        assert_kind(&limiter, &socket.on_outbound(text.as_bytes()).call.unwrap().unwrap(), kind, &text);
    }
}

#[test]
fn a_call_that_sets_or_moves_a_stop_or_closes_a_position_is_an_exit() {
    for (venue, target, priority) in [
        ("binance", "/api/v3/order/oco", Priority::Exit),
        ("binance-us", "/api/v3/orderList/oco", Priority::Exit),
        ("binance", "/sapi/v1/margin/order/oco", Priority::Exit),
        ("binance", "/api/v3/orderList/otoco?workingSide=BUY", Priority::Order),
        ("okx", "/api/v5/trade/close-position", Priority::Exit),
        ("okx", "/api/v5/trade/amend-algos", Priority::Exit),
        ("bybit", "/v5/order/amend?triggerPrice=9", Priority::Exit),
        ("bybit", "/v5/order/amend?price=9", Priority::Order),
        ("bitget", "/api/v2/mix/order/modify-tpsl-order", Priority::Exit),
        ("bitget", "/api/v3/trade/close-positions", Priority::Exit),
        ("kraken", "/0/private/AmendOrder?trigger_price=9", Priority::Exit),
        ("kraken-futures", "/derivatives/api/v3/editorder?stopPrice=9", Priority::Exit),
    ] {
        assert_eq!(limiter(venue).quote(&Call::post(target)).unwrap().priority(), priority, "{target}");
    }
}
