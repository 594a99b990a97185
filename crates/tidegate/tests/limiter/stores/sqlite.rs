//! How limiters go on when a SQLite store is locked, full or damaged.

use std::task::{Context, Waker};

use tidegate::embed::WaitMode;
use tidegate::{ErrorKind, Limiter, Pool, Priority};

use super::machine::{Machine, api};
use crate::bench::{any, candles, millis, ok, secs};

#[test]
fn records_stay_small_however_many_calls_a_window_holds_and_expire_when_idle() {
    let machine = Machine::sqlite();
    let bench = machine.start(api(1_000_000));
    for _ in 0..3_000 {
        ok(bench.take(any()));
        machine.clock.advance(millis(30));
    }
    let sizes = || {
        machine.sql("").query_row("SELECT count(*), max(length(bytes)) FROM records", [], |row| {
            <(u32, u32)>::try_from(row)
        })
    };
    assert!(sizes().is_ok_and(|(count, largest)| count == 3 && largest < 2_000), "{:?}", sizes());
    machine.clock.advance(secs(2 * 86_400));
    ok(machine.start(Limiter::builder("other").pool("calls", Pool::quota(1))).take(any()));
    assert_eq!(
        machine.sql("").query_row("SELECT count(*) FROM records WHERE ledger = 'api'", [], |row| row.get(0)),
        Ok(0)
    );
}

#[test]
fn a_large_store_is_pruned_a_part_at_a_time() {
    let machine = Machine::sqlite();
    let bench = machine.start(api(10));
    machine.sql(
        "WITH RECURSIVE keys (key) AS (VALUES (1) UNION ALL SELECT key + 1 FROM keys WHERE key < 5000)
         INSERT INTO records SELECT 'old', key, x'', 0, 0 FROM keys",
    );
    let left = [(); 3].map(|()| {
        machine.clock.advance(secs(2));
        ok(bench.take(any()));
        let sql = "SELECT count(*) FROM records WHERE ledger = 'old'";
        machine.sql("").query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap().div_ceil(1_000)
    });
    assert!(left[0] >= 3 && left[2] == 0, "{left:?} thousand");
}

#[test]
fn a_locked_store_leaves_each_process_its_share_and_gets_the_spending_back() {
    let machine = Machine::sqlite();
    let (first, second) = (machine.start(api(100)), machine.start(api(100)));
    let ends_meanwhile = first.take(any().cost("calls", 5));
    ok(second.take(any().cost("calls", 10)));

    let suspended_process = machine.sql("BEGIN IMMEDIATE");
    ok(ends_meanwhile);
    let outlasts_it = first.take(any().priority(Priority::Cancel));
    assert_eq!((first.exhaust(any), second.exhaust(any)), (39, 42));
    assert_eq!(first.limiter.snapshot().unwrap().notices[0].kind, "store_unreachable");

    drop(suspended_process);
    machine.clock.advance(secs(1));
    assert_eq!((second.pool("calls").used, second.pool("calls").held), (96.0, 1.0));
    ok(outlasts_it);
    assert_eq!((second.pool("calls").used, first.limiter.snapshot().unwrap().notices), (97.0, vec![]));
}

#[test]
fn bans_hold_while_the_store_is_locked_and_new_ones_reach_it_afterwards() {
    let machine = Machine::sqlite();
    machine.start(Limiter::builder("binance")).answer(candles(), 418, &[], "");
    let suspended_process = machine.sql("BEGIN IMMEDIATE");
    assert_eq!(machine.start(Limiter::builder("binance")).refusal(candles()).kind(), ErrorKind::Banned);
    let us = machine.start(Limiter::builder("binance-us"));
    us.answer(candles(), 418, &[], "");
    drop(suspended_process);
    machine.clock.advance(secs(1));
    assert_eq!(machine.start(Limiter::builder("binance-us")).refusal(candles()).kind(), ErrorKind::Banned);
}

#[test]
fn a_write_that_fails_charges_the_call_once() {
    let machine = Machine::sqlite();
    let bench = machine.start(api(10));
    ok(bench.take(any()));
    machine.sql("CREATE TRIGGER full BEFORE UPDATE ON records BEGIN SELECT raise(FAIL, 'disk full'); END");
    assert_eq!(bench.exhaust(any), 9);
    assert!(bench.limiter.snapshot().unwrap().notices[0].text.contains("disk full"));
    machine.sql("DROP TRIGGER full");
    assert_eq!((bench.pool("calls").used, bench.pool("calls").held), (10.0, 0.0));
}

#[test]
fn a_store_that_is_newer_or_foreign_is_left_as_it_is_while_limiters_count_on_their_own() {
    for (harm, cause) in [
        ("PRAGMA user_version = 99", "from a newer Tidegate"),
        ("PRAGMA application_id = 7", "belongs to another program"),
    ] {
        let machine = Machine::sqlite();
        ok(machine.start(api(10)).take(any()));
        drop(machine.sql(harm));
        let before = std::fs::read(machine.file()).unwrap();
        let error = machine.open().check().unwrap_err();
        assert!(error.kind() == ErrorKind::Store && error.to_string().contains(cause), "{error}");
        let bench = machine.start(api(10));
        assert_eq!((bench.limiter.is_degraded(), bench.exhaust(any)), (true, 10));
        assert!(bench.limiter.snapshot().unwrap().notices[0].text.contains(cause));
        drop(bench);
        assert!(std::fs::read(machine.file()).unwrap() == before, "{cause}");
    }
}

#[test]
fn a_damaged_record_gives_way_to_what_a_running_process_knows() {
    let machine = Machine::sqlite();
    let running = machine.start(api(10));
    ok(running.take(any().cost("calls", 4)));
    machine.sql("UPDATE records SET bytes = substr(bytes, 2)");
    assert!(machine.open().snapshots().unwrap_err().to_string().contains("a record is damaged"));
    ok(running.take(any()));
    assert_eq!(machine.start(api(10)).exhaust(any), 5);
}

#[tokio::test]
async fn a_locked_store_blocks_neither_an_executor_nor_an_event_loop() {
    for mode in [WaitMode::Async, WaitMode::EventLoop] {
        let machine = Machine::sqlite();
        let limiter = api(10).store(machine.open()).build().unwrap();
        let call = limiter.prepare(&any()).unwrap();
        let permit = call.acquire_as(mode).await.unwrap();
        let suspended_process = machine.sql("BEGIN IMMEDIATE");
        ok(permit);
        let mut acquiring = std::pin::pin!(call.acquire_as(mode));
        // Had this thread waited for the store, the first poll would have ended with an answer.
        assert!(acquiring.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        drop(suspended_process);
        ok(acquiring.await.unwrap());
        limiter.flush().await;
        let other = api(10).store(machine.open()).build().unwrap();
        assert_eq!(other.snapshot().unwrap().pool("calls").unwrap().used, 2.0);
    }
}

#[test]
fn a_degraded_process_still_waits_for_the_store_before_it_ends() {
    let machine = Machine::sqlite();
    let bench = machine.start(api(10));
    let _suspended_process = machine.sql("BEGIN IMMEDIATE");
    ok(bench.take(any()));
    let began = std::time::Instant::now();
    drop(bench);
    assert!(began.elapsed() >= std::time::Duration::from_millis(250));
}
