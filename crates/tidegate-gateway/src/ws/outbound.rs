//! Sends a client's frames to the venue. Messages wait for budget, and pings, pongs and heartbeats go ahead of them.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tidegate::embed::socket::{Admitted, Precedence, Unsent, WriteGuard};
use tidegate::embed::{MessageKind, OutboundMessage};
use tidegate::{Error, ErrorKind, Priority};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::backlog::Backlog;
use super::frames::{self, Kind, Side};
use super::relay::{End, FromClient, Relay};
use crate::limits::read_slots::SHORT_WAIT;
use crate::proxy::wait_limits::{LONGEST_CANCEL_WAIT, stopped};

/// How much of a client's messages may wait for budget. Each counts for its size and a little more.
const MOST_QUEUED_BYTES: usize = 2 << 20;
const QUEUED_OVERHEAD: usize = 256;
const MOST_URGENT: usize = 32;
/// How long what a client sent before its close frame may still wait.
pub(super) const CLOSE_GRACE: Duration = Duration::from_millis(250);

/// Decides whether a message is still to be sent. Fewer are, once the client has gone or the gateway is stopping.
type IsWanted = fn(&Precedence) -> bool;

/// The frames of one message that waits for budget. A ping or a pong has no `message`.
struct Queued<'a> {
    raw: Bytes,
    message: Option<OutboundMessage>,
    since: Instant,
    _room: Option<SemaphorePermit<'a>>,
}

/// A message or a ping that has its budget.
#[expect(clippy::large_enum_variant, reason = "a box would cost every message an allocation")]
enum Cleared {
    Message(Admitted),
    Ping(WriteGuard),
}

type Decided<'a> = (Queued<'a>, Result<Cleared, Unsent>);

impl Relay<'_> {
    pub(super) async fn upstream(&self, reader: &mut FromClient<'_>, draining: &CancellationToken) -> End {
        let room = Semaphore::new(MOST_QUEUED_BYTES);
        // The first channel is bounded by `room`, and not by its capacity.
        let ((ordered, ordered_queue), (urgent, urgent_queue)) =
            (mpsc::channel(MOST_QUEUED_BYTES), mpsc::channel(MOST_URGENT));
        let wanted = watch::Sender::<IsWanted>::new(|_| true);
        let mut sending = pin!(async {
            tokio::join!(self.send_all(ordered_queue, &wanted), self.send_all(urgent_queue, &wanted))
        });
        let end = tokio::select! {
            biased;
            () = draining.cancelled() => End::Draining,
            read = self.read_client(reader, &room, [ordered, urgent]) => read.map_or_else(|end| end, End::ClientClosed),
            _ = &mut sending => pending().await,
        };
        let has_grace =
            matches!(end, End::ClientClosed(_)) || (matches!(end, End::Gone(_)) && self.client.commits());
        if has_grace && timeout(CLOSE_GRACE, &mut sending).await.is_ok() {
            return end;
        }
        if matches!(end, End::Draining) {
            wanted.send_replace(Precedence::serves_exit);
        } else {
            self.listener.disconnect();
            wanted.send_replace(Precedence::is_named_cancel);
        }
        tokio::select! {
            _ = timeout(LONGEST_CANCEL_WAIT, sending) => {}
            () = stopped(draining, true) => {}
        }
        end
    }

    /// Sorts the client's frames into the ordered queue and the urgent one. Returns the client's close frame.
    async fn read_client<'r>(
        &self,
        reader: &mut FromClient<'_>,
        room: &'r Semaphore,
        [ordered, urgent]: [mpsc::Sender<Queued<'r>>; 2],
    ) -> Result<Bytes, End> {
        loop {
            let Some(unit) = reader.next().map_err(|fault| End::Fault(Side::Client, fault))? else {
                if reader.fill().await { continue } else { return Err(End::Gone(Side::Client)) }
            };
            let message = match unit.kind {
                Kind::Close(_) => return Ok(unit.raw),
                Kind::PingOrPong => None,
                Kind::Text | Kind::Binary => Some(self.socket.on_outbound(&unit.payload)),
            };
            let is_urgent = message.as_ref().is_none_or(|message| message.kind == MessageKind::Heartbeat);
            // A copy, since a slice would keep all of the reader's buffer.
            let (raw, since) = (Bytes::copy_from_slice(&unit.raw), Instant::now());
            let enqueue = async {
                let _room = room.acquire_many((raw.len() + QUEUED_OVERHEAD) as u32);
                let _room = if is_urgent && raw.len() <= QUEUED_OVERHEAD { None } else { _room.await.ok() };
                let _ = if is_urgent { &urgent } else { &ordered }
                    .send(Queued { raw, message, since, _room })
                    .await;
            };
            tokio::select! {
                biased;
                () = enqueue => {}
                () = self.client.gone() => return Err(End::Gone(Side::Client)),
            }
        }
    }

    /// Sends what comes in `queue`, in the order that the backlog gives. Ends once that is closed and all is done.
    async fn send_all(&self, mut queue: mpsc::Receiver<Queued<'_>>, wanted: &watch::Sender<IsWanted>) {
        let (mut backlog, mut admissions, mut is_open) = (Backlog::new(), FuturesUnordered::new(), true);
        while is_open || !backlog.is_empty() {
            let now = Instant::now();
            for (number, queued, precedence) in backlog.take_ready(now) {
                admissions
                    .push(async move { (number, self.admit_while_wanted(queued, precedence, wanted).await) });
            }
            let overtaking_from = backlog.overtaking_from().filter(|from| now < *from);
            tokio::select! {
                biased;
                Some((number, decided)) = admissions.next() => backlog.decide(number, decided),
                queued = queue.recv(), if is_open => match queued {
                    Some(queued) => {
                        let precedence = queued.message.as_ref().map(|message| self.socket.precedence(message));
                        let since = queued.since;
                        backlog.push(queued, precedence.unwrap_or_default(), since);
                    }
                    None => is_open = false,
                },
                () = sleep_until(overtaking_from.unwrap_or(now)), if overtaking_from.is_some() => {}
            }
            while let Some((decided, precedence)) = backlog.take_decided() {
                let is_wanted = *wanted.borrow();
                if let Some(decided) = decided.filter(|_| is_wanted(&precedence)) {
                    self.send(decided).await;
                }
            }
        }
    }

    async fn admit_while_wanted<'r>(
        &self,
        queued: Queued<'r>,
        precedence: Arc<Precedence>,
        wanted: &watch::Sender<IsWanted>,
    ) -> Option<Decided<'r>> {
        let mut wanted = wanted.subscribe();
        tokio::select! {
            biased;
            _ = wanted.wait_for(|is_wanted| !is_wanted(&precedence)) => None,
            decided = self.admit(queued, &precedence) => Some(decided),
        }
    }

    async fn admit<'r>(&self, mut queued: Queued<'r>, precedence: &Precedence) -> Decided<'r> {
        let Some(mut message) = queued.message.take() else {
            return (queued, Ok(Cleared::Ping(self.socket.admit_ping().await)));
        };
        let (waited, usual) = (queued.since.elapsed(), self.wait_limits.usual);
        // A message this old is refused, since its bot may have given up and placed the order over REST.
        if waited > usual.max(SHORT_WAIT) && precedence.priority().is_some_and(|own| own != Priority::Cancel)
        {
            message.call =
                Err(Error::new(ErrorKind::Budget, "it has waited too long behind earlier messages"));
        }
        let max_wait = if precedence.is_named_cancel() {
            message.call = message.call.map(|call| call.map(|call| call.client_timeout(usual)));
            self.wait_limits.for_named_cancel
        } else {
            usual
        };
        let max_wait = (message.kind == MessageKind::Call).then(|| max_wait.saturating_sub(waited));
        (queued, self.socket.admit(message, max_wait, &self.listener).await.map(Cleared::Message))
    }

    async fn send(&self, (queued, admitted): Decided<'_>) {
        let _guard = match admitted {
            Ok(Cleared::Message(admitted)) => self.socket.depart(admitted),
            Ok(Cleared::Ping(guard)) => guard,
            Err(Unsent { answer, .. }) => {
                let frame = self.socket.gzip(&answer).map_or_else(|| frames::text(answer), frames::binary);
                return self.to_client.lock().await.send(&frame).await;
            }
        };
        self.to_venue.lock().await.send(&queued.raw).await;
    }
}
