//! Exits that do not fit the rows of `table/`: those with their own routes, or their own field names on a socket.

use serde_json::json;
use tidegate::embed::socket::Socket;
use tidegate::{Call, Config, Limiter, Priority};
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

#[test]
fn an_order_that_its_caller_marks_as_an_exit_is_watched_as_one() {
    let buy = Call::post("/fapi/v1/order?symbol=A&side=BUY&type=MARKET&quantity=1");
    assert_kind(&limiter("binance-usdm"), &buy, PossibleExit, "unmarked");
    assert_kind(&limiter("binance-usdm"), &buy.priority(Priority::Exit), Exit, "marked");
}

#[test]
fn a_listed_route_with_no_priority_is_a_cancel_if_its_path_says_so() {
    let config = Config::parse(
        r#"
        [venues.api]
        pools.calls = { limit = 100, period = "1s" }
        [venues.api.routes]
        "DELETE /order" = { cost = 2 }
        "POST /orders/{id}/Cancel" = {}
        "POST /cancelled" = { mutating = false }
        "POST /cancel-withdrawal" = { priority = "account" }
        "DELETE /key" = {}
        "#,
    );
    let limiter = Limiter::builder("api").config(&config.unwrap()).build().unwrap();
    for (call, priority) in [
        (Call::delete("/order"), Priority::Cancel),
        (Call::post("/orders/7/Cancel"), Priority::Cancel),
        (Call::post("/cancelled"), Priority::Market),
        (Call::post("/cancel-withdrawal"), Priority::Account),
        (Call::delete("/key"), Priority::Account),
    ] {
        let quote = limiter.quote(&call).unwrap();
        assert_eq!(quote.priority(), priority, "{}", quote.route_name());
    }
}

#[test]
fn no_guess_refuses_the_lists_from_which_ccxt_takes_hyperliquids_prices_and_they_are_still_shared() {
    for list in ["metaAndAssetCtxs", "spotMetaAndAssetCtxs", "spotMeta", "perpDexs"] {
        let bench = crate::bench::Bench::new(Limiter::builder("hyperliquid"));
        let call = || Call::post("/info").body(json!({ "type": list }).to_string());
        for _ in 0..8 {
            bench.answer(call(), 502, &[], "<html>");
        }
        let may_be_shared = |call| bench.limiter.quote(&call).unwrap().may_rely_on_others();
        assert_eq!([call(), call().serving_exit()].map(may_be_shared), [true, false], "{list}");
    }
}
