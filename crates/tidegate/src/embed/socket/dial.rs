//! Opening a connection, and keeping its seat among those that may be open at once.

use std::time::Duration;

use tidegate_core::{Call, Error, Reply, Span, Time, Verdict};

use super::{Socket, acquire_if_any};

/// Well within a permit's lease.
const RENEW_SEAT_AFTER: Duration = Duration::from_secs(8);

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
        let (dial, seat) = {
            let session = self.session.lock();
            (session.dial(), session.seat())
        };
        let dial = self.limiter.acquire(max_wait.into_iter().fold(dial, Call::max_wait)).await?;
        match acquire_if_any(&self.limiter, seat).await {
            Ok(seat) => *self.seat.lock() = seat.map(|seat| (seat, self.now())),
            Err(error) => {
                dial.not_sent();
                return Err(error);
            }
        }
        *self.dial.lock() = Some(dial);
        Ok(())
    }

    /// Settles the dial. Returns how long the venue wants to be left alone, if it has said.
    pub fn dialed(&self, ending: Dialed<'_>) -> Option<Duration> {
        let dial = self.dial.lock().take()?;
        let reply = match ending {
            Dialed::Open => return dial.finish(Reply::of(Verdict::Ok)).retry_after(),
            Dialed::Refused(reply) => Some(reply),
            Dialed::NotSent => None,
        };
        self.seat.lock().take().into_iter().for_each(|(seat, _)| seat.not_sent());
        match reply {
            Some(reply) => dial.finish(reply).retry_after(),
            None => {
                dial.not_sent();
                None
            }
        }
    }

    pub(super) async fn renew_seat(&self, now: Time) {
        let is_due =
            self.seat.lock().as_ref().is_some_and(|(_, since)| *since + Span::from(RENEW_SEAT_AFTER) <= now);
        let renewal = is_due.then(|| self.session.lock().renewal()).flatten();
        if let Ok(Some(seat)) = acquire_if_any(&self.limiter, renewal).await {
            let old = self.seat.lock().replace((seat, now));
            old.into_iter().for_each(|(old, _)| old.not_sent());
        }
    }
}
