//! The rules that still hold when so many lanes wait that a heartbeat tries only a few of them.

use tidegate::{Call, ErrorKind, Priority, Reply, Verdict};

use super::machine::{Machine, api};
use crate::bench::{Bench, Queued, any, millis, ok, secs};

/// With so many, no full pass comes by itself for six seconds.
const LANES: usize = 600;

/// The stores in memory and in SQLite, each with two processes.
fn pairs(limit: u32) -> impl Iterator<Item = (Machine, Bench, Bench)> {
    Machine::each().take(2).map(move |machine| {
        let (crowded, other) = (machine.start(api(limit)), machine.start(api(limit)));
        (machine, crowded, other)
    })
}

fn fill(bench: &Bench, call: impl Fn() -> Call) -> Vec<Queued> {
    let waiters = (0..LANES).map(|bot| bench.queue(call().bot(format!("bot-{bot}")))).collect();
    bench.clock.advance(millis(200));
    waiters
}

fn admitted(waiters: &mut [Queued]) -> usize {
    waiters.iter_mut().filter_map(|waiter| waiter.permit().map(ok)).count()
}

#[test]
fn the_first_waiter_keeps_its_place_against_another_process() {
    for (machine, crowded, other) in pairs(10) {
        ok(other.take(any().cost("calls", 8)));
        let mut waiters = fill(&crowded, || any().cost("calls", 10));
        for _ in 0..119 {
            assert_eq!(other.refusal(any()).kind(), ErrorKind::Budget);
            machine.clock.advance(millis(500));
        }
        assert_eq!(other.limiter.snapshot().unwrap().queues[0].bot, "bot-0");
        machine.clock.advance(millis(302));
        assert_eq!((admitted(&mut waiters[..1]), admitted(&mut waiters)), (1, 0));
    }
}

#[test]
fn a_pause_that_another_process_lifts_is_noticed_within_a_second() {
    for (machine, crowded, other) in pairs(1_000) {
        other.take(any()).finish(Reply::of(Verdict::RateLimited).retry_after(secs(100)));
        let mut waiters = fill(&crowded, any);
        machine.clock.advance(secs(2));
        assert_eq!((admitted(&mut waiters), other.limiter.resume().unwrap()), (0, 1));
        machine.clock.advance(millis(1_002));
        assert!(admitted(&mut waiters) > 0);
    }
}

#[test]
fn a_ban_that_another_process_meets_refuses_the_waiters_within_a_second() {
    for (machine, crowded, other) in pairs(10) {
        ok(other.take(any().cost("calls", 9)));
        let out = other.take(any());
        let mut waiters = fill(&crowded, || any().cost("calls", 5));
        machine.clock.advance(secs(2));
        out.finish(Reply::of(Verdict::Banned).retry_after(secs(3_600)));
        machine.clock.advance(millis(1_002));
        assert!(
            waiters.iter_mut().all(|waiter| waiter.error().is_some_and(|e| e.kind() == ErrorKind::Banned))
        );
    }
}

#[test]
fn cancels_and_exits_go_at_once() {
    for (machine, crowded, other) in pairs(10) {
        ok(other.take(any().cost("calls", 8)));
        let mut waiters = fill(&crowded, || any().cost("calls", 5));
        for priority in [Priority::Cancel, Priority::Exit] {
            machine.clock.advance(secs(2));
            ok(crowded.take(any().priority(priority)));
        }
        assert_eq!(admitted(&mut waiters), 0);
    }
}

#[test]
fn a_waiter_in_the_crowd_is_refused_at_its_own_deadline() {
    for (machine, crowded, other) in pairs(10) {
        ok(other.take(any().cost("calls", 8)));
        let _waiters = fill(&crowded, || any().cost("calls", 5));
        let mut brief = crowded.queue(any().bot("brief").max_wait(millis(3_500)));
        machine.clock.advance(millis(3_499));
        assert!(!brief.is_decided());
        machine.clock.advance(millis(2));
        assert_eq!(brief.error().map(|error| error.kind()), Some(ErrorKind::Budget));
    }
}
