//! The Binance adapter, over sockets, against the simulator.

use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate::adapter::{Adapter, Binance, Keys};
use tidegate::{
    Config, Decimal, ErrorKind, Limiter, Order, OrderEdit, OrderRequest, OrderState, Orders, Side, Store,
};
use tidegate_sim::{Exchange, Product, Request, Response, SECRET, Server, ServerOptions, Stats};

use crate::secs;

#[derive(Default)]
struct Script {
    /// For each next placement or amendment, whether it is executed before the venue answers with its timeout code.
    timeouts: Vec<bool>,
    keys_used: Vec<String>,
    /// The price that ether moves to before the next request.
    price: Option<f64>,
    /// The `workingTime` that look-ups show, which the simulator leaves out.
    working_time: Option<i64>,
}

struct Moody(tidegate_sim::Binance, Arc<Mutex<Script>>);

impl Exchange for Moody {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let mut script = self.1.lock();
        if let Some(price) = script.price.take() {
            assert!(self.0.set_price(now, "ETH", Some(price)));
        }
        if request.method() != "POST" && request.method() != "PUT" {
            let mut response = self.0.handle(now, request);
            if let Some(time) = script.working_time {
                response.body_mut().splice(1..1, format!(r#""workingTime":{time},"#).into_bytes());
            }
            return response;
        }
        let key = request.headers()["x-mbx-apikey"].to_str().unwrap().to_owned();
        script.keys_used.push(key);
        match script.timeouts.pop() {
            None => return self.0.handle(now, request),
            Some(true) => drop(self.0.handle(now, request)),
            Some(false) => {}
        }
        http::Response::builder().status(408).body(br#"{"code":-1007,"msg":"Timeout"}"#.to_vec()).unwrap()
    }

    fn stats(&self) -> Stats {
        self.0.stats()
    }
}

struct Rig {
    orders: Orders<Binance>,
    script: Arc<Mutex<Script>>,
    key: Arc<Mutex<&'static str>>,
    _server: Server,
}

async fn rig(venue: &str) -> Rig {
    let (script, key) = (Arc::default(), Arc::new(Mutex::new("first")));
    let product = if venue == "binance-usdm" { Product::Futures } else { Product::Spot };
    let exchange = Moody(tidegate_sim::Binance::new(product), Arc::clone(&script));
    let server = Server::start(exchange, ServerOptions::default()).await.unwrap();
    let config = Config::parse(&format!("[venues.{venue}.orders]\nlifetime = \"1s\"\nlag = \"0s\"")).unwrap();
    let limiter = Limiter::builder(venue).config(&config).upstream(server.url()).build().unwrap();
    let present = Arc::clone(&key);
    let adapter =
        Binance::new(limiter).unwrap().keys(move || Ok::<_, String>(Keys::new(*present.lock(), SECRET)));
    let orders = Orders::builder(adapter, Store::memory()).timeout(secs(1)).start().await.unwrap();
    Rig { orders, script, key, _server: server }
}

fn buy(amount: i64) -> OrderRequest {
    OrderRequest::market("ETHUSDT", Side::Buy, Decimal::new(amount, 1))
}

#[tokio::test]
async fn it_places_finds_and_cancels_on_spot_and_futures() {
    for venue in ["binance", "binance-usdm"] {
        let Rig { orders, _server, .. } = rig(venue).await;
        let filled = orders.place("market", buy(5)).await.unwrap();
        assert_eq!((filled.state(), filled.filled()), (OrderState::Filled, Decimal::new(5, 1)), "{filled:?}");
        for order_type in ["limit", "post_only"] {
            let bid = OrderRequest::new("ETHUSDT", Side::Buy, order_type, Decimal::ONE)
                .with_price(Decimal::ONE_THOUSAND);
            assert_eq!(orders.place(order_type, bid).await.unwrap().state(), OrderState::Open);
            assert_eq!(orders.look_up(order_type).await.unwrap().unwrap().state(), OrderState::Open);
            assert_eq!(orders.cancel(order_type).await.unwrap().state(), OrderState::Cancelled);
        }
        let rejected = orders.place("too much", buy(90_000_000)).await.unwrap();
        assert!(
            rejected.state() == OrderState::Rejected && rejected.reason().unwrap().contains("-20"),
            "{rejected:?}"
        );
        let forged = orders.place("forged", buy(5).with_param("timestamp", 1)).await;
        assert_eq!(forged.unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn the_venues_timeout_is_looked_into_whichever_way_it_went() {
    let Rig { orders, script, _server, .. } = rig("binance").await;
    script.lock().timeouts = vec![false, true];
    assert_eq!(orders.place("executed", buy(5)).await.unwrap().state(), OrderState::Filled);

    let mut order = orders.place("dropped", buy(5)).await.unwrap();
    assert_eq!(order.state(), OrderState::Pending);
    for _ in 0..150 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        order = orders.look_up("dropped").await.unwrap().unwrap();
        if order.state() != OrderState::Pending {
            break;
        }
    }
    assert_eq!((order.state(), script.lock().keys_used.len()), (OrderState::NotPlaced, 2));
    assert_eq!(orders.place("dropped", buy(5)).await.unwrap().state(), OrderState::Filled);
}

#[tokio::test]
async fn stops_are_found_after_a_timeout_trailed_and_followed_once_they_trigger() {
    for venue in ["binance", "binance-us", "binance-usdm"] {
        let Rig { orders, script, _server, .. } = rig(venue).await;
        let (one, price) = (Decimal::ONE, Decimal::from);
        script.lock().price = Some(2000.0);
        for (operation, stop) in [
            ("market", OrderRequest::stop_loss("ETHUSDT", Side::Sell, one, price(1500))),
            (
                "limit",
                OrderRequest::stop_loss("ETHUSDT", Side::Sell, one, price(1800)).with_price(price(1790)),
            ),
            ("profit", OrderRequest::take_profit("ETHUSDT", Side::Sell, one, price(2500))),
            (
                "profit limit",
                OrderRequest::take_profit("ETHUSDT", Side::Sell, one, price(2500)).with_price(price(2490)),
            ),
        ] {
            script.lock().timeouts = vec![true];
            let placed = orders.place(operation, stop).await.unwrap();
            assert_eq!(placed.state(), OrderState::Open, "{venue} {placed:?}");
        }
        let trailed =
            orders.edit("market", "1", OrderEdit::new().with_trigger_price(price(1900))).await.unwrap();
        assert_eq!(
            (trailed.state(), trailed.request().trigger_price()),
            (OrderState::Open, Some(price(1900)))
        );

        // The price gaps through both stops, so the one with a limit is left resting.
        script.lock().price = Some(1700.0);
        let late =
            orders.edit("market", "2", OrderEdit::new().with_trigger_price(price(1600))).await.unwrap();
        assert_eq!((late.state(), late.filled()), (OrderState::Filled, one), "{venue} {late:?}");
        assert_eq!(orders.look_up("limit").await.unwrap().unwrap().state(), OrderState::Open);
        script.lock().working_time = (venue != "binance-usdm").then_some(1);
        let spared =
            orders.edit("limit", "1", OrderEdit::new().with_trigger_price(price(1850))).await.unwrap();
        assert!(
            spared.state() == OrderState::Open && spared.reason().unwrap().ends_with("has triggered"),
            "{venue} {spared:?}"
        );
        for operation in ["limit", "profit", "profit limit"] {
            assert_eq!(
                orders.cancel(operation).await.unwrap().state(),
                OrderState::Cancelled,
                "{venue} {operation}"
            );
        }
        assert_eq!(script.lock().keys_used.len(), 5);
    }
}

fn bid(amount: i64) -> OrderRequest {
    OrderRequest::limit("ETHUSDT", Side::Buy, amount.into(), Decimal::ONE_THOUSAND)
}

#[tokio::test]
async fn futures_batches_have_a_result_for_each_order_and_spot_refuses_them() {
    let ladder = |name: &'static str| {
        [1, 9_000_000, 2, 3, 4, 5, 6].map(|amount| (format!("{name}-{amount}"), bid(amount)))
    };
    let Rig { orders, script, _server, .. } = rig("binance-usdm").await;
    for (name, timeouts, second) in
        [("a", vec![], OrderState::Rejected), ("b", vec![true], OrderState::Pending)]
    {
        script.lock().timeouts = timeouts;
        let mut states: Vec<_> =
            orders.place_batch(ladder(name)).await.unwrap().iter().map(Order::state).collect();
        assert_eq!((states.remove(1), states), (second, vec![OrderState::Open; 6]));
    }
    assert_eq!(script.lock().keys_used.len(), 4);

    let Rig { orders, script, _server, .. } = rig("binance").await;
    assert_eq!(orders.place_batch(ladder("a")).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert!(script.lock().keys_used.is_empty());
}

#[tokio::test]
async fn a_quote_is_amended_on_futures_and_replaced_on_spot_even_through_a_timeout() {
    for venue in ["binance", "binance-usdm"] {
        let Rig { orders, script, _server, .. } = rig(venue).await;
        let first = orders.place("bid", bid(1)).await.unwrap();
        for (price, timeouts) in [(1001, vec![]), (1002, vec![true])] {
            script.lock().timeouts = timeouts;
            let (editor, change) =
                (orders.clone(), OrderEdit::new().with_price(price.into()).with_amount(2.into()));
            let moved = tokio::spawn(async move { editor.edit("bid", &price.to_string(), change).await });
            let moved = moved.await.unwrap().unwrap();
            assert_eq!(
                (moved.state(), moved.request().price()),
                (OrderState::Open, Some(price.into())),
                "{moved:?}"
            );
            assert_eq!(moved.order_id() == first.order_id(), venue == "binance-usdm");
        }
        assert_eq!(script.lock().keys_used.len(), 3);
    }
}

#[test]
fn the_venues_file_says_which_orders_are_exits() {
    let sell = || OrderRequest::market("ETHUSDT", Side::Sell, Decimal::ONE);
    let stop = |side| OrderRequest::stop_loss("ETHUSDT", side, Decimal::ONE, Decimal::ONE);
    for (venue, request, is_exit, may_exit) in [
        ("binance", buy(1), false, false),
        ("binance", sell(), true, true),
        ("binance", OrderRequest::limit("ETHUSDT", Side::Sell, Decimal::ONE, Decimal::ONE), true, true),
        ("binance", stop(Side::Sell), true, true),
        ("binance", stop(Side::Buy), false, false),
        ("binance-usdm", stop(Side::Buy), true, true),
        ("binance-usdm", stop(Side::Buy).with_param("positionSide", "LONG"), false, false),
        ("binance-usdm", sell(), false, true),
        ("binance-usdm", sell().with_param("positionSide", "LONG"), true, true),
        ("binance-usdm", sell().with_param("positionSide", "SHORT"), false, false),
    ] {
        let adapter = Binance::new(Limiter::builder(venue).upstream("http://127.0.0.1:9").build().unwrap());
        let request = adapter.unwrap().prepare(request).unwrap();
        assert_eq!((request.is_exit(), request.may_exit()), (is_exit, may_exit), "{venue} {request:?}");
    }
}

#[tokio::test]
async fn a_ban_is_learnt_from_a_reply_whose_body_is_cut_off() {
    let venue = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let limiter = Limiter::builder("binance").upstream(format!("http://{}", venue.local_addr().unwrap()));
    let limiter = limiter.build().unwrap();
    std::thread::spawn(move || {
        let (mut client, _) = venue.accept().unwrap();
        BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
        client.write_all(b"HTTP/1.1 418 Banned\r\nRetry-After: 600\r\nContent-Length: 99\r\n\r\n{").unwrap();
    });
    let adapter = Binance::new(limiter.clone()).unwrap().keys(|| Ok::<_, String>(Keys::new("key", SECRET)));
    let orders = Orders::builder(adapter, Store::memory()).timeout(Duration::ZERO).start().await.unwrap();
    assert_eq!(orders.place("op", buy(5)).await.unwrap().state(), OrderState::Pending);
    assert_eq!(limiter.snapshot().unwrap().bans.len(), 1);
}

#[tokio::test]
async fn keys_are_read_for_each_call_and_a_future_can_be_spawned() {
    let Rig { orders, script, key, _server } = rig("binance").await;
    orders.place("one", buy(5)).await.unwrap();
    *key.lock() = "second";
    tokio::spawn(async move { orders.place("two", buy(5)).await }).await.unwrap().unwrap();
    assert_eq!(script.lock().keys_used, ["first", "second"]);
}
