//! Learns what routes really cost in a pool, from the gaps between usage reports.
//!
//! Outside traffic can only widen a gap, so the smallest gap that keeps recurring is the cost. One smaller gap refutes
//! it. Another program that calls at a steady pace can widen evenly spaced gaps alike, so a higher cost is believed only
//! if the gap stays the same while the time between the calls does not.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::readings::Gap;
use super::slow_start::WORST_ERROR;
use crate::ledger::limits::PoolLimits;
use crate::values::{Span, Time, Units};

/// How many equal gaps make reads allow for a higher cost, before it is believed.
const GAPS_TO_SUSPECT: u32 = 2;
const GAPS_TO_RAISE: u32 = 16;
/// To lower a cost below the file's, the gaps must also span a whole period.
const GAPS_TO_LOWER: u32 = 48;
/// How many gaps in favour of a lower cost are cancelled by one wider gap. For a higher cost it is one.
const LOWERING_PENALTY: u32 = 4;
/// A gap below the file's cost divided by this is taken to be garbled.
const MOST_LOWERED: u64 = 10;
/// How long a cost is remembered after the last gap that confirmed it.
const KEPT_FOR: Span = Span::secs(6 * 3_600);
const MOST_CASES: usize = 32;

/// The calls to one route that the venue's file prices alike. A route whose cost depends on its parameters has a case
/// for each cost, and each is learned separately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CostCase {
    pub(super) id: u64,
    listed: Units,
    may_lower: bool,
}

impl CostCase {
    pub(crate) fn new(route: &str, listed: Units, may_lower: bool) -> CostCase {
        let seed = listed.0.wrapping_mul(2) | u64::from(may_lower);
        CostCase { id: xxh3_64_with_seed(route.as_bytes(), seed), listed, may_lower }
    }

    /// The highest cost that can be learned. Half of the pool leaves room for the call under any reserve.
    fn most(self, limits: &PoolLimits) -> Units {
        limits.usable.scale_down(1, 2).max(self.listed)
    }
}

/// What a call is charged in one pool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Price {
    pub(crate) cost: Units,
    /// The cost, or a higher one that the latest reports suggest. A read waits until this much is free.
    pub(crate) suspected: Units,
    /// Reports could show that the call costs no more than `cost`, but have not yet.
    pub(crate) is_unverified: bool,
}

impl Price {
    pub(in crate::ledger) fn exact(cost: Units) -> Price {
        Price { cost, suspected: cost, is_unverified: false }
    }
}

/// A cost that is charged in place of the file's.
pub(crate) struct LearnedCost<'a> {
    pub(crate) route: &'a str,
    pub(crate) listed: Units,
    pub(crate) cost: Units,
}

/// A cost other than the one charged, with the run of gaps that showed it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Candidate {
    cost: Units,
    gaps: u32,
    since: Time,
    /// One of the gaps took at most `shortest`, and one at least `longest`.
    shortest: Span,
    longest: Span,
    has_burst: bool,
}

impl Candidate {
    fn is_convincing(&self, entry: &Entry, limits: &PoolLimits, now: Time) -> bool {
        if self.cost > entry.charged {
            self.gaps >= GAPS_TO_RAISE && (self.has_burst || self.shortest * 4 < self.longest)
        } else {
            // A cost that is far too high lets few calls go, so waiting for many gaps would keep it for a long time.
            entry.is_raised() || (self.gaps >= GAPS_TO_LOWER && self.since + limits.period <= now)
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Entry {
    case: CostCase,
    charged: Units,
    /// The route's name. It is stored only once a cost has been learned, to keep the pool's record small.
    route: String,
    is_verified: bool,
    candidate: Option<Candidate>,
    expires: Time,
}

impl Entry {
    fn is_learned(&self) -> bool {
        self.charged != self.case.listed
    }

    fn is_raised(&self) -> bool {
        self.charged > self.case.listed
    }

    fn confirm(&mut self, now: Time) {
        (self.is_verified, self.candidate, self.expires) = (true, None, now + KEPT_FOR);
    }

    fn suspected(&self) -> Option<Units> {
        let candidate = self.candidate.filter(|candidate| candidate.gaps >= GAPS_TO_SUSPECT)?;
        (candidate.cost > self.charged).then(|| candidate.cost.min(self.charged.scale_up(WORST_ERROR, 1)))
    }

    fn weigh(&mut self, cost: Units, gap: &Gap, now: Time) {
        if cost == self.charged {
            return self.confirm(now);
        }
        self.is_verified |= cost < self.charged;
        let Gap { most_time: shortest, least_time: longest, is_in_burst: has_burst, .. } = *gap;
        let first = Candidate { cost, gaps: 1, since: now, shortest, longest, has_burst };
        let Some(known) = &mut self.candidate else {
            self.candidate = Some(first);
            return;
        };
        let penalty = if known.cost < self.charged { LOWERING_PENALTY } else { 1 };
        if cost == known.cost {
            known.gaps = known.gaps.saturating_add(1).min(GAPS_TO_LOWER);
            (known.shortest, known.longest) = (known.shortest.min(shortest), known.longest.max(longest));
            known.has_burst |= has_burst;
        } else if cost > known.cost && known.gaps > penalty {
            known.gaps -= penalty;
        } else {
            *known = first;
        }
    }

    fn learned(&self) -> Option<LearnedCost<'_>> {
        self.is_learned().then_some(LearnedCost {
            route: &self.route,
            listed: self.case.listed,
            cost: self.charged,
        })
    }
}

/// What is known of each case that has been called lately.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Costs {
    entries: Vec<Entry>,
    /// When the last learned cost expires. It is kept beside the entries because every call reads it.
    expires: Time,
}

impl Costs {
    pub(super) fn expires(&self) -> Time {
        self.expires
    }

    pub(super) fn price(&self, case: CostCase, limits: &PoolLimits, now: Time) -> Price {
        let Some(entry) = self.entries.iter().find(|entry| entry.case.id == case.id && now < entry.expires)
        else {
            return Price { is_unverified: true, ..Price::exact(case.listed) };
        };
        let (most, suspected) = (case.most(limits), entry.suspected());
        Price {
            cost: entry.charged.min(most),
            suspected: suspected.unwrap_or(entry.charged).min(most),
            is_unverified: !entry.is_verified || suspected.is_some(),
        }
    }

    pub(super) fn learned(&self, now: Time) -> impl Iterator<Item = LearnedCost<'_>> {
        self.entries.iter().filter(move |entry| now < entry.expires).filter_map(Entry::learned)
    }

    /// Makes sure that the case has an entry. If the table is full, a learned cost is the last to be evicted.
    pub(super) fn on_reply(&mut self, case: CostCase, used: Units, now: Time) {
        self.entries.retain(|entry| now < entry.expires);
        if self.entry(case.id).is_none() {
            if self.entries.len() >= MOST_CASES {
                self.entries.sort_by_key(|entry| std::cmp::Reverse((entry.is_learned(), entry.expires)));
                self.entries.pop();
            }
            self.entries.push(Entry {
                case,
                charged: case.listed,
                expires: now + KEPT_FOR,
                ..Entry::default()
            });
        }
        // The whole count is an upper bound too, and the only one that a bot which seldom calls ever gets.
        if let Some(entry) = self.entry(case.id).filter(|entry| entry.charged == used) {
            entry.is_verified = true;
        }
    }

    pub(super) fn weigh(&mut self, gap: &Gap, limits: &PoolLimits, now: Time) {
        let Some(entry) = self.entry(gap.case) else { return };
        let case = entry.case;
        if (case.listed.scale_up(1, MOST_LOWERED)..=case.most(limits)).contains(&gap.amount) {
            let may_lower = case.may_lower && !entry.is_raised();
            entry.weigh(if may_lower { gap.amount } else { gap.amount.max(case.listed) }, gap, now);
        }
        if entry.is_learned() {
            self.expires = entry.expires.max(self.expires);
        }
    }

    /// Changes the case's cost if the evidence is enough. Returns the new cost, unless that is the file's again.
    pub(super) fn conclude(
        &mut self,
        case: CostCase,
        route: &str,
        limits: &PoolLimits,
        now: Time,
    ) -> Option<LearnedCost<'_>> {
        let entry = self.entries.iter_mut().find(|entry| entry.case.id == case.id)?;
        entry.charged = entry.candidate.filter(|found| found.is_convincing(entry, limits, now))?.cost;
        route.clone_into(&mut entry.route);
        entry.confirm(now);
        self.expires = entry.expires;
        entry.learned()
    }

    fn entry(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.case.id == id)
    }
}
