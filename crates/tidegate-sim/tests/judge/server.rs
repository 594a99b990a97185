//! Tests the simulator's HTTP server on a real socket.

use std::io::Read;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tidegate_sim::{Binance, Limit, Network, Plain, Product, Server, ServerOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const DELAY: Duration = Duration::from_millis(20);

async fn start() -> Server {
    let network = Some(Network::new(1, DELAY, DELAY));
    let options = ServerOptions { network, clock_offset_ms: -3_600_000, ..ServerOptions::default() };
    Server::start(Binance::new(Product::Spot), options).await.unwrap()
}

async fn dial(url: &str) -> std::io::Result<TcpStream> {
    TcpStream::connect(url.trim_start_matches("http://")).await
}

async fn send(server: &Server, call: &str) -> TcpStream {
    let mut stream = dial(&server.url()).await.unwrap();
    stream.write_all(format!("{call} HTTP/1.1\r\nconnection: close\r\n\r\n").as_bytes()).await.unwrap();
    stream
}

async fn ask(server: &Server, call: &str) -> String {
    let mut reply = String::new();
    send(server, call).await.read_to_string(&mut reply).await.unwrap();
    reply
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..500 {
        if holds().await {
            return;
        }
        tokio::time::sleep(DELAY).await;
    }
    panic!("it never came true");
}

#[tokio::test]
async fn a_call_is_delayed_both_ways_on_the_venues_clock() {
    let server = start().await;
    let reply = ask(&server, "GET /api/v3/time").await;
    let held_us = reply.lines().find_map(|line| line.strip_prefix("x-sim-held-us: ")).unwrap();
    assert!(Duration::from_micros(held_us.parse().unwrap()) >= 2 * DELAY);
    let venue_time = server.now();
    assert_eq!((SystemTime::now().duration_since(UNIX_EPOCH).unwrap() - venue_time).as_secs() / 60, 60);
}

#[tokio::test]
async fn a_call_is_counted_after_its_client_has_gone() {
    let server = start().await;
    drop(send(&server, "GET /api/v3/ping").await);
    eventually(async || server.stats().accepted == 1).await;
}

#[tokio::test]
async fn control_routes_are_not_counted() {
    let server = start().await;
    assert!(ask(&server, "POST /_sim/ban?seconds=soon").await.starts_with("HTTP/1.1 400"));
    assert!(ask(&server, "POST /_sim/ban?seconds=60").await.starts_with("HTTP/1.1 200"));
    assert!(ask(&server, "GET /api/v3/ping").await.starts_with("HTTP/1.1 418"));
    let stats = ask(&server, "GET /_sim/stats").await;
    assert!([r#""calls":1,"#, r#""sent_into_ban":1,"#, "now_ms"].iter().all(|part| stats.contains(part)));
}

#[tokio::test]
async fn dropping_the_server_closes_its_connections() {
    let server = start().await;
    let mut idle = dial(&server.url()).await.unwrap();
    ask(&server, "GET /_sim/stats").await;
    drop(server);
    let closed = tokio::time::timeout(Duration::from_secs(10), idle.read(&mut [0])).await.unwrap();
    assert_eq!(closed.unwrap_or(0), 0);
}

#[tokio::test]
async fn a_silent_venue_takes_a_call_and_never_answers_it() {
    let server =
        Server::start(Plain::new(Limit::Quota { limit: 1 }), ServerOptions::default()).await.unwrap();
    assert!(ask(&server, "POST /_sim/outage?kind=silent").await.starts_with("HTTP/1.1 200"));
    let mut unanswered = send(&server, "GET /").await;
    eventually(async || server.stats().calls == 1).await;
    assert!(server.set_outage(None));
    assert!(ask(&server, "GET /").await.starts_with("HTTP/1.1 200"));
    assert!(tokio::time::timeout(5 * DELAY, unanswered.read(&mut [0])).await.is_err());
}

#[tokio::test]
async fn an_error_is_compressed_only_for_a_caller_who_accepts_gzip() {
    let options = ServerOptions { gzip: true, ..ServerOptions::default() };
    let server = Server::start(Binance::new(Product::Spot), options).await.unwrap();
    let mut bodies = Vec::new();
    for accepted in ["br, gzip;q=0", "br, gzip"] {
        let head = format!(
            "GET /api/v3/account HTTP/1.1\r\naccept-encoding: {accepted}\r\nconnection: close\r\n\r\n"
        );
        let (mut stream, mut reply) = (dial(&server.url()).await.unwrap(), Vec::new());
        stream.write_all(head.as_bytes()).await.unwrap();
        stream.read_to_end(&mut reply).await.unwrap();
        bodies.push(reply.split_off(reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4));
    }
    let mut unpacked = String::new();
    flate2::read::GzDecoder::new(bodies[1].as_slice()).read_to_string(&mut unpacked).unwrap();
    assert!(unpacked.contains("-2014"));
    assert_eq!(unpacked.as_bytes(), bodies[0]);
}
