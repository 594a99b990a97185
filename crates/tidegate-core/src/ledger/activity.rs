//! Statistics for `tidegate status` and the dashboard: what each bot spent on each route, and which calls are waiting.
//! No decision depends on them, so they have a record of their own, which admitting a call does not have to read.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Key, Owner};
use crate::values::{Priority, Span, Time, Units};

pub(crate) const ACTIVITY_KEY: Key = 1;
/// The "recent" figures cover the current period of this length and the one before it.
const PERIOD: Span = Span::secs(300);
/// How many periods an idle row is kept for, unless the table is full.
const IDLE_PERIODS: i64 = 12;
const MOST_ROWS: usize = 256;
/// The bot and route name of the row that counts everything for which the table has no space.
const OTHERS: &str = "(others)";
const MOST_QUEUES: usize = 64;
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
        };
    }
}

/// A running total, with the parts of it that were added in the current and the previous period.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rolling<T> {
    pub(crate) total: T,
    previous: T,
    present: T,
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

/// The statistics of one bot's calls to one route.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) bot: String,
    pub(crate) route: String,
    pub(crate) calls: Rolling<Counts>,
    /// The cost, by pool name.
    pub(crate) spent: BTreeMap<String, Rolling<Units>>,
    last_period: i64,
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
    began: Option<(Time, i64)>,
    pub(crate) totals: Counts,
    /// Keyed by a hash of the bot and the route.
    pub(crate) rows: BTreeMap<u64, Row>,
    pub(crate) replies: BTreeMap<String, u64>,
    pub(crate) refusals: BTreeMap<String, u64>,
    pub(crate) waits: BTreeMap<Priority, Waits>,
    /// Each queue, with its process and the time at which that published it.
    pub(crate) queues: Vec<(Owner, Time, Queued)>,
}

impl Activity {
    pub(crate) fn age(&mut self, now: Time) {
        self.queues.retain(|(_, described, _)| now < *described + QUEUES_LAST);
        let (began, period) = self.began.get_or_insert((now, 0));
        let passed = ((now - *began).0 / PERIOD.0).saturating_sub(*period);
        if passed > 0 {
            *period += passed;
            let oldest = *period - if self.rows.len() < MOST_ROWS { IDLE_PERIODS } else { 1 };
            self.rows.retain(|_, row| row.last_period >= oldest);
            for row in self.rows.values_mut() {
                row.calls.roll(passed);
                for spent in row.spent.values_mut() {
                    spent.roll(passed);
                }
            }
        }
    }

    pub(crate) fn recent_span(&self, now: Time) -> Span {
        self.began
            .map_or(Span::ZERO, |(began, period)| now - (began + PERIOD * period.saturating_sub(1).max(0)))
    }

    pub(crate) fn count(&mut self, bot: &str, route: &str, calls: Counts) {
        self.totals += calls;
        self.row(bot, route).calls.add(calls);
    }

    pub(crate) fn spend<'a>(
        &mut self,
        bot: &str,
        route: &str,
        costs: impl Iterator<Item = (&'a str, Units)>,
    ) {
        let row = self.row(bot, route);
        for (pool, cost) in costs.filter(|(_, cost)| !cost.is_zero()) {
            change(&mut row.spent, pool, |spent| spent.add(cost));
        }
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
            self.count(&row.bot, &row.route, row.calls.total);
            self.spend(&row.bot, &row.route, row.spent.iter().map(|(pool, spent)| (&**pool, spent.total)));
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

    fn row(&mut self, bot: &str, route: &str) -> &mut Row {
        let key = |bot: &str, route: &str| xxh3_64_with_seed(route.as_bytes(), xxh3_64(bot.as_bytes()));
        let has_space = self.rows.len() < MOST_ROWS || self.rows.contains_key(&key(bot, route));
        let (bot, route) = if has_space { (bot, route) } else { (OTHERS, OTHERS) };
        let fresh = || Row { bot: bot.to_owned(), route: route.to_owned(), ..Row::default() };
        let row = self.rows.entry(key(bot, route)).or_insert_with(fresh);
        row.last_period = self.began.map_or(0, |(_, period)| period);
        row
    }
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
