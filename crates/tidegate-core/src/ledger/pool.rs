//! One budget: what is used, what is held, who is in line, and whether it is paused.

use serde::{Deserialize, Serialize};

use super::allowance::Allowance;
use super::claims::Claims;
use super::gate::Gate;
use super::holds::{Holds, Lease};
use super::limits::{Agreement, PoolLimits, Shape};
use super::meter::bucket::Bucket;
use super::meter::sliding::Log;
use super::meter::{Context, Mark, Meter, Report};
use super::reserve::{Demand, Traffic};
use super::sizing::{Adaptive, Sizing};
use super::{CallId, Moment, Owner};
use crate::values::call::Priority;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// How long a record outlives everything that it knows.
const LINGER: Span = Span::secs(60);
/// How long an idle pool remembers a limit that it has learned.
const LEARNED_FOR: Span = Span::secs(86_400);
/// How far a pause grows when the first call after it is refused again.
const LONGEST_REPEAT: Span = Span::secs(300);
/// A call that has been out for this long has likely arrived, or never will.
const LIKELY_ARRIVED: Span = Span::millis(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub(crate) name: String,
    pub(crate) scope: String,
    pub(crate) agreement: Agreement,
    pub(crate) sizing: Sizing,
    /// The agreed terms, at the size that has been learned.
    pub(crate) terms: PoolLimits,
    /// Who draws on it, by the venue file of the process that has it open.
    pub(crate) traffic: Traffic,
    pub(super) demand: Demand,
    pub(crate) meter: Meter,
    /// A bucket's level if every cost that could only be guessed was the dearest.
    pub(super) worst_case: Option<Bucket>,
    pub(crate) holds: Holds,
    pub(crate) claims: Claims,
    pub(crate) gate: Gate,
    pub(super) allowance: Option<Allowance>,
    /// The highest nonce that the venue may have seen, in a pool that orders a key's calls.
    pub(crate) last_nonce: u64,
    /// How many pauses in a row have ended in another refusal.
    pub(super) repeats: u32,
    /// Counts admissions, to tell whether a call overlapped another.
    pub(super) serial: u32,
    /// When the latest call to be admitted has ended, or has been out for so long that it has likely arrived.
    pub(super) latest_is_over: Time,
    pub(super) last_spent: Time,
    #[serde(skip)]
    pub(crate) apart: Option<Box<DegradedShare>>,
}

/// The state of a process that cannot reach the store. It takes each of its peers to spend as much as it does.
#[derive(Clone, Debug)]
pub(crate) struct DegradedShare {
    pub(crate) owner: Owner,
    pub(crate) processes: u64,
    /// What to write back.
    pub(crate) spent: Log,
}

/// A call's wish to spend from one pool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ask {
    pub(crate) call: CallId,
    pub(crate) priority: Priority,
    /// The room that the call needs.
    pub(crate) cost: Units,
    pub(crate) serves_exit: bool,
}

/// What a pause rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grounds {
    StatedWait,
    /// The venue refused a call, and gave no wait.
    Refusal,
    /// A refusal that may not be the venue's, and that gave no wait.
    Guess,
}

/// What a permit remembers about each of its pools.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    pub(crate) mark: Mark,
    serial: u32,
    found_idle: bool,
}

impl Pool {
    pub(crate) fn new(name: &str, scope: &str, terms: PoolLimits, reports: bool, now: Time) -> Pool {
        Pool {
            name: name.to_owned(),
            scope: scope.to_owned(),
            agreement: Agreement::new(terms, now),
            sizing: Sizing::default(),
            terms,
            traffic: Traffic::default(),
            demand: Demand::default(),
            meter: Meter::new(terms.shape),
            worst_case: None,
            holds: Holds::default(),
            claims: Claims::default(),
            gate: if reports { Gate::unknown() } else { Gate::default() },
            allowance: None,
            last_nonce: 0,
            repeats: 0,
            serial: 0,
            latest_is_over: now,
            last_spent: now,
            apart: None,
        }
    }

    /// When forgetting the pool loses nothing.
    pub(crate) fn expires(&self) -> Time {
        let lasts = match &self.meter {
            Meter::Quota(quota) if !(quota.used + quota.earned + self.holds.total()).is_zero() => {
                return Time::NEVER;
            }
            _ if self.terms != self.agreement.terms => LEARNED_FOR,
            Meter::Bucket(bucket) => {
                (bucket.level + self.holds.total()).takes(self.terms.refill, self.terms.period)
            }
            _ => Span::ZERO,
        };
        let busy_until = self.last_spent.max(self.holds.last_lease().unwrap_or_default());
        let stopped_until = self.gate.pause_end().max(self.allowance.map(|a| a.until).unwrap_or_default());
        // The second period keeps the forecast of outside traffic.
        (busy_until + lasts.max(self.terms.horizon() * 2)).max(stopped_until) + LINGER
    }

    /// Hears a process's terms. If the shape or period changes, what was used counts as spent just now.
    pub(crate) fn agree(&mut self, terms: &PoolLimits, moment: Moment) {
        let before = self.agreement.terms;
        self.agreement.propose(terms, moment.now);
        if before == self.agreement.terms {
            return;
        }
        (self.terms, self.sizing) = (self.agreement.terms, Sizing::default());
        if (before.shape, before.period) != (self.terms.shape, self.terms.period) {
            let ((used, _), context) = (self.meter.usage(), moment.context(&self.terms));
            (self.meter, self.demand) = (Meter::new(self.terms.shape), Demand::default());
            self.meter.age(&context);
            self.meter.book(used.min(self.terms.limit), moment.now, &context);
        }
    }

    /// Changes what is known of the limit, and the terms with it.
    pub(crate) fn resize(&mut self, change: impl FnOnce(&mut Sizing)) {
        change(&mut self.sizing);
        self.terms =
            self.sizing.limit.map_or(self.agreement.terms, |limit| self.agreement.terms.resized(limit));
    }

    /// Brings the pool up to the present. A hold whose lease has run out settles in full: its call may have arrived.
    pub(crate) fn age(&mut self, moment: Moment) {
        while let Some((lease, amount)) = self.holds.pop_expired(moment.now) {
            if let Meter::Bucket(bucket) = &mut self.meter {
                bucket.drain(lease.until, &moment.context(&self.terms));
            } else {
                self.meter.age(&moment.context(&self.terms));
            }
            self.book_for_peers(lease.owner, amount, lease.until, moment);
            self.book(lease.owner, amount, lease.until, moment);
        }
        self.meter.age(&moment.context(&self.terms));
        self.demand.age(moment.now, &self.terms);
        if let Some(worst_case) = &mut self.worst_case {
            worst_case.drain(moment.now, &moment.context(&self.terms));
        }
        self.worst_case.take_if(|worst_case| worst_case.level.is_zero());
        self.claims.age(moment.now, &self.terms);
        if self
            .allowance
            .take_if(|allowance| allowance.until <= moment.now)
            .is_some_and(|ended| ended.left == 0)
        {
            self.gate.doubt();
        }
    }

    /// Holds the cost of an admitted call.
    pub(crate) fn hold(&mut self, ask: &Ask, cost: Units, lease: Lease, now: Time) -> Receipt {
        let found_idle = self.holds.total().is_zero();
        if !cost.is_zero() {
            self.claims.on_admit(ask.call, ask.priority, ask.cost, now, &self.terms);
            (self.serial, self.latest_is_over) = (self.serial.wrapping_add(1), now + LIKELY_ARRIVED);
            if ask.priority.trades() && self.terms.shape == Shape::Sliding {
                self.demand.add(ask.priority, cost, now, &self.terms);
            }
            self.allowance.iter_mut().for_each(|allowance| allowance.left = allowance.left.saturating_sub(1));
        }
        self.gate.on_admit(ask.call, ask.priority, now);
        self.holds.add(lease, cost);
        Receipt { mark: self.meter.mark(), serial: self.serial, found_idle }
    }

    /// A call has ended, and its hold is over.
    pub(crate) fn release(&mut self, lease: Lease, cost: Units, receipt: &Receipt, at: Time) {
        self.holds.release(lease, cost);
        if receipt.serial == self.serial {
            self.latest_is_over = self.latest_is_over.min(at + self.terms.period);
        }
    }

    /// Whether the only calls that are out in a key's turn have been out for too long to be worth waiting for.
    pub(crate) fn is_turn_overdue(&self, now: Time) -> bool {
        !self.holds.total().is_zero() && now >= self.latest_is_over
    }

    /// Notes a cost that a call may have had. It holds up only the calls that serve no exit.
    pub(crate) fn book_guess(&mut self, cost: Units) {
        if let (Meter::Bucket(bucket), false) = (&self.meter, cost.is_zero()) {
            let worst_case = self.worst_case.get_or_insert_with(|| bucket.clone());
            worst_case.level = (worst_case.level + cost).min(self.terms.limit);
        }
    }

    /// Starts a cost ageing.
    pub(crate) fn book(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.note_spent(owner, cost, at, moment);
        self.meter.book(cost, at, &moment.context(&self.terms));
    }

    /// Starts a cost ageing, and takes in the usage that its reply reported.
    /// Returns what the venue seems to have charged, if that can be told.
    pub(crate) fn book_reported(
        &mut self,
        owner: Owner,
        cost: Units,
        report: &Report,
        moment: Moment,
    ) -> Option<Units> {
        self.note_spent(owner, cost, report.received, moment);
        self.gate.on_report();
        let charged = self.meter.book_reported(cost, report, &moment.context(&self.terms));
        charged.filter(|_| self.apart.is_none())
    }

    /// Whether a call that has been released overlapped no other.
    pub(crate) fn was_alone(&self, receipt: Option<&Receipt>) -> bool {
        self.holds.total().is_zero()
            && receipt.is_none_or(|receipt| receipt.found_idle && receipt.serial == self.serial)
    }

    /// Takes in what generic headers say is left.
    pub(crate) fn allow(&mut self, stated: Allowance, receipt: Option<&Receipt>) {
        let since = receipt.map_or(0, |receipt| self.serial.wrapping_sub(receipt.serial));
        self.allowance =
            Some(Allowance::updated(self.allowance, stated, since.into(), self.was_alone(receipt)));
        self.gate.on_report();
    }

    /// The venue did not refuse a call that left at `sent`.
    pub(crate) fn on_accepted(&mut self, cost: Units, sent: Time, adaptive: Option<&Adaptive>, now: Time) {
        if sent >= self.gate.pause_end() {
            self.repeats = 0;
        }
        let limit = self.terms.limit;
        if let Some(bounds) =
            adaptive.filter(|_| self.meter.usage().0 + self.holds.total() >= limit.scale_down(1, 2))
        {
            self.resize(|sizing| sizing.on_success(cost, limit, bounds, now));
        }
    }

    /// The venue refused a call that left at `sent`. Returns how long to pause, given the usual `wait`.
    pub(crate) fn on_refused(
        &mut self,
        sent: Time,
        wait: Span,
        grounds: Grounds,
        adaptive: Option<&Adaptive>,
        now: Time,
    ) -> Span {
        let limit = self.terms.limit;
        if let Some(bounds) = adaptive {
            self.resize(|sizing| sizing.on_refusal(sent, limit, bounds, now));
        }
        if grounds == Grounds::StatedWait || self.terms.shape == Shape::Fixed {
            return wait;
        }
        if let (Meter::Bucket(bucket), Grounds::Refusal) = (&mut self.meter, grounds) {
            bucket.raise_to(limit, Units::ZERO);
        }
        // A call that was out when the pause began met the same refusal.
        self.repeats = self.repeats.saturating_add(u32::from(sent >= self.gate.pause_end()));
        wait.doubled(self.repeats.saturating_sub(1), LONGEST_REPEAT.max(wait))
    }

    fn note_spent(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.last_spent = self.last_spent.max(at);
        if let Some(worst_case) = &mut self.worst_case {
            worst_case.level += cost;
        }
        if let Some(apart) = self.apart.as_mut().filter(|apart| apart.owner == owner) {
            if self.terms.shape != Shape::Quota {
                apart.spent.age(moment.now, self.terms.horizon());
            }
            apart.spent.book(cost, at, self.terms.horizon());
        }
    }

    /// While the store is out of reach, books what the other processes are taken to have spent alongside a cost.
    pub(crate) fn book_for_peers(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        if self.apart.as_ref().is_some_and(|apart| apart.owner == owner) {
            self.meter.book(self.for_peers(cost), at, &moment.context(&self.terms));
        }
    }

    /// What the other processes are taken to spend alongside `amount`, while the store is out of reach.
    pub(super) fn for_peers(&self, amount: Units) -> Units {
        let peers = self.apart.as_ref().map_or(0, |apart| apart.processes.saturating_sub(1));
        amount.scale_down(peers, 1)
    }

    /// Takes over what one process did in its own copy of this pool.
    pub(crate) fn absorb(&mut self, copy: &Pool, apart: &DegradedShare, moment: Moment) {
        self.holds.replace_with(apart.owner, &copy.holds);
        self.gate.merge(&copy.gate);
        self.last_nonce = self.last_nonce.max(copy.last_nonce);
        self.age(moment);
        for slot in apart.spent.slots() {
            self.book(apart.owner, slot.own, slot.at, moment);
        }
    }
}

impl Moment {
    pub(crate) fn context(self, terms: &PoolLimits) -> Context<'_> {
        Context { terms, now: self.now, offset: self.offset }
    }
}
