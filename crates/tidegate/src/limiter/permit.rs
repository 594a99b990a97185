//! The permit to send one call, and the three ways in which it ends.

use std::fmt;
use std::sync::Arc;

use tidegate_core::scheduler::{Ending, Grant};
use tidegate_core::{AuditEntry, Error, ErrorKind, Health, Outcome, QuirkState, Reply};

use crate::Limiter;
use crate::runtime::fork::Work;
use crate::runtime::{self, Urgency};

/// Permission to send one call. Its cost is held until it ends, in one of three ways:
///
/// | What happened | What to do | The cost |
/// |---|---|---|
/// | The venue answered | [`finish`](Permit::finish) | Settles, and starts to age |
/// | No byte of it left | [`not_sent`](Permit::not_sent) | Is refunded |
/// | Anything else | Drop the permit | Stays held while the call could still arrive, then settles |
///
/// Where the venue is to blame, say so with [`unreachable`](Permit::unreachable) or [`lost`](Permit::lost)
/// instead. They cost the same as the last two, and count towards the circuit breakers.
///
/// Send promptly: after about 20 seconds the hold settles by itself, as it would if the process had died.
/// No ending waits for the store.
#[must_use = "a permit that is dropped counts as a call that may have been sent"]
pub struct Permit {
    pub(crate) limiter: Limiter,
    grant: Option<Grant>,
    refusal: Option<ErrorKind>,
}

impl Permit {
    pub(crate) fn new(limiter: Limiter, grant: Grant) -> Permit {
        if QuirkState::concerns(grant.quote()) {
            limiter.0.quirks.lock().expect(grant.quote(), limiter.driver().clock.now());
        }
        Permit { limiter, grant: Some(grant), refusal: None }
    }

    /// Reads the venue's answer, settles the cost, and pauses whatever a refusal concerns.
    pub fn finish(mut self, reply: Reply<'_>) -> Outcome {
        let grant = self.grant();
        if let Err(error) = grant.quote().check_figures(&reply) {
            tracing::warn!("a figure in a reply was passed over: {error}");
        }
        let (outcome, reading) = self.limiter.learn_from(grant.quote(), &reply);
        self.end(Ending::Replied(reading), Some(&reply));
        outcome
    }

    /// Refunds a call that surely never left.
    pub fn not_sent(mut self) {
        self.end(Ending::NotSent(Health::Unknown), None);
    }

    /// Refunds a call for which no connection could be made.
    pub fn unreachable(mut self) {
        self.end(Ending::NotSent(Health::Down), None);
    }

    /// Gives up on a call that may have left, but timed out or lost its connection.
    pub fn lost(mut self) {
        self.end(Ending::MaybeSent(Health::Down), None);
    }

    /// The call's id in the limiter's [`Audit`](crate::Audit) log, if it has one.
    pub fn request_id(&self) -> Option<&str> {
        self.grant().quote().request_id()
    }

    #[doc(hidden)]
    pub fn grant(&self) -> &Grant {
        let Some(grant) = &self.grant else {
            unreachable!("only the methods that consume a permit take its grant")
        };
        grant
    }

    /// Checks that the call may still be sent, for a frontend that has waited for something since the permit.
    ///
    /// # Errors
    /// If a ban, a pause or the order's cancel has come meanwhile.
    #[doc(hidden)]
    pub async fn recheck(&self) -> Result<(), Error> {
        let driver = self.limiter.driver();
        if driver.try_recheck(self.grant()) {
            return Ok(());
        }
        let (moved, grant) = (Arc::clone(driver), Box::new(self.grant().clone()));
        let ask_the_store = move || {
            let _no_fork = Work::begin();
            // The driver is dropped in here too, since its last owner closes the store.
            let driver = moved;
            driver.recheck_blocking(&grant)
        };
        runtime::workers().start(&driver.clock, Urgency::of(self.grant().quote()), ask_the_store).recv().await
    }

    /// Books the cost that `cost` states now, for a pool that spaces sends and so must not wait for replies.
    pub(crate) fn prepay(&mut self, cost: Reply<'_>) {
        let (driver, (_, reading)) =
            (self.limiter.driver(), self.limiter.learn_from(self.grant().quote(), &cost));
        if let Some(completion) =
            self.grant.as_mut().and_then(|grant| grant.prepay(reading, driver.clock.time()))
        {
            driver.report(completion);
        }
    }

    /// [`not_sent`](Permit::not_sent), for a call that its frontend refuses after all. It is counted as refused.
    pub(crate) fn refuse(mut self, reason: ErrorKind) {
        self.refusal = Some(reason);
        self.not_sent();
    }

    fn end(&mut self, ending: Ending, reply: Option<&Reply<'_>>) {
        if let Some(grant) = self.grant.take() {
            let driver = self.limiter.driver();
            let completion = grant.ended(ending, driver.clock.time()).refused(self.refusal);
            self.limiter.record(|time| AuditEntry::settled(&completion, reply, time));
            driver.report(completion);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.end(Ending::MaybeSent(Health::Unknown), None);
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("limiter", &self.limiter).finish_non_exhaustive()
    }
}
