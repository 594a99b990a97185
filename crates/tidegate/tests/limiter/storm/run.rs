//! One seed's run: faults, then a recovery in which every caller must be served, then an end that must leave nothing
//! held.

use std::collections::BTreeMap;
use std::time::Duration;

use tidegate_sim::Exchange;

use super::plan::Plan;
use crate::bench::{millis, secs};
use crate::stores::failing::{FailingStore, Outage};
use crate::world::{CallerStats, ErrorPages, Faults, World};

/// The calls that a degraded process admitted have arrived, and have been written back, this long after the store
/// returns.
const AFTER_AN_OUTAGE: Duration = secs(6);
/// A lease, with room to spare.
const LAST_HOLD: Duration = secs(30);

/// A promise that a run has broken.
#[derive(Debug)]
pub(super) enum Violation {
    /// The count, with the limits that refused and when each bot was first refused.
    Refusals(u64, Vec<String>),
    DuplicateOrders(u64),
    Starved(String),
    /// A cancel, an exit or a read that they need was refused, or was held for long.
    WorseOff(String),
    /// Something is still held or queued when all is over.
    Leftover(String),
}

#[derive(Default)]
pub(super) struct Findings {
    pub(super) violations: Vec<Violation>,
    pub(super) served: CallerStats,
    pub(super) faults: BTreeMap<String, u64>,
    /// Refusals while the store was out of reach, which the promise leaves out.
    pub(super) refused_in_outages: u64,
    pub(super) operations: u64,
    pub(super) length: Duration,
}

struct Run<'a> {
    plan: &'a Plan,
    world: World<dyn Exchange>,
    store: FailingStore,
    must_be_served: Vec<String>,
    /// What is added to the bounds on waiting, for the callers of a scarce route.
    extra_wait: Duration,
    found: Findings,
}

pub(super) fn run(plan: &Plan) -> Findings {
    let (mut world, store) = (plan.world(), FailingStore::new(plan.store));
    world.open_store = store.opener();
    let (must_be_served, extra_wait) = plan.add_bots(&mut world);
    let exit_violations = plan.add_exiting_bot(&mut world);
    let mut run = Run { plan, world, store, must_be_served, extra_wait, found: Findings::default() };
    run.inject_faults();
    run.recover();
    run.end();
    run.found.violations.extend(exit_violations.take().into_iter().map(Violation::WorseOff));
    run.found
}

impl Run<'_> {
    /// Any run on a store that can fail has an outage, and any at all has each other fault.
    fn inject_faults(&mut self) {
        let mut random = self.world.random.fork();
        let longest_gap = (self.plan.length / 6).min(secs(random.u64(10..60))).as_millis() as u64;
        let mut turns = Vec::new();
        while self.world.now < self.plan.length || !turns.is_empty() {
            if turns.is_empty() {
                turns.extend(0..7);
                random.shuffle(&mut turns);
            }
            self.world.run(millis(random.u64(..longest_gap)));
            let (world, process) = (&mut self.world, random.usize(..self.plan.processes));
            let fault = match turns.pop() {
                Some(0) => {
                    world.crash(process);
                    world.stall(process, millis(random.u64(..5_000) * random.u64(..2)));
                    "process killed".to_owned()
                }
                Some(1) => {
                    world.stall(process, millis(random.u64(..10_000)));
                    "process stalled".to_owned()
                }
                Some(2) => {
                    world.stalled_until = world.now + millis(random.u64(..2_000));
                    "venue stalled".to_owned()
                }
                Some(3) => {
                    world.set_wall_clocks(random.choice([0, 0, 0, 2, -2, 47, -47, 3_600, -3_600]).unwrap());
                    "wall clock set".to_owned()
                }
                Some(4) => {
                    world.faults.blackout_until = world.now + millis(random.u64(..2_000));
                    "network blacked out".to_owned()
                }
                Some(5) => {
                    let (status, percent) =
                        (random.choice([403, 429, 502]).unwrap(), random.choice([70, 100]).unwrap());
                    let until = world.now + millis(random.u64(..longest_gap.min(20_000)));
                    world.faults.error_pages = Some(ErrorPages { until, status, percent });
                    format!("a firewall answered {status}")
                }
                _ => {
                    let Some(outage) = random.choice(self.plan.store.outages()) else { continue };
                    self.outage(*outage, millis(random.u64(500..longest_gap.min(8_000))));
                    format!("store outage: {outage:?}")
                }
            };
            *self.found.faults.entry(fault).or_default() += 1;
        }
    }

    fn outage(&mut self, outage: Outage, length: Duration) {
        let before = self.refusals();
        self.store.during(outage, || self.world.run(length));
        self.world.run(AFTER_AN_OUTAGE);
        self.found.refused_in_outages += self.refusals() - before;
    }

    fn refusals(&mut self) -> u64 {
        let stats = self.world.stats();
        stats.refused + stats.streams.refused
    }

    /// Demand stays as it was. Each caller that queues must get what it is after once more.
    fn recover(&mut self) {
        self.world.faults = Faults { naive: self.world.faults.naive, ..Faults::default() };
        self.world.set_wall_clocks(0);
        let before: Vec<u64> = self.world.callers().map(|(_, served)| served.successes).collect();
        let (began, longest_wait) = (self.world.now, self.plan.workload.longest_wait + self.extra_wait);
        let starved = loop {
            self.world.run(secs(1));
            let callers = self
                .world
                .callers()
                .zip(&before)
                .filter(|((bot, _), _)| self.must_be_served.iter().any(|it| it == bot));
            let (mut is_over, mut starved) = (true, None);
            for ((bot, served), before) in callers {
                let is_served = served.successes > *before;
                if served.longest_wait > longest_wait
                    || (!is_served && self.world.now - began > self.plan.longest_recovery + self.extra_wait)
                {
                    starved = Some(format!(
                        "{bot} waited {:?}; served in the recovery: {is_served}",
                        served.longest_wait
                    ));
                }
                is_over &= is_served;
            }
            if is_over || starved.is_some() {
                break starved;
            }
        };
        self.found.violations.extend(starved.map(Violation::Starved));
    }

    fn end(&mut self) {
        for (_, served) in self.world.callers() {
            self.found.served.add(&served);
        }
        self.world.stop_scripts();
        self.world.run(LAST_HOLD);
        self.found.served.arrived = Default::default();
        for served in self.world.served.values() {
            self.found.served.add(&CallerStats { arrived: served.arrived, ..CallerStats::default() });
        }
        self.found.operations = self.world.served.get("trader").map_or(0, |served| served.successes);
        self.found.length = self.world.now;

        let (refusals, stats) = (self.refusals() - self.found.refused_in_outages, self.world.stats());
        let first_refusals = self
            .world
            .served
            .iter()
            .filter_map(|(bot, served)| Some(format!("{bot} at {:?}", served.first_refused?)));
        let limits = stats.limits.iter().filter(|(_, limit)| limit.refused > 0).map(|(name, _)| name.clone());
        let snapshot = self.world.limiter().snapshot().unwrap();
        let held = snapshot.pools.iter().find(|pool| pool.held > 0.0);
        let violations = [
            (refusals > 0).then(|| Violation::Refusals(refusals, limits.chain(first_refusals).collect())),
            (stats.duplicate_orders > 0).then_some(Violation::DuplicateOrders(stats.duplicate_orders)),
            held.map(|pool| Violation::Leftover(format!("{} of {}", pool.held, pool.name))),
        ];
        self.found.violations.extend(violations.into_iter().flatten());
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Violation::Refusals(count, clues) => write!(f, "{count} refusals: {}", clues.join(", ")),
            Violation::DuplicateOrders(count) => write!(f, "{count} duplicate orders"),
            Violation::Starved(how) => write!(f, "starved: {how}"),
            Violation::WorseOff(how) => write!(f, "worse off than without Tidegate: {how}"),
            Violation::Leftover(what) => write!(f, "still held at the end: {what}"),
        }
    }
}
