//! Runs one WebSocket of a [`Server`](crate::Server): delays its frames, passes them to [`Streams`], and sends market
//! data and order events.

use std::collections::VecDeque;
use std::io::Read;
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzEncoder;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::{ServerState, StreamControls, StreamFault};
use crate::{Exchange, Frame, SocketId, Streams};

const MAX_MESSAGE_BYTES: usize = 2 << 20;
const TIMER_INTERVAL: Duration = Duration::from_millis(250);
/// How far a socket may fall behind its data rate. Messages that are older are skipped.
const MAX_DATA_LAG: Duration = Duration::from_millis(50);
/// How many inbound messages may be waiting out their delay. The socket is not read while the queue is full.
const MAX_DELAYED_MESSAGES: usize = 10_000;
/// How often a socket that has subscribed to order events looks for new ones.
const ORDER_EVENT_INTERVAL: Duration = Duration::from_millis(5);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Messages that are waiting out their network delay, each with the time it is due. As on TCP, they stay in order.
type DelayQueue = VecDeque<(Instant, Message)>;

struct SocketTask<'a> {
    state: &'a ServerState,
    id: SocketId,
    is_gzipped: bool,
    inbound: DelayQueue,
    outbound: DelayQueue,
    data_due: Instant,
}

pub(super) async fn run(upgraded: Upgraded, id: SocketId, state: &ServerState) {
    let mut requested = state.controls.subscribe();
    let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE_BYTES));
    let mut socket =
        WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, Some(config)).await;
    let (inbound, outbound) = Default::default();
    let is_gzipped = state.with_streams(|streams, _, _| streams.is_gzipped(id)).unwrap_or(false);
    let mut task = SocketTask { state, id, is_gzipped, inbound, outbound, data_due: Instant::now() };
    let cuts = requested.borrow().cuts;
    loop {
        let controls = *requested.borrow_and_update();
        let has_ended = controls.cuts != cuts
            || tokio::select! {
                is_open = task.step(&mut socket, controls) => !is_open,
                changed = requested.changed() => changed.is_err(),
            };
        if has_ended {
            // Messages that the client sent before the end still reach the venue.
            for (_, message) in std::mem::take(&mut task.inbound) {
                task.on_message(message, controls);
            }
            return;
        }
    }
}

impl SocketTask<'_> {
    /// Handles the frames that are due, then waits for the next frame or timer. Returns whether the socket is still
    /// open.
    async fn step(
        &mut self,
        socket: &mut WebSocketStream<TokioIo<Upgraded>>,
        controls: StreamControls,
    ) -> bool {
        if controls.fault == Some(StreamFault::Silent) {
            return std::future::pending().await;
        }
        let is_due = |(due, _): &mut (Instant, Message)| *due <= Instant::now();
        while let Some((_, message)) = self.inbound.pop_front_if(is_due) {
            self.on_message(message, controls);
        }
        self.act(|streams, _, now, id| streams.on_timer(now, id).into_iter().collect());
        self.make_data(controls.rate);
        let mut longest_sleep = TIMER_INTERVAL;
        self.act(|streams, exchange, now, id| {
            streams
                .order_events(exchange, now, id)
                .inspect(|_| longest_sleep = ORDER_EVENT_INTERVAL)
                .unwrap_or_default()
        });
        while let Some((_, message)) = self.outbound.pop_front_if(is_due) {
            if message.is_close() {
                // The socket is read to its end first. Closing with unread bytes would reset the connection, and the
                // client could lose the close frame.
                let close_handshake =
                    async { socket.send(message).await.is_ok() && socket.all(async |_| true).await };
                let _ = tokio::time::timeout(CLOSE_TIMEOUT, close_handshake).await;
                return false;
            } else if socket.feed(message).await.is_err() {
                return false;
            }
        }
        if socket.flush().await.is_err() {
            return false;
        }
        let queued = [self.inbound.front(), self.outbound.front()].into_iter().flatten().map(|(due, _)| *due);
        let due = queued.chain((controls.rate > 0).then_some(self.data_due));
        tokio::select! {
            read = socket.next(), if self.inbound.len() < MAX_DELAYED_MESSAGES => match read {
                Some(Ok(message)) => self.inbound.push_back((Instant::now() + self.state.delay(), message)),
                _ => return false,
            },
            () = sleep_until(due.fold(Instant::now() + longest_sleep, Instant::min)) => {}
        }
        true
    }

    fn on_message(&mut self, message: Message, controls: StreamControls) {
        self.act(|streams, exchange, now, id| match &message {
            Message::Text(text) => {
                let replies = streams.on_message(exchange, now, id, text);
                if controls.fault == Some(StreamFault::Unanswered) { Vec::new() } else { replies }
            }
            Message::Ping(_) | Message::Pong(_) => streams.on_ping(exchange, now, id, message.is_pong()),
            _ => Vec::new(),
        });
    }

    fn make_data(&mut self, rate: u32) {
        let Some(interval) = Duration::from_secs(1).checked_div(rate) else { return };
        let now = Instant::now();
        let earliest = now.checked_sub(MAX_DATA_LAG).unwrap_or(now);
        self.data_due = self.data_due.clamp(earliest, now + interval);
        while self.data_due <= now {
            self.data_due += interval;
            self.act(|streams, _, now, id| streams.data(now, id).map(Frame::Text).into_iter().collect());
        }
    }

    fn act(&mut self, act: impl FnOnce(&mut Streams, &mut dyn Exchange, Duration, SocketId) -> Vec<Frame>) {
        let frames = self.state.with_streams(|streams, exchange, now| act(streams, exchange, now, self.id));
        for frame in frames.unwrap_or_default() {
            let message = match frame {
                Frame::Text(text) if self.is_gzipped => {
                    let mut bytes = Vec::new();
                    let _ = GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes);
                    Message::binary(bytes)
                }
                Frame::Text(text) => Message::text(text),
                Frame::Ping => Message::Ping("sim".into()),
                Frame::Close(code, reason) => {
                    Message::Close(Some(CloseFrame { code: code.into(), reason: reason.into() }))
                }
            };
            self.outbound.push_back((Instant::now() + self.state.delay(), message));
        }
    }
}
