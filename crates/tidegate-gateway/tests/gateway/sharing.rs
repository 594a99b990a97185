//! Identical reads have one upstream call, and never a stale candle.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use tidegate_sim::{Binance, Network, Product, Server, ServerOptions};

use crate::rig::{Client, PATIENT, Rig, config};
use crate::venue::Venue;
use crate::wire::{Message, eventually, reply, request};

const MARKETS: &str = "GET /binance/api/v3/exchangeInfo";
const CANDLES: &str = "GET /binance/api/v3/klines?symbol=BTCUSDT&interval=1m";
const PRICE: &str = "GET /binance/api/v3/ticker/price?symbol=BTCUSDT";
/// So that a slow machine does not outlast what is kept.
const LONG_KEEPS: &str = r#"[venues.binance.routes]
"GET /api/v3/exchangeInfo".share = "1m"
"GET /api/v3/klines".share = "1m""#;
/// 2027-01-15 08:00:00 UTC.
const CLOSE_MS: u64 = 1_800_000_000_000;

impl Rig {
    /// Returns once the gateway has read the call. The runtime has one thread, and takes connections in order.
    pub(crate) async fn join(&self, call: &str, headers: &[&str]) -> Client {
        let client = self.send(request(call, headers, "")).await;
        self.ask("GET /status", &[]).await;
        client
    }
}

pub(crate) fn is_shared(reply: &Message) -> bool {
    reply.header("tidegate-shared").is_some()
}

fn candles(time: &str, newest_ms: u64, close: &str) -> Vec<u8> {
    let body = format!(r#"[[{},"{close}"],[{newest_ms},"1"]]"#, newest_ms - 60_000);
    reply("200 OK", &[&format!("Date: Fri, 15 Jan 2027 {time} GMT")], body)
}

#[tokio::test]
async fn five_identical_reads_make_one_call_and_get_equal_replies_even_if_it_is_refused() {
    for (status, body) in [("200 OK", r#"{"symbols":[]}"#), ("429 Too Many Requests", r#"{"code":-1003}"#)] {
        let rig = Rig::start(LONG_KEEPS).await;
        let release = rig.venue.will_hold();
        let mut bots = Vec::new();
        for bot in 1..=5 {
            bots.push(
                rig.join(MARKETS, &[&format!("Tidegate-Bot: {bot}"), &format!("User-Agent: {bot}")]).await,
            );
        }
        release.send(reply(status, &["Retry-After: 30", "Set-Cookie: first=only"], body)).unwrap();
        for (at, reply) in join_all(bots.iter_mut().map(Client::reply)).await.iter().enumerate() {
            assert_eq!((reply.first_line(), &*reply.text()), (&*format!("HTTP/1.1 {status}"), body));
            assert_eq!((is_shared(reply), reply.header("set-cookie").is_none()), (at > 0, at > 0));
            assert_eq!(reply.header("retry-after"), Some("30"));
        }
        let calls = rig.snapshot().calls;
        assert_eq!((rig.venue.calls(), rig.charged("weight"), calls.admitted, calls.shared), (1, 20.0, 1, 4));
    }
}

#[tokio::test]
async fn a_read_after_the_close_does_not_wait_for_a_slow_one_from_before_it() {
    let rig = Rig::start(LONG_KEEPS).await;
    // Even on a busy machine, the early read must leave before the close.
    rig.venue.will_say(reply("200 OK", &[], format!(r#"{{"serverTime":{}}}"#, CLOSE_MS - 4_000)));
    rig.ask("GET /binance/api/v3/time", &[]).await;
    let slow = rig.venue.will_hold();
    let mut early = rig.join(CANDLES, &[]).await;
    rig.venue.until_calls(2).await;
    tokio::time::sleep(Duration::from_millis(4_100)).await;

    rig.venue.will_say(candles("08:00:00", CLOSE_MS, "true close"));
    let late = rig.ask(CANDLES, &[]).await;
    assert!(late.text().contains("true close") && !is_shared(&late));
    slow.send(candles("07:59:56", CLOSE_MS - 60_000, "half formed")).unwrap();
    assert!(early.reply().await.text().contains("half formed"));
    let later = rig.ask(CANDLES, &[]).await;
    assert!(later.text().contains("true close") && is_shared(&later));
}

#[tokio::test]
async fn candles_from_before_the_close_or_without_the_new_one_go_only_to_their_own_bot() {
    for time in ["07:59:59", "08:00:00"] {
        let rig = Rig::start(LONG_KEEPS).await;
        let slow = rig.venue.will_hold();
        let mut bots =
            [rig.join(CANDLES, &[]).await, rig.join(CANDLES, &[]).await, rig.join(CANDLES, &[]).await];
        rig.venue.will_say(candles("08:00:01", CLOSE_MS, "true close"));
        slow.send(candles(time, CLOSE_MS - 60_000, "half formed")).unwrap();
        let replies = join_all(bots.iter_mut().map(Client::reply)).await;
        let are_true: Vec<_> = replies.iter().map(|reply| reply.text().contains("true close")).collect();
        assert_eq!((are_true, rig.venue.calls()), (vec![false, true, true], 2));
    }
}

#[tokio::test]
async fn a_reply_that_can_never_be_shared_still_comes_to_everyone() {
    let rig = Rig::start(LONG_KEEPS).await;
    let replies = join_all((0..6).map(|_| rig.ask(CANDLES, &[]))).await;
    assert!(replies.iter().all(|reply| reply.status() == 200 && !is_shared(reply)));
    assert_eq!(rig.venue.calls(), 6);
}

#[tokio::test]
async fn a_call_goes_on_for_the_others_when_its_first_waiter_leaves_and_is_withdrawn_when_all_do() {
    let rig = Rig::start(LONG_KEEPS).await;
    rig.pause(200);
    let (first, mut second) = (rig.join(MARKETS, &[PATIENT]).await, rig.join(MARKETS, &[PATIENT]).await);
    let others = [rig.join(CANDLES, &[PATIENT]).await, rig.join(CANDLES, &[PATIENT]).await];
    rig.until_waiting(2).await;
    drop((first, others));
    rig.until_waiting(1).await;
    rig.limiter.resume().unwrap();
    assert!(is_shared(&second.reply().await));
    assert_eq!((rig.venue.calls(), rig.charged("weight")), (1, 20.0));
}

#[tokio::test]
async fn a_read_that_joins_a_patient_one_keeps_its_own_deadline() {
    let rig = Rig::start(LONG_KEEPS).await;
    rig.pause(200);
    let _patient = rig.join(MARKETS, &[PATIENT]).await;
    assert!(rig.ask(MARKETS, &["Tidegate-Max-Wait: 0.05"]).await.assert_refused(429, "paused") > 100);
}

#[tokio::test]
async fn only_unsigned_reads_that_are_the_same_on_a_route_that_allows_it_are_shared() {
    let rig = Rig::start(LONG_KEEPS).await;
    rig.ask(MARKETS, &[]).await;
    assert!(is_shared(&rig.ask(MARKETS, &[]).await));
    for header in ["X-MBX-TIME-UNIT: MICROSECOND", "Accept-Encoding: gzip", "Tidegate-Priority: order"] {
        assert!(!is_shared(&rig.ask(MARKETS, &[header]).await), "{header}");
        assert!(is_shared(&rig.ask(MARKETS, &[header]).await), "{header}");
    }
    for (call, header) in [
        (MARKETS, "Authorization: Basic a2V5"),
        (MARKETS, "Cache-Control: no-cache"),
        ("GET /binance/api/v3/exchangeInfo?timestamp=4000000000000&signature=a", "X: y"),
        ("GET /binance/api/v3/ticker/price", "X: y"),
    ] {
        let before = rig.venue.calls();
        rig.ask(call, &[header]).await;
        rig.ask(call, &[header]).await;
        assert_eq!(rig.venue.calls(), before + 2, "{call} {header}");
    }
}

#[tokio::test]
async fn a_key_that_is_merely_sent_along_does_not_stop_sharing_unless_it_is_all_that_a_venue_asks_for() {
    let unsigned = "[venues.mine]\nkey_header = 'X-MBX-APIKEY'\npools.calls = { limit = 99, period = '1s' }\n\
                    routes.'GET /fees'.share = '1m'";
    let rig = Rig::start(&format!("{LONG_KEEPS}\n{unsigned}")).await;
    for (call, is_public) in [(MARKETS, true), ("GET /mine/fees", false)] {
        rig.ask(call, &["X-MBX-APIKEY: ann"]).await;
        for headers in [&["X-MBX-APIKEY: bob"][..], &[]] {
            assert_eq!(is_shared(&rig.ask(call, headers).await), is_public, "{call} {headers:?}");
        }
    }
}

#[tokio::test]
async fn tickers_are_shared_in_flight_but_books_and_the_time_never() {
    let rig = Rig::start("").await;
    rig.ask("GET /binance/api/v3/ping", &[]).await;
    for (path, calls) in [("ticker/price", 1), ("depth?symbol=BTCUSDT", 2), ("time", 2)] {
        let (call, before) = (format!("GET /binance/api/v3/{path}"), rig.venue.calls());
        rig.pause(200);
        let mut bots = [rig.join(&call, &[PATIENT]).await, rig.join(&call, &[PATIENT]).await];
        rig.limiter.resume().unwrap();
        join_all(bots.iter_mut().map(Client::reply)).await;
        assert_eq!(rig.venue.calls() - before, calls, "{path}");
    }
}

#[tokio::test]
async fn sharing_can_be_switched_off_for_all_routes_or_for_one() {
    for toml in ["share = false", "[venues.binance.routes]\n'GET /api/v3/exchangeInfo'.share = false"] {
        let rig = Rig::start(toml).await;
        rig.ask(MARKETS, &[]).await;
        rig.ask(MARKETS, &[]).await;
        assert_eq!(rig.venue.calls(), 2, "{toml}");
    }
}

#[tokio::test]
async fn errors_and_replies_too_large_for_the_shelf_are_not_kept() {
    let rig = Rig::start(LONG_KEEPS).await;
    rig.venue.will_say(reply("200 OK", &[], r#"{"code":-1121}"#));
    rig.venue.will_say(reply("200 OK", &[], [&b"["[..], &vec![b' '; 64 << 20], b"]"].concat()));
    for expected in [false, false, false, true] {
        assert_eq!(is_shared(&rig.ask(MARKETS, &[]).await), expected);
    }
}

#[tokio::test]
async fn twenty_bots_asking_for_fifty_candle_sets_after_a_close_cause_at_most_sixty_calls() {
    let keep = "[venues.binance.routes]\n'GET /api/v3/klines'.share = '1m'";
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    // Both of the intervals below have just closed.
    let clock_offset_ms = 900_000 - now_ms % 900_000;
    let network = Some(Network::new(1, Duration::from_millis(5), Duration::from_millis(80)));
    let options = ServerOptions { clock_offset_ms, network, ..ServerOptions::default() };
    let simulator = Server::start(Binance::new(Product::Spot), options).await.unwrap();
    let rig = Rig::with(&config(keep, &simulator.url()), Venue::start(None).await);

    let coins = "BTC ETH BNB SOL XRP ADA DOGE LTC LINK DOT AVAX TRX BCH ATOM UNI XLM ETC NEAR FIL APT ARB OP AAVE INJ SUI";
    let sets: Vec<_> = coins.split(' ').flat_map(|coin| [(coin, "5m"), (coin, "15m")]).collect();
    let rig = &rig;
    // Ten at a time from each bot, which keeps the test within the usual limit on open files.
    for batch in sets.chunks(10) {
        let asks = (0..20).flat_map(|bot| batch.iter().map(move |set| (bot, set))).map(
            |(bot, (coin, interval))| async move {
                let call =
                    format!("GET /binance@{bot}/api/v3/klines?symbol={coin}USDT&interval={interval}&limit=2");
                assert_eq!(rig.ask(&call, &[PATIENT]).await.json()[1][0], now_ms + clock_offset_ms);
            },
        );
        join_all(asks).await;
    }
    assert!(simulator.stats().calls <= 60, "{}", simulator.stats().calls);
    eventually(|| rig.snapshot().calls.shared + simulator.stats().calls == 1_000).await;
}

#[tokio::test]
async fn one_bots_failed_read_is_not_anothers() {
    let failures = [
        reply("502 Bad Gateway", &[], "<html>"),
        reply("403 Forbidden", &[], "<html>"),
        reply("429 Too Many Requests", &[], "<html>"),
        b"junk".into(),
    ];
    for (call, failure) in
        [MARKETS, PRICE].into_iter().flat_map(|call| failures.clone().map(|one| (call, one)))
    {
        let rig = Rig::start(LONG_KEEPS).await;
        let release = rig.venue.will_hold();
        let mut leader = rig.join(call, &["Tidegate-Bot: unlucky"]).await;
        rig.venue.until_calls(1).await;
        let mut follower = rig.join(call, &[]).await;
        release.send(failure).unwrap();
        assert_ne!(leader.reply().await.status(), 200);
        assert_eq!(follower.reply().await.status(), 200, "{call}");
    }
}

#[tokio::test]
async fn a_read_that_hangs_holds_up_no_other_bot() {
    let hung = async |call| {
        let rig = Rig::start(&format!("upstream_timeout = '10m'\n{LONG_KEEPS}")).await;
        let _silence = rig.venue.will_hold();
        let _leader = rig.join(call, &["Tidegate-Bot: unlucky"]).await;
        rig.venue.until_calls(1).await;
        assert_eq!((rig.ask(call, &[]).await.status(), rig.venue.calls()), (200, 2));
    };
    tokio::join!(hung(MARKETS), hung(PRICE));
}

#[tokio::test]
async fn a_slow_reply_still_serves_a_read_that_has_stopped_relying_on_it() {
    let rig = Rig::start("[venues.binance.routes]\n'GET /api/v3/ticker/price'.share = '1m'").await;
    let (slow, _silence) = (rig.venue.will_hold(), rig.venue.will_hold());
    let _leader = rig.join(PRICE, &[]).await;
    let mut follower = rig.join(PRICE, &[]).await;
    rig.venue.until_calls(2).await;
    slow.send(reply("200 OK", &[], "{}")).unwrap();
    assert!(is_shared(&follower.reply().await));
}

#[tokio::test]
async fn a_read_does_not_wait_for_a_leader_that_is_held_for_reasons_of_its_own() {
    let rig = Rig::start("").await;
    rig.pause(200);
    let mut leader = rig.join(PRICE, &["Tidegate-Bot: held", PATIENT]).await;
    let mut follower = rig.join(PRICE, &[PATIENT]).await;
    // Both now have a place in the queue, and whichever is admitted first makes the one call.
    rig.until_waiting(2).await;
    rig.limiter.resume().unwrap();
    let replies = [leader.reply().await, follower.reply().await];
    assert_eq!(replies.each_ref().map(Message::status), [200, 200]);
    assert_eq!(rig.venue.calls() + replies.iter().filter(|reply| is_shared(reply)).count(), 2);
    rig.until_waiting(0).await;
}

#[tokio::test]
async fn a_leaders_refusal_is_not_its_followers() {
    let pool = "{ shape = 'sliding', limit = 20, period = '1m', floor = 0 }";
    let rig = Rig::start(&format!("venues.binance.pools.weight = {pool}")).await;
    let release = rig.venue.will_hold();
    let _first_contact = rig.join("GET /binance/api/v3/ping", &[]).await;
    rig.venue.until_calls(1).await;
    let mut leader = rig.join(CANDLES, &["Tidegate-Bot: hasty", "Tidegate-Max-Wait: 0.1"]).await;
    let mut follower = rig.join(CANDLES, &[PATIENT]).await;
    leader.reply().await;
    release.send(reply("200 OK", &[], "{}")).unwrap();
    assert_eq!(follower.reply().await.status(), 200);
}
