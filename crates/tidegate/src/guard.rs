//! The [`Guard`], which keeps each operation's failures and claims in the journal.

use std::time::{Duration, SystemTime};

use tidegate_core::journal::{Decision, Failure, Presence, RetryRules};
use tidegate_core::{Backoff, Error};

use crate::journal::Journal;
use crate::journal::backend::Outlives;
use crate::{ManualClock, Store};

/// Remembers each operation's failures, across restarts and processes, and says whether it may be tried again.
///
/// It needs no exchange and no keys. Clones share everything. Its methods wait for the store, so in async code
/// call them where blocking is allowed, or use [`Retry`](crate::Retry).
///
/// ```
/// use tidegate::{Failure, Guard, Presence, RetryState, Verdict};
///
/// let guard = Guard::builder().max_attempts(5).build()?;
///
/// // The send timed out, so nobody knows what happened.
/// let decision = guard.record_failure("payout-7", Failure::new("try-1", Verdict::Ambiguous))?;
/// assert_eq!(decision.state(), RetryState::Blocked);
///
/// // A look at the exchange shows that it did not happen.
/// guard.reconcile("payout-7", Presence::Absent)?;
/// assert!(guard.claim("payout-7")?);
/// assert!(!guard.claim("payout-7")?, "only one caller may send");
///
/// assert_eq!(guard.record_success("payout-7")?.state(), RetryState::Done);
/// # Ok::<(), tidegate::Error>(())
/// ```
///
/// # Errors
/// Each method fails with [`Invalid`](crate::ErrorKind::Invalid) for an empty or overlong id, and with
/// [`Store`](crate::ErrorKind::Store) if the journal cannot be read or written. Any other error changes nothing.
#[derive(Clone, Debug)]
pub struct Guard {
    pub(crate) rules: RetryRules,
    pub(crate) journal: Journal,
}

impl Guard {
    /// Starts to make a guard.
    pub fn builder() -> GuardBuilder {
        GuardBuilder { rules: RetryRules::default(), store: None, clock: None }
    }

    /// Where the operation stands now.
    pub fn decide(&self, operation: &str) -> Result<Decision, Error> {
        self.journal.read(|txn| self.rules.decide(txn, operation, None))
    }

    /// Where the operation stands at some time, by all that is recorded of it.
    pub fn decide_at(&self, operation: &str, at: SystemTime) -> Result<Decision, Error> {
        self.journal.read(|txn| self.rules.decide(txn, operation, Some(at.into())))
    }

    /// Counts a failure, ends any claim, and gives the decision as of the failure's time.
    ///
    /// The same event again is not counted. With a field changed it is an
    /// [`EventConflict`](crate::ErrorKind::EventConflict), and a new event older than the newest is a
    /// [`StaleEvent`](crate::ErrorKind::StaleEvent).
    pub fn record_failure(&self, operation: &str, failure: Failure) -> Result<Decision, Error> {
        self.journal.update(Outlives::PowerCut, |txn| self.rules.record_failure(txn, operation, &failure))
    }

    /// Makes the operation done, for good.
    pub fn record_success(&self, operation: &str) -> Result<Decision, Error> {
        self.journal.update(Outlives::PowerCut, |txn| self.rules.record_success(txn, operation))
    }

    /// Records the result of a look-up at the exchange. Found makes the operation done. Absent lifts an ambiguous
    /// block, and allows one [`claim`](Guard::claim) once any wait is over.
    pub fn reconcile(&self, operation: &str, presence: Presence) -> Result<Decision, Error> {
        self.journal.update(Outlives::PowerCut, |txn| self.rules.reconcile(txn, operation, presence, None))
    }

    /// [`reconcile`](Guard::reconcile), given when the look-up began. If another caller's try has failed since then,
    /// absent is a [`StaleEvent`](crate::ErrorKind::StaleEvent). Prefer this where several processes retry.
    pub fn reconcile_at(
        &self,
        operation: &str,
        presence: Presence,
        began: SystemTime,
    ) -> Result<Decision, Error> {
        let began = Some(began.into());
        self.journal.update(Outlives::PowerCut, |txn| self.rules.reconcile(txn, operation, presence, began))
    }

    /// Asks for permission to send an operation that is new, or ready and reconciled. Exactly one caller gets it, and
    /// must record a result within the [`lease`](GuardBuilder::lease).
    #[must_use = "only the caller that gets `true` may send"]
    pub fn claim(&self, operation: &str) -> Result<bool, Error> {
        self.journal.update(Outlives::PowerCut, |txn| self.rules.claim(txn, operation, None))
    }

    /// [`claim`](Guard::claim), for a caller that keeps its own time.
    #[must_use = "only the caller that gets `true` may send"]
    pub fn claim_at(&self, operation: &str, at: SystemTime) -> Result<bool, Error> {
        self.journal.update(Outlives::PowerCut, |txn| self.rules.claim(txn, operation, Some(at.into())))
    }
}

/// Made by [`Guard::builder`].
#[derive(Debug)]
#[must_use]
pub struct GuardBuilder {
    rules: RetryRules,
    store: Option<Store>,
    clock: Option<ManualClock>,
}

impl GuardBuilder {
    /// Where the journal is kept. The default is this guard's own memory, which no restart survives.
    pub fn store(mut self, store: Store) -> GuardBuilder {
        self.store = Some(store);
        self
    }

    /// The failure of this number blocks an operation. The default is 5.
    pub fn max_attempts(mut self, count: u32) -> GuardBuilder {
        self.rules.max_attempts = count;
        self
    }

    /// The waits after failures. The default doubles from 1 second to 60, with jitter.
    pub fn backoff(mut self, backoff: Backoff) -> GuardBuilder {
        self.rules.backoff = backoff;
        self
    }

    /// The least wait after a refusal for rate. The default is 5 seconds.
    pub fn min_pause(mut self, pause: Duration) -> GuardBuilder {
        self.rules.min_pause = pause.into();
        self
    }

    /// How long a claim may go without a result before its operation is blocked as ambiguous. The default is a minute.
    pub fn lease(mut self, length: Duration) -> GuardBuilder {
        self.rules.lease = length.into();
        self
    }

    /// How long a done operation is remembered. After that its id counts as new. The default is 30 days.
    pub fn keep_finished(mut self, length: Duration) -> GuardBuilder {
        self.rules.keep = length.into();
        self
    }

    /// Takes the time from a clock that a test moves by hand.
    pub fn clock(mut self, clock: &ManualClock) -> GuardBuilder {
        self.clock = Some(clock.clone());
        self
    }

    /// Checks the settings and opens the journal.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config) for a wrong setting. [`ErrorKind::Store`](crate::ErrorKind::Store)
    /// if the journal is damaged, is from a newer version, or is a JSON file that another writer has open.
    pub fn build(self) -> Result<Guard, Error> {
        let (rules, store) = (self.rules.check()?, self.store.unwrap_or_else(Store::memory));
        let journal = store.journal().open_to_write(store.clock(self.clock))?;
        Ok(Guard { rules, journal })
    }
}
