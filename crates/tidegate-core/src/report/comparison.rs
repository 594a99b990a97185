//! Compares a few of a venue's real replies with its file: the limits that they state, the costs that their usage
//! figures show, their headers and the venue's clock. It keeps only names and numbers, so that a user can pass it on.

use std::collections::{BTreeMap, BTreeSet};

use http::{HeaderMap, HeaderName};

use super::snapshot::ClockSnapshot;
use crate::ledger::venue_clock::VenueClock;
use crate::request::quote::Quote;
use crate::response::headers;
use crate::spec::pools::{PoolRule, UsageHeader};
use crate::values::{Now, Reply, Time, Units, UnixTime, Verdict};

/// A header with one of these in its name is likely to be about a rate limit.
const RATE_WORDS: [&str; 7] = ["limit", "weight", "remain", "quota", "throttl", "order-count", "credit"];
const MOST_UNKNOWN_HEADERS: usize = 20;
const LONGEST_NAME: usize = 64;

/// What the replies so far have shown.
#[derive(Debug, Default)]
pub struct Comparison {
    /// The limits that replies have stated, by pool.
    pub limits: BTreeMap<String, StatedLimit>,
    /// The costs that usage figures can show, by route and pool.
    pub costs: BTreeMap<(String, String), ObservedCost>,
    /// Whether each header that the file expects in these replies has come.
    pub expected_headers: BTreeMap<String, bool>,
    /// The rate-limit headers that the file does not name, each with its value if that is a number.
    pub unknown_headers: BTreeMap<String, Option<f64>>,
    /// The usage of each counter, by the latest reply that drew on it.
    usage: BTreeMap<u64, Units>,
    clock: VenueClock,
    latest: Option<UnixTime>,
}

/// A pool's limit in the file, and by the venue.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the type's comment describes both")]
pub struct StatedLimit {
    pub in_file: f64,
    pub stated: f64,
}

/// What a call costs in one pool.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedCost {
    /// The cost by the file.
    pub in_file: f64,
    /// How far the venue's count rose with each call. Other traffic from the address adds to that.
    pub rises: Vec<f64>,
}

impl ObservedCost {
    /// The cost, if the rises leave no doubt: one of them is the file's, or the lowest has come twice.
    pub fn seen(&self) -> Option<f64> {
        let lowest = self.rises.iter().copied().min_by(f64::total_cmp)?;
        let is_repeated = self.rises.iter().filter(|rise| **rise == lowest).count() > 1;
        if self.rises.contains(&self.in_file) { Some(self.in_file) } else { is_repeated.then_some(lowest) }
    }
}

impl Comparison {
    /// Takes in the reply to a call, with the times of its send and its arrival by this machine's wall clock.
    pub fn add(
        &mut self,
        quote: &Quote,
        status: u16,
        headers: &HeaderMap,
        body: &[u8],
        times: [UnixTime; 2],
    ) {
        let [sent, received] = times;
        let (_, parsed) = quote.read(&Reply::new(status, headers, body), received);
        if let Some(stamp) = parsed.stamp {
            self.clock.sample(stamp, Time(sent.0), Time(received.0));
            self.latest = Some(received);
        }
        self.note_unknown_headers(quote, headers);
        // An error page, or a reply from a cache, shows nothing of what the venue usually sends.
        if parsed.verdict != Verdict::Ok || headers::is_cached(headers) {
            return self.usage.clear();
        }
        for (charge, figures) in quote.charges.iter().zip(&parsed.charges) {
            let (pool, in_file) = (&charge.pool, charge.pool.limits.limit);
            // A remainder that is above the file's limit shows how high the real one is at least.
            let surplus = figures.usage.map(|(_, surplus)| surplus).filter(|surplus| !surplus.is_zero());
            let by_surplus = surplus.map(|surplus| in_file + surplus + figures.cost);
            if let Some(stated) = figures.size.map(|size| size.limit).or(by_surplus) {
                let limit = StatedLimit { in_file: in_file.to_f64(), stated: stated.to_f64() };
                self.limits.entry(pool.name.clone()).or_insert(limit);
            }
            if charge.is_report_only || quote.route.ignore_usage || pool.is_private() {
                continue;
            }
            for name in usual_headers(pool) {
                *self.expected_headers.entry(name.to_string()).or_default() |= headers.contains_key(name);
            }
            let Some((used, _)) = figures.usage.filter(|_| pool.shows_costs(true) && surplus.is_none())
            else {
                self.usage.remove(&charge.key);
                continue;
            };
            let cost = (self.costs.entry((quote.route_name().to_owned(), pool.name.clone())))
                .or_insert_with(|| ObservedCost { in_file: figures.cost.to_f64(), rises: Vec::new() });
            // A count that has not risen belongs to a new window, or has lost an earlier call meanwhile.
            let before = self.usage.insert(charge.key, used).filter(|before| *before < used);
            cost.rises.extend(before.map(|before| (used - before).to_f64()));
        }
    }

    /// This machine's clock against the venue's, if a reply has stated the time.
    pub fn clock(&self) -> Option<ClockSnapshot> {
        let wall = self.latest?;
        self.clock.wall_ahead(Now { time: Time(wall.0), wall }).map(ClockSnapshot::between)
    }

    fn note_unknown_headers(&mut self, quote: &Quote, headers: &HeaderMap) {
        let is_known = |name: &HeaderName| {
            let pools = &quote.venue.pools;
            let named: BTreeSet<_> = pools
                .iter()
                .flat_map(|pool| usual_headers(pool).chain(&pool.reset_header))
                .map(HeaderName::as_str)
                .collect();
            let is_generic = name.as_str().trim_start_matches("x-").replace('-', "").starts_with("ratelimit");
            named.contains(name.as_str()) || (is_generic && pools.iter().any(|pool| pool.generic_headers))
        };
        for (name, value) in headers {
            let text = name.as_str();
            let is_about_rate =
                text.len() <= LONGEST_NAME && RATE_WORDS.iter().any(|word| text.contains(word));
            if is_about_rate && !is_known(name) && self.unknown_headers.len() < MOST_UNKNOWN_HEADERS {
                let number = value.to_str().ok().and_then(|value| Units::parse(value.trim()));
                self.unknown_headers.insert(text.to_owned(), number.map(Units::to_f64));
            }
        }
    }
}

/// The headers that the file expects in every reply that draws on the pool.
fn usual_headers(pool: &PoolRule) -> impl Iterator<Item = &HeaderName> {
    let usage = pool.report.as_ref().map(|(UsageHeader::Used(name) | UsageHeader::Remaining(name))| name);
    usage.into_iter().chain(&pool.limit_header).chain(&pool.window_end_header)
}
