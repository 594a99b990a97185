//! What a pool has used, whatever its shape.

pub(crate) mod bucket;
pub(crate) mod fixed;
pub(crate) mod outsiders;
pub(crate) mod quota;
pub(crate) mod sliding;

use serde::{Deserialize, Serialize};

use self::bucket::Bucket;
use self::fixed::Fixed;
use self::quota::Quota;
use self::sliding::Log;
use super::limits::{PoolLimits, Shape};
use super::venue_clock::{DRIFT, Offset};
use crate::values::time::{Span, Time};
use crate::values::units::Units;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Meter {
    Fixed(Box<Fixed>),
    Sliding(Log),
    Bucket(Bucket),
    Quota(Quota),
}

/// What every question to a meter depends on.
pub(crate) struct Context<'a> {
    pub(crate) terms: &'a PoolLimits,
    pub(crate) now: Time,
    pub(crate) offset: Option<Offset>,
}

impl Context<'_> {
    /// How long a sliding window or a bucket's refill may take on our clock. Once replies have shown that the venue
    /// has a clock of its own, that may be the slower one.
    pub(super) fn period(&self) -> Span {
        self.terms.period + self.offset.map_or(Span::ZERO, |_| self.terms.period.part(DRIFT))
    }
}

/// What a call must leave to others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reserve {
    /// The floor, and the room for higher priorities.
    pub(crate) kept: Units,
    /// Percent of a fixed window, lent back as it runs out.
    pub(crate) share: u64,
    pub(crate) outsiders: bool,
}

impl Reserve {
    /// The share, at a window's start.
    pub(super) fn lent(self, terms: &PoolLimits) -> Units {
        terms.limit.scale_up(self.share, 100)
    }

    /// The ceiling once everything that is lent has come back.
    pub(crate) fn ceiling(self, terms: &PoolLimits) -> Units {
        (terms.usable - self.kept).max(Units::LEAST)
    }
}

/// A meter's running totals as a call left. Its report is as old as they are.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    pub(crate) aged: Units,
    pub(crate) unreported: Units,
}

/// The venue's word on how much of a pool is used.
#[derive(Debug)]
pub(crate) struct Report {
    pub(crate) used: Units,
    /// What is left beyond the pool's whole limit. Only a quota can earn that.
    pub(crate) surplus: Units,
    pub(crate) sent: Time,
    pub(crate) received: Time,
    /// `None` for a report that came without a permit.
    pub(crate) mark: Option<Mark>,
    /// Our calls that are still out, which the venue may have counted already.
    pub(crate) held: Units,
    /// The call overlapped no other in this pool.
    pub(crate) alone: bool,
    pub(crate) may_fall: bool,
}

impl Report {
    /// How far a running total has moved since the call left.
    pub(crate) fn since(&self, total: Units, at_mark: fn(Mark) -> Units) -> Units {
        self.mark.map_or(Units::ZERO, |mark| total - at_mark(mark))
    }
}

impl Meter {
    pub(crate) fn new(shape: Shape) -> Meter {
        match shape {
            Shape::Fixed => Meter::Fixed(Box::default()),
            Shape::Sliding => Meter::Sliding(Log::default()),
            Shape::Bucket => Meter::Bucket(Bucket::default()),
            Shape::Quota => Meter::Quota(Quota::default()),
        }
    }

    /// Brings the meter up to the present. Every other method relies on that.
    pub(crate) fn age(&mut self, context: &Context<'_>) {
        match self {
            Meter::Fixed(fixed) => fixed.age(context),
            Meter::Sliding(log) => log.age(context.now, context.period()),
            Meter::Bucket(bucket) => bucket.drain(context.now, context),
            Meter::Quota(_) => {}
        }
    }

    /// What is used, and how much of that is known only from reports.
    pub(crate) fn usage(&self) -> (Units, Units) {
        match self {
            Meter::Fixed(fixed) => fixed.usage(),
            Meter::Sliding(log) => (log.used(), log.outside()),
            Meter::Bucket(bucket) => (bucket.level, bucket.outside),
            Meter::Quota(quota) => (quota.used, Units::ZERO),
        }
    }

    pub(crate) fn earned(&self) -> Units {
        if let Meter::Quota(quota) = self { quota.earned } else { Units::ZERO }
    }

    pub(crate) fn mark(&self) -> Mark {
        let (aged, unreported) = match self {
            Meter::Fixed(fixed) => (fixed.log.aged(), fixed.unreported),
            Meter::Sliding(log) => (log.aged(), Units::ZERO),
            Meter::Bucket(bucket) => (bucket.drained, Units::ZERO),
            Meter::Quota(quota) => (Units::ZERO, quota.spent),
        };
        Mark { aged, unreported }
    }

    /// Books the cost of a call that had arrived by `at`.
    pub(crate) fn book(&mut self, cost: Units, at: Time, context: &Context<'_>) {
        match self {
            Meter::Fixed(fixed) => fixed.book(cost, at, context),
            Meter::Sliding(log) => log.book(cost, at, context.terms.period),
            Meter::Bucket(bucket) => bucket.level += cost,
            Meter::Quota(quota) => quota.book(cost),
        }
    }

    /// Books a cost with its reply's report. Returns what the venue seems to have charged, if that can be told.
    pub(crate) fn book_reported(
        &mut self,
        cost: Units,
        report: &Report,
        context: &Context<'_>,
    ) -> Option<Units> {
        let Mark { aged, unreported } = self.mark();
        // What has aged since the call left was still in the venue's count.
        let accounted = report.held + report.since(aged, |mark| mark.aged);
        let used = report.used.min(context.terms.limit);
        match self {
            Meter::Fixed(fixed) => return fixed.book_reported(cost, report, context),
            Meter::Sliding(log) => {
                log.book(cost, report.received, context.terms.period);
                log.raise_to(used, accounted, report.received, context.terms.period);
            }
            Meter::Bucket(bucket) => {
                bucket.level += cost;
                bucket.raise_to(used, accounted);
            }
            Meter::Quota(quota) => {
                quota.book(cost);
                quota.used = report.used + report.since(unreported, |mark| mark.unreported);
                quota.earned = report.surplus;
            }
        }
        None
    }

    /// When `cost` fits, if `before` is spent first. [`Time::NEVER`] if only a report can make room.
    pub(crate) fn ready_at(
        &self,
        before: Units,
        cost: Units,
        reserve: Reserve,
        context: &Context<'_>,
    ) -> Time {
        let (now, terms) = (context.now, context.terms);
        let ceiling = reserve.ceiling(terms) + self.earned();
        // A cost above the ceiling counts as just filling it, so that an idle pool admits it.
        let need = before + cost.min(ceiling);
        match self {
            Meter::Fixed(fixed) => fixed
                .ready_at(before, cost, reserve, context)
                .unwrap_or_else(|| fixed.log.ready_at(need, ceiling, now, context.period())),
            Meter::Sliding(log) => log.ready_at(need, ceiling, now, context.period()),
            Meter::Bucket(bucket) => bucket.ready_at(need, ceiling, context),
            Meter::Quota(quota) if quota.used + need <= ceiling => now,
            Meter::Quota(_) => Time::NEVER,
        }
    }

    /// What may be used and held now, leaving `reserve` to others.
    pub(crate) fn ceiling(&self, reserve: Reserve, context: &Context<'_>) -> Units {
        let kept = if let Meter::Fixed(fixed) = self { fixed.kept(reserve, context) } else { None };
        reserve.ceiling(context.terms) + self.earned() - kept.unwrap_or_default()
    }

    /// Whether `cost` has to wait for the next window anyway, so that lighter calls may use up this one.
    pub(crate) fn closed_to(&self, cost: Units, reserve: Reserve, context: &Context<'_>) -> bool {
        match self {
            Meter::Fixed(fixed) => fixed.closed_to(cost, reserve.ceiling(context.terms), context),
            _ => false,
        }
    }

    pub(crate) fn window_end(&self, context: &Context<'_>) -> Option<Time> {
        if let Meter::Fixed(fixed) = self { fixed.end(context) } else { None }
    }
}
