//! An order on a socket spends the same budgets as one over REST.

use serde_json::{Value, json};
use tidegate::embed::socket::Socket;
use tidegate::{Call, Config, Limiter, Verdict};
use tidegate_core::journal::OrderAction;
use tidegate_sim::sign;

use super::pair::{LONG_WAIT, Pair};

fn binance_order(now_ms: u128, id: usize) -> (String, Value) {
    let query = format!(
        "apiKey=ann&price=100&quantity=0.001&side=BUY&symbol=ETHUSDT&timeInForce=GTC&timestamp={now_ms}&type=LIMIT"
    );
    let mut params: Value = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    params["signature"] = sign(&query).into();
    (
        format!("{query}&signature={}", sign(&query)),
        json!({ "id": id, "method": "order.place", "params": params }),
    )
}

#[test]
fn rest_and_socket_orders_fill_one_binance_order_count_with_no_refusal() {
    for (venue, socket, rest, limit) in [
        ("binance", "/ws-api/v3", "/api/v3/order", 100),
        ("binance-usdm", "/ws-fapi/v1", "/fapi/v1/order", 300),
    ] {
        let mut pair = Pair::of(venue);
        let (link, mut placed) = (pair.dial(socket), 0);
        let order = |now_ms| binance_order(now_ms, 0).1.to_string();
        // The rest of the pool is reserved for exits, so exits are used to fill it.
        while placed < limit * 9 / 10 {
            pair.rest(Call::post(rest).api_key("ann"), |now_ms| {
                let request = http::Request::post(format!("{rest}?{}", binance_order(now_ms, 0).0));
                request.header("x-mbx-apikey", "ann").body(Vec::new()).unwrap()
            });
            assert_eq!(pair.send(&link, &order(pair.now().as_millis())), Some(Verdict::Ok));
            placed += 2;
        }
        let exit = || Call::post(rest).api_key("ann").priority(tidegate::Priority::Exit);
        assert_eq!(placed + pair.bench.exhaust(exit), limit);
        // It cannot wait for the next window, as its signature would be too old by then.
        let unsent = pair.admit(&link.0, &order(pair.now().as_millis()), LONG_WAIT).unwrap_err();
        assert_eq!(unsent.error.pool(), Some("orders_10s"));
        assert!(
            unsent.answer.starts_with(r#"{"id":0,"status":429,"error":{"code":-1003,"#),
            "{}",
            unsent.answer
        );
        assert_eq!(pair.exchange.stats().refused, 0);
    }
}

#[test]
fn a_bybit_socket_spends_the_counters_of_the_key_that_logged_in() {
    let mut pair = Pair::of("bybit");
    let link = pair.dial("/v5/trade");
    let expires = pair.now().as_millis() + 10_000;
    pair.send(
        &link,
        &json!({ "op": "auth", "args": ["ann", expires, sign(&format!("GET/realtime{expires}"))] })
            .to_string(),
    );
    let body = json!({ "category": "linear", "symbol": "ETHUSDT", "side": "Buy", "orderType": "Limit", "price": "100", "qty": "1" });
    let started = pair.now();
    for _ in 0..25 {
        pair.rest(Call::post("/v5/order/create").body(body.to_string()).api_key("ann"), |now_ms| {
            let request = http::Request::post("/v5/order/create").header("x-bapi-api-key", "ann");
            let request = request.header("x-bapi-timestamp", now_ms.to_string());
            request
                .header("x-bapi-sign", sign(&format!("{now_ms}ann{body}")))
                .body(body.to_string().into())
                .unwrap()
        });
        // With no `reqId`, the answer is known by its method.
        let order = json!({ "op": "order.create", "args": [body], "header": { "X-BAPI-TIMESTAMP": pair.now().as_millis().to_string() } });
        assert_eq!(pair.send(&link, &order.to_string()), Some(Verdict::Ok));
    }
    assert_eq!((pair.exchange.stats().refused, (pair.now() - started).as_secs()), (0, 5), "nine a second");
    let usage = pair.bench.limiter.snapshot().unwrap().usage;
    assert_eq!(usage.iter().filter_map(|row| row.spent.get("ip")).sum::<f64>(), 25.0);
}

#[test]
fn a_socket_order_is_described_to_the_watch_as_its_rest_twin() {
    let kraken = json!({ "side": "sell", "order_type": "limit", "order_qty": 1.5, "limit_price": 9, "cl_ord_id": "a" });
    let okx = json!({ "instIdCode": 7, "side": "sell", "ordType": "limit", "sz": "1.5", "px": "9", "clOrdId": "a" });
    let bitget = json!({ "symbol": "ETHUSDT", "side": "sell", "orderType": "limit", "qty": "1.5", "price": "9", "clientOid": "a" });
    for (venue, message, instrument) in [
        (
            "kraken",
            json!({ "method": "batch_add", "params": { "symbol": "ETH/USD", "orders": [kraken] } }),
            "ETH/USD",
        ),
        ("okx", json!({ "op": "order", "args": [okx] }), "ETH-USDT"),
        (
            "bitget",
            json!({ "op": "trade", "topic": "batch-place", "category": "spot", "args": [bitget] }),
            "ETHUSDT",
        ),
    ] {
        let pair = Pair::of(venue);
        let socket = pair.socket("/");
        socket.learn_alias("7", "ETH-USDT");
        let call = socket.on_outbound(message.to_string().as_bytes()).call.unwrap().unwrap();
        let order_action = pair.bench.limiter.quote(&call).unwrap().order_action(&call);
        let Some(OrderAction::Placement(placement)) = order_action else {
            panic!("{venue}: it places nothing")
        };
        let described = placement.orders[0].to_string();
        assert!(described.starts_with("sell 1.5 ") && described.ends_with(" limit at 9"), "{described}");
        assert!(described.contains(instrument), "{described}");
        assert_eq!(placement.orders[0].client_id.as_deref(), Some("a"));
    }
}

#[test]
fn a_common_field_is_copied_into_a_batchs_items_only_if_it_is_short() {
    let config = Config::parse("[venues.okx.streams]\nfields = { sz = 'size' }").unwrap();
    let limiter = Limiter::builder("okx").config(&config).build().unwrap();
    let socket = Socket::new(&limiter, &limiter.venue().stream_endpoint("/").unwrap(), None, None).unwrap();
    for (size, is_copied) in [("7".to_owned(), true), ("7".repeat(10_000), false)] {
        let message = json!({ "op": "batch-orders", "size": size, "args": [{}, {}] });
        let call = socket.on_outbound(message.to_string().as_bytes()).call.unwrap().unwrap();
        let order_action = limiter.quote(&call).unwrap().order_action(&call);
        let Some(OrderAction::Placement(placement)) = order_action else { panic!("it places nothing") };
        assert_eq!(placement.orders[1].to_string().contains('7'), is_copied);
    }
}
