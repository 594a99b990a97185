//! One budget: what is used, what is held, who is in line, and whether it is paused.

use serde::{Deserialize, Serialize};

use super::allowance::Allowance;
use super::claims::Claims;
use super::gate::{FIRST_CONTACT, Gate};
use super::holds::{Holds, Lease};
use super::log::Log;
use super::meter::{Context, Mark, Meter, Report, Reserve};
use super::sizing::{Adaptive, Sizing};
use super::terms::{Agreement, Shape, Terms};
use super::{CallId, Moment, Owner};
use crate::call::Priority;
use crate::time::{Span, Time};
use crate::units::Units;

/// How long a record outlives everything that it knows.
const LINGER: Span = Span::secs(60);
/// How long an idle pool remembers a limit that it has learned.
const LEARNED_FOR: Span = Span::secs(86_400);
/// How far a pause grows when the first call after it is refused again.
const LONGEST_REPEAT: Span = Span::secs(300);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    pub(crate) name: String,
    pub(crate) scope: String,
    pub(crate) agreement: Agreement,
    pub(crate) sizing: Sizing,
    /// The agreed terms, at the size that has been learned.
    pub(crate) terms: Terms,
    /// The highest priority that draws on it, as last heard. Only for showing its reserves.
    pub(crate) top: Priority,
    pub(crate) meter: Meter,
    pub(crate) holds: Holds,
    pub(crate) claims: Claims,
    pub(crate) gate: Gate,
    allowance: Option<Allowance>,
    /// The highest nonce that the venue may have seen, in a pool that orders a key's calls.
    pub(crate) last_nonce: u64,
    /// How many pauses in a row have ended in another refusal.
    repeats: u32,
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
    /// The room that the call needs.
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
    pub(crate) mark: Mark,
    serial: u32,
    found_idle: bool,
}

impl Receipt {
    /// For several calls, none of which can know that it was alone.
    pub(crate) fn shared(self) -> Receipt {
        Receipt { found_idle: false, ..self }
    }
}

impl Pool {
    pub(crate) fn new(name: &str, scope: &str, terms: Terms, reports: bool, now: Time) -> Pool {
        Pool {
            name: name.to_owned(),
            scope: scope.to_owned(),
            agreement: Agreement::new(terms, now),
            sizing: Sizing::default(),
            terms,
            top: Priority::History,
            meter: Meter::new(terms.shape),
            holds: Holds::default(),
            claims: Claims::default(),
            gate: if reports { Gate::unknown() } else { Gate::default() },
            allowance: None,
            last_nonce: 0,
            repeats: 0,
            serial: 0,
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
    pub(crate) fn agree(&mut self, terms: &Terms, moment: Moment) {
        let before = self.agreement.terms;
        self.agreement.propose(terms, moment.now);
        if before == self.agreement.terms {
            return;
        }
        (self.terms, self.sizing) = (self.agreement.terms, Sizing::default());
        if (before.shape, before.period) != (self.terms.shape, self.terms.period) {
            let ((used, _), context) = (self.meter.usage(), moment.context(&self.terms));
            self.meter = Meter::new(self.terms.shape);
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
            self.book(lease.owner, amount, lease.until, moment);
        }
        self.meter.age(&moment.context(&self.terms));
        self.claims.age(moment.now, &self.terms);
        if self
            .allowance
            .take_if(|allowance| allowance.until <= moment.now)
            .is_some_and(|ended| ended.left == 0)
        {
            self.gate.doubt();
        }
    }

    /// When the call fits, if `queued` more goes before it.
    pub(crate) fn room(&self, ask: &Ask, queued: Units, moment: Moment) -> Room {
        let (now, context) = (moment.now, moment.context(&self.terms));
        if ask.cost.is_zero() {
            return Room { likely: now, earliest: now, held_elsewhere: false, favoured: false };
        }
        let starved = self.claims.favoured(now, &self.terms);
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
        let may_be_favoured =
            queued.is_zero() && self.claims.may_favour(ask.priority, ask.cost, now, &self.terms);
        let hopeful = self.reserve(ask.priority, ask.top, may_be_favoured);
        let earliest = if likely <= now { now } else { self.meter.ready_at(queued, cost, hopeful, &context) };
        let allowed = self.allowance.filter(|allowance| allowance.left == 0).map_or(now, |spent| spent.until);
        Room { likely: likely.max(allowed), earliest: earliest.max(allowed), held_elsewhere, favoured }
    }

    /// Whether nobody is in line, and no call has to be told from another. A quota would never forget a slip.
    pub(crate) fn is_calm(&self) -> bool {
        let counts_calls = self.allowance.is_some() || self.terms.shape == Shape::Quota;
        self.claims.is_empty() && !counts_calls && !self.gate.is_in_doubt()
    }

    /// Whether lighter calls can pass this one without making it wait longer.
    pub(crate) fn closed_to(&self, ask: &Ask, moment: Moment) -> bool {
        let reserve = self.reserve(ask.priority, ask.top, false);
        self.meter.closed_to(ask.cost, reserve, &moment.context(&self.terms))
    }

    /// How far calls of a priority may fill the pool at this moment.
    pub(crate) fn ceiling(&self, priority: Priority, moment: Moment) -> Units {
        self.meter.ceiling(self.reserve(priority, self.top, false), &moment.context(&self.terms))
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
    pub(crate) fn hold(&mut self, ask: &Ask, cost: Units, lease: Lease, now: Time) -> Receipt {
        let found_idle = self.holds.total().is_zero();
        if !cost.is_zero() {
            self.claims.on_admit(ask.call, ask.priority, ask.cost, now, &self.terms);
            self.serial = self.serial.wrapping_add(1);
            self.allowance.iter_mut().for_each(|allowance| allowance.left = allowance.left.saturating_sub(1));
        }
        self.gate.on_admit(ask.call, ask.priority, FIRST_CONTACT, now);
        self.holds.add(lease, cost);
        Receipt { mark: self.meter.mark(), serial: self.serial, found_idle }
    }

    /// Starts a cost ageing.
    pub(crate) fn book(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.book_apart(owner, cost, at, moment);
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
        self.book_apart(owner, cost, report.received, moment);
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
        is_stated: bool,
        adaptive: Option<&Adaptive>,
        now: Time,
    ) -> Span {
        let limit = self.terms.limit;
        if let Some(bounds) = adaptive {
            self.resize(|sizing| sizing.on_refusal(sent, limit, bounds, now));
        }
        if is_stated || self.terms.shape == Shape::Fixed {
            return wait;
        }
        if let Meter::Bucket(bucket) = &mut self.meter {
            bucket.raise_to(limit, Units::ZERO);
        }
        // A call that was out when the pause began met the same refusal.
        self.repeats = self.repeats.saturating_add(u32::from(sent >= self.gate.pause_end()));
        wait.doubled(self.repeats.saturating_sub(1), LONGEST_REPEAT.max(wait))
    }

    fn book_apart(&mut self, owner: Owner, cost: Units, at: Time, moment: Moment) {
        self.last_spent = self.last_spent.max(at);
        let (terms, for_peers) = (self.terms, self.for_peers(cost));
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
        let peers = self.apart.as_ref().map_or(0, |apart| apart.processes.saturating_sub(1));
        amount.scale_down(peers, 1)
    }

    /// Takes over what one process did in its own copy of this pool.
    pub(crate) fn absorb(&mut self, copy: &Pool, apart: &Apart, moment: Moment) {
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
    pub(crate) fn context(self, terms: &Terms) -> Context<'_> {
        Context { terms, now: self.now, offset: self.offset }
    }
}
