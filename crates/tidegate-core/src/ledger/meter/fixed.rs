//! The meter of a fixed window, whose count resets at multiples of the period on the venue's clock.
//!
//! We know that clock only within an interval, so near a window's edge a call may land on either side, and its cost is
//! counted in both windows. While the clock is not known well enough, the meter acts as a sliding window.

use serde::{Deserialize, Serialize};

use super::outside_traffic::{Forecast, OutsideUsage};
use super::sliding::SlidingLog;
use super::{Context, Report, Reserve};
use crate::ledger::correction::WORST_ERROR;
use crate::ledger::venue_clock::Offset;
use crate::values::{Span, Time, Units};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fixed {
    /// The same costs in a sliding window. That is the fallback, since it is safe wherever the edges are.
    pub(crate) log: SlidingLog,
    /// `None` while the window edges are unknown.
    aligned: Option<Aligned>,
    forecast: Forecast,
    /// The running total of costs that were booked without a usable usage report.
    pub(crate) unreported: Units,
}

/// The usage of the earliest window that the venue may still be in, and of the one after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Aligned {
    /// The [`Offset::epoch`] that the windows were located with.
    epoch: u32,
    /// The number of the first window: its start on the venue's clock, divided by the period.
    index: i64,
    windows: [Window; 2],
    /// Whether any report has been assigned to a window yet. The first one replaces the estimate from the log, which
    /// may include usage from the window before.
    confirmed: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Window {
    /// What our own calls cost.
    own: Units,
    /// The venue's highest report, plus what we have spent that the report may not include.
    reported: Units,
    outside: OutsideUsage,
}

impl Window {
    fn used(&self) -> Units {
        self.own.max(self.reported)
    }
}

/// Converts between times on our clock and window numbers.
#[derive(Clone, Copy)]
struct Edges {
    offset: Offset,
    period: Span,
}

impl Edges {
    /// `None` if the venue's clock is unknown, or uncertain by a whole period or more.
    fn of(context: &Context<'_>) -> Option<Edges> {
        let period = context.limits.period;
        context.offset.filter(|offset| offset.hi - offset.lo < period).map(|offset| Edges { offset, period })
    }

    /// The earliest window that the venue can be in at `at`.
    fn earliest(self, at: Time) -> i64 {
        (at + self.offset.lo).0.div_euclid(self.period.0)
    }

    fn latest(self, at: Time) -> i64 {
        (at + self.offset.hi).0.div_euclid(self.period.0)
    }

    /// When the window is certain to be over, on our clock.
    fn end(self, index: i64) -> Time {
        Time((self.period * index.saturating_add(1)).0) - self.offset.lo
    }
}

impl Aligned {
    fn from_log(log: &SlidingLog, edges: Edges, now: Time) -> Aligned {
        let index = edges.earliest(now);
        let mut aligned =
            Aligned { epoch: edges.offset.epoch, index, windows: Default::default(), confirmed: false };
        for slot in log.slots() {
            for window in aligned.reached_by(edges, slot.at) {
                window.own += slot.own;
                window.reported += slot.own + slot.outside;
            }
        }
        aligned
    }

    /// The windows in which a call that ended at `at` may have landed.
    fn reached_by(&mut self, edges: Edges, at: Time) -> impl Iterator<Item = &mut Window> {
        let latest = edges.latest(at);
        (self.index..)
            .zip(&mut self.windows)
            .filter(move |(index, _)| *index <= latest)
            .map(|(_, window)| window)
    }

    /// The number of the window that a report is about, and that window. `None` if the call may have crossed an edge,
    /// or that window is over.
    fn window_of(&mut self, edges: Edges, cost: Units, report: &Report) -> Option<(i64, &mut Window)> {
        let is_certain = edges.earliest(report.sent) == edges.latest(report.received);
        let index =
            if is_certain { edges.earliest(report.sent) } else { report.stamp?.0.div_euclid(edges.period.0) };
        let window = self.windows.get_mut(usize::try_from(index.checked_sub(self.index)?).ok()?)?;
        // A reply can be stamped just after the edge and carry the count from before it. So the stamp is trusted only
        // for a count that our own calls could have made.
        let could_be_ours = report.used <= (window.own + report.held + cost).scale_up(WORST_ERROR, 1);
        (is_certain || could_be_ours).then_some((index, window))
    }
}

impl Fixed {
    /// Drops the windows that have ended. Also switches between the aligned windows and the log, as the venue's clock
    /// becomes trusted or is contradicted.
    pub(crate) fn age(&mut self, context: &Context<'_>) {
        let (now, limits) = (context.now, context.limits);
        self.log.age(now, context.period());
        let edges = Edges::of(context);
        if let Some(stale) =
            self.aligned.take_if(|aligned| edges.is_none_or(|e| e.offset.epoch != aligned.epoch))
        {
            let used = stale.windows[0].used().max(stale.windows[1].used());
            self.log.raise_to(used, Units::ZERO, now, limits.period);
        }
        let Some(edges) = edges else { return };
        let aligned = self.aligned.get_or_insert_with(|| Aligned::from_log(&self.log, edges, now));
        for _ in 0..edges.earliest(now).saturating_sub(aligned.index).min(2) {
            self.forecast.learn(&aligned.windows[0].outside, limits);
            aligned.windows = [aligned.windows[1], Window::default()];
        }
        aligned.index = aligned.index.max(edges.earliest(now));
    }

    /// Books a cost that came with no usable usage report.
    pub(crate) fn book(&mut self, cost: Units, at: Time, context: &Context<'_>) {
        self.log.book(cost, at, context.limits.period);
        self.unreported += cost;
        if let (Some(aligned), Some(edges)) = (&mut self.aligned, Edges::of(context)) {
            for window in aligned.reached_by(edges, at) {
                window.own += cost;
                window.reported += cost;
            }
        }
    }

    /// Books a cost together with the usage that its reply reported. Returns the end of the window that the report is
    /// about, if that is known.
    pub(crate) fn book_reported(
        &mut self,
        cost: Units,
        report: &Report,
        context: &Context<'_>,
    ) -> Option<Time> {
        let (at, period) = (report.received, context.limits.period);
        let (Some(aligned), Some(edges)) = (&mut self.aligned, Edges::of(context)) else {
            self.book(cost, at, context);
            self.log.raise_to(report.used, report.accounted(self.log.aged), at, period);
            return None;
        };
        let is_first_report = !aligned.confirmed;
        let Some((index, window)) = aligned.window_of(edges, cost, report) else {
            self.book(cost, at, context);
            return None;
        };
        self.log.book(cost, at, period);
        let reported = report.used_in_window(self.unreported, window.used() + cost);
        window.own += cost;
        window.reported = if is_first_report { reported } else { window.reported.max(reported) };
        if report.alone && report.may_fall {
            (window.own, window.reported) = (window.own.min(report.used), report.used);
        }
        let end = edges.end(index);
        let elapsed = (period - (end - report.sent)).max(Span::ZERO);
        window.outside.update(report.used - window.own - report.held, elapsed, is_first_report);
        aligned.confirmed = true;
        Some(end)
    }

    pub(super) fn forget_outside_traffic(&mut self) {
        self.forecast = Forecast::default();
        if let Some(aligned) = &mut self.aligned {
            aligned.windows[0].outside = OutsideUsage::default();
        }
    }

    /// What is used in the current window, and how much of that is outside traffic.
    pub(crate) fn usage(&self) -> (Units, Units) {
        match &self.aligned {
            Some(Aligned { windows: [window, _], .. }) => (window.used(), window.used() - window.own),
            None => (self.log.used, self.log.outside()),
        }
    }

    /// When the current window ends, if that is known.
    pub(crate) fn end(&self, context: &Context<'_>) -> Option<Time> {
        Some(Edges::of(context)?.end(self.aligned.as_ref()?.index))
    }

    /// What is still reserved in the current window for higher priorities and outside traffic, if the edges are known.
    pub(crate) fn kept(&self, reserve: Reserve, context: &Context<'_>) -> Option<Units> {
        let window = &self.aligned.as_ref()?.windows[0];
        let outside = reserve.outside_amount(&self.forecast, &window.outside, context.limits);
        Some(reserve.share_left(self.end(context)?, context) + outside)
    }

    /// Whether `cost` no longer fits in the current window, and so must wait for the next whatever else is admitted.
    pub(crate) fn waits_for_next_window(&self, cost: Units, ceiling: Units, context: &Context<'_>) -> bool {
        let (Some(aligned), Some(edges)) = (&self.aligned, Edges::of(context)) else { return false };
        let used = aligned.windows[0].used();
        edges.latest(context.now) <= aligned.index && !used.is_zero() && used + cost > ceiling
    }

    /// When `cost` fits in every window in which the call could land, if `before` is spent first. `None` if the edges
    /// are unknown.
    pub(crate) fn ready_at(
        &self,
        before: Units,
        cost: Units,
        reserve: Reserve,
        context: &Context<'_>,
    ) -> Option<Time> {
        let (aligned, edges) = (self.aligned.as_ref()?, Edges::of(context)?);
        let mut ready = context.now;
        for (index, window) in (aligned.index..).zip(&aligned.windows) {
            let taken = window.used() + before;
            if taken.is_zero()
                || (index > edges.latest(context.now).max(aligned.index) && window.used().is_zero())
            {
                continue;
            }
            let outside = reserve.outside_amount(&self.forecast, &window.outside, context.limits);
            ready = ready.max(reserve.ready_in_window(
                window.used() + outside,
                before,
                cost,
                edges.end(index),
                context,
            ));
        }
        Some(ready)
    }
}
