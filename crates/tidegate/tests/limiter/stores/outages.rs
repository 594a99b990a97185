//! Budgets while a Redis server is killed, paused, flushed or replaced.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tidegate::{Call, ErrorKind, Limiter, Pool, Priority, Store};

use super::machine::{Machine, api, with_long_timeout, with_option, with_short_timeout};
use super::proxy::Proxy;
use super::servers::{Cluster, Sentinels, Server, eventually};
use crate::bench::{Bench, any, candles, millis, ok, secs};

pub(super) fn is_degraded(limiter: &Limiter) -> bool {
    limiter.snapshot().unwrap().notices.iter().any(|notice| notice.kind == "store_unreachable")
}

/// Used and held, as a process that has just started sees them.
fn stored(machine: &Machine) -> (f64, f64) {
    let pool = machine.start(api(100)).pool("calls");
    (pool.used, pool.held)
}

/// Two processes that have spent 20 of 100 between them, and know it.
fn pair(machine: &Machine) -> [Bench; 2] {
    let pair = [(); 2].map(|()| machine.start(api(100)));
    for bench in &pair {
        ok(bench.take(any().cost("calls", 10)));
    }
    assert_eq!(pair.each_ref().map(|bench| bench.pool("calls").used), [20.0; 2]);
    pair
}

fn await_return(machine: &Machine, benches: &[Bench]) {
    let started = machine.clock.now();
    eventually("the store is back in use", || {
        // Slowly enough that nothing ages out.
        let is_early = machine.clock.now() < started + secs(50);
        machine.clock.advance(if is_early { millis(10) } else { Duration::ZERO });
        benches.iter().all(|bench| !is_degraded(&bench.limiter))
    });
}

#[test]
fn with_the_server_dead_each_process_keeps_to_its_share_and_writes_it_back_even_to_an_empty_one() {
    for server in [Server::durable(), Server::with("save \"\"")] {
        let machine = Machine::at(&with_long_timeout(&server.url()));
        let pair = pair(&machine);
        server.kill();
        assert_eq!(pair.each_ref().map(|bench| bench.exhaust(any)), [40; 2]);
        assert!(pair[0].limiter.snapshot().unwrap().notices[0].text.starts_with("degraded"));
        server.restart();
        await_return(&machine, &pair);
        assert_eq!(stored(&machine), (100.0, 0.0));
    }
}

#[test]
fn a_limiter_that_is_made_during_an_outage_still_limits() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let store = machine.open();
    server.kill();
    let late = Bench::on(&machine.clock, api(3).store(store));
    assert_eq!((late.exhaust(any), is_degraded(&late.limiter)), (3, true));
}

#[test]
fn a_kraken_cancel_does_not_wait_for_another_process_while_the_store_is_down() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let [first, second] = [(); 2].map(|()| machine.start(Limiter::builder("kraken")));
    let cancel = || Call::post("/0/private/CancelOrder").api_key("key").body("txid=O1");
    let _out = first.take(cancel());
    assert_eq!(second.refusal(cancel()).kind(), ErrorKind::Budget);
    server.kill();
    // After slow trips a cancel is decided without asking the store, so it would not find out by itself.
    assert!(is_degraded(&second.limiter));
    let own = second.take(cancel());
    assert_eq!(second.refusal(cancel()).kind(), ErrorKind::Budget);
    ok(own);
}

#[test]
fn a_flush_frees_no_budget_and_lifts_no_ban() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let [behind, ahead] = pair(&machine);
    let out = ahead.take(any().cost("calls", 5));
    ok(ahead.take(any().cost("calls", 30)));
    let banned = machine.start(Limiter::builder("binance"));
    banned.answer(candles(), 418, &[], "");

    server.run("FLUSHALL");
    assert_eq!(behind.pool("calls").used, 20.0);
    assert_eq!((ahead.pool("calls").used, stored(&machine)), (50.0, (50.0, 5.0)));
    out.not_sent();
    assert_eq!(behind.exhaust(any), 50);
    assert_eq!(banned.refusal(candles()).kind(), ErrorKind::Banned);
    assert_eq!(machine.start(Limiter::builder("binance")).refusal(candles()).kind(), ErrorKind::Banned);
}

#[test]
fn no_one_key_that_a_server_evicts_lifts_a_ban_or_hides_it() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let banned = machine.start(Limiter::builder("binance"));
    banned.answer(candles(), 418, &[], "");
    let mut evictable: Vec<String> = server.query("KEYS *");
    evictable.retain(|key| server.query::<i64>(&format!("TTL {key}")) > 0);
    assert!(!evictable.is_empty());
    for key in evictable {
        server.run(&format!("DEL {key}"));
        assert_eq!(banned.refusal(candles()).kind(), ErrorKind::Banned);
        assert_eq!(
            machine.start(Limiter::builder("binance")).limiter.snapshot().unwrap().bans.len(),
            1,
            "{key}"
        );
    }
}

#[test]
fn an_idle_process_knows_of_its_peers_and_mends_a_flush() {
    let server = Server::plain();
    let start = || api(100).store(Store::open(&with_long_timeout(&server.url())).unwrap()).build().unwrap();
    let (idle, busy) = (start(), start());
    ok(busy.try_acquire(any().cost("calls", 20)).unwrap());
    drop(busy);
    // Its first read may have come too soon, but the second cannot have.
    server.run("CONFIG RESETSTAT");
    eventually("it has read twice", || {
        let counts: String = server.query("INFO commandstats");
        counts.contains("hgetall") && !counts.contains("hgetall:calls=1,")
    });
    server.run("FLUSHALL");
    eventually("it writes", || server.query("EXISTS tidegate:{fleet}:budgets:api"));
    server.kill();
    assert_eq!((0..100).map_while(|_| idle.try_acquire(any()).ok().map(ok)).count(), 40);
}

#[test]
fn a_server_that_goes_back_to_a_snapshot_is_brought_up_to_date() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let pair = pair(&machine);
    server.run("SAVE");
    ok(pair[0].take(any().cost("calls", 30)));
    server.kill();
    server.restart();
    assert!(server.folder().join("dump.rdb").exists());
    assert_eq!((stored(&machine).0, pair[0].exhaust(any)), (20.0, 50));
}

#[test]
fn a_write_that_is_sent_twice_counts_once() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    let machine = Machine::at(&with_long_timeout(&proxy.url()));
    let bench = machine.start(api(100));
    let permits = [1, 10, 20].map(|cost| {
        proxy.loses_answer.store(true, SeqCst);
        bench.take(any().cost("calls", cost))
    });
    let [refunded, answered, _out] = permits;
    proxy.loses_answer.store(true, SeqCst);
    refunded.not_sent();
    proxy.loses_answer.store(true, SeqCst);
    ok(answered);
    assert_eq!((stored(&machine), is_degraded(&bench.limiter)), ((10.0, 20.0), false));
}

#[test]
fn a_write_that_gets_no_reply_leaves_no_hold_behind() {
    let server = Server::plain();
    let lose_track = |name: &str, cut: fn(&Proxy) -> &AtomicBool| {
        let proxy = Proxy::to(&server, Duration::ZERO);
        let cut = cut(&proxy);
        let url = |base: String| format!("{base}?prefix={name}");
        let machine = Machine::at(&with_short_timeout(&url(proxy.url())));
        let bench = machine.start(api(100));
        cut.store(true, SeqCst);
        let permit = bench.take(any().cost("calls", 7));
        assert!(is_degraded(&bench.limiter));
        ok(permit);
        cut.store(false, SeqCst);
        await_return(&machine, &[bench]);
        let mut direct = Machine::at(&with_long_timeout(&url(server.url())));
        direct.clock = machine.clock.clone();
        assert_eq!(stored(&direct), (7.0, 0.0), "{name}");
    };
    // Side by side, since each waits for a timeout.
    std::thread::scope(|scope| {
        scope.spawn(|| lose_track("lands", |proxy| &proxy.holds_answers));
        lose_track("is-late", |proxy| &proxy.holds_requests);
    });
}

#[test]
fn a_server_that_is_out_of_memory_degrades_and_says_why() {
    let server = Server::plain();
    let machine = Machine::at(&with_long_timeout(&server.url()));
    let pair = pair(&machine);
    server.run("CONFIG SET maxmemory 1");
    ok(pair[0].take(any().priority(Priority::Cancel)));
    assert!(pair[0].limiter.snapshot().unwrap().notices[0].text.contains("maxmemory"));
    server.run("CONFIG SET maxmemory 0");
    await_return(&machine, &pair);
    assert_eq!(stored(&machine), (21.0, 0.0));
}

#[test]
fn a_step_of_the_servers_clock_frees_nothing_and_stalls_nothing() {
    let server = Server::plain();
    let store = || Store::open(&with_option(&server.url(), "timeout_ms=10000")).unwrap();
    let start = || {
        Limiter::builder("api").pool("calls", Pool::sliding(1, secs(3_600))).store(store()).build().unwrap()
    };
    let running = start();
    ok(running.try_acquire(any()).unwrap());
    for hours in [5_i64, -9] {
        // To the script, this is the same as a step of the clock.
        server.run(&format!("HINCRBY tidegate:{{fleet}}:store shift {}", hours * 3_600_000_000));
        let wait = |limiter: &Limiter| limiter.wait_time(&any()).unwrap().unwrap();
        for wait in [wait(&running), wait(&start())] {
            assert!(secs(3_500) < wait && wait < secs(3_605), "{wait:?} after {hours} h");
        }
    }
}

/// Two processes spend 20 before the primary is killed, and 10 after it.
fn spend_through_a_failover(url: &str, kill_primary: impl FnOnce()) -> (Machine, [Bench; 2]) {
    let machine = Machine::at(&with_long_timeout(url));
    let pair = pair(&machine);
    kill_primary();
    for bench in &pair {
        ok(bench.take(any().cost("calls", 5)));
    }
    await_return(&machine, &pair);
    (machine, pair)
}

#[test]
fn the_sentinels_lead_to_the_next_primary_even_with_one_of_them_dead() {
    let sentinels = Sentinels::start();
    sentinels.await_quorum();
    sentinels.sentinels[0].kill();
    let (machine, _running) = spend_through_a_failover(&sentinels.url(), || sentinels.kill_primary());
    assert_eq!(stored(&machine), (30.0, 0.0));
    assert!(sentinels.replica.query::<bool>("EXISTS tidegate:{fleet}:budgets:api"));
}

#[test]
fn a_cluster_is_followed_as_it_fails_over_and_as_it_moves_the_store() {
    let cluster = Cluster::start();
    let replica = cluster.add_replica();
    let survivors = [&replica, &cluster.nodes[1], &cluster.nodes[2]];
    let set_timeout = |timeout: Duration| {
        for node in survivors {
            node.run(&format!("CONFIG SET cluster-node-timeout {}", timeout.as_millis()));
        }
    };
    // The URL names only the node that dies.
    let (mut machine, running) = spend_through_a_failover(&cluster.nodes[0].url(), || {
        cluster.nodes[0].kill();
        set_timeout(secs(1));
    });
    set_timeout(Cluster::NODE_TIMEOUT);
    for node in survivors {
        eventually("the cluster is whole again", || node.reply_contains("CLUSTER INFO", "cluster_state:ok"));
    }
    machine.url = with_long_timeout(&replica.url());
    assert_eq!(stored(&machine), (30.0, 0.0));
    drop(running);

    let machine = Machine::at(&with_long_timeout(&with_option(&cluster.url(), "prefix=moved")));
    let pair = pair(&machine);
    let (target, slot) = (&cluster.nodes[1], replica.query::<u16>("CLUSTER KEYSLOT fleet"));
    let [from, to] = [&replica, target].map(|node| node.query::<String>("CLUSTER MYID"));
    eventually("the failover is known", || {
        target.try_query::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from}")).is_ok()
    });
    replica.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {to}"));
    let keys = replica.query::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 100")).join(" ");
    replica.run(&format!("MIGRATE 127.0.0.1 {}  0 30000 KEYS {keys}", target.port));
    std::thread::scope(|scope| {
        scope.spawn(|| ok(pair[0].take(any())));
        for node in &[target, &replica] {
            node.run(&format!("CLUSTER SETSLOT {slot} NODE {to}"));
        }
    });
    assert_eq!((pair[1].exhaust(any), is_degraded(&pair[1].limiter)), (79, false));
}
