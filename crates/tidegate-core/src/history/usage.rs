//! A week of each venue's usage, in steps of five minutes: how full each pool got, and what each bot spent.
//!
//! Any process may sample a ledger and write what it saw. Figures are merged by taking the higher, so nothing is counted
//! twice, and the processes need not agree on who samples.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::ledger::activity::PERIOD as STEP;
use crate::report::snapshot::Snapshot;
use crate::spec::built_in;
use crate::values::{Now, Priority, Span, Time, Units, UnixTime};

/// How long usage is kept.
pub const USAGE_KEPT_FOR: Span = Span::secs(7 * 86_400);
const HOUR: Span = Span::secs(3_600);
const STEPS_IN_AN_HOUR: usize = (HOUR.0 / STEP.0) as usize;
/// An hour keeps this many of the fullest pools, and this many of the largest sums that a bot spent in a pool. Together
/// they bound a venue's week at about 6 MB.
const MOST_POOLS: usize = 48;
const MOST_SPENDERS: usize = 256;
const MOST_VENUES: usize = 100;
/// A process whose store is failing keeps the samples of this many hours, over all its venues.
const MOST_UNWRITTEN: usize = 100;

/// A pool at its fullest within one step: what was used or held, the part of that from outside traffic, the ceiling of
/// market reads, and the limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Peak([f32; 4]);

impl Peak {
    fn fullness(self) -> f32 {
        self.0[0] / self.0[3].max(f32::MIN_POSITIVE)
    }
}

fn higher(one: Option<Peak>, other: Option<Peak>) -> Option<Peak> {
    other.into_iter().chain(one).max_by(|a, b| a.fullness().total_cmp(&b.fullness()))
}

/// One hour of one venue's usage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageHour {
    /// By a pool's name and scope.
    pools: BTreeMap<(String, String), [Option<Peak>; STEPS_IN_AN_HOUR]>,
    /// By a bot's name and a pool's.
    spent: BTreeMap<(String, String), [Units; STEPS_IN_AN_HOUR]>,
}

impl UsageHour {
    /// How long a store must keep the record after writing it.
    pub const LASTS: Span = Span(USAGE_KEPT_FOR.0 + HOUR.0);

    /// The key of a ledger's record for an hour, counted from 1970.
    pub fn key(ledger: &str, hour: i64) -> String {
        format!("usage/{hour}/{ledger}")
    }

    /// Takes in what a process has sampled.
    pub fn merge(&mut self, sampled: &UsageHour) {
        for (name, peaks) in &sampled.pools {
            let own = self.pools.entry(name.clone()).or_default();
            *own = std::array::from_fn(|step| higher(own[step], peaks[step]));
        }
        for (name, spent) in &sampled.spent {
            let own = self.spent.entry(name.clone()).or_default();
            *own = std::array::from_fn(|step| own[step].max(spent[step]));
        }
        self.trim();
    }

    fn trim(&mut self) {
        keep_highest(&mut self.pools, MOST_POOLS, |peaks| fullest(peaks));
        keep_highest(&mut self.spent, MOST_SPENDERS, |spent| spent.iter().copied().sum::<Units>().to_f64());
    }
}

fn fullest(peaks: &[Option<Peak>]) -> f64 {
    peaks.iter().copied().fold(None, higher).map_or(0.0, Peak::fullness).into()
}

fn keep_highest<K: Ord, V>(map: &mut BTreeMap<K, V>, count: usize, rank: impl Fn(&V) -> f64) {
    if map.len() > count {
        let mut ranked: Vec<_> =
            std::mem::take(map).into_iter().map(|entry| (rank(&entry.1), entry)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        map.extend(ranked.into_iter().take(count).map(|(_, entry)| entry));
    }
}

/// The ledgers that have usage, each with its latest hour.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Venues(BTreeMap<String, i64>);

impl Venues {
    /// Its key in the store.
    pub const KEY: &str = "usage";

    /// Notes that a ledger has a record for this hour.
    pub fn add(&mut self, ledger: &str, hour: i64) {
        let latest = self.0.entry(ledger.to_owned()).or_default();
        *latest = hour.max(*latest);
        keep_highest(&mut self.0, MOST_VENUES, |hour| *hour as f64);
    }

    /// An empty history for each ledger that has been used in the last `length`, with about `points` steps.
    pub fn histories(&self, length: Span, points: i64, now: UnixTime) -> impl Iterator<Item = UsageHistory> {
        let length = length.clamp(STEP, USAGE_KEPT_FOR);
        let step = STEP * (length.0 / STEP.0 / points.max(1)).max(1);
        let last = Time(now.0).round_down(step);
        let (start, steps) = (UnixTime((last - length + step).round_down(step).0), length.0 / step.0);
        let used = self.0.iter().filter(move |(_, latest)| **latest >= start.0 / HOUR.0);
        used.map(move |(ledger, _)| UsageHistory {
            ledger: ledger.clone(),
            start,
            step,
            steps: usize::try_from(steps).unwrap_or_default() + usize::from(length.0 % step.0 != 0),
            pools: BTreeMap::new(),
            spent: BTreeMap::new(),
        })
    }
}

/// What one process has sampled and not yet written, by hour and ledger.
#[derive(Debug, Default)]
pub struct UsageSamples(pub BTreeMap<(i64, String), UsageHour>);

impl UsageSamples {
    /// Adds a ledger's present state. `snapshot` is that ledger's.
    pub fn add(&mut self, ledger: &Ledger, snapshot: &Snapshot, now: Now) {
        // A ledger counts spending in steps of its own clock, which is seldom far from the calendar. Rounding the gap
        // between them makes every process file a step under the same time.
        let gap = Span(Time((now.wall - now.time + STEP.part(2)).0).round_down(STEP).0);
        let present = (now.time.round_down(STEP) + gap).0 / STEP.0;
        let mut sampled = BTreeMap::<i64, UsageHour>::new();
        let place = |step: i64| {
            (step.div_euclid(STEPS_IN_AN_HOUR as i64), step.rem_euclid(STEPS_IN_AN_HOUR as i64) as usize)
        };

        for pool in snapshot.pools.iter().filter(|pool| pool.fullness() > 0.0) {
            let ceiling = pool.ceilings.get(&Priority::Market).copied().unwrap_or(pool.limit);
            let peak =
                Peak([pool.used + pool.held, pool.outside, ceiling, pool.limit].map(|amount| amount as f32));
            let ((hour, at), name) = (place(present), (pool.name.clone(), pool.scope.clone()));
            sampled.entry(hour).or_default().pools.entry(name).or_default()[at] = Some(peak);
        }
        let mut activity = ledger.activity.clone();
        activity.age(now.time);
        for (row, (pool, spent)) in
            activity.rows.values().flat_map(|row| row.spent.iter().map(move |spent| (row, spent)))
        {
            for (step, cost) in [(present - 1, spent.previous), (present, spent.present)] {
                if !cost.is_zero() {
                    let ((hour, at), name) = (place(step), (row.bot.clone(), pool.clone()));
                    sampled.entry(hour).or_default().spent.entry(name).or_default()[at] += cost;
                }
            }
        }
        for (hour, usage) in sampled {
            self.0.entry((hour, snapshot.name.clone())).or_default().merge(&usage);
        }
        while self.0.len() > MOST_UNWRITTEN {
            self.0.pop_first();
        }
    }
}

/// One venue's usage over a range of time, in even steps.
#[derive(Debug)]
pub struct UsageHistory {
    /// The ledger's name.
    pub ledger: String,
    start: UnixTime,
    step: Span,
    steps: usize,
    pools: BTreeMap<(String, String), Vec<Option<Peak>>>,
    spent: BTreeMap<(String, String), Vec<Units>>,
}

/// One step of a venue's usage, by pool.
pub(super) struct UsageStep<'a> {
    pub(super) length: std::time::Duration,
    /// What each bot spent.
    pub(super) spent: BTreeMap<&'a str, BTreeMap<String, f64>>,
    /// Each of the pool's counters at its fullest.
    pub(super) peaks: BTreeMap<&'a str, Vec<StepPeak>>,
}

pub(super) struct StepPeak {
    pub(super) used: f64,
    pub(super) outside: f64,
    pub(super) limit: f64,
}

impl UsageHistory {
    pub(super) fn steps(&self) -> impl Iterator<Item = UsageStep<'_>> {
        (0..self.steps).map(|at| {
            let mut step =
                UsageStep { length: self.step.duration(), spent: BTreeMap::new(), peaks: BTreeMap::new() };
            for ((bot, pool), spent) in self.spent.iter().filter(|(_, spent)| !spent[at].is_zero()) {
                step.spent.entry(pool).or_default().insert(bot.clone(), spent[at].to_f64());
            }
            for ((pool, _), peaks) in &self.pools {
                if let Some([used, outside, _, limit]) = peaks[at].map(|peak| peak.0.map(f64::from)) {
                    step.peaks.entry(pool).or_default().push(StepPeak { used, outside, limit });
                }
            }
            step
        })
    }

    /// The hours whose records it needs.
    pub fn hours(&self) -> RangeInclusive<i64> {
        self.start.0 / HOUR.0..=((self.start + self.step * self.steps as i64).0 - 1) / HOUR.0
    }

    /// Adds the record of one of those hours.
    pub fn add(&mut self, hour: i64, usage: UsageHour) {
        let place = |step: usize| {
            let since_start = UnixTime(0) + HOUR * hour + STEP * step as i64 - self.start;
            usize::try_from(since_start.0.div_euclid(self.step.0)).ok().filter(|at| *at < self.steps)
        };
        let places: Vec<_> = (0..STEPS_IN_AN_HOUR).filter_map(|step| Some((step, place(step)?))).collect();
        for (name, peaks) in usage.pools {
            let own = self.pools.entry(name).or_insert_with(|| vec![None; self.steps]);
            for &(step, at) in &places {
                own[at] = higher(own[at], peaks[step]);
            }
        }
        for (name, spent) in usage.spent {
            let own = self.spent.entry(name).or_insert_with(|| vec![Units::ZERO; self.steps]);
            for &(step, at) in &places {
                own[at] += spent[step];
            }
        }
        // Over a week, far more names can come and go than one hour holds.
        keep_highest(&mut self.pools, 2 * MOST_POOLS, |peaks| fullest(peaks));
        keep_highest(&mut self.spent, 2 * MOST_SPENDERS, |spent| {
            spent.iter().copied().sum::<Units>().to_f64()
        });
    }
}

/// Each pool has a `peaks` entry for each step, which is null or as [`Peak`] has it, and each bot a `spent` entry.
impl Serialize for UsageHistory {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Pool<'a> {
            pool: &'a str,
            scope: &'a str,
            peaks: &'a [Option<Peak>],
        }
        #[derive(Serialize)]
        struct Bot<'a> {
            bot: &'a str,
            pool: &'a str,
            spent: Vec<f64>,
        }
        #[derive(Serialize)]
        struct Venue<'a> {
            name: &'a str,
            title: String,
            start_ms: u64,
            step_ms: u64,
            pools: Vec<Pool<'a>>,
            bots: Vec<Bot<'a>>,
        }
        let pools = self.pools.iter().map(|((pool, scope), peaks)| Pool { pool, scope, peaks });
        let bots = self.spent.iter().map(|((bot, pool), spent)| Bot {
            bot,
            pool,
            spent: spent.iter().map(|spent| spent.to_f64()).collect(),
        });
        Venue {
            name: &self.ledger,
            title: built_in::title_of(&self.ledger),
            start_ms: Span(self.start.0).as_millis(),
            step_ms: self.step.as_millis(),
            pools: pools.filter(|pool| pool.peaks.iter().any(Option::is_some)).collect(),
            bots: bots.filter(|bot| bot.spent.iter().any(|spent| *spent > 0.0)).collect(),
        }
        .serialize(serializer)
    }
}
