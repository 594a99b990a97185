//! Corrects a pool's figures where the venue's replies show that its file is wrong.
//!
//! `readings` turns usage reports into evidence of what single calls cost, and `costs` weighs that evidence. `lowering`
//! follows refusals below the believed limit. `slow_start` bounds the harm that a wrong figure can do before either has
//! noticed it.

mod costs;
mod lowering;
mod readings;
mod slow_start;

use serde::{Deserialize, Serialize};

use self::costs::Costs;
pub(crate) use self::costs::{CostCase, LearnedCost, Price};
use self::lowering::Lowering;
pub(crate) use self::lowering::Refusal;
use self::readings::{Reading, Readings};
use self::slow_start::SlowStart;
pub(super) use self::slow_start::WORST_ERROR;
use super::limits::{PoolLimits, Shape};
use super::meter::Report;
use super::pool::Pool;
use crate::values::{Span, Time, Units};

/// How much later than first estimated a window may turn out to end.
const EDGE_MARGIN: Span = Span::secs(1);

/// What a pool has learned from usage reports and refusals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Corrections {
    readings: Readings,
    costs: Costs,
    lowering: Option<Lowering>,
    /// The time up to which a lowered limit has recovered.
    aged_at: Time,
    slow_start: SlowStart,
    /// The end of a window in which a cost was raised. What seemed to be outside traffic in it was that route's own.
    miscounted_until: Option<Time>,
}

impl Corrections {
    /// Until when the pool's record must be kept for the sake of its learned costs.
    pub(super) fn expires(&self) -> Time {
        self.costs.expires()
    }
}

impl Pool {
    /// What a call is charged whose cost by the venue's file is `listed`. Only reads allow for a suspected cost.
    pub(crate) fn price(&self, listed: Units, case: Option<CostCase>, is_read: bool, now: Time) -> Price {
        let Some(case) = case else { return Price::exact(listed) };
        let price = self.corrections.costs.price(case, &self.limits, now);
        match self.limits.shape {
            _ if !is_read => Price { suspected: price.cost, ..price },
            // Reports correct a sliding window only roughly, since it is not known which costs have left it.
            Shape::Sliding => Price { cost: price.suspected, ..price },
            _ => price,
        }
    }

    /// Advances the corrections to the present. Call it after the meter has been aged.
    pub(super) fn age_corrections(&mut self, now: Time) {
        self.recover_limit(now);
        if self.corrections.miscounted_until.is_some() {
            self.meter.forget_outside_traffic();
            self.corrections.miscounted_until.take_if(|until| *until + EDGE_MARGIN <= now);
        }
    }

    /// The costs that are charged in place of the file's.
    pub(crate) fn learned_costs(&self, now: Time) -> impl Iterator<Item = LearnedCost<'_>> {
        self.corrections.costs.learned(now)
    }

    /// Learns from the usage report of a call that the venue accepted. `window` is the end of the window that the
    /// report is about, if that is known. Returns the cost of the call's route if that has just been learned.
    pub(crate) fn learn_from(
        &mut self,
        report: &Report,
        window: Option<Time>,
        call: Option<(CostCase, &str)>,
        now: Time,
    ) -> Option<LearnedCost<'_>> {
        if !self.limits.shape.is_window() || report.used > self.unlowered_limits().limit {
            return None;
        }
        self.corrections.slow_start.on_accepted(report.used);
        if self.corrections.lowering.as_mut().is_some_and(|lowering| lowering.on_accepted(report.used)) {
            self.resize(|_| ());
        }
        let Corrections { readings, costs, miscounted_until, .. } = &mut self.corrections;
        let (limits, case) = (&self.limits, call.map(|(case, _)| case));
        if let Some(case) = case {
            costs.on_reply(case, report.used, now);
        }
        let reading = Reading {
            used: report.used,
            case: case.map(|case| case.id),
            sent: report.sent,
            received: report.received,
        };
        readings.add(reading, window?, report.held.is_zero(), limits, |gap| costs.weigh(&gap, limits, now));
        let (case, route) = call?;
        let learned = costs.conclude(case, route, limits, now)?;
        if learned.cost > learned.listed {
            *miscounted_until = window;
        }
        Some(learned)
    }

    /// The limits that are configured or that the venue has stated, whatever refusals have suggested since.
    pub(crate) fn unlowered_limits(&self) -> PoolLimits {
        self.sizing.limit.map_or(self.agreement.limits, |limit| self.agreement.limits.resized(limit))
    }
}
