//! One budget: what is used, what is held, who is in line, and whether it is paused.

use serde::{Deserialize, Serialize};

use super::claims::Claims;
use super::gate::{FIRST_CONTACT, Gate};
use super::holds::{Holds, Lease};
use super::log::Log;
use super::meter::{Context, Mark, Meter, Report, Reserve};
use super::terms::{Agreement, Shape, Terms};
use super::{CallId, Moment, Owner};
use crate::call::Priority;
use crate::time::{Span, Time};
use crate::units::Units;

/// How long a record outlives everything that it knows.
const LINGER: Span = Span::secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub(crate) name: String,
    pub(crate) scope: String,
    pub(crate) agreement: Agreement,
    pub(crate) meter: Meter,
    pub(crate) holds: Holds,
    pub(crate) claims: Claims,
    pub(crate) gate: Gate,
    /// Counts admissions, to tell whether a call overlapped another.
    serial: u32,
    last_spent: Time,
    #[serde(skip)]
    pub(crate) apart: Option<Box<Apart>>,
}

/// The state of a process that cannot reach the store. It takes each of its peers to spend as much as it does.
#[derive(Clone, Debug)]
pub(crate) struct Apart {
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
    pub(crate) cost: Units,
    /// The highest priority that any route brings to this pool.
    pub(crate) top: Priority,
}

/// A pool's answer to an [`Ask`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// When the call fits if everything held and claimed is spent.
    pub(crate) likely: Time,
    /// When it fits if all of that is refunded.
    pub(crate) earliest: Time,
    /// Another process could free the budget sooner, without waking us.
    pub(crate) held_elsewhere: bool,
    /// The call may go ahead of higher reads.
    pub(crate) favoured: bool,
}

/// What a permit remembers about each of its pools.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    mark: Mark,
    serial: u32,
    found_idle: bool,
}

impl Pool {
    pub(crate) fn new(name: &str, scope: &str, terms: Terms, reports: bool, now: Time) -> Pool {
        Pool {
            name: name.to_owned(),
            scope: scope.to_owned(),
            agreement: Agreement::new(terms, now),
            meter: Meter::new(terms.shape),
            holds: Holds::default(),
            claims: Claims::default(),
            gate: if reports { Gate::unknown() } else { Gate::default() },
            serial: 0,
            last_spent: now,
            apart: None,
        }
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.agreement.terms
    }

    /// When forgetting the pool loses nothing.
    pub(crate) fn expires(&self) -> Time {
        if let Meter::Quota(quota) = &self.meter
            && !(quota.used + quota.earned + self.holds.total()).is_zero()
        {
            return Time::NEVER;
        }
        let busy_until = self.last_spent.max(self.holds.last_lease().unwrap_or_default());
        // The second period keeps the forecast of outside traffic.
        (busy_until + self.terms().horizon() * 2).max(self.gate.pause_end()) + LINGER
    }

    /// Hears a process's terms. If the shape or period changes, what was used counts as spent just now.
    pub(crate) fn agree(&mut self, terms: &Terms, moment: Moment) {
        let before = *self.terms();
        self.agreement.propose(terms, moment.now);
        let context = moment.context(&self.agreement.terms);
        if (before.shape, before.period) != (context.terms.shape, context.terms.period) {
            let (used, _) = self.meter.usage();
            self.meter = Meter::new(context.terms.shape);
            self.meter.age(&context);
            self.meter.book(used.min(context.terms.limit), moment.now, &context);
        }
    }

    /// Brings the pool up to the present. A hold whose lease has run out settles in full: its call may have arrived.
    pub(crate) fn age(&mut self, moment: Moment) {
        while let Some((lease, amount)) = self.holds.pop_expired(moment.now) {
            if let Meter::Bucket(bucket) = &mut self.meter {
                bucket.drain(lease.until, &self.agreement.terms);
            } else {
                self.meter.age(&moment.context(&self.agreement.terms));
            }
            self.book(lease.owner, amount, lease.until, moment);
        }
        self.meter.age(&moment.context(&self.agreement.terms));
        self.claims.age(moment.now, &self.agreement.terms);
    }

    /// When the call fits, if `queued` more goes before it.
    pub(crate) fn room(&self, ask: &Ask, queued: Units, moment: Moment) -> Room {
        let (now, context) = (moment.now, moment.context(self.terms()));
        if ask.cost.is_zero() {
            return Room { likely: now, earliest: now, held_elsewhere: false, favoured: false };
        }
        let starved = self.claims.favoured(now, self.terms());
        let favoured = starved == Some(ask.call);
        let reserve = self.reserve(ask.priority, ask.top, favoured);
        let own_held = self.holds.of(ask.call.owner);
        let mut held_elsewhere = self.holds.total() > own_held;
        let mut before = self.holds.total() + self.for_peers(own_held);
        for claim in self.claims.binding(ask.call, ask.priority, starved, now) {
            if !self.meter.closed_to(claim.cost, self.reserve(claim.priority, ask.top, false), &context) {
                before += claim.cost;
                held_elsewhere |= claim.call.owner != ask.call.owner;
            }
        }
        let cost = ask.cost + self.for_peers(ask.cost);
        let likely = self.meter.ready_at(before + queued, cost, reserve, &context);
        // While higher reads are drawing on the pool, the call may yet be favoured, which frees it of its share.
        let hopeful = self.reserve(
            ask.priority,
            ask.top,
            queued.is_zero() && self.claims.may_favour(ask.priority, ask.cost, now, self.terms()),
        );
        let earliest = if likely <= now { now } else { self.meter.ready_at(queued, cost, hopeful, &context) };
        Room { likely, earliest, held_elsewhere, favoured }
    }

    /// Whether lighter calls can pass this one without making it wait longer.
    pub(crate) fn closed_to(&self, ask: &Ask, moment: Moment) -> bool {
        self.meter.closed_to(
            ask.cost,
            self.reserve(ask.priority, ask.top, false),
            &moment.context(self.terms()),
        )
    }

    fn reserve(&self, priority: Priority, top: Priority, favoured: bool) -> Reserve {
        let outranked = top.outranks(priority);
        Reserve {
            floor: priority != Priority::Cancel,
            share: if outranked && !favoured { priority.share() } else { 0 },
            // A forecast must not hold up trading while reads can give way instead.
            outsiders: !priority.trades() || (priority == Priority::Order && !outranked),
        }
    }

    /// Holds the cost of an admitted call.
    pub(crate) fn hold(&mut self, ask: &Ask, lease: Lease, now: Time) -> Receipt {
        let found_idle = self.holds.total().is_zero();
        if !ask.cost.is_zero() {
            self.claims.on_admit(ask.call, ask.priority, ask.cost, now, &self.agreement.terms);
            self.serial = self.serial.wrapping_add(1);
        }
        self.gate.on_admit(ask.call, ask.priority, FIRST_CONTACT, now);
        self.holds.add(lease, ask.cost);
        Receipt { mark: self.meter.mark(), serial: self.serial, found_idle }
    }

    /// Starts a cost ageing.
    pub(crate) fn book(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.book_apart(owner, cost, at, moment);
        self.meter.book(cost, at, &moment.context(&self.agreement.terms));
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
        self.book_apart(owner, cost, report.received, moment);
        self.gate.on_report();
        let charged = self.meter.book_reported(cost, report, &moment.context(&self.agreement.terms));
        charged.filter(|_| self.apart.is_none())
    }

    /// Places a report among this pool's other calls.
    pub(crate) fn situate(&self, receipt: Option<&Receipt>) -> (Option<Mark>, Units, bool) {
        let held = self.holds.total();
        let alone = held.is_zero()
            && receipt.is_none_or(|receipt| receipt.found_idle && receipt.serial == self.serial);
        (receipt.map(|receipt| receipt.mark), held, alone)
    }

    fn book_apart(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.last_spent = self.last_spent.max(at);
        let (terms, for_peers) = (self.agreement.terms, self.for_peers(cost));
        if let Some(apart) = self.apart.as_mut().filter(|apart| apart.owner == owner) {
            if terms.shape != Shape::Quota {
                apart.spent.age(moment.now, terms.horizon());
            }
            apart.spent.book(cost, at, terms.horizon());
            self.meter.book(for_peers, at, &moment.context(&terms));
        }
    }

    /// What the other processes are taken to spend alongside `amount`, while the store is out of reach.
    fn for_peers(&self, amount: Units) -> Units {
        self.apart
            .as_ref()
            .map_or(Units::ZERO, |apart| amount.scale_down(apart.processes.saturating_sub(1), 1))
    }

    /// Takes over what one process did in its own copy of this pool.
    pub(crate) fn absorb(&mut self, copy: &Pool, apart: &Apart, moment: Moment) {
        self.holds.replace_with(apart.owner, &copy.holds);
        self.gate.merge(&copy.gate);
        self.age(moment);
        for slot in apart.spent.slots() {
            self.book(apart.owner, slot.own, slot.at, moment);
        }
    }
}

impl Moment {
    pub(crate) fn context(self, terms: &Terms) -> Context<'_> {
        Context { terms, now: self.now, offset: self.offset }
    }
}
