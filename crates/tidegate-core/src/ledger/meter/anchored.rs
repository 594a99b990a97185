//! The meter of an anchored window: a fixed window that starts at the first request after the last one ended.
//!
//! That request may be another program's, so only the venue's replies can tell when the window ends. A cost whose reply
//! did not tell is kept in a sliding window, which is safe wherever the edges are.

use serde::{Deserialize, Serialize};

use super::outside_traffic::{Forecast, OutsideUsage};
use super::sliding::SlidingLog;
use super::{Context, Report, Reserve};
use crate::values::timeline::DRIFT;
use crate::values::{Span, Time, Units};

/// The least and the most time that was left in a window when the venue handled a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeLeft {
    pub(crate) least: Span,
    pub(crate) most: Span,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Anchored {
    /// The costs that are not known to belong to any one window.
    pub(crate) log: SlidingLog,
    /// `None` until a reply has described the current window.
    window: Option<Window>,
    forecast: Forecast,
    /// The running total of costs that were booked without a usable usage report.
    pub(crate) unreported: Units,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Window {
    end: End,
    /// A period after the first report, when the window is over whatever later replies say. Without this bound, a header
    /// that never counts down would keep one window open until it was full.
    over_by: Time,
    /// What the calls cost whose replies placed them in this window.
    own: Units,
    /// The venue's highest report, plus what we have spent that the report may not include.
    reported: Units,
    outside: OutsideUsage,
}

/// The interval on our clock in which a window ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct End {
    earliest: Time,
    latest: Time,
}

impl End {
    /// `None` if the report does not locate the end to within half a period, which it takes to tell windows apart.
    fn of(report: &Report, period: Span) -> Option<End> {
        let TimeLeft { least, most } = report.time_left?;
        let drift = most.part(DRIFT);
        let end = End { earliest: report.sent + least - drift, latest: report.received + most + drift };
        (report.baseline.is_some() && end.latest - end.earliest < period.part(2)).then_some(end)
    }

    /// Windows end at least a period apart, so two ends that are closer are those of one window.
    fn is_same_as(self, other: End, period: Span) -> bool {
        self.latest.max(other.latest) - self.earliest.min(other.earliest) < period
    }

    fn at_most(self, bound: Time) -> End {
        End { earliest: self.earliest.min(bound), latest: self.latest.min(bound) }
    }

    /// Combines two reports of one end. If they contradict each other, the later is the safer.
    fn narrowed(self, other: End) -> End {
        let both = End { earliest: self.earliest.max(other.earliest), latest: self.latest.min(other.latest) };
        if both.earliest <= both.latest {
            both
        } else {
            End { latest: self.latest.max(other.latest), ..both }
        }
    }
}

impl Anchored {
    pub(crate) fn age(&mut self, context: &Context<'_>) {
        self.log.age(context.now, context.period());
        if self.end().is_some_and(|end| end <= context.now) {
            self.close_window(context);
        }
    }

    fn close_window(&mut self, context: &Context<'_>) {
        if let Some(window) = self.window.take() {
            self.log.age(window.end.earliest, Span::ZERO);
            self.forecast.learn(&window.outside, context.limits);
        }
    }

    /// Books a cost that came with no usable usage report.
    pub(crate) fn book(&mut self, cost: Units, at: Time, context: &Context<'_>) {
        self.log.book(cost, at, context.limits.period);
        self.unreported += cost;
        if let Some(window) = &mut self.window {
            window.reported += cost;
        }
    }

    /// Returns the end of the window that the report is about, if that is the current one.
    pub(crate) fn book_reported(
        &mut self,
        cost: Units,
        report: &Report,
        context: &Context<'_>,
    ) -> Option<Time> {
        let period = context.limits.period;
        let Some(end) = End::of(report, period) else {
            self.book(cost, report.received, context);
            // With a known window, this report may be of an earlier one. The next precise report corrects the count.
            if self.window.is_none() {
                let used = report.used.min(context.limits.limit);
                self.log.raise_to(used, report.accounted(self.log.aged), report.received, period);
            }
            return None;
        };
        match self.window.map(|window| window.end).filter(|known| !known.is_same_as(end, period)) {
            // The call was counted in a window that is over.
            Some(known) if end.latest < known.latest && end.earliest <= context.now => return None,
            Some(known) if known.earliest <= context.now => self.close_window(context),
            _ => {}
        }
        let is_first_report = self.window.is_none();
        let window = self.window.get_or_insert(Window {
            end,
            over_by: end.latest.max(report.received + period + period.part(DRIFT)),
            own: Units::ZERO,
            reported: Units::ZERO,
            outside: OutsideUsage::default(),
        });
        window.end = window.end.narrowed(end).at_most(window.over_by);
        let known = (window.own + self.log.used).max(window.reported) + cost;
        window.own += cost;
        window.reported = window.reported.max(report.used_in_window(self.unreported, known));
        let outside = report.used - window.own - self.log.used - report.held;
        window.outside.update(
            outside,
            period - (window.end.latest - report.sent).min(period),
            is_first_report,
        );
        Some(window.end.latest)
    }

    pub(super) fn forget_outside_traffic(&mut self) {
        self.forecast = Forecast::default();
        if let Some(window) = &mut self.window {
            window.outside = OutsideUsage::default();
        }
    }

    /// What is used in the current window, and how much of that is outside traffic.
    pub(crate) fn usage(&self) -> (Units, Units) {
        let (own, reported) = self.window.map(|window| (window.own, window.reported)).unwrap_or_default();
        let counted = own + self.log.used;
        (counted.max(reported), self.log.outside() + (reported - counted))
    }

    /// When the current window is certain to be over, if that is known.
    pub(crate) fn end(&self) -> Option<Time> {
        Some(self.window?.end.latest)
    }

    /// What is still reserved in the current window for higher priorities and outside traffic, if its end is known.
    pub(crate) fn kept(&self, reserve: Reserve, context: &Context<'_>) -> Option<Units> {
        let window = self.window.as_ref()?;
        let outside = reserve.outside_amount(&self.forecast, &window.outside, context.limits);
        Some(reserve.share_left(window.end.latest, context) + outside)
    }

    /// When `cost` fits, if `before` is spent first. `None` if the window's end is unknown.
    pub(crate) fn ready_at(
        &self,
        before: Units,
        cost: Units,
        reserve: Reserve,
        context: &Context<'_>,
    ) -> Option<Time> {
        let window = self.window.as_ref()?;
        let outside = reserve.outside_amount(&self.forecast, &window.outside, context.limits);
        if (self.usage().0 + before).is_zero() {
            return Some(context.now);
        }
        let ready =
            reserve.ready_in_window(self.usage().0 + outside, before, cost, window.end.latest, context);
        // A cost that was carried over from the window before can expire sooner than this window ends.
        let carried = self.log.slots().next().filter(|_| window.own + self.log.used > window.reported);
        Some(carried.map_or(ready, |slot| ready.min(slot.at + context.period())))
    }
}
