//! Why a call waits and for how long, and the errors and explanations that are made from that.

use super::ObservedDecision;
use crate::ledger::{Ledger, Shape};
use crate::request::quote::Quote;
use crate::spec::reply_rule::BanScope;
use crate::values::{Error, ErrorKind, Priority, Span, Time};

/// How often to check something that another process may change.
pub(super) const POLL: Span = Span::millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Budget,
    FirstContact,
    Pause,
    Ban(BanScope),
    /// The same call has been rejected again and again.
    Loop,
    /// The bot has met what may be a block, or a rate limit.
    Guess {
        is_for_rate: bool,
    },
    /// A breaker is half open.
    Probing,
    /// Another call with this key is out.
    Turn,
    EarlierNonce,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WaitReason {
    pub(super) cause: Cause,
    /// Which of the call's charges it concerns.
    pub(super) charge: Option<usize>,
    /// The wait cannot end before this.
    pub(super) earliest: Time,
    pub(super) likely: Time,
    /// When to try the call again, unless a call of this process ends first.
    pub(super) recheck: Time,
}

impl WaitReason {
    pub(super) fn until(cause: Cause, charge: Option<usize>, until: Time) -> WaitReason {
        WaitReason { cause, charge, earliest: until, likely: until, recheck: until }
    }

    /// A wait that another call's ending can cut short at any moment.
    pub(super) fn passing(cause: Cause, charge: Option<usize>, likely: Time, now: Time) -> WaitReason {
        WaitReason { cause, charge, earliest: now, likely, recheck: likely.min(now + POLL) }
    }

    /// Combines two waits that must both end. The cause is that of the longer one, except that a pause or a ban is
    /// named before a full pool.
    pub(super) fn and(self, other: WaitReason) -> WaitReason {
        let weight = |one: &WaitReason| (one.is_a_stop(), one.earliest, one.likely);
        WaitReason {
            earliest: self.earliest.max(other.earliest),
            likely: self.likely.max(other.likely),
            recheck: self.recheck.max(other.recheck),
            ..if weight(&other) > weight(&self) { other } else { self }
        }
    }

    pub(super) fn is_a_stop(&self) -> bool {
        matches!(self.cause, Cause::Pause | Cause::Ban(_))
    }

    pub(super) fn rules_out(&self, deadline: Time, now: Time) -> bool {
        deadline <= now || deadline < self.earliest
    }

    /// `None` if only a report can make room.
    pub(super) fn wait(&self, now: Time) -> Option<Span> {
        (self.likely < Time::NEVER).then(|| (self.likely - now).max(Span::millis(1)))
    }

    pub(super) fn refusal(&self, quote: &Quote, now: Time) -> Error {
        use ErrorKind::{Banned, Budget, Outage, Paused, Slowed};
        let (venue, pool) = (&quote.venue.name, self.pool(quote).unwrap_or_default());
        let (kind, message) = match self.cause {
            Cause::Budget => {
                (Budget, format!("{venue} has no budget in pool `{pool}` for this call in time"))
            }
            Cause::FirstContact => {
                (Budget, format!("a first call is finding out how {venue}'s budget stands"))
            }
            Cause::Turn | Cause::EarlierNonce => {
                (Budget, format!("{venue} takes one call at a time from this key"))
            }
            Cause::Pause => (Paused, format!("{venue} refused a call, so pool `{pool}` is paused")),
            Cause::Ban(BanScope::Key) => {
                (Slowed, format!("{venue} does not know this API key, and punishes its use"))
            }
            Cause::Ban(_) => (Banned, format!("a ban by {venue} is in force")),
            Cause::Loop => (Slowed, format!("{venue} keeps rejecting this call, so its repeats are slowed")),
            Cause::Guess { is_for_rate } => {
                let (kind, what) = match is_for_rate {
                    true => (Paused, "refusing this bot's calls for rate"),
                    false => (Outage, "turning this bot's calls away"),
                };
                (kind, format!("{venue} or its firewall keeps {what}, so only probes are sent"))
            }
            Cause::Probing => {
                (Outage, format!("{venue} was down, and a probe is finding out whether it is back"))
            }
        };
        Error::new(kind, message).in_pool(self.pool(quote)).retry_in(self.wait(now))
    }

    /// The decision that a call with this wait would get.
    pub(super) fn would(&self, quote: &Quote, deadline: Time, now: Time) -> ObservedDecision {
        match self.wait(now).filter(|_| self.likely <= deadline) {
            Some(wait) => ObservedDecision::Wait(wait),
            None => ObservedDecision::Refuse(self.refusal(quote, now).kind()),
        }
    }

    /// Answers "why is my call waiting?".
    pub(super) fn explain(&self, quote: &Quote, ledger: &Ledger, now: Time) -> String {
        let charge = self.charge.and_then(|at| quote.charges.get(at)).filter(|_| self.cause == Cause::Budget);
        let Some((charge, pool)) = charge.and_then(|charge| Some((charge, ledger.pools.get(&charge.key)?)))
        else {
            return self.refusal(quote, now).retry_in(None).to_string();
        };
        let (name, cost, moment) = (&pool.name, charge.price(pool, quote, now).cost, ledger.moment(now));
        let (taken, limit) =
            (pool.meter.usage().0 + pool.holds.total(), pool.limits.limit + pool.meter.earned());
        let (priority, ceiling) = (quote.priority, pool.ceiling(quote.priority, moment));
        let figures = format!("pool `{name}` is at {taken} of {limit} and the call costs {cost}");
        let why = if pool.limits.shape == Shape::Earned {
            format!("the rest is kept for exits, so other calls go one every {}", pool.limits.period)
        } else if taken + cost > limit {
            return figures;
        } else if taken + cost > pool.ceiling(Priority::Cancel, moment) {
            format!("its `target` is {}", pool.limits.usable)
        } else if taken + cost > ceiling {
            let ceiling = ceiling.to_f64().floor();
            format!("{priority} calls may fill it to {ceiling} for now, and the rest is in reserve")
        } else {
            "the room that is left goes to calls ahead of it, or is spread over the window".to_owned()
        };
        format!("{figures}; {why}")
    }

    pub(super) fn pool<'a>(&self, quote: &'a Quote) -> Option<&'a str> {
        Some(&quote.charges.get(self.charge?)?.pool.name)
    }
}
