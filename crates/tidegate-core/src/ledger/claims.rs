//! Claims: how a waiting call keeps its place in a pool, across processes.
//!
//! Each process has its own queue, so a costly call could wait for ever while cheaper calls, or other processes, take
//! the budget as it frees. To prevent that, the first waiter at each priority writes a claim into the pool, and later
//! calls of the same or a lower priority count the claimed cost as spent. A claim that higher-priority reads keep
//! overtaking is *promoted*: it may go ahead of them, though never ahead of orders and cancels.
//!
//! All of a call's claims carry the time of its first, so any two calls stand in the same order in every pool that they
//! share. Otherwise each could be first in one pool, and wait for the other for ever.

use serde::{Deserialize, Serialize};

use super::CallId;
use super::limits::PoolLimits;
use crate::values::{Priority, Span, Time, Units};

/// How long a call must have waited before other calls respect its claim.
const IN_FORCE_AFTER: Span = Span::millis(100);
/// A waiting process renews its claims each second, so those of a dead process expire after this long.
const LEASE: Span = Span::secs(2);
const MOST_CLAIMS: usize = 64;
/// The ticket in a claim whose call stopped waiting without being admitted. `u64::MAX` is taken by wait estimates.
const VACANT: u64 = u64::MAX - 1;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) call: CallId,
    pub(crate) priority: Priority,
    pub(crate) cost: Units,
    since: Time,
    /// When the claim expires unless it is renewed.
    until: Time,
    /// A read of a higher priority was admitted while this call waited, which makes the call a candidate for promotion.
    overtaken: bool,
}

impl Claim {
    /// When other calls start to respect the claim.
    pub(crate) fn in_force_at(&self) -> Time {
        self.since + IN_FORCE_AFTER
    }

    /// Whether other calls must respect the claim. Its cost is zero once its call is admitted or stops waiting.
    fn is_in_force(&self, now: Time) -> bool {
        self.in_force_at() <= now && !self.cost.is_zero()
    }
}

/// One pool's claims, oldest first. There is at most one for each process and priority.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claims {
    queue: Vec<Claim>,
    /// What promoted calls have spent in the period that began at `promoted_since`.
    promoted_spent: Units,
    promoted_since: Time,
    /// The highest priority among the reads that were admitted recently, and when that stops being recent.
    leading_read: Option<(Priority, Time)>,
}

impl Claims {
    /// Whether no process has two claims at one priority. It follows that no call has two.
    pub(super) fn is_valid(&self) -> bool {
        let place = |claim: &Claim| (claim.call.owner, claim.priority);
        let mut claims = self.queue.iter().enumerate();
        claims.all(|(at, claim)| self.queue[..at].iter().all(|older| place(older) != place(claim)))
    }

    pub(crate) fn age(&mut self, now: Time, limits: &PoolLimits) {
        self.queue.retain(|claim| now < claim.until);
        if !self.promoted_spent.is_zero() && self.promoted_since + limits.horizon() <= now {
            self.promoted_spent = Units::ZERO;
        }
    }

    pub(crate) fn of(&self, call: CallId) -> Option<&Claim> {
        self.queue.iter().find(|claim| claim.call == call)
    }

    /// The overtaken call, if any, that may now go ahead of higher-priority reads.
    pub(crate) fn promoted(&self, now: Time, limits: &PoolLimits) -> Option<CallId> {
        let mut promoted_call = self.queue.iter().filter(|claim| claim.overtaken && claim.is_in_force(now));
        promoted_call.find(|claim| self.allows(claim.cost, limits)).map(|claim| claim.call)
    }

    /// Whether a call that starts to wait now is likely to be overtaken, and then promoted.
    pub(crate) fn may_promote(
        &self,
        priority: Priority,
        cost: Units,
        now: Time,
        limits: &PoolLimits,
    ) -> bool {
        self.allows(cost, limits)
            && self.leading_read.is_some_and(|(read, until)| read.outranks(priority) && now < until)
    }

    /// Promoted calls may spend a tenth of the pool in each period, and at least one call.
    fn allows(&self, cost: Units, limits: &PoolLimits) -> bool {
        self.promoted_spent.is_zero() || self.promoted_spent + cost <= limits.limit.scale_down(1, 10)
    }

    /// The claims whose cost `call` must count as already spent.
    pub(crate) fn binding(
        &self,
        call: CallId,
        priority: Priority,
        promoted: Option<CallId>,
        now: Time,
    ) -> impl Iterator<Item = &Claim> {
        let place = self.queue.iter().position(|claim| claim.call == call).unwrap_or(usize::MAX);
        let binds = move |at: usize, claim: &Claim| match promoted {
            Some(promoted_call) if promoted_call == call => claim.priority.trades(),
            Some(promoted_call) if promoted_call == claim.call => !priority.trades(),
            _ => claim.priority.outranks(priority) || (claim.priority == priority && at < place),
        };
        let queue = self.queue.iter().enumerate();
        queue.filter(move |(at, claim)| claim.is_in_force(now) && binds(*at, claim)).map(|(_, claim)| claim)
    }

    /// When a call with claims in some of these pools began to wait. A call with none is placed behind all others.
    pub(crate) fn since<'a>(pools: impl Iterator<Item = &'a Claims>, call: CallId, now: Time) -> Time {
        let (mut own, mut last) = (Time::NEVER, now);
        for claim in pools.flat_map(|claims| &claims.queue) {
            if claim.call == call {
                own = own.min(claim.since);
            }
            last = last.max(claim.since + Span(1));
        }
        own.min(last)
    }

    /// Moves the call's claim up to the place of one that began at `since`.
    pub(crate) fn backdate(&mut self, call: CallId, since: Time) {
        if let Some(claim) = self.queue.iter_mut().find(|claim| claim.call == call && since < claim.since) {
            claim.since = since;
            self.sort();
        }
    }

    fn sort(&mut self) {
        self.queue.sort_by_key(|claim| (claim.since, claim.call.owner));
    }

    /// Renews the call's claim. If it has none and `begins` gives a time for one, it takes over its process's vacant
    /// claim at that priority, or else adds one if the process has none.
    pub(crate) fn renew_or_add(
        &mut self,
        call: CallId,
        priority: Priority,
        cost: Units,
        begins: Option<Time>,
        now: Time,
    ) {
        let until = (now + LEASE).round_up(Span::secs(1));
        let has_space = self.queue.len() < MOST_CLAIMS;
        match self.queue.iter_mut().find(|claim| claim.call.owner == call.owner && claim.priority == priority)
        {
            Some(claim) if claim.call == call => claim.until = until,
            Some(claim) if begins.is_some() && claim.call.ticket == VACANT => {
                (claim.call, claim.cost, claim.until) = (call, cost, until);
            }
            None if has_space && let Some(since) = begins => {
                self.queue.push(Claim { call, priority, cost, since, until, overtaken: false });
                self.sort();
            }
            _ => {}
        }
    }

    /// Withdraws a call's claim, and returns whether it had one. If the call was not admitted, the claim stays vacant
    /// until it expires, for the process's next call. Otherwise calls that each time out before they reach the front
    /// would never get there.
    pub(crate) fn withdraw(&mut self, call: CallId) -> bool {
        let Some(at) = self.queue.iter().position(|claim| claim.call == call) else { return false };
        match &mut self.queue[at] {
            served if served.cost.is_zero() => _ = self.queue.remove(at),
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
        limits: &PoolLimits,
    ) {
        if self.promoted(now, limits) == Some(call) {
            if self.promoted_spent.is_zero() {
                self.promoted_since = now;
            }
            self.promoted_spent += cost;
        }
        if let Some(served) = self.queue.iter_mut().find(|claim| claim.call == call) {
            served.cost = Units::ZERO;
        }
        if !priority.trades() {
            if self.leading_read.is_none_or(|(read, until)| until <= now || !read.outranks(priority)) {
                self.leading_read = Some((priority, now + LEASE));
            }
            for claim in &mut self.queue {
                claim.overtaken |= priority.outranks(claim.priority);
            }
        }
    }
}
