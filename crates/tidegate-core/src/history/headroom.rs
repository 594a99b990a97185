//! Estimates how many more bots a venue's limits have room for, from what the present ones spend.
//!
//! A new bot is taken to run at the same address and to spend what the heaviest one does. It shares the pools that are
//! counted per IP, and those that are counted per account only if it uses the same account.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::usage::{StepPeak, UsageHistory, UsageStep};
use crate::ledger::Shape;
use crate::report::snapshot::{PoolSnapshot, Snapshot};
use crate::request::quote::Defaults;
use crate::spec::Venue;
use crate::spec::pools::{PoolRule, Scope};
use crate::values::{Call, Priority};

/// Less recent use than this is mostly a bot's start, and says little about the rest of its run.
const LEAST_TIME: Duration = Duration::from_secs(60);
const LEAST_CALLS: u64 = 20;
/// The stored usage is judged by its third busiest step, so that a restart or a single download does not decide.
const BUSY_STEPS: usize = 3;
/// Calls begin to wait before a pool is quite full, since they do not come evenly.
const FILLABLE: f64 = 0.9;
/// A shorter window fills and empties with each burst, so its level says less than the average does.
const LONG_WINDOW: Duration = Duration::from_secs(10);
/// Outside traffic is projected over a whole window from no smaller a part of it than this.
const LEAST_ELAPSED: f64 = 0.2;
/// A bot is throttled if it waits for this share of the time or has this share of its calls refused, while one of its
/// pools is at least [`BUSY`].
const THROTTLED: f64 = 0.1;
const BUSY: f64 = 0.7;
/// An estimate above this is not worth a figure.
const MOST_STATED: u64 = 100;

/// How much room a venue has left.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "estimate", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Headroom {
    /// There has been too little use to go by.
    Unknown,
    /// `bot` is held back by `pool`, which a new bot would share, so what it spends is less than it wants.
    Throttled { bot: String, pool: String },
    /// The room for bots like `bot`, in the tightest pool that every bot at the address shares, and in the tightest of
    /// its account. `is_from_history` tells that it goes by the stored usage, and not by the last minutes.
    Room { bot: String, per_ip: Option<Fit>, per_account: Option<Fit>, is_from_history: bool },
}

/// How many more bots fit into one pool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fit {
    /// The pool's name.
    pub pool: String,
    /// How many more bots it can take.
    pub bots: u64,
    /// How much of what bots may fill is in use, outside traffic included.
    pub used_percent: u64,
}

impl Headroom {
    /// The name under which `tidegate doctor --live` makes its calls.
    pub const PROBING_BOT: &str = "tidegate-doctor";

    /// Goes by the last minutes or by the busy part of `history`, whichever leaves less room. `venues` are those that
    /// spend this ledger's budget, whose files describe the pools that have been idle for too long to be in the snapshot.
    pub fn estimate(snapshot: &Snapshot, history: Option<&UsageHistory>, venues: &[Arc<Venue>]) -> Headroom {
        let pools = Pools { snapshot, venues };
        let calls: u64 = snapshot.usage.iter().map(|usage| usage.recent_calls.admitted).sum();
        // Once the bots have stopped, the average over the last minutes only sinks.
        let is_telling = snapshot.processes > 0 && snapshot.recent >= LEAST_TIME && calls >= LEAST_CALLS;
        let recent = if is_telling { pools.recent_loads() } else { Vec::new() };
        if let Some(throttled) = throttled(snapshot, &recent) {
            return throttled;
        }
        let steps = history.into_iter().flat_map(UsageHistory::steps);
        let mut stored: Vec<_> = steps.filter_map(|step| room_in(&pools.loads_in(&step), true)).collect();
        stored.sort_by_key(Headroom::tightness);
        let estimates = room_in(&recent, false).into_iter().chain(stored.into_iter().nth(BUSY_STEPS - 1));
        estimates.min_by_key(Headroom::tightness).unwrap_or(Headroom::Unknown)
    }

    /// How many more bots fit if each has an account of its own. `None` if no figure can be given.
    pub fn more_bots(&self) -> Option<u64> {
        match self {
            Headroom::Unknown => None,
            Headroom::Throttled { .. } => Some(0),
            Headroom::Room { per_ip, .. } => per_ip.as_ref().map(|fit| fit.bots),
        }
    }

    fn tightness(&self) -> [u64; 2] {
        let Headroom::Room { per_ip, per_account, .. } = self else { return [0; 2] };
        [per_ip, per_account].map(|fit| fit.as_ref().map_or(u64::MAX, |fit| fit.bots))
    }

    /// The estimate in sentences that name the venue.
    pub fn describe(&self, venue: &str) -> String {
        let (bot, per_ip, per_account, is_from_history) = match self {
            Headroom::Unknown => {
                return format!("{venue} has had too little use to tell how much room is left.");
            }
            Headroom::Throttled { bot, pool } => {
                return format!(
                    "{venue} has no room left: pool `{pool}` is holding bot `{bot}` back already."
                );
            }
            Headroom::Room { bot, per_ip, per_account, is_from_history } => {
                (bot, per_ip, per_account, *is_from_history)
            }
        };
        let more = |fit: &Fit| match fit.bots {
            0 => "no more bots".to_owned(),
            1 => "about 1 more bot".to_owned(),
            count if count > MOST_STATED => format!("over {MOST_STATED} more bots"),
            count => format!("about {count} more bots"),
        };
        let when =
            if is_from_history { "at the busiest time of the last day" } else { "in the last minutes" };
        let mut text = match per_ip {
            Some(fit) => format!(
                "{venue} has room for {} like `{bot}`: pool `{}` was {}% used {when}.",
                more(fit),
                fit.pool,
                fit.used_percent
            ),
            None => {
                format!("On {venue}, bot `{bot}` spends nothing that a bot with another account would share.")
            }
        };
        let shared_room = per_ip.as_ref().map_or(u64::MAX, |fit| fit.bots.min(MOST_STATED + 1));
        if let Some(fit) = per_account.as_ref().filter(|fit| fit.bots < shared_room) {
            text += &format!(" On the same account, pool `{}` has room for {}.", fit.pool, more(fit));
        }
        text
    }
}

/// One counter of a pool, and what is spent from it in each of its periods.
struct Load {
    size: Size,
    by_bot: BTreeMap<String, f64>,
    /// What all bots and any outside traffic spend.
    total: f64,
}

#[derive(Clone)]
struct Size {
    pool: String,
    is_per_ip: bool,
    /// What bots can spend in a period without waiting.
    capacity: f64,
    period: Duration,
    is_long_window: bool,
}

/// How full a counter has been seen to be, with the bots' own calls and with outside traffic.
#[derive(Clone, Copy, Default)]
struct Level {
    own: f64,
    outside: f64,
}

impl Size {
    /// `None` for a quota, which has no rate.
    fn of_rule(rule: &PoolRule) -> Option<Size> {
        let (limits, period) = (&rule.limits, Duration::from_millis(rule.limits.period_ms()?));
        Some(Size {
            pool: rule.name.clone(),
            is_per_ip: !rule.is_private(),
            capacity: (limits.usable - limits.floor).to_f64() * FILLABLE,
            period,
            is_long_window: limits.shape != Shape::Bucket && period >= LONG_WINDOW,
        })
    }

    fn of_snapshot(pool: &PoolSnapshot, rule: Option<&PoolRule>) -> Option<Size> {
        let is_private =
            || ["account=", "key=", "connection="].iter().any(|label| pool.scope.contains(label));
        // A window with a known end releases its reserves as that end nears, so its present ceilings say little.
        let priority = if pool.resets_in.is_some() { Priority::Cancel } else { Priority::Market };
        let period = pool.period?;
        Some(Size {
            pool: pool.name.clone(),
            is_per_ip: !rule.map_or_else(is_private, PoolRule::is_private),
            capacity: pool.ceilings.get(&priority).copied().unwrap_or(pool.limit) * FILLABLE,
            period,
            is_long_window: pool.shape != Shape::Bucket.as_str() && period >= LONG_WINDOW,
        })
    }
}

impl Load {
    /// `spent` is what each bot spent within `span`, over all the counters that have these `levels`. Spending is not
    /// recorded by counter, so the fullest is taken to get a share in proportion to its level.
    fn new(size: Size, spent: BTreeMap<String, f64>, span: Duration, levels: &[Level]) -> Load {
        let fullest =
            levels.iter().copied().max_by(|a, b| (a.own + a.outside).total_cmp(&(b.own + b.outside)));
        let (fullest, all_own) =
            (fullest.unwrap_or_default(), levels.iter().map(|level| level.own).sum::<f64>());
        let share = if fullest.own > 0.0 { fullest.own / all_own } else { 1.0 };
        let heaviest = spent.values().copied().fold(0.0, f64::max);
        let on_counter = (spent.values().sum::<f64>() * share).max(heaviest).max(f64::MIN_POSITIVE);
        let average = on_counter * size.period.div_duration_f64(span);
        // The level is above the average if the bots have run for only a part of the span.
        let own = if size.is_long_window { average.max(fullest.own) } else { average };
        let by_bot = spent.into_iter().map(|(bot, spent)| (bot, spent / on_counter * own)).collect();
        Load { size, by_bot, total: own + fullest.outside }
    }

    fn fullness(&self) -> f64 {
        self.total / self.size.capacity.max(f64::MIN_POSITIVE)
    }

    /// How many bots like this one would fill the rest. `None` if it spends nothing here.
    fn room_for(&self, bot: &str) -> Option<f64> {
        let spent = self.by_bot.get(bot).filter(|spent| **spent > 0.0)?;
        Some((self.size.capacity - self.total).max(0.0) / spent)
    }
}

/// What is known of a ledger's pools.
struct Pools<'a> {
    snapshot: &'a Snapshot,
    venues: &'a [Arc<Venue>],
}

impl Pools<'_> {
    fn rule(&self, pool: &str) -> Option<&PoolRule> {
        self.venues.iter().flat_map(|venue| &venue.pools).find(|rule| rule.name == pool).map(|rule| &**rule)
    }

    fn is_per_endpoint(&self, pool: &str) -> bool {
        self.rule(pool).is_some_and(|rule| rule.per.contains(&Scope::Endpoint))
    }

    fn counters(&self, pool: &str) -> impl Iterator<Item = &PoolSnapshot> {
        self.snapshot.pools.iter().filter(move |counter| counter.name == pool)
    }

    /// `None` for a pool that does not limit the rate of REST calls.
    fn size(&self, pool: &str) -> Option<Size> {
        let rule = self.rule(pool);
        if rule.map_or(!self.venues.is_empty(), |rule| rule.nonce.is_some()) {
            return None;
        }
        match self.counters(pool).max_by(|a, b| a.fullness().total_cmp(&b.fullness())) {
            Some(fullest) => Size::of_snapshot(fullest, rule),
            None => Size::of_rule(rule?),
        }
    }

    /// The scope and the size of a route's own counter, in a pool that has one for each endpoint.
    fn endpoint(&self, pool: &str, route: &str) -> Option<(String, Size)> {
        let call = Call::named(route);
        let quotes = self.venues.iter().filter_map(|venue| venue.quote(&call, &Defaults::default()).ok());
        let mut charges = quotes.filter(|quote| quote.unlisted.is_none()).flat_map(|quote| quote.charges);
        let charge = charges.find(|charge| charge.pool.name == pool)?;
        Some((charge.scope, Size::of_rule(&charge.pool)?))
    }

    fn recent_loads(&self) -> Vec<Load> {
        let mut counters = BTreeMap::<(&str, Option<String>), (Size, BTreeMap<String, f64>)>::new();
        for usage in &self.snapshot.usage {
            for (pool, spent) in usage.recent_spent.iter().filter(|(_, spent)| **spent > 0.0) {
                let counter = match self.is_per_endpoint(pool) {
                    true => self.endpoint(pool, &usage.route).map(|(scope, size)| (Some(scope), size)),
                    false => self.size(pool).map(|size| (None, size)),
                };
                if let Some((endpoint, size)) = counter {
                    let (_, by_bot) = counters.entry((pool, endpoint)).or_insert((size, BTreeMap::new()));
                    *by_bot.entry(usage.bot.clone()).or_default() += spent;
                }
            }
        }
        let load = |((pool, endpoint), (size, spent)): ((&str, Option<String>), _)| {
            let counters =
                self.counters(pool).filter(|counter| endpoint.as_ref().is_none_or(|it| *it == counter.scope));
            Load::new(size, spent, self.snapshot.recent, &Vec::from_iter(counters.map(level_of)))
        };
        counters.into_iter().map(load).collect()
    }

    fn loads_in(&self, step: &UsageStep<'_>) -> Vec<Load> {
        let load = |(pool, spent): (&&str, &BTreeMap<String, f64>)| {
            let peaks = step.peaks.get(pool).map_or(&[][..], Vec::as_slice);
            let level = |peak: &StepPeak| Level { own: peak.used - peak.outside, outside: peak.outside };
            let size = self.size(pool)?;
            if !self.is_per_endpoint(pool) {
                return Some(Load::new(
                    size,
                    spent.clone(),
                    step.length,
                    &Vec::from_iter(peaks.iter().map(level)),
                ));
            }
            // The stored spending is not by route, so only the peak of the fullest endpoint shows how tight the pool was.
            let peak = peaks.iter().max_by(|a, b| (a.used / a.limit).total_cmp(&(b.used / b.limit)))?;
            let size = Size {
                capacity: peak.limit * FILLABLE,
                period: Duration::ZERO,
                is_long_window: true,
                ..size
            };
            Some(Load::new(size, spent.clone(), step.length, &[level(peak)]))
        };
        step.spent.iter().filter_map(load).collect()
    }
}

fn level_of(counter: &PoolSnapshot) -> Level {
    let left =
        counter.resets_in.zip(counter.period).map_or(0.0, |(left, period)| left.div_duration_f64(period));
    Level { own: counter.used - counter.outside, outside: counter.outside / (1.0 - left).max(LEAST_ELAPSED) }
}

/// `(others)` stands for many bots, and Tidegate's own searches and probes are not bots.
fn is_a_bot(name: &str) -> bool {
    !name.starts_with('(') && !["tidegate-search", Headroom::PROBING_BOT].contains(&name)
}

fn throttled(snapshot: &Snapshot, loads: &[Load]) -> Option<Headroom> {
    let is_held_back = |bot: &&String| {
        let rows =
            || snapshot.usage.iter().filter(|usage| usage.bot == **bot).map(|usage| &usage.recent_calls);
        let waited: Duration = rows().map(|calls| calls.waited).sum();
        let refused: u64 = rows().map(|calls| calls.refused + calls.would_refuse + calls.would_delay).sum();
        let all: u64 = rows().map(|calls| calls.admitted + calls.refused).sum();
        waited.div_duration_f64(snapshot.recent) >= THROTTLED || refused as f64 > all as f64 * THROTTLED
    };
    let busy = loads.iter().filter(|load| load.size.is_per_ip && load.fullness() >= BUSY);
    let load = busy.max_by(|a, b| a.fullness().total_cmp(&b.fullness()))?;
    let bot = load.by_bot.keys().filter(|bot| is_a_bot(bot)).find(is_held_back)?;
    Some(Headroom::Throttled { bot: bot.clone(), pool: load.size.pool.clone() })
}

/// The room for copies of the bot that takes the largest share of any pool, with pools per IP counting first.
fn room_in(loads: &[Load], is_from_history: bool) -> Option<Headroom> {
    let spenders =
        loads.iter().flat_map(|load| load.by_bot.iter().map(move |(bot, spent)| (load, bot, spent)));
    let ranked = spenders
        .filter(|(_, bot, _)| is_a_bot(bot))
        .filter_map(|(load, bot, spent)| Some(((!load.size.is_per_ip, load.room_for(bot)?, -spent), bot)));
    let (_, bot) = ranked.min_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal))?;
    let tightest = |is_per_ip: bool| {
        let alike = loads.iter().filter(|load| load.size.is_per_ip == is_per_ip);
        let (room, load) =
            alike.filter_map(|load| Some((load.room_for(bot)?, load))).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let used_percent = (load.fullness() * 100.0).round() as u64;
        Some(Fit { pool: load.size.pool.clone(), bots: room as u64, used_percent })
    };
    Some(Headroom::Room {
        bot: bot.clone(),
        per_ip: tightest(true),
        per_account: tightest(false),
        is_from_history,
    })
}
