//! One pass over the queue, which admits each call to all of its pools or to none.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::assess::{Assessment, BlockedPools, assess};
use super::notice::Notice;
use super::queue::{LaneId, Waiter};
use super::wait_reason::{Cause, POLL, WaitReason};
use super::{Engine, Grant, ObservedDecision, Ticket, stops};
use crate::ledger::{CallId, Claims, CostRequest, Lease, Ledger, Moment};
use crate::request::charge::PerCharge;
use crate::request::quote::Quote;
use crate::values::{Error, ErrorKind, Priority, Span, Time};

/// How long a hold outlasts the venue's arrival bound, before its process is taken for dead.
const LEASE_GRACE: Span = Span::secs(15);
const LEASE_STEP: Span = Span::secs(2);

/// The order in which lanes are tried: by priority, then by the bot's fair share, then by age.
type Rank = Reverse<(Priority, u64, Ticket, LaneId)>;

/// One pass over the queue.
struct Pass<'a> {
    ledger: &'a mut Ledger,
    moment: Moment,
    blocked: BlockedPools,
    wake: Time,
}

impl<T> Engine<T> {
    /// Returns when the next waiter may be ready.
    pub(super) fn admit(&mut self, ledger: &mut Ledger, moment: Moment) -> Time {
        let mut pass = Pass { ledger, moment, blocked: self.scan_throttle.blocked(), wake: Time::NEVER };
        let mut heap: BinaryHeap<Rank> = self.heads().map(|head| self.rank(head)).collect();
        while let Some(rank @ Reverse((.., lane))) = heap.pop() {
            // The lane's rank may be stale, if its bot has just been served in another lane.
            let stays_in_heap = self.rank_of(lane) != Some(rank) || self.try_head(lane, &mut pass);
            heap.extend(self.rank_of(lane).filter(|_| stays_in_heap));
        }
        self.shed(&mut pass);
        self.queue.end_pass();
        let mut steady = None;
        if !self.scan_throttle.is_throttled() {
            self.fair_queue.end_step();
            steady = self.steady_until(pass.wake, pass.ledger, moment);
        } else if !self.decided.is_empty() {
            self.scan_throttle.on_change();
        }
        self.scan_throttle.end_pass(pass.blocked, steady, self.queue.lanes().len(), pass.wake, moment.now)
    }

    fn rank(&self, head: &Waiter<T>) -> Rank {
        Reverse((head.quote.priority, self.fair_queue.rank(&head.quote), head.ticket, head.quote.lane))
    }

    fn rank_of(&self, lane: LaneId) -> Option<Rank> {
        Some(self.rank(self.queue.lane(lane)?.head()?))
    }

    /// Returns whether the lane's head was decided, so that the next in the lane has a chance.
    fn try_head(&mut self, id: LaneId, pass: &mut Pass<'_>) -> bool {
        let Some((lane, head)) = self.queue.lane(id).and_then(|lane| Some((lane, lane.head()?))) else {
            return false;
        };
        let (ticket, quote, since, deadline, now) =
            (head.ticket, Arc::clone(&head.quote), head.since, head.deadline, pass.moment.now);
        let overdue = lane.wait_reason.filter(|_| head.waited && deadline < now && !lane.is_paced);
        let first_deadline = lane.first_deadline().map_or(deadline, |(first, _)| first);
        let is_light = self.light_bots.includes(&quote, since);
        let grant = |engine: &mut Self, would, pass: &mut Pass<'_>| {
            Ok(Grant { since, would, ..engine.grant(ticket, &quote, is_light, pass.ledger, pass.moment) })
        };
        let found = assess(&quote, self.call(ticket), is_light, &[], &pass.blocked, pass.ledger, pass.moment);
        let decision = match found {
            // The bound on pools holds even for an observer.
            Err(error) if !self.is_observing || error.kind() == ErrorKind::Overloaded => Err(error),
            Err(error) => grant(self, Some(ObservedDecision::Refuse(error.kind())), pass),
            Ok(found) if self.is_observing => {
                let pacing = found.pacing.filter(|pacing| pacing.likely < deadline);
                grant(self, found.wait_reason.or(pacing).map(|wait| wait.would(&quote, deadline, now)), pass)
            }
            Ok(mut found) => {
                if self.queue.nonces.holds_back(&quote, ticket, &found) {
                    found.add(WaitReason::passing(Cause::EarlierNonce, None, now + POLL, now));
                }
                let pacing =
                    found.pacing.filter(|wait| found.wait_reason.is_none() && wait.likely < first_deadline);
                if let Some(pacing) = pacing {
                    found.add(pacing);
                }
                let gives_up = |wait_reason: WaitReason| {
                    let timeout = quote.client_timeout.filter(|_| wait_reason.is_a_stop());
                    wait_reason
                        .rules_out(timeout.map_or(deadline, |timeout| deadline.min(since + timeout)), now)
                };
                match (found.wait_reason, overdue) {
                    (None, None) => grant(self, None, pass),
                    (None, Some(wait_reason)) => Err(wait_reason.refusal(&quote, now)),
                    (Some(wait_reason), _) if gives_up(wait_reason) => Err(wait_reason.refusal(&quote, now)),
                    (Some(wait_reason), _) => {
                        self.keep_place(ticket, &quote, &found, pass);
                        self.review_lane(id, wait_reason, pass);
                        if let Some(lane) = self.queue.lane_mut(id) {
                            lane.is_paced = pacing.is_some();
                        }
                        return false;
                    }
                }
            }
        };
        self.decide(id, ticket, decision, pass);
        true
    }

    /// Holds a call's cost in all of its pools.
    pub(super) fn grant(
        &mut self,
        ticket: Ticket,
        quote: &Arc<Quote>,
        is_light: bool,
        ledger: &mut Ledger,
        moment: Moment,
    ) -> Grant {
        let (call, now) = (self.call(ticket), moment.now);
        let until = (now + quote.venue.arrival_bound + LEASE_GRACE).round_up(LEASE_STEP);
        let lease = Lease { until, owner: self.owner };
        let mut receipts = PerCharge::new();
        for charge in &quote.charges {
            let pool = ledger.open(charge, moment);
            receipts.push(match charge.is_report_only {
                true => pool.await_report(now),
                false => {
                    let price = charge.price(pool, quote, now);
                    pool.hold(
                        &CostRequest { is_light, ..charge.cost_request(price, call, quote) },
                        price,
                        lease,
                        now,
                    )
                }
            });
            if let Some(notice) = Notice::disagreement(pool, now) {
                self.notices.push_once(notice);
            }
        }
        let venue = &mut ledger.venue;
        for ban in venue.bans.0.iter_mut().filter(|ban| quote.caller.scope_named(&ban.scope).is_some()) {
            ban.gate.on_admit(call, quote.priority, now);
        }
        for guess in venue.guesses.values_mut().filter(|guess| stops::concerns(guess, quote, self.owner)) {
            if guess.covers(quote.endpoint_id) {
                guess.gate.on_admit(call, quote.priority, now);
            }
        }
        if let Some(breaker) = quote.breaker(self.owner) {
            venue.breakers.on_admit(call, breaker, now);
        }
        if let Some(route) = &quote.unlisted {
            let calls = venue.peers.unlisted.touch(route.as_str(), now);
            *calls = calls.saturating_add(1);
            self.notices.push_once(Notice::unlisted(route));
        }
        self.fair_queue.served(quote);
        Grant {
            shifted: self.shifted,
            ticket,
            quote: Arc::clone(quote),
            since: now,
            at: now,
            lease,
            receipts,
            clock: venue.clock.clone(),
            would: None,
            payment: super::settle::Payment::AtEnd,
        }
    }

    fn decide(&mut self, lane: LaneId, ticket: Ticket, decision: Result<Grant, Error>, pass: &mut Pass<'_>) {
        let Some(waiter) = self.queue.remove(lane, ticket) else { return };
        if waiter.waited
            && give_up_claims(&waiter.quote, self.call(ticket), pass.ledger)
            && pass.wake < Time::NEVER
        {
            // A call earlier in this pass was left waiting, perhaps behind this claim, so another pass must follow at
            // once.
            pass.wake = pass.moment.now;
        }
        self.light_bots.on_decision(&waiter.quote, waiter.since, decision.is_ok(), pass.moment.now);
        let (admitted, refused) =
            (decision.is_ok().into(), (decision.is_err() && !waiter.quote.is_from_peer).into());
        pass.ledger.venue.peers.count(waiter.quote.bot(), admitted, refused, pass.moment.now);
        self.decided.push((waiter, decision));
    }

    /// Reserves a waiting call's place in the pools that lack room. Later calls in this pass find the pool blocked, and
    /// other processes find a claim in the ledger.
    fn keep_place(&mut self, ticket: Ticket, quote: &Quote, found: &Assessment, pass: &mut Pass<'_>) {
        let (call, now) = (self.call(ticket), pass.moment.now);
        if found.is_gated {
            give_up_claims(quote, call, pass.ledger);
            for key in quote.keys() {
                self.fair_queue.contested(key, quote.priority);
            }
            return;
        }
        let pools = quote.keys().filter_map(|key| pass.ledger.pools.get(&key));
        let since = Claims::since(pools.map(|pool| &pool.claims), call, now);
        for charge in &quote.charges {
            let short = found.short.iter().find(|(key, _)| *key == charge.key);
            let pool = pass.ledger.open(charge, pass.moment);
            // A key's turn is all or nothing, so keeping it while waiting for budget would stop its other calls.
            if charge.pool.nonce.is_some() && found.needs_budget {
                pool.claims.withdraw(call);
                continue;
            }
            let is_first = short.is_some() && !pass.blocked.has(charge.key, quote.priority);
            let cost = charge.cost_request(charge.price(pool, quote, now), call, quote).cost;
            pool.claims.renew_or_add(call, quote.priority, cost, is_first.then_some(since), now);
            pool.claims.backdate(call, since);
            if let Some(in_force_at) =
                pool.claims.of(call).map(|claim| claim.in_force_at()).filter(|at| now < *at)
            {
                pass.wake = pass.wake.min(in_force_at);
            }
            if let Some((key, likely)) = short {
                self.fair_queue.contested(*key, quote.priority);
                if !pool.waits_for_next_window(quote.priority, cost, pass.moment) {
                    pass.blocked.raise(*key, quote.priority, *likely);
                }
            }
        }
    }

    /// Refuses the calls in a waiting lane that are sure to miss their deadline.
    fn review_lane(&mut self, id: LaneId, wait_reason: WaitReason, pass: &mut Pass<'_>) {
        let now = pass.moment.now;
        while let Some(lane) = self.queue.lane(id)
            && let Some(newcomer) = lane.first_newcomer()
        {
            let (ticket, quote) = (newcomer.ticket, &newcomer.quote);
            let is_head = lane.head().is_some_and(|head| head.ticket == ticket);
            let is_light = self.light_bots.includes(quote, newcomer.since);
            let found = assess(
                quote,
                self.call(ticket),
                is_light,
                &lane.backlog,
                &pass.blocked,
                pass.ledger,
                pass.moment,
            );
            let refusal = found.map_or_else(Some, |found| {
                let ahead = found.wait_reason.unwrap_or(wait_reason);
                (!is_head && ahead.rules_out(newcomer.deadline, now)).then(|| ahead.refusal(quote, now))
            });
            if let Some(refusal) = refusal {
                self.decide(id, ticket, Err(refusal), pass);
            } else if let Some(lane) = self.queue.lane_mut(id) {
                lane.accept(ticket);
            }
        }
        while let Some(lane) = self.queue.lane_mut(id)
            && let (Some((deadline, ticket)), Some(head)) = (lane.first_deadline(), lane.head())
        {
            if !wait_reason.rules_out(deadline, now) {
                lane.wait_reason = Some(wait_reason);
                pass.wake = pass.wake.min(deadline).min(wait_reason.recheck);
                break;
            }
            let refusal = wait_reason.refusal(&head.quote, now);
            self.decide(id, ticket, Err(refusal), pass);
        }
    }

    /// Brings the queue back within its bound, by refusing the newest calls in the longest lane of the lowest priority.
    fn shed(&mut self, pass: &mut Pass<'_>) {
        while self.queue.len() > self.most_waiters {
            let lanes = self.queue.lanes().filter_map(|lane| Some((lane, lane.last()?)));
            let Some((lane, last)) =
                lanes.max_by_key(|(lane, last)| (lane.priority, lane.len(), last.ticket))
            else {
                return;
            };
            let (ticket, quote) = (last.ticket, &last.quote);
            let found = assess(
                quote,
                self.call(ticket),
                false,
                &lane.backlog,
                &pass.blocked,
                pass.ledger,
                pass.moment,
            );
            let wait_reason = found.ok().and_then(|found| found.wait_reason).or(lane.wait_reason);
            let message = format!("{} calls are waiting for {} already", self.most_waiters, quote.venue.name);
            let error = Error::new(ErrorKind::Overloaded, message)
                .in_pool(wait_reason.and_then(|wait_reason| wait_reason.pool(quote)))
                .retry_in(wait_reason.and_then(|wait_reason| wait_reason.wait(pass.moment.now)));
            self.decide(quote.lane, ticket, Err(error), pass);
        }
    }
}

/// Returns whether the call had any claim.
pub(super) fn give_up_claims(quote: &Quote, call: CallId, ledger: &mut Ledger) -> bool {
    let given_up = |key| ledger.pools.get_mut(&key).is_some_and(|pool| pool.claims.withdraw(call));
    quote.keys().map(given_up).filter(|had| *had).count() > 0
}
