//! The budgets of one WebSocket connection, for a door that does the I/O itself.

mod dial;
mod flight;
mod precedence;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::{
    Call, Error, InboundMessage, MessageKind, OutboundMessage, Outcome, Session, StreamEndpoint, Time,
};

pub use self::dial::Dialed;
use self::flight::{Flight, Ready};
pub use self::precedence::Precedence;
pub use super::watch::Listener;
use super::watch::Watch;
use crate::{Limiter, Permit};

/// How often a door calls [`Socket::tend`].
pub const TEND_EVERY: Duration = Duration::from_secs(1);
/// A bot reconnects only after the flush of its last socket, so that must be brief.
const LONGEST_FLUSH: Duration = Duration::from_millis(50);

/// One connection, from before its dial until it is dropped.
#[derive(Debug)]
pub struct Socket {
    limiter: Limiter,
    session: Mutex<Session<Flight>>,
    watch: Option<Watch>,
    enforces_caps: bool,
    dial: Mutex<Option<Permit>>,
    /// With when it was granted.
    seat: Mutex<Option<(Permit, Time)>>,
}

/// A message that has its budget. Dropping it refunds that.
#[derive(Debug)]
pub struct Admitted {
    outgoing: OutboundMessage,
    ready: Ready,
}

/// Leave to send one message, to be dropped once that is written.
#[derive(Debug)]
#[must_use]
pub struct Leave {
    _flight: Option<Flight>,
}

/// A message that must not be sent.
#[derive(Debug)]
pub struct Unsent {
    /// Why not.
    pub error: Error,
    /// The same, as the venue would answer the message.
    pub answer: String,
}

/// A number that no other process is likely to choose.
pub(crate) fn unique() -> u64 {
    // A forked child inherits its parent's keys.
    RandomState::new().hash_one(std::process::id())
}

impl Socket {
    /// `api_key` names the account until a message does.
    ///
    /// # Errors
    /// If the URL names more topics than a connection may have.
    pub fn new(
        limiter: &Limiter,
        place: &StreamEndpoint,
        bot: Option<&str>,
        api_key: Option<&str>,
    ) -> Result<Socket, Error> {
        let session = Session::new(limiter.venue(), place, unique(), bot, api_key)?.into();
        let (dial, seat) = Default::default();
        Ok(Socket { limiter: limiter.clone(), session, watch: None, enforces_caps: true, dial, seat })
    }

    /// Puts its orders under the order watch.
    #[must_use]
    pub fn watched_by(self, watch: &Watch) -> Socket {
        Socket { watch: Some(watch.clone()), ..self }
    }

    /// For a door that only observes: a message past one of the connection's caps is let through.
    #[must_use]
    pub fn without_caps(self) -> Socket {
        Socket { enforces_caps: false, ..self }
    }

    /// For a WebSocket library that answers pings by itself: the room that messages leave is kept for those pongs alone.
    #[must_use]
    pub fn with_unasked_pongs(mut self) -> Socket {
        self.session.get_mut().expect_unasked_pongs();
        self
    }

    /// Reads a message. Messages must be read in the order in which they will be sent.
    pub fn on_outbound(&self, text: &[u8]) -> OutboundMessage {
        self.session.lock().on_outbound(text, &self.limiter.aliases())
    }

    /// What decides the message's place among others that wait.
    pub fn precedence(&self, outgoing: &OutboundMessage) -> Precedence {
        Precedence::of(outgoing, &self.limiter)
    }

    /// Waits until a message may be sent. Dropping the future costs nothing.
    ///
    /// # Errors
    /// As for [`Limiter::acquire`]; if the message would take the connection past one of its caps; and if it may
    /// be a copy of an order that is in doubt.
    pub async fn admit(
        &self,
        mut outgoing: OutboundMessage,
        max_wait: Option<Duration>,
        listener: &Listener,
    ) -> Result<Admitted, Unsent> {
        let ready = match std::mem::replace(&mut outgoing.call, Ok(None)) {
            Ok(call) if outgoing.kind == MessageKind::Heartbeat => Ok(self.never_refused(call).await),
            Ok(Some(call)) => {
                let call = max_wait.into_iter().fold(call, Call::max_wait);
                Ready::get(&self.limiter, call, self.watch.as_ref(), listener).await
            }
            Err(error) if self.enforces_caps => Err(error),
            Ok(None) | Err(_) => Ok(Ready::FREE),
        };
        match ready {
            Ok(ready) => Ok(Admitted { outgoing, ready }),
            Err(error) => Err(Unsent { answer: self.session.lock().unsent(outgoing, &error), error }),
        }
    }

    /// The message is about to be written.
    pub fn depart(&self, Admitted { outgoing, ready }: Admitted) -> Leave {
        let now = self.now();
        Leave { _flight: ready.leave().and_then(|flight| self.session.lock().sent(outgoing, flight, now)) }
    }

    /// Waits until a ping or pong frame may be sent, ahead of any message. It is never refused.
    pub async fn admit_ping(&self) -> Leave {
        let ping = self.session.lock().ping();
        Leave { _flight: self.never_refused(ping).await.leave() }
    }

    /// Charges a pong that has left already. See [`with_unasked_pongs`](Socket::with_unasked_pongs).
    pub async fn charge_pong(&self) {
        let pong = self.session.lock().pong();
        drop(self.never_refused(pong).await.leave());
    }

    /// Takes in a message from the venue. Returns what it means, unless it is plain data.
    pub fn on_inbound(&self, text: &str) -> Option<Outcome> {
        let heard = self.session.lock().on_inbound(text)?;
        match heard {
            InboundMessage::Answer(flight, answer) => {
                Some(flight.answered(&answer.reply(), self.watch.as_ref(), self.now()))
            }
            InboundMessage::Complaint(call, complaint) => self.limiter.report(&call, complaint.reply()).ok(),
        }
    }

    /// The venue has closed the connection with this code. Returns how long dials now rest, if they do.
    pub fn closed(&self, code: u16) -> Option<Duration> {
        let (call, refusal) = self.session.lock().closed(code)?;
        self.limiter.report(&call, refusal).ok()?.retry_after()
    }

    /// Gives up on overdue answers, and keeps the connection's seat.
    pub async fn tend(&self) {
        let now = self.now();
        self.give_up(now, "no answer came on its socket");
        self.renew_seat(now).await;
    }

    /// Gives up on every answer, and on the seat, as dropping it does.
    pub fn close(&self) {
        self.give_up(Time::NEVER, "its socket closed before the answer came");
        drop((self.dial.lock().take(), self.seat.lock().take()));
    }

    /// Waits, briefly, until the fates of its orders so far are in the journal.
    pub async fn flush(&self) {
        if let Some(watch) = &self.watch {
            watch.flush(LONGEST_FLUSH).await;
        }
    }

    /// Whether any order or other call still waits for its answer.
    pub fn awaits_calls(&self) -> bool {
        self.session.lock().awaits_calls()
    }

    /// Whether a message is an acknowledgement, a heartbeat or the like.
    pub fn is_chatter(&self, text: &str) -> bool {
        self.session.lock().is_chatter(text)
    }

    /// The message that keeps the connection alive, or `None` for a ping frame; and how often it is due.
    pub fn heartbeat(&self) -> (Option<String>, Duration) {
        let session = self.session.lock();
        let (text, every) = session.heartbeat();
        (text.map(str::to_owned), every)
    }

    /// Says what a name stands for that sockets use and REST does not.
    pub fn learn_alias(&self, name: &str, meaning: &str) {
        self.limiter.aliases().insert(name, meaning);
    }

    async fn never_refused(&self, call: Option<Call>) -> Ready {
        acquire_if_any(&self.limiter, call).await.ok().flatten().map_or(Ready::FREE, Ready::plain)
    }

    fn give_up(&self, now: Time, cause: &str) {
        let overdue = self.session.lock().give_up(now);
        overdue.into_iter().for_each(|flight| flight.lost(cause));
    }

    fn now(&self) -> Time {
        self.limiter.driver().clock.time()
    }
}

async fn acquire_if_any(limiter: &Limiter, call: Option<Call>) -> Result<Option<Permit>, Error> {
    match call {
        Some(call) => limiter.acquire(call).await.map(Some),
        None => Ok(None),
    }
}
