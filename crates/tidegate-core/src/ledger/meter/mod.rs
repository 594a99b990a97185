//! Meters count how much of a pool is used, and predict when a cost will fit. There is one for each [`Shape`].
//!
//! A meter counts the costs of calls that have ended, which are *booked* to it. When a reply reports the venue's own
//! count, the meter is corrected. Usage beyond our own calls is *outside traffic*, such as another program's on the
//! same IP address.

pub(crate) mod anchored;
pub(crate) mod bucket;
pub(crate) mod earned;
pub(crate) mod fixed;
pub(crate) mod outside_traffic;
pub(crate) mod quota;
pub(crate) mod sliding;

use serde::{Deserialize, Serialize};

use self::anchored::{Anchored, TimeLeft};
use self::bucket::Bucket;
use self::earned::Earned;
use self::fixed::Fixed;
use self::outside_traffic::{Forecast, OutsideUsage};
use self::quota::Quota;
use self::sliding::SlidingLog;
use super::limits::{PoolLimits, Shape};
use super::venue_clock::Offset;
use crate::values::timeline::DRIFT;
use crate::values::{Span, Time, Units, UnixTime};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Meter {
    Fixed(Box<Fixed>),
    Sliding(SlidingLog),
    Bucket(Bucket),
    Quota(Quota),
    Anchored(Box<Anchored>),
    Earned(Box<Earned>),
}

pub(crate) struct Context<'a> {
    pub(crate) limits: &'a PoolLimits,
    pub(crate) now: Time,
    pub(crate) offset: Option<Offset>,
}

impl Context<'_> {
    /// The period as measured on our clock. Once replies have shown the venue's clock, the period is stretched by the
    /// greatest drift, in case that clock runs slower than ours.
    pub(super) fn period(&self) -> Span {
        self.limits.period + self.offset.map_or(Span::ZERO, |_| self.limits.period.part(DRIFT))
    }
}

/// The part of a pool that a call must leave free.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reserve {
    /// The amount that is reserved throughout: the floor for cancels, and the headroom for higher priorities.
    pub(crate) kept: Units,
    /// The percentage of a fixed window that is reserved for higher priorities at its start. It falls to zero by its
    /// end.
    pub(crate) share: u64,
    /// Whether to leave room for forecast outside traffic too.
    pub(crate) for_outside_traffic: bool,
}

impl Reserve {
    /// The amount that `share` reserves at a window's start.
    pub(super) fn share_amount(self, limits: &PoolLimits) -> Units {
        limits.limit.scale_up(self.share, 100)
    }

    /// What `share` still reserves in a window that ends at `end`.
    fn share_left(self, end: Time, context: &Context<'_>) -> Units {
        let period = context.limits.period;
        self.share_amount(context.limits).over((end - context.now).min(period), period)
    }

    fn outside_amount(self, forecast: &Forecast, seen: &OutsideUsage, limits: &PoolLimits) -> Units {
        if self.for_outside_traffic { forecast.reserve(seen, limits) } else { Units::ZERO }
    }

    /// When `cost` fits in a window that ends at `end`, or in a later one, if `taken` of it is gone and `before` is
    /// spent first.
    fn ready_in_window(
        self,
        taken: Units,
        before: Units,
        cost: Units,
        end: Time,
        context: &Context<'_>,
    ) -> Time {
        let limits = context.limits;
        let (need, full, share) = (taken + before + cost, self.ceiling(limits), self.share_amount(limits));
        if need > full {
            let (later_windows, _) = (need - full).min(before + cost.min(full)).rounds_of(full);
            end + limits.period * later_windows
        } else if need + share > full {
            // The share for higher priorities is released evenly over the window, so wait until enough of it is free.
            context.now.max(end - limits.period + (need + share - full).takes(share, limits.period))
        } else {
            context.now
        }
    }

    /// How far the call may fill the pool, leaving aside `share` and outside traffic.
    pub(crate) fn ceiling(self, limits: &PoolLimits) -> Units {
        (limits.usable - self.kept).max(Units::LEAST)
    }
}

/// A meter's running totals when a call was admitted. The report in the call's reply may be that old, so it is
/// corrected by how far the totals have moved since.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Baseline {
    /// Everything that had expired.
    pub(crate) aged: Units,
    /// Everything that had been booked without a report.
    pub(crate) unreported: Units,
}

/// The venue's own count of a pool's usage, from a reply, with what is needed to interpret it.
#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) used: Units,
    /// How much more is left than the pool's whole limit. That is possible only in a quota.
    pub(crate) surplus: Units,
    /// How long the window still had to run, if the reply says so.
    pub(crate) time_left: Option<TimeLeft>,
    pub(crate) sent: Time,
    pub(crate) received: Time,
    /// The venue's time by the reply. It is given only if the call may cost more than is booked for it.
    pub(crate) stamp: Option<UnixTime>,
    /// `None` if the call had no permit.
    pub(crate) baseline: Option<Baseline>,
    /// The cost of our other calls in flight, which the venue may have counted already.
    pub(crate) held: Units,
    /// The call overlapped no other in this pool.
    pub(crate) alone: bool,
    /// The venue's count can fall within a window, so a lower report may be right.
    pub(crate) may_fall: bool,
}

impl Report {
    /// The part of the report that a meter does not hold: our calls in flight, and what has expired since the call was
    /// admitted but may still have been in the venue's count. `aged` is the meter's running total.
    fn accounted(&self, aged: Units) -> Units {
        self.held + self.baseline.map_or(Units::ZERO, |baseline| aged - baseline.aged)
    }

    /// The reported usage, plus the costs that were booked without a report while the call was in flight, and so may
    /// have reached the venue after it. `unreported` is the meter's running total.
    fn used_with(&self, unreported: Units) -> Units {
        self.used + self.baseline.map_or(Units::ZERO, |baseline| unreported - baseline.unreported)
    }

    /// [`used_with`](Report::used_with), for a window in which `known` has been counted so far, with this call.
    ///
    /// A slow call's report may include those costs already. Counting them twice could fill the window, and hold
    /// cancels until it ends. So unless the report shows more than is known, it raises the count only to its own figure.
    fn used_in_window(&self, unreported: Units, known: Units) -> Units {
        let most = self.used_with(unreported);
        if self.used > known + self.held { most } else { most.min(known.max(self.used)) }
    }
}

impl Meter {
    pub(crate) fn new(shape: Shape) -> Meter {
        match shape {
            Shape::Fixed => Meter::Fixed(Box::default()),
            Shape::Sliding => Meter::Sliding(SlidingLog::default()),
            Shape::Bucket => Meter::Bucket(Bucket::default()),
            Shape::Quota => Meter::Quota(Quota::default()),
            Shape::Anchored => Meter::Anchored(Box::default()),
            Shape::Earned => Meter::Earned(Box::default()),
        }
    }

    /// Whether this is a meter of `shape`, and its parts are consistent with its totals.
    pub(super) fn is_valid(&self, shape: Shape) -> bool {
        match (self, shape) {
            (Meter::Fixed(fixed), Shape::Fixed) => fixed.log.is_valid(),
            (Meter::Sliding(log), Shape::Sliding) => log.is_valid(),
            (Meter::Bucket(bucket), Shape::Bucket) => bucket.outside <= bucket.level,
            (Meter::Anchored(anchored), Shape::Anchored) => anchored.log.is_valid(),
            (Meter::Quota(_), Shape::Quota) | (Meter::Earned(_), Shape::Earned) => true,
            _ => false,
        }
    }

    /// Advances the meter to the present. Call it before any other method.
    pub(crate) fn age(&mut self, context: &Context<'_>) {
        match self {
            Meter::Fixed(fixed) => fixed.age(context),
            Meter::Sliding(log) => log.age(context.now, context.period()),
            Meter::Bucket(bucket) => bucket.drain(context.now, context),
            Meter::Anchored(anchored) => anchored.age(context),
            Meter::Quota(_) | Meter::Earned(_) => {}
        }
    }

    /// What is used, and how much of that is outside traffic.
    pub(crate) fn usage(&self) -> (Units, Units) {
        match self {
            Meter::Fixed(fixed) => fixed.usage(),
            Meter::Sliding(log) => (log.used, log.outside()),
            Meter::Bucket(bucket) => (bucket.level, bucket.outside),
            Meter::Quota(quota) => (quota.used, Units::ZERO),
            Meter::Anchored(anchored) => anchored.usage(),
            Meter::Earned(earned) => (earned.used, Units::ZERO),
        }
    }

    /// Drops what has been seen of outside traffic, so that no room is left for more.
    pub(crate) fn forget_outside_traffic(&mut self) {
        match self {
            Meter::Fixed(fixed) => fixed.forget_outside_traffic(),
            Meter::Anchored(anchored) => anchored.forget_outside_traffic(),
            _ => {}
        }
    }

    /// What a quota has earned beyond its configured limit. It is zero for the other shapes.
    pub(crate) fn earned(&self) -> Units {
        if let Meter::Quota(quota) = self { quota.earned } else { Units::ZERO }
    }

    pub(crate) fn baseline(&self) -> Baseline {
        let (aged, unreported) = match self {
            Meter::Fixed(fixed) => (fixed.log.aged, fixed.unreported),
            Meter::Sliding(log) => (log.aged, Units::ZERO),
            Meter::Bucket(bucket) => (bucket.drained, Units::ZERO),
            Meter::Quota(quota) => (Units::ZERO, quota.spent),
            Meter::Anchored(anchored) => (anchored.log.aged, anchored.unreported),
            Meter::Earned(earned) => (Units::ZERO, earned.spent),
        };
        Baseline { aged, unreported }
    }

    /// Books the cost of a call that had reached the venue by `at`.
    pub(crate) fn book(&mut self, cost: Units, at: Time, context: &Context<'_>) {
        match self {
            Meter::Fixed(fixed) => fixed.book(cost, at, context),
            Meter::Sliding(log) => log.book(cost, at, context.limits.period),
            Meter::Bucket(bucket) => bucket.level += cost,
            Meter::Quota(quota) => quota.book(cost),
            Meter::Anchored(anchored) => anchored.book(cost, at, context),
            Meter::Earned(earned) => earned.book(cost),
        }
    }

    /// Books a cost, and corrects the meter with the reply's report. Returns the end of the window that the report is
    /// about, if that is known. A sliding window ends at the report.
    pub(crate) fn book_reported(
        &mut self,
        cost: Units,
        report: &Report,
        context: &Context<'_>,
    ) -> Option<Time> {
        let Baseline { aged, unreported } = self.baseline();
        let accounted = report.accounted(aged);
        let used = report.used.min(context.limits.limit);
        match self {
            Meter::Fixed(fixed) => return fixed.book_reported(cost, report, context),
            Meter::Sliding(log) => {
                log.book(cost, report.received, context.limits.period);
                log.raise_to(used, accounted, report.received, context.limits.period);
                return Some(report.received);
            }
            Meter::Bucket(bucket) => {
                bucket.level += cost;
                bucket.raise_to(used, accounted);
            }
            Meter::Quota(quota) => {
                quota.book(cost);
                quota.used = report.used_with(unreported);
                quota.earned = report.surplus;
            }
            Meter::Anchored(anchored) => return anchored.book_reported(cost, report, context),
            Meter::Earned(earned) => earned.book_reported(cost, report, context.limits),
        }
        None
    }

    /// When `cost` fits, if `before` is spent first. [`Time::NEVER`] for a spent quota, which only a report can refill.
    pub(crate) fn ready_at(
        &self,
        before: Units,
        cost: Units,
        reserve: Reserve,
        context: &Context<'_>,
    ) -> Time {
        let (now, limits) = (context.now, context.limits);
        let ceiling = reserve.ceiling(limits) + self.earned();
        // A cost above the ceiling counts as just filling it, so that an idle pool still admits the call.
        let need = before + cost.min(ceiling);
        match self {
            Meter::Fixed(fixed) => fixed
                .ready_at(before, cost, reserve, context)
                .unwrap_or_else(|| fixed.log.ready_at(need, ceiling, now, context.period())),
            Meter::Sliding(log) => log.ready_at(need, ceiling, now, context.period()),
            Meter::Bucket(bucket) => bucket.ready_at(need, ceiling, context),
            Meter::Quota(quota) if quota.used + need <= ceiling => now,
            Meter::Quota(_) => Time::NEVER,
            Meter::Anchored(anchored) => anchored
                .ready_at(before, cost, reserve, context)
                .unwrap_or_else(|| anchored.log.ready_at(need, ceiling, now, context.period())),
            Meter::Earned(earned) => earned.ready_at(context),
        }
    }

    /// How much may be used and held now, leaving `reserve` free.
    pub(crate) fn ceiling(&self, reserve: Reserve, context: &Context<'_>) -> Units {
        let kept = match self {
            Meter::Fixed(fixed) => fixed.kept(reserve, context),
            Meter::Anchored(anchored) => anchored.kept(reserve, context),
            _ => None,
        };
        reserve.ceiling(context.limits) + self.earned() - kept.unwrap_or_default()
    }

    pub(crate) fn window_end(&self, context: &Context<'_>) -> Option<Time> {
        match self {
            Meter::Fixed(fixed) => fixed.end(context),
            Meter::Anchored(anchored) => anchored.end(),
            _ => None,
        }
    }
}
