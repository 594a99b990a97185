//! The meter of a sliding window: a log of costs, each of which expires one period after it was booked. Costs that are
//! close in time share a slot, which bounds the size of the log.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::values::{Span, Time, Units};

/// A period is divided into this many slots. The costs in a slot expire together, when the latest of them does.
const SLOTS_PER_PERIOD: i64 = 128;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) at: Time,
    pub(crate) own: Units,
    /// What the venue's reports showed beyond our own calls.
    pub(crate) outside: Units,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SlidingLog {
    /// Oldest first.
    slots: VecDeque<Slot>,
    /// The sum of the slots.
    pub(super) used: Units,
    /// The running total of everything that has expired.
    pub(super) aged: Units,
}

impl SlidingLog {
    /// Whether the slots are in order of time, and add up to `used` unless the totals have saturated.
    pub(super) fn is_valid(&self) -> bool {
        let sum: Units = self.slots.iter().map(|slot| slot.own + slot.outside).sum();
        self.slots.iter().is_sorted_by_key(|slot| slot.at)
            && (sum == self.used || self.used + self.aged == Units(u64::MAX))
    }

    pub(crate) fn outside(&self) -> Units {
        self.slots.iter().map(|slot| slot.outside).sum()
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter()
    }

    pub(crate) fn age(&mut self, now: Time, period: Span) {
        while let Some(slot) = self.slots.pop_front_if(|slot| slot.at + period <= now) {
            self.used -= slot.own + slot.outside;
            self.aged += slot.own + slot.outside;
        }
    }

    pub(crate) fn book(&mut self, cost: Units, at: Time, period: Span) {
        self.push(Slot { at, own: cost, outside: Units::ZERO }, period);
    }

    /// Raises the usage to what the venue `reported`, less the part of that which is `accounted` for elsewhere.
    pub(crate) fn raise_to(&mut self, reported: Units, accounted: Units, at: Time, period: Span) {
        self.push(Slot { at, own: Units::ZERO, outside: reported - self.used - accounted }, period);
    }

    fn push(&mut self, slot: Slot, period: Span) {
        if (slot.own + slot.outside).is_zero() {
            return;
        }
        self.used += slot.own + slot.outside;
        let width = period.part(SLOTS_PER_PERIOD);
        match self.slots.back_mut() {
            Some(last) if slot.at <= last.at.round_up(width) => {
                last.at = last.at.max(slot.at);
                last.own += slot.own;
                last.outside += slot.outside;
            }
            _ => self.slots.push_back(slot),
        }
    }

    /// When `need` more may be spent, if only `burst` may be spent at once and the rest of `ceiling` evenly over a
    /// period. The rule is checked for the stretch from each slot to the present, so steady use can still reach the
    /// ceiling.
    pub(crate) fn spread_until(
        &self,
        need: Units,
        burst: Units,
        ceiling: Units,
        now: Time,
        period: Span,
    ) -> Time {
        let (mut spent, mut ready) = (need, now);
        let stretches = self.slots.iter().rev().map(|slot| (slot.at, slot.own + slot.outside));
        for (start, more) in [(now, Units::ZERO)].into_iter().chain(stretches) {
            spent += more;
            // Most stretches are within the burst, and dividing for each of them would be slow.
            let wait =
                if spent > burst { (spent - burst).takes(ceiling - burst, period) } else { Span::ZERO };
            ready = ready.max(start + wait.min(period));
        }
        ready
    }

    /// When `need` more fits under `ceiling`. If it is above the ceiling, it is spent over as many periods as that
    /// takes.
    pub(crate) fn ready_at(&self, need: Units, ceiling: Units, now: Time, period: Span) -> Time {
        let (rounds, last_part) = need.rounds_of(ceiling);
        let mut excess = self.used + last_part - ceiling;
        let mut ready = now;
        for slot in &self.slots {
            if excess.is_zero() {
                break;
            }
            excess -= slot.own + slot.outside;
            ready = slot.at + period;
        }
        ready + period * rounds
    }
}
