//! The Binance adapter, over sockets, against the simulator.

use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate::adapter::{Adapter, Binance, Keys};
use tidegate::{Config, Decimal, ErrorKind, Limiter, OrderRequest, OrderState, Orders, Side, Store};
use tidegate_sim::{Exchange, Product, Request, Response, SECRET, Server, ServerOptions, Stats};

use crate::secs;

#[derive(Default)]
struct Script {
    /// For each next placement, whether it is executed before the venue answers with its timeout code.
    timeouts: Vec<bool>,
    keys_used: Vec<String>,
}

struct Moody(tidegate_sim::Binance, Arc<Mutex<Script>>);

impl Exchange for Moody {
    fn handle(&mut self, now: Duration, request: &Request) -> Response {
        let mut script = self.1.lock();
        if request.method() != "POST" {
            return self.0.handle(now, request);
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
    let product = if venue == "binance" { Product::Spot } else { Product::Futures };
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

#[test]
fn the_venues_file_says_which_orders_are_exits() {
    let sell = || OrderRequest::market("ETHUSDT", Side::Sell, Decimal::ONE);
    for (venue, request, is_exit, may_exit) in [
        ("binance", buy(1), false, false),
        ("binance", sell(), true, true),
        ("binance", OrderRequest::limit("ETHUSDT", Side::Sell, Decimal::ONE, Decimal::ONE), true, true),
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
