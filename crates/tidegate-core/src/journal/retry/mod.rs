//! The rules behind `Guard` and `Retry`: whether an operation that has failed may be tried again, and when.
//!
//! A caller *claims* an operation before each try, which gives it the sole right to send, and then records a success or
//! a failure. A try that may have taken effect blocks the operation until the caller *reconciles* it, by checking with
//! the exchange and reporting what it found.

pub(crate) mod decision;
mod record;

use std::time::{Duration, SystemTime};

use self::decision::Decision;
pub(super) use self::record::RetryRecord;
use super::txn::{JournalTxn, Retention};
use super::{DEFAULT_KEEP, checked_id};
use crate::values::{Backoff, Error, Span, UnixTime, Verdict};

pub(super) const PREFIX: &str = "retry/";
const MOST_ATTEMPTS: u32 = 1_000;

/// One failed try of an operation.
#[derive(Clone, Debug)]
#[must_use]
pub struct Failure {
    event: String,
    kind: Verdict,
    at: Option<SystemTime>,
    retry_after: Option<Duration>,
}

impl Failure {
    /// `event` tells this failure from the operation's others, so that recording it twice counts once.
    ///
    /// `banned` counts as `rate_limited`, `clock_skew` as `transient`, `duplicate` as `ambiguous`, and
    /// `not_found` as `permanent`.
    pub fn new(event: impl Into<String>, kind: Verdict) -> Failure {
        Failure { event: event.into(), kind, at: None, retry_after: None }
    }

    /// When it happened. The default is now.
    pub fn at(mut self, time: SystemTime) -> Failure {
        self.at = Some(time);
        self
    }

    /// The wait that the service asked for. No cap shortens it.
    pub fn retry_after(mut self, wait: Duration) -> Failure {
        self.retry_after = Some(wait);
        self
    }
}

/// What a check with the exchange showed about an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It took effect.
    Found,
    /// It did not, and no earlier try still can.
    Absent,
}

/// A guard's settings.
#[derive(Clone, Debug)]
pub struct RetryRules {
    /// How many failures block the operation.
    pub max_attempts: u32,
    /// The waits after failures.
    pub backoff: Backoff,
    /// The least wait after a refusal for rate.
    pub min_pause: Span,
    /// How long a claim may go without a result before the operation counts as in doubt.
    pub lease: Span,
    /// How long a finished operation is remembered.
    pub keep: Span,
}

impl Default for RetryRules {
    fn default() -> RetryRules {
        RetryRules {
            max_attempts: 5,
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(60)),
            min_pause: Span::secs(5),
            lease: Span::secs(60),
            keep: DEFAULT_KEEP,
        }
    }
}

/// Where a method takes `at`, that is the caller's time, and defaults to the store's.
impl RetryRules {
    /// The rules for a cancel or an exit: waits that were left at their defaults start well under a second. A wait that
    /// the venue has stated still applies.
    #[must_use]
    pub fn for_exits(mut self) -> RetryRules {
        let usual = RetryRules::default();
        if self.backoff == usual.backoff {
            self.backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        }
        if self.min_pause == usual.min_pause {
            self.min_pause = Span::ZERO;
        }
        self
    }

    /// Checks the settings.
    pub fn check(self) -> Result<RetryRules, Error> {
        if !(1..=MOST_ATTEMPTS).contains(&self.max_attempts) {
            return Err(Error::config(format!("max_attempts must be from 1 to {MOST_ATTEMPTS}")));
        }
        if self.lease <= Span::ZERO || self.keep <= Span::ZERO {
            return Err(Error::config("lease and keep_finished must be longer than zero"));
        }
        Ok(self)
    }

    /// Returns the operation's state, without changing anything.
    pub fn decide(
        &self,
        txn: &mut JournalTxn,
        operation: &str,
        at: Option<UnixTime>,
    ) -> Result<Decision, Error> {
        let at = at.unwrap_or(txn.now);
        let mut record: RetryRecord = txn.get(&key(operation)?)?.unwrap_or_default();
        record.expire_claim(at);
        Ok(record.decision(at))
    }

    /// Records a failure. Repeating an event changes nothing, but it is an error to repeat it with other contents, or
    /// to record one that is older than the newest.
    pub fn record_failure(
        &self,
        txn: &mut JournalTxn,
        operation: &str,
        failure: &Failure,
    ) -> Result<Decision, Error> {
        checked_id("event's id", &failure.event)?;
        if failure.kind == Verdict::Ok {
            return Err(Error::invalid("`ok` is no kind of failure; record a success instead"));
        }
        self.change(txn, operation, failure.at.map(UnixTime::from), |record, at| {
            record.fail(operation, failure, at, self)?;
            Ok(record.decision(at))
        })
    }

    /// Marks the operation as done, for good.
    pub fn record_success(&self, txn: &mut JournalTxn, operation: &str) -> Result<Decision, Error> {
        self.change(txn, operation, None, |record, at| {
            record.finish(at, "succeeded");
            Ok(record.decision(at))
        })
    }

    /// Records what a check with the exchange showed. It is an error to report absence from a check that `began` before
    /// the latest failure.
    pub fn reconcile(
        &self,
        txn: &mut JournalTxn,
        operation: &str,
        presence: Presence,
        began: Option<UnixTime>,
    ) -> Result<Decision, Error> {
        self.change(txn, operation, began, |record, at| {
            match presence {
                Presence::Found => record.finish(at, "found on the exchange"),
                Presence::Absent => {
                    began.map_or(Ok(()), |began| record.check_order(operation, "this look-up", began))?;
                    record.mark_absent(at, self.max_attempts);
                }
            }
            Ok(record.decision(at))
        })
    }

    /// Takes the sole right to send, if the operation is new, or ready and reconciled. Returns whether it did.
    pub fn claim(&self, txn: &mut JournalTxn, operation: &str, at: Option<UnixTime>) -> Result<bool, Error> {
        self.change(txn, operation, at, |record, at| Ok(record.claim(at, self.lease, true)))
    }

    /// Like [`claim`](Self::claim), but needs no reconciling. It is for a caller that knows that only an ambiguous
    /// failure can have taken effect.
    pub fn claim_unless_in_doubt(&self, txn: &mut JournalTxn, operation: &str) -> Result<bool, Error> {
        self.change(txn, operation, None, |record, at| Ok(record.claim(at, self.lease, false)))
    }

    /// Reads the operation's record, applies a change, and writes the record if it differs.
    fn change<T>(
        &self,
        txn: &mut JournalTxn,
        operation: &str,
        at: Option<UnixTime>,
        apply: impl FnOnce(&mut RetryRecord, UnixTime) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (key, at) = (key(operation)?, at.unwrap_or(txn.now));
        let mut record: RetryRecord = txn.get(&key)?.unwrap_or_default();
        record.expire_claim(at);
        let before = record.clone();
        let result = apply(&mut record, at)?;
        if record != before {
            record.keep_us = self.keep;
            save(txn, &key, &record)?;
        }
        Ok(result)
    }
}

fn key(operation: &str) -> Result<String, Error> {
    Ok(format!("{PREFIX}{}", checked_id("operation's id", operation)?))
}

pub(super) fn save(txn: &mut JournalTxn, key: &str, record: &RetryRecord) -> Result<(), Error> {
    let keep = match () {
        () if record.is_finished() => Retention::Until(txn.now + record.keep_us),
        () if record.may_need_attention() => Retention::Listed,
        () => Retention::Unlisted,
    };
    txn.put(key, record, keep)
}
