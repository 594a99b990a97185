//! Scenario 23: a bot that repeats what the venue keeps rejecting.

use tidegate::{Call, ErrorKind};

use crate::bench::{Bench, cancel, millis, ok, order, secs};

const POOR: &str = r#"{"code":-2010,"msg":"Account has insufficient balance for requested action."}"#;

const BAD_KEY: &str = r#"{"code":-2015,"msg":"Invalid API-key, IP, or permissions for action."}"#;

/// Repeats a call every 50 ms for a minute, and waits when it is made to. Returns how many reached the venue.
fn loop_for_a_minute(bench: &Bench, call: impl Fn() -> Call, status: u16, body: &str) -> usize {
    let (mut sent, mut waiting) = (0, bench.queue(call()));
    for _ in 0..1_200 {
        bench.clock.advance(millis(50));
        if let Some(permit) = waiting.permit() {
            bench.finish(permit, status, &[], body);
            (sent, waiting) = (sent + 1, bench.queue(call()));
        }
    }
    sent
}

#[test]
fn a_looping_order_is_slowed_and_named_while_everything_else_still_trades() {
    let bench = Bench::binance();
    assert!((70..90).contains(&loop_for_a_minute(&bench, || order("a").bot("looper"), 400, POOR)));
    let notice = bench.limiter.snapshot().unwrap().notices.remove(0);
    assert_eq!((notice.kind, notice.subject.as_str()), ("looping_bot", "bot `looper` on POST /api/v3/order"));

    bench.clock.advance(secs(1));
    bench.answer(order("a").bot("looper"), 400, &[], POOR);
    assert_eq!(bench.refusal(order("b").bot("looper")).kind(), ErrorKind::Slowed);
    let mut waiting = bench.queue(order("b").bot("looper"));
    let exit = Call::post("/api/v3/order?symbol=BTCUSDT&side=SELL").bot("looper");
    [order("c").bot("other"), exit, cancel("d").bot("looper")]
        .into_iter()
        .for_each(|call| ok(bench.take(call)));
    bench.clock.advance(millis(800));
    ok(waiting.permit().unwrap());
    assert!(bench.exhaust(|| order("e").bot("looper")) > 50, "one success ends it");
}

fn sell(quantity: u32) -> Call {
    Call::post(format!("/api/v3/order?symbol=BTCUSDT&side=SELL&type=LIMIT&price=9&quantity={quantity}"))
}

#[test]
fn an_order_that_changes_with_each_try_is_not_slowed() {
    let bench = Bench::binance();
    for quantity in (1..=12).rev() {
        bench.finish(bench.queue(sell(quantity)).permit().unwrap(), 400, &[], POOR);
    }
}

#[test]
fn a_looping_exit_is_paced_but_never_refused() {
    let bench = Bench::binance();
    assert!((70..90).contains(&loop_for_a_minute(&bench, || sell(1), 400, POOR)));
    (0..20).for_each(|_| _ = bench.answer(sell(1), 400, &[], POOR));
    let mut long_wait = bench.queue(sell(1));
    assert!(!long_wait.is_decided());
    let mut short_wait = bench.queue(sell(1).max_wait(millis(100)));
    assert!(long_wait.permit().is_some() && short_wait.permit().is_some());
}

#[test]
fn a_bad_key_is_slowed_but_cancels_and_ordinary_failed_reads_are_not() {
    let look_up = || Call::get("/api/v3/order").api_key("k").cost("weight", 1);
    assert!(loop_for_a_minute(&Bench::binance(), look_up, 401, BAD_KEY) < 90);
    let unknown = r#"{"code":-2013,"msg":"Order does not exist."}"#;
    assert_eq!(loop_for_a_minute(&Bench::binance(), look_up, 400, unknown), 1_200);
    assert_eq!(loop_for_a_minute(&Bench::binance(), || cancel("a"), 401, BAD_KEY), 1_200);
}
