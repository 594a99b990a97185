//! WebSockets through the gateway. Both ends are the test's own, and speak in raw frames.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::{Rig, config};
use crate::venue::Venue;
use crate::wire::{Message, eventually, in_time, reply};

const TEXT: u8 = 0x81;
const BINARY: u8 = 0x82;
const CLOSE: u8 = 0x88;
const PING: u8 = 0x89;
const PONG: u8 = 0x8a;
const MASK: [u8; 4] = [1, 2, 3, 4];
const ACCEPTED: &str = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
                        Sec-WebSocket-Accept: from-the-venue\r\n\r\n";
/// Binance spot, where one message has spent a connection's budget for as long as any test lasts.
const ONE_MESSAGE: &str = "[venues.binance.streams.pools.requests]\nlimit = 1\nperiod = '2m'";

fn frame(first: u8, payload: impl AsRef<[u8]>, is_masked: bool) -> Vec<u8> {
    let (payload, mask_bit) = (payload.as_ref(), u8::from(is_masked) << 7);
    let mut bytes = match payload.len() {
        short @ ..126 => vec![first, mask_bit | short as u8],
        long => [&[first, mask_bit | 127][..], &(long as u64).to_be_bytes()].concat(),
    };
    let mask = if is_masked { MASK } else { [0; 4] };
    bytes.extend(mask.iter().filter(|_| is_masked));
    bytes.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, key)| byte ^ key));
    bytes
}

fn closing(code: u16, reason: &str) -> Vec<u8> {
    [&code.to_be_bytes(), reason.as_bytes()].concat()
}

fn subscription(id: usize) -> String {
    json!({ "method": "SUBSCRIBE", "params": [format!("coin{id}@trade")], "id": id }).to_string()
}

fn order(id: usize) -> String {
    json!({ "id": id, "method": "order.place", "params": { "apiKey": "ann", "symbol": "BTCUSDT", "side": "SELL" } })
        .to_string()
}

struct End {
    stream: BufReader<TcpStream>,
    is_client: bool,
}

impl End {
    async fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).await.unwrap();
    }

    async fn send(&mut self, first: u8, payload: impl AsRef<[u8]>) {
        self.write(&frame(first, payload, self.is_client)).await;
    }

    /// A frame's first byte and its payload. `None` if the connection ends first.
    async fn next(&mut self) -> Option<(u8, Vec<u8>)> {
        in_time(async {
            let (first, second) = (self.stream.read_u8().await.ok()?, self.stream.read_u8().await.ok()?);
            assert_eq!(second >= 0x80, !self.is_client, "a frame is wrongly masked");
            let length = match second & 0x7f {
                126 => self.stream.read_u16().await.ok()?.into(),
                127 => self.stream.read_u64().await.ok()?,
                short => short.into(),
            };
            let mask = if self.is_client { 0 } else { self.stream.read_u32().await.ok()? };
            let mut payload = vec![0; length as usize];
            self.stream.read_exact(&mut payload).await.ok()?;
            payload.iter_mut().zip(mask.to_be_bytes().iter().cycle()).for_each(|(byte, key)| *byte ^= key);
            Some((first, payload))
        })
        .await
    }

    async fn json(&mut self) -> Value {
        serde_json::from_slice(&self.next().await.unwrap().1).unwrap()
    }

    async fn close_code(&mut self) -> u16 {
        let (first, payload) = self.next().await.unwrap();
        assert_eq!(first, CLOSE);
        u16::from_be_bytes([payload[0], payload[1]])
    }
}

struct Sockets {
    rig: Rig,
    venue: TcpListener,
}

impl Sockets {
    async fn start(toml: &str) -> Sockets {
        let venue = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = config(toml, &format!("http://{}", venue.local_addr().unwrap()));
        Sockets { rig: Rig::with(&config, Venue::start(None).await), venue }
    }

    async fn dial(&self, target: &str, headers: &str) -> End {
        let handshake = format!(
            "GET {target} HTTP/1.1\r\nHost: localhost:1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Key: from-the-client\r\nSec-WebSocket-Version: 13\r\n{headers}\r\n"
        );
        End { stream: self.rig.send(handshake).await.0, is_client: true }
    }

    async fn answer(&self, with: &[u8]) -> (End, Message) {
        let mut venue =
            End { stream: BufReader::new(in_time(self.venue.accept()).await.unwrap().0), is_client: false };
        let handshake = Message::read_head(&mut venue.stream).await.unwrap();
        venue.write(with).await;
        (venue, handshake)
    }

    /// The client's end and the venue's.
    async fn open(&self, target: &str) -> (End, End) {
        let mut client = self.dial(target, "").await;
        let (venue, _) = self.answer(ACCEPTED.as_bytes()).await;
        assert_eq!(head(&mut client).await.status(), 101);
        (client, venue)
    }
}

async fn head(client: &mut End) -> Message {
    in_time(Message::read(&mut client.stream)).await.unwrap()
}

#[tokio::test]
async fn the_handshake_passes_but_for_compression_and_what_is_meant_for_the_gateway() {
    let sockets = Sockets::start("").await;
    let extras = "Origin: http://localhost:1\r\nSec-WebSocket-Extensions: permessage-deflate\r\nX-MBX-APIKEY: k\r\nTidegate-Max-Wait: 5\r\n";
    let mut client = sockets.dial("/binance@ann/stream?streams=a%40b/c@d", extras).await;
    let (_venue, handshake) =
        sockets.answer(&[ACCEPTED.as_bytes(), &frame(TEXT, "early", false)].concat()).await;
    assert_eq!(handshake.first_line(), "GET /stream?streams=a%40b/c@d HTTP/1.1");
    let host = format!("Host: {}", sockets.venue.local_addr().unwrap());
    let key = "Sec-WebSocket-Key: from-the-client";
    let expected = [
        "Connection: Upgrade",
        &host,
        key,
        "Sec-WebSocket-Version: 13",
        "Upgrade: websocket",
        "X-MBX-APIKEY: k",
    ];
    assert_eq!(handshake.header_lines(), expected);

    assert_eq!(head(&mut client).await.header("sec-websocket-accept"), Some("from-the-venue"));
    assert_eq!(client.next().await, Some((TEXT, b"early".to_vec())));
    assert_eq!((sockets.rig.charged("dials"), &*sockets.rig.snapshot().bots[0].name), (1.0, "ann"));

    let mut page = sockets.dial("/binance/ws", "Origin: http://localhost:2\r\n").await;
    head(&mut page).await.assert_refused(403, "forbidden");
}

#[tokio::test]
async fn dials_share_one_budget_and_a_venues_refusal_passes_and_pauses_it() {
    let sockets = Sockets::start("[venues.binance.streams.pools.dials]\nlimit = 2").await;
    let _open = (sockets.open("/binance@ann/ws").await, sockets.open("/binance@bob/ws-api/v3").await);
    assert!(head(&mut sockets.dial("/binance@cy/ws", "").await).await.assert_refused(429, "budget") > 200);

    let mut client = sockets.dial("/binance-us/ws", "").await;
    sockets.answer(&reply("429 Too Many Requests", &["Retry-After: 90"], "slow down")).await;
    let refusal = head(&mut client).await;
    assert_eq!(
        (refusal.status(), refusal.text(), refusal.header("tidegate-refused")),
        (429, "slow down".into(), None)
    );
    assert!(head(&mut sockets.dial("/binance-us/ws", "").await).await.assert_refused(429, "paused") > 60);

    let mut client = sockets.dial("/binance-usdm/ws", "").await;
    drop(sockets.answer(b"").await);
    head(&mut client).await.assert_refused(429, "unreachable");
}

#[tokio::test]
async fn frames_and_close_codes_pass_unchanged_both_ways() {
    let sockets = Sockets::start("").await;
    let frames = [
        (0x01, "sp".into()),
        (PING, "1".into()),
        (0x80, "lit".into()),
        (BINARY, vec![0xff; 70_000]),
        (PONG, vec![]),
    ];
    for venue_closes in [true, false] {
        let (mut client, mut venue) = sockets.open("/bybit/v5/private").await;
        let (from, to) = if venue_closes { (&mut venue, &mut client) } else { (&mut client, &mut venue) };
        for (first, payload) in &frames {
            from.send(*first, payload).await;
        }
        from.send(CLOSE, closing(4321, "why")).await;
        let mut passed = Vec::new();
        for _ in &frames {
            passed.extend(to.next().await);
        }
        // Pings and pongs may go ahead.
        passed.sort_by_key(|(first, _)| *first >= PING);
        assert_eq!(passed, [0, 2, 3, 1, 4].map(|at| frames[at].clone()));
        assert_eq!(to.next().await, Some((CLOSE, closing(4321, "why"))));
        to.send(CLOSE, closing(4321, "")).await;
        assert_eq!((from.next().await, from.next().await), (Some((CLOSE, closing(4321, ""))), None));
    }
    let (mut client, venue) = sockets.open("/binance/ws").await;
    drop(venue);
    assert_eq!(client.next().await, None);
}

#[tokio::test]
async fn messages_are_paced_in_order() {
    let sockets = Sockets::start("").await;
    let (mut client, mut venue) = sockets.open("/binance/ws").await;
    let started = std::time::Instant::now();
    for id in 0..9 {
        client.send(TEXT, subscription(id)).await;
    }
    for id in 0..9 {
        assert_eq!(venue.json().await["id"], id);
        assert!(started.elapsed().as_secs() >= id / 4);
        venue.send(TEXT, json!({ "result": null, "id": id }).to_string()).await;
    }
}

#[tokio::test]
async fn a_pong_is_not_held_behind_messages_and_they_are_not_sent_once_the_client_has_gone() {
    let sockets = Sockets::start(ONE_MESSAGE).await;
    let (mut client, mut venue) = sockets.open("/binance/ws").await;
    for id in 0..2 {
        client.send(TEXT, subscription(id)).await;
    }
    assert_eq!(venue.json().await["id"], 0);
    sockets.rig.until_waiting(1).await;
    client.send(PONG, "late").await;
    assert_eq!(venue.next().await, Some((PONG, b"late".to_vec())));

    drop(client);
    assert_eq!(venue.next().await, None);
    sockets.rig.until_waiting(0).await;
}

#[tokio::test]
async fn an_order_with_no_budget_is_answered_in_the_venues_words_and_the_socket_stays() {
    let sockets = Sockets::start("[venues.binance.pools.orders_1d]\nshape = 'sliding'\nlimit = 1").await;
    let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
    client.send(TEXT, order(1)).await;
    assert_eq!(venue.json().await["id"], 1);
    venue.send(TEXT, r#"{"id":1,"status":200,"result":{}}"#).await;
    assert_eq!(client.json().await["status"], 200);

    client.send(TEXT, order(2)).await;
    let refusal = client.json().await;
    assert_eq!(
        (&refusal["id"], &refusal["status"], &refusal["error"]["code"]),
        (&json!(2), &json!(429), &json!(-1003))
    );
    sockets.rig.ask(crate::rig::ORDER, &["X-MBX-APIKEY: ann"]).await.assert_refused(429, "budget");
    client.send(TEXT, r#"{"id":3,"method":"ping"}"#).await;
    assert_eq!(venue.json().await["id"], 3);
}

#[tokio::test]
async fn a_run_of_orders_queues_together_and_nothing_overtakes_it() {
    let sockets = Sockets::start("max_wait = '1m'").await;
    let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
    sockets.rig.pause(50);
    for id in 0..5 {
        client.send(TEXT, order(id)).await;
    }
    client.send(TEXT, r#"{"id":5,"method":"order.cancel","params":{"apiKey":"ann"}}"#).await;
    sockets.rig.until_waiting(5).await;
    sockets.rig.limiter.resume().unwrap();
    for id in 0..6 {
        assert_eq!(venue.json().await["id"], id);
        venue.send(TEXT, json!({ "id": id, "status": 200, "result": {} }).to_string()).await;
    }
}

#[tokio::test]
async fn a_ban_in_an_answer_is_heeded_though_the_client_has_gone() {
    let sockets = Sockets::start("").await;
    let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
    client.send(TEXT, order(1)).await;
    venue.next().await;
    drop(client);
    venue.send(TEXT, r#"{"id":1,"status":418,"error":{"code":-1003,"msg":"banned"}}"#).await;
    eventually(|| sockets.rig.snapshot().bans.len() == 1).await;
}

#[tokio::test]
async fn an_order_whose_answer_reaches_nobody_is_not_sent_again() {
    let sockets = Sockets::start("").await;
    for venue_drops in [true, false] {
        let named = json!({ "apiKey": "ann", "symbol": "BTCUSDT", "side": "SELL", "quantity": 1 + u8::from(venue_drops), "newClientOrderId": venue_drops.to_string() });
        let named = json!({ "id": 1, "method": "order.place", "params": named }).to_string();
        let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
        client.send(TEXT, &named).await;
        venue.next().await;
        if venue_drops {
            drop(venue);
            assert_eq!(client.next().await, None);
        } else {
            client.send(CLOSE, closing(1000, "")).await;
            assert_eq!(venue.close_code().await, 1000);
            venue.send(TEXT, r#"{"id":1,"status":200,"result":{}}"#).await;
            client.next().await;
        }
        let (mut client, _venue) = sockets.open("/binance/ws-api/v3").await;
        client.send(TEXT, &named).await;
        let refusal = client.json().await;
        assert!(refusal["error"]["msg"].as_str().unwrap().contains("with this client id"), "{refusal}");
    }
}

#[tokio::test]
async fn a_bad_frame_closes_its_own_connection_with_the_proper_code() {
    let sockets = Sockets::start("").await;
    let (mut bystander, mut its_venue) = sockets.open("/binance/ws").await;
    let announcing =
        |length: u64, mask_bit: u8| [&[BINARY, mask_bit | 127][..], &length.to_be_bytes(), &MASK].concat();
    let faults = |masked: bool| {
        let most = if masked { 1 << 20 } else { 16 << 20 };
        [
            (announcing(most + 1, u8::from(masked) << 7), 1009),
            (announcing(u64::MAX, u8::from(masked) << 7), 1009),
            (frame(TEXT, [0xff], masked), 1007),
            (frame(TEXT, "a", !masked), 1002),
            (frame(0xc1, "compressed", masked), 1002),
            (frame(0x83, "", masked), 1002),
            (frame(0x80, "no start", masked), 1002),
            (frame(PING, [0; 126], masked), 1002),
            (frame(CLOSE, [3], masked), 1002),
        ]
    };
    for (bytes, code) in faults(true) {
        let (mut client, mut venue) = sockets.open("/binance/ws").await;
        client.write(&bytes).await;
        assert_eq!((client.close_code().await, venue.close_code().await), (code, 1001));
    }
    for (bytes, code) in faults(false) {
        let (mut client, mut venue) = sockets.open("/binance/ws").await;
        venue.write(&bytes).await;
        assert_eq!((venue.close_code().await, client.close_code().await), (code, 1011));
    }
    its_venue.send(TEXT, "still here").await;
    assert_eq!(bystander.next().await, Some((TEXT, b"still here".to_vec())));
}

#[tokio::test]
async fn a_side_that_is_not_served_holds_back_the_other_instead_of_filling_the_gateway() {
    const FAR_MORE_THAN_SOCKETS_HOLD: usize = 2_048;
    async fn frames_until_blocked(end: &mut End) -> usize {
        let bytes = frame(BINARY, [7; 65_536], end.is_client);
        let mut count = 0;
        while count < FAR_MORE_THAN_SOCKETS_HOLD
            && tokio::time::timeout(Duration::from_millis(500), end.write(&bytes)).await.is_ok()
        {
            count += 1;
        }
        count
    }
    let sockets = Sockets::start("[venues.binance.streams.pools.requests]\nlimit = 1\nperiod = '1m'").await;
    let (mut client, mut venue) = sockets.open("/binance/ws").await;
    let (down, up) = tokio::join!(frames_until_blocked(&mut venue), frames_until_blocked(&mut client));
    assert!(down.max(up) < FAR_MORE_THAN_SOCKETS_HOLD, "{down} and {up}");
    for _ in 0..down {
        assert_eq!(client.next().await.map(|(_, payload)| payload.len()), Some(65_536));
    }
}

#[tokio::test]
async fn a_drain_lets_an_order_be_answered_and_then_closes_both_sides() {
    let sockets = Sockets::start("").await;
    let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
    client.send(TEXT, order(1)).await;
    venue.next().await;
    sockets.rig.stop.cancel();
    venue.send(TEXT, r#"{"id":1,"status":200,"result":{}}"#).await;
    assert_eq!(client.json().await["status"], 200);
    assert_eq!((client.close_code().await, venue.close_code().await), (1001, 1001));
    in_time(sockets.rig.serving).await.unwrap();
}

fn call(id: usize, method: &str, mut params: Value) -> String {
    params["apiKey"] = "ann".into();
    json!({ "id": id, "method": method, "params": params }).to_string()
}

fn entry(id: usize, client_id: &str) -> String {
    call(id, "order.place", json!({ "symbol": "BTCUSDT", "side": "BUY", "newClientOrderId": client_id }))
}

/// A socket on which entries wait for as long as any test lasts, while the pool's floor is left for exits.
async fn with_waiting_entry() -> (Sockets, End, End) {
    let pool = "{ shape = 'sliding', limit = 6, floor = 5, period = '4m' }";
    let sockets = Sockets::start(&format!("max_wait = '5m'\nvenues.binance.pools.weight = {pool}")).await;
    let (mut client, mut venue) = sockets.open("/binance/ws").await;
    client.send(TEXT, entry(0, "first")).await;
    venue.next().await;
    venue.send(TEXT, r#"{"id":0,"status":400,"error":{"code":-2010}}"#).await;
    client.next().await;
    client.send(TEXT, entry(1, "waiting")).await;
    sockets.rig.until_waiting(1).await;
    (sockets, client, venue)
}

#[tokio::test]
async fn a_cancel_overtakes_waiting_entries_but_not_the_order_that_it_cancels() {
    for held_back in [
        call(3, "order.cancel", json!({ "symbol": "BTCUSDT", "origClientOrderId": "waiting" })),
        call(3, "openOrders.cancelAll", json!({ "symbol": "BTCUSDT" })),
    ] {
        let (_sockets, mut client, mut venue) = with_waiting_entry().await;
        client.send(TEXT, call(2, "order.cancel", json!({ "symbol": "BTCUSDT", "orderId": 7 }))).await;
        assert_eq!(venue.json().await["id"], 2);
        client.send(TEXT, held_back).await;
        assert_nothing_comes(&mut venue).await;
    }
}

async fn assert_nothing_comes(venue: &mut End) {
    let early = tokio::time::timeout(Duration::from_millis(400), venue.json()).await;
    assert!(early.is_err(), "{early:?}");
}

#[tokio::test]
async fn a_cancel_does_not_overtake_a_login() {
    let (_sockets, mut client, mut venue) = with_waiting_entry().await;
    client.send(TEXT, call(2, "session.logon", json!({}))).await;
    client.send(TEXT, call(3, "order.cancel", json!({ "symbol": "BTCUSDT", "orderId": 7 }))).await;
    assert_nothing_comes(&mut venue).await;
}

#[tokio::test]
async fn an_exit_and_a_cancel_overtake_waiting_subscriptions_and_an_entry_does_not() {
    let sockets =
        Sockets::start("[venues.okx.streams.pools.requests]\nlimit = 1\nfloor = 0\nperiod = '2m'").await;
    let (mut client, mut venue) = sockets.open("/okx/ws/v5/private").await;
    let message = |id: &str, op: &str, args: Value| json!({ "id": id, "op": op, "args": [args] }).to_string();
    for id in ["sent", "waiting"] {
        client.send(TEXT, message(id, "subscribe", json!({ "channel": id }))).await;
    }
    assert_eq!(venue.json().await["id"], "sent");
    let order = |side| json!({ "instId": "BTC-USDT", "tdMode": "cash", "side": side, "ordType": "market" });
    client.send(TEXT, message("entry", "order", order("buy"))).await;
    client
        .send(TEXT, message("exit", "order", json!({ "instId": "BTC-USDT-SWAP", "reduceOnly": true })))
        .await;
    assert_eq!(venue.json().await["id"], "exit");
    client.send(TEXT, message("cancel", "cancel-order", json!({ "instId": "BTC-USDT", "ordId": "7" }))).await;
    assert_eq!(venue.json().await["id"], "cancel");
    assert_nothing_comes(&mut venue).await;
}

#[tokio::test]
async fn only_a_cancel_that_names_its_order_is_sent_after_its_socket_has_lost_its_client() {
    let sockets = Sockets::start("max_wait = '1m'").await;
    let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
    sockets.rig.pause(50);
    client.send(TEXT, call(1, "openOrders.cancelAll", json!({ "symbol": "BTCUSDT" }))).await;
    client.send(TEXT, call(2, "order.cancel", json!({ "symbol": "BTCUSDT", "orderId": 7 }))).await;
    client.send(TEXT, order(3)).await;
    sockets.rig.until_waiting(2).await;
    drop(client);
    sockets.rig.until_waiting(1).await;
    sockets.rig.limiter.resume().unwrap();
    assert_eq!(venue.json().await["id"], 2);
    venue.send(TEXT, r#"{"id":2,"status":200,"result":{}}"#).await;
    assert_eq!(venue.next().await, None);
}

#[tokio::test]
async fn a_drain_gives_a_waiting_socket_cancel_a_last_chance() {
    let sockets = Sockets::start("max_wait = '1m'").await;
    let (mut client, mut venue) = sockets.open("/binance/ws-api/v3").await;
    sockets.rig.pause(50);
    client.send(TEXT, entry(1, "late")).await;
    client.send(TEXT, call(2, "order.cancel", json!({ "symbol": "BTCUSDT", "orderId": 7 }))).await;
    sockets.rig.until_waiting(2).await;
    sockets.rig.stop.cancel();
    sockets.rig.until_waiting(1).await;
    sockets.rig.limiter.resume().unwrap();
    assert_eq!(venue.json().await["id"], 2);
}

#[tokio::test]
async fn binary_messages_pass_untouched_and_a_gzipped_socket_gets_gzipped_refusals() {
    use std::io::Read;

    let sockets =
        Sockets::start("[venues.binance.streams.sockets.market]\ngzip = true\nmax_topics = 1").await;
    let (mut client, mut venue) = sockets.open("/binance/ws").await;
    client.send(TEXT, subscription(1)).await;
    assert_eq!(venue.json().await["id"], 1);
    let mut answer = Vec::new();
    flate2::read::GzEncoder::new(&br#"{"id":1,"result":null}"#[..], Default::default())
        .read_to_end(&mut answer)
        .unwrap();
    for message in [&answer[..], &answer[..12], b"\x0a\x03abc"] {
        venue.send(BINARY, message).await;
        assert_eq!(client.next().await.unwrap(), (BINARY, message.to_vec()));
    }
    client.send(TEXT, subscription(2)).await;
    let (first, refusal) = client.next().await.unwrap();
    let refusal: Value = serde_json::from_reader(flate2::read::GzDecoder::new(&refusal[..])).unwrap();
    assert_eq!((first, &refusal["id"]), (BINARY, &json!(2)));
}
