//! A client's frames on their way to the venue: messages in order and within the budget, and pongs ahead of them.

use std::future::pending;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tidegate::socket::{Admitted, Lane, Unsent};
use tidegate_core::{Errand, Error, ErrorKind, Outgoing};
use tokio::net::tcp::OwnedReadHalf;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::time::{Instant, timeout};

use super::frames::{self, Kind, Reader, Side};
use super::relay::{End, Relay};
use crate::crowd::A_MOMENT;

/// How much of a client's messages may wait for budget. Each counts for its size and a little more.
const MOST_QUEUED_BYTES: usize = 2 << 20;
const QUEUED_OVERHEAD: usize = 256;
const MOST_URGENT: usize = 32;
const MOST_ASKING: usize = 64;
/// How long what a client sent before its close frame may still wait.
pub(super) const LAST_WORDS: Duration = Duration::from_millis(250);

/// A client's frames, waiting for leave. A ping or a pong has no message.
struct Queued<'a> {
    raw: Bytes,
    message: Option<Outgoing>,
    since: Instant,
    _room: Option<SemaphorePermit<'a>>,
}

impl Relay<'_> {
    pub(super) async fn upstream(&self, reader: &mut Reader<OwnedReadHalf>) -> End {
        let room = Semaphore::new(MOST_QUEUED_BYTES);
        // `room` is what bounds the first of these.
        let ((in_turn, turns), (urgent, urgencies)) =
            (mpsc::channel(MOST_QUEUED_BYTES), mpsc::channel(MOST_URGENT));
        let mut sending =
            std::pin::pin!(async { tokio::join!(self.send_all(turns), self.send_all(urgencies)) });
        let read = tokio::select! {
            biased;
            read = self.read_client(reader, &room, [in_turn, urgent]) => read,
            _ = &mut sending => pending().await,
        };
        match read {
            Ok(close) => {
                let _ = timeout(LAST_WORDS, sending).await;
                End::ClientClosed(close)
            }
            Err(end) => end,
        }
    }

    /// Sorts the client's frames into those that wait their turn and those that do not. Gives its close frame.
    async fn read_client<'r>(
        &self,
        reader: &mut Reader<OwnedReadHalf>,
        room: &'r Semaphore,
        [in_turn, urgent]: [mpsc::Sender<Queued<'r>>; 2],
    ) -> Result<Bytes, End> {
        loop {
            let Some(unit) = reader.next().map_err(|fault| End::Fault(Side::Client, fault))? else {
                if reader.fill().await { continue } else { return Err(End::Gone(Side::Client)) }
            };
            let message = match unit.kind {
                Kind::Close(_) => return Ok(unit.raw),
                Kind::PingOrPong => None,
                Kind::Text | Kind::Binary => Some(self.socket.say(&unit.payload)),
            };
            let is_urgent = message.as_ref().is_none_or(|message| message.errand == Errand::Heartbeat);
            // A copy, since a slice would keep all of the reader's buffer.
            let (raw, since) = (Bytes::copy_from_slice(&unit.raw), Instant::now());
            let enqueue = async {
                let _room = room.acquire_many((raw.len() + QUEUED_OVERHEAD) as u32);
                let _room = if is_urgent && raw.len() <= QUEUED_OVERHEAD { None } else { _room.await.ok() };
                let _ = if is_urgent { &urgent } else { &in_turn }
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

    /// Sends in order. A run of like calls asks for budget together, or the queue of REST calls would come before
    /// each of them in turn. Others wait: one that held budget could keep an earlier one from ever having any.
    async fn send_all(&self, mut queue: mpsc::Receiver<Queued<'_>>) {
        let (mut asking, mut their_lane, mut next) = (FuturesOrdered::new(), None, None);
        loop {
            tokio::select! {
                Some((queued, admitted)) = asking.next() => self.send(queued, admitted).await,
                Some(queued) = queue.recv(), if next.is_none() => {
                    next = Some((queued.message.as_ref().and_then(|message| self.socket.lane(message)), queued));
                }
                else => return,
            }
            let may_join =
                |lane: &Option<Lane>| lane.is_some() && *lane == their_lane && asking.len() < MOST_ASKING;
            if let Some((lane, queued)) = next.take_if(|(lane, _)| asking.is_empty() || may_join(lane)) {
                their_lane = lane;
                asking.push_back(self.ask(queued));
            }
        }
    }

    async fn ask<'r>(&self, mut queued: Queued<'r>) -> (Queued<'r>, Option<Result<Admitted, Unsent>>) {
        let Some(mut message) = queued.message.take() else { return (queued, None) };
        let waited = queued.since.elapsed();
        // Its bot may have given up, and placed the order by another way.
        if waited > self.max_wait.max(A_MOMENT)
            && self.socket.lane(&message).is_some_and(|lane| !lane.cancels())
        {
            message.call =
                Err(Error::new(ErrorKind::Budget, "it has waited too long behind earlier messages"));
        }
        let max_wait = (message.errand == Errand::Call).then(|| self.max_wait.saturating_sub(waited));
        (queued, Some(self.socket.admit(message, max_wait, &self.listener).await))
    }

    async fn send(&self, queued: Queued<'_>, admitted: Option<Result<Admitted, Unsent>>) {
        let _leave = match admitted {
            Some(Ok(admitted)) => self.socket.depart(admitted),
            Some(Err(unsent)) => return self.to_client.lock().await.send(&frames::text(unsent.answer)).await,
            None => self.socket.admit_ping().await,
        };
        self.to_venue.lock().await.send(&queued.raw).await;
    }
}
