//! Seeded runs of the whole library, on every venue and store, with the simulator as the judge.
//!
//! A seed chooses everything. `TIDEGATE_TEST_CALLS=N` goes on through the seeds, on every core, until N ordinary calls
//! have reached the built-in venues' simulators, a tenth of them on SQLite. `TIDEGATE_TEST_SEED=N` replays one seed, or
//! starts from it.

mod exiting_bot;
mod plan;
mod report;
mod run;
mod scripts;
mod trader;
mod workloads;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidegate::{Limiter, Verdict};
use tidegate_sim::{VenueOptions, simulators};

use self::plan::{Control, FIRST_ORDINARY_SEED, Plan};
use self::report::Report;
use self::run::Violation;
use self::scripts::TradingBot;
use self::workloads::VENUES;
use crate::bench::secs;
use crate::world::{WaitStyle, World};

/// Every venue and shape on some store: seeds below 12 are in memory, below 24 on SQLite, and below 36 on Redis. The
/// last two are long ones, in which failed cancels and costly reads compete with an exit.
const SLICE: [u64; 17] = [0, 2, 3, 4, 5, 6, 7, 8, 10, 13, 19, 21, 22, 23, 34, 84, 308];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// How many seeds of a long run come between two lines of its totals, and between two whole reports.
const TOTALS_EVERY: u64 = 20;
const REPORT_EVERY: u64 = 200;

#[test]
fn no_call_is_refused_no_order_is_doubled_no_exit_is_held_and_nobody_starves() {
    let (first, calls) = (setting("TIDEGATE_TEST_SEED"), setting("TIDEGATE_TEST_CALLS"));
    let seeds: Mutex<Box<dyn Iterator<Item = u64> + Send>> = Mutex::new(match (first, calls) {
        (None, None) => Box::new(SLICE.into_iter()),
        (Some(seed), None) => Box::new([seed].into_iter()),
        _ => Box::new(first.unwrap_or(FIRST_ORDINARY_SEED)..),
    });
    let (report, failed) = (Mutex::new(Report::default()), Mutex::new(Vec::new()));
    let next_seed = || {
        let [all, on_sqlite] = report.lock().ordinary();
        calls.is_none_or(|calls| all < calls || on_sqlite * 10 < all).then(|| seeds.lock().next())?
    };
    let work = || {
        while let Some(seed) = next_seed() {
            if !passes(seed, &report) {
                failed.lock().push(seed);
            }
            if calls.is_some() && seed % TOTALS_EVERY == 0 {
                let [all, on_sqlite] = report.lock().ordinary();
                println!("At seed {seed}: {all} ordinary calls, {on_sqlite} of them on SQLite.");
                if seed % REPORT_EVERY == 0 {
                    println!("\n{}", report.lock());
                }
            }
        }
    };
    let threads = calls.map_or(1, |_| thread::available_parallelism().unwrap().get());
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    if let Some(next) = seeds.lock().next() {
        println!("The last seed was {}.\n", next - 1);
    }
    println!("{}", report.lock());
    assert!(failed.lock().is_empty(), "these seeds failed, as shown above: {:?}", failed.lock());
}

/// Runs a seed, adds it to the report, and prints each promise that it broke.
fn passes(seed: u64, report: &Mutex<Report>) -> bool {
    let (plan, started) = (Plan::of(seed), Instant::now());
    let found = catch_unwind(AssertUnwindSafe(|| run::run(&plan)));
    let violations = found.map_or(vec!["a panic".to_owned()], |found| {
        report.lock().add(&plan, &found, started.elapsed());
        found.violations.iter().map(Violation::to_string).collect()
    });
    for violation in &violations {
        println!("TIDEGATE_TEST_SEED={seed} ({}, {:?}): {violation}", plan.workload.venue, plan.store);
    }
    violations.is_empty()
}

/// The slice has only some of the venues, so this keeps the others' calls from going stale.
#[test]
fn each_built_in_venue_has_a_workload_whose_calls_succeed() {
    let mut names: Vec<_> = VENUES.iter().map(|workload| workload.venue).collect();
    names.sort_unstable();
    assert_eq!(names, tidegate::embed::Config::default().venue_names());
    let mut failures = Vec::new();
    for workload in &VENUES {
        let trading = workload.trading.unwrap();
        let bot = TradingBot { bot: "bot".to_owned(), key: "ann", coin: "ETH", trading };
        let simulator = simulators().find(|simulator| simulator.name == workload.venue).unwrap();
        let mut world = World::boxed(
            1,
            (simulator.build)(&VenueOptions::default()).unwrap(),
            Box::new(|| Limiter::builder(workload.venue)),
        );
        let reads = workload.public.iter().chain(workload.private).chain(trading.market_orders).copied();
        let resting = [trading.bid].into_iter().chain(trading.amend).chain(trading.look_ups.iter().copied());
        let lines =
            reads.chain(resting).chain([trading.cancel].into_iter().filter(|_| !trading.bid.is_empty()));
        let calls = lines.map(|line| (line, "bid")).chain([(trading.buy, "buy"), (trading.exit, "exit")]);
        let calls: Vec<_> =
            calls.filter(|(line, _)| !line.is_empty()).map(|(line, id)| bot.sim_call(line, id)).collect();
        let (found, count) = (Rc::new(RefCell::new(Vec::new())), calls.len() as u64);
        let shared = Rc::clone(&found);
        world.spawn(0, "bot", move |caller| {
            let (calls, found) = (calls.clone(), Rc::clone(&shared));
            async move {
                for sim_call in calls {
                    let permit = caller.limiter.acquire(sim_call.call.clone()).await.unwrap();
                    match caller.send(permit, &sim_call).await.unwrap() {
                        (Verdict::Ok, _) => caller.succeed(),
                        (_, reply) => found.borrow_mut().push(format!(
                            "{:?}: {}",
                            sim_call.call,
                            String::from_utf8_lossy(reply.body())
                        )),
                    }
                }
            }
        });
        world.run(secs(60));
        if world.served["bot"].successes < count {
            failures.push(format!("{}: {:#?}", workload.venue, found.borrow()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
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
