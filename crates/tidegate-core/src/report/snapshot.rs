//! A read-only view of a ledger's pools, bans, breakers and bots, for `tidegate status`, the dashboard and metrics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use super::json::{amount, amounts, millis, required_millis};
use super::problem::Problem;
use super::usage::{CallCounts, QueueSnapshot, UsageSnapshot, WaitSnapshot};
use crate::ledger::{Ledger, Moment, Pool};
use crate::scheduler::notice::Notice;
use crate::spec::{Venue, built_in};
use crate::values::{BreakerState, Now, Priority, Span, Time};

/// One venue's budgets, pauses and bots, over all the processes on a store.
///
/// It serialises to one of the `venues` of `tidegate status --json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The name that the state is kept under: `binance`, or `binance@testnet` for another host.
    pub name: String,
    /// The same for people. It differs where venues share a budget, and then lists them.
    pub title: String,
    /// What is wrong now, worst first.
    pub problems: Vec<Problem>,
    /// How this machine's clock compares with the venue's, once a reply has stated the time.
    pub clock: Option<ClockSnapshot>,
    /// The pools in use, by name and scope.
    pub pools: Vec<PoolSnapshot>,
    /// The bans in force.
    pub bans: Vec<BanSnapshot>,
    /// The circuit breakers that are not closed.
    pub breakers: Vec<BreakerSnapshot>,
    /// The bots seen in the last hour.
    pub bots: Vec<BotSnapshot>,
    /// How many calls are waiting.
    pub waiting: u64,
    /// How many processes made a call in the last minute.
    pub processes: u64,
    /// What may need attention: unlisted routes, changed weights, limits that processes disagree on, a failing store.
    pub notices: Vec<Notice>,
    /// Who is waiting, and why: the 64 most urgent queues. Like the figures below, this can be a second behind.
    pub queues: Vec<QueueSnapshot>,
    /// Where the budget went, by bot and route.
    pub usage: Vec<UsageSnapshot>,
    /// How far back the recent figures in `usage` go: 5 to 10 minutes, once there have been calls for so long.
    #[serde(rename = "recent_ms", serialize_with = "required_millis")]
    pub recent: Duration,
    /// All calls. These counts and those below only rise, until the venue has been idle for a day.
    pub calls: CallCounts,
    /// How many replies had each verdict. `none` counts the calls that may have been sent and got no reply.
    pub replies: BTreeMap<String, u64>,
    /// How many calls were refused unsent, by [kind of error](crate::ErrorKind).
    pub refusals: BTreeMap<String, u64>,
    /// How long calls took to get their permits.
    pub waits: Vec<WaitSnapshot>,
}

/// One pool, for one IP, account, endpoint or instrument.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PoolSnapshot {
    /// The pool's name in the venue's file.
    pub name: String,
    /// Whose it is, such as `ip=default`. Empty for a pool that nobody has used.
    pub scope: String,
    /// `fixed`, `anchored`, `sliding`, `bucket`, `quota` or `earned`. More may be added.
    pub shape: &'static str,
    /// The limit in force.
    #[serde(serialize_with = "amount")]
    pub limit: f64,
    /// The limit in the venue's file or the settings. It differs from `limit` once another has been learned.
    #[serde(serialize_with = "amount")]
    pub configured_limit: f64,
    /// The window's length, or the time that a full bucket takes to drain. `None` for a quota.
    #[serde(rename = "period_ms", serialize_with = "millis")]
    pub period: Option<Duration>,
    /// What has been spent and still counts, outside traffic included.
    #[serde(serialize_with = "amount")]
    pub used: f64,
    /// The cost of calls that are in flight.
    #[serde(serialize_with = "amount")]
    pub held: f64,
    /// The part of `used` that is known only from the venue's reports.
    #[serde(serialize_with = "amount")]
    pub outside: f64,
    /// How far calls of each priority may fill the pool at this moment. The rest is in reserve.
    #[serde(serialize_with = "amounts")]
    pub ceilings: BTreeMap<Priority, f64>,
    /// The time left in a fixed or anchored window, once its end is known.
    #[serde(rename = "resets_in_ms", serialize_with = "millis")]
    pub resets_in: Option<Duration>,
    /// The time left in a pause.
    #[serde(rename = "paused_for_ms", serialize_with = "millis")]
    pub paused_for: Option<Duration>,
}

/// This machine's clock against a venue's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClockSnapshot {
    /// How many milliseconds this machine is ahead. It is negative if the machine is behind.
    pub ahead_ms: i64,
    /// How far off that figure can be, either way.
    pub margin_ms: u64,
}

/// A ban in force.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BanSnapshot {
    /// Who is banned, such as `ip=default`.
    pub scope: String,
    /// The time left.
    #[serde(rename = "ends_in_ms", serialize_with = "required_millis")]
    pub ends_in: Duration,
    /// How many bans there have been in a row, this one included.
    pub strikes: u32,
}

/// A circuit breaker that is not closed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BreakerSnapshot {
    /// Its route's `group`: by default `trading`, `account` or `market`.
    pub group: String,
    /// The address that the calls leave from, such as `ip=default`.
    pub scope: String,
    /// The bot whose calls it stops.
    pub bot: String,
    /// The route that has failed.
    pub route: String,
    /// Open or half open.
    pub state: BreakerState,
    /// The time until the next probe may go.
    #[serde(rename = "probes_in_ms", serialize_with = "required_millis")]
    pub probes_in: Duration,
}

/// One bot's calls.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BotSnapshot {
    /// The bot's name.
    pub name: String,
    /// How many of its calls got a permit.
    pub admitted: u64,
    /// How many did not.
    pub refused: u64,
}

impl Snapshot {
    /// The first pool of that name. For a pool per account or endpoint, search [`pools`](Snapshot::pools).
    pub fn pool(&self, name: &str) -> Option<&PoolSnapshot> {
        self.pools.iter().find(|pool| crate::values::names::same(&pool.name, name))
    }
}

impl Ledger {
    /// Describes this ledger. With a venue, its pools that nobody has used are listed too.
    pub fn snapshot(&mut self, name: &str, venue: Option<&Venue>, now: Now) -> Snapshot {
        let clock = self.venue.clock.wall_ahead(now).map(ClockSnapshot::between);
        let now = now.time;
        let moment = self.moment(now);
        self.venue.age(now);
        let mut activity = self.activity.clone();
        activity.age(now);
        let (mut pools, mut notices) = (Vec::new(), Vec::new());
        for pool in self.pools.values_mut().filter(|pool| now < pool.expires()) {
            pool.age(moment);
            pools.push(PoolSnapshot::of(pool, moment));
            notices.extend(Notice::disagreement(pool, now));
            notices.extend(Notice::low_quota(pool));
            notices.extend(Notice::lowered_limit(pool));
            notices.extend(pool.learned_costs(now).map(|cost| Notice::learned_cost(&pool.name, &cost)));
        }
        // Connections come and go, so a pool for one connection is shown only while it is paused or at least half full.
        let is_busy =
            |pool: &PoolSnapshot| pool.paused_for.is_some() || (pool.used + pool.held) * 2.0 >= pool.limit;
        pools.retain(|pool| !pool.scope.contains("connection=") || is_busy(pool));
        for rule in venue.iter().flat_map(|venue| &venue.pools) {
            if pools.iter().all(|pool| pool.name != rule.name) {
                pools.push(PoolSnapshot::of(&Pool::new(&rule.name, "", rule.limits, false, now), moment));
            }
        }
        pools.sort_by(|a, b| (&a.name, &a.scope).cmp(&(&b.name, &b.scope)));
        notices.sort_by(|a, b| (&a.subject, &a.text).cmp(&(&b.subject, &b.text)));
        notices.dedup();

        let peers = &self.venue.peers;
        notices.extend(peers.unlisted.iter().map(|(route, ..)| Notice::unlisted(route)));
        let overcharges = peers.overcharges.iter().filter(|(_, finding, _)| finding.is_convincing());
        notices.extend(
            overcharges.map(|(route, finding, _)| Notice::overcharge(route, finding.expected, finding.seen)),
        );
        let loops = self.venue.loops.iter().map(|(_, found, _)| found);
        notices.extend(loops.filter(|found| found.is_slowed()).map(Notice::looping));
        notices.extend(self.venue.guesses.iter().map(|(_, guess, _)| Notice::guess(guess)));
        let rejected: BTreeSet<&str> =
            self.venue.violations.0.iter().map(|violation| &*violation.scope).collect();
        notices.extend(rejected.into_iter().map(Notice::violation));
        let breakers = self.venue.breakers.iter().filter_map(|(_, breaker, _)| {
            Some(BreakerSnapshot {
                group: breaker.group.clone(),
                scope: breaker.ip.clone(),
                bot: breaker.bot.clone(),
                route: breaker.route.clone(),
                state: breaker.circuit.state(now),
                probes_in: (breaker.circuit.next_probe(now)? - now).duration(),
            })
        });
        let bans = self.venue.bans.0.iter().filter_map(|ban| {
            let ends_in = (ban.gate.paused_until(now)? - now).duration();
            Some(BanSnapshot { scope: ban.scope.clone(), ends_in, strikes: ban.strikes })
        });
        let mut bots: Vec<_> = (peers.bots.iter())
            .map(|(name, counts, _)| BotSnapshot {
                name: name.clone(),
                admitted: counts.admitted,
                refused: counts.refused,
            })
            .collect();
        bots.sort_by(|a, b| a.name.cmp(&b.name));
        // A process with waiting calls updates its entry every second, so an older count is that of a dead process.
        let alive = peers.processes.iter().filter(|(.., seen)| now < *seen + Span::secs(2));
        let mut snapshot = Snapshot {
            name: name.to_owned(),
            title: built_in::title_of(name),
            problems: Vec::new(),
            clock,
            pools,
            bans: bans.collect(),
            breakers: breakers.collect(),
            bots,
            waiting: alive.map(|(_, waiting, _)| u64::from(*waiting)).sum(),
            processes: peers.processes.iter().count() as u64,
            notices,
            queues: activity.queues(now),
            usage: activity.usage(),
            recent: activity.recent_span(now).duration(),
            calls: activity.totals.into(),
            waits: activity.waits(),
            replies: activity.replies.clone(),
            refusals: activity.refusals.clone(),
        };
        snapshot.problems = super::health::problems(&snapshot, &self.venue, &activity, now);
        snapshot
    }
}

impl ClockSnapshot {
    /// From the least and the most by which this machine can be ahead.
    pub(super) fn between((least, most): (Span, Span)) -> ClockSnapshot {
        let margin = (most - least).part(2);
        ClockSnapshot { ahead_ms: (least + margin).0 / 1_000, margin_ms: margin.as_millis() }
    }
}

impl PoolSnapshot {
    /// How much of the pool is used or held, where 1 is all of it.
    pub fn fullness(&self) -> f64 {
        (self.used + self.held) / self.limit.max(f64::MIN_POSITIVE)
    }

    fn of(pool: &Pool, moment: Moment) -> PoolSnapshot {
        let (limits, (used, outside)) = (&pool.limits, pool.meter.usage());
        let left = |until: Time| (until - moment.now).duration();
        PoolSnapshot {
            name: pool.name.clone(),
            scope: pool.scope.clone(),
            shape: limits.shape.as_str(),
            limit: (limits.limit + pool.meter.earned()).to_f64(),
            configured_limit: pool.agreement.limits.limit.to_f64(),
            period: limits.period_ms().map(Duration::from_millis),
            used: used.to_f64(),
            held: pool.holds.total().to_f64(),
            outside: outside.to_f64(),
            ceilings: Priority::ALL
                .map(|priority| (priority, pool.ceiling(priority, moment).to_f64()))
                .into(),
            resets_in: pool.meter.window_end(&moment.context(limits)).map(left),
            paused_for: pool.gate.paused_until(moment.now).map(left),
        }
    }
}
