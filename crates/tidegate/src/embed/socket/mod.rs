//! The limits of one WebSocket connection. The frontend does the I/O. It shows the socket each outbound message and
//! waits for [`Socket::admit`] before writing it, and it shows the socket each inbound message.

mod dial;
mod precedence;
mod topics;

use std::time::Duration;

use parking_lot::Mutex;
use tidegate_core::{
    Call, Error, InboundMessage, MessageKind, OutboundMessage, Outcome, Session, StreamEndpoint, Time,
};

pub use self::dial::Dialed;
pub use self::precedence::Precedence;
pub use super::watch::Listener;
use super::watch::{PlacementHandle, Watch};
use super::{Dispatch, End};
use crate::runtime::unique_number;
use crate::{Limiter, Permit};

/// How often a frontend calls [`Socket::on_timer`].
pub const TIMER_INTERVAL: Duration = Duration::from_secs(1);
/// The longest wait for the journal when a socket closes. It is brief, because the bot reconnects only afterwards.
const LONGEST_FLUSH: Duration = Duration::from_millis(50);
/// The longest gzipped message that is read while an answer or an order's event is expected. At other times only those
/// as short as an error are, so that most market data is never decompressed.
const LONGEST_GZIPPED_ANSWER: usize = 256 << 10;
const LONGEST_GZIPPED_ERROR: usize = 256;

/// One connection, from before its dial until it is dropped.
#[derive(Debug)]
pub struct Socket {
    limiter: Limiter,
    session: Mutex<Session<Dispatch>>,
    watch: Option<Watch>,
    enforces_caps: bool,
    /// The handshake, while it is out.
    dial: Mutex<Option<Dispatch>>,
    /// The connection's slot among those that may be open at once, and when that was granted.
    slot: Mutex<Option<(Permit, Time)>>,
    /// The room that its topics take in the pools that connections share, and when each part was granted.
    topic_slots: Mutex<Vec<(Permit, Time)>>,
}

/// A message that may be sent. Dropping it refunds its cost, and leaves no order in doubt.
#[derive(Debug)]
pub struct Admitted {
    outgoing: OutboundMessage,
    /// `None` for a message that is free.
    dispatch: Option<Dispatch>,
}

impl Admitted {
    /// The message's orders, if it places any under the order watch.
    pub fn placement(&self) -> Option<&PlacementHandle> {
        self.dispatch.as_ref()?.placement()
    }
}

/// Holds the cost of a message that gets no answer. Drop it once the message is written.
#[derive(Debug)]
#[must_use]
pub struct WriteGuard {
    _dispatch: Option<Dispatch>,
}

/// A message that must not be sent.
#[derive(Debug)]
pub struct Unsent {
    /// Why not.
    pub error: Error,
    /// The same, as the venue would answer the message.
    pub answer: String,
}

impl Socket {
    /// `api_key` names the account until a message does.
    ///
    /// # Errors
    /// If the URL names more topics than a connection may have.
    pub fn new(
        limiter: &Limiter,
        endpoint: &StreamEndpoint,
        bot: Option<&str>,
        api_key: Option<&str>,
    ) -> Result<Socket, Error> {
        let session = Session::new(limiter.venue(), endpoint, unique_number(), bot, api_key)?.into();
        let (dial, slot, topic_slots) = Default::default();
        Ok(Socket {
            limiter: limiter.clone(),
            session,
            watch: None,
            enforces_caps: true,
            dial,
            slot,
            topic_slots,
        })
    }

    /// Puts its orders under the order watch.
    #[must_use]
    pub fn watched_by(self, watch: &Watch) -> Socket {
        Socket { watch: Some(watch.clone()), ..self }
    }

    /// For a frontend that only observes: a message past one of the connection's caps is let through.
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
        if outgoing.kind == MessageKind::Other
            && let Err(error) = Box::pin(self.admit_topics(&outgoing)).await
        {
            outgoing.call = Err(error);
        }
        let dispatch = match std::mem::replace(&mut outgoing.call, Ok(None)) {
            Ok(call) if outgoing.kind == MessageKind::Heartbeat => Ok(self.never_refused(call).await),
            Ok(Some(call)) => self.dispatch(with_max_wait(call, max_wait), listener).await.map(Some),
            Err(error) if self.enforces_caps => Err(error),
            Ok(None) | Err(_) => Ok(None),
        };
        match dispatch {
            Ok(dispatch) => Ok(Admitted { outgoing, dispatch }),
            Err(error) => Err(Unsent { answer: self.session.lock().unsent(outgoing, &error), error }),
        }
    }

    async fn dispatch(&self, call: Call, listener: &Listener) -> Result<Dispatch, Error> {
        let call = call.deferred_send();
        let quote = self.limiter.quote(&call)?;
        let watched = self.watch.as_ref().and_then(|watch| Some((watch, watch.order_action(&quote, &call)?)));
        drop(call);
        let mut dispatch = Dispatch::begin(&self.limiter, quote).await?;
        if let Some((watch, action)) = watched {
            // An exit does not wait out its hold here, since the messages behind it would wait too.
            dispatch.journal(watch, action, listener.clone(), Duration::ZERO).await?;
        }
        dispatch.recheck().await?;
        Ok(dispatch)
    }

    /// Says that the message is about to be written. If it expects an answer, the socket waits for that from now on.
    pub fn depart(&self, Admitted { outgoing, dispatch }: Admitted) -> WriteGuard {
        let (now, dispatch) = (self.now(), dispatch.map(Dispatch::commit_unchecked));
        WriteGuard {
            _dispatch: dispatch.and_then(|dispatch| self.session.lock().sent(outgoing, dispatch, now)),
        }
    }

    /// Waits until a ping or pong frame may be sent, ahead of any message. It is never refused.
    pub async fn admit_ping(&self) -> WriteGuard {
        let ping = self.session.lock().ping();
        WriteGuard { _dispatch: self.never_refused(ping).await.map(Dispatch::commit_unchecked) }
    }

    /// Charges a pong that has left already. See [`with_unasked_pongs`](Socket::with_unasked_pongs).
    pub async fn charge_pong(&self) {
        let pong = self.session.lock().pong();
        drop(self.never_refused(pong).await.map(Dispatch::commit_unchecked));
    }

    /// Takes in a message from the venue. Returns what it means, unless it is plain data.
    pub fn on_inbound(&self, text: &str) -> Option<Outcome> {
        let message = self.session.lock().on_inbound(text);
        if !matches!(message, Some(InboundMessage::Answer(..))) {
            self.read_order_events(text);
        }
        match message? {
            InboundMessage::Answer(mut dispatch, answer) => dispatch.settle(End::Reply(answer.reply())),
            InboundMessage::Unsolicited(call, message) => self.limiter.report(&call, message.reply()).ok(),
        }
    }

    /// Takes in a binary message from the venue. It is read only if it is gzipped text that may concern the limiter.
    pub fn on_inbound_binary(&self, message: &[u8]) -> Option<Outcome> {
        let awaits_answers = self.session.lock().awaits_answers();
        let is_expecting = awaits_answers || self.watch.as_ref().is_some_and(Watch::has_unsettled);
        let longest = if is_expecting { LONGEST_GZIPPED_ANSWER } else { LONGEST_GZIPPED_ERROR };
        self.on_inbound(&self.gunzip(message, longest)?)
    }

    /// The text in a binary message. `None` unless the socket is gzipped and the text has at most `longest` bytes.
    pub fn gunzip(&self, message: &[u8], longest: usize) -> Option<String> {
        self.session.lock().gunzip(message, longest)
    }

    /// A text as the venue would send it. `None` unless the socket is gzipped.
    pub fn gzip(&self, text: &str) -> Option<Vec<u8>> {
        self.session.lock().gzip(text)
    }

    /// The answer that the venue wants, if this message is its ping.
    pub fn pong_for(&self, text: &str) -> Option<String> {
        self.session.lock().pong_for(text)
    }

    fn read_order_events(&self, text: &str) {
        let Some(watch) = &self.watch else { return };
        if self.session.lock().may_report_orders(text) && watch.has_unsettled() {
            let reports = self.session.lock().order_reports(text);
            if let Some(reports) = reports {
                watch.shown(reports, None);
            }
        }
    }

    /// The venue has closed the connection with this code. Returns the length of the pause in dialling that this
    /// starts, if any.
    pub fn closed(&self, code: u16) -> Option<Duration> {
        let (call, refusal) = self.session.lock().closed(code)?;
        self.limiter.report(&call, refusal).ok()?.retry_after()
    }

    /// Gives up on overdue answers, and renews the slots of the connection and its topics.
    pub async fn on_timer(&self) {
        let now = self.now();
        self.give_up(now, "no answer came on its socket");
        self.renew_slot(now).await;
        self.renew_topics(now).await;
    }

    /// Gives up on every answer and releases the slot, as dropping the socket does.
    pub fn close(&self) {
        self.give_up(Time::NEVER, "its socket closed before the answer came");
        drop((self.dial.lock().take(), self.slot.lock().take()));
        drop(std::mem::take(&mut *self.topic_slots.lock()));
    }

    /// Waits, briefly, until the results of its orders so far are in the journal.
    pub async fn flush(&self) {
        if let Some(watch) = &self.watch {
            watch.flush(LONGEST_FLUSH).await;
        }
    }

    /// Waits, briefly, until a ban that was announced on this socket is in the store. Do this before the bot sees the
    /// message, since it may restart at once.
    pub async fn flush_ban(&self) {
        super::dispatch::flush_ban(&self.limiter, true).await;
    }

    /// Whether any order or other call still waits for its answer.
    pub fn awaits_calls(&self) -> bool {
        self.session.lock().awaits_calls()
    }

    /// Whether a message is an acknowledgement, a heartbeat or the like.
    pub fn is_control(&self, text: &str) -> bool {
        self.session.lock().is_control(text)
    }

    /// The message that keeps the connection alive, or `None` for a ping frame; and how often it is due.
    pub fn heartbeat(&self) -> (Option<String>, Duration) {
        let session = self.session.lock();
        let (text, every) = session.heartbeat();
        (text.map(str::to_owned), every)
    }

    /// Records the REST name of an instrument that sockets know by another.
    pub fn learn_alias(&self, name: &str, meaning: &str) {
        self.limiter.aliases().insert(name, meaning);
    }

    /// Waits for budget for a heartbeat. One that gets none is sent all the same, or the connection would die.
    async fn never_refused(&self, call: Option<Call>) -> Option<Dispatch> {
        Dispatch::begin_call(&self.limiter, call?).await.ok()
    }

    /// One socket can lose many answers at once, which is no sign of an outage. So no breaker counts them.
    fn give_up(&self, now: Time, cause: &str) {
        let overdue = self.session.lock().give_up(now);
        for mut dispatch in overdue {
            dispatch.settle(End::Abandoned(cause));
        }
    }

    fn now(&self) -> Time {
        self.limiter.driver().clock.time()
    }
}

fn with_max_wait(call: Call, max_wait: Option<Duration>) -> Call {
    match max_wait {
        Some(max_wait) => call.max_wait(max_wait),
        None => call,
    }
}
