//! A limiter starts without a store that cannot be used, and joins it when it can.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tidegate::{Call, ErrorKind, Guard, Limiter, Pool, Priority, Reply, Store};

use super::machine::{Machine, api, with_long_timeout, with_option};
use super::outages::is_degraded;
use super::proxy::Proxy;
use super::servers::{Server, eventually};
use crate::bench::{any, candles, headers, ok, secs};

pub(super) const HOUR_IN_MICROSECONDS: i64 = 3_600_000_000;

/// A process on the real clock, with a budget of ten calls an hour.
pub(super) fn hourly(url: &str) -> Limiter {
    let builder = Limiter::builder("api").pool("calls", Pool::sliding(10, secs(3_600)));
    builder.store(Store::open(url).unwrap()).build().unwrap()
}

pub(super) fn binance(url: &str) -> Limiter {
    Limiter::builder("binance").store(Store::open(url).unwrap()).build().unwrap()
}

pub(super) fn meet_a_ban(limiter: &Limiter) {
    let permit = limiter.try_acquire(candles()).unwrap();
    permit.finish(Reply::new(418, &headers(&[("retry-after", "3600")]), ""));
    limiter.flush_blocking();
}

#[track_caller]
pub(super) fn assert_waits_an_hour(limiter: &Limiter, call: &Call) {
    let wait = limiter.wait_time(call).unwrap().unwrap();
    assert!(secs(3_400) < wait && wait < secs(3_610), "{wait:?}");
}

/// Processes spend and meet a ban while the store at `url` is unusable, and then `mend` runs.
fn start_degraded_and_join(url: &str, mend: impl FnOnce()) {
    let (spender, banned) = (hourly(url), binance(url));
    assert!(spender.is_degraded() && banned.is_degraded());
    ok(spender.try_acquire(any().cost("calls", 6)).unwrap());
    let out = spender.try_acquire(any().cost("calls", 3)).unwrap();
    meet_a_ban(&banned);

    mend();
    eventually("they join", || !spender.is_degraded() && !banned.is_degraded());
    ok(out);
    spender.flush_blocking();
    let newcomer = hourly(url);
    let pool = newcomer.snapshot().unwrap().pool("calls").unwrap().clone();
    // On a slow machine the permit's lease may have run out, and its cost is then counted twice.
    assert!(pool.used >= 9.0 && pool.used <= 12.0 && pool.held == 0.0, "{pool:?}");
    for limiter in [&newcomer, &spender] {
        assert_waits_an_hour(limiter, &any().cost("calls", 5));
    }
    for limiter in [&binance(url), &banned] {
        assert_waits_an_hour(limiter, &candles());
    }
}

#[test]
fn what_was_spent_without_a_sqlite_store_is_written_to_it_on_its_own_timeline() {
    for hours in [0, 5, -5] {
        let machine = Machine::sqlite();
        drop(machine.open());
        let shift = hours * HOUR_IN_MICROSECONDS;
        machine.sql(&format!("UPDATE anchor SET origin = origin + {shift}; PRAGMA user_version = 99"));
        start_degraded_and_join(&machine.url, || drop(machine.sql("PRAGMA user_version = 1")));
    }
}

#[test]
fn with_no_boot_id_a_step_of_the_wall_clock_is_no_reboot_while_a_process_has_the_store_open() {
    let machine = Machine::sqlite();
    drop(machine.open());
    // To a process that starts later, this is the same as a step of the wall clock by five hours.
    machine.sql(&format!("UPDATE anchor SET origin = origin - {}", 5 * HOUR_IN_MICROSECONDS));
    let running = binance(&machine.url);
    meet_a_ban(&running);
    machine.sql("UPDATE anchor SET boot = NULL");

    let newcomers = [(); 2].map(|()| binance(&machine.url));
    for newcomer in &newcomers {
        assert_waits_an_hour(newcomer, &candles());
    }

    // With every process gone, the five hours count as time spent switched off.
    drop((running, newcomers));
    eventually("the ban is over", || {
        let [first, second] = [(); 2].map(|()| binance(&machine.url));
        assert!(!first.is_degraded() && !second.is_degraded());
        second.try_acquire(candles()).is_ok()
    });
}

#[test]
fn what_was_spent_while_redis_was_down_is_written_to_it_on_its_own_timeline() {
    for hours in [5, -5] {
        let server = Server::plain();
        server.run(&format!("HSET tidegate:{{fleet}}:store format 1 shift {}", hours * HOUR_IN_MICROSECONDS));
        server.run("SAVE");
        server.kill();
        start_degraded_and_join(&with_long_timeout(&server.url()), || server.restart());
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_joined_once_it_can() {
    let folder = tempfile::tempdir().unwrap();
    let obstacle = folder.path().join("home");
    std::fs::write(&obstacle, "").unwrap();
    let url = format!("sqlite:{}/state", obstacle.display());
    let guard = Guard::builder().store(Store::open(&url).unwrap()).build();
    assert_eq!(guard.unwrap_err().kind(), ErrorKind::Store);
    start_degraded_and_join(&url, || std::fs::remove_file(obstacle).unwrap());
}

#[tokio::test]
async fn a_call_that_is_waiting_keeps_its_deadline_when_the_clock_moves_to_the_stores() {
    let machine = Machine::sqlite();
    drop(machine.open());
    machine.sql(&format!(
        "UPDATE anchor SET origin = origin + {HOUR_IN_MICROSECONDS}; PRAGMA user_version = 99"
    ));
    let limiter = hourly(&machine.url);
    let out = limiter.try_acquire(any().cost("calls", 10)).unwrap();
    let mut waiting = std::pin::pin!(limiter.acquire(any().max_wait(secs(600))));
    assert!(
        waiting.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending()
    );
    machine.sql("PRAGMA user_version = 1");
    eventually("it joins", || !limiter.is_degraded());
    out.not_sent();
    ok(waiting.await.unwrap());
}

#[test]
fn a_process_that_knows_of_no_peers_takes_a_quarter_of_a_pool_that_bans() {
    let machine = Machine::sqlite();
    drop(machine.open());
    machine.sql("PRAGMA user_version = 99");
    let share = |bans: bool| {
        let file = format!(
            "[venues.api.pools.calls]\nshape = 'sliding'\nlimit = 100\nperiod = '60s'\nbans = {bans}"
        );
        let builder = Limiter::builder("api").config(&tidegate::Config::parse(&file).unwrap());
        machine.start(builder).exhaust(any)
    };
    assert_eq!((share(true), share(false)), (25, 100));
}

#[test]
fn limiters_start_while_the_server_hangs_and_share_a_budget_once_it_answers() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    proxy.holds_requests.store(true, SeqCst);
    let store = Store::open(&with_option(&proxy.url(), "timeout_ms=1000")).unwrap();
    let limiters = [(); 3].map(|()| api(3).store(store.clone()).build().unwrap());
    for limiter in &limiters {
        ok(limiter.try_acquire(any().priority(Priority::Exit)).unwrap());
        assert!(limiter.is_degraded() && is_degraded(limiter));
    }
    proxy.holds_requests.store(false, SeqCst);
    eventually("they join", || limiters.iter().all(|limiter| !limiter.is_degraded()));
    assert!(limiters[0].try_acquire(any()).is_err());
}

#[test]
fn a_read_that_an_exit_needs_gives_a_hung_server_half_of_its_timeout() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    let machine = Machine::at(&with_option(&proxy.url(), "timeout_ms=4000"));
    let bench = machine.start(api(10));
    eventually("it has the store", || {
        machine.clock.advance(secs(1));
        !is_degraded(&bench.limiter)
    });
    proxy.holds_requests.store(true, SeqCst);
    let permit = bench.take(any().serving_exit());
    let notices = bench.limiter.snapshot().unwrap().notices;
    assert!(notices[0].text.contains("no answer in 2s"), "{notices:?}");
    proxy.holds_requests.store(false, SeqCst);
    ok(permit);
}
