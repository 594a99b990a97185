//! Seeded runs of the whole library, on every venue and store, with the simulator as the judge.
//!
//! A seed chooses everything. `TIDEGATE_TEST_CALLS=N` goes on through the seeds until N calls have reached a
//! simulator, and `TIDEGATE_TEST_SEED=N` replays one, or starts from it.

mod exiting_bot;
mod plan;
mod report;
mod run;
mod scripts;
mod trader;
mod workloads;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use self::plan::{Control, Plan};
use self::report::Report;
use self::run::Violation;
use crate::bench::secs;
use crate::world::WaitStyle;

/// Every venue and shape on some store: seeds below 12 are in memory, below 24 on SQLite, and below 36 on Redis. The
/// last two are long ones, in which failed cancels and costly reads compete with an exit.
const SLICE: [u64; 17] = [0, 2, 3, 4, 5, 6, 7, 8, 10, 13, 19, 21, 22, 23, 34, 84, 308];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn no_call_is_refused_no_order_is_doubled_no_exit_is_held_and_nobody_starves() {
    let (first, calls) = (setting("TIDEGATE_TEST_SEED"), setting("TIDEGATE_TEST_CALLS").unwrap_or(0));
    let (mut report, mut failures) = (Report::default(), 0);
    let seeds: Box<dyn Iterator<Item = u64>> = match (first, calls) {
        (None, 0) => Box::new(SLICE.into_iter()),
        (Some(seed), 0) => Box::new([seed].into_iter()),
        _ => Box::new(first.unwrap_or(0)..),
    };
    for seed in seeds {
        let (plan, started) = (Plan::of(seed), Instant::now());
        let found = catch_unwind(AssertUnwindSafe(|| run::run(&plan)));
        let violations = found.as_ref().map_or(vec!["a panic".to_owned()], |found| {
            report.add(&plan, found, started.elapsed());
            found.violations.iter().map(Violation::to_string).collect()
        });
        for violation in violations {
            println!("TIDEGATE_TEST_SEED={seed} ({}, {:?}): {violation}", plan.workload.venue, plan.store);
            failures += 1;
        }
        if (1..=report.arrived()).contains(&calls) {
            println!("The last seed was {seed}.\n");
            break;
        }
    }
    println!("{report}");
    assert_eq!(failures, 0, "the seeds are named above");
}

fn violations(seed: u64, control: Control, longest_recovery: Duration) -> Vec<Violation> {
    run::run(&Plan { control: Some(control), longest_recovery, ..Plan::of(seed) }).violations
}

#[test]
fn a_limiter_that_counts_from_the_send_is_refused_in_the_same_runs() {
    for seed in [4, 10, 11] {
        let found = violations(seed, Control::CountsFromTheSend, Duration::ZERO);
        assert!(
            found.iter().any(|violation| matches!(violation, Violation::Refusals(..))),
            "seed {seed}: {found:?}"
        );
    }
}

#[test]
fn a_bot_that_simply_retries_makes_duplicates_in_the_same_runs() {
    for seed in [3, 7] {
        let found = violations(seed, Control::RetriesBlindly, Duration::ZERO);
        assert!(
            found.iter().any(|violation| matches!(violation, Violation::DuplicateOrders(_))),
            "seed {seed}: {found:?}"
        );
    }
}

#[test]
fn an_exit_that_ranks_as_a_read_is_held_in_the_same_runs() {
    let found: Vec<_> = [5, 8]
        .into_iter()
        .flat_map(|seed| violations(seed, Control::RanksExitsLast, Duration::ZERO))
        .collect();
    assert!(found.iter().any(|violation| matches!(violation, Violation::WorseOff(_))), "{found:?}");
}

/// Most limiters have their callers sleep, and then race for what has come free.
#[test]
fn a_heavy_caller_starves_if_callers_race_and_not_if_they_queue() {
    let [racing, queueing] = [WaitStyle::ShortWait(Duration::ZERO), WaitStyle::Queue]
        .map(|wait_style| violations(10, Control::HeavyAndLightCallers(wait_style), secs(60)));
    assert!(matches!(&racing[..], [Violation::Starved(who)] if who.starts_with("heavy")), "{racing:?}");
    assert!(queueing.is_empty(), "{queueing:?}");
}
