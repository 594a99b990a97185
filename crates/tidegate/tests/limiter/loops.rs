//! Scenario 23: a bot that repeats what the venue keeps rejecting.

use tidegate::{Call, ErrorKind};

use crate::bench::{Bench, cancel, millis, ok, order, secs};

const POOR: &str = r#"{"code":-2010,"msg":"Account has insufficient balance for requested action."}"#;

/// Repeats a call as fast as it is let, for a minute. Returns how many reached the venue.
fn loop_for_a_minute(bench: &Bench, call: impl Fn() -> Call, status: u16, body: &str) -> usize {
    let attempt = |_: &u32| {
        bench.clock.advance(millis(50));
        bench.limiter.try_acquire(call()).map(|permit| bench.finish(permit, status, &[], body)).is_ok()
    };
    (0..1_200).filter(attempt).count()
}

#[test]
fn a_looping_order_is_slowed_and_named_while_everything_else_still_trades() {
    let bench = Bench::binance();
    assert!((10..25).contains(&loop_for_a_minute(&bench, || order("a").bot("looper"), 400, POOR)));
    assert_eq!(bench.refusal(order("b").bot("looper")).kind(), ErrorKind::Slowed);
    let notice = bench.limiter.snapshot().unwrap().notices.remove(0);
    assert_eq!((notice.kind, notice.subject.as_str()), ("looping_bot", "bot `looper` on POST /api/v3/order"));

    let mut waiting = bench.queue(order("b").bot("looper"));
    let exit = Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL").bot("looper");
    [order("c").bot("other"), exit, cancel("d").bot("looper")]
        .into_iter()
        .for_each(|call| ok(bench.take(call)));
    bench.clock.advance(secs(5));
    ok(waiting.permit().unwrap());
    assert!(bench.exhaust(|| order("e").bot("looper")) > 50, "one success ends it");
}

#[test]
fn a_bad_key_is_slowed_but_cancels_and_ordinary_failed_reads_are_not() {
    let bad_key = r#"{"code":-2015,"msg":"Invalid API-key, IP, or permissions for action."}"#;
    let look_up = || Call::get("/api/v3/order").api_key("k");
    assert!(loop_for_a_minute(&Bench::binance(), look_up, 401, bad_key) < 25);
    assert_eq!(
        loop_for_a_minute(&Bench::binance(), look_up, 400, r#"{"code":-2013,"msg":"Order does not exist."}"#),
        1_200
    );
    assert_eq!(loop_for_a_minute(&Bench::binance(), || cancel("a"), 401, bad_key), 1_200);
}
