//! The retry helper sends again only what surely changed nothing.

use std::cell::Cell;
use std::task::{Context, Waker};
use std::time::Duration;

use http::Response;
use tidegate::{
    Backoff, BreakerState, Call, Guard, Limiter, ManualClock, NoReply, Retried, Retry, RetryReason,
    RetryState, Store,
};

use crate::{finish, secs};

type Sent = Result<Response<&'static str>, NoReply>;

fn reply(status: u16, body: &'static str) -> Sent {
    Ok(Response::builder().status(status).header("Retry-After", "20").body(body).unwrap())
}

fn rig() -> (Retry, Guard, ManualClock) {
    let clock = ManualClock::new();
    let config = tidegate::Config::parse("[venues.binance]\nbreaker = false").unwrap();
    let limiter = Limiter::builder("binance").config(&config).clock(&clock).build().unwrap();
    let guard = Guard::builder().clock(&clock).build().unwrap();
    (Retry::new(limiter, guard.clone()).timeout(secs(300)), guard, clock)
}

/// The first try ends as `first` does, and later ones work. Gives the number of tries too.
fn run(
    retry: &Retry,
    operation: Option<&str>,
    call: Call,
    first: impl Fn() -> Sent,
) -> (Retried<&'static str>, u32) {
    let tries = Cell::new(0);
    let send =
        || std::future::ready(if tries.replace(tries.get() + 1) == 0 { first() } else { reply(200, "{}") });
    let retried = match operation {
        Some(operation) => finish(retry.call_once(operation, call, send)),
        None => finish(retry.call(call, send)),
    };
    (retried.unwrap(), tries.get())
}

fn order() -> Call {
    Call::post("/api/v3/order")
}

#[test]
fn an_order_is_sent_again_only_if_it_surely_failed() {
    let cases: [(fn() -> Sent, _, _); 6] = [
        (|| Err(NoReply::unreachable("refused")), 2, None),
        (|| reply(400, r#"{"code":-1021,"msg":"Timestamp"}"#), 2, None),
        (|| Err(NoReply::lost("timed out")), 1, Some(RetryReason::Ambiguous)),
        (|| reply(408, r#"{"code":-1007,"msg":"Timeout"}"#), 1, Some(RetryReason::Ambiguous)),
        (|| reply(400, r#"{"code":-2010,"msg":"Insufficient balance"}"#), 1, Some(RetryReason::Permanent)),
        (|| reply(401, r#"{"code":-2015,"msg":"Invalid key"}"#), 1, Some(RetryReason::Auth)),
    ];
    for (first, tries, block) in cases {
        let (retry, ..) = rig();
        let (retried, made) = run(&retry, Some("op"), order(), first);
        assert_eq!((made, retried.decision().reason(), retried.is_ok()), (tries, block, block.is_none()));
        // Done or blocked, the operation is not sent by a later call either.
        assert_eq!(run(&retry, Some("op"), order(), first).1, 0);
    }
}

#[test]
fn a_read_with_no_answer_is_sent_again() {
    let (retried, tries) =
        run(&rig().0, None, Call::get("/api/v3/account"), || Err(NoReply::lost("timed out")));
    assert_eq!((tries, retried.into_reply().unwrap().unwrap().status().as_u16()), (2, 200));
}

#[test]
fn a_refusal_is_waited_out_or_given_up_at_once_if_that_is_too_long() {
    let refused = || reply(429, r#"{"code":-1003,"msg":"Too many requests"}"#);
    let (retry, _, clock) = rig();
    let start = clock.now();
    let (retried, tries) = run(&retry.clone().timeout(secs(10)), Some("op"), order(), refused);
    assert_eq!((tries, retried.decision().state(), clock.now()), (1, RetryState::Wait, start));

    // The limiter's pause is a little longer than the guard's, by its jitter.
    clock.advance(secs(21));
    assert!(run(&retry, Some("op"), order(), || reply(200, "{}")).0.is_ok());
}

#[test]
fn an_outage_adds_only_the_budgets_share_of_traffic() {
    let (retry, _, clock) = rig();
    let (start, tries) = (clock.now(), Cell::new(0));
    let send = || {
        tries.set(tries.get() + 1);
        std::future::ready(reply(503, "down"))
    };
    for _ in 0..200 {
        assert!(!finish(retry.call(Call::get("/api/v3/ping"), send)).unwrap().is_ok());
    }
    let earned_by_time = clock.now().duration_since(start).unwrap().as_secs() / 10;
    assert!((210..=200 + 10 + 20 + earned_by_time).contains(&tries.get()), "{tries:?}");
}

#[test]
fn reads_that_fail_leave_a_cancel_and_an_exit_their_retries() {
    let retry = rig().0.budget(0.0, 0).unwrap();
    for (call, tries) in [
        (Call::get("/api/v3/ping"), 1),
        (Call::post("/api/v3/order?side=BUY&type=MARKET"), 1),
        (Call::post("/api/v3/order?side=SELL&type=MARKET"), 2),
        (Call::new("DELETE", "/api/v3/order"), 2),
    ] {
        assert_eq!(run(&retry, None, call, || Err(NoReply::unreachable("refused"))).1, tries);
    }
}

#[test]
fn a_cancel_is_tried_again_soon_unless_the_guard_has_waits_of_its_own() {
    let (usual, _, clock) = rig();
    let slow = Guard::builder().backoff(Backoff::new(secs(8), secs(8))).clock(&clock).build().unwrap();
    let slow = Retry::new(Limiter::builder("binance").clock(&clock).build().unwrap(), slow);
    for (retry, is_soon) in [(usual, true), (slow, false)] {
        let began = clock.now();
        let cancel = Call::new("DELETE", "/api/v3/order");
        assert!(run(&retry, None, cancel, || Err(NoReply::unreachable("refused"))).1 > 1);
        assert_eq!(clock.now() <= began + secs(1) / 10, is_soon);
    }
}

#[test]
fn the_callers_own_failures_open_no_breaker() {
    let clock = ManualClock::new();
    let limiter = Limiter::builder("binance").clock(&clock).build().unwrap();
    let retry = Retry::new(limiter.clone(), Guard::builder().max_attempts(1).clock(&clock).build().unwrap());
    for _ in 0..50 {
        assert_eq!(run(&retry, None, Call::get("/api/v3/ping"), || Err(NoReply::not_sent("no key"))).1, 1);
    }
    assert!(limiter.snapshot().unwrap().breakers.iter().all(|breaker| breaker.state == BreakerState::Closed));
}

#[test]
fn a_call_that_is_dropped_mid_send_leaves_its_operation_in_doubt() {
    let (retry, guard, clock) = rig();
    let mut call = Box::pin(retry.call_once("op", order(), std::future::pending::<Sent>));
    assert!(call.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
    drop(call);
    clock.advance(secs(60));
    assert_eq!(guard.decide("op").unwrap().reason(), Some(RetryReason::Ambiguous));
}

#[test]
fn an_operation_counts_as_a_read_only_if_its_route_is_known_to_be_one() {
    let failures: [fn() -> Sent; 2] = [|| Err(NoReply::lost("timed out")), || reply(500, "")];
    for (name, tries) in [("withdraw", 1), ("GET /api/v9/buy", 1), ("GET /api/v3/account", 2)] {
        for failure in failures {
            assert_eq!(run(&rig().0, Some("op"), Call::named(name), failure).1, tries, "{name}");
        }
    }
}

#[test]
fn a_try_that_outlasts_its_lease_does_not_end_another_callers_claim() {
    let (retry, guard, clock) = rig();
    let stall = || {
        clock.advance(secs(61));
        guard.reconcile("op", tidegate::Presence::Absent).unwrap();
        assert!(guard.claim("op").unwrap());
        Err(NoReply::unreachable("refused"))
    };
    assert_eq!(run(&retry, Some("op"), order(), stall).1, 1);
}

#[test]
fn a_refusal_is_journalled_even_if_the_caller_gives_up_while_the_pause_is_being_stored() {
    let (folder, (_, guard, _)) = (tempfile::tempdir().unwrap(), rig());
    let store = Store::open(&format!("sqlite:{}", folder.path().display())).unwrap();
    // Nothing advances this clock once the order is sent, so the limiter's background never stores the pause.
    let clock = ManualClock::with_background();
    let retry =
        Retry::new(Limiter::builder("binance").store(store).clock(&clock).build().unwrap(), guard.clone());
    let is_sent = Cell::new(false);
    let mut call = Box::pin(retry.call_once("op", order(), || {
        is_sent.set(true);
        std::future::ready(reply(429, "{}"))
    }));
    for _ in 0..2 {
        clock.advance(Duration::ZERO);
        assert!(call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    drop(call);
    assert!(is_sent.get());
    assert_eq!(guard.decide("op").unwrap().reason(), Some(RetryReason::RateLimited));
}
