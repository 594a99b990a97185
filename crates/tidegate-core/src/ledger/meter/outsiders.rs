//! Room for traffic that we see only in the venue's reports.

use serde::{Deserialize, Serialize};

use crate::ledger::limits::PoolLimits;
use crate::values::time::Span;
use crate::values::units::Units;

/// What one fixed window's reports showed. Times are measured from the window's start.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub(crate) amount: Units,
    /// The part that was there before we first looked, and so says nothing of a rate.
    found: Units,
    /// When the latest report was made.
    looked: Span,
    /// When the amount last grew.
    grew: Option<Span>,
}

impl Sighting {
    /// A first report of all shows what was spent but not when, so it does not count as growth.
    pub(crate) fn update(&mut self, amount: Units, at: Span, first_of_all: bool) {
        if first_of_all {
            self.found = amount;
        } else if amount > self.amount {
            self.grew = Some(at);
        }
        self.amount = self.amount.max(amount);
        self.looked = self.looked.max(at);
    }

    /// The amount for a whole window at the pace seen. One early burst must not suggest a wild one.
    fn rate(&self, terms: &PoolLimits) -> Units {
        (self.amount - self.found).over(terms.period, self.looked.max(terms.period.part(4)))
    }
}

/// What outsiders are expected to spend in a window, going by the one before.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Forecast {
    amount: Units,
    active_until: Option<Span>,
}

impl Forecast {
    /// The room to leave between the window's latest report and its end.
    pub(crate) fn reserve(&self, seen: &Sighting, terms: &PoolLimits) -> Units {
        if self.amount.is_zero() && seen.amount.is_zero() {
            return Units::ZERO;
        }
        let period = terms.period;
        let rate = self.amount.max(seen.rate(terms).min(terms.limit.scale_down(1, 2)));
        let steady = rate.over(period - seen.looked, period).scale_up(9, 8);
        // A job that runs at the same second of each minute has no rate: wait until its time has passed.
        let still_due = self.active_until.is_some_and(|until| seen.looked < until + period.part(10));
        let burst = if still_due { self.amount - seen.amount } else { Units::ZERO };
        // Some calls must go out, or no report would ever show that the outsider has left.
        steady.max(burst).min(terms.limit.scale_down(9, 10))
    }

    /// Learns from a window that has ended. One with no report, as during a ban, teaches nothing.
    pub(crate) fn learn(&mut self, seen: &Sighting, terms: &PoolLimits) {
        if seen.looked > Span::ZERO {
            // Belief in the old forecast halves, where nothing has confirmed it.
            let rate = self.amount.scale_down(1, 2).max(seen.rate(terms));
            let unwatched = rate.over(terms.period - seen.looked, terms.period);
            *self = Forecast { amount: (seen.amount + unwatched).min(terms.limit), active_until: seen.grew };
        }
    }
}
