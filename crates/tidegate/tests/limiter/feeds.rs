//! Tests of `Feed` on real sockets against the simulators: reconnecting, pacing, logging in and failing over.
#![cfg(feature = "feed")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;
use tidegate::{Backoff, Config, ErrorKind, Feed, FeedEvent, GapCause, Limiter, Source, SourceRole};
use tidegate_sim::{Binance, Bybit, Exchange, Okx, Product, Server, ServerOptions, StreamFault, sign};

use crate::bench::{millis, secs};

/// Only a test that is failing waits this long.
const TIMEOUT: Duration = secs(60);
/// The heartbeat timeout. It is long enough that a stalled machine is not taken for a silent venue.
const SILENCE: Duration = secs(5);

async fn serve(venue: &str, exchange: impl Exchange + 'static) -> (Server, Limiter) {
    let server = Server::start(exchange, ServerOptions::default()).await.unwrap();
    let limiter = Limiter::builder(venue).upstream(server.url()).build().unwrap();
    (server, limiter)
}

fn trades(limiter: &Limiter, messages: usize, topics_each: usize) -> Source {
    let message = |id| {
        let topics: Vec<_> = (0..topics_each).map(|number| format!("coin{id}x{number}@trade")).collect();
        json!({ "method": "SUBSCRIBE", "params": topics, "id": id }).to_string()
    };
    (0..messages).map(message).fold(Source::new(limiter, "/ws"), Source::subscribe)
}

/// Reads events up to and including the first that `is_wanted`.
async fn until(feed: &mut Feed, is_wanted: impl Fn(&FeedEvent) -> bool) -> Vec<FeedEvent> {
    let mut events = Vec::new();
    let reading = async {
        while !events.last().is_some_and(&is_wanted) {
            events.push(feed.recv().await);
        }
    };
    tokio::time::timeout(TIMEOUT, reading).await.expect("it never came");
    events
}

async fn eventually(holds: impl Fn() -> bool) {
    let looking = async {
        while !holds() {
            tokio::time::sleep(millis(10)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, looking).await.expect("it never happened");
}

fn message_from(wanted: SourceRole) -> impl Fn(&FeedEvent) -> bool {
    move |event| matches!(event, FeedEvent::Message { source, .. } if *source == wanted)
}

fn timeline(events: &[FeedEvent]) -> Vec<String> {
    let line = |event: &FeedEvent| match event {
        FeedEvent::Gap { source, cause, .. } => Some(format!("{source} {cause}")),
        FeedEvent::Switch { to, .. } => Some(format!("to {to}")),
        FeedEvent::Live { source, .. } => Some(format!("{source} live")),
        _ => None,
    };
    events.iter().filter_map(line).collect()
}

#[tokio::test]
async fn a_hundred_streams_are_restored_at_the_allowed_pace_after_a_drop() {
    let server = Server::start(Binance::new(Product::Spot), ServerOptions::default()).await.unwrap();
    // A venue that stalls reads its messages late, and all at once.
    let config = Config::parse("venues.binance.streams.arrival_bound = '5s'").unwrap();
    let limiter = Limiter::builder("binance").config(&config).upstream(server.url()).build().unwrap();
    let mut feed = Feed::builder(trades(&limiter, 10, 10)).start().unwrap();
    until(&mut feed, |event| matches!(event, FeedEvent::Restored { .. })).await;
    server.cut_streams();
    let events = until(&mut feed, |event| matches!(event, FeedEvent::Restored { .. })).await;
    assert_eq!(timeline(&events), ["primary closed", "primary live"]);
    eventually(|| server.stats().streams.topics == 100).await;
    let stats = server.stats().streams;
    assert_eq!((stats.dials, stats.refused, stats.disconnects), (2, 0, 0));

    drop(feed);
    eventually(|| server.stats().streams.open == 0).await;
}

#[tokio::test]
async fn twenty_feeds_that_lose_their_sockets_at_once_share_one_dial_budget() {
    let server = Server::start(Okx::new(), ServerOptions::default()).await.unwrap();
    // A busy machine must neither fall behind the data nor pass for a silent venue.
    server.set_stream_rate(0);
    let store = tidegate::Store::memory();
    let prepare = |_| {
        let limiter = Limiter::builder("okx").upstream(server.url()).store(store.clone()).build().unwrap();
        let topics: Vec<_> =
            (0..100).map(|number| json!({ "channel": "trades", "instId": number.to_string() })).collect();
        let source = Source::new(&limiter, "/ws/v5/public")
            .subscribe(json!({ "op": "subscribe", "args": topics }).to_string());
        Feed::builder(source).silence(TIMEOUT)
    };
    // Making limiters is slow, and the venue shares this thread, so none dials until all are made.
    let builders: Vec<_> = (0..20).map(prepare).collect();
    let feeds: Vec<Feed> = builders.into_iter().map(|builder| builder.start().unwrap()).collect();
    eventually(|| server.stats().streams.topics == 2_000).await;
    let dials = server.stats().streams.dials;
    server.cut_streams();
    eventually(
        || matches!(server.stats().streams, stats if stats.dials >= dials + 20 && stats.topics == 2_000),
    )
    .await;
    eventually(|| feeds.iter().all(|feed| feed.live().is_some())).await;
    let stats = server.stats().streams;
    assert_eq!((stats.refused, stats.disconnects), (0, 0));
}

#[tokio::test]
async fn a_source_that_is_down_is_dialled_at_growing_gaps() {
    let (server, limiter) = serve("binance", Binance::new(Product::Spot)).await;
    server.set_stream_fault(Some(StreamFault::Unavailable));
    let mut feed =
        Feed::builder(trades(&limiter, 1, 1)).backoff(Backoff::new(millis(100), secs(5))).start().unwrap();
    let failed = feed.recv().await;
    assert!(matches!(&failed, FeedEvent::Failed { reason, .. } if reason.contains("503")), "{failed:?}");
    eventually(|| server.stats().streams.dials >= 5).await;
    let times = server.stats().streams.dialed_at_ms;
    for at in 0..4 {
        assert!(times[at + 1] - times[at] >= 50 << at, "{times:?}");
    }

    server.set_stream_fault(None);
    until(&mut feed, message_from(SourceRole::Primary)).await;
}

#[tokio::test]
async fn a_silent_primary_gives_way_to_the_secondary_and_comes_back() {
    let (primary, first) = serve("binance", Binance::new(Product::Spot)).await;
    let (secondary, second) = serve("binance", Binance::new(Product::Spot)).await;
    let feed = Feed::builder(trades(&first, 1, 1)).secondary(trades(&second, 1, 1));
    let mut feed = feed.silence(SILENCE).return_after(millis(500)).start().unwrap();
    until(&mut feed, message_from(SourceRole::Primary)).await;
    assert_eq!(secondary.stats().streams.dials, 0);

    primary.set_stream_fault(Some(StreamFault::Silent));
    let events = until(&mut feed, message_from(SourceRole::Secondary)).await;
    assert_eq!(timeline(&events), ["primary silent", "to secondary", "secondary live"]);

    primary.set_stream_fault(None);
    let events = until(&mut feed, message_from(SourceRole::Primary)).await;
    assert_eq!(timeline(&events), ["secondary returning", "to primary", "primary live"]);
    eventually(|| secondary.stats().streams.open == 0).await;
}

#[tokio::test]
async fn a_quiet_private_stream_logs_in_afresh_and_is_kept_alive_by_heartbeats() {
    let (server, limiter) = serve("bybit", Bybit::new()).await;
    server.set_stream_rate(0);
    let logins = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&logins);
    let login = move || {
        let expires = (SystemTime::now() + TIMEOUT).duration_since(UNIX_EPOCH).unwrap().as_millis();
        let is_first = counted.fetch_add(1, Ordering::Relaxed) == 0;
        let signature = if is_first { "wrong".to_owned() } else { sign(&format!("GET/realtime{expires}")) };
        json!({ "op": "auth", "args": ["ann", expires, signature] }).to_string()
    };
    let source =
        Source::new(&limiter, "/v5/private").login(login).subscribe(r#"{"op":"subscribe","args":["order"]}"#);
    let mut feed = Feed::builder(source).silence(SILENCE).start().unwrap();
    let events = until(&mut feed, |event| matches!(event, FeedEvent::Restored { .. })).await;
    assert!(
        matches!(
            &events[..],
            [FeedEvent::Rejected { .. }, FeedEvent::Failed { .. }, FeedEvent::Live { .. }, _]
        ),
        "{events:?}"
    );

    eventually(|| server.stats().streams.messages >= 3 + 4).await;
    assert_eq!((feed.try_recv(), feed.live()), (None, Some(SourceRole::Primary)));
    assert_eq!((logins.load(Ordering::Relaxed), server.stats().streams.topics), (2, 1));
}

#[tokio::test]
async fn a_reader_that_falls_behind_gets_a_gap_instead_of_old_data() {
    let (server, limiter) = serve("binance", Binance::new(Product::Spot)).await;
    server.set_stream_rate(200);
    let mut feed = Feed::builder(trades(&limiter, 1, 1)).backlog(20).start().unwrap();
    eventually(|| matches!(server.stats().streams, stats if stats.messages > 0 && stats.open == 0)).await;
    let events =
        until(&mut feed, |event| matches!(event, FeedEvent::Gap { cause: GapCause::Lagged, .. })).await;
    assert!(!events.iter().any(message_from(SourceRole::Primary)), "{events:?}");
    server.set_stream_rate(5);
    until(&mut feed, message_from(SourceRole::Primary)).await;
}

#[test]
fn a_feed_that_could_never_work_is_refused_at_the_start_and_one_needs_no_runtime() {
    let limiter = Limiter::builder("binance").upstream("http://127.0.0.1:1").build().unwrap();
    let source = || trades(&limiter, 1, 1);
    for (builder, kind, named) in [
        (Feed::builder(trades(&limiter, 5, 205)), ErrorKind::NeverFits, "only 1024 topics"),
        (Feed::builder(source()).secondary(Source::new(&limiter, "ws/a")), ErrorKind::Invalid, "ws://"),
        (Feed::builder(source()).silence(millis(1)), ErrorKind::Invalid, "silence"),
        (Feed::builder(source()).stale_after(Duration::ZERO), ErrorKind::Invalid, "stale_after"),
        (
            Feed::builder(source()).backoff(Backoff::new(Duration::ZERO, secs(1))),
            ErrorKind::Invalid,
            "backoff",
        ),
        (Feed::builder(source()).backlog(0), ErrorKind::Invalid, "backlog"),
    ] {
        let error = builder.start().unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains(named), "{error}");
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (_server, limiter) = runtime.block_on(serve("binance", Binance::new(Product::Spot)));
    let mut feed = Feed::builder(Source::new(&limiter, "/ws/btcusdt@trade")).start().unwrap();
    assert!(matches!(feed.recv_blocking(), FeedEvent::Live { gap: None, .. }));
}
