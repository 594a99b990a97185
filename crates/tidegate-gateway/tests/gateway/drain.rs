//! Stopping leaves no call in doubt.

use tokio::net::{TcpSocket, TcpStream};

use crate::rig::{ENTRY, EXIT, ORDER, PATIENT, PING, Rig};
use crate::wire::{in_time, reply, request};

#[tokio::test]
async fn a_drain_finishes_calls_that_are_out_and_refuses_those_that_wait() {
    let rig = Rig::start("").await;
    let mut idle = rig.send(request(PING, &[], "")).await;
    idle.reply().await;
    let release = rig.venue.will_hold();
    let mut out = rig.send(request(ORDER, &[], "")).await;
    rig.venue.until_calls(2).await;
    rig.pause(100);
    let mut waiting = rig.send(request(ENTRY, &[PATIENT], "")).await;
    rig.until_waiting(1).await;

    rig.stop.cancel();
    waiting.reply().await.assert_refused(429, "shutting_down");
    // Only a port that nobody listens on can be bound.
    let heir = TcpSocket::new_v4().unwrap();
    heir.set_reuseaddr(true).unwrap();
    heir.bind(rig.address).unwrap();
    assert!(idle.reply_or_end().await.is_none());
    assert!(TcpStream::connect(rig.address).await.is_err());
    assert!(!rig.serving.is_finished());

    release.send(reply("200 OK", &[], r#"{"orderId":7}"#)).unwrap();
    assert_eq!(out.reply().await.json()["orderId"], 7);
    in_time(rig.serving).await.unwrap();
    assert_eq!(rig.venue.calls(), 2);
}

#[tokio::test]
async fn a_drain_waits_for_a_reply_whose_client_has_gone() {
    let mut rig = Rig::start("").await;
    let release = rig.venue.will_hold();
    let client = rig.send(request(PING, &[], "")).await;
    rig.venue.until_calls(1).await;
    drop(client);
    rig.stop.cancel();
    assert!(tokio::time::timeout(std::time::Duration::from_millis(200), &mut rig.serving).await.is_err());

    release.send(reply("418 Teapot", &["Retry-After: 900"], "{}")).unwrap();
    in_time(&mut rig.serving).await.unwrap();
    assert_eq!(rig.snapshot().bans.len(), 1);
}

#[tokio::test]
async fn clients_that_never_finish_a_request_do_not_hold_up_a_drain() {
    let rig = Rig::start("upstream_timeout = '10m'").await;
    let _clients = [rig.send("").await, rig.send("GET /binance/api").await];
    rig.ask("GET /healthz", &[]).await;
    rig.stop.cancel();
    in_time(rig.serving).await.unwrap();
}

#[tokio::test]
async fn a_drain_gives_a_waiting_exit_a_last_chance() {
    let rig = Rig::start("").await;
    rig.pause(100);
    let mut entry = rig.send(request(ENTRY, &[PATIENT], "")).await;
    let mut exit = rig.send(request(EXIT, &[PATIENT], "")).await;
    rig.until_waiting(2).await;
    rig.stop.cancel();
    entry.reply().await.assert_refused(429, "shutting_down");
    rig.limiter.resume().unwrap();
    assert_eq!(exit.reply().await.status(), 200);
    in_time(rig.serving).await.unwrap();
}

#[tokio::test]
async fn an_exit_that_gets_no_budget_does_not_hold_up_a_drain() {
    let rig = Rig::start("").await;
    rig.pause(200);
    let mut exit = rig.send(request(EXIT, &[PATIENT], "")).await;
    rig.until_waiting(1).await;
    rig.stop.cancel();
    exit.reply().await.assert_refused(429, "shutting_down");
}
