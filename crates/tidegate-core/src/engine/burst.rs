//! A ledger in memory, which decides a burst of one prepared call in bulk.
//!
//! A call that has just succeeded and comes again has the cost of many held at once. For a millisecond, permits are
//! drawn from that and plain successes are only counted. Then, or as soon as anything else needs the ledger, the
//! rest is refunded and the successes settle as one. Both differences err on the safe side: they age from the
//! last of them, and a usage report is taken to predate them all.

use std::sync::Arc;

use super::direct::count_directly;
use super::{Ending, Engine, Event, Grant, Notices, Ticket, bulletin};
use crate::circuit::Health;
use crate::ledger::Ledger;
use crate::reply::{Outcome, Reply, Verdict};
use crate::time::{Now, Span, Time, UnixTime};
use crate::venue::charge::{Charge, PerCharge};
use crate::venue::quote::Quote;

const LASTS: Span = Span::millis(1);
const CALLS: u32 = 256;
const MOST_BURSTS: usize = 8;

/// A ledger that is never stored, with the bursts that are going on in it.
#[derive(Debug, Default)]
pub struct MemoryLedger {
    ledger: Ledger,
    bursts: Vec<Burst>,
    /// When all bursts end, and the last moment at which any was used.
    until: Time,
    latest: Time,
    /// The calls that may start one, each with when it last succeeded.
    warm: Vec<(Arc<Quote>, Time)>,
}

#[derive(Debug)]
struct Burst {
    grant: Grant,
    admitted: u32,
    /// Some may have been admitted before the burst began.
    succeeded: u32,
    first_sent: Time,
    last_reply: Time,
}

impl MemoryLedger {
    /// The ledger, with every burst in it.
    pub fn settled(&mut self) -> &mut Ledger {
        if !self.bursts.is_empty() {
            self.end_bursts();
        }
        &mut self.ledger
    }

    /// Whether there is any use in reading the clock for the next two methods.
    #[inline]
    pub fn has_bursts(&self) -> bool {
        !self.bursts.is_empty()
    }

    /// Admits a call from its burst, if it has one with room. Its grant is [one of](Grant::one_of) the result.
    #[inline]
    pub fn admit_in_burst(&mut self, quote: &Arc<Quote>, now: Time) -> Option<&Grant> {
        let burst = self.burst_of(quote, now).filter(|burst| burst.admitted < CALLS)?;
        burst.admitted += 1;
        Some(&burst.grant)
    }

    /// Settles a call, if its reply says no more than that it succeeded and a burst can take it.
    #[inline]
    pub fn settle_in_burst(&mut self, grant: &Grant, reply: &Reply<'_>, now: Time) -> Option<Outcome> {
        let takes_it = |burst: &&mut Burst| burst.grant.lease == grant.lease && reply.is_bare_success();
        let burst = self.burst_of(&grant.quote, now).filter(takes_it)?;
        burst.succeeded += 1;
        (burst.first_sent, burst.last_reply) = (burst.first_sent.min(grant.at), now);
        Some(Outcome { verdict: Verdict::Ok, retry_after: None, states_a_limit: false, items: Vec::new() })
    }

    /// Admits a call if the engine is idle and nothing stands in its way. Otherwise it must be submitted.
    pub fn admit<T>(
        &mut self,
        engine: &mut Engine<T>,
        ticket: Ticket,
        quote: &Arc<Quote>,
        now: Time,
    ) -> Option<Grant> {
        if !engine.is_idle() || quote.is_detained {
            return None;
        }
        if self.until <= now || self.bursts.len() == MOST_BURSTS || self.burst_of(quote, now).is_some() {
            self.settled();
        }
        if self.begin_burst(engine, ticket, quote, now).is_some() {
            return self.admit_in_burst(quote, now).map(|burst| Grant::one_of(burst, now));
        }
        let grant = engine.hold_directly(ticket, quote, (1, &[]), self.settled(), now)?;
        count_directly(&grant, 1, &mut self.ledger, now);
        Some(grant)
    }

    /// Settles a call of an engine that [is idle](Engine::is_idle).
    pub fn settle<T>(&mut self, engine: &mut Engine<T>, event: &Event, now: Now) {
        engine.settle_directly(event, self.settled(), now);
        // Only a prepared call is known by more than its event and its grant, and so can come again.
        if matches!(&event.ending, Ending::Replied(reading) if reading.is_bare_success)
            && Arc::strong_count(&event.quote) > 2
        {
            self.note_success(&event.quote, now.time);
        }
    }

    #[inline]
    fn burst_of(&mut self, quote: &Arc<Quote>, now: Time) -> Option<&mut Burst> {
        let is_its = |burst: &&mut Burst| Arc::ptr_eq(&burst.grant.quote, quote);
        let burst = self.bursts.iter_mut().find(is_its).filter(|_| now < self.until)?;
        self.latest = self.latest.max(now);
        Some(burst)
    }

    fn note_success(&mut self, quote: &Arc<Quote>, at: Time) {
        match self.warm.iter_mut().find(|(known, _)| Arc::ptr_eq(known, quote)) {
            Some((_, last)) => *last = at,
            None => {
                if self.warm.len() == MOST_BURSTS {
                    self.warm.remove(0);
                }
                self.warm.push((Arc::clone(quote), at));
            }
        }
    }

    fn begin_burst<T>(
        &mut self,
        engine: &mut Engine<T>,
        ticket: Ticket,
        quote: &Arc<Quote>,
        now: Time,
    ) -> Option<()> {
        self.warm.iter().find(|(known, last)| Arc::ptr_eq(known, quote) && now < *last + LASTS)?;
        (quote.unlisted.is_none() && self.ledger.is_calm_for(quote)).then_some(())?;
        let before: PerCharge<_> = quote.charges.iter().map(|charge| charge.cost.times(CALLS - 1)).collect();
        let grant = engine.hold_directly(ticket, quote, (CALLS, &before), &mut self.ledger, now)?;
        if self.bursts.is_empty() {
            self.until = now + LASTS;
        }
        self.bursts.push(Burst { grant, admitted: 0, succeeded: 0, first_sent: now, last_reply: now });
        Some(())
    }

    /// This happens as of their last use, since nothing else has touched the ledger.
    fn end_bursts(&mut self) {
        // Only a nonce goes by the wall clock, and a call with one is in no burst.
        let now = Now { time: self.latest, wall: UnixTime(self.latest.0) };
        let apply = |event: Event, ledger: &mut Ledger| {
            let owner = event.grant.as_ref().map_or(0, |grant| grant.lease.owner);
            event.apply(owner, ledger, now, &mut Notices::default());
            bulletin::count_ending(&event, &mut ledger.activity);
        };
        for Burst { grant, admitted, .. } in &self.bursts {
            count_directly(grant, *admitted, &mut self.ledger, now.time);
            let unused = Grant { calls: CALLS - admitted, ..grant.clone() };
            apply(unused.ended(Ending::NotSent(Health::Unknown), now.time), &mut self.ledger);
        }
        while let Some(burst) = self.bursts.pop() {
            if burst.succeeded > 0 {
                self.note_success(&burst.grant.quote, burst.last_reply);
                let (_, success) = burst.grant.quote.read(&Reply::of(Verdict::Ok), now.wall);
                let ended = Grant { calls: burst.succeeded, at: burst.first_sent, ..burst.grant };
                apply(ended.ended(Ending::Replied(success), burst.last_reply), &mut self.ledger);
            }
        }
    }
}

impl Grant {
    /// One call of a burst, admitted now.
    #[inline]
    pub fn one_of(burst: &Grant, now: Time) -> Grant {
        let (quote, receipts) = (Arc::clone(&burst.quote), PerCharge::from_slice(&burst.receipts));
        Grant { quote, receipts, calls: 1, since: now, at: now, clock: burst.clock.clone(), ..*burst }
    }
}

impl Ledger {
    /// Whether room is all that the call needs, so that it does not matter which of many goes first.
    fn is_calm_for(&self, quote: &Quote) -> bool {
        let is_calm = |charge: &Charge| {
            charge.is_plain() && self.pools.get(&charge.key).is_some_and(|pool| pool.is_calm())
        };
        // What a burst holds in advance would count as demand, and be kept from reads.
        quote.is_read()
            && self.venue.bans.0.is_empty()
            && self.venue.breakers.0.iter().next().is_none()
            && self.venue.guesses.0.iter().next().is_none()
            && self.venue.offences.0.is_empty()
            && self.venue.loops.0.iter().next().is_none()
            && quote.charges.iter().all(is_calm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Call, Config, Defaults};

    /// The library's tests show that a burst changes nothing, and so cannot show that there is one.
    #[test]
    fn a_call_that_comes_again_at_once_starts_a_burst_and_a_later_one_does_not() {
        let venue = Arc::new(Config::default().venue("binance").unwrap());
        let quote = Arc::new(venue.quote(&Call::get("/api/v3/ping"), &Defaults::default()).unwrap());
        let (mut memory, mut engine) = (MemoryLedger::default(), Engine::<()>::new(1, 1));
        let starts_one = [0, 5_000, 5_010].map(|micros| {
            let now = Now { time: Time(micros), wall: UnixTime(micros) };
            let grant = memory.admit(&mut engine, micros.unsigned_abs(), &quote, now.time).unwrap();
            let has_begun = memory.has_bursts();
            let (_, success) = quote.read(&Reply::of(Verdict::Ok), now.wall);
            memory.settle(&mut engine, &grant.ended(Ending::Replied(success), now.time), now);
            has_begun
        });
        assert_eq!(starts_one, [false, false, true]);
    }
}
