//! The statistics in a snapshot: what each bot spent on each route, which calls are waiting, and how long calls waited.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::json::{amounts, counts_by_millis, millis, required_millis};
use crate::ledger::activity::WAIT_BOUNDS_MS;
use crate::ledger::{Activity, Counts, Queued, Rolling, Row, Waits};
use crate::values::{Priority, Span, Time, Units};

/// How many calls were admitted, refused, shared or delayed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallCounts {
    /// How many got a permit.
    pub admitted: u64,
    /// How many of those have been sent, or are about to be.
    pub sent: u64,
    /// How many were refused unsent. An order that the order watch holds was admitted first.
    pub refused: u64,
    /// How many a gateway answered with another call's reply, at no cost.
    pub shared: u64,
    /// How many of those admitted had to wait.
    pub delayed: u64,
    /// How long those waited, in all.
    #[serde(rename = "waited_ms", serialize_with = "required_millis")]
    pub waited: Duration,
    /// How many an observing gateway would have delayed.
    pub would_delay: u64,
    /// How many it would have refused.
    pub would_refuse: u64,
}

/// One bot's calls to one route.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UsageSnapshot {
    /// The bot's name. Among very many bots, `(others)` stands for the lightest.
    pub bot: String,
    /// The route's name in the venue's file, or `(unlisted)`. Past 256 entries, `(others)` stands for the rest of a
    /// bot's routes.
    pub route: String,
    /// Its calls. These counts only rise, until the entry has been idle for an hour and is forgotten.
    pub calls: CallCounts,
    /// What they cost, in each pool.
    #[serde(serialize_with = "amounts")]
    pub spent: BTreeMap<String, f64>,
    /// Its calls within [`Snapshot::recent`](crate::Snapshot::recent).
    pub recent_calls: CallCounts,
    /// What those cost.
    #[serde(serialize_with = "amounts")]
    pub recent_spent: BTreeMap<String, f64>,
}

/// One bot's calls to one route that are waiting, and why.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QueueSnapshot {
    /// The bot's name.
    pub bot: String,
    /// The route's name.
    pub route: String,
    /// Their priority.
    pub priority: Priority,
    /// How many there are.
    pub calls: u64,
    /// How long the first has waited.
    #[serde(rename = "waited_ms", serialize_with = "required_millis")]
    pub waited: Duration,
    /// When the first is likely to go. `None` if it waits for a quota, which only the venue can refill.
    #[serde(rename = "goes_in_ms", serialize_with = "millis")]
    pub goes_in: Option<Duration>,
    /// The pool that blocks it, if one does.
    pub pool: Option<String>,
    /// Why it waits, for people.
    pub reason: String,
}

/// How long the calls of one priority took to get their permits.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WaitSnapshot {
    /// The priority.
    pub priority: Priority,
    /// How many got one.
    pub calls: u64,
    /// How long they took, in all.
    #[serde(rename = "waited_ms", serialize_with = "required_millis")]
    pub waited: Duration,
    /// A cumulative histogram: rising bounds, each with how many calls took no longer than that.
    #[serde(rename = "within_ms", serialize_with = "counts_by_millis")]
    pub within: Vec<(Duration, u64)>,
}

impl From<Counts> for CallCounts {
    fn from(counts: Counts) -> CallCounts {
        let Counts { admitted, refused, shared, delayed, waited, would_delay, would_refuse, unsent } = counts;
        let (sent, waited) = (admitted.saturating_sub(unsent), waited.duration());
        CallCounts { admitted, sent, refused, shared, delayed, waited, would_delay, would_refuse }
    }
}

impl Activity {
    pub(crate) fn usage(&self) -> Vec<UsageSnapshot> {
        let describe = |row: &Row| {
            let spent = |part: fn(&Rolling<Units>) -> Units| {
                row.spent.iter().map(|(pool, spent)| (pool.clone(), part(spent).to_f64())).collect()
            };
            UsageSnapshot {
                bot: row.bot.clone(),
                route: row.route.clone(),
                calls: row.calls.total.into(),
                spent: spent(|spent| spent.total),
                recent_calls: row.calls.recent().into(),
                recent_spent: spent(Rolling::recent),
            }
        };
        let mut usage: Vec<_> = self.rows.values().map(describe).collect();
        usage.sort_by(|a, b| (&a.bot, &a.route).cmp(&(&b.bot, &b.route)));
        usage
    }

    pub(crate) fn queues(&self, now: Time) -> Vec<QueueSnapshot> {
        let describe = |queued: Queued| QueueSnapshot {
            bot: queued.bot,
            route: queued.route,
            priority: queued.priority,
            calls: queued.calls,
            waited: (now - queued.since).duration(),
            goes_in: (queued.likely < Time::NEVER).then(|| (queued.likely - now).duration()),
            pool: queued.pool,
            reason: queued.why,
        };
        self.queues.iter().map(|(.., queued)| describe(queued.clone())).collect()
    }

    pub(crate) fn waits(&self) -> Vec<WaitSnapshot> {
        let describe = |(priority, waits): (&Priority, &Waits)| {
            let first =
                |count| waits.counts.iter().take(count).fold(0, |sum: u64, more| sum.saturating_add(*more));
            let bounds = WAIT_BOUNDS_MS.iter().map(|bound| Span::millis(*bound).duration());
            WaitSnapshot {
                priority: *priority,
                calls: first(waits.counts.len()),
                waited: waits.sum.duration(),
                within: bounds.zip((1..).map(first)).collect(),
            }
        };
        self.waits.iter().map(describe).collect()
    }
}
