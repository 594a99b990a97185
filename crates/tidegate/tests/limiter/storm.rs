//! Seeded runs of the whole library, on every venue and store, with the simulator as the judge.
//!
//! A seed chooses everything. `TIDEGATE_TEST_CALLS=N` goes on through the seeds until N calls have reached a
//! simulator, and `TIDEGATE_TEST_SEED=N` replays one, or starts from it.

mod menus;
mod plan;
mod report;
mod scripts;
mod trader;
mod weather;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use self::plan::{Control, Plan, ROUND};
use self::report::Report;
use self::weather::Breach;

/// Each venue and shape in memory; then OKX and a sliding window on SQLite, and the latter on Redis.
const SLICE: [u64; 15] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 16, 22, 34];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn no_call_is_refused_no_order_is_doubled_and_nobody_starves() {
    let (first, calls) = (setting("TIDEGATE_TEST_SEED"), setting("TIDEGATE_TEST_CALLS").unwrap_or(0));
    let (mut report, mut failures) = (Report::default(), 0);
    let seeds: Box<dyn Iterator<Item = u64>> = match (first, calls) {
        (None, 0) => Box::new(SLICE.into_iter()),
        (Some(seed), 0) => Box::new([seed].into_iter()),
        _ => Box::new(first.unwrap_or(0)..),
    };
    for seed in seeds {
        let (plan, started) = (Plan::of(seed), Instant::now());
        let found = catch_unwind(AssertUnwindSafe(|| weather::run(&plan)));
        let breaches = found.as_ref().map_or(vec!["a panic".to_owned()], |found| {
            report.add(&plan, found, started.elapsed());
            found.breaches.iter().map(Breach::to_string).collect()
        });
        for breach in breaches {
            println!("TIDEGATE_TEST_SEED={seed} ({}, {:?}): {breach}", plan.menu.venue, plan.store);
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

fn breaches(seed: u64, control: Control) -> Vec<Breach> {
    weather::run(&Plan { control: Some(control), ..Plan::of(seed) }).breaches
}

#[test]
fn a_limiter_that_counts_from_the_send_is_refused_in_the_same_runs() {
    for seed in [4, 5, 9, 10, 11] {
        let found = breaches(seed, Control::CountsFromTheSend);
        assert!(matches!(found[..], [.., Breach::Refusals(..)]), "seed {seed}: {found:?}");
    }
}

#[test]
fn a_bot_that_simply_retries_makes_duplicates_in_the_same_runs() {
    for seed in [2, 7] {
        let found = breaches(seed, Control::RetriesBlindly);
        assert!(matches!(found[..], [Breach::DuplicateOrders(_)]), "seed {seed}: {found:?}");
    }
}

#[test]
fn callers_that_race_instead_of_queueing_starve_in_the_same_runs() {
    assert!((9..ROUND).any(|seed| matches!(breaches(seed, Control::Races)[..], [Breach::Starved(_)])));
}
