//! `/metrics`: the status, for Prometheus.
//!
//! No label takes its values from callers without a bound: scopes are left out, and the store caps bots and routes.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;
use tidegate::embed::journal::JournalItem;
use tidegate::{CallCounts, PoolSnapshot, Problem, Snapshot};

use super::status::{JournalStatus, Status};

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// These series are reported as zero before their first event, or Prometheus would miss that event.
const ALARMING_VERDICTS: [&str; 4] = ["rate_limited", "banned", "ambiguous", "none"];

type Samples<'a> = Vec<(Vec<(&'static str, &'a str)>, f64)>;
type Family = (&'static str, MetricType, &'static str, fn(&Snapshot) -> Samples<'_>);

/// Each of these has a `venue` label too.
const BY_VENUE: [Family; 20] = [
    ("pool_limit", Gauge, "A pool's limit", |venue| by_pool(venue, |pool| pool.limit)),
    ("pool_used", Gauge, "What is spent and still counts", |venue| by_pool(venue, |pool| pool.used)),
    ("pool_held", Gauge, "The cost of calls that are out", |venue| by_pool(venue, |pool| pool.held)),
    ("pool_outside", Gauge, "What only the venue has reported", |venue| by_pool(venue, |pool| pool.outside)),
    ("pool_ceiling", Gauge, "How far a priority may fill a pool", |venue| {
        let ceilings =
            fullest(venue).flat_map(|pool| pool.ceilings.iter().map(move |ceiling| (pool, ceiling)));
        ceilings
            .map(|(pool, (to, most))| (vec![("pool", &*pool.name), ("priority", to.as_str())], *most))
            .collect()
    }),
    ("pool_paused_seconds", Gauge, "The time left in a pool's longest pause", |venue| {
        let namesakes = |name: String| venue.pools.iter().filter(move |pool| pool.name == name);
        by_pool(venue, |pool| longest(namesakes(pool.name.clone()).filter_map(|pool| pool.paused_for)))
    }),
    ("banned_seconds", Gauge, "The time left in the longest ban", |venue| {
        one(longest(venue.bans.iter().map(|ban| ban.ends_in)))
    }),
    (
        "breakers_open",
        Gauge,
        "Circuit breakers that are not closed",
        |venue| one(venue.breakers.len() as f64),
    ),
    ("waiting_calls", Gauge, "Calls that are waiting", |venue| one(venue.waiting as f64)),
    ("longest_wait_seconds", Gauge, "How long the oldest waiting call has waited", |venue| {
        one(longest(venue.queues.iter().map(|queue| queue.waited)))
    }),
    ("processes", Gauge, "Limiters that made a call in the last minute", |venue| one(venue.processes as f64)),
    ("clock_ahead_seconds", Gauge, "How far this machine's clock is ahead of the venue's", |venue| {
        venue.clock.map(|clock| one(clock.ahead_ms as f64 / 1_000.0)).unwrap_or_default()
    }),
    ("notices", Gauge, "Things that deserve a look", |venue| {
        let mut kinds = BTreeMap::new();
        for notice in &venue.notices {
            *kinds.entry(notice.kind).or_default() += 1.0;
        }
        kinds.into_iter().map(|(kind, count)| (vec![("kind", kind)], count)).collect()
    }),
    ("calls", Counter, "Calls, by what became of them", |venue| {
        by_result(&venue.calls).map(|(result, count)| (vec![("fate", result)], count as f64)).into()
    }),
    ("unsent_calls", Counter, "Calls that were admitted but never left", |venue| {
        one(venue.calls.admitted.saturating_sub(venue.calls.sent) as f64)
    }),
    ("observed_calls", Counter, "Calls that an observer would have delayed or refused", |venue| {
        let would = [("delay", venue.calls.would_delay), ("refuse", venue.calls.would_refuse)];
        would.map(|(would, count)| (vec![("would", would)], count as f64)).into()
    }),
    ("replies", Counter, "The venue's replies, by verdict", |venue| {
        let mut replies = BTreeMap::from(ALARMING_VERDICTS.map(|verdict| (verdict, 0)));
        replies.extend(venue.replies.iter().map(|(verdict, count)| (verdict.as_str(), *count)));
        replies.into_iter().map(|(verdict, count)| (vec![("verdict", verdict)], count as f64)).collect()
    }),
    ("refusals", Counter, "Calls refused unsent, by reason", |venue| {
        venue.refusals.iter().map(|(reason, count)| (vec![("reason", &**reason)], *count as f64)).collect()
    }),
    ("bot_calls", Counter, "Calls, by bot and route", |venue| {
        let counts = venue.usage.iter().flat_map(|row| by_result(&row.calls).map(|result| (row, result)));
        (counts.filter(|(_, (_, count))| *count > 0))
            .map(|(row, (result, count))| {
                (vec![("bot", &*row.bot), ("route", &row.route), ("fate", result)], count as f64)
            })
            .collect()
    }),
    ("bot_spent", Counter, "Budget spent, by bot and route", |venue| {
        (venue.usage.iter().flat_map(|row| row.spent.iter().map(move |spent| (row, spent))))
            .map(|(row, (pool, spent))| {
                (vec![("bot", &*row.bot), ("route", &row.route), ("pool", pool)], *spent)
            })
            .collect()
    }),
];

fn one(value: f64) -> Samples<'static> {
    vec![(Vec::new(), value)]
}

fn longest(times: impl Iterator<Item = Duration>) -> f64 {
    times.max().unwrap_or_default().as_secs_f64()
}

fn by_result(calls: &CallCounts) -> [(&'static str, u64); 3] {
    [("admitted", calls.admitted), ("refused", calls.refused), ("shared", calls.shared)]
}

/// A problem that concerns no one venue has an empty `venue`, which to Prometheus is the same as none.
fn by_kind(problems: &[Problem]) -> Samples<'_> {
    let mut counts = BTreeMap::new();
    for Problem { venue, kind, severity, .. } in problems {
        let venue = venue.as_deref().unwrap_or_default();
        let labels = vec![("venue", venue), ("kind", kind.as_str()), ("severity", severity.as_str())];
        *counts.entry(labels).or_default() += 1.0;
    }
    counts.into_iter().collect()
}

/// For each pool, the counter that is closest to its limit. A pool has several if it is counted by account, endpoint or
/// instrument.
fn fullest(venue: &Snapshot) -> impl Iterator<Item = &PoolSnapshot> {
    let namesakes = venue.pools.chunk_by(|a, b| a.name == b.name);
    let is_in_use = |pool: &&PoolSnapshot| !pool.scope.is_empty() || pool.fullness() > 0.0;
    namesakes
        .filter_map(|pools| pools.iter().max_by(|a, b| a.fullness().total_cmp(&b.fullness())))
        .filter(is_in_use)
}

fn by_pool(venue: &Snapshot, value: impl Fn(&PoolSnapshot) -> f64) -> Samples<'_> {
    fullest(venue).map(|pool| (vec![("pool", &*pool.name)], value(pool))).collect()
}

pub(crate) fn text(status: Status) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("tidegate"), String::new());
    registry.register_collector(Box::new(status));
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

impl Collector for Status {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let gateway = self.gateway.as_ref();
        let mut notices = self.venues.iter().flat_map(|venue| &venue.notices);
        let is_cut_off = self.error.is_some() || notices.any(|notice| notice.kind == "store_unreachable");
        let is_observing = gateway.is_some_and(|gateway| gateway.observing);
        let dropped = gateway.and_then(|gateway| gateway.audit_dropped).unwrap_or(0);
        let in_doubt = match &self.journal {
            JournalStatus::InDoubt(orders) => Some(&orders[..]),
            JournalStatus::JournalError(_) => None,
        };
        let orders = in_doubt.unwrap_or_default();
        let orphans = orders.iter().filter(|order| order["state"] == JournalItem::ORPHAN).count();
        for (name, kind, help, value) in [
            ("store_up", Gauge, "Whether the gateway can use its store", f64::from(!is_cut_off)),
            ("journal_up", Gauge, "Whether the journal of orders can be read", f64::from(in_doubt.is_some())),
            ("orders_in_doubt", Gauge, "Orders whose outcome their bots do not know", orders.len() as f64),
            (
                "orphans",
                Gauge,
                "Orders that reached the venue though their bots saw a failure",
                orphans as f64,
            ),
            ("observing", Gauge, "Whether the gateway only observes", f64::from(is_observing)),
            ("audit_dropped_lines", Counter, "Lines that the audit log has lost", dropped as f64),
        ] {
            family(&mut encoder, (name, kind, help), one(value))?;
        }
        family(&mut encoder, ("problems", Gauge, "What is wrong now"), by_kind(&self.problems))?;
        for (name, kind, help, samples) in BY_VENUE {
            let of_venue = self.venues.iter().flat_map(|venue| {
                let labelled = |(labels, value)| ([vec![("venue", &*venue.name)], labels].concat(), value);
                samples(venue).into_iter().map(labelled)
            });
            family(&mut encoder, (name, kind, help), of_venue.collect())?;
        }
        let mut histogram =
            encoder.encode_descriptor("wait_seconds", "The wait for a permit", None, Histogram)?;
        for (venue, waits) in
            self.venues.iter().flat_map(|venue| venue.waits.iter().map(move |waits| (venue, waits)))
        {
            let bounds = waits.within.iter().map(|(bound, calls)| (bound.as_secs_f64(), *calls));
            let buckets = bounds
                .chain([(f64::INFINITY, waits.calls)])
                .scan(0, |below, (bound, calls)| Some((bound, calls - std::mem::replace(below, calls))));
            let (labels, buckets) =
                ([("venue", &*venue.name), ("priority", waits.priority.as_str())], Vec::from_iter(buckets));
            let sum = waits.waited.as_secs_f64();
            let mut series = histogram.encode_family(&labels)?;
            series.encode_histogram::<NoLabelSet>(sum, waits.calls, &buckets, None)?;
        }
        Ok(())
    }
}

fn family(
    encoder: &mut DescriptorEncoder<'_>,
    (name, kind, help): (&str, MetricType, &str),
    samples: Samples<'_>,
) -> fmt::Result {
    // The encoder writes OpenMetrics. With a counter's full name, and plain values, that is also the older format,
    // which every scraper reads.
    let name = if let Counter = kind { format!("{name}_total") } else { name.to_owned() };
    let mut family = encoder.encode_descriptor(&name, help, None, kind)?;
    for (labels, value) in samples {
        family.encode_family(&labels)?.encode_gauge(&value)?;
    }
    Ok(())
}
