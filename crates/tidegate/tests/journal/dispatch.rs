//! The send protocol's own rules. `tests/hook/test_send_faults.py` puts one table of faults to its frontends.

use std::time::Duration;

use tidegate::embed::{Dispatch, End};
use tidegate::{Call, ErrorKind, Limiter, ManualClock, Reply, Verdict};

const ENTRY: &str = "/api/v3/order?symbol=BTCUSDT&side=BUY&type=MARKET&quantity=1";

fn limiter() -> Limiter {
    let limiter = Limiter::builder("binance").clock(&ManualClock::new()).build().unwrap();
    // Until its use is known, a pool lets only one call out at a time.
    limiter.report(&Call::any(), Reply::of(Verdict::Ok).used("weight", 0)).unwrap();
    limiter
}

async fn begin(limiter: &Limiter, call: Call) -> Dispatch {
    Dispatch::begin(limiter, limiter.quote(&call).unwrap()).await.unwrap()
}

fn spent(limiter: &Limiter) -> f64 {
    limiter.snapshot().unwrap().pool("weight").map(|pool| pool.used + pool.held).unwrap()
}

#[tokio::test]
async fn dropping_a_dispatch_refunds_it_only_before_its_commit() {
    let limiter = limiter();
    drop(begin(&limiter, Call::post(ENTRY)).await);
    assert_eq!(spent(&limiter), 0.0);

    let mut sent = begin(&limiter, Call::post(ENTRY)).await;
    sent.commit().await.unwrap();
    drop(sent);
    assert_eq!((spent(&limiter), limiter.snapshot().unwrap().replies["none"]), (1.0, 1));
}

#[tokio::test]
async fn a_ban_that_comes_after_the_permit_stops_an_entry_and_counts_it_but_lets_a_cancel_go() {
    let limiter = limiter();
    let mut entry = begin(&limiter, Call::post(ENTRY)).await;
    let mut cancel = begin(&limiter, Call::delete("/api/v3/order?symbol=BTCUSDT&orderId=7")).await;
    limiter.report(&Call::any(), Reply::of(Verdict::Banned).retry_after(Duration::from_secs(60))).unwrap();

    assert_eq!(entry.commit().await.unwrap_err().kind(), ErrorKind::Banned);
    cancel.commit().await.unwrap();
    assert_eq!((spent(&limiter), limiter.snapshot().unwrap().refusals["banned"]), (1.0, 1));
}

#[tokio::test]
async fn after_a_lost_try_only_a_success_ends_the_doubt_and_each_try_is_charged() {
    let limiter = limiter();
    let mut dispatch = begin(&limiter, Call::post(ENTRY)).await;
    let (rejected, confirmed) = (Reply::of(Verdict::Permanent), Reply::of(Verdict::Ok));
    let mut doubts = Vec::new();
    for end in [End::Lost("timed out"), End::Unreachable, End::Reply(rejected), End::Reply(confirmed)] {
        if !doubts.is_empty() {
            dispatch.retry_with(begin(&limiter, Call::post(ENTRY)).await);
        }
        dispatch.commit().await.unwrap();
        dispatch.settle(end);
        doubts.push(dispatch.is_in_doubt());
    }
    assert_eq!(doubts, [true, true, true, false]);
    assert_eq!(limiter.snapshot().unwrap().calls.admitted, 4);
}
