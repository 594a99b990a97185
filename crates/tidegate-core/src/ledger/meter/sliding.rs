//! A sliding window: recent costs, in a bounded number of slots.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// Costs that settle within one such part of the period age together, from the last of them.
const SLOTS_PER_PERIOD: i64 = 128;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) at: Time,
    pub(crate) own: Units,
    /// What reports showed beyond our own calls.
    pub(crate) outside: Units,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Log {
    slots: VecDeque<Slot>,
    used: Units,
    /// Everything that has ever aged out.
    aged: Units,
}

impl Log {
    pub(crate) fn used(&self) -> Units {
        self.used
    }

    pub(crate) fn aged(&self) -> Units {
        self.aged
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

    /// Books whatever a report shows beyond `accounted` and the log itself.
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
                *last = Slot {
                    at: last.at.max(slot.at),
                    own: last.own + slot.own,
                    outside: last.outside + slot.outside,
                };
            }
            _ => self.slots.push_back(slot),
        }
    }

    /// When `need` more may be spent, if only `burst` of `ceiling` may go at once and the rest evenly over a period.
    /// Steady use can still reach the ceiling, since every stretch that is shorter than the period has its burst.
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
            ready = ready.max(start + (spent - burst).takes(ceiling - burst, period).min(period));
        }
        ready
    }

    /// When `need` more will have fitted under `ceiling`, over as many periods as that takes.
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
