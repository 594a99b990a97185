//! Reserves: the part of a pool that calls of one priority must leave free for higher priorities.
//!
//! *Headroom* is a small, constant reserve for each higher priority that draws on the pool. *Demand* is a further
//! reserve in sliding windows, which follows what cancels, exits and orders have spent recently.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::availability::LONG_WINDOW;
use super::limits::PoolLimits;
use crate::values::{Priority, Time, Units};

/// All headroom together is at most the pool divided by this, so a tiny pool has none.
const MOST_HEADROOM: u64 = 5;
/// A read priority gets headroom only if one of its calls costs at most the pool divided by this.
const MOST_FOR_A_READ: u64 = 40;
const SLOTS_PER_PERIOD: i64 = 8;

/// For each priority whose routes draw on a pool, its cheapest call that is not free (zero if all of them are).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traffic([Option<Units>; Priority::ALL.len()]);

impl Traffic {
    pub(crate) fn with(mut self, priority: Priority, cost: Units) -> Traffic {
        let known = &mut self.0[priority as usize];
        let cheapest = known.iter().copied().chain([cost]).filter(|cost| !cost.is_zero()).min();
        *known = Some(cheapest.unwrap_or_default());
        self
    }

    /// Adds a price that an exit needs. In a long window where nothing outranks market reads, it counts as an account
    /// read, or else they would leave it no room.
    pub(crate) fn with_price(self, cost: Units, limits: &PoolLimits) -> Traffic {
        let is_long = limits.shape.is_window() && limits.period >= LONG_WINDOW;
        if is_long && !self.competes_with(Priority::Market) {
            self.with(Priority::Account, cost)
        } else {
            self
        }
    }

    /// Whether any route of a higher priority draws on the pool.
    pub(crate) fn outranks(&self, priority: Priority) -> bool {
        self.above(priority).next().is_some()
    }

    /// Whether any route of a higher priority has a cost in the pool.
    pub(super) fn competes_with(&self, priority: Priority) -> bool {
        self.above(priority).any(|(_, cost)| !cost.is_zero())
    }

    pub(super) fn has_reads(&self) -> bool {
        Priority::ALL.into_iter().zip(self.0).any(|(priority, cost)| !priority.trades() && cost.is_some())
    }

    /// Whether some read costs less than `cost`, and is not free.
    pub(super) fn has_read_below(&self, cost: Units) -> bool {
        let mut reads = Priority::ALL.into_iter().zip(self.0).filter(|(priority, _)| !priority.trades());
        reads.any(|(_, cheapest)| cheapest.is_some_and(|cheapest| !cheapest.is_zero() && cheapest < cost))
    }

    fn above(&self, priority: Priority) -> impl Iterator<Item = (Priority, Units)> {
        let all = Priority::ALL.into_iter().zip(self.0).filter_map(|(one, cost)| Some((one, cost?)));
        all.take_while(move |(one, _)| one.outranks(priority))
    }

    /// What a call of this priority must always leave free: for each higher priority, a whole number of its calls that
    /// comes to a small share of the pool. A fixed window with known edges (`has_shares`) already reserves larger
    /// shares, which shrink to nothing by its end, so it keeps just one call each for cancels, exits and orders.
    pub(super) fn headroom(&self, priority: Priority, limits: &PoolLimits, has_shares: bool) -> Units {
        let mut kept = Units::ZERO;
        for (higher, cost) in self.above(priority).filter(|(_, cost)| !cost.is_zero()) {
            let needs_none = match higher {
                Priority::Cancel => !limits.floor.is_zero(),
                Priority::Exit | Priority::Order => false,
                _ => has_shares || cost > limits.usable.scale_down(1, MOST_FOR_A_READ),
            };
            let share =
                if has_shares { Units::ZERO } else { limits.usable.scale_down(per_mille(higher), 1_000) };
            let wanted = cost.scale_down((share.0 / cost.0).max(1), 1);
            if !needs_none && kept + wanted <= limits.usable.scale_down(1, MOST_HEADROOM) {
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

/// What cancels, exits and orders have spent in a sliding window over its last two periods. Each entry is a time slot's
/// number, a priority and an amount, oldest first. For a read's priority, the amount is the costliest light read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Demand(VecDeque<(i64, Priority, Units)>);

impl Demand {
    pub(super) fn age(&mut self, now: Time, limits: &PoolLimits) {
        if !self.0.is_empty() {
            let present = slot(now, limits);
            self.0.retain(|(at, ..)| present.saturating_sub(*at) < 2 * SLOTS_PER_PERIOD);
        }
    }

    pub(super) fn add(&mut self, priority: Priority, cost: Units, now: Time, limits: &PoolLimits) {
        let present = slot(now, limits);
        match self.0.iter_mut().find(|(at, known, _)| (*at, *known) == (present, priority)) {
            Some((.., spent)) => *spent += cost,
            None => self.0.push_back((present, priority, cost)),
        }
    }

    pub(super) fn add_light_read(&mut self, priority: Priority, cost: Units, now: Time, limits: &PoolLimits) {
        let entry = (slot(now, limits), priority);
        let known = self.0.iter().find(|(at, known, _)| (*at, *known) == entry).map(|(.., cost)| *cost);
        self.add(priority, cost - known.unwrap_or_default(), now, limits);
    }

    pub(super) fn costliest_light_read(&self) -> Units {
        let reads = self.0.iter().filter(|(_, priority, _)| !priority.trades());
        reads.map(|(.., cost)| *cost).max().unwrap_or_default()
    }

    fn trading(&self) -> impl Iterator<Item = &(i64, Priority, Units)> {
        self.0.iter().filter(|(_, priority, _)| priority.trades())
    }

    pub(super) fn total(&self) -> Units {
        self.trading().map(|(.., spent)| *spent).sum()
    }

    /// How much more higher priorities spent in the previous period than in the latest one. They are likely to need
    /// that again, so a lower priority must not take it as it frees. It is at most half of the pool.
    pub(super) fn expected(&self, priority: Priority, now: Time, limits: &PoolLimits) -> Units {
        let (mut earlier, mut lately, present) = (Units::ZERO, Units::ZERO, slot(now, limits));
        for (at, _, spent) in self.trading().filter(|(_, higher, _)| higher.outranks(priority)) {
            let is_recent = present.saturating_sub(*at) < SLOTS_PER_PERIOD;
            *if is_recent { &mut lately } else { &mut earlier } += *spent;
        }
        (earlier - lately).min(limits.usable.scale_down(1, 2))
    }
}

fn slot(now: Time, limits: &PoolLimits) -> i64 {
    now.0.div_euclid(limits.period.part(SLOTS_PER_PERIOD).0)
}
