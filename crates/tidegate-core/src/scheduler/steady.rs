//! Keeps the cost of a heartbeat from growing with the number of lanes.
//!
//! A queue is *steady* while no call arrives, ends or leaves, and no waiter is due. A step must then only renew the
//! queue's claims, and notice what other processes have changed. Lanes that wait for the same thing would all notice the
//! same, so the step tries one *representative* for each such group. If one finds a change, a full pass follows.

use std::sync::Arc;

use super::assess::{BlockedPools, assess};
use super::scan_throttle::MOST_LANES_UNTHROTTLED;
use super::wait_reason::{Cause, POLL};
use super::{Engine, HEARTBEAT};
use crate::ledger::{CallId, Key, Ledger, Moment};
use crate::request::quote::Quote;
use crate::values::{Span, Time};

/// The longest time between two full passes, for each lane. It is about a thousand times what a pass takes. These passes
/// find what no representative can, such as a ban on the key of one lane that was waiting for budget.
const LONGEST_GAP_PER_LANE: Span = Span::millis(10);

/// What stands in for the lanes of a steady queue.
#[derive(Clone, Debug)]
pub(super) struct Steady {
    /// When the next full pass is due even if nothing changes.
    pub(super) until: Time,
    representatives: Arc<[(Representative, Outlook)]>,
}

/// The first call of a lane.
#[derive(Debug)]
struct Representative {
    quote: Arc<Quote>,
    call: CallId,
    is_light: bool,
}

/// How a call would stand if it were alone in its process.
#[derive(Debug)]
struct Outlook {
    cause: Option<Cause>,
    /// When its whole wait is likely to end, and then its wait in each pool that lacks room.
    ends: Vec<Time>,
    claims: usize,
}

impl Steady {
    /// The pools that [`renew`](Steady::renew) reads and may change.
    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        self.representatives.iter().flat_map(|(representative, _)| representative.quote.keys())
    }

    /// Renews the queue's claims, and returns whether the queue is still steady.
    pub(super) fn renew(&self, ledger: &mut Ledger, moment: Moment) -> bool {
        self.representatives.iter().all(|(representative, before)| {
            representative.renew(ledger, moment).is_some_and(|outlook| outlook.is_like(before))
        })
    }
}

impl Representative {
    /// Renews the call's claims, and returns its outlook. `None` if the call would be refused.
    fn renew(&self, ledger: &mut Ledger, moment: Moment) -> Option<Outlook> {
        let Representative { quote, call, is_light } = self;
        let found = assess(quote, *call, *is_light, &[], &BlockedPools::default(), ledger, moment).ok()?;
        let mut claims = 0;
        for key in quote.keys() {
            if let Some(pool) = ledger.pools.get_mut(&key)
                && let Some(cost) = pool.claims.of(*call).map(|claim| claim.cost)
            {
                pool.claims.renew_or_add(*call, quote.priority, cost, None, moment.now);
                claims += 1;
            }
        }
        let wait_reason = found.wait_reason.or(found.pacing);
        let ends =
            wait_reason.map(|wait| wait.likely).into_iter().chain(found.short.iter().map(|(_, at)| *at));
        Some(Outlook { cause: wait_reason.map(|wait| wait.cause), ends: ends.collect(), claims })
    }
}

impl Outlook {
    /// Rounding and the drift of the venue's clock move a wait's end slightly, which is not a change.
    fn is_like(&self, other: &Outlook) -> bool {
        (self.cause, self.claims, self.ends.len()) == (other.cause, other.claims, other.ends.len())
            && self.ends.iter().zip(&other.ends).all(|(one, other)| *one.max(other) - *one.min(other) < POLL)
    }
}

impl<T> Engine<T> {
    /// Chooses the representatives, after a full pass that wants the next at `wake`. `None` if they would save nothing.
    pub(super) fn steady_until(&self, wake: Time, ledger: &mut Ledger, moment: Moment) -> Option<Steady> {
        let lanes = self.queue.lanes().len();
        if lanes <= MOST_LANES_UNTHROTTLED || wake <= moment.now + HEARTBEAT {
            return None;
        }
        let (mut groups, mut representatives) = (Vec::new(), Vec::new());
        for lane in self.queue.lanes() {
            let (head, wait_reason) = (lane.head()?, lane.wait_reason?);
            let (quote, call) = (&head.quote, self.call(head.ticket));
            let is_light = self.light_bots.includes(quote, head.since);
            let need =
                wait_reason.charge.and_then(|at| quote.charges.get(at)).map(|need| (need.key, need.cost));
            let group = (wait_reason.cause, need, quote.priority, quote.serves_exit, is_light);
            let has_claim = |key| ledger.pools.get(&key).is_some_and(|pool| pool.claims.of(call).is_some());
            if groups.contains(&group) && !quote.keys().any(has_claim) {
                continue;
            }
            if representatives.len() == MOST_LANES_UNTHROTTLED {
                return None;
            }
            let representative = Representative { quote: Arc::clone(quote), call, is_light };
            let outlook = representative.renew(ledger, moment)?;
            groups.push(group);
            representatives.push((representative, outlook));
        }
        let longest_gap = LONGEST_GAP_PER_LANE * i64::try_from(lanes).unwrap_or(i64::MAX);
        Some(Steady { until: wake.min(moment.now + longest_gap), representatives: representatives.into() })
    }

    /// What stands in for the lanes in the next step. `None` if the queue is not steady, or that step has an input.
    pub(super) fn steady(&self) -> Option<&Steady> {
        let inputs = self.arrivals.waiters.len() + self.completions.len() + self.withdrawn.len();
        self.scan_throttle.steady().filter(|_| inputs == 0)
    }
}
