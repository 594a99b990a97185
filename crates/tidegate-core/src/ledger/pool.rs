//! A pool: the state of one rate limit for one scope, such as one IP address or one account.
//!
//! A call's cost is *held* from its admission until it ends, and does not expire meanwhile, because the venue may count
//! the call at any moment in between. The cost is then *booked* to the meter, where it expires as the venue's own count
//! does. This file updates a pool; `availability.rs` decides when a call fits in one.

use serde::{Deserialize, Serialize};

use super::allowance::Allowance;
use super::claims::Claims;
use super::correction::{Corrections, Price};
use super::gate::Gate;
use super::holds::{Holds, Lease};
use super::limits::{Agreement, PoolLimits, Shape};
use super::meter::bucket::Bucket;
use super::meter::sliding::SlidingLog;
use super::meter::{Baseline, Context, Meter, Report};
use super::reserve::{Demand, Traffic};
use super::sizing::{Adaptive, Sizing, StatedSize};
use super::{CallId, Moment, Owner};
use crate::values::{Priority, Span, Time, Units};

/// How long a pool's record is kept after everything in it has expired.
const KEPT_AFTER_EXPIRY: Span = Span::secs(60);
/// How long an idle pool remembers a limit that it has learned.
const LEARNED_FOR: Span = Span::secs(86_400);
/// The longest that a pause can grow to when the first call after each pause is refused again.
const LONGEST_REPEAT: Span = Span::secs(300);
/// A call that has been in flight for this long has probably reached the venue, or never will.
const LIKELY_ARRIVED: Span = Span::millis(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub(crate) name: String,
    pub(crate) scope: String,
    /// The configured limits. If processes disagree, these are the strictest.
    pub(crate) agreement: Agreement,
    pub(crate) sizing: Sizing,
    /// The limits in force: the configured ones, scaled to any size that has been learned.
    pub(crate) limits: PoolLimits,
    /// Which priorities draw on the pool, according to the venue file of the process that last opened it.
    pub(crate) traffic: Traffic,
    pub(super) demand: Demand,
    pub(crate) meter: Meter,
    /// For a bucket, the level that it would have if every uncertain cost had been charged in full.
    pub(super) worst_case: Option<Bucket>,
    pub(crate) holds: Holds,
    pub(crate) claims: Claims,
    pub(crate) gate: Gate,
    pub(super) allowance: Option<Allowance>,
    /// The highest nonce that the venue may have seen, in a pool that keeps an API key's calls in nonce order.
    pub(crate) last_nonce: u64,
    /// How many refusals in a row came right after a pause. Each one after the first doubles the next pause.
    pub(super) repeats: u32,
    /// Counts admissions, to tell whether a call overlapped another.
    pub(super) serial: u32,
    /// When the most recently admitted call ended, or when it counts as having reached the venue.
    pub(super) latest_ends_at: Time,
    pub(super) last_spent: Time,
    /// The codec stores these after the other fields, so that a record without them can be read.
    #[serde(skip)]
    pub(super) corrections: Corrections,
    #[serde(skip)]
    pub(crate) degraded: Option<Box<DegradedShare>>,
}

/// A pool's extra state while the store is unreachable. The process assumes that each of the other processes spends as
/// much as it does, and so uses only its share of the budget.
#[derive(Clone, Debug)]
pub(crate) struct DegradedShare {
    pub(crate) owner: Owner,
    pub(crate) processes: u64,
    /// This process's own spending, to be written to the store when that is back.
    pub(crate) spent: SlidingLog,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CostRequest {
    pub(crate) call: CallId,
    pub(crate) priority: Priority,
    /// How much must be free in the pool for the call to be admitted.
    pub(crate) cost: Units,
    /// The call is a cancel, may close a position, or is a read that an exit needs. Only a spent budget or a limit that
    /// the venue has stated may refuse it.
    pub(crate) serves_exit: bool,
    /// The call is one of the first reads that its bot makes after a rest.
    pub(crate) is_light: bool,
}

/// How much the venue's refusal told us about the pause that it calls for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PauseBasis {
    /// The reply stated how long to wait.
    StatedWait,
    /// The venue refused a call, and stated no wait.
    Refusal,
    /// The refusal may have come from a proxy or a firewall, and stated no wait.
    Guess,
}

/// The state of a pool when a call was admitted. The call's permit keeps it, to interpret the reply's usage report.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    pub(crate) baseline: Baseline,
    /// What is held for the call.
    pub(crate) price: Price,
    serial: u32,
    /// No other call was in flight.
    found_idle: bool,
}

impl Pool {
    /// `reports` is whether the venue's replies state this pool's usage. If so, the first call goes alone to learn it.
    pub(crate) fn new(name: &str, scope: &str, limits: PoolLimits, reports: bool, now: Time) -> Pool {
        Pool {
            name: name.to_owned(),
            scope: scope.to_owned(),
            agreement: Agreement::new(limits, now),
            sizing: Sizing::default(),
            limits,
            traffic: Traffic::default(),
            demand: Demand::default(),
            meter: Meter::new(limits.shape),
            worst_case: None,
            holds: Holds::default(),
            claims: Claims::default(),
            gate: if reports { Gate::unknown() } else { Gate::default() },
            allowance: None,
            last_nonce: 0,
            repeats: 0,
            serial: 0,
            latest_ends_at: now,
            last_spent: now,
            corrections: Corrections::default(),
            degraded: None,
        }
    }

    /// Whether the pool's invariants hold. A stored pool that breaks them is refused as damaged, so anywhere else a
    /// breach is a bug. They do not include that each release finds its hold, since a store can lose a record.
    pub(super) fn is_valid(&self) -> bool {
        let (in_force, configured) = (&self.limits, &self.agreement.limits);
        (in_force.shape, in_force.period) == (configured.shape, configured.period)
            && in_force.period > Span::ZERO
            && self.meter.is_valid(in_force.shape)
            && self.holds.is_valid()
            && self.claims.is_valid()
            && self.gate.confirmed_until <= self.gate.paused_until
    }

    /// When the pool's record can be deleted without losing anything.
    pub(crate) fn expires(&self) -> Time {
        let lasts = match &self.meter {
            Meter::Quota(quota) if !(quota.used + quota.earned + self.holds.total()).is_zero() => {
                return Time::NEVER;
            }
            // A bot can ask for the figures of any number of accounts, so only a quota that we spend is kept for ever.
            Meter::Earned(earned) if !earned.spent.is_zero() => return Time::NEVER,
            Meter::Earned(_) => LEARNED_FOR,
            _ if self.limits != self.agreement.limits => LEARNED_FOR,
            Meter::Bucket(bucket) => {
                (bucket.level + self.holds.total()).takes(self.limits.refill, self.limits.period)
            }
            _ => Span::ZERO,
        };
        let busy_until = self.last_spent.max(self.holds.last_lease_end().unwrap_or_default());
        let stopped_until = self.gate.pause_end().max(self.allowance.map(|a| a.until).unwrap_or_default());
        // The second period is for the forecast of outside traffic, which is based on the previous window.
        let counts_until = busy_until + lasts.max(self.limits.horizon() * 2);
        counts_until.max(stopped_until).max(self.corrections.expires()) + KEPT_AFTER_EXPIRY
    }

    /// Applies the limits that a process has configured, unless another's are stricter. If the shape or the period
    /// changes, the meter is replaced, and its usage counts as spent just now.
    pub(crate) fn agree(&mut self, limits: &PoolLimits, moment: Moment) {
        let before = self.agreement.limits;
        self.agreement.propose(limits, moment.now);
        if before == self.agreement.limits {
            return;
        }
        (self.limits, self.sizing) = (self.agreement.limits, Sizing::default());
        self.restore_limit();
        if (before.shape, before.period) != (self.limits.shape, self.limits.period) {
            let ((used, _), context) = (self.meter.usage(), moment.context(&self.limits));
            (self.meter, self.demand) = (Meter::new(self.limits.shape), Demand::default());
            self.meter.age(&context);
            self.meter.book(used.min(self.limits.limit), moment.now, &context);
        }
    }

    /// Applies `change` to the learned size, and recomputes the limits in force.
    pub(crate) fn resize(&mut self, change: impl FnOnce(&mut Sizing)) {
        change(&mut self.sizing);
        let unlowered = self.unlowered_limits();
        self.limits = self.lowered_limit().map_or(unlowered, |limit| unlowered.resized(limit));
    }

    /// Replaces the configured size with one that the venue has stated.
    pub(crate) fn adopt(&mut self, stated: StatedSize) {
        self.resize(|sizing| sizing.limit = Some(stated.limit));
        if let Some(refill) = stated.refill {
            self.limits.refill =
                refill.scale_down(self.limits.usable.0, self.limits.limit.0).max(Units::LEAST);
        }
    }

    /// Forgets a size that the venue has stated, if it is below the configured one. Any reply may state it again.
    pub(super) fn forget_stated_cut(&mut self) {
        if self.sizing.is_stated() && self.sizing.limit < Some(self.agreement.limits.limit) {
            self.resize(|sizing| *sizing = Sizing::default());
        }
    }

    /// Advances the pool to the present. A hold whose lease has run out is booked in full, since its call may have
    /// reached the venue.
    pub(crate) fn age(&mut self, moment: Moment) {
        // Another program may open the next window and spend much of it, which only a reply can show.
        if matches!(&self.meter, Meter::Anchored(window) if window.end().is_some_and(|end| end <= moment.now))
        {
            self.gate.require_report();
        }
        while let Some((lease, amount)) = self.holds.pop_expired(moment.now) {
            if let Meter::Bucket(bucket) = &mut self.meter {
                bucket.drain(lease.until, &moment.context(&self.limits));
            } else {
                self.meter.age(&moment.context(&self.limits));
            }
            self.book_for_peers(lease.owner, amount, lease.until, moment);
            self.book(lease.owner, amount, lease.until, moment);
        }
        self.meter.age(&moment.context(&self.limits));
        self.age_corrections(moment.now);
        self.demand.age(moment.now, &self.limits);
        if let Some(worst_case) = &mut self.worst_case {
            worst_case.drain(moment.now, &moment.context(&self.limits));
        }
        self.worst_case.take_if(|worst_case| worst_case.level.is_zero());
        self.claims.age(moment.now, &self.limits);
        if let Some(Allowance { left: 0, .. }) = self.allowance.take_if(|known| known.until <= moment.now) {
            self.gate.require_probe();
        }
    }

    /// Holds the cost of an admitted call until it is released or its lease runs out.
    pub(crate) fn hold(&mut self, request: &CostRequest, price: Price, lease: Lease, now: Time) -> Receipt {
        let (cost, found_idle) = (price.cost, self.holds.total().is_zero());
        if !cost.is_zero() {
            self.claims.on_admit(request.call, request.priority, request.cost, now, &self.limits);
            (self.serial, self.latest_ends_at) = (self.serial.wrapping_add(1), now + LIKELY_ARRIVED);
            if request.priority.trades() && self.limits.shape == Shape::Sliding {
                self.demand.add(request.priority, cost, now, &self.limits);
            } else if self.limits.shape == Shape::Sliding && self.is_light(request) {
                self.demand.add_light_read(request.priority, cost, now, &self.limits);
            }
            if let Meter::Earned(earned) = &mut self.meter
                && request.priority != Priority::Cancel
            {
                earned.on_admit(now, &self.limits);
            }
            if let Some(allowance) = &mut self.allowance {
                allowance.left = allowance.left.saturating_sub(1);
            }
        }
        self.gate.on_admit(request.call, request.priority, now);
        self.add_unverified(price);
        self.holds.add(lease, cost);
        debug_assert!(self.is_valid(), "{self:?}");
        Receipt { baseline: self.meter.baseline(), price, serial: self.serial, found_idle }
    }

    /// Admits a call that does not draw on the pool, but whose reply will report on it.
    pub(crate) fn await_report(&mut self, now: Time) -> Receipt {
        if let Meter::Earned(earned) = &mut self.meter {
            earned.on_asked(now);
        }
        Receipt {
            baseline: self.meter.baseline(),
            price: Price::exact(Units::ZERO),
            serial: self.serial,
            found_idle: self.holds.total().is_zero(),
        }
    }

    /// Releases the hold of a call that ended at `at`. The caller books whatever the call really cost.
    pub(crate) fn release(&mut self, lease: Lease, receipt: &Receipt, at: Time) {
        self.holds.release(lease, receipt.price.cost);
        self.release_unverified(receipt.price);
        debug_assert!(self.is_valid(), "{self:?}");
        if receipt.serial == self.serial {
            self.latest_ends_at = self.latest_ends_at.min(at + self.limits.period);
        }
    }

    /// In a pool that allows one call in flight at a time: whether that call has taken too long to be worth waiting
    /// for.
    pub(crate) fn is_turn_overdue(&self, now: Time) -> bool {
        !self.holds.total().is_zero() && now >= self.latest_ends_at
    }

    /// Adds to a bucket's worst case a cost that the venue may or may not have charged. Calls that serve an exit ignore
    /// it.
    pub(crate) fn book_guess(&mut self, cost: Units) {
        if let (Meter::Bucket(bucket), false) = (&self.meter, cost.is_zero()) {
            let worst_case = self.worst_case.get_or_insert_with(|| bucket.clone());
            worst_case.level = (worst_case.level + cost).min(self.limits.limit);
        }
    }

    /// Books a cost to the meter, where it starts to expire from `at`.
    pub(crate) fn book(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.record_spending(owner, cost, at, moment);
        self.meter.book(cost, at, &moment.context(&self.limits));
    }

    /// Books a cost, and corrects the meter with the usage that the call's reply reported. Returns the end of the
    /// window that the report is about, if that is known.
    pub(crate) fn book_reported(
        &mut self,
        owner: Owner,
        cost: Units,
        report: &Report,
        moment: Moment,
    ) -> Option<Time> {
        self.record_spending(owner, cost, report.received, moment);
        self.gate.on_report();
        self.meter.book_reported(cost, report, &moment.context(&self.limits))
    }

    /// Whether no other call was in flight in this pool at any time during a call that has just been released.
    pub(crate) fn was_alone(&self, receipt: Option<&Receipt>) -> bool {
        self.holds.total().is_zero()
            && receipt.is_none_or(|receipt| receipt.found_idle && receipt.serial == self.serial)
    }

    /// Records how many more calls a reply's standard rate-limit headers allow.
    pub(crate) fn allow(&mut self, stated: Allowance, receipt: Option<&Receipt>) {
        let since = receipt.map_or(0, |receipt| self.serial.wrapping_sub(receipt.serial));
        self.allowance =
            Some(Allowance::updated(self.allowance, stated, since.into(), self.was_alone(receipt)));
        self.gate.on_report();
    }

    /// Records that the venue accepted a call sent at `sent`. An adaptive pool that is at least half full may grow.
    pub(crate) fn on_accepted(&mut self, cost: Units, sent: Time, adaptive: Option<Adaptive>, now: Time) {
        if sent >= self.gate.pause_end() {
            self.repeats = 0;
        }
        let limit = self.limits.limit;
        if let Some(bounds) =
            adaptive.filter(|_| self.meter.usage().0 + self.holds.total() >= limit.scale_down(1, 2))
        {
            self.resize(|sizing| sizing.on_success(cost, limit, bounds, now));
        }
    }

    /// Records that the venue refused a call sent at `sent`. Returns how long to pause: `wait`, doubled for repeated
    /// refusals unless the venue stated the wait or a fixed window's end decides it.
    pub(crate) fn on_refused(
        &mut self,
        sent: Time,
        wait: Span,
        basis: PauseBasis,
        adaptive: Option<Adaptive>,
        now: Time,
    ) -> Span {
        let limit = self.limits.limit;
        if let Some(bounds) = adaptive {
            self.resize(|sizing| sizing.on_refusal(sent, limit, bounds, now));
        }
        if basis == PauseBasis::StatedWait || matches!(self.limits.shape, Shape::Fixed | Shape::Anchored) {
            return wait;
        }
        if let (Meter::Bucket(bucket), PauseBasis::Refusal) = (&mut self.meter, basis) {
            bucket.raise_to(limit, Units::ZERO);
        }
        // A call that was sent before the last pause ended met the same refusal, so it is not a repeat.
        self.repeats = self.repeats.saturating_add(u32::from(sent >= self.gate.pause_end()));
        wait.doubled(self.repeats.saturating_sub(1), LONGEST_REPEAT.max(wait))
    }

    fn record_spending(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.last_spent = self.last_spent.max(at);
        if let Some(worst_case) = &mut self.worst_case {
            worst_case.level += cost;
        }
        if let Some(degraded) = self.degraded.as_mut().filter(|degraded| degraded.owner == owner) {
            if !self.limits.shape.is_quota() {
                degraded.spent.age(moment.now, self.limits.horizon());
            }
            degraded.spent.book(cost, at, self.limits.horizon());
        }
    }

    /// In degraded mode, books what the other processes are assumed to have spent alongside one of our costs.
    pub(crate) fn book_for_peers(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        if self.degraded.as_ref().is_some_and(|degraded| degraded.owner == owner) {
            self.meter.book(self.for_peers(cost), at, &moment.context(&self.limits));
        }
    }

    /// What the other processes are assumed to spend while we spend `amount`. It is zero unless the pool is degraded.
    pub(super) fn for_peers(&self, amount: Units) -> Units {
        let peers = self.degraded.as_ref().map_or(0, |degraded| degraded.processes.saturating_sub(1));
        amount.scale_down(peers, 1)
    }

    /// Adds the holds, pause and spending from one process's degraded copy of this pool.
    pub(crate) fn merge_degraded(&mut self, copy: &Pool, degraded: &DegradedShare, moment: Moment) {
        self.holds.replace_owner(degraded.owner, &copy.holds);
        self.gate.merge(&copy.gate);
        self.last_nonce = self.last_nonce.max(copy.last_nonce);
        self.age(moment);
        for slot in degraded.spent.slots() {
            self.book(degraded.owner, slot.own, slot.at, moment);
        }
        debug_assert!(self.is_valid(), "{self:?}");
    }
}

impl Moment {
    pub(crate) fn context(self, limits: &PoolLimits) -> Context<'_> {
        Context { limits, now: self.now, offset: self.offset }
    }
}
