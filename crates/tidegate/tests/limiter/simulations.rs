//! How much of each pool shape is used, and by whom, as the simulator counts it. A failure names its seed.

use tidegate::{Limiter, LimiterBuilder, Pool, Priority, Route};
use tidegate_sim::{Limit, Network, Plain};

use crate::bench::{millis, secs};
use crate::world::{Demand, Faults, WaitStyle, World, share_used};

const FIXED: Limit = Limit::Fixed { limit: 300, period: secs(10) };
const SLIDING: Limit = Limit::Sliding { limit: 60, period: secs(2) };
const BUCKET: Limit = Limit::Bucket { capacity: 20, refill: 10, period: secs(1) };
const QUOTA: Limit = Limit::Quota { limit: 1_500 };
const REFILLING: [Limit; 3] = [FIXED, SLIDING, BUCKET];

/// `TIDEGATE_TEST_SEEDS=500` makes a longer run.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TIDEGATE_TEST_SEEDS").map_or(3, |count| count.parse().unwrap())
}

/// A made-up API with one limit, and limiters for it.
pub(crate) fn own_api(limit: Limit, reporting: bool) -> (Plain, impl Fn() -> LimiterBuilder) {
    let pool = match limit {
        Limit::Fixed { limit, period } => Pool::fixed(limit as f64, period),
        Limit::Sliding { limit, period } => Pool::sliding(limit as f64, period),
        Limit::Bucket { capacity, refill, period } => Pool::bucket(capacity as f64, refill as f64, period),
        Limit::Quota { limit } => Pool::quota(limit as f64),
    };
    let (exchange, pool) = match reporting {
        true => (Plain::new(limit).reporting(), pool.used_header("x-used")),
        false => (Plain::new(limit), pool),
    };
    let route = Route::new(Priority::Market).cost_cases("calls", ["cost => cost", "1"]);
    (exchange, move || Limiter::builder("api").pool("calls", pool.clone()).route("GET /read", route.clone()))
}

fn world(seed: u64, limit: Limit, reporting: bool) -> World<Plain> {
    let (exchange, builder) = own_api(limit, reporting);
    World::new(seed, exchange, builder)
}

/// The storms leave this shape out, as a quota that is spent serves nobody.
#[test]
fn a_quota_is_not_overspent_through_lost_calls_and_crashes_as_it_is_by_a_naive_limiter() {
    let mut naive_refusals = 0;
    for seed in seeds() {
        let [careful, naive] = [false, true].map(|naive| {
            let mut world = world(seed, QUOTA, seed.is_multiple_of(2));
            world.faults = Faults { one_in: Some(30), naive, ..Faults::default() };
            for (process, cost) in [1, 2, 9].into_iter().enumerate() {
                world.add(Demand { process, ..Demand::endless(process, format!("/read?cost={cost}"), 3) });
            }
            for process in [0, 1, 2].repeat(4) {
                world.run(secs(1));
                world.crash(process);
            }
            world.run(secs(60));
            world.stats()
        });
        assert!(careful.refused == 0 && careful.accepted > 200, "seed {seed}: {careful:?}");
        naive_refusals += naive.refused;
    }
    assert!(naive_refusals > 0);
}

#[test]
fn endless_demand_uses_nearly_all_that_each_shape_allows() {
    // A sliding window gives up one round trip, of 85 ms on average, in each period.
    let cases = [(FIXED, 0.985), (SLIDING, 0.99 * 2.0 / 2.085), (BUCKET, 0.985)];
    for (reporting, (limit, least)) in
        [false, true].into_iter().flat_map(|reporting| cases.map(|case| (reporting, case)))
    {
        let mut world = world(1, limit, reporting);
        world.network = Network::new(1, millis(5), millis(80));
        world.add(Demand::endless("bot", "/read", 80));
        world.run(secs(200));
        let stats = world.stats();
        let accepted =
            stats.windows[1..stats.windows.len() - 1].iter().map(|window| window.used).sum::<u64>() as f64;
        let share = match limit {
            Limit::Bucket { refill, .. } => accepted / ((stats.windows.len() - 2) as u64 * refill) as f64,
            _ => share_used(&stats, 1),
        };
        assert!(
            stats.refused == 0 && share >= least,
            "{limit:?}, reporting {reporting}: {share}, {} refused",
            stats.refused
        );
    }
}

#[test]
fn processes_that_share_no_queue_get_even_shares() {
    for limit in [SLIDING, BUCKET] {
        let mut world = world(3, limit, false);
        // The first has fifty times as many calls waiting as the last.
        for (process, at_once) in [200, 40, 10, 4].into_iter().enumerate() {
            world.add(Demand { process, ..Demand::endless(process, "/read", at_once) });
        }
        world.run(secs(120));
        let total: u64 = world.served.values().map(|served| served.calls).sum();
        assert!(
            world.served.values().all(|served| served.calls * 10 >= total),
            "{limit:?}: {:?}",
            world.served
        );
    }
}

/// This is how a gateway's calls behave: the first in the queue is always the one nearest to its deadline.
#[test]
fn a_process_whose_calls_time_out_one_after_another_keeps_its_place_among_the_others() {
    let mut world = world(1, Limit::Bucket { capacity: 3, refill: 1, period: secs(1) }, false);
    for process in 0..3 {
        world.add(Demand { process, ..Demand::endless("patient", "/read", 2) });
    }
    for _ in 0..8 {
        world.run(secs(1));
        world.add(Demand {
            process: 3,
            wait_style: WaitStyle::ShortWait(secs(8)),
            ..Demand::endless("hurried", "/read", 1)
        });
    }
    world.run(secs(60));
    let (hurried, all) = (world.served["hurried"].calls, world.stats().accepted);
    assert!(hurried * 5 >= all, "{hurried} of {all}");
}

#[test]
fn a_starved_priority_gets_a_call_in_each_period_and_no_more_than_a_tenth() {
    for limit in REFILLING {
        let mut world = world(2, limit, false);
        world.add(Demand::endless("market", "/read", 100));
        world.run(secs(1));
        world.add(Demand { priority: Some(Priority::History), ..Demand::endless("history", "/read", 1) });
        world.run(secs(120));
        let (served, all) = (world.served["history"].calls, world.stats().accepted);
        assert!(served >= 12 && served as f64 <= all as f64 * 0.105, "{limit:?}: {served} of {all}");
    }
}

#[test]
fn when_the_venues_clock_jumps_the_window_slides_until_it_is_known_again() {
    for seed in seeds() {
        let mut world = world(seed, Limit::Fixed { limit: 300, period: secs(10) }, false);
        world.add(Demand { rest: millis(200), ..Demand::endless("steady", "/read", 4) });
        world.run(secs(33));
        world.skew += 3_500;
        world.run(secs(2));
        world.add(Demand::endless("greedy", "/read", 80));
        world.run(secs(100));
        let stats = world.stats();
        assert_eq!(stats.refused, 0, "seed {seed}");
        assert!(share_used(&stats, 6) > 0.95, "seed {seed}: {}", share_used(&stats, 6));
    }
}

#[test]
fn a_venue_whose_clock_runs_slow_refuses_nothing_however_near_it_is() {
    let (sliding, bucket) = (
        Limit::Sliding { limit: 20, period: secs(60) },
        Limit::Bucket { capacity: 5, refill: 1, period: secs(2) },
    );
    for limit in [sliding, bucket] {
        let mut world = world(1, limit, false);
        (world.network, world.drift) = (Network::new(1, millis(1), millis(2)), -400);
        world.add(Demand::endless("bot", "/read", 2));
        world.run(secs(300));
        let stats = world.stats();
        assert!(
            stats.refused == 0 && stats.accepted >= 100,
            "{limit:?}: {} of {}",
            stats.refused,
            stats.calls
        );
    }
}

/// Scenario 10.
#[test]
fn no_window_holds_more_than_the_limit_when_idle_turns_to_saturated() {
    for (seed, limit) in seeds().flat_map(|seed| [FIXED, SLIDING].map(|limit| (seed, limit))) {
        let mut world = world(seed, limit, false);
        for _ in 0..4 {
            let idle = world.random.u64(20_000..30_000);
            world.run(millis(idle));
            world.add(Demand::burst("bot", "/read", 500));
            world.run(secs(25));
        }
        let stats = world.stats();
        assert_eq!((stats.refused, stats.accepted), (0, 2_000), "seed {seed}, {limit:?}");
    }
}

/// Scenario 9.
#[test]
fn a_backlog_that_the_venue_counts_all_at_once_is_not_refused() {
    let refusals = |naive| {
        let mut world = world(1, Limit::Sliding { limit: 10, period: secs(1) }, false);
        world.faults.naive = naive;
        world.network = Network::new(1, millis(5), millis(5));
        world.add(Demand::endless("bot", "/read", 30));
        for _ in 0..20 {
            world.run(millis(2_730));
            world.stalled_until = world.now + millis(400);
        }
        world.stats().refused
    };
    assert_eq!(refusals(false), 0);
    assert!(refusals(true) > 0);
}
