//! The room that each priority leaves in a pool for those above it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::limits::PoolLimits;
use crate::values::call::Priority;
use crate::values::time::Time;
use crate::values::units::Units;

/// Headroom never takes more than one part in this many of a pool, so a tiny pool has none.
const MOST_HEADROOM: u64 = 5;
/// A read gets headroom only where one call is at most one part in this many. Elsewhere its turn comes soon enough.
const MOST_FOR_A_READ: u64 = 40;
const SLOTS_PER_PERIOD: i64 = 8;

/// The priorities that the venue's routes bring to a pool, each with its cheapest call that is not free.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traffic([Option<Units>; Priority::ALL.len()]);

impl Traffic {
    pub(crate) fn with(mut self, priority: Priority, cost: Units) -> Traffic {
        let known = &mut self.0[priority as usize];
        *known = Some(
            known.iter().copied().chain([cost]).filter(|cost| !cost.is_zero()).min().unwrap_or_default(),
        );
        self
    }

    pub(crate) fn outranks(&self, priority: Priority) -> bool {
        self.above(priority).next().is_some()
    }

    /// Whether calls of a higher priority compete with this one for the pool.
    pub(super) fn competes_with(&self, priority: Priority) -> bool {
        self.above(priority).any(|(_, cost)| !cost.is_zero())
    }

    pub(super) fn has_reads(&self) -> bool {
        Priority::ALL.into_iter().zip(self.0).any(|(priority, cost)| !priority.trades() && cost.is_some())
    }

    fn above(&self, priority: Priority) -> impl Iterator<Item = (Priority, Units)> {
        let all = Priority::ALL.into_iter().zip(self.0).filter_map(|(one, cost)| Some((one, cost?)));
        all.take_while(move |(one, _)| one.outranks(priority))
    }

    /// What a call must always leave: for each higher priority, whole calls that come to a small share of the pool.
    /// A window that `lends` keeps larger shares by its own rule, but gives them all back by its end.
    pub(super) fn headroom(&self, priority: Priority, terms: &PoolLimits, lends: bool) -> Units {
        let mut kept = Units::ZERO;
        for (higher, cost) in self.above(priority).filter(|(_, cost)| !cost.is_zero()) {
            let needs_none = match higher {
                Priority::Cancel => !terms.floor.is_zero(),
                Priority::Exit | Priority::Order => false,
                _ => lends || cost > terms.usable.scale_down(1, MOST_FOR_A_READ),
            };
            let share = if lends { Units::ZERO } else { terms.usable.scale_down(per_mille(higher), 1_000) };
            let wanted = cost.scale_down((share.0 / cost.0).max(1), 1);
            if !needs_none && kept + wanted <= terms.usable.scale_down(1, MOST_HEADROOM) {
                kept += wanted;
            }
        }
        kept
    }
}

/// The headroom of a priority, in thousandths of a pool.
fn per_mille(priority: Priority) -> u64 {
    match priority {
        Priority::Exit => 20,
        Priority::Cancel | Priority::Order => 10,
        Priority::Account | Priority::Market | Priority::History => 5,
    }
}

/// What cancels, exits and orders have spent in a sliding window over its last two periods, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Demand(VecDeque<(i64, Priority, Units)>);

impl Demand {
    pub(super) fn age(&mut self, now: Time, terms: &PoolLimits) {
        self.0.retain(|(at, ..)| slot(now, terms).saturating_sub(*at) < 2 * SLOTS_PER_PERIOD);
    }

    pub(super) fn add(&mut self, priority: Priority, cost: Units, now: Time, terms: &PoolLimits) {
        let present = slot(now, terms);
        match self.0.iter_mut().find(|(at, known, _)| (*at, *known) == (present, priority)) {
            Some((.., spent)) => *spent += cost,
            None => self.0.push_back((present, priority, cost)),
        }
    }

    pub(super) fn total(&self) -> Units {
        self.0.iter().map(|(.., spent)| *spent).sum()
    }

    /// What higher priorities spent in the period before this one, and have not spent again. They are likely to want
    /// it back, so a lower priority must not take it as it comes free.
    pub(super) fn expected(&self, priority: Priority, now: Time, terms: &PoolLimits) -> Units {
        let (mut earlier, mut lately) = (Units::ZERO, Units::ZERO);
        for (at, _, spent) in self.0.iter().filter(|(_, higher, _)| higher.outranks(priority)) {
            let is_recent = slot(now, terms).saturating_sub(*at) < SLOTS_PER_PERIOD;
            *if is_recent { &mut lately } else { &mut earlier } += *spent;
        }
        (earlier - lately).min(terms.usable.scale_down(1, 2))
    }
}

fn slot(now: Time, terms: &PoolLimits) -> i64 {
    now.0.div_euclid(terms.period.part(SLOTS_PER_PERIOD).0.max(1))
}
