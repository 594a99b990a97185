//! Limits, and nonsense from either side: a clear answer, no panic and no uncounted call.

use crate::rig::{ORDER, PATIENT, PING, Rig};
use crate::wire::{reply, request};

const MIB: usize = 1 << 20;

fn chunked(call: &str, body: &str) -> String {
    let head = format!("{call} HTTP/1.1\r\n{PATIENT}\r\nTransfer-Encoding: chunked\r\n\r\n");
    format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len())
}

#[tokio::test]
async fn a_body_may_have_one_mib_and_no_more() {
    let rig = Rig::start("").await;
    let too_much = "x".repeat(MIB + 1);
    rig.exchange(request(ORDER, &[], &too_much)).await.assert_refused(413, "too_large");
    rig.exchange(chunked(ORDER, &too_much)).await.assert_refused(413, "too_large");
    let promised = format!("{ORDER} HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n");
    rig.exchange(promised).await.assert_refused(413, "too_large");
    assert_eq!((rig.venue.calls(), rig.charged("raw")), (0, 0.0));

    assert_eq!(rig.exchange(request(ORDER, &[], &too_much[1..])).await.status(), 200);
    assert_eq!(rig.venue.last().body.len(), MIB);
}

#[tokio::test]
async fn a_target_may_have_16_kib_and_no_more() {
    let rig = Rig::start("").await;
    let call = |length| format!("GET /binance{:x<length$}", "/api/v3/ping?");
    rig.ask(&call((16 << 10) + 1), &[]).await.assert_refused(414, "too_large");
    assert_eq!(rig.ask(&call(16 << 10), &[]).await.status(), 200);
    assert_eq!(rig.venue.calls(), 1);
}

#[tokio::test]
async fn large_requests_share_a_bounded_memory_that_small_ones_never_need() {
    let rig = Rig::start("").await;
    rig.pause(280);
    let mut held = Vec::new();
    // Parsing these bodies ends at their second byte.
    let large =
        request("GET /binance/api/v3/ping", &[PATIENT, "Tidegate-Priority: order"], vec![b'{'; MIB - 500]);
    for count in 1..=129 {
        held.push(rig.send(&large).await);
        rig.until_waiting(count).await;
    }
    rig.exchange(&large).await.assert_refused(429, "overloaded");
    let long_head = format!("X-Padding: {}", "x".repeat(31_000));
    rig.ask(PING, &[PATIENT, &long_head]).await.assert_refused(429, "overloaded");

    held.push(rig.send(chunked("DELETE /binance/api/v3/order", "symbol=BTCUSDT")).await);
    rig.until_waiting(130).await;
    held.clear();
    rig.until_waiting(0).await;
    held.push(rig.send(&large).await);
    rig.until_waiting(1).await;
}

#[tokio::test]
async fn an_unknown_venue_is_a_404_that_names_the_likely_one() {
    let rig = Rig::start("").await;
    let answer = rig.ask("GET /binanse/api/v3/ping", &[]).await;
    assert_eq!((answer.status(), answer.header("tidegate-refused")), (404, Some("unknown_venue")));
    assert!(answer.json()["error"].as_str().unwrap().contains("did you mean `binance`"));
    for call in ["GET /%ff%00%22/x", "GET //", "GET /@bot/x", "OPTIONS *"] {
        assert!(rig.ask(call, &[]).await.json()["error"].is_string(), "{call}");
    }
    assert_eq!(rig.venue.calls(), 0);
}

#[tokio::test]
async fn a_senseless_wish_is_refused_by_name() {
    let rig = Rig::start("").await;
    let long_name = format!("Tidegate-Bot: {}", "b".repeat(65));
    for (header, named) in [
        ("Tidegate-Priority: \"urgent\\", "Tidegate-Priority"),
        ("Tidegate-Max-Wait: -1", "Tidegate-Max-Wait"),
        ("Tidegate-Max-Wait: NaN", "Tidegate-Max-Wait"),
        ("Tidegate-Max-Wait: 1e999", "Tidegate-Max-Wait"),
        ("Tidegate-Max-Wait: soon", "Tidegate-Max-Wait"),
        ("Tidegate-Bot: ", "bot's name"),
        (&long_name, "bot's name"),
        ("Upgrade: websocket", "WebSockets"),
    ] {
        let answer = rig.ask(PING, &[header]).await;
        answer.assert_refused(400, "invalid");
        assert!(answer.text().contains(named), "{}", answer.text());
    }
    let not_text = b"GET /binance/api/v3/ping HTTP/1.1\r\nTidegate-Bot: \xff\r\n\r\n";
    rig.exchange(not_text).await.assert_refused(400, "invalid");
    rig.ask("GET /binance@%0a%1b/api/v3/ping", &[]).await.assert_refused(400, "invalid");
    assert_eq!(rig.venue.calls(), 0);
}

#[tokio::test]
async fn a_malformed_request_is_a_4xx_and_is_not_sent() {
    let rig = Rig::start("").await;
    for garbage in [
        "\u{16}\u{3}\u{1} not http\r\n\r\n".to_owned(),
        format!("{PING} HTTP/9.9\r\n\r\n"),
        format!("{PING}?symbols=[\"A\"] HTTP/1.1\r\n\r\n"),
        format!("{PING} HTTP/1.1\r\nNo colon\r\n\r\n"),
        format!("{PING} HTTP/1.1\r\n{}\r\n", "Many: headers\r\n".repeat(200)),
        format!("{ORDER} HTTP/1.1\r\nContent-Length: -1\r\n\r\n"),
        format!("{ORDER} HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
        format!("{ORDER} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"),
        "G3T /binance/api/v3/ping HTTP/1.1\r\n\r\n".to_owned(),
    ] {
        assert_eq!(rig.exchange(&garbage).await.status() / 100, 4, "{garbage}");
    }
    drop(rig.send(format!("{ORDER} HTTP/1.1\r\nContent-Length: 30\r\n\r\nquantity=1")).await);
    assert_eq!(rig.ask(PING, &[]).await.status(), 200);
    assert_eq!((rig.venue.calls(), rig.charged("raw")), (1, 1.0));
}

#[tokio::test]
async fn a_call_with_absurd_parameters_is_counted_if_it_is_sent() {
    let rig = Rig::start("").await;
    let huge = "9".repeat(40);
    for value in ["", "-1", "NaN", "1e400", "%ff%", "[[[[", "9223372036854775807", &huge] {
        let query = format!("limit={value}&timestamp={value}&recvWindow={value}&symbols={value}");
        for path in ["depth", "ticker/24hr"] {
            let answer = rig.ask(&format!("GET /binance/api/v3/{path}?{query}"), &["X-MBX-APIKEY: é"]).await;
            assert!(answer.status() == 200 || answer.header("tidegate-refused").is_some(), "{value}");
        }
    }
    assert!(rig.venue.calls() > 0);
    assert_eq!(rig.charged("raw"), rig.venue.calls() as f64);
}

#[tokio::test]
async fn garbled_headers_from_the_venue_are_passed_on_and_teach_nothing() {
    let rig = Rig::start("").await;
    let values = ["", "-1", "NaN", "1e400", "é", "99999999999999999999999", "Thu, 99 Foo 99999 25:61:61 GMT"];
    for value in values {
        let names = ["X-MBX-USED-WEIGHT-1M", "Date", "Age", "Retry-After", "Content-Encoding", "Connection"];
        let headers = names.map(|name| format!("{name}: {value}"));
        rig.venue.will_say(reply("200 OK", &headers.each_ref().map(String::as_str), "{}"));
        let answer = rig.ask(PING, &[]).await;
        assert_eq!((answer.status(), answer.header("x-mbx-used-weight-1m")), (200, Some(value)));
    }
    assert_eq!(rig.charged("weight"), values.len() as f64);
}

#[tokio::test]
async fn a_429_with_an_absurd_wait_pauses_for_a_bounded_time() {
    for wait in ["Retry-After: -5", "Retry-After: never", "Retry-After: 99999999999999999999"] {
        let rig = Rig::start("max_wait = '0s'").await;
        rig.venue.will_say(reply("429 Too Many Requests", &[wait], "<html>"));
        rig.ask(PING, &[]).await;
        assert!(rig.ask(PING, &[]).await.assert_refused(429, "paused") <= 61, "{wait}");
    }
}

#[tokio::test]
async fn a_reply_that_is_not_http_is_unknown_and_counted() {
    let rig = Rig::start("venues.binance.breaker.failures = 6").await;
    let replies = [
        "SSH-2.0\r\n\r\n",
        "HTTP/1.1 20 Short\r\n\r\n",
        "HTTP/1.1 200 OK\r\nNo colon\r\n\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: other\r\n\r\n",
    ];
    for garbage in replies {
        rig.venue.will_say_and_hang_up(garbage);
        rig.ask(ORDER, &[]).await.assert_unknown();
    }
    assert_eq!((rig.venue.calls(), rig.charged("raw")), (replies.len(), replies.len() as f64));
    assert_eq!(rig.snapshot().breakers[0].group, "trading", "each was an outage");
}
