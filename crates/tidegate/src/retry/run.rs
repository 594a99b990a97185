//! The decisions of one call through the retry helper. Rust and Python each drive them with their own waits.

use std::time::Duration;

use tidegate_core::journal::{Decision, Failure, Presence, RetryReason, RetryState};
use tidegate_core::{Call, Error, Span, Time, UnixTime, Verdict};

use super::Retry;
use crate::Guard;
use crate::journal::JournalSource;
use crate::journal::backend::Outlives;
use crate::runtime::{Urgency, unique_number};

/// How often to see whether another caller's claim has had its result.
const CLAIM_POLL_INTERVAL: Span = Span(50_000);

/// What to do next.
#[derive(Debug)]
pub enum Next {
    /// Get a permit, then [`claim`](Run::claim), then send, then [`record`](Run::record).
    Try,
    /// Wait, and ask again.
    Sleep(Duration),
    /// The call is over.
    Stop(Decision),
}

/// The state of one call through the retry helper. Its methods may wait for the journal.
#[derive(Clone, Debug)]
pub struct Run {
    retry: Retry,
    guard: Guard,
    operation: String,
    call: Call,
    is_mutating: bool,
    /// Whether the call names an operation. If not, its state stays in memory and needs no worker thread.
    pub(super) is_journalled: bool,
    pub(super) urgency: Urgency,
    end: Time,
    /// When its latest claim ends, if no result has come.
    lease_ends: Time,
    tries: u32,
    is_over: bool,
}

impl Run {
    /// Starts a call. With no operation, nothing is remembered after it.
    pub fn new(retry: &Retry, operation: Option<&str>, call: &Call) -> Result<Run, Error> {
        let Guard { rules, journal } = retry.guard.clone();
        let end = journal.clock.time() + retry.timeout.into();
        let call = if operation.is_some() { call.clone().operation() } else { call.clone() };
        let is_journalled = operation.is_some();
        let (journal, operation) = match operation {
            Some(operation) => (journal, operation.to_owned()),
            None => (JournalSource::memory().open(journal.clock)?, token()),
        };
        let quote = retry.limiter.quote(&call)?;
        let urgency = Urgency::of(&quote);
        let rules = if urgency == Urgency::Urgent { rules.for_exits() } else { rules };
        Ok(Run {
            retry: retry.clone(),
            guard: Guard { rules, journal },
            operation,
            call,
            is_mutating: quote.price().mutating,
            is_journalled,
            urgency,
            end,
            lease_ends: Time::NEVER,
            tries: 0,
            is_over: false,
        })
    }

    /// The call to get the next permit for, with its wait cut to the time that is left.
    pub fn call(&self) -> Result<Call, Error> {
        let usual = self.retry.limiter.price(&self.call)?.max_wait().duration();
        Ok(self.call.clone().max_wait(usual.min(self.time_left())))
    }

    fn time_left(&self) -> Duration {
        (self.end - self.guard.journal.clock.time()).duration()
    }

    /// What to do next.
    pub fn advance(&mut self) -> Result<Next, Error> {
        let Guard { rules, journal } = &self.guard;
        let (decision, now) = journal.read(|txn| Ok((rules.decide(txn, &self.operation, None)?, txn.now)))?;
        let wait = decision.until().map_or(Span(0), |until| UnixTime::from(until) - now);
        let is_claimed = decision.reason() == Some(RetryReason::Claimed);
        let wait = if is_claimed { wait.min(CLAIM_POLL_INTERVAL) } else { wait }.duration();
        Ok(match decision.state() {
            _ if self.is_over => Next::Stop(decision),
            RetryState::New | RetryState::Ready => Next::Try,
            RetryState::Wait if wait <= self.time_left() => Next::Sleep(wait),
            // A read whose sender died has changed nothing.
            RetryState::Blocked if !self.is_mutating && decision.reason() == Some(RetryReason::Ambiguous) => {
                self.guard.reconcile(&self.operation, Presence::Absent)?;
                Next::Sleep(Duration::ZERO)
            }
            _ => Next::Stop(decision),
        })
    }

    /// For a caller that sleeps by itself: moves a manual clock on, and gives what is left to be slept.
    pub fn pass_time(&self, length: Duration) -> Duration {
        self.guard.journal.clock.fast_forward(length)
    }

    /// Claims the operation in the journal. Returns whether this caller is the one to send it.
    pub fn claim(&mut self) -> Result<bool, Error> {
        let Guard { rules, journal } = &self.guard;
        self.lease_ends = journal.clock.time() + rules.lease;
        journal.update(Outlives::PowerCut, |txn| rules.claim_unless_in_doubt(txn, &self.operation))
    }

    /// The verdict on a call that may have left, but got no reply.
    pub fn verdict_if_lost(&self) -> Verdict {
        if self.is_mutating { Verdict::Ambiguous } else { Verdict::Transient }
    }

    /// Records how a try went. If that fails the caller still gets its reply, and the claim lapses into doubt.
    pub fn record(&mut self, verdict: Verdict, retry_after: Option<Duration>) {
        // A lapsed claim has counted as a failure already, and by now the claim may be another caller's.
        if verdict != Verdict::Ok && self.lease_ends <= self.guard.journal.clock.time() {
            return;
        }
        let failure = Failure::new(token(), verdict);
        let recorded = match verdict {
            Verdict::Ok => self.guard.record_success(&self.operation),
            _ => self
                .guard
                .record_failure(&self.operation, retry_after.into_iter().fold(failure, Failure::retry_after)),
        };
        let mut budget = self.retry.budget.lock();
        if self.tries == 0 {
            budget.earn();
        }
        self.tries += 1;
        let will_retry =
            |decision: Decision| matches!(decision.state(), RetryState::Wait | RetryState::Ready);
        let recorded =
            recorded.inspect_err(|error| tracing::warn!("a try's result is not journalled: {error}"));
        // Reads that fail must not use up the retries of a cancel or an exit.
        let mut may_retry =
            || self.urgency == Urgency::Urgent || budget.spend(self.guard.journal.clock.time());
        self.is_over = !(recorded.is_ok_and(will_retry) && may_retry());
    }
}

fn token() -> String {
    format!("{:016x}", unique_number())
}
