//! What stands between one call and its permit.

use crate::call::Priority;
use crate::error::{Error, ErrorKind};
use crate::ledger::gate::Gate;
use crate::ledger::{CallId, Key, KeyMap, Ledger, MOST_POOLS, Moment};
use crate::time::{Span, Time};
use crate::units::Units;
use crate::venue::quote::Quote;

/// How often to look at budget that another process may free.
const POLL: Span = Span::millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Budget,
    FirstContact,
    Pause,
    Ban,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Obstacle {
    pub(super) cause: Cause,
    /// Which of the call's charges it concerns.
    charge: Option<usize>,
    /// It cannot clear before this.
    pub(super) earliest: Time,
    likely: Time,
    /// When to look again, unless a call of this process ends first.
    pub(super) recheck: Time,
}

impl Obstacle {
    fn at_gate(
        gate: &Gate,
        paused: Cause,
        charge: Option<usize>,
        priority: Priority,
        now: Time,
    ) -> Option<Obstacle> {
        if let Some(until) = gate.paused_until(now) {
            return Some(Obstacle { cause: paused, charge, earliest: until, likely: until, recheck: until });
        }
        let likely = gate.probing_until(priority, now)?;
        Some(Obstacle {
            cause: Cause::FirstContact,
            charge,
            earliest: now,
            likely,
            recheck: likely.min(now + POLL),
        })
    }

    /// Both must clear. The one that surely lasts longer gives its name.
    fn and(self, other: Obstacle) -> Obstacle {
        let named = if (other.earliest, other.likely) > (self.earliest, self.likely) { other } else { self };
        Obstacle { likely: self.likely.max(other.likely), recheck: self.recheck.max(other.recheck), ..named }
    }

    pub(super) fn rules_out(&self, deadline: Time, now: Time) -> bool {
        deadline <= now || deadline < self.earliest
    }

    /// `None` if only a report can make room.
    pub(super) fn wait(&self, now: Time) -> Option<Span> {
        (self.likely < Time::NEVER).then(|| (self.likely - now).max(Span::millis(1)))
    }

    pub(super) fn refusal(&self, quote: &Quote, now: Time) -> Error {
        let (venue, pool) = (&quote.venue.name, self.pool(quote).unwrap_or_default());
        let (kind, message) = match self.cause {
            Cause::Budget => {
                (ErrorKind::Budget, format!("{venue} has no budget in pool `{pool}` for this call in time"))
            }
            Cause::FirstContact => {
                (ErrorKind::Budget, format!("a first call is finding out how {venue}'s budget stands"))
            }
            Cause::Pause => {
                (ErrorKind::Paused, format!("{venue} refused a call, so pool `{pool}` is paused"))
            }
            Cause::Ban => (ErrorKind::Banned, format!("a ban by {venue} is in force")),
        };
        Error::new(kind, message).in_pool(self.pool(quote)).retry_in(self.wait(now))
    }

    pub(super) fn pool<'a>(&self, quote: &'a Quote) -> Option<&'a str> {
        Some(&quote.charges.get(self.charge?)?.pool.name)
    }
}

/// The pools in which this step has left someone waiting: at which priority, and likely until when.
#[derive(Debug, Default)]
pub(super) struct Bars(KeyMap<Vec<(Priority, Time)>>);

impl Bars {
    pub(super) fn raise(&mut self, key: Key, priority: Priority, likely: Time) {
        if !self.has(key, priority) {
            self.0.entry(key).or_default().push((priority, likely));
        }
    }

    pub(super) fn has(&self, key: Key, priority: Priority) -> bool {
        self.of(key).any(|(waiting, _)| *waiting == priority)
    }

    fn of(&self, key: Key) -> impl Iterator<Item = &(Priority, Time)> {
        self.0.get(&key).into_iter().flatten()
    }
}

#[derive(Debug, Default)]
pub(super) struct Assessment {
    pub(super) obstacle: Option<Obstacle>,
    /// The pools that lack room, each with when it is likely to have some.
    pub(super) short: Vec<(Key, Time)>,
    /// A pause, a ban or first contact stands in the way, whatever the budget.
    pub(super) gated: bool,
}

impl Assessment {
    fn add(&mut self, obstacle: Option<Obstacle>) {
        if let Some(new) = obstacle {
            self.gated |= new.cause != Cause::Budget;
            self.obstacle = Some(self.obstacle.map_or(new, |known| known.and(new)));
        }
    }
}

/// Looks at every ban and pool that concerns a call. `queued` is what goes before it in each pool, if anything.
/// An error means that waiting is of no use.
pub(super) fn assess(
    quote: &Quote,
    call: CallId,
    queued: &[Units],
    bars: &Bars,
    ledger: &mut Ledger,
    moment: Moment,
) -> Result<Assessment, Error> {
    let (now, priority) = (moment.now, quote.priority);
    let mut found = Assessment::default();
    for ban in ledger.venue.bans.0.iter().filter(|ban| quote.is_within(&ban.scope)) {
        found.add(Obstacle::at_gate(&ban.gate, Cause::Ban, None, priority, now));
    }
    for (at, charge) in quote.charges.iter().enumerate() {
        if ledger.pools.len() >= MOST_POOLS
            && priority != Priority::Cancel
            && !ledger.pools.contains_key(&charge.key)
        {
            let error = Error::new(ErrorKind::Overloaded, format!("{MOST_POOLS} pools are in use already"));
            return Err(error.in_pool(Some(&charge.pool.name)).retry_in(Some(Span::secs(60))));
        }
        let pool = ledger.open(charge, moment);
        charge.check_fits(pool.terms().limit + pool.meter.earned())?;
        found.add(Obstacle::at_gate(&pool.gate, Cause::Pause, Some(at), priority, now));

        let room =
            pool.room(&charge.ask(call, priority), queued.get(at).copied().unwrap_or_default(), moment);
        let goes_first = |waiting: Priority| match waiting {
            _ if charge.cost.is_zero() => false,
            _ if waiting == priority => pool.claims.of(call).is_none(),
            _ => waiting.trades() || !room.favoured,
        };
        let behind =
            bars.of(charge.key).filter(|(waiting, _)| goes_first(*waiting)).map(|(_, likely)| *likely).max();
        if now < room.likely || behind.is_some() {
            let likely = room.likely.max(behind.unwrap_or(now));
            // An empty quota may be refilled by a report at any moment.
            let earliest = if room.earliest == Time::NEVER { now } else { room.earliest };
            let recheck =
                if room.held_elsewhere { likely.min(room.earliest.max(now + POLL)) } else { likely };
            found.add(Some(Obstacle { cause: Cause::Budget, charge: Some(at), earliest, likely, recheck }));
            found.short.push((charge.key, likely));
        }
    }
    Ok(found)
}
