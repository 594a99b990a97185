//! Simulates a venue's WebSockets without a clock or a real socket: their limits, subscriptions, order events and
//! made-up data.
//!
//! An order sent over a socket is passed to the [`Exchange`] as the equivalent REST call, so both count against the
//! same limits.

mod context;
#[allow(dead_code, reason = "no one venue needs every kind of row")]
pub(crate) mod message_table;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

pub(crate) use self::context::{MessageContext, coin_in, socket_identity};
use crate::json::unquoted;
use crate::market::Market;
use crate::meter::{Limit, Meter};
use crate::time::millis;
use crate::{EventCursor, Exchange, OrderEvent, Shape};

/// How many handshake times [`StreamStats`] keeps.
const MAX_RECORDED_DIALS: usize = 4_096;

/// The functions that implement one venue's WebSocket protocol.
#[derive(Debug)]
pub struct StreamProtocol {
    /// Returns the rules of the socket at a path and query, or `None` if the venue has no socket there.
    pub(crate) rules: fn(&str) -> Option<SocketRules>,
    /// Handles a text message from the client, given as it arrived and as JSON. The JSON is null if it is not valid.
    pub(crate) on_message: fn(&mut MessageContext<'_>, &str, &Value),
    /// Builds a market data message for a topic, at a time in milliseconds.
    pub(crate) data: fn(&Value, &Market, u64) -> Value,
    pub(crate) orders: OrderFeed,
}

/// How a venue reports the changes to an account's orders on a socket that has logged in.
#[derive(Debug)]
pub(crate) struct OrderFeed {
    /// Whether a topic carries order events. It then gets no market data.
    pub(crate) has_topic: fn(&Value) -> bool,
    /// Builds the messages that an event causes on one such topic.
    pub(crate) messages: fn(&Value, &OrderEvent) -> Vec<Value>,
}

impl OrderFeed {
    /// For a venue whose order events are not simulated.
    #[allow(dead_code, reason = "a venue may simulate its order events or not")]
    pub(crate) const NONE: OrderFeed = OrderFeed { has_topic: |_| false, messages: |_, _| Vec::new() };
}

/// A number of events, and the length in milliseconds of the sliding window in which they are allowed.
pub(crate) type Rate = (u32, u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct SocketRules {
    pub(crate) dials: Rate,
    /// How long every handshake is refused after one has exceeded `dials`.
    pub(crate) lockout_ms: u64,
    /// The name of a group of sockets, and how many of that group may be open at once.
    pub(crate) open: Option<(String, usize)>,
    /// The limit on all frames from the client, pongs included. Exceeding it closes the socket.
    pub(crate) frames: Option<Rate>,
    /// The limit on ping and pong frames. Exceeding it closes the socket.
    pub(crate) pings: Option<Rate>,
    /// A REST path that each handshake is charged as, and how many times.
    pub(crate) dial_call: Option<(&'static str, usize)>,
    /// How often the venue pings, and how long it waits for the pong.
    pub(crate) server_ping_ms: Option<(u64, u64)>,
    /// Builds the venue's ping from the time in milliseconds, if that is a message and not a ping frame.
    pub(crate) ping_message: Option<fn(u64) -> Value>,
    /// A message that the venue sends as soon as the socket is open.
    pub(crate) greeting: Option<Value>,
    /// Whether the venue's messages are sent gzipped, in binary frames.
    pub(crate) gzip: bool,
    /// How long the client may send nothing before the venue closes the socket.
    pub(crate) idle_ms: Option<u64>,
    /// Topics that the URL subscribes to.
    pub(crate) topics: Vec<Value>,
    /// The API key that the URL logs in with.
    pub(crate) key: Option<String>,
}

/// What a venue has seen on its WebSockets.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StreamStats {
    /// Handshakes that arrived, whatever their answer.
    pub dials: u64,
    /// The times of the latest 4,096 handshakes, in milliseconds since the Unix epoch on the venue's clock.
    pub dialed_at_ms: VecDeque<u64>,
    /// Sockets that are open at present.
    pub open: u64,
    /// Subscriptions on all open sockets together.
    pub topics: u64,
    /// Text messages that arrived.
    pub messages: u64,
    /// Handshakes and messages that exceeded a WebSocket limit, whether the venue replied, dropped them or closed the
    /// socket.
    pub refused: u64,
    /// Sockets that the venue closed for a breach or for idleness.
    pub disconnects: u64,
}

/// What the venue sends on a socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A text message.
    Text(String),
    /// A ping, to be answered with a pong.
    Ping,
    /// A close frame, with its code and reason.
    Close(u16, &'static str),
}

/// The identifier of an open socket.
pub type SocketId = u64;

#[derive(Debug, Default)]
struct Meters(BTreeMap<&'static str, Meter>);

impl Meters {
    /// Charges one event to the named limit if it fits, and returns whether it did.
    fn take(&mut self, name: &'static str, (size, period_ms): Rate, now_ms: u64) -> bool {
        let fresh = || Meter::new(&Limit::window(name, size, period_ms, Shape::Sliding));
        let meter = self.0.entry(name).or_insert_with(fresh);
        meter.advance(now_ms);
        let fits = meter.fits(1.0);
        meter.charge(f64::from(fits));
        fits
    }
}

#[derive(Debug, Default)]
pub(crate) struct Socket {
    pub(crate) path: String,
    /// The API key with which the socket has logged in.
    pub(crate) key: Option<String>,
    pub(crate) topics: Vec<Value>,
    /// This is set while the socket has logged in and has a topic for order events.
    cursor: Option<EventCursor>,
    rules: SocketRules,
    meters: Meters,
    next_topic: usize,
    last_frame_ms: u64,
    pinged_ms: u64,
    unanswered_since_ms: Option<u64>,
}

/// The sockets of one venue, as seen from one IP address.
#[derive(Debug)]
pub struct Streams {
    /// A copy of the exchange's pinned prices, so that stream data agrees with REST replies.
    pub(crate) market: Market,
    protocol: &'static StreamProtocol,
    now_ms: u64,
    sockets: BTreeMap<SocketId, Socket>,
    meters: Meters,
    locked_until_ms: u64,
    stats: StreamStats,
}

impl Streams {
    /// Creates the sockets' state for an exchange, or returns `None` if it has no WebSockets.
    pub fn of(exchange: &dyn Exchange) -> Option<Streams> {
        let (market, sockets, meters, stats) = Default::default();
        let protocol = exchange.stream_protocol()?;
        Some(Streams { market, protocol, now_ms: 0, sockets, meters, locked_until_ms: 0, stats })
    }

    /// Opens a socket at a path and query.
    ///
    /// # Errors
    ///
    /// The HTTP status with which the handshake is refused.
    pub fn dial(
        &mut self,
        exchange: &mut dyn Exchange,
        now: Duration,
        target: &str,
    ) -> Result<SocketId, u16> {
        let now_ms = self.advance(now);
        self.stats.dials += 1;
        if self.stats.dialed_at_ms.len() == MAX_RECORDED_DIALS {
            self.stats.dialed_at_ms.pop_front();
        }
        self.stats.dialed_at_ms.push_back(now_ms);
        let mut rules = (self.protocol.rules)(target).ok_or(404_u16)?;
        self.admit(exchange, &rules).inspect_err(|_| self.stats.refused += 1)?;
        let socket = Socket {
            path: target.split('?').next().unwrap_or_default().to_owned(),
            topics: std::mem::take(&mut rules.topics),
            key: rules.key.take(),
            rules,
            last_frame_ms: now_ms,
            pinged_ms: now_ms,
            ..Socket::default()
        };
        self.sockets.insert(self.stats.dials, socket);
        self.update_cursor(exchange, now, self.stats.dials);
        Ok(self.stats.dials)
    }

    fn admit(&mut self, exchange: &mut dyn Exchange, rules: &SocketRules) -> Result<(), u16> {
        if self.now_ms < self.locked_until_ms {
            return Err(429);
        }
        if !self.meters.take("dials", rules.dials, self.now_ms) {
            self.locked_until_ms = self.now_ms + rules.lockout_ms;
            return Err(429);
        }
        let same_group = self.sockets.values().filter(|socket| socket.rules.open == rules.open).count();
        if rules.open.as_ref().is_some_and(|(_, max)| same_group >= *max) {
            return Err(429);
        }
        let (path, times) = rules.dial_call.unwrap_or_default();
        for _ in 0..times {
            let request = http::Request::get(path).body(Vec::new()).map_err(|_| 500_u16)?;
            let status = exchange.handle(Duration::from_millis(self.now_ms), &request).status();
            status.is_success().then_some(()).ok_or(status.as_u16())?;
        }
        Ok(())
    }

    /// Handles a text message from the client, and returns the frames that the venue sends back.
    pub fn on_message(
        &mut self,
        exchange: &mut dyn Exchange,
        now: Duration,
        id: SocketId,
        text: &str,
    ) -> Vec<Frame> {
        let on_message = self.protocol.on_message;
        self.stats.messages += 1;
        let message = serde_json::from_str(text).unwrap_or_default();
        self.on_frame(exchange, now, id, |context| on_message(context, text, &message))
    }

    /// Handles a ping frame, or with `is_pong` a pong, and returns the frames that the venue sends back.
    pub fn on_ping(
        &mut self,
        exchange: &mut dyn Exchange,
        now: Duration,
        id: SocketId,
        is_pong: bool,
    ) -> Vec<Frame> {
        self.on_frame(exchange, now, id, |context| {
            let answers_ping = is_pong && context.socket.rules.ping_message.is_none();
            context.socket.unanswered_since_ms.take_if(|_| answers_ping);
            if context.socket.rules.pings.is_some_and(|rate| !context.take("ping frames", rate)) {
                context.close(1008, "Too many pings");
            }
        })
    }

    fn on_frame(
        &mut self,
        exchange: &mut dyn Exchange,
        now: Duration,
        id: SocketId,
        act: impl FnOnce(&mut MessageContext<'_>),
    ) -> Vec<Frame> {
        let now_ms = self.advance(now);
        let Some(mut socket) = self.sockets.remove(&id) else { return Vec::new() };
        socket.last_frame_ms = now_ms;
        let (other_sockets, ip_meters, stats) = (&self.sockets, &mut self.meters, &mut self.stats);
        let mut context = MessageContext {
            now_ms,
            socket: &mut socket,
            other_sockets,
            exchange,
            ip_meters,
            stats,
            out: Vec::new(),
        };
        if context.socket.rules.frames.is_none_or(|rate| context.take("frames", rate)) {
            act(&mut context);
        } else {
            context.close(1008, "Too many requests");
        }
        let out = context.out;
        self.sockets.insert(id, socket);
        if matches!(out.last(), Some(Frame::Close(..))) {
            self.disconnect(id);
        }
        self.update_cursor(exchange, now, id);
        out
    }

    /// Starts or ends a socket's order events, after it may have logged in or changed its topics.
    fn update_cursor(&mut self, exchange: &mut dyn Exchange, now: Duration, id: SocketId) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let key = socket.key.as_ref().filter(|_| socket.topics.iter().any(self.protocol.orders.has_topic));
        if key != socket.cursor.as_ref().map(|cursor| &cursor.key) {
            socket.cursor = key.map(|key| EventCursor { key: key.clone(), seen: [None; 3] });
            if let Some(cursor) = &mut socket.cursor {
                // The first read marks where the socket's events begin.
                exchange.order_events(now, cursor);
            }
        }
    }

    /// Builds the messages for the changes to orders since the last call. Returns `None` if the socket has not
    /// subscribed to any.
    pub fn order_events(
        &mut self,
        exchange: &mut dyn Exchange,
        now: Duration,
        id: SocketId,
    ) -> Option<Vec<Frame>> {
        let (socket, feed) = (self.sockets.get_mut(&id)?, &self.protocol.orders);
        let mut frames = Vec::new();
        for event in exchange.order_events(now, socket.cursor.as_mut()?) {
            let topics = socket.topics.iter().filter(|topic| (feed.has_topic)(topic));
            let messages = topics.flat_map(|topic| (feed.messages)(topic, &event));
            frames.extend(messages.map(|message| Frame::Text(message.to_string())));
        }
        Some(frames)
    }

    /// Runs a socket's timers. Returns a greeting or a ping if one is due, or a close frame if the client has been silent too long.
    pub fn on_timer(&mut self, now: Duration, id: SocketId) -> Option<Frame> {
        let now_ms = self.advance(now);
        let socket = self.sockets.get_mut(&id)?;
        if let Some(greeting) = socket.rules.greeting.take() {
            return Some(Frame::Text(unquoted(&greeting)));
        }
        let (every_ms, pong_timeout_ms) = socket.rules.server_ping_ms.unwrap_or((u64::MAX, u64::MAX));
        let end = if socket.unanswered_since_ms.is_some_and(|since_ms| now_ms - since_ms >= pong_timeout_ms) {
            Frame::Close(1008, "Pong timeout")
        } else if socket.rules.idle_ms.is_some_and(|idle_ms| now_ms - socket.last_frame_ms >= idle_ms) {
            Frame::Close(4004, "No data received")
        } else {
            return (now_ms - socket.pinged_ms >= every_ms).then(|| {
                socket.pinged_ms = now_ms;
                socket.unanswered_since_ms.get_or_insert(now_ms);
                socket.rules.ping_message.map_or(Frame::Ping, |ping| Frame::Text(unquoted(&ping(now_ms))))
            });
        };
        self.disconnect(id);
        Some(end)
    }

    /// Builds a socket's next data message, taking its topics in turn. The field `sim_us` holds the time it was built.
    pub fn data(&mut self, now: Duration, id: SocketId) -> Option<String> {
        let socket = self.sockets.get_mut(&id)?;
        let count = socket.topics.len();
        let mut in_turn = (0..count).map(|step| (socket.next_topic + step) % count);
        let at = in_turn.find(|at| !(self.protocol.orders.has_topic)(&socket.topics[*at]))?;
        socket.next_topic = at + 1;
        let mut data = (self.protocol.data)(&socket.topics[at], &self.market, millis(now));
        data["sim_us"] = (now.as_micros() as u64).into();
        Some(data.to_string())
    }

    pub(crate) fn is_gzipped(&self, id: SocketId) -> bool {
        self.sockets.get(&id).is_some_and(|socket| socket.rules.gzip)
    }

    /// Removes a socket that the client has closed or lost.
    pub fn remove(&mut self, id: SocketId) {
        self.sockets.remove(&id);
    }

    /// Returns what the venue has counted on its sockets.
    pub fn stats(&self) -> StreamStats {
        let topics = self.sockets.values().map(|socket| socket.topics.len() as u64).sum();
        StreamStats { open: self.sockets.len() as u64, topics, ..self.stats.clone() }
    }

    fn disconnect(&mut self, id: SocketId) {
        self.remove(id);
        self.stats.disconnects += 1;
    }

    fn advance(&mut self, now: Duration) -> u64 {
        self.now_ms = self.now_ms.max(millis(now));
        self.now_ms
    }
}
