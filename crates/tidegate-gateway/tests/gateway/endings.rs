//! Not sent is a 4xx and costs nothing. Maybe sent is a 504, is charged, and is never repeated.

use tokio::net::TcpSocket;

use crate::rig::{ORDER, PING, Rig, config};
use crate::venue::Venue;
use crate::wire::{eventually, reply, request};

#[tokio::test]
async fn a_call_to_an_unreachable_venue_is_refused_and_refunded() {
    // Bound, so that no other test takes the port, but not listening.
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let rig =
        Rig::with(&config("", &format!("http://{}", deaf.local_addr().unwrap())), Venue::start(None).await);
    assert_eq!(rig.ask(ORDER, &[]).await.assert_refused(429, "unreachable"), 1);
    assert_eq!([rig.charged("raw"), rig.charged("orders_10s")], [0.0; 2]);
}

#[tokio::test]
async fn a_call_whose_tls_handshake_stalls_was_never_sent() {
    let mute = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = config("upstream_timeout = '200ms'", &format!("https://{}", mute.local_addr().unwrap()));
    let rig = Rig::with(&config, Venue::start(None).await);
    rig.ask(ORDER, &[]).await.assert_refused(429, "unreachable");
    assert_eq!(rig.charged("raw"), 0.0);
}

#[tokio::test]
async fn a_call_that_can_never_fit_is_no_rate_limit() {
    let rig = Rig::start("venues.binance.pools.weight.limit = 100").await;
    rig.ask("GET /binance/api/v3/depth?symbol=BTCUSDT&limit=5000", &[])
        .await
        .assert_refused(400, "never_fits");
    assert_eq!(rig.venue.calls(), 0);
}

#[tokio::test]
async fn a_call_dropped_on_a_reused_connection_is_unknown_and_not_sent_again() {
    for call in [ORDER, PING] {
        let rig = Rig::start("").await;
        rig.ask(PING, &[]).await;
        rig.venue.will_say_and_hang_up("");
        rig.ask(call, &[]).await.assert_unknown();
        assert_eq!((rig.venue.calls(), rig.charged("raw")), (2, 2.0));
    }
}

#[tokio::test]
async fn silence_is_unknown() {
    let rig = Rig::start("upstream_timeout = '1s'").await;
    let _silence = rig.venue.will_hold();
    rig.ask(ORDER, &[]).await.assert_unknown();
    // On a busy machine the time can be up before the venue has read the call.
    rig.venue.until_calls(1).await;
    assert_eq!((rig.venue.calls(), rig.charged("weight")), (1, 1.0));
}

#[tokio::test]
async fn a_body_that_is_cut_off_or_stalls_is_unknown() {
    let rig = Rig::start("upstream_timeout = '1s'").await;
    rig.venue.will_say_and_hang_up("HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n{}");
    rig.venue.will_say_and_hang_up("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n");
    rig.venue.will_say("HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n{}");
    for count in 1..=3 {
        rig.ask(ORDER, &[]).await.assert_unknown();
        rig.venue.until_calls(count).await;
    }
    // An order that is known to have worked would weigh nothing.
    assert_eq!((rig.venue.calls(), rig.charged("weight")), (3, 3.0));
}

#[tokio::test]
async fn a_ban_is_learned_from_a_reply_that_is_cut_off() {
    let rig = Rig::start("").await;
    rig.venue.will_say_and_hang_up("HTTP/1.1 418 Teapot\r\nRetry-After: 900\r\nContent-Length: 50\r\n\r\n{");
    rig.ask(PING, &[]).await.assert_unknown();
    assert!(rig.ask(PING, &[]).await.assert_refused(429, "banned") > 800);
}

#[tokio::test]
async fn a_ban_is_learned_after_the_client_has_gone() {
    let rig = Rig::start("").await;
    let release = rig.venue.will_hold();
    let client = rig.send(request(PING, &[], "")).await;
    rig.venue.until_calls(1).await;
    drop(client);
    // By the time that this is answered, the gateway has heard of the hang-up.
    rig.ask("GET /healthz", &[]).await;

    release.send(reply("418 Teapot", &["Retry-After: 900"], "{}")).unwrap();
    eventually(|| !rig.snapshot().bans.is_empty()).await;
    assert!(rig.ask("DELETE /binance/api/v3/order", &[]).await.assert_refused(429, "banned") > 800);
    assert_eq!(rig.venue.calls(), 1);
}
