//! The journal while a Redis server is killed, flushed or replaced. A claim stands for an order: two would be a duplicate.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tidegate::{Error, ErrorKind, Guard, RetryState, Store};

use super::machine::{api, with_long_timeout, with_option, with_short_timeout};
use super::opening::RIGHTS;
use super::proxy::Proxy;
use super::servers::{Sentinels, Server, eventually};
use crate::bench::{any, ok, secs};

fn start(url: &str) -> Guard {
    Guard::builder().store(Store::open(url).unwrap()).build().unwrap()
}

#[track_caller]
fn assert_refused(claim: Result<bool, Error>, cause: &str) {
    let error = claim.unwrap_err();
    assert!(error.kind() == ErrorKind::Store && error.to_string().contains(cause), "{error}");
}

#[test]
fn nothing_is_claimed_while_the_server_is_dead_and_nothing_twice_after_it() {
    let server = Server::durable();
    server.run(&format!("ACL SETUSER bot on >secret {RIGHTS}"));
    assert!(start(&with_long_timeout(&server.url().replace("//", "//bot:secret@"))).claim("first").unwrap());
    let guard = start(&with_long_timeout(&server.url()));
    server.kill();
    assert_refused(guard.claim("second"), "refuses connections");
    server.restart();
    assert_eq!((guard.claim("first").unwrap(), guard.claim("second").unwrap()), (false, true));
    assert_eq!(server.query::<i64>("TTL tidegate:{fleet}:journal"), -1);
}

#[test]
fn a_claim_whose_answer_is_lost_still_goes_to_its_caller() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    let guard = start(&with_long_timeout(&proxy.url()));
    proxy.loses_answer.store(true, SeqCst);
    assert_eq!((guard.claim("op").unwrap(), guard.claim("op").unwrap()), (true, false));
    assert_eq!(proxy.swaps.load(SeqCst), 2);
}

#[test]
fn a_journal_that_has_lost_entries_is_refused_by_all_until_a_person_says_to_go_on() {
    type Loss = fn(&Server);
    let losses: [Loss; 3] = [
        |server| server.run("FLUSHALL"),
        |server| server.run("DEL tidegate:{fleet}:journal"),
        |server| {
            server.kill();
            server.restart();
        },
    ];
    for lose in losses {
        let server = Server::plain();
        let url = with_long_timeout(&server.url());
        let witness = start(&url);
        assert!(witness.claim("saved").unwrap());
        server.run("SAVE");
        assert!(witness.claim("op").unwrap());
        lose(&server);
        assert_refused(witness.claim("op"), "has lost entries");
        let newcomer = start(&url);
        assert_refused(newcomer.claim("op"), "`tidegate guard accept-loss`");
        let operator = Store::open(&url).unwrap();
        assert!(operator.accept_loss().unwrap());
        // The witness checks once a second. A check that was in flight may have met the loss too, and notes it again.
        eventually("it is in use", || !operator.accept_loss().unwrap() && witness.decide("op").is_ok());
        assert_eq!((witness.claim("next").unwrap(), newcomer.claim("next").unwrap()), (true, false));
    }
}

#[test]
fn the_loss_of_the_latest_claim_is_noticed_though_an_earlier_one_was_answered_after_it() {
    let server = Server::plain();
    let proxy = Proxy::to(&server, Duration::ZERO);
    let guard = start(&with_long_timeout(&proxy.url()));
    assert!(guard.claim("first").unwrap());
    proxy.holds_answer_to_swap.store(proxy.swaps.load(SeqCst) + 1, SeqCst);
    std::thread::scope(|scope| {
        let earlier = scope.spawn(|| guard.claim("earlier"));
        let fields = || server.query::<Vec<String>>("HKEYS tidegate:{fleet}:journal").concat();
        eventually("it is written", || fields().contains("earlier"));
        server.run("SAVE");
        let latest = guard.claim("latest");
        proxy.holds_answer_to_swap.store(0, SeqCst);
        assert!(latest.unwrap() && earlier.join().unwrap().unwrap());
    });
    server.kill();
    server.restart();
    assert_refused(guard.claim("latest"), "has lost entries");
}

#[test]
fn an_idle_process_notices_a_flush_on_behalf_of_those_that_start_later() {
    let server = Server::plain();
    let url = with_long_timeout(&server.url());
    assert!(start(&url).claim("op").unwrap());
    let _idle = start(&url);
    server.run("FLUSHALL");
    eventually("the loss is noted", || server.query("HEXISTS tidegate:{fleet}:journal lost"));
    assert_refused(start(&url).claim("op"), "has lost entries");
}

#[test]
fn a_finished_operation_is_pruned_once_its_time_is_up() {
    let server = Server::plain();
    let store = Store::open(&with_long_timeout(&server.url())).unwrap();
    let guard = Guard::builder().store(store).keep_finished(secs(1)).build().unwrap();
    // A first write prunes, and would take its own record if it were a second on its way.
    assert!(guard.claim("first").unwrap());
    guard.record_success("old").unwrap();
    let is_kept = || server.query::<Vec<String>>("HKEYS tidegate:{fleet}:journal").concat().contains("old");
    assert!(is_kept());
    let mut others = (0..).map(|number| guard.claim(&format!("new-{number}")).unwrap());
    eventually("it is pruned", || others.next() == Some(true) && !is_kept());
}

#[test]
fn a_claim_that_no_replica_has_is_not_granted() {
    let primary = Server::plain();
    let replica = primary.replica();
    let counting = start(&with_short_timeout(&primary.url()));
    eventually("a claim is replicated", || counting.record_success("first").is_ok());
    replica.pause();
    primary.run("CONFIG RESETSTAT");
    // On a busy machine the refusal may be for a timeout.
    assert_eq!(counting.claim("second").unwrap_err().kind(), ErrorKind::Store);
    eventually("it has waited", || primary.reply_contains("INFO commandstats", "cmdstat_wait:"));
    replica.resume();

    // As when the sentinels have promoted it, and have yet to tell the old primary.
    replica.run("REPLICAOF NO ONE");
    eventually("it has left", || primary.query::<String>("INFO replication").contains("connected_slaves:0"));
    assert_refused(counting.claim("third"), "a failover may be under way");
    let strict = start(&with_long_timeout(&with_option(&primary.url(), "replicas=1")));
    assert_refused(strict.claim("fourth"), "0 of the 1 replicas");
    // That has left no claim behind.
    assert!(start(&with_long_timeout(&primary.url())).claim("fourth").unwrap());
}

#[test]
fn a_new_primarys_replicas_do_not_vouch_for_a_write_to_the_old_one() {
    let sentinels = Sentinels::start();
    let old = Proxy::to(&sentinels.primary, Duration::ZERO);
    sentinels.name(old.port);
    let guard = start(&with_long_timeout(&sentinels.url()));
    old.holds_swaps.store(true, SeqCst);
    std::thread::scope(|scope| {
        let claim = scope.spawn(|| guard.claim("op"));
        eventually("the write is out", || old.swaps.load(SeqCst) == 1);
        sentinels.name(sentinels.primary.port);
        eventually("the process has moved on", || {
            let reads = old.reads.load(SeqCst);
            guard.decide("other").is_ok() && old.reads.load(SeqCst) == reads
        });
        old.holds_swaps.store(false, SeqCst);
        assert_refused(claim.join().unwrap(), "the primary has changed");
    });
}

#[test]
fn through_a_failover_under_load_nothing_is_claimed_twice_or_forgotten() {
    let sentinels = Sentinels::start();
    sentinels.await_quorum();
    let guards = [(); 2].map(|()| start(&with_long_timeout(&sentinels.url())));
    let claim_all = |guard: &Guard, is_killer: bool| {
        let mut won = Vec::new();
        for operation in 0..40 {
            if is_killer && operation == 20 {
                sentinels.kill_primary();
            }
            let name = format!("op-{operation}");
            eventually("it is decided", || {
                guard.claim(&name).map(|is_won| won.extend(is_won.then_some(operation))).is_ok()
            });
        }
        won
    };
    let mut won = std::thread::scope(|scope| {
        let other = scope.spawn(|| claim_all(&guards[0], false));
        [claim_all(&guards[1], true), other.join().unwrap()].concat()
    });
    won.sort_unstable();
    // A claim that was out when the primary died may have been written, and then goes to nobody.
    assert!(won.is_sorted_by(|a, b| a < b) && won.len() >= 38, "{won:?}");
    let later = start(&with_long_timeout(&sentinels.url()));
    assert!(
        won.iter()
            .all(|operation| later.decide(&format!("op-{operation}")).unwrap().state() != RetryState::New)
    );
}

#[test]
fn a_failover_by_hand_is_followed_while_the_old_primary_still_answers() {
    let sentinels = Sentinels::start();
    let store = Store::open(&with_long_timeout(&sentinels.url())).unwrap();
    let guard = Guard::builder().store(store.clone()).build().unwrap();
    let limiter = api(10).store(store).build().unwrap();
    assert!(guard.claim("before").unwrap());
    ok(limiter.try_acquire(any()).unwrap());

    // The sentinels now name the replica, and nothing tells the old primary.
    sentinels.replica.run("REPLICAOF NO ONE");
    sentinels.name(sentinels.replica.port);
    let records = || sentinels.replica.query::<Vec<Vec<u8>>>("HVALS tidegate:{fleet}:budgets:api").concat();
    eventually("the limiter follows", || {
        ok(limiter.try_acquire(any().cost("calls", 0).bot("after")).unwrap());
        records().windows(5).any(|word| word == b"after")
    });
    assert_eq!((guard.claim("before").unwrap(), guard.claim("after").unwrap()), (false, true));
    assert_eq!(limiter.snapshot().unwrap().pool("calls").unwrap().used, 1.0);
}
