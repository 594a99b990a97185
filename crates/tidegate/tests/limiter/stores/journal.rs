//! What every store promises of the journal.

use tidegate::{ErrorKind, Failure, Guard, Presence, RetryState, Verdict};

use super::machine::Machine;
use crate::bench::secs;

fn guard(machine: &Machine) -> Guard {
    Guard::builder().store(machine.open()).clock(&machine.clock).build().unwrap()
}

#[test]
fn a_failure_outlives_its_process_and_counts_once_whoever_reports_it() {
    for machine in Machine::each() {
        let failure = || Failure::new("try-1", Verdict::Transient);
        guard(&machine).record_failure("op", failure()).unwrap();
        let later = guard(&machine);
        let decision = later.record_failure("op", failure()).unwrap();
        assert_eq!((decision.state(), decision.attempts()), (RetryState::Wait, 1));
        let conflict = later.record_failure("op", Failure::new("try-1", Verdict::Auth)).unwrap_err();
        assert_eq!(conflict.kind(), ErrorKind::EventConflict);
        machine.clock.advance(secs(2));
        assert_eq!(guard(&machine).decide("op").unwrap().state(), RetryState::Ready);
    }
}

#[test]
fn of_processes_that_race_to_claim_exactly_one_may_send() {
    for machine in Machine::each() {
        let race = || {
            let guard = guard(&machine);
            (0..10).filter(|operation| guard.claim(&format!("op-{operation}")).unwrap()).collect::<Vec<_>>()
        };
        let mut won =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(race)).map(|one| one.join().unwrap()))
                .concat();
        won.sort_unstable();
        assert_eq!(won, Vec::from_iter(0..10));
    }
}

#[test]
fn no_write_is_lost_when_processes_share_one_record() {
    for machine in Machine::each() {
        let fail = |process: u32| {
            let guard = Guard::builder().store(machine.open()).clock(&machine.clock).max_attempts(100);
            let guard = guard.build().unwrap();
            for event in 0..5 {
                guard
                    .record_failure("op", Failure::new(format!("{process}-{event}"), Verdict::Transient))
                    .unwrap();
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|process| drop(scope.spawn(move || fail(process)))));
        assert_eq!(guard(&machine).decide("op").unwrap().attempts(), 20);
    }
}

#[test]
fn only_unfinished_operations_are_listed_and_any_id_stays_as_it_is() {
    let ids = ["epoch", "lost", "{a} b\"c'", "ÿ\u{10ffff}", "*"];
    for machine in Machine::each() {
        let guard = guard(&machine);
        for id in ids.iter().chain(&["finished"]) {
            guard.record_failure(id, Failure::new("try-1", Verdict::Ambiguous)).unwrap();
        }
        guard.reconcile("finished", Presence::Found).unwrap();
        let mut listed: Vec<String> =
            machine.open().journal_items().unwrap().into_iter().map(|case| case.id).collect();
        listed.sort_by_key(|id| ids.iter().position(|given| given == id));
        assert_eq!(listed, ids);
        assert_eq!(guard.decide("finished").unwrap().state(), RetryState::Done);
    }
}
