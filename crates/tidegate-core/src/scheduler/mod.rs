//! The scheduler: it queues one process's waiting calls, and decides for all of them in one step against the ledger.
//!
//! The calling order: hand in what happened with [`Engine::submit`], [`Engine::withdraw`] and [`Engine::end`];
//! load the records that [`Engine::keys`] names; run [`Engine::step`]; write the records. Then
//! [`Engine::commit`] if the write held, or [`Engine::rewind`] if it did not. Step again at the time returned.
//! With a ledger in memory, a call that need not wait can skip the queue: see [`Engine::try_admit`].

mod admit;
mod assess;
mod cancel_bypass;
mod cancel_order;
mod fair_queue;
mod fast_path;
pub(crate) mod faults;
mod light_bots;
mod nonces;
pub(crate) mod notice;
mod presend;
mod queue;
mod reply_effects;
mod scan_throttle;
mod settle;
mod shift;
mod stats;
mod steady;
mod stops;
mod wait_reason;
mod working_keys;

use std::collections::HashSet;
use std::sync::Arc;

pub use self::cancel_bypass::{Checkpoint, LocalDecision, UnwrittenHold, UrgentCall};
use self::cancel_order::Arrivals;
use self::fair_queue::FairQueue;
use self::light_bots::LightBots;
pub use self::notice::Notice;
use self::queue::{Queue, Waiter};
use self::scan_throttle::ScanThrottle;
pub(crate) use self::settle::ObservedDecision;
pub use self::settle::{Completion, Ending, Grant};
use self::stats::Stats;
use self::steady::Steady;
use self::working_keys::WorkingKeys;
use crate::ledger::{CallId, Key, Ledger, Owner};
use crate::request::quote::Quote;
use crate::values::{Error, Now, Span, Time, Units};

/// While any call waits, a step runs at least this often, to renew claims and to notice a pause that was lifted by
/// hand.
const HEARTBEAT: Span = Span::secs(1);
const SHORTEST_SLEEP: Span = Span::millis(1);
const MOST_NOTICES: usize = 1_000;

/// A call's number within its engine. Numbers rise in the order of arrival.
pub type Ticket = u64;

/// The waiting calls of one process at one venue. `T` is whatever the caller uses to deliver a call's decision.
#[derive(Debug)]
pub struct Engine<T> {
    owner: Owner,
    most_waiters: usize,
    arrivals: Arrivals<T>,
    queue: Queue<T>,
    scan_throttle: ScanThrottle,
    fair_queue: FairQueue,
    light_bots: LightBots,
    working_keys: WorkingKeys,
    completions: Vec<Completion>,
    /// Waiters that were withdrawn, and whose claims are still in the ledger.
    withdrawn: Vec<(Arc<Quote>, Ticket)>,
    /// Decisions that stand only if the ledger is written.
    decided: Vec<(Waiter<T>, Result<Grant, Error>)>,
    /// Queued orders that their own cancel has removed. These refusals stand whether or not the ledger is written.
    cancelled: Vec<(Waiter<T>, Error)>,
    notices: Notices,
    stats: Stats,
    is_observing: bool,
    /// The sum of all [shifts](Engine::shift) of the clock.
    shifted: Span,
}

impl<T> Engine<T> {
    /// An engine with nobody waiting.
    pub fn new(owner: Owner, most_waiters: usize) -> Engine<T> {
        Engine {
            owner,
            most_waiters,
            arrivals: Arrivals::default(),
            queue: Queue::default(),
            scan_throttle: ScanThrottle::default(),
            fair_queue: FairQueue::default(),
            light_bots: LightBots::default(),
            working_keys: WorkingKeys::default(),
            completions: Vec::new(),
            withdrawn: Vec::new(),
            decided: Vec::new(),
            cancelled: Vec::new(),
            notices: Notices::default(),
            stats: Stats::default(),
            is_observing: false,
            shifted: Span::ZERO,
        }
    }

    /// Switches to observing: every call is admitted at once, and the decision that it would have had is only counted.
    pub fn observe(&mut self) {
        self.is_observing = true;
    }

    /// Adds a call that wants a permit. The next step tries it at least once, whatever its deadline.
    pub fn submit(&mut self, ticket: Ticket, quote: Arc<Quote>, at: Time, token: T) {
        let waiter = Waiter { ticket, since: at, deadline: at + quote.max_wait, quote, waited: false, token };
        self.arrivals.note_cancel(&waiter);
        self.arrivals.waiters.push(waiter);
    }

    /// Removes a call whose caller has stopped waiting. It is not charged.
    pub fn withdraw(&mut self, ticket: Ticket, quote: &Quote) {
        if let Some(waiter) = self.queue.remove(quote.lane, ticket) {
            self.withdrawn.push((waiter.quote, ticket));
        } else {
            self.arrivals.waiters.retain(|waiter| waiter.ticket != ticket);
        }
    }

    /// Has the next step settle a call that has ended, or a reply that came without a permit.
    pub fn end(&mut self, completion: Completion) {
        if let Some(grant) = &completion.grant {
            self.arrivals.on_ended(grant.ticket);
        }
        if let Ending::Shared(wait) = completion.ending {
            self.light_bots.on_decision(&completion.quote, completion.at - wait, false, completion.at);
        }
        self.completions.push(completion);
    }

    /// Whether a step has anything to do.
    pub fn has_work(&self) -> bool {
        self.has_waiters() || self.completions.len() + self.withdrawn.len() > 0 || self.stats.due_at.is_some()
    }

    /// Whether any call is waiting for a decision.
    pub fn has_waiters(&self) -> bool {
        self.queue.len() > 0 || !self.arrivals.waiters.is_empty()
    }

    /// Whether a cancel or an exit is waiting for a decision.
    pub fn has_urgent_waiter(&self) -> bool {
        self.quotes_waiting().any(|quote| quote.priority.is_urgent())
    }

    /// The records that the next step reads and may change, with repeats.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        let ended =
            self.completions.iter().filter(|completion| !matches!(completion.ending, Ending::Shared(_)));
        let ended = ended.map(|completion| &*completion.quote);
        let withdrawn = self.withdrawn.iter().map(|(quote, _)| &**quote);
        let names = self.arrivals.waiters.iter().flat_map(|cancel| &cancel.quote.cancels);
        let withdrawn = withdrawn.chain(names.flat_map(|name| self.queue.placements_named(*name)));
        let calls = self.quotes_waiting().chain(ended).chain(withdrawn);
        calls
            .flat_map(Quote::keys)
            .chain(self.steady().into_iter().flat_map(Steady::keys))
            .chain(self.stats.key())
    }

    fn quotes_waiting(&self) -> impl Iterator<Item = &Quote> {
        self.heads().chain(&self.arrivals.waiters).map(|waiter| &*waiter.quote)
    }

    /// The first waiter of each lane that the next pass visits.
    fn heads(&self) -> impl Iterator<Item = &Waiter<T>> {
        let is_throttled = self.scan_throttle.is_throttled();
        let all = (!is_throttled).then(|| self.queue.lanes()).into_iter().flatten();
        let unthrottled = is_throttled.then(|| self.queue.unthrottled_lanes()).into_iter().flatten();
        all.chain(unthrottled).filter_map(|lane| lane.head())
    }

    /// Settles the calls that have ended, then admits or refuses the waiters that it can. Returns when to step again.
    pub fn step(&mut self, ledger: &mut Ledger, now: Now) -> Option<Time> {
        debug_assert!(self.decided.is_empty(), "the last step was neither committed nor rewound");
        ledger.sweep(now.time);
        if !self.steady().is_some_and(|steady| steady.renew(ledger, ledger.moment(now.time))) {
            self.scan_throttle.on_change();
        }
        for completion in &mut self.completions {
            completion.catch_up(self.shifted, now.time);
            completion.apply(self.owner, ledger, now, &mut self.working_keys, &mut self.notices);
        }
        let unparked_at = self.enqueue_arrivals(ledger, now);
        for (quote, ticket) in &self.withdrawn {
            admit::give_up_claims(quote, self.call(*ticket), ledger);
        }
        let wake = self.admit(ledger, ledger.moment(now.time)).min(unparked_at);
        *ledger.venue.peers.processes.touch(&self.owner, now.time) =
            self.queue.len().try_into().unwrap_or(u32::MAX);
        let wake = wake.min(self.write_stats(ledger, now.time));
        debug_assert!(self.is_each_waiter_in_one_place(), "a waiter is in two places, or is decided twice");
        debug_assert!(self.queue.len() <= self.most_waiters, "the queue is over its bound after a step");
        (self.queue.len() > 0 || wake < Time::NEVER)
            .then(|| wake.clamp(now.time + SHORTEST_SLEEP, now.time + HEARTBEAT))
    }

    /// Hands out the step's decisions, once the ledger has been written.
    pub fn commit(&mut self, mut decide: impl FnMut(T, Result<Grant, Error>)) {
        self.commit_stats();
        self.scan_throttle.commit();
        self.completions.clear();
        self.withdrawn.clear();
        for (waiter, error) in self.cancelled.drain(..) {
            decide(waiter.token, Err(error));
        }
        for (waiter, decision) in self.decided.drain(..) {
            if let Ok(grant) = &decision
                && !self.is_observing
            {
                self.arrivals.on_admitted(&waiter, grant.at);
            }
            decide(waiter.token, decision);
        }
    }

    /// Takes the notices that are due to be logged.
    pub fn notices(&mut self) -> impl Iterator<Item = Notice> {
        self.notices.fresh.drain(..)
    }

    /// How long a call would wait behind those queued here. `None` if only a report can make room.
    ///
    /// # Errors
    /// If the call can never fit.
    pub fn estimate(&self, quote: &Quote, ledger: &mut Ledger, now: Time) -> Result<Option<Span>, Error> {
        let ahead = || self.queue.lanes().filter(|lane| !quote.priority.outranks(lane.priority));
        let queued: Vec<Units> =
            quote.keys().map(|key| ahead().map(|lane| lane.backlog_in(key)).sum()).collect();
        let (blocked, moment) = (assess::BlockedPools::default(), ledger.moment(now));
        let is_light = self.light_bots.includes(quote, now);
        let found =
            assess::assess(quote, self.call(Ticket::MAX), is_light, &queued, &blocked, ledger, moment)?;
        Ok(found.wait_reason.or(found.pacing).map_or(Some(Span::ZERO), |wait_reason| wait_reason.wait(now)))
    }

    /// The route from which a pool of this call wants a fresh figure, if any does.
    pub fn wanted_report(&self, quote: &Quote, ledger: &mut Ledger, now: Time) -> Option<String> {
        let moment = ledger.moment(now);
        quote.charges.iter().find_map(|charge| {
            let route = charge.pool.reporting_routes().next()?;
            ledger.open(charge, moment).wants_report(now).then(|| route.to_owned())
        })
    }

    /// Checks the waiters that are outside the queue, so its cost does not grow with the queue.
    fn is_each_waiter_in_one_place(&self) -> bool {
        let decided = self.decided.iter().map(|(waiter, _)| waiter);
        let cancelled = self.cancelled.iter().map(|(waiter, _)| waiter);
        let mut tickets = HashSet::new();
        (decided.chain(cancelled).chain(&self.arrivals.waiters))
            .all(|waiter| tickets.insert(waiter.ticket) && !self.queue.contains(waiter))
    }

    fn call(&self, ticket: Ticket) -> CallId {
        CallId { owner: self.owner, ticket }
    }
}

#[derive(Debug, Default)]
struct Notices {
    fresh: Vec<Notice>,
    subjects: HashSet<(&'static str, String)>,
}

impl Notices {
    fn push_once(&mut self, notice: Notice) {
        if self.subjects.len() < MOST_NOTICES && self.subjects.insert((notice.kind, notice.subject.clone())) {
            self.fresh.push(notice);
        }
    }
}
