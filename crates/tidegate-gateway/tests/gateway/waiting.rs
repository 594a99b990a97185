//! How long the gateway holds a call, and what takes it out of the queue.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use tokio::task::JoinSet;

use crate::rig::{ORDER, PATIENT, PING, Rig};
use crate::wire::{in_time, reply, request};

/// A gateway whose next free unit of weight is `period` away.
async fn spent(period: &str, settings: &str) -> Rig {
    let pool = format!("{{ shape = 'sliding', limit = 20, period = '{period}', floor = 0 }}");
    let rig = Rig::start(&format!("{settings}\nvenues.binance.pools.weight = {pool}")).await;
    assert_eq!(rig.ask("GET /binance/api/v3/exchangeInfo", &[]).await.status(), 200);
    rig
}

#[tokio::test]
async fn a_call_waits_for_budget_instead_of_failing() {
    let rig = spent("1s", "").await;
    assert_eq!(rig.ask(PING, &[]).await.status(), 200);
    let arrivals = rig.venue.arrivals();
    assert!(arrivals[1].at - arrivals[0].at >= Duration::from_secs(1));
}

#[tokio::test]
async fn calls_whose_client_has_gone_are_neither_sent_nor_charged() {
    let rig = Rig::start("").await;
    rig.pause(100);
    let mut clients = vec![rig.send(request(ORDER, &[PATIENT, "Connection: close"], "symbol=BTCUSDT")).await];
    for bot in 0..100 {
        let read = format!("GET /binance@{}/api/v3/ping", bot % 2);
        clients.push(rig.send(request(&read, &[PATIENT], "")).await);
    }
    rig.until_waiting(101).await;
    drop(clients);
    rig.until_waiting(0).await;

    rig.limiter.resume().unwrap();
    assert_eq!(rig.ask(PING, &[]).await.status(), 200);
    assert_eq!((rig.venue.calls(), rig.charged("raw"), rig.charged("orders_10s")), (1, 1.0, 0.0));
}

#[tokio::test]
async fn a_hang_up_is_seen_behind_bytes_that_follow_the_request() {
    let rig = Rig::start("").await;
    rig.pause(100);
    for trailing in [b"\r\n".to_vec(), request(PING, &[], "")] {
        let client = rig.send([request(ORDER, &[PATIENT], "symbol=BTCUSDT"), trailing].concat()).await;
        rig.until_waiting(1).await;
        drop(client);
        rig.until_waiting(0).await;
    }
}

#[tokio::test]
async fn a_wait_that_would_outlast_the_client_is_refused_as_a_rate_limit() {
    let rig = spent("40s", "").await;
    assert!((20..=41).contains(&rig.ask(PING, &[]).await.assert_refused(429, "budget")));
    assert_eq!((rig.venue.calls(), rig.charged("raw")), (1, 1.0));
}

#[tokio::test]
async fn a_call_is_not_held_past_its_signature() {
    let rig = spent("40s", "max_wait = '1m'").await;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    let signed = format!("GET /binance/api/v3/order?timestamp={now}&signature=00");
    rig.ask(&signed, &[]).await.assert_refused(429, "budget");
    assert_eq!(rig.venue.calls(), 1);

    let _lasting = rig.send(request(&format!("{signed}&recvWindow=60000"), &[], "")).await;
    rig.until_waiting(1).await;
}

#[tokio::test]
async fn a_client_can_shorten_or_lengthen_its_wait() {
    let rig = spent("40s", "max_wait = '1m'").await;
    rig.ask(PING, &["Tidegate-Max-Wait: 0.5"]).await.assert_refused(429, "budget");

    let rig = spent("40s", "").await;
    let _held = rig.send(request(PING, &["Tidegate-Max-Wait: 60"], "")).await;
    rig.until_waiting(1).await;

    let rig = spent("1h", "").await;
    rig.ask(PING, &["Tidegate-Max-Wait: 1e9"]).await.assert_refused(429, "budget");
}

#[tokio::test]
async fn a_priority_header_opens_the_reserve() {
    let rig = Rig::start("venues.binance.pools.weight = { shape = 'sliding', limit = 25, floor = 5 }").await;
    rig.ask("GET /binance/api/v3/exchangeInfo", &[]).await;
    rig.ask(PING, &[]).await.assert_refused(429, "budget");
    assert_eq!(rig.ask(PING, &["Tidegate-Priority: cancel"]).await.status(), 200);
}

#[tokio::test]
async fn one_429_with_the_venues_code_stops_every_bot() {
    let rig = Rig::start("").await;
    rig.venue.will_say(reply("429 Too Many Requests", &["Retry-After: 30"], r#"{"code":-1003}"#));
    let theirs = rig.ask("GET /binance@a/api/v3/ping", &[]).await;
    assert_eq!((theirs.status(), theirs.header("tidegate-refused")), (429, None));
    for call in ["GET /binance@a/api/v3/ping", "GET /binance@b/api/v3/time", "POST /binance@c/api/v3/order"] {
        assert!((15..=31).contains(&rig.ask(call, &[]).await.assert_refused(429, "paused")));
    }
    assert_eq!(rig.venue.calls(), 1);
}

#[tokio::test]
async fn a_429_without_the_venues_code_stops_no_call_that_serves_an_exit() {
    let rig = Rig::start("").await;
    rig.venue.will_say(reply("429 Too Many Requests", &["Retry-After: 30"], "{}"));
    rig.ask("GET /binance@a/api/v3/ping", &[]).await;
    rig.ask("GET /binance@b/api/v3/time", &[]).await.assert_refused(429, "paused");
    assert_eq!(rig.ask("DELETE /binance@c/api/v3/order?symbol=BTCUSDT&orderId=1", &[]).await.status(), 200);
    assert_eq!(rig.venue.calls(), 2);
}

#[tokio::test]
async fn a_pause_ends_with_one_call_and_not_a_stampede() {
    let rig = Rig::start("").await;
    rig.venue.will_say(reply("429 Too Many Requests", &["Retry-After: 1"], "{}"));
    let _unanswered = rig.venue.will_hold();
    let start = Instant::now();
    rig.ask(PING, &[]).await;
    let mut clients = Vec::new();
    for bot in 0..5 {
        clients.push(rig.send(request(&format!("GET /binance@{bot}/api/v3/ping"), &[], "")).await);
    }
    rig.venue.until_calls(6).await;

    // The rest give the first call a second to be answered.
    let seconds: Vec<_> = rig.venue.arrivals().iter().map(|arrival| (arrival.at - start).as_secs()).collect();
    assert!(seconds[1] >= 1 && seconds[2] >= 2, "{seconds:?}");
}

#[tokio::test]
async fn a_queued_order_is_withdrawn_by_its_cancel() {
    let rig =
        Rig::start("venues.binance.pools.orders_10s = { shape = 'sliding', limit = 1, period = '1m' }").await;
    let headers = [PATIENT, "X-MBX-APIKEY: key"];
    rig.exchange(request(ORDER, &headers, "symbol=BTCUSDT&newClientOrderId=first")).await;
    let mut doomed = rig.send(request(ORDER, &headers, "symbol=BTCUSDT&newClientOrderId=doomed")).await;
    let _other = rig.send(request(ORDER, &headers, "symbol=BTCUSDT&newClientOrderId=other")).await;
    rig.until_waiting(2).await;

    let cancel = "DELETE /binance/api/v3/order?symbol=BTCUSDT&origClientOrderId=doomed";
    assert_eq!(rig.ask(cancel, &headers).await.status(), 200);
    doomed.reply().await.assert_refused(409, "withdrawn");
    assert_eq!((rig.venue.calls(), rig.snapshot().waiting), (2, 1));
}

#[tokio::test]
async fn a_bots_reads_never_take_all_of_its_connections() {
    let rig = Rig::start("").await;
    rig.pause(100);
    let read = request("GET /binance@greedy/api/v3/ping", &[PATIENT], "");
    // The second round shows that reads which leave give their places back.
    for _ in 0..2 {
        let mut replies = JoinSet::new();
        for _ in 0..100 {
            let mut client = rig.send(&read).await;
            replies.spawn(async move { client.reply().await });
        }
        for _ in 0..20 {
            in_time(replies.join_next()).await.unwrap().unwrap().assert_refused(429, "paused");
        }
        let others = [
            rig.send(request("GET /binance@modest/api/v3/ping", &[PATIENT], "")).await,
            rig.send(request("DELETE /binance@greedy/api/v3/order", &[PATIENT], "")).await,
            rig.send(request("GET /binance@greedy/api/v3/openOrders", &[PATIENT], "")).await,
        ];
        rig.until_waiting(83).await;
        drop((replies, others));
        rig.until_waiting(0).await;
    }
}
