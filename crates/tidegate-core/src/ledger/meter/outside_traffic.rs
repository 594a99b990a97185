//! Forecasts outside traffic in a fixed window, so that room can be left for it. Outside traffic is usage that the
//! venue reports beyond our own calls, such as another program's on the same IP address.

use serde::{Deserialize, Serialize};

use crate::ledger::limits::PoolLimits;
use crate::values::{Span, Units};

/// The outside traffic that reports showed in one window. Times are measured from the window's start.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutsideUsage {
    pub(crate) amount: Units,
    /// The part that the very first report showed. We do not know when it was spent, so it says nothing of a rate.
    initial: Units,
    last_report: Span,
    last_growth: Option<Span>,
}

impl OutsideUsage {
    /// Records a report, made at `at`, that showed `amount` of outside traffic.
    pub(crate) fn update(&mut self, amount: Units, at: Span, is_first_report: bool) {
        if is_first_report {
            self.initial = amount;
        } else if amount > self.amount {
            self.last_growth = Some(at);
        }
        self.amount = self.amount.max(amount);
        self.last_report = self.last_report.max(at);
    }

    /// The amount for a whole window at the pace seen so far. It is averaged over at least a quarter of the window, so
    /// that one early burst does not suggest a huge rate.
    fn rate(&self, limits: &PoolLimits) -> Units {
        (self.amount - self.initial).over(limits.period, self.last_report.max(limits.period.part(4)))
    }
}

/// The outside traffic to expect in a window, based on the previous one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Forecast {
    amount: Units,
    /// How far into the previous window the traffic last grew.
    active_until: Option<Span>,
}

impl Forecast {
    /// How much to leave free between the window's latest report and its end.
    pub(crate) fn reserve(&self, seen: &OutsideUsage, limits: &PoolLimits) -> Units {
        if self.amount.is_zero() && seen.amount.is_zero() {
            return Units::ZERO;
        }
        let period = limits.period;
        let rate = self.amount.max(seen.rate(limits).min(limits.limit.scale_down(1, 2)));
        let steady = rate.over(period - seen.last_report, period).scale_up(9, 8);
        // A job that runs at the same second of each minute has no steady rate, so its whole amount is reserved until
        // that time has passed.
        let still_due = self.active_until.is_some_and(|until| seen.last_report < until + period.part(10));
        let burst = if still_due { self.amount - seen.amount } else { Units::ZERO };
        // Some of our calls must still go out, or no report would ever show that the outside traffic has stopped.
        steady.max(burst).min(limits.limit.scale_down(9, 10))
    }

    /// Updates the forecast from a window that has ended. A window with no report, as during a ban, is ignored.
    pub(crate) fn learn(&mut self, seen: &OutsideUsage, limits: &PoolLimits) {
        if seen.last_report > Span::ZERO {
            // For the time after the last report, assume the rate seen or half of the old forecast, whichever is
            // higher.
            let rate = self.amount.scale_down(1, 2).max(seen.rate(limits));
            let unwatched = rate.over(limits.period - seen.last_report, limits.period);
            *self = Forecast {
                amount: (seen.amount + unwatched).min(limits.limit),
                active_until: seen.last_growth,
            };
        }
    }
}
