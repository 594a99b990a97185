//! A store that is far away or slow to answer. These tests run on the real clock.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Waker};
use std::time::Duration;

use tidegate::embed::{Dispatch, End};
use tidegate::{Call, ErrorKind, Limiter, LimiterBuilder, Priority, Reply, Store};

use super::machine::{Machine, api, with_long_timeout, with_short_timeout};
use super::outages::is_degraded;
use super::proxy::Proxy;
use super::servers::{Server, eventually};
use crate::bench::{any, cancel, candles, millis, ok, order};

fn start(builder: LimiterBuilder, url: &str) -> Limiter {
    builder.store(Store::open(&with_long_timeout(url)).unwrap()).build().unwrap()
}

fn used_and_held(limiter: &Limiter, pool: &str) -> (f64, f64) {
    limiter.snapshot().unwrap().pool(pool).map(|pool| (pool.used, pool.held)).unwrap()
}

fn urgent() -> Call {
    any().priority(Priority::Cancel)
}

/// Queues the call, and returns whether it was left waiting.
fn is_pending(acquiring: std::pin::Pin<&mut impl Future>) -> bool {
    acquiring.poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[test]
fn an_uncontended_admission_takes_one_round_trip() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    let bench = Machine::at(&with_long_timeout(&proxy.url())).start(api(100));
    let _first = bench.take(any());
    server.run("CONFIG RESETSTAT");
    let permits = [(); 10].map(|()| bench.take(any()));
    assert!(server.query::<String>("INFO commandstats").contains("cmdstat_evalsha:calls=10,"));
    assert_eq!(proxy.swaps.load(SeqCst), 1 + permits.len() as u64);
}

#[test]
fn a_distant_host_gets_its_turn_against_a_near_one_that_never_rests() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, millis(80));
    let (near, far) = (start(api(1_000_000), &server.url()), start(api(1_000_000), &proxy.url()));
    let is_done = AtomicBool::new(false);
    let (near_calls, far_calls) = std::thread::scope(|scope| {
        let goes_on = |made: &u32| *made <= 3 || !is_done.load(SeqCst);
        let near = &near;
        let calls = move || (0..).take_while(goes_on).map(|_| near.acquire_blocking(any()).map(ok));
        let near_calls = scope.spawn(move || calls().flatten().count());
        let far_calls = (0..3).filter_map(|_| far.acquire_blocking(any()).map(ok).ok()).count();
        is_done.store(true, SeqCst);
        (near_calls.join().unwrap(), far_calls)
    });
    assert!(far_calls == 3 && near_calls > 3 && !is_degraded(&far) && !is_degraded(&near));
    assert_eq!(used_and_held(&near, "calls"), ((near_calls + far_calls) as f64, 0.0));
}

#[tokio::test]
async fn cancels_do_not_wait_for_a_step_that_is_out_and_are_counted_once_whether_it_holds_or_not() {
    for another_writes_first in [false, true] {
        let server = Server::plain();
        let proxy = Proxy::to(&server, Duration::ZERO);
        let (limiter, other) = (start(api(5), &proxy.url()), start(api(5), &server.url()));
        limiter.flush().await;

        proxy.holds_requests.store(true, SeqCst);
        let in_the_step = limiter.acquire(urgent()).await.unwrap();
        let mut read = std::pin::pin!(limiter.acquire(any()));
        assert!(is_pending(read.as_mut()));
        let behind_it = limiter.acquire_blocking(urgent()).unwrap();
        ok(limiter.acquire(urgent()).await.unwrap());
        assert_eq!(limiter.try_acquire(urgent().cost("calls", 3)).unwrap_err().kind(), ErrorKind::Budget);
        assert!(is_pending(read.as_mut()));
        if another_writes_first {
            other.try_acquire(any()).unwrap().not_sent();
            other.flush().await;
        }

        proxy.holds_requests.store(false, SeqCst);
        ok(read.await.unwrap());
        assert_eq!(used_and_held(&limiter, "calls"), (2.0, 2.0));
        [in_the_step, behind_it].into_iter().for_each(ok);
        assert_eq!((used_and_held(&limiter, "calls"), is_degraded(&limiter)), ((4.0, 0.0), false));
    }
}

#[tokio::test]
async fn a_cancel_that_goes_ahead_of_the_store_passes_neither_its_order_nor_a_ban() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    let limiter = start(Limiter::builder("binance"), &proxy.url());
    let read = limiter.acquire(candles()).await.unwrap();

    proxy.holds_answers.store(true, SeqCst);
    let mut placement = std::pin::pin!(limiter.acquire(order("a")));
    let mut cancelling = std::pin::pin!(limiter.acquire(cancel("a")));
    assert!(is_pending(placement.as_mut()) && is_pending(cancelling.as_mut()));
    ok(limiter.acquire(cancel("b")).await.unwrap());
    assert!(is_pending(cancelling.as_mut()));
    proxy.holds_answers.store(false, SeqCst);
    // Which of the two depends on whether the order was in the step that was out.
    match placement.await {
        Ok(placed) => {
            limiter.flush().await;
            ok(placed);
        }
        Err(error) => assert_eq!(error.kind(), ErrorKind::Withdrawn),
    }
    ok(cancelling.await.unwrap());

    proxy.holds_requests.store(true, SeqCst);
    let mut stuck = std::pin::pin!(limiter.acquire(candles()));
    assert!(is_pending(stuck.as_mut()));
    read.finish(tidegate::Reply::new(418, &http::HeaderMap::new(), ""));
    assert_eq!(limiter.try_acquire(cancel("c")).unwrap_err().kind(), ErrorKind::Banned);
    proxy.holds_requests.store(false, SeqCst);
}

#[test]
fn a_paused_server_is_given_up_on_and_found_again() {
    let server = Server::plain();
    let limiter = api(10).store(Store::open(&with_short_timeout(&server.url())).unwrap()).build().unwrap();
    ok(limiter.try_acquire(any()).unwrap());
    limiter.flush_blocking();
    server.pause();
    ok(limiter.try_acquire(urgent()).unwrap());
    ok(limiter.try_acquire(any()).unwrap());
    assert!(is_degraded(&limiter));
    server.resume();
    eventually("the store is back in use", || !is_degraded(&limiter));
    assert_eq!(used_and_held(&start(api(10), &server.url()), "calls"), (3.0, 0.0));
}

#[tokio::test]
async fn a_cancel_that_is_answered_with_a_ban_does_not_wait_long_for_a_silent_store() {
    let server = Server::plain();
    let limiter = start(api(10), &server.url());
    let quote = limiter.quote(&urgent()).unwrap();
    let mut dispatch = Dispatch::begin(&limiter, quote).await.unwrap();
    dispatch.commit().await.unwrap();
    server.pause();
    let headers = http::HeaderMap::from_iter([(http::header::RETRY_AFTER, 60.into())]);
    let ban = End::Reply(Reply::new(429, &headers, ""));
    let completed = tokio::time::timeout(Duration::from_secs(10), dispatch.complete(ban)).await;
    server.resume();
    assert!(completed.unwrap().unwrap().states_a_limit());
}
