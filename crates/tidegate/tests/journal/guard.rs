//! Tests of `Guard`'s states and transitions, each run on every kind of local store that holds a journal.

use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tidegate::{
    Backoff, Decision, ErrorKind, Failure, Guard, GuardBuilder, ManualClock, Presence, RetryReason,
    RetryState, Store, Verdict,
};
use tidegate_core::journal::Resolution;

use crate::secs;

struct Rig {
    guard: Guard,
    clock: ManualClock,
    start: SystemTime,
    store: Store,
}

impl Rig {
    fn fail(&self, event: &str, kind: Verdict) -> Decision {
        self.guard.record_failure("op", Failure::new(event, kind)).unwrap()
    }

    fn state(&self) -> (RetryState, Option<RetryReason>) {
        let decision = self.guard.decide("op").unwrap();
        (decision.state(), decision.reason())
    }

    fn wait(&self, decision: &Decision) -> Duration {
        decision.until().unwrap().duration_since(self.start).unwrap()
    }
}

fn plain() -> GuardBuilder {
    Guard::builder()
        .backoff(Backoff::new(secs(1), secs(4)).without_jitter())
        .min_pause(secs(3))
        .lease(secs(60))
}

fn on_each_store(test: impl Fn(Rig)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    for url in ["memory".to_owned(), format!("sqlite:{path}"), format!("json:{path}/journal.json")] {
        let (clock, store) = (ManualClock::new(), Store::open(&url).unwrap());
        let guard = plain().store(store.clone()).clock(&clock).build().unwrap();
        println!("on {url}");
        test(Rig { guard, start: clock.now(), clock, store });
    }
}

#[test]
fn transient_failures_back_off_up_to_the_cap_and_the_last_one_blocks() {
    on_each_store(|rig| {
        assert_eq!(rig.state(), (RetryState::New, None));
        let waits = ["a", "b", "c", "d"].map(|event| rig.wait(&rig.fail(event, Verdict::Transient)));
        assert_eq!(waits, [1, 2, 4, 4].map(secs));
        rig.clock.advance(secs(4));
        assert_eq!(rig.state(), (RetryState::Ready, None));

        assert_eq!(rig.fail("e", Verdict::ClockSkew).attempts(), 5);
        rig.clock.advance(secs(1_000_000));
        rig.guard.reconcile("op", Presence::Absent).unwrap();
        assert_eq!(rig.state(), (RetryState::Blocked, Some(RetryReason::MaxAttempts)));
    });
}

#[test]
fn a_refusal_waits_the_longest_of_backoff_minimum_and_retry_after_and_nothing_shortens_it() {
    on_each_store(|rig| {
        assert_eq!(rig.wait(&rig.fail("a", Verdict::RateLimited)), secs(3));
        let banned = rig
            .guard
            .record_failure("op", Failure::new("b", Verdict::Banned).retry_after(secs(7_200)))
            .unwrap();
        assert_eq!((rig.wait(&banned), banned.reason()), (secs(7_200), Some(RetryReason::RateLimited)));
        assert_eq!(rig.wait(&rig.fail("c", Verdict::Transient)), secs(7_200));
        rig.guard.reconcile("op", Presence::Absent).unwrap();
        assert!(!rig.guard.claim("op").unwrap());
    });
}

#[test]
fn jitter_differs_between_operations_and_is_the_same_in_a_replay() {
    let until = |operation: &str| {
        let guard = Guard::builder().clock(&ManualClock::new()).build().unwrap();
        guard.record_failure(operation, Failure::new("e", Verdict::Transient)).unwrap().until()
    };
    assert_eq!(until("a"), until("a"));
    assert_ne!(until("a"), until("b"));
}

#[test]
fn time_lifts_no_block_and_absence_lifts_only_an_ambiguous_one() {
    for (kind, reason) in [
        (Verdict::Ambiguous, RetryReason::Ambiguous),
        (Verdict::Duplicate, RetryReason::Ambiguous),
        (Verdict::Auth, RetryReason::Auth),
        (Verdict::Permanent, RetryReason::Permanent),
        (Verdict::NotFound, RetryReason::Permanent),
    ] {
        on_each_store(|rig| {
            rig.fail("a", kind);
            rig.fail("b", Verdict::Transient);
            rig.clock.advance(secs(100_000_000));
            assert_eq!(rig.state(), (RetryState::Blocked, Some(reason)));
            rig.guard.reconcile("op", Presence::Absent).unwrap();
            assert_eq!(rig.guard.claim("op").unwrap(), reason == RetryReason::Ambiguous);
        });
    }
}

#[test]
fn a_replay_is_not_counted_and_a_changed_or_stale_event_changes_nothing() {
    on_each_store(|rig| {
        let first = || Failure::new("a", Verdict::RateLimited).at(rig.start).retry_after(secs(30));
        let record = |failure| rig.guard.record_failure("op", failure);
        record(first()).unwrap();
        let latest = record(Failure::new("b", Verdict::Transient).at(rig.start + secs(1))).unwrap();

        // The replay is older than the newest event, and is still no error.
        assert_eq!(record(first()).unwrap(), latest);
        assert_eq!(record(Failure::new("a", Verdict::RateLimited)).unwrap(), latest);
        for changed in
            [first().at(rig.start + secs(2)), first().retry_after(secs(31)), Failure::new("a", Verdict::Auth)]
        {
            assert_eq!(record(changed).unwrap_err().kind(), ErrorKind::EventConflict);
        }
        assert_eq!(
            record(Failure::new("c", Verdict::Auth).at(rig.start)).unwrap_err().kind(),
            ErrorKind::StaleEvent
        );
        assert_eq!(rig.guard.decide("op").unwrap(), latest);
    });
}

#[test]
fn done_is_idempotent_and_final() {
    on_each_store(|rig| {
        rig.fail("a", Verdict::Permanent);
        let done = rig.guard.reconcile("op", Presence::Found).unwrap();
        assert_eq!((done.state(), done.attempts()), (RetryState::Done, 1));
        assert_eq!(rig.guard.record_success("op").unwrap(), done);
        assert_eq!(rig.fail("b", Verdict::Ambiguous), done);
        assert_eq!(rig.guard.reconcile("op", Presence::Absent).unwrap(), done);
        assert!(!rig.guard.claim("op").unwrap());
    });
}

#[test]
fn ready_is_not_permission_to_send_and_exactly_one_claim_succeeds() {
    on_each_store(|rig| {
        rig.fail("a", Verdict::Transient);
        rig.clock.advance(secs(1));
        assert!(!rig.guard.claim("op").unwrap());
        rig.guard.reconcile("op", Presence::Absent).unwrap();
        let claims = std::thread::scope(|threads| {
            [(); 8]
                .map(|()| threads.spawn(|| rig.guard.claim("op").unwrap()))
                .map(|thread| thread.join().unwrap())
        });
        assert_eq!(claims.iter().filter(|has_won| **has_won).count(), 1);

        rig.guard.reconcile("op", Presence::Absent).unwrap();
        assert_eq!(rig.state(), (RetryState::Wait, Some(RetryReason::Claimed)));
    });
}

#[test]
fn a_claim_with_no_result_becomes_ambiguous_and_a_crash_loop_ends() {
    on_each_store(|rig| {
        for _ in 0..5 {
            assert!(rig.guard.claim("op").unwrap());
            rig.clock.advance(secs(60));
            assert_eq!(rig.state(), (RetryState::Blocked, Some(RetryReason::Ambiguous)));
            rig.guard.reconcile("op", Presence::Absent).unwrap();
        }
        assert_eq!(rig.state(), (RetryState::Blocked, Some(RetryReason::MaxAttempts)));
    });
}

#[test]
fn a_check_that_began_before_the_latest_try_lifts_nothing() {
    on_each_store(|rig| {
        rig.clock.advance(secs(1));
        rig.fail("a", Verdict::Ambiguous);
        let stale = rig.guard.reconcile_at("op", Presence::Absent, rig.start).unwrap_err();
        assert_eq!((stale.kind(), rig.state().0), (ErrorKind::StaleEvent, RetryState::Blocked));
    });
}

#[test]
fn an_operator_can_allow_a_retry_or_give_up() {
    on_each_store(|rig| {
        rig.fail("a", Verdict::Auth);
        let resolve = |how| rig.store.resolve(&rig.store.journal_item("op").unwrap(), how, "").unwrap();
        assert!(rig.store.journal_items().unwrap()[0].needs_attention);
        resolve(Resolution::Retry);
        assert!(rig.guard.claim("op").unwrap());
        rig.fail("b", Verdict::Ambiguous);
        resolve(Resolution::Abandoned);
        assert_eq!(
            (rig.state().1, rig.store.journal_items().unwrap().len()),
            (Some(RetryReason::Abandoned), 0)
        );
    });
}

#[test]
fn old_finished_operations_are_pruned_and_unsettled_ones_never() {
    on_each_store(|rig| {
        let brief =
            plain().store(rig.store.clone()).keep_finished(Duration::from_micros(1)).clock(&rig.clock);
        let brief = brief.build().unwrap();
        rig.clock.set_wall_clock(SystemTime::now() - secs(365 * 86_400));
        rig.guard.record_success("recent").unwrap();
        brief.record_success("old").unwrap();
        brief.record_failure("blocked", Failure::new("e", Verdict::Ambiguous)).unwrap();
        brief.record_failure("waiting", Failure::new("e", Verdict::Transient)).unwrap();
        rig.clock.advance(secs(60));
        std::thread::sleep(Duration::from_millis(2));
        brief.record_success("a write, which prunes").unwrap();

        let states = ["old", "blocked", "waiting", "recent"]
            .map(|operation| rig.guard.decide(operation).unwrap().state());
        assert_eq!(states, [RetryState::New, RetryState::Blocked, RetryState::Ready, RetryState::Done]);
    });
}

#[test]
fn an_operation_that_is_resolved_by_hand_is_kept_for_as_long_as_its_guard_said() {
    on_each_store(|rig| {
        let guard = plain().store(rig.store.clone()).keep_finished(Duration::from_micros(1));
        let guard = guard.build().unwrap();
        guard.record_failure("op", Failure::new("e", Verdict::Ambiguous)).unwrap();
        rig.store.resolve(&rig.store.journal_item("op").unwrap(), Resolution::Done, "").unwrap();
        std::thread::sleep(Duration::from_millis(2));
        guard.record_success("a write, which prunes").unwrap();
        assert_eq!(guard.decide("op").unwrap().state(), RetryState::New);
    });
}

#[test]
fn the_late_failure_of_a_lapsed_claim_leaves_the_next_claim_standing() {
    on_each_store(|rig| {
        assert!(rig.guard.claim("op").unwrap());
        rig.clock.advance(secs(63));
        rig.guard.reconcile("op", Presence::Absent).unwrap();
        assert!(rig.guard.claim("op").unwrap());
        rig.guard
            .record_failure("op", Failure::new("late", Verdict::Transient).at(rig.start + secs(5)))
            .unwrap();
        assert_eq!(rig.state(), (RetryState::Wait, Some(RetryReason::Claimed)));
        assert_eq!(rig.fail("own", Verdict::Transient).reason(), Some(RetryReason::Transient));
    });
}

#[test]
fn bad_input_is_refused_and_extreme_input_is_kept() {
    on_each_store(|rig| {
        for (operation, event, kind) in [
            ("", "e", Verdict::Auth),
            ("op", " ", Verdict::Auth),
            ("op", "e", Verdict::Ok),
            ("a\nb", "e", Verdict::Auth),
        ] {
            assert_eq!(
                rig.guard.record_failure(operation, Failure::new(event, kind)).unwrap_err().kind(),
                ErrorKind::Invalid
            );
        }
        assert_eq!(rig.state().0, RetryState::New);
        let (operation, failure) =
            ("'\"{é}/%;--", Failure::new("e", Verdict::RateLimited).retry_after(Duration::MAX));
        let decision = rig.guard.record_failure(operation, failure.clone()).unwrap();
        assert_eq!(rig.guard.record_failure(operation, failure).unwrap(), decision);
        assert_eq!(decision.state(), RetryState::Wait);
    });
    assert_eq!(Guard::builder().max_attempts(0).build().unwrap_err().kind(), ErrorKind::Config);
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_sequence_grants_a_claim_in_doubt_in_a_wait_or_twice(steps in prop::collection::vec((0..8_u8, 0..40_u64), 1..40)) {
        let clock = ManualClock::new();
        let guard = plain().max_attempts(50).clock(&clock).build().unwrap();
        let (mut is_cleared, mut not_before, mut is_done) = (true, clock.now(), false);
        for (number, (step, amount)) in steps.into_iter().enumerate() {
            let failure = |kind| Failure::new(number.to_string(), kind).retry_after(secs(amount));
            match step {
                0 | 1 => {
                    guard.record_failure("op", failure([Verdict::Transient, Verdict::Ambiguous][usize::from(step)])).unwrap();
                    (is_cleared, not_before) = (false, not_before.max(clock.now() + secs(amount)));
                }
                2 => {
                    let decision = guard.reconcile("op", Presence::Absent).unwrap();
                    is_cleared |= decision.reason() != Some(RetryReason::Claimed);
                }
                3 if amount == 0 => is_done = guard.record_success("op").is_ok(),
                3..6 => clock.advance(secs(amount)),
                _ if guard.claim("op").unwrap() => {
                    prop_assert!(is_cleared && !is_done && not_before <= clock.now());
                    is_cleared = false;
                }
                _ => {}
            }
        }
    }
}
