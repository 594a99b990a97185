//! Counts an engine's calls and describes its queues in the ledger, for snapshots and metrics.
//!
//! Where the ledger is in a store, counts gather here and are written once a second.

use std::collections::BTreeMap;

use super::queue::{LaneId, Waiter};
use super::settle::{ObservedDecision, Payment};
use super::{Completion, Ending, Engine, Grant, SHORTEST_SLEEP, faults};
use crate::ledger::activity::{ACTIVITY_KEY, MOST_QUEUES, increment};
use crate::ledger::{Activity, Counts, Key, Ledger, Queued};
use crate::request::quote::Quote;
use crate::values::{Error, ErrorKind, Span, Time};

const WRITE_EVERY: Span = Span::secs(1);
/// Stands for every route that the venue's file lacks, since a caller can make up any number of them.
const UNLISTED: &str = "(unlisted)";

#[derive(Debug, Default)]
pub(super) struct Stats {
    is_batched: bool,
    unwritten: Activity,
    /// The counts of calls that bypassed the step in progress, and are not in what it writes.
    bypassed: Activity,
    /// When the counts and queues are next to be written, if there are any.
    pub(super) due_at: Option<Time>,
    /// Whether the next step writes them. This decides which records it reads, so it does not change during a step.
    is_due: bool,
    /// What the step in progress has done, and when it began.
    step: Option<(Written, Time)>,
    /// Whether the ledger lists any waiters of this engine.
    shows_queues: bool,
    /// The queues that were last listed. They are kept while the queue is steady, since listing them visits every lane.
    listed: Option<Vec<(LaneId, u64)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Written {
    Nothing,
    Counts,
    CountsAndQueues,
}

impl Stats {
    pub(super) fn key(&self) -> Option<Key> {
        (self.is_due || !self.is_batched).then_some(ACTIVITY_KEY)
    }

    /// Counts a decision that was handed out before its step was committed.
    pub(super) fn count_bypassed<T>(
        &mut self,
        decided: &(Waiter<T>, Result<Grant, Error>),
        is_in_step: bool,
    ) {
        let is_counted = is_in_step && self.step.is_some_and(|(written, _)| written != Written::Nothing);
        if !is_counted {
            count(&[], std::slice::from_ref(decided), &[], &mut self.bypassed);
        }
    }
}

impl<T> Engine<T> {
    /// Has counts written once a second, not at each step. This is for a ledger that has to be serialised.
    pub fn batch_activity(&mut self) {
        self.stats.is_batched = true;
    }

    /// Has the next step write the counts and queues, whether or not that is due.
    pub fn publish(&mut self) {
        self.stats.is_due = true;
    }

    /// Writes the counts that are due, at the end of a step. Returns when another step is needed just to write more.
    pub(super) fn write_stats(&mut self, ledger: &mut Ledger, now: Time) -> Time {
        self.stats.unwritten.merge(&std::mem::take(&mut self.stats.bypassed));
        self.stats.listed.take_if(|_| self.scan_throttle.steady().is_none());
        let Stats { is_batched, due_at, is_due, shows_queues, .. } = self.stats;
        let has_emptied = shows_queues && self.queue.len() == 0;
        let written = match is_batched {
            // What is written to a private copy never reaches the store.
            _ if ledger.is_degraded() => Written::Nothing,
            _ if is_due => Written::CountsAndQueues,
            true => Written::Nothing,
            false if has_emptied || due_at.is_some_and(|due| due <= now) => Written::CountsAndQueues,
            false => Written::Counts,
        };
        self.stats.step = Some((written, now));
        if written != Written::Nothing {
            ledger.activity.age(now);
            ledger.activity.merge(&self.stats.unwritten);
            count(&self.completions, &self.decided, &self.cancelled, &mut ledger.activity);
        }
        if written == Written::CountsAndQueues {
            let listed = self.stats.listed.take().unwrap_or_else(|| self.list_queues());
            let queues =
                listed.iter().filter_map(|(lane, calls)| self.describe(*lane, *calls, ledger, now)).collect();
            ledger.activity.set_queues(self.owner, queues, now);
            self.stats.listed = Some(listed);
        }
        if written == Written::Nothing && !ledger.is_degraded() {
            due_at.unwrap_or(now + WRITE_EVERY).max(now + SHORTEST_SLEEP)
        } else {
            Time::NEVER
        }
    }

    /// Updates what is left to write, once the step has been committed.
    pub(super) fn commit_stats(&mut self) {
        let (stats, has_waiters) = (&mut self.stats, self.queue.len() > 0);
        let was_due = std::mem::take(&mut stats.is_due);
        let Some((written, now)) = stats.step.take() else { return };
        if written == Written::Nothing {
            count(&self.completions, &self.decided, &self.cancelled, &mut stats.unwritten);
            stats.is_due = *stats.due_at.get_or_insert(now + WRITE_EVERY) <= now || was_due;
            return;
        }
        stats.unwritten = Activity::default();
        if written == Written::CountsAndQueues {
            (stats.due_at, stats.shows_queues) = (None, has_waiters);
        }
        stats.due_at = has_waiters.then(|| stats.due_at.unwrap_or(now + WRITE_EVERY));
    }

    /// One entry for each bot, route and priority that the ledger has space for: the lane whose call has waited longest,
    /// and how many calls wait in all.
    fn list_queues(&self) -> Vec<(LaneId, u64)> {
        let mut oldest = BTreeMap::new();
        for lane in self.queue.lanes().filter(|lane| lane.wait_reason.is_some()) {
            let Some(head) = lane.head() else { continue };
            let like = (head.quote.bot(), head.quote.route_name(), lane.priority);
            let (first, calls) = oldest.entry(like).or_insert((head, 0));
            *calls += lane.len() as u64;
            if head.ticket < first.ticket {
                *first = head;
            }
        }
        let mut queues: Vec<_> = oldest.into_values().collect();
        queues.sort_by_key(|(head, _)| (head.quote.priority, head.since));
        queues.into_iter().take(MOST_QUEUES).map(|(head, calls)| (head.quote.lane, calls)).collect()
    }

    fn describe(&self, lane: LaneId, calls: u64, ledger: &Ledger, now: Time) -> Option<Queued> {
        let lane = self.queue.lane(lane)?;
        let (head, wait_reason) = (lane.head()?, lane.wait_reason?);
        Some(Queued {
            bot: head.quote.bot().to_owned(),
            route: head.quote.route_name().to_owned(),
            priority: lane.priority,
            calls,
            since: head.since,
            likely: wait_reason.likely,
            pool: wait_reason.pool(&head.quote).map(str::to_owned),
            why: wait_reason.explain(&head.quote, ledger, now),
        })
    }
}

fn count<T>(
    completions: &[Completion],
    decided: &[(Waiter<T>, Result<Grant, Error>)],
    cancelled: &[(Waiter<T>, Error)],
    activity: &mut Activity,
) {
    for completion in completions {
        count_ending(completion, activity);
    }
    for (waiter, decision) in decided {
        match decision {
            Ok(grant) => count_admitted(grant, waiter.waited, activity),
            Err(error) => count_refused(&waiter.quote, error.kind(), error.pool(), activity),
        }
    }
    for (waiter, error) in cancelled {
        count_refused(&waiter.quote, error.kind(), error.pool(), activity);
    }
}

pub(super) fn count_admitted(grant: &Grant, has_waited: bool, activity: &mut Activity) {
    let (bot, route) = names(&grant.quote);
    activity.record_wait(grant.quote.priority, grant.wait());
    let counts = Counts {
        admitted: 1,
        delayed: has_waited.into(),
        waited: if has_waited { grant.wait() } else { Span::ZERO },
        would_delay: matches!(grant.would, Some(ObservedDecision::Wait(_))).into(),
        would_refuse: matches!(grant.would, Some(ObservedDecision::Refuse(_))).into(),
        ..Counts::default()
    };
    activity.count(bot, route, counts);
}

fn count_refused(quote: &Quote, reason: ErrorKind, pool: Option<&str>, activity: &mut Activity) {
    if quote.is_from_peer {
        return;
    }
    let (bot, route) = names(quote);
    increment(&mut activity.refusals, reason.as_str(), 1);
    let row = activity.count(bot, route, Counts { refused: 1, ..Counts::default() });
    if let Some(fault) = faults::of_refusal(quote, reason, pool) {
        row.outcomes.count_fault(fault);
    }
}

pub(super) fn count_ending(completion: &Completion, activity: &mut Activity) {
    if completion.payment() == Payment::InAdvance {
        return;
    }
    let (bot, route) = names(&completion.quote);
    let has_permit = completion.grant.is_some();
    match (&completion.ending, completion.refusal) {
        (Ending::Shared(_), _) => {
            activity.count(bot, route, Counts { shared: 1, ..Counts::default() }).outcomes.count_sent(1);
        }
        (Ending::Replied(reply), _) => increment(&mut activity.replies, reply.verdict.as_str(), 1),
        (Ending::MaybeSent(_), _) => increment(&mut activity.replies, "none", 1),
        (Ending::NotSent(_), reason) if has_permit => {
            activity.count(bot, route, Counts { unsent: 1, ..Counts::default() });
            if let Some(reason) = reason {
                count_refused(&completion.quote, reason, None, activity);
            }
        }
        (Ending::NotSent(_), reason) => {
            activity.count(bot, route, Counts { would_refuse: reason.is_some().into(), ..Counts::default() });
        }
    }
    if has_permit {
        let row = activity.row(bot, route);
        row.spend(completion.costs());
        faults::count(completion, &mut row.outcomes);
    }
}

fn names(quote: &Quote) -> (&str, &str) {
    let route = match quote.route_name() {
        _ if quote.unlisted.is_some() => UNLISTED,
        "" => "*",
        name => name,
    };
    (quote.bot(), route)
}
