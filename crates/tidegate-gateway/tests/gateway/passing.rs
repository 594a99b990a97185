//! What passes through unchanged, and what is the gateway's own.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tidegate_sim::{Binance, Product, Server, ServerOptions, sign};
use tokio::io::AsyncWriteExt;

use crate::rig::{ORDER, PING, Rig, config};
use crate::venue::Venue;
use crate::wire::{Message, in_time, reply, request};

#[tokio::test]
async fn path_and_query_pass_byte_for_byte() {
    let rig = Rig::start("").await;
    for target in [
        "/api/v3/ticker/price?symbols=%5B%22A%22,%22b%22%5d&x='y'&z=a+b%20c&&=&z",
        "/api/v3/ticker/price?symbols=[A]&next=/a/../b?c@d|{e}",
        "//api/./v3/../v3/%70ing/",
        "/api/v3/ping?",
    ] {
        assert_eq!(rig.ask(&format!("GET /binance@bot{target}"), &[]).await.status(), 200);
        assert_eq!(rig.venue.last().first_line(), format!("GET {target} HTTP/1.1"));
    }
}

#[tokio::test]
async fn a_body_and_its_headers_pass_byte_for_byte() {
    let rig = Rig::start("").await;
    let body: Vec<u8> = (0..=255).collect();
    rig.exchange(request(ORDER, &["X-MBX-APIKEY: Key", "oDd-CaSe: é", "twice: 1", "twice: 2"], &body)).await;
    let (seen, host) = (rig.venue.last(), format!("Host: {}", rig.venue.address));
    assert_eq!(seen.body, body);
    let expected = ["Content-Length: 256", &host, "X-MBX-APIKEY: Key", "oDd-CaSe: é", "twice: 1", "twice: 2"];
    assert_eq!(seen.header_lines(), expected);
}

#[tokio::test]
async fn a_reply_passes_byte_for_byte() {
    let rig = Rig::start("").await;
    let sent = reply("400 Not Today", &["x-MBX-uuid: 7", "Set-Cookie: a", "Set-Cookie: b"], b"\xff\0 text");
    rig.venue.will_say(sent.clone());
    let seen = rig.ask(PING, &[]).await;
    assert_eq!([seen.head.as_bytes(), &seen.body].concat(), sent);
}

#[tokio::test]
async fn a_compressed_reply_is_understood_and_passed_on_compressed() {
    let rig = Rig::start("").await;
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(br#"{"code":-1003,"msg":"Too much request weight used."}"#).unwrap();
    let packed = encoder.finish().unwrap();
    // Only the body says that this is a refusal.
    rig.venue.will_say(reply("400 Bad Request", &["Content-Encoding: gzip"], &packed));

    let seen = rig.ask(PING, &["Accept-Encoding: gzip"]).await;
    assert_eq!((seen.header("content-encoding"), &seen.body), (Some("gzip"), &packed));
    rig.ask(PING, &[]).await.assert_refused(429, "paused");
}

#[tokio::test]
async fn chunks_are_joined_whatever_length_is_stated_beside_them() {
    let rig = Rig::start("").await;
    for length in ["", "Content-Length: 2\r\n", "Content-Length: 99\r\n"] {
        let rest =
            format!("\r\n{length}Transfer-Encoding: chunked\r\n\r\n3\r\na=1\r\n4\r\n&b=2\r\n0\r\n\r\n");
        rig.venue.will_say(format!("HTTP/1.1 200 OK{rest}"));
        assert_eq!(rig.exchange(format!("{ORDER} HTTP/1.1{rest}")).await.text(), "a=1&b=2");
        assert_eq!(rig.venue.last().text(), "a=1&b=2");
    }
}

#[tokio::test]
async fn an_empty_chunked_body_goes_on_with_its_length() {
    let rig = Rig::start("").await;
    rig.exchange(format!("{ORDER} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")).await;
    assert_eq!(rig.venue.last().header("content-length"), Some("0"));
}

#[tokio::test]
async fn a_reply_to_head_keeps_its_length_and_the_connection_stays_usable() {
    let rig = Rig::start("").await;
    rig.venue.will_say("HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\n");
    let mut client = rig.send(request("HEAD /binance/api/v3/ping", &[], "")).await;
    assert_eq!(
        in_time(Message::read_head(&mut client.0)).await.unwrap().header("content-length"),
        Some("17")
    );
    client.0.write_all(&request(PING, &[], "")).await.unwrap();
    assert_eq!(client.reply().await.text(), "{}");
}

#[tokio::test]
async fn headers_for_the_gateway_are_not_passed_on() {
    let rig = Rig::start("").await;
    let ours = [
        "Tidegate-Bot: grid",
        "tidegate-priority: Cancel",
        "TIDEGATE-MAX-WAIT: 2.5",
        "Tidegate-Token: secret",
        "Proxy-Authorization: secret",
        "Connection: keep-alive, X-Hop",
        "X-Hop: 1",
    ];
    assert_eq!(rig.ask(PING, &ours).await.status(), 200);
    assert_eq!(
        rig.venue.last().header_lines(),
        ["Content-Length: 0", &format!("Host: {}", rig.venue.address)]
    );
}

#[tokio::test]
async fn a_bot_is_named_by_its_header_or_else_its_url() {
    let rig = Rig::start("").await;
    rig.ask("GET /binance@a/api/v3/ping", &[]).await;
    rig.ask("GET /Binance.Spot%40b/api/v3/ping", &[]).await;
    rig.ask("GET /BINANCE@overruled/api/v3/ping", &["Tidegate-Bot: c"]).await;
    rig.ask(PING, &[]).await;
    let names: Vec<_> = rig.snapshot().bots.into_iter().map(|bot| bot.name).collect();
    assert_eq!(names, ["a", "b", "c", "default"]);
}

#[tokio::test]
async fn a_redirect_is_passed_on_and_not_followed() {
    let (rig, elsewhere) = (Rig::start("").await, Venue::start(None).await);
    let location = format!("Location: http://{}/api/v3/order", elsewhere.address);
    rig.venue.will_say(reply("307 Temporary Redirect", &[&location], ""));
    let seen = rig.ask(ORDER, &[]).await;
    assert!(seen.status() == 307 && seen.header_lines().contains(&location.as_str()));
    assert_eq!((rig.venue.calls(), elsewhere.calls()), (1, 0));
}

#[tokio::test]
async fn an_order_signed_by_the_client_is_accepted_by_the_simulator() {
    let simulator = Server::start(Binance::new(Product::Spot), ServerOptions::default()).await.unwrap();
    let rig = Rig::with(&config("", &simulator.url()), Venue::start(None).await);
    let query = "symbol=BTCUSDT&side=BUY&type=MARKET";
    let now_ms = simulator.now().as_millis();
    let form = format!("quantity=0.01&newClientOrderId=a%2db&recvWindow=60000&timestamp={now_ms}");
    let signed = format!("{form}&signature={}", sign(&format!("{query}{form}")));
    let headers = ["X-MBX-APIKEY: key", "Content-Type: application/x-www-form-urlencoded"];
    let placed = rig.exchange(request(&format!("{ORDER}?{query}"), &headers, signed)).await;
    assert_eq!(placed.json()["clientOrderId"], "a-b", "{}", placed.text());
}

#[tokio::test]
async fn the_gateways_own_pages_cost_nothing() {
    let rig = Rig::start("").await;
    rig.ask("GET /binance@grid/api/v3/depth?symbol=BTCUSDT&limit=500", &[]).await;
    assert_eq!(rig.ask("GET /healthz", &[]).await.text(), "ok\n");
    assert!(rig.ask("GET /", &[]).await.text().contains("<title>Tidegate</title>"));
    assert_eq!(rig.ask("POST /status", &[]).await.status(), 405);

    let status = rig.ask("GET /status", &[]).await.json();
    let binance = &status["venues"][0];
    let weight = binance["pools"].as_array().unwrap().iter().find(|pool| pool["name"] == "weight").unwrap();
    assert_eq!((&weight["used"], &binance["bots"][0]["name"]), (&25.into(), &"grid".into()));
    assert_eq!(rig.venue.calls(), 1);
}
