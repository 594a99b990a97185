//! The budget for opening a connection. A dial is charged like a call. Where a venue limits its open connections, each
//! one also holds a slot.

use std::time::Duration;

use tidegate_core::{Call, Error, Reply, Span, Time, Verdict};

use super::{Socket, with_max_wait};
use crate::Permit;
use crate::embed::{Dispatch, End};

/// How often a slot is renewed, which is well within a permit's lease.
pub(super) const RENEW_SLOT_AFTER: Duration = Duration::from_secs(8);

/// How a dial ended.
#[derive(Debug)]
pub enum Dialed<'a> {
    /// The socket is open.
    Open,
    /// The handshake got this reply instead.
    Refused(Reply<'a>),
    /// Nothing reached the venue.
    NotSent,
}

impl Socket {
    /// Waits until the handshake may be sent. Unless [`dialed`](Socket::dialed) follows, it counts as maybe sent.
    ///
    /// # Errors
    /// As for [`Limiter::acquire`], and if as many connections are open as the venue allows.
    pub async fn admit_dial(&self, max_wait: Option<Duration>) -> Result<(), Error> {
        let (dial, slot) = {
            let session = self.session.lock();
            (session.dial(), session.slot())
        };
        let dial = Dispatch::begin_call(&self.limiter, with_max_wait(dial, max_wait)).await?;
        *self.slot.lock() = self.acquire_slot(slot).await?;
        *self.dial.lock() = Some(dial.commit_unchecked());
        Ok(())
    }

    /// Settles the dial. If the venue has asked for a pause, this returns its length, and the frontend should
    /// [`flush_ban`](Socket::flush_ban).
    pub fn dialed(&self, ending: Dialed<'_>) -> Option<Duration> {
        let mut dial = self.dial.lock().take()?;
        if !matches!(ending, Dialed::Open) {
            self.replace_slot(None);
        }
        let end = match ending {
            Dialed::Open => End::Reply(Reply::of(Verdict::Ok)),
            Dialed::Refused(reply) => End::Reply(reply),
            Dialed::NotSent => End::NotSent,
        };
        dial.settle(end)?.retry_after()
    }

    /// A slot is a permit that is never settled, so it has to be replaced before its lease ends.
    pub(super) async fn renew_slot(&self, now: Time) {
        let is_due =
            self.slot.lock().as_ref().is_some_and(|(_, since)| *since + Span::from(RENEW_SLOT_AFTER) <= now);
        let renewal = is_due.then(|| self.session.lock().renewal()).flatten();
        if let Ok(slot @ Some(_)) = self.acquire_slot(renewal).await {
            self.replace_slot(slot);
        }
    }

    /// There is no call if the venue has no such limit.
    pub(super) async fn acquire_slot(&self, call: Option<Call>) -> Result<Option<(Permit, Time)>, Error> {
        let Some(call) = call else { return Ok(None) };
        Ok(Some((self.limiter.acquire(call).await?, self.now())))
    }

    fn replace_slot(&self, slot: Option<(Permit, Time)>) {
        let old = std::mem::replace(&mut *self.slot.lock(), slot);
        if let Some((permit, _)) = old {
            permit.not_sent();
        }
    }
}
