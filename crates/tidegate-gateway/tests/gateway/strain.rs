//! Clients and venues that are slow, or send too much, hold up nobody else and take bounded memory.

use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::rig::{ENTRY, ORDER, PATIENT, PING, Rig, config};
use crate::venue::Venue;
use crate::wire::{Message, in_time, reply, request};

const MIB: usize = 1 << 20;

/// A rig whose venue answers one call with `start`, and then repeats `more` for as long as anyone listens.
async fn endless(start: &'static str, more: String, pause: Duration) -> Rig {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = config("upstream_timeout = '1s'", &format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        Message::read(&mut stream).await.unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        while stream.write_all(more.as_bytes()).await.is_ok() {
            tokio::time::sleep(pause).await;
        }
    });
    Rig::with(&config, Venue::start(None).await)
}

#[tokio::test]
async fn a_venue_that_dribbles_or_never_stops_is_cut_off_in_time() {
    let dribble = Duration::from_millis(20);
    let outcome = async |start, more: &str, pause| {
        endless(start, more.to_owned(), pause).await.ask(ORDER, &[]).await.assert_unknown();
    };
    let flood = "HTTP/1.1 100 Continue\r\n\r\n".repeat(200);
    tokio::join!(
        outcome("HTTP/1.1 200 OK\r\nX-Long: ", "x", dribble),
        outcome("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "1\r\nx\r\n", dribble),
        outcome("", &flood, Duration::ZERO),
    );
}

#[tokio::test]
async fn a_reply_may_have_128_mib_and_all_of_them_256() {
    let rig = Rig::start("").await;
    let promise = |size: usize| format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n");
    let refusal = async |size| {
        rig.venue.will_say(promise(size));
        let answer = rig.ask(PING, &[]).await;
        answer.assert_unknown();
        answer.text()
    };
    assert!(refusal(128 * MIB + 1).await.contains("larger than 128 MiB"));

    // Of three that are promised together, whichever comes last finds no room.
    let mut lookup = tokio::task::JoinSet::new();
    for _ in 0..3 {
        rig.venue.will_say(promise(128 * MIB));
        let mut client = rig.send(request(ENTRY, &[], "")).await;
        lookup.spawn(async move { client.reply().await });
    }
    let first = lookup.join_next().await.unwrap().unwrap();
    first.assert_unknown();
    assert!(first.text().contains("too many large replies"), "{}", first.text());
    assert_eq!(rig.ask("DELETE /binance/api/v3/order", &[]).await.status(), 200);
    rig.venue.will_say(reply("200 OK", &[], format!("[{}]", " ".repeat(MIB))));
    assert_eq!(rig.ask("GET /binance/api/v3/openOrders", &[]).await.status(), 200, "an exit needs this read");
}

#[tokio::test]
async fn a_reply_that_would_unpack_into_a_gigabyte_passes_as_it_is() {
    let mut member = GzEncoder::new(Vec::new(), Compression::fast());
    member.write_all(&vec![b'['; MIB]).unwrap();
    let bomb = member.finish().unwrap().repeat(1_024);
    let rig = Rig::start("").await;
    rig.venue.will_say(reply("200 OK", &["Content-Encoding: gzip"], &bomb));
    assert!(rig.ask(PING, &[]).await.body == bomb);
}

#[tokio::test]
async fn a_client_that_never_reads_loses_its_connection() {
    let rig = Rig::start("upstream_timeout = '1s'").await;
    // Far more than the sockets' buffers hold, and made by the gateway itself, so that no venue has to be quick.
    let asked = request("GET /_/script.js", &[], "").repeat(100);
    let mut deaf = rig.send(&asked).await;
    in_time(async { while deaf.0.write_all(&asked).await.is_ok() {} }).await;
}

#[tokio::test]
async fn a_head_may_have_32_kib_and_no_more() {
    let rig = Rig::start("").await;
    let padding = |size: usize| format!("X-Padding: {}", "x".repeat(size));
    assert_eq!(rig.ask(PING, &[&padding(32_000)]).await.status(), 200);
    let mut client = rig.send(request(PING, &[&padding(33_000)], "")).await;
    let mut status = [0; 12];
    in_time(client.0.read_exact(&mut status)).await.unwrap();
    assert_eq!((&status, rig.venue.calls()), (b"HTTP/1.1 431", 1));
}

#[tokio::test]
async fn a_hang_up_is_seen_behind_any_amount_of_unread_bytes() {
    let rig = Rig::start("").await;
    rig.pause(100);
    let client = rig.send([request(ORDER, &[PATIENT], ""), vec![b'\n'; 40_000]].concat()).await;
    rig.until_waiting(1).await;
    drop(client);
    rig.until_waiting(0).await;
}

#[tokio::test]
async fn a_connection_that_the_venue_has_closed_or_spoken_on_is_not_used_again() {
    let rig = Rig::start("").await;
    rig.venue.will_say_and_hang_up(reply("200 OK", &["Connection: close"], "{}"));
    rig.venue.will_say([reply("200 OK", &[], "{}"), reply("200 OK", &[], r#"{"unasked":1}"#)].concat());
    for _ in 0..3 {
        let answer = rig.ask(ORDER, &[]).await;
        assert_eq!((answer.status(), answer.text()), (200, "{}".to_owned()));
    }
}
