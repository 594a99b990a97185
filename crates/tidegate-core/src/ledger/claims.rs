//! Places in line, written into a pool so that neither lighter calls nor other processes starve a waiter.

use serde::{Deserialize, Serialize};

use super::CallId;
use super::limits::PoolLimits;
use crate::values::call::Priority;
use crate::values::time::{Span, Time};
use crate::values::units::Units;

/// How long a call waits before its claim binds anyone.
const RIPE_AFTER: Span = Span::millis(100);
/// A waiting process renews its claims each second; a dead one's lapse.
const LEASE: Span = Span::secs(2);
const MOST_CLAIMS: usize = 64;
/// The ticket of a place whose call has left unserved. An estimate uses the highest.
const VACANT: u64 = u64::MAX - 1;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) call: CallId,
    pub(crate) priority: Priority,
    pub(crate) cost: Units,
    since: Time,
    until: Time,
    /// A read of a higher priority has gone past. Without that, the call is only waiting for its own ceiling.
    overtaken: bool,
}

impl Claim {
    pub(crate) fn ripe_at(&self) -> Time {
        self.since + RIPE_AFTER
    }

    /// One whose call has been admitted, or has left, has no cost.
    fn is_in_force(&self, now: Time) -> bool {
        self.ripe_at() <= now && !self.cost.is_zero()
    }
}

/// At most one claim for each process and priority, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claims {
    line: Vec<Claim>,
    /// What has gone ahead of higher priorities, in the period that began at `favour_since`.
    favour_spent: Units,
    favour_since: Time,
    /// The highest read that was admitted lately, and until when that counts as lately.
    leading_read: Option<(Priority, Time)>,
}

impl Claims {
    pub(crate) fn age(&mut self, now: Time, terms: &PoolLimits) {
        self.line.retain(|claim| now < claim.until);
        if !self.favour_spent.is_zero() && self.favour_since + terms.horizon() <= now {
            self.favour_spent = Units::ZERO;
        }
    }

    pub(crate) fn of(&self, call: CallId) -> Option<&Claim> {
        self.line.iter().find(|claim| claim.call == call)
    }

    /// The starved call, if any, that may go ahead of higher reads: within a tenth of the pool per period.
    pub(crate) fn favoured(&self, now: Time, terms: &PoolLimits) -> Option<CallId> {
        let mut starved = self.line.iter().filter(|claim| claim.overtaken && claim.is_in_force(now));
        starved.find(|claim| self.allows(claim.cost, terms)).map(|claim| claim.call)
    }

    /// Whether a call that waits now is likely to be overtaken, and then favoured.
    pub(crate) fn may_favour(&self, priority: Priority, cost: Units, now: Time, terms: &PoolLimits) -> bool {
        self.allows(cost, terms)
            && self.leading_read.is_some_and(|(read, until)| read.outranks(priority) && now < until)
    }

    fn allows(&self, cost: Units, terms: &PoolLimits) -> bool {
        self.favour_spent.is_zero() || self.favour_spent + cost <= terms.limit.scale_down(1, 10)
    }

    /// The claims that `call` must count as held.
    pub(crate) fn binding(
        &self,
        call: CallId,
        priority: Priority,
        favoured: Option<CallId>,
        now: Time,
    ) -> impl Iterator<Item = &Claim> {
        let place = self.line.iter().position(|claim| claim.call == call).unwrap_or(usize::MAX);
        let binds = move |at: usize, claim: &Claim| match favoured {
            Some(starved) if starved == call => claim.priority.trades(),
            Some(starved) if starved == claim.call => !priority.trades(),
            _ => claim.priority.outranks(priority) || (claim.priority == priority && at < place),
        };
        let line = self.line.iter().enumerate();
        line.filter(move |(at, claim)| claim.is_in_force(now) && binds(*at, claim)).map(|(_, claim)| claim)
    }

    /// Renews the call's claim, or makes one if `may_begin` and its process has none at that priority.
    pub(crate) fn stake(
        &mut self,
        call: CallId,
        priority: Priority,
        cost: Units,
        may_begin: bool,
        now: Time,
    ) {
        let until = (now + LEASE).round_up(Span::secs(1));
        let room = self.line.len() < MOST_CLAIMS;
        match self.line.iter_mut().find(|claim| claim.call.owner == call.owner && claim.priority == priority)
        {
            Some(claim) if claim.call == call => claim.until = until,
            Some(claim) if may_begin && claim.call.ticket == VACANT => {
                (claim.call, claim.cost, claim.until) = (call, cost, until);
            }
            None if may_begin && room => {
                self.line.push(Claim { call, priority, cost, since: now, until, overtaken: false });
            }
            _ => {}
        }
    }

    /// Returns whether the call had a claim. Unless it was served, its process's next call can take its place until
    /// the lease ends: calls that each time out on their way to the front would otherwise never get there.
    pub(crate) fn give_up(&mut self, call: CallId) -> bool {
        let Some(at) = self.line.iter().position(|claim| claim.call == call) else { return false };
        match &mut self.line[at] {
            served if served.cost.is_zero() => _ = self.line.remove(at),
            claim => (claim.call.ticket, claim.cost) = (VACANT, Units::ZERO),
        }
        true
    }

    pub(crate) fn on_admit(
        &mut self,
        call: CallId,
        priority: Priority,
        cost: Units,
        now: Time,
        terms: &PoolLimits,
    ) {
        if self.favoured(now, terms) == Some(call) {
            if self.favour_spent.is_zero() {
                self.favour_since = now;
            }
            self.favour_spent += cost;
        }
        if let Some(served) = self.line.iter_mut().find(|claim| claim.call == call) {
            served.cost = Units::ZERO;
        }
        if !priority.trades() {
            if self.leading_read.is_none_or(|(read, until)| until <= now || !read.outranks(priority)) {
                self.leading_read = Some((priority, now + LEASE));
            }
            for claim in &mut self.line {
                claim.overtaken |= priority.outranks(claim.priority);
            }
        }
    }
}
