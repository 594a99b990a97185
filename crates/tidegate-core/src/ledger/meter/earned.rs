//! The meter of an earned quota: a budget that never resets, and that grows in ways that we cannot see, such as with
//! the volume traded. Once it is spent, the venue takes one call in each period.
//!
//! Our own count is only an estimate, so it delays nothing. It decides when to warn, and when to ask for the venue's
//! figure. While a recent figure shows no more than the floor left, calls that serve no exit go one in each period.
//! They are never stopped altogether, because only trading can earn more.

use serde::{Deserialize, Serialize};

use super::{Context, Report};
use crate::ledger::limits::PoolLimits;
use crate::values::{Span, Time, Units};

/// For how long the venue's figure may delay calls.
const RECENT: Span = Span::secs(60);
/// How old the figure of a pool in use may get, however much it showed to be left.
const REFRESH_AFTER: Span = Span::secs(600);
/// How long to wait before asking again, if asking brought no figure.
const ASK_AGAIN_AFTER: Span = Span::secs(60);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Earned {
    /// The venue's latest count, plus what was spent since.
    pub(crate) used: Units,
    /// The running total of everything that has been booked.
    pub(crate) spent: Units,
    figure: Option<Figure>,
    /// When a call last asked for the figure, unless one has come since.
    asked_at: Option<Time>,
    /// When the venue last accepted a call other than a cancel.
    accepted_at: Option<Time>,
    /// While the figure is low, when the next call that serves no exit may go.
    next_turn: Time,
}

/// What the venue last stated.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Figure {
    at: Time,
    left: Units,
    /// The meter's running total at that time.
    spent: Units,
    /// Nothing was left, but the venue has accepted a call since.
    is_refuted: bool,
}

impl Earned {
    pub(crate) fn book(&mut self, cost: Units) {
        self.used += cost;
        self.spent += cost;
    }

    pub(crate) fn book_reported(&mut self, cost: Units, report: &Report, limits: &PoolLimits) {
        self.used = report.used_with(self.spent);
        self.spent += cost;
        self.set_figure(limits.limit + report.surplus - report.used, report.received);
    }

    fn set_figure(&mut self, left: Units, at: Time) {
        (self.figure, self.asked_at) =
            (Some(Figure { at, left, spent: self.spent, is_refuted: false }), None);
    }

    /// When a call that serves no exit may go.
    pub(crate) fn ready_at(&self, context: &Context<'_>) -> Time {
        let low = self.figure.filter(|figure| figure.left <= context.limits.floor && !figure.is_refuted);
        low.map_or(context.now, |figure| self.next_turn.min(figure.at + RECENT).max(context.now))
    }

    /// Records the admission of a call other than a cancel.
    pub(crate) fn on_admit(&mut self, now: Time, limits: &PoolLimits) {
        self.next_turn = now + limits.period;
    }

    /// Records that the venue accepted a call other than a cancel. If the quota was spent, it may have grown since, and
    /// only the next call can show that.
    pub(crate) fn on_accepted(&mut self, sent: Time, now: Time) {
        self.accepted_at = Some(now);
        if let Some(figure) = self.figure.as_mut().filter(|figure| figure.left.is_zero() && figure.at <= sent)
        {
            figure.is_refuted = true;
        }
    }

    /// Records that the venue refused a call because the quota is spent. A refused exit gets the venue's next turn.
    pub(crate) fn on_refused(&mut self, sent: Time, serves_exit: bool, now: Time, limits: &PoolLimits) {
        self.used = self.used.max(limits.limit);
        self.set_figure(Units::ZERO, now);
        let turn_began = self.accepted_at.filter(|at| sent < *at + limits.period && !serves_exit);
        self.next_turn = turn_began.unwrap_or(now) + limits.period;
    }

    pub(crate) fn on_asked(&mut self, now: Time) {
        self.asked_at = Some(now);
    }

    /// Whether it is worth asking the venue for its figure: at first, and then ever more often as the floor comes near.
    pub(crate) fn wants_figure(&self, now: Time, limits: &PoolLimits) -> bool {
        let is_stale = |figure: Figure| {
            let (since, age) = (self.spent - figure.spent, now - figure.at);
            let is_far_along = since >= (figure.left - limits.floor).scale_down(1, 2);
            !since.is_zero() && age >= if is_far_along { limits.period } else { REFRESH_AFTER }
        };
        self.asked_at.is_none_or(|at| at + ASK_AGAIN_AFTER <= now) && self.figure.is_none_or(is_stale)
    }

    /// Whether the venue has ever stated its figure.
    pub(crate) fn has_figure(&self) -> bool {
        self.figure.is_some()
    }
}
