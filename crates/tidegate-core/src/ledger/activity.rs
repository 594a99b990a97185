//! Statistics for `tidegate status` and the dashboard: what each bot spent on each route, and which calls are waiting.
//! No decision depends on them, so they have a record of their own, which admitting a call does not have to read.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::outcomes::{MOST_TICKS, Outcomes, TICK};
use super::{Key, Owner};
use crate::values::{Priority, Span, Time, Units};

pub(crate) const ACTIVITY_KEY: Key = 1;
/// The "recent" figures cover the current period of this length and the one before it. Periods start at its multiples.
pub(crate) const PERIOD: Span = Span::secs(300);
/// How many periods an idle row is kept for, unless the table is full.
const IDLE_PERIODS: i64 = 12;
/// Past this many pairs of a bot and a route, a bot's further routes share one row.
const MOST_PAIRS: usize = 256;
/// Past this many rows in all, the bot with the lightest shared row gives it up.
const MOST_ROWS: usize = MOST_PAIRS + 64;
/// The name that stands for the routes, or the bots, for which the table has no space.
const OTHERS: &str = "(others)";
pub(crate) const MOST_QUEUES: usize = 64;
/// A process with waiting calls republishes its queues every second or two. After this long it is presumed dead.
const QUEUES_LAST: Span = Span::secs(4);
/// The upper bounds of the buckets in the histogram of waits.
pub(crate) const WAIT_BOUNDS_MS: [i64; 8] = [5, 25, 100, 250, 1_000, 2_500, 10_000, 60_000];

/// What became of some calls. [`CallCounts`](crate::CallCounts) describes each field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub(crate) admitted: u64,
    pub(crate) refused: u64,
    pub(crate) shared: u64,
    pub(crate) delayed: u64,
    pub(crate) waited: Span,
    pub(crate) would_delay: u64,
    pub(crate) would_refuse: u64,
    /// How many of those admitted never left.
    pub(crate) unsent: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Counts) {
        *self = Counts {
            admitted: self.admitted.saturating_add(more.admitted),
            refused: self.refused.saturating_add(more.refused),
            shared: self.shared.saturating_add(more.shared),
            delayed: self.delayed.saturating_add(more.delayed),
            waited: self.waited + more.waited,
            would_delay: self.would_delay.saturating_add(more.would_delay),
            would_refuse: self.would_refuse.saturating_add(more.would_refuse),
            unsent: self.unsent.saturating_add(more.unsent),
        };
    }
}

/// A running total, with the parts of it that were added in the current and the previous period.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rolling<T> {
    pub(crate) total: T,
    pub(crate) previous: T,
    pub(crate) present: T,
}

impl<T: AddAssign + Copy + Default> Rolling<T> {
    fn add(&mut self, more: T) {
        self.total += more;
        self.present += more;
    }

    /// Starts a new period, `periods` after the current one.
    fn roll(&mut self, periods: i64) {
        let ended = std::mem::take(&mut self.present);
        self.previous = if periods == 1 { ended } else { T::default() };
    }

    pub(crate) fn recent(&self) -> T {
        let mut sum = self.previous;
        sum += self.present;
        sum
    }
}

impl<T: AddAssign> AddAssign for Rolling<T> {
    fn add_assign(&mut self, more: Rolling<T>) {
        self.total += more.total;
        self.previous += more.previous;
        self.present += more.present;
    }
}

/// The statistics of one bot's calls to one route.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) bot: String,
    pub(crate) route: String,
    pub(crate) calls: Rolling<Counts>,
    /// The cost, by pool name.
    pub(crate) spent: BTreeMap<String, Rolling<Units>>,
    pub(super) last_period: i64,
    pub(crate) outcomes: Outcomes,
    /// The weight of the row whose place this one took. Without it, each newcomer would be the next to go.
    pub(super) head_start: Units,
}

impl Row {
    pub(crate) fn spend<'a>(&mut self, costs: impl Iterator<Item = (&'a str, Units)>) {
        for (pool, cost) in costs.filter(|(_, cost)| !cost.is_zero()) {
            change(&mut self.spent, pool, |spent| spent.add(cost));
        }
    }

    fn weight(&self) -> Units {
        self.head_start + self.spent.values().map(|spent| spent.total).sum()
    }

    fn absorb(&mut self, other: Row) {
        self.calls += other.calls;
        for (pool, spent) in other.spent {
            *self.spent.entry(pool).or_default() += spent;
        }
        self.outcomes.merge(&other.outcomes);
    }
}

/// A histogram of how long calls waited to be admitted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Waits {
    /// One for each of [`WAIT_BOUNDS_MS`], and one for longer waits.
    pub(crate) counts: [u64; WAIT_BOUNDS_MS.len() + 1],
    pub(crate) sum: Span,
}

/// The calls of one bot to one route that are waiting in one process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Queued {
    pub(crate) bot: String,
    pub(crate) route: String,
    pub(crate) priority: Priority,
    pub(crate) calls: u64,
    pub(crate) since: Time,
    /// When the first of them is likely to be admitted.
    pub(crate) likely: Time,
    pub(crate) pool: Option<String>,
    pub(crate) why: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// When counting began, and the number of the current period since then.
    pub(super) began: Option<(Time, i64)>,
    pub(crate) totals: Counts,
    /// Keyed by a hash of the bot and the route.
    pub(crate) rows: BTreeMap<u64, Row>,
    pub(crate) replies: BTreeMap<String, u64>,
    pub(crate) refusals: BTreeMap<String, u64>,
    pub(crate) waits: BTreeMap<Priority, Waits>,
    /// Each queue, with its process and the time at which that published it.
    pub(crate) queues: Vec<(Owner, Time, Queued)>,
    /// When the rows' outcomes next move on.
    pub(super) next_tick: Time,
}

impl Activity {
    pub(crate) fn age(&mut self, now: Time) {
        self.queues.retain(|(_, described, _)| now < *described + QUEUES_LAST);
        if self.next_tick <= now {
            self.tick(now);
        }
    }

    fn tick(&mut self, now: Time) {
        let ticks = ((now - self.next_tick).0 / TICK.0 + 1).min(MOST_TICKS.into());
        self.next_tick = now.round_down(TICK) + TICK;
        for row in self.rows.values_mut() {
            for _ in 0..ticks {
                row.outcomes.tick();
            }
        }
        let (began, period) = self.began.get_or_insert((now, 0));
        let passed = ((now - began.round_down(PERIOD)).0 / PERIOD.0).saturating_sub(*period);
        if passed > 0 {
            *period += passed;
            let oldest = *period - if self.rows.len() < MOST_PAIRS { IDLE_PERIODS } else { 1 };
            self.rows.retain(|_, row| row.last_period >= oldest);
            for row in self.rows.values_mut() {
                if row.last_period < *period - 1 {
                    row.outcomes.forget_calls();
                }
                row.calls.roll(passed);
                for spent in row.spent.values_mut() {
                    spent.roll(passed);
                }
            }
        }
    }

    pub(crate) fn recent_span(&self, now: Time) -> Span {
        self.began.map_or(Span::ZERO, |(began, _)| now - began.max(now.round_down(PERIOD) - PERIOD))
    }

    /// Adds to the counts, and returns the row for whatever else there is to add.
    pub(crate) fn count(&mut self, bot: &str, route: &str, calls: Counts) -> &mut Row {
        self.totals += calls;
        let row = self.row(bot, route);
        row.calls.add(calls);
        row
    }

    pub(crate) fn record_wait(&mut self, priority: Priority, wait: Span) {
        let waits = self.waits.entry(priority).or_default();
        let count = &mut waits.counts[WAIT_BOUNDS_MS.partition_point(|bound| Span::millis(*bound) < wait)];
        *count = count.saturating_add(1);
        waits.sum = waits.sum + wait;
    }

    /// Adds what one process has counted since it last wrote to the store.
    pub(crate) fn merge(&mut self, counted: &Activity) {
        for row in counted.rows.values() {
            let own = self.count(&row.bot, &row.route, row.calls.total);
            own.spend(row.spent.iter().map(|(pool, spent)| (&**pool, spent.total)));
            own.outcomes.merge(&row.outcomes);
        }
        for (verdict, count) in &counted.replies {
            increment(&mut self.replies, verdict, *count);
        }
        for (kind, count) in &counted.refusals {
            increment(&mut self.refusals, kind, *count);
        }
        for (priority, more) in &counted.waits {
            let waits = self.waits.entry(*priority).or_default();
            waits.counts = std::array::from_fn(|at| waits.counts[at].saturating_add(more.counts[at]));
            waits.sum = waits.sum + more.sum;
        }
    }

    /// Replaces one process's queues. If there are too many, the most urgent are kept, and among those the oldest.
    pub(crate) fn set_queues(&mut self, owner: Owner, queues: Vec<Queued>, now: Time) {
        self.queues.retain(|(process, ..)| *process != owner);
        self.queues.extend(queues.into_iter().map(|queued| (owner, now, queued)));
        self.queues.sort_by_key(|(.., queued)| (queued.priority, queued.since));
        self.queues.truncate(MOST_QUEUES);
    }

    pub(crate) fn row(&mut self, bot: &str, route: &str) -> &mut Row {
        let (mut key, mut route, mut head_start) = (key_of(bot, route), route, Units::ZERO);
        if self.rows.len() >= MOST_PAIRS && !self.rows.contains_key(&key) {
            (key, route) = (key_of(bot, OTHERS), OTHERS);
            if self.rows.len() >= MOST_ROWS && bot != OTHERS && !self.rows.contains_key(&key) {
                head_start = self.evict_lightest();
            }
        }
        let fresh = || Row { bot: bot.to_owned(), route: route.to_owned(), head_start, ..Row::default() };
        let row = self.rows.entry(key).or_insert_with(fresh);
        row.last_period = self.began.map_or(0, |(_, period)| period);
        row
    }

    /// Moves the lightest of the bots' shared rows into the row for all other bots, and returns its weight. This is the
    /// Space-Saving algorithm, which keeps the heaviest bots however many come and go.
    fn evict_lightest(&mut self) -> Units {
        let shared = self.rows.iter().filter(|(_, row)| row.route == OTHERS && row.bot != OTHERS);
        let lightest = shared.min_by_key(|(_, row)| row.weight()).map(|(key, _)| *key);
        let Some(row) = lightest.and_then(|key| self.rows.remove(&key)) else { return Units::ZERO };
        let weight = row.weight();
        self.row(OTHERS, OTHERS).absorb(row);
        weight
    }
}

fn key_of(bot: &str, route: &str) -> u64 {
    xxh3_64_with_seed(route.as_bytes(), xxh3_64(bot.as_bytes()))
}

pub(crate) fn increment(counts: &mut BTreeMap<String, u64>, name: &str, by: u64) {
    change(counts, name, |count| *count = count.saturating_add(by));
}

/// Changes the value under `name`, which starts as the default. Unlike `entry`, this allocates only for a new name.
fn change<V: Default>(map: &mut BTreeMap<String, V>, name: &str, change: impl FnOnce(&mut V)) {
    match map.get_mut(name) {
        Some(value) => change(value),
        None => change(map.entry(name.to_owned()).or_default()),
    }
}
