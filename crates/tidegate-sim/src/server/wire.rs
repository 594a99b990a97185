//! One of a [`Server`](crate::Server)'s WebSockets, in real time.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::{Conditions, StreamFault, Venue};
use crate::{Exchange, Frame, SocketId, Streams};

const LARGEST_MESSAGE: usize = 2 << 20;
const TEND_EVERY: Duration = Duration::from_millis(250);
/// A socket that has fallen further behind its rate skips the rest.
const LONGEST_LAG: Duration = Duration::from_millis(50);
/// Beyond this many messages on their way in, the rest are left in the socket.
const MOST_IN_TRANSIT: usize = 10_000;
const FAREWELL: Duration = Duration::from_secs(1);

/// Messages on their way, each with when it gets there. As on any TCP connection, none overtakes another.
#[derive(Default)]
struct Transit(VecDeque<(Instant, Message)>);

impl Transit {
    fn push(&mut self, message: Message, delay: Option<Duration>) {
        self.0.push_back((Instant::now() + delay.unwrap_or_default(), message));
    }

    fn arrived(&mut self) -> Option<Message> {
        self.0.pop_front_if(|(due, _)| *due <= Instant::now()).map(|(_, message)| message)
    }

    fn next_due(&self) -> Option<Instant> {
        self.0.front().map(|(due, _)| *due)
    }
}

struct Wire<'a> {
    venue: &'a Venue,
    id: SocketId,
    inbound: Transit,
    outbound: Transit,
    data_due: Instant,
}

pub(super) async fn converse(
    upgraded: Upgraded,
    id: SocketId,
    venue: &Venue,
    mut asked: watch::Receiver<Conditions>,
) {
    let config = WebSocketConfig::default().max_message_size(Some(LARGEST_MESSAGE));
    let mut socket =
        WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, Some(config)).await;
    let mut wire = Wire {
        venue,
        id,
        inbound: Transit::default(),
        outbound: Transit::default(),
        data_due: Instant::now(),
    };
    let cuts = asked.borrow().cuts;
    loop {
        let conditions = *asked.borrow_and_update();
        let has_ended = conditions.cuts != cuts
            || tokio::select! {
                is_open = wire.serve(&mut socket, conditions) => !is_open,
                changed = asked.changed() => changed.is_err(),
            };
        if has_ended {
            // What was on its way in still arrives.
            let delayed = std::mem::take(&mut wire.inbound.0);
            return delayed.into_iter().for_each(|(_, message)| wire.hear(message, conditions));
        }
    }
}

impl Wire<'_> {
    /// Sends what is due, and waits for one thing to happen. Returns whether the socket is still open.
    async fn serve(
        &mut self,
        socket: &mut WebSocketStream<TokioIo<Upgraded>>,
        conditions: Conditions,
    ) -> bool {
        if conditions.fault == Some(StreamFault::Silent) {
            return std::future::pending().await;
        }
        while let Some(message) = self.inbound.arrived() {
            self.hear(message, conditions);
        }
        self.act(|streams, _, now, id| streams.tend(now, id).into_iter().collect());
        self.make_data(conditions.rate);
        while let Some(message) = self.outbound.arrived() {
            if message.is_close() {
                // Closing with bytes unread would reset the connection, and could take the close frame with it.
                let farewell =
                    async { socket.send(message).await.is_ok() && socket.all(async |_| true).await };
                let _ = tokio::time::timeout(FAREWELL, farewell).await;
                return false;
            } else if socket.feed(message).await.is_err() {
                return false;
            }
        }
        if socket.flush().await.is_err() {
            return false;
        }
        let due = [
            self.inbound.next_due(),
            self.outbound.next_due(),
            (conditions.rate > 0).then_some(self.data_due),
        ];
        tokio::select! {
            read = socket.next(), if self.inbound.0.len() < MOST_IN_TRANSIT => match read {
                Some(Ok(message)) => self.inbound.push(message, self.venue.delay()),
                _ => return false,
            },
            () = sleep_until(due.into_iter().flatten().fold(Instant::now() + TEND_EVERY, Instant::min)) => {}
        }
        true
    }

    fn hear(&mut self, message: Message, conditions: Conditions) {
        self.act(|streams, exchange, now, id| match &message {
            Message::Text(text) => {
                let answers = streams.hear(exchange, now, id, text);
                if conditions.fault == Some(StreamFault::Unanswered) { Vec::new() } else { answers }
            }
            Message::Ping(_) | Message::Pong(_) => streams.hear_ping(exchange, now, id, message.is_pong()),
            _ => Vec::new(),
        });
    }

    fn make_data(&mut self, rate: u32) {
        let Some(interval) = Duration::from_secs(1).checked_div(rate) else { return };
        let now = Instant::now();
        let earliest = now.checked_sub(LONGEST_LAG).unwrap_or(now);
        self.data_due = self.data_due.clamp(earliest, now + interval);
        while self.data_due <= now {
            self.data_due += interval;
            self.act(|streams, _, now, id| streams.data(now, id).map(Frame::Text).into_iter().collect());
        }
    }

    fn act(&mut self, act: impl FnOnce(&mut Streams, &mut dyn Exchange, Duration, SocketId) -> Vec<Frame>) {
        let frames = self.venue.with_streams(|streams, exchange, now| act(streams, exchange, now, self.id));
        for frame in frames.unwrap_or_default() {
            let message = match frame {
                Frame::Text(text) => Message::text(text),
                Frame::Ping => Message::Ping("sim".into()),
                Frame::Close(code, reason) => {
                    Message::Close(Some(CloseFrame { code: code.into(), reason: reason.into() }))
                }
            };
            self.outbound.push(message, self.venue.delay());
        }
    }
}
