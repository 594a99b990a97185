//! What limiters share through a store, and how they go on when it fails.

use std::path::{Path, PathBuf};
use std::task::{Context, Waker};
use std::time::SystemTime;

use rusqlite::Connection;
use tempfile::TempDir;
use tidegate::{Call, Config, ErrorKind, Limiter, LimiterBuilder, ManualClock, Pool, Priority, Store};

use crate::bench::{Bench, any, candles, millis, ok, order, secs};

fn open(folder: &Path) -> Result<Store, tidegate::Error> {
    Store::open(&format!("sqlite:{}", folder.display()))
}

fn api(limit: u32) -> LimiterBuilder {
    Limiter::builder("api").pool("calls", Pool::sliding(limit, secs(60)))
}

/// Processes that share a clock and a store. On SQLite each opens the file for itself.
struct Machine {
    clock: ManualClock,
    folder: TempDir,
    memory: Option<Store>,
}

impl Machine {
    fn sqlite() -> Machine {
        Machine { clock: ManualClock::new(), folder: tempfile::tempdir().unwrap(), memory: None }
    }

    fn each() -> [Machine; 2] {
        [Machine { memory: Some(Store::memory()), ..Machine::sqlite() }, Machine::sqlite()]
    }

    fn start(&self, builder: LimiterBuilder) -> Bench {
        Bench::on(
            &self.clock,
            builder.store(self.memory.clone().unwrap_or_else(|| open(self.folder.path()).unwrap())),
        )
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("budgets.db")
    }

    fn sql(&self, statements: &str) -> Connection {
        let connection = Connection::open(self.file()).unwrap();
        connection.execute_batch(statements).unwrap();
        connection
    }
}

#[test]
fn processes_share_one_budget_and_what_each_holds() {
    for machine in Machine::each() {
        let (first, second) = (machine.start(api(10)), machine.start(api(10)));
        let held = first.take(any().cost("calls", 4));
        assert_eq!(second.exhaust(any), 6);
        let mut waiting = second.queue(any());
        held.not_sent();
        machine.clock.advance(millis(20));
        assert!(waiting.permit().is_some());
    }
}

/// Scenario 20.
#[test]
fn a_ban_outlives_every_restart_and_each_refusal_gives_the_time_left() {
    for machine in Machine::each() {
        machine.start(Limiter::builder("binance")).answer(candles(), 418, &[("retry-after", "120")], "");
        for left in (1..=120).rev().step_by(7) {
            let error = machine.start(Limiter::builder("binance")).refusal(candles());
            assert_eq!((error.kind(), error.retry_after().unwrap().as_secs()), (ErrorKind::Banned, left));
            machine.clock.advance(secs(7));
        }
        ok(machine.start(Limiter::builder("binance")).take(candles()));
    }
}

#[test]
fn a_step_of_the_wall_clock_frees_nothing() {
    let bench = Bench::with(Pool::sliding(1, secs(60)));
    ok(bench.take(any()));
    for wall in [bench.clock.now() + secs(86_400), SystemTime::UNIX_EPOCH] {
        bench.clock.set_wall_clock(wall);
        assert_eq!(bench.wait_time(any()), secs(60));
    }
}

#[test]
fn a_killed_process_cannot_keep_budget() {
    for machine in Machine::each() {
        std::mem::forget(machine.start(api(1)).take(any()));
        let survivor = machine.start(api(1));
        let mut waiting = survivor.queue(any());
        machine.clock.advance(secs(79));
        assert!(!waiting.is_decided());
        machine.clock.advance(secs(3));
        assert!(waiting.permit().is_some());
    }
}

#[test]
fn hosts_ips_and_products_keep_apart_only_what_the_venue_does() {
    for machine in Machine::each() {
        let binance = || Limiter::builder("binance");
        let live = machine.start(binance());
        live.exhaust(|| order("a"));
        live.answer(candles(), 418, &[], "");
        assert_eq!(
            machine.start(binance().upstream("https://api3.binance.com")).refusal(candles()).kind(),
            ErrorKind::Banned
        );
        for apart in [
            binance().upstream("testnet"),
            binance().upstream("http://127.0.0.1:1"),
            Limiter::builder("binance-us"),
        ] {
            ok(machine.start(apart).take(order("a")));
        }
        let other_ip = machine.start(binance().ip("vpn"));
        ok(other_ip.take(candles()));
        assert_eq!(other_ip.refusal(order("b")).pool(), Some("orders_10s"));

        ok(machine.start(Limiter::builder("binance-usdm")).take(Call::get("/fapi/v1/trades")));
        assert_eq!(machine.start(Limiter::builder("binance-coinm")).pool("weight").used, 5.0);
    }
}

#[test]
fn where_processes_disagree_the_stricter_limit_holds_and_both_are_told() {
    for machine in Machine::each() {
        let (loose, strict) = (machine.start(api(10)), machine.start(api(4)));
        ok(loose.take(any()));
        ok(strict.take(any()));
        assert_eq!(loose.exhaust(any), 2);
        for bench in [&loose, &strict] {
            assert!(
                bench.limiter.snapshot().unwrap().notices[0]
                    .text
                    .ends_with("4 per 1m (sliding) holds, not 10 per 1m (sliding)")
            );
        }
        drop(strict);
        machine.clock.advance(secs(121));
        assert_eq!(loose.exhaust(any), 10);
    }
}

#[test]
fn a_change_of_period_forgets_nothing_that_was_spent() {
    let machine = Machine::sqlite();
    ok(machine.start(Limiter::builder("binance")).take(candles().cost("weight", 4_000)));
    let config = Config::parse("[venues.binance.pools.weight]\nperiod = '2m'").unwrap();
    let changed = machine.start(Limiter::builder("binance").config(&config));
    ok(changed.take(candles()));
    assert_eq!((changed.pool("weight").used, changed.pool("weight").period), (4_002.0, Some(secs(120))));
}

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
    assert!(sizes().is_ok_and(|(count, largest)| count == 2 && largest < 2_000), "{:?}", sizes());
    machine.clock.advance(secs(2 * 86_400));
    ok(machine.start(Limiter::builder("other").pool("calls", Pool::quota(1))).take(any()));
    assert_eq!(
        machine.sql("").query_row("SELECT count(*) FROM records WHERE ledger = 'api'", [], |row| row.get(0)),
        Ok(0)
    );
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
fn a_store_that_is_newer_damaged_or_foreign_is_refused_and_left_as_it_is() {
    type Harm = fn(&Machine);
    let cases: [(Harm, &str); 4] = [
        (|machine| drop(machine.sql("PRAGMA user_version = 99")), "from a newer Tidegate"),
        (|machine| drop(machine.sql("PRAGMA application_id = 7")), "belongs to another program"),
        (|machine| drop(machine.sql("UPDATE records SET bytes = substr(bytes, 2)")), "a record is damaged"),
        (|machine| std::fs::write(machine.file(), [0x55; 4_096]).unwrap(), "it is damaged"),
    ];
    for (harm, cause) in cases {
        let machine = Machine::sqlite();
        ok(machine.start(api(10)).take(any()));
        harm(&machine);
        let before = std::fs::read(machine.file()).unwrap();
        let error = open(machine.folder.path()).and_then(|store| api(10).store(store).build()).unwrap_err();
        assert!(error.kind() == ErrorKind::Store && error.to_string().contains(cause), "{error}");
        assert!(std::fs::read(machine.file()).unwrap() == before, "{cause}");
    }
}

#[test]
fn threads_that_race_to_make_and_spend_a_store_never_exceed_its_budget() {
    let folder = tempfile::tempdir().unwrap();
    let spend = || {
        let limiter = Limiter::builder("api")
            .pool("calls", Pool::quota(200))
            .store(open(folder.path()).unwrap())
            .build()
            .unwrap();
        (0..100).filter_map(|_| limiter.try_acquire(any()).map(ok).ok()).count()
    };
    let sent: usize = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(spend)).map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert!((100..=200).contains(&sent), "{sent}");
}

#[tokio::test]
async fn a_locked_store_does_not_block_the_executor() {
    let machine = Machine::sqlite();
    let limiter = api(10).store(open(machine.folder.path()).unwrap()).build().unwrap();
    let permit = limiter.acquire(any()).await.unwrap();
    let suspended_process = machine.sql("BEGIN IMMEDIATE");
    ok(permit);
    let mut acquiring = std::pin::pin!(limiter.acquire(any()));
    // Had the store been asked on this thread, the first poll would have ended with an answer.
    assert!(acquiring.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    drop(suspended_process);
    ok(acquiring.await.unwrap());
    limiter.flush().await;
    let other = api(10).store(open(machine.folder.path()).unwrap()).build().unwrap();
    assert_eq!(other.snapshot().unwrap().pool("calls").unwrap().used, 2.0);
}
