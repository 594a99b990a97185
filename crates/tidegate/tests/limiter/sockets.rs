//! The budgets of WebSockets, judged by the simulators in virtual time.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tidegate::socket::{Dialed, Listener, Socket, Unsent};
use tidegate::{Call, Config, ErrorKind, Limiter, Reply, Verdict};
use tidegate_core::journal::Concern;
use tidegate_sim::{
    Binance, Bitget, Bybit, Exchange, Frame, Kraken, KrakenFutures, Okx, Product, SocketId, Streams, sign,
};

use crate::bench::{Bench, headers, millis, secs};

const PATIENT: Option<Duration> = Some(secs(86_400));
/// Each venue, and the path of a public stream.
const VENUES: [(&str, &str); 9] = [
    ("binance", "/ws"),
    ("binance-us", "/ws"),
    ("binance-usdm", "/market/ws"),
    ("binance-coinm", "/ws"),
    ("okx", "/ws/v5/public"),
    ("bybit", "/v5/public/spot"),
    ("bitget", "/v2/ws/public"),
    ("kraken", "/v2"),
    ("kraken-futures", "/ws/v1"),
];

fn subscription(venue: &str, number: usize) -> String {
    let topic = format!("coin{number}@trade");
    match venue {
        "okx" | "bitget" => json!({ "op": "subscribe", "args": [{ "channel": "trades", "instId": topic }] }),
        "bybit" => json!({ "op": "subscribe", "req_id": number.to_string(), "args": [topic] }),
        "kraken" => json!({ "method": "subscribe", "req_id": number, "params": { "channel": "trade", "symbol": [topic] } }),
        "kraken-futures" => json!({ "event": "subscribe", "feed": "trade", "product_ids": [topic] }),
        _ => json!({ "method": "SUBSCRIBE", "params": [topic], "id": number }),
    }
    .to_string()
}

/// A limiter, and the simulator of its venue.
struct Pair {
    bench: Bench,
    exchange: Box<dyn Exchange>,
    streams: Streams,
}

impl Pair {
    fn of(venue: &str) -> Pair {
        let exchange: Box<dyn Exchange> = match venue {
            "binance" => Box::new(Binance::new(Product::Spot)),
            "binance-us" => Box::new(Binance::new(Product::Us)),
            "okx" => Box::new(Okx::new()),
            "bybit" => Box::new(Bybit::new()),
            "bitget" => Box::new(Bitget::new()),
            "kraken" => Box::new(Kraken::new()),
            "kraken-futures" => Box::new(KrakenFutures::new()),
            _ => Box::new(Binance::new(Product::Futures)),
        };
        Pair {
            bench: Bench::new(Limiter::builder(venue)),
            streams: Streams::of(&*exchange).unwrap(),
            exchange,
        }
    }

    fn now(&self) -> Duration {
        self.bench.clock.now().duration_since(UNIX_EPOCH).unwrap()
    }

    /// Moves the clock until the future is ready.
    fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = std::pin::pin!(future);
        loop {
            match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(done) => return done,
                Poll::Pending => self.bench.clock.advance(self.bench.clock.next_wake().unwrap()),
            }
        }
    }

    fn socket(&self, path: &str) -> Socket {
        let limiter = &self.bench.limiter;
        Socket::new(limiter, &limiter.venue().place(path).unwrap(), None, None).unwrap()
    }

    fn dial(&mut self, path: &str) -> (Socket, SocketId) {
        let socket = self.socket(path);
        self.wait(socket.admit_dial(PATIENT)).unwrap();
        let now = self.now();
        let id = self.streams.dial(&mut *self.exchange, now, path).unwrap();
        socket.dialed(Dialed::Open);
        (socket, id)
    }

    fn admit(&self, socket: &Socket, text: &str, max_wait: Option<Duration>) -> Result<(), Unsent> {
        self.wait(socket.admit(socket.say(text.as_bytes()), max_wait, &Listener::default()))
            .map(|admitted| drop(socket.depart(admitted)))
    }

    /// Gives the verdict on the first answer, if the limiter has looked at it.
    fn send(&mut self, (socket, id): &(Socket, SocketId), text: &str) -> Option<Verdict> {
        self.admit(socket, text, PATIENT).unwrap();
        self.bench.clock.advance(millis(1));
        let now = self.now();
        let answers = self.streams.hear(&mut *self.exchange, now, *id, text);
        let heard = |frame: &Frame| if let Frame::Text(text) = frame { socket.hear(text) } else { None };
        answers.iter().map(heard).collect::<Vec<_>>().first()?.as_ref().map(|outcome| outcome.verdict())
    }

    fn rest(&mut self, call: Call, request: impl FnOnce(u128) -> http::Request<Vec<u8>>) {
        let permit = self.wait(self.bench.limiter.acquire(call)).unwrap();
        let reply = self.exchange.handle(self.now(), &request(self.now().as_millis()));
        let outcome = permit.finish(Reply::new(reply.status().as_u16(), reply.headers(), reply.body()));
        assert_eq!(outcome.verdict(), Verdict::Ok, "{}", String::from_utf8_lossy(reply.body()));
    }

    fn paused(&self) -> Vec<String> {
        let pools = self.bench.limiter.snapshot().unwrap().pools.into_iter();
        pools.filter(|pool| pool.paused_for.is_some()).map(|pool| pool.name).collect()
    }
}

#[test]
fn no_venue_refuses_a_storm_of_dials_that_it_refuses_unpaced() {
    for (venue, path) in VENUES.into_iter().filter(|(venue, _)| *venue != "kraken-futures") {
        let (mut paced, mut naive) = (Pair::of(venue), Pair::of(venue));
        for _ in 0..520 {
            let (_, id) = paced.dial(path);
            paced.streams.hang_up(id);
            let now = naive.now();
            naive
                .streams
                .dial(&mut *naive.exchange, now, path)
                .into_iter()
                .for_each(|id| naive.streams.hang_up(id));
        }
        assert_eq!(paced.streams.stats().refused, 0, "{venue}");
        assert!(naive.streams.stats().refused > 0, "{venue}");
    }
}

#[test]
fn no_venue_refuses_a_flood_of_subscriptions_and_pongs_that_it_refuses_unpaced() {
    for (venue, path) in VENUES {
        let count = if venue == "bitget" { 240 } else { 480 };
        let (mut paced, mut naive) = (Pair::of(venue), Pair::of(venue));
        let (link, (_, unpaced)) = (paced.dial(path), naive.dial(path));
        for number in 0..count {
            paced.send(&link, &subscription(venue, number));
            if number % 20 == 3 {
                let now = paced.now();
                drop(paced.wait(link.0.admit_ping()));
                assert_eq!(paced.now(), now, "{venue}: a pong has waited");
                paced.streams.hear_ping(&mut *paced.exchange, now, link.1, true);
            }
        }
        let stats = paced.streams.stats();
        assert_eq!((stats.refused, stats.topics), (0, count as u64), "{venue}");

        let now = naive.now();
        for number in 0..2_000 {
            naive.streams.hear(&mut *naive.exchange, now, unpaced, &subscription(venue, number));
        }
        assert!(naive.streams.stats().refused > 0, "{venue}");
    }
}

#[test]
fn a_hundred_streams_at_five_messages_a_second_are_restored_within_1_3_times_the_least() {
    let mut pair = Pair::of("binance");
    let (started, link) = (pair.now(), pair.dial("/ws"));
    (0..100)
        .for_each(|number| assert_eq!(pair.send(&link, &subscription("binance", number)), Some(Verdict::Ok)));
    assert_eq!(pair.streams.stats().topics, 100);
    assert!(pair.now() - started <= secs(19).mul_f64(1.3), "{:?}", pair.now() - started);
}

#[test]
fn a_heartbeat_leaves_room_for_a_pong_that_will_not_ask() {
    let mut pair = Pair::of("binance");
    let (socket, id) = pair.dial("/ws");
    let link = (socket.with_unasked_pongs(), id);
    (0..4).for_each(|number| _ = pair.send(&link, &subscription("binance", number)));
    drop(pair.wait(link.0.admit_ping()));
    let now = pair.now();
    for is_pong in [false, true] {
        pair.streams.hear_ping(&mut *pair.exchange, now, id, is_pong);
    }
    assert_eq!(pair.streams.stats().refused, 0);
}

#[test]
fn an_hourly_budget_of_requests_is_one_connections_own() {
    let mut pair = Pair::of("okx");
    let (first, second) = (pair.dial("/ws/v5/public"), pair.dial("/ws/v5/public"));
    (0..480).for_each(|number| _ = pair.send(&first, &subscription("okx", number)));
    let unsent = pair.admit(&first.0, &subscription("okx", 480), None).unwrap_err();
    assert_eq!((unsent.error.kind(), unsent.error.pool()), (ErrorKind::Budget, Some("requests")));
    pair.admit(&first.0, "ping", Some(Duration::ZERO)).unwrap();
    pair.admit(&second.0, &subscription("okx", 480), Some(Duration::ZERO)).unwrap();
}

#[test]
fn the_topic_that_would_cost_the_connection_is_refused_in_the_venues_words() {
    let mut pair = Pair::of("binance");
    let link = pair.dial("/stream?streams=coin0@trade/coin1@trade");
    let topics: Vec<_> = (0..1_024).map(|number| format!("coin{number}@trade")).collect();
    pair.send(&link, &json!({ "method": "SUBSCRIBE", "params": topics[1..], "id": 1 }).to_string());
    pair.send(&link, &subscription("binance", 5));

    let one_more = r#"{"method":"SUBSCRIBE","params":["more@trade"],"id":"{message}"}"#;
    let answer: Value =
        serde_json::from_str(&pair.admit(&link.0, one_more, None).unwrap_err().answer).unwrap();
    assert_eq!((&answer["id"], &answer["status"]), (&json!("{message}"), &json!(400)));
    assert!(answer["error"]["msg"].as_str().unwrap().contains("only 1024 topics"), "{answer}");

    pair.send(&link, r#"{"method":"UNSUBSCRIBE","params":["coin0@trade"],"id":2}"#);
    pair.send(&link, one_more);
    let stats = pair.streams.stats();
    assert_eq!((stats.topics, stats.refused), (1_024, 0));
}

#[test]
fn a_message_past_a_cap_of_its_socket_is_refused_by_name() {
    let topics = |count: usize, length| json!({ "op": "subscribe", "args": (0..count).map(|n| format!("{n:0length$}")).collect::<Vec<_>>() });
    for (venue, path, message, named) in [
        ("bybit", "/v5/public/spot", topics(11, 5), "only 10 topics"),
        ("bybit", "/v5/public/linear", topics(701, 30), "only 21000 characters"),
        ("bybit", "/v5/public/option", topics(2_001, 5), "only 2000 topics"),
        ("bitget", "/v2/ws/public", topics(200, 30), "only 4096 bytes"),
        ("okx", "/ws/v5/public", topics(2_500, 30), "only 65536 bytes"),
    ] {
        let pair = Pair::of(venue);
        let unsent = pair.admit(&pair.socket(path), &message.to_string(), None).unwrap_err();
        assert_eq!(unsent.error.kind(), ErrorKind::NeverFits);
        assert!(unsent.answer.contains(named), "{}", unsent.answer);
        pair.admit(&pair.socket(path).without_caps(), &message.to_string(), None).unwrap();
    }
}

#[test]
fn open_connections_keep_their_seats_while_tended_and_give_them_back() {
    for (venue, path) in [("bitget", "/v2/ws/public"), ("kraken-futures", "/ws/v1")] {
        let mut pair = Pair::of(venue);
        let mut open: Vec<_> = (0..100).map(|_| pair.dial(path)).collect();
        for _ in 0..10 {
            pair.bench.clock.advance(secs(9));
            open.iter().for_each(|(socket, _)| pair.wait(socket.tend()));
        }
        let error = pair.wait(pair.socket(path).admit_dial(None)).unwrap_err();
        assert_eq!(error.pool(), Some("open"));
        let now = pair.now();
        assert_eq!(pair.streams.dial(&mut *pair.exchange, now, path), Err(429));

        pair.streams.hang_up(open.pop().unwrap().1);
        open.push(pair.dial(path));
        // A process that dies tends nothing.
        pair.bench.clock.advance(secs(25));
        assert_eq!(pair.bench.pool("open").held, 0.0);
    }
}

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
        while placed < limit {
            pair.rest(Call::post(rest).api_key("ann"), |now_ms| {
                let request = http::Request::post(format!("{rest}?{}", binance_order(now_ms, 0).0));
                request.header("x-mbx-apikey", "ann").body(Vec::new()).unwrap()
            });
            assert_eq!(pair.send(&link, &order(pair.now().as_millis())), Some(Verdict::Ok));
            placed += 2;
        }
        // It cannot wait for the next window, as its signature would be too old by then.
        let unsent = pair.admit(&link.0, &order(pair.now().as_millis()), PATIENT).unwrap_err();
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
    assert_eq!((pair.exchange.stats().refused, (pair.now() - started).as_secs()), (0, 4));
    assert_eq!(pair.bench.pool("ip").used, 25.0);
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
        let call = socket.say(message.to_string().as_bytes()).call.unwrap().unwrap();
        let concern = pair.bench.limiter.quote(&call).unwrap().concern(&call);
        let Some(Concern::Placing(placing)) = concern else { panic!("{venue}: it places nothing") };
        let described = placing.orders[0].to_string();
        assert!(described.starts_with("sell 1.5 ") && described.ends_with(" limit at 9"), "{described}");
        assert!(described.contains(instrument), "{described}");
        assert_eq!(placing.orders[0].client_id.as_deref(), Some("a"));
    }
}

#[test]
fn usage_and_a_ban_in_a_socket_answer_bind_rest() {
    let mut pair = Pair::of("binance");
    let (socket, _) = pair.dial("/ws-api/v3");
    assert_eq!(pair.bench.pool("weight").used, 2.0);
    let usage =
        json!([{ "rateLimitType": "REQUEST_WEIGHT", "interval": "MINUTE", "intervalNum": 1, "count": 4200 }]);
    pair.admit(&socket, r#"{"id":1,"method":"time"}"#, None).unwrap();
    socket.hear(&json!({ "id": 1, "status": 200, "result": {}, "rateLimits": usage }).to_string());
    assert_eq!(pair.bench.pool("weight").used, 4200.0);

    let error = json!({ "code": -1003, "msg": "Way too much", "data": { "serverTime": 1_000, "retryAfter": 901_000 } });
    let outcome = socket.hear(&json!({ "id": null, "status": 418, "error": error }).to_string()).unwrap();
    assert_eq!((outcome.verdict(), outcome.retry_after()), (Verdict::Banned, Some(secs(900))));
    assert_eq!(pair.bench.refusal(Call::get("/api/v3/ping")).kind(), ErrorKind::Banned);
}

#[test]
fn a_rate_error_on_a_stream_pauses_only_the_pool_concerned() {
    for (venue, path, error, paused) in [
        (
            "okx",
            "/ws/v5/public",
            r#"{"event":"error","code":"60014","msg":"Requests too frequent"}"#,
            "requests",
        ),
        ("bitget", "/v2/ws/public", r#"{"event":"error","code":30006,"msg":"request too many"}"#, "messages"),
        (
            "kraken",
            "/v2",
            r#"{"method":"subscribe","success":false,"error":"Exceeded msg rate"}"#,
            "messages",
        ),
        (
            "bybit",
            "/v5/trade",
            r#"{"retCode":10403,"retMsg":"error: too many","op":"order.create"}"#,
            "entry",
        ),
    ] {
        let pair = Pair::of(venue);
        let socket = pair.socket(path);
        assert_eq!(
            socket.hear(error).map(|outcome| outcome.verdict()),
            Some(Verdict::RateLimited),
            "{venue}"
        );
        assert_eq!(pair.paused(), [paused], "{venue}");
        let unsent = pair.admit(&socket, &subscription(venue, 1), Some(Duration::ZERO)).unwrap_err();
        assert_eq!(unsent.error.kind(), ErrorKind::Paused, "{venue}");
    }
}

#[test]
fn trouble_at_a_stream_host_stops_dials_and_leaves_rest_alone() {
    let refused_with = |status| {
        move |pair: &Pair, socket: &Socket| {
            pair.wait(socket.admit_dial(None)).unwrap();
            socket.dialed(Dialed::Refused(Reply::new(status, &headers(&[]), "")))
        }
    };
    let closed = |_: &Pair, socket: &Socket| socket.closed(1008);
    type Trouble<'a> = &'a dyn Fn(&Pair, &Socket) -> Option<Duration>;
    let troubles: [Trouble<'_>; 3] = [&refused_with(429), &refused_with(403), &closed];
    for trouble in troubles {
        let pair = Pair::of("binance");
        assert!(trouble(&pair, &pair.socket("/ws")).is_some());
        assert_eq!(pair.paused(), ["dials"]);
        drop(pair.bench.take(Call::get("/api/v3/ping")));
    }
    let pair = Pair::of("binance");
    (0..20).for_each(|_| assert_eq!(refused_with(503)(&pair, &pair.socket("/ws")), None));
    assert_eq!(pair.bench.limiter.snapshot().unwrap().breakers, []);
}

#[test]
fn no_rest_call_pays_into_a_stream_pool() {
    let config = "name = 'acme'\npools.calls = { limit = 10, period = '1s' }\nroutes.'GET /a' = { cost = 2 }\nroutes.'GET /b' = {}\n\
                  streams.pools.dials = { limit = 1, period = '1s' }\nstreams.sockets.main.dial = { dials = 1 }";
    let bench = Bench::new(Limiter::builder("acme").config(&Config::parse(config).unwrap()));
    for call in [Call::get("/a"), Call::get("/b"), Call::get("/unlisted"), Call::any()] {
        let costs = bench.limiter.quote(&call).unwrap().price().costs;
        assert_eq!(costs.iter().map(|cost| &cost.pool).collect::<Vec<_>>(), ["calls"]);
    }
}

#[test]
fn a_path_leads_to_the_stream_host_that_goes_with_the_upstream() {
    let place = |venue: &str, upstream: &str, path| {
        let place = Limiter::builder(venue).upstream(upstream).build().unwrap().venue().place(path);
        place.map_or_else(|error| error.to_string(), |place| format!("{} {}", place.name(), place.url()))
    };
    for (venue, upstream, path, expected) in [
        ("binance", "live", "/ws/a@b?c=d", "market https://stream.binance.com:9443/ws/a@b?c=d"),
        ("binance", "live", "/streams/ws/0", "market https://stream.binance.com:9443/ws/0"),
        (
            "binance",
            "live",
            "/stream?streams=a@b",
            "market https://stream.binance.com:9443/stream?streams=a@b",
        ),
        ("binance", "testnet", "/ws-api/v3", "api https://ws-api.testnet.binance.vision/ws-api/v3"),
        ("binance", "http://127.0.0.1:1/x", "/ws-api/v3", "api http://127.0.0.1:1/x/ws-api/v3"),
        ("binance", "live", "//elsewhere/ws", "market https://stream.binance.com:9443//elsewhere/ws"),
        (
            "binance",
            "live",
            "wss://ws-api.binance.com:443/ws-api/v3",
            "api https://ws-api.binance.com:443/ws-api/v3",
        ),
        ("bybit", "demo", "/v5/private", "private https://stream-demo.bybit.com/v5/private"),
        ("kraken", "live", "/v2", "public https://ws.kraken.com/v2"),
        ("kraken", "live", "/auth/v2", "private https://ws-auth.kraken.com/v2"),
        ("kraken", "live", "/auth", "private https://ws-auth.kraken.com/"),
        ("okx", "tr", "/ws/v5/public", "okx has no host for its `v5` socket at `tr`"),
        ("okx", "live", "https://x/secret", "a stream is a path such as /ws, or a ws:// or wss:// URL"),
    ] {
        assert_eq!(place(venue, upstream, path), expected);
    }
}

#[test]
fn a_mistake_in_a_stream_setting_is_named() {
    for (lines, named) in [
        ("streams.pools.dial.limit = 5", "`period` is missing"),
        ("streams.pools.weight = { limit = 5, period = '1s' }", "`[pools]` has a pool of this name"),
        ("streams.sockets.market.dial = { dail = 1 }", "there is no pool `dail`"),
        ("streams.sockets.market.hosts.live = 'https://a.example'", "wss://stream.example.com"),
        ("streams.sockets.market.most_topics = 0", "a whole number above zero"),
        ("streams.messages.buy = { as = 'POST /api/v3/ordr' }", "did you mean `POST /api/v3/order`?"),
        ("streams.messages.x = { login = 'a', heartbeat = true }", "give only one of"),
        ("pools.weight.per = 'connection'", "belongs under `[streams.pools]`"),
    ] {
        let error = Config::parse(&format!("[venues.binance]\n{lines}")).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn no_message_either_way_causes_a_panic_or_reaches_the_ledger() {
    let words =
        ["SECRET", "id", "op", "method", "args", "params", "error", "order.place", "order", "login", "token"];
    fn garbage(rng: &mut fastrand::Rng, words: &[&str], depth: u8) -> Value {
        match rng.u8(if depth == 0 { 0..3 } else { 2..7 }) {
            0 => Value::Null,
            1 => rng.i64(..).into(),
            2 => (*rng.choice(words).unwrap()).into(),
            3 => (0..rng.u8(..3)).map(|_| garbage(rng, words, depth - 1)).collect(),
            _ => (0..rng.u8(..6))
                .map(|_| (*rng.choice(words).unwrap(), garbage(rng, words, depth - 1)))
                .collect(),
        }
    }
    let mut rng = fastrand::Rng::with_seed(7);
    for (venue, path) in VENUES.into_iter().chain([("binance", "/ws-api/v3"), ("bybit", "/v5/trade")]) {
        let mut pair = Pair::of(venue);
        let (socket, id) = (pair.socket(&format!("{path}?listenKey=SECRET")), pair.dial(path).1);
        for _ in 0..300 {
            let (text, now) = (garbage(&mut rng, &words, 3).to_string(), pair.now());
            let _ = pair.admit(&socket, &text, Some(Duration::ZERO));
            let _ = (socket.hear(&text), socket.is_chatter(&text));
            pair.streams.hear(&mut *pair.exchange, now, id, &text);
            pair.bench.clock.advance(millis(300));
        }
        let shown = format!("{socket:?} {:?}", pair.bench.limiter.snapshot().unwrap());
        assert!(!shown.to_uppercase().contains("SECRET"), "{shown}");
    }
}
