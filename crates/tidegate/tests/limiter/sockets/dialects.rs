//! The rarer forms of a venue's sockets: caps over all connections, wrapped calls, double answers, gzip and pings.

use std::io::Read;

use serde_json::{Value, json};
use tidegate::embed::socket::{Listener, Socket};
use tidegate::{Call, Config, ErrorKind, Limiter, LimiterBuilder, Priority, Verdict};

use super::pair::wait;
use crate::bench::{Bench, secs};

fn venue() -> LimiterBuilder {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/settings-2/sockets.toml");
    Limiter::builder("sockets").config(&Config::load(file).unwrap())
}

fn open(bench: &Bench) -> Socket {
    Socket::new(&bench.limiter, &bench.limiter.venue().stream_endpoint("/ws").unwrap(), None, None).unwrap()
}

fn send(bench: &Bench, socket: &Socket, message: Value) -> Result<(), ErrorKind> {
    let message = socket.on_outbound(message.to_string().as_bytes());
    let admitted = wait(&bench.clock, socket.admit(message, Some(secs(1)), &Listener::default()));
    admitted.map(|admitted| drop(socket.depart(admitted))).map_err(|unsent| unsent.error.kind())
}

fn topics(method: &str, channel: &str, products: &[&str]) -> Value {
    json!({ "method": method, "channel": channel, "products": products })
}

fn post(id: u32, action: &str) -> Value {
    json!({ "method": "post", "id": id, "request": { "type": "action", "payload": { "action": { "type": action } } } })
}

fn answer(id: u32, payload: Value) -> String {
    json!({ "channel": "post", "data": { "id": id, "response": { "payload": payload } } }).to_string()
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), Default::default()).read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn topics_are_capped_over_all_connections_until_they_end() {
    let bench = Bench::new(venue());
    let (first, second) = (open(&bench), open(&bench));
    send(&bench, &first, topics("subscribe", "trades", &["A", "B"])).unwrap();
    send(&bench, &first, topics("subscribe", "trades", &["A"])).unwrap();
    send(&bench, &second, topics("subscribe", "ticker:A,B", &[])).unwrap();
    for _ in 0..60 {
        bench.clock.advance(secs(1));
        wait(&bench.clock, first.on_timer());
        wait(&bench.clock, second.on_timer());
    }
    let one_more = || send(&bench, &second, topics("subscribe", "book", &["A"]));
    assert_eq!(one_more(), Err(ErrorKind::NeverFits));

    send(&bench, &second, topics("unsubscribe", "ticker:B", &[])).unwrap();
    assert_eq!(one_more(), Ok(()));
    first.close();
    assert_eq!(send(&bench, &second, topics("subscribe", "book", &["B", "C"])), Ok(()));
    assert_eq!(send(&bench, &second, topics("subscribe", "book", &["D"])), Err(ErrorKind::NeverFits));
}

#[test]
fn the_topics_of_a_socket_that_is_no_longer_renewed_are_given_back() {
    let bench = Bench::new(venue());
    let (stopped, other) = (open(&bench), open(&bench));
    send(&bench, &stopped, topics("subscribe", "trades", &["A", "B", "C", "D"])).unwrap();
    bench.clock.advance(secs(60));
    assert_eq!(send(&bench, &other, topics("subscribe", "trades", &["A"])), Ok(()));
}

#[test]
fn a_user_counts_once_however_many_topics_name_it() {
    let bench = Bench::new(venue());
    let socket = open(&bench);
    let follow = |channel, user| {
        send(&bench, &socket, json!({ "method": "subscribe", "channel": channel, "user": user }))
    };
    assert_eq!([follow("fills", "0xA"), follow("orders", "0xa"), follow("fills", "0xB")], [Ok(()); 3]);
    assert_eq!(follow("fills", "0xC"), Err(ErrorKind::NeverFits));
}

#[test]
fn a_post_is_the_route_that_its_body_chooses_and_is_in_flight_until_its_result() {
    let bench = Bench::new(venue());
    let socket = open(&bench);
    let priority =
        |message: Value| socket.precedence(&socket.on_outbound(message.to_string().as_bytes())).priority();
    assert_eq!(priority(post(1, "order")), Some(Priority::Order));
    assert_eq!(priority(post(1, "cancel")), Some(Priority::Cancel));
    assert_eq!(priority(json!({ "method": "cancel", "order": { "id": "t-1/2" } })), Some(Priority::Cancel));

    send(&bench, &socket, post(1, "order")).unwrap();
    assert!(socket.on_inbound(r#"{"id":1,"ack":true}"#).is_none());
    assert_eq!(send(&bench, &socket, post(2, "order")), Err(ErrorKind::Budget));
    let verdict = |text: String| socket.on_inbound(&text).unwrap().verdict();
    assert_eq!(verdict(answer(1, json!({ "status": "ok" }))), Verdict::Ok);
    send(&bench, &socket, post(3, "order")).unwrap();
    send(&bench, &socket, post(4, "cancel")).unwrap();
    assert_eq!(verdict(answer(3, json!("429 Too Many Requests"))), Verdict::RateLimited);
}

#[test]
fn a_missing_remainder_is_zero_only_beside_other_usage() {
    for (header, has_room) in [
        (json!({}), true),
        (json!({ "x_limit": 100, "x_remain": 50 }), true),
        (json!({ "limit": 100 }), false),
    ] {
        let bench = Bench::new(venue());
        let socket = open(&bench);
        send(&bench, &socket, post(1, "order")).unwrap();
        socket.on_inbound(&json!({ "id": 1, "header": header }).to_string()).unwrap();
        let order = Call::post("/exchange").body(r#"{"action":{"type":"order"}}"#).max_wait(secs(1));
        assert_eq!(wait(&bench.clock, bench.limiter.acquire(order)).is_ok(), has_room, "{header}");
    }
}

#[test]
fn a_gzipped_answer_is_read_and_other_binary_messages_are_passed_over() {
    let bench = Bench::new(venue());
    let socket = open(&bench);
    send(&bench, &socket, post(1, "order")).unwrap();
    let whole = gzipped(&answer(1, json!({ "status": "ok" })));
    let huge = gzipped(&answer(1, json!({ "status": "x".repeat(1 << 20) })));
    let understated = [&huge[..huge.len() - 4], &[9, 0, 0, 0]].concat();
    for message in [&b""[..], b"\x0a\x03abc\0\0\0\0", &whole[1..], &huge, &understated] {
        assert!(socket.on_inbound_binary(message).is_none());
    }
    assert_eq!(socket.on_inbound_binary(&whole).unwrap().verdict(), Verdict::Ok);
}

#[test]
fn a_pong_is_sent_at_once_with_no_budget_left() {
    let bench = Bench::new(venue());
    let socket = open(&bench);
    let sent = (0..30).filter(|_| send(&bench, &socket, json!({ "method": "other" })).is_ok()).count();
    let before = bench.clock.now();
    assert_eq!((sent, send(&bench, &socket, json!({ "pong": 7 }))), (20, Ok(())));
    assert_eq!(bench.clock.now(), before);
}

#[cfg(feature = "feed")]
#[tokio::test]
async fn a_feed_decompresses_messages_and_answers_pings() {
    use futures_util::{SinkExt, StreamExt};
    use tidegate::{Feed, FeedEvent, Source};
    use tokio_tungstenite::tungstenite::Message;

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let limiter = venue().upstream(format!("http://{}", listener.local_addr().unwrap())).build().unwrap();
    let mut feed =
        Feed::builder(Source::new(&limiter, "/ws?listenKey=k")).silence(secs(600)).start().unwrap();
    let exchange = async {
        let mut venue = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
        for (ping, pong) in [
            (r#"{"ping":17}"#, r#"{"pong":17}"#),
            (r#"{"action":"ping","data":{"ts":5}}"#, r#"{"action":"pong","data":{"ts":5}}"#),
            ("Ping", "Pong"),
        ] {
            venue.send(Message::binary(gzipped(ping))).await.unwrap();
            while venue.next().await.unwrap().unwrap() != Message::text(pong) {}
        }
        venue.send(Message::binary(gzipped(r#"{"tick":1}"#))).await.unwrap();
        venue.send(Message::binary(&b"\x0a\x01a"[..])).await.unwrap();
        let mut texts = Vec::new();
        loop {
            match feed.recv().await {
                FeedEvent::Message { text, .. } => texts.push(text),
                FeedEvent::Binary { bytes, .. } => return (texts, bytes),
                _ => {}
            }
        }
    };
    let (texts, bytes) = tokio::time::timeout(secs(60), exchange).await.unwrap();
    assert_eq!((texts, bytes), (vec![r#"{"tick":1}"#.to_owned()], b"\x0a\x01a".to_vec()));
}
