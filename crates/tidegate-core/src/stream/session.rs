//! Tracks one WebSocket connection, and makes the calls that stand for opening it and keeping it alive.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::endpoint::StreamEndpoint;
use super::inbound::PendingMessage;
use super::outbound::{Change, OutboundMessage};
use super::topics::Topics;
use crate::spec::Venue;
use crate::spec::identity::fingerprint;
use crate::spec::pools::{PoolRule, Scope};
use crate::spec::streams::Costs;
use crate::spec::streams::sockets::SocketRule;
use crate::values::{Account, Call, Error, OnSocket, Priority, Units};

/// A ping or a pong that has waited this long is sent anyway, because the connection would die without it.
const HEARTBEAT_WAIT: Duration = Duration::from_secs(10);
/// Long enough for the slot of a connection that has just closed to become free.
const SLOT_WAIT: Duration = Duration::from_secs(1);

/// The state of one connection. `T` is a token that the frontend attaches to a message until its answer comes.
///
/// The calling order: get permits for [`dial`](Session::dial) and [`slot`](Session::slot), and connect. For each
/// message, in the order of sending: [`on_outbound`](Session::on_outbound), get a permit, then [`sent`](Session::sent) or
/// [`unsent`](Session::unsent). Show [`on_inbound`](Session::on_inbound) everything that comes in.
pub struct Session<T> {
    pub(crate) venue: Arc<Venue>,
    pub(crate) socket: Arc<SocketRule>,
    connection: u64,
    pub(crate) bot: Option<String>,
    has_unasked_pongs: bool,
    /// The fingerprint of the key that the connection has logged in with.
    pub(crate) key: Option<String>,
    pub(crate) topics: Topics,
    /// The topics that have a permit in the pools that connections share.
    held_topics: Topics,
    /// The messages that are waiting for answers, oldest first.
    pub(crate) awaited: VecDeque<PendingMessage<T>>,
}

impl<T> Session<T> {
    /// `connection` must be unique on the store. `api_key` is used until a message logs in with another.
    ///
    /// # Errors
    /// If the URL names more topics than a connection may have.
    pub fn new(
        venue: Arc<Venue>,
        endpoint: &StreamEndpoint,
        connection: u64,
        bot: Option<&str>,
        api_key: Option<&str>,
    ) -> Result<Session<T>, Error> {
        let mut topics = Topics::default();
        if let Some(mark) = &venue.streams.url_topics {
            topics.add(Topics::in_url(endpoint.url(), mark), &endpoint.socket)?;
        }
        Ok(Session {
            venue,
            socket: Arc::clone(&endpoint.socket),
            connection,
            bot: bot.map(str::to_owned),
            key: api_key.and_then(fingerprint),
            has_unasked_pongs: false,
            topics,
            held_topics: Topics::default(),
            awaited: VecDeque::new(),
        })
    }

    /// The call for the opening handshake.
    pub fn dial(&self) -> Call {
        Call { serves_exit: self.socket.serves_exits, ..self.stream_call("dial", self.socket.dial.clone()) }
    }

    /// The call for a slot among the connections that may be open at once, if the venue limits those. Its permit is
    /// held until the connection closes.
    pub fn slot(&self) -> Option<Call> {
        self.urgent_call("slot", &self.socket.while_open, Priority::Cancel)
            .map(|call| call.max_wait(SLOT_WAIT))
    }

    /// The call that renews the lease on the connection's slot. Acquire it before releasing the old permit.
    pub fn renewal(&self) -> Option<Call> {
        self.slot().map(needing_no_room)
    }

    /// The call for the room that a subscription's new topics take in the pools that connections share. Its permit is
    /// held until [`topics_renewal`](Session::topics_renewal) replaces it.
    pub fn topics_slot(&self, message: &OutboundMessage) -> Option<Call> {
        let Change::Added(topics) = &message.change else { return None };
        self.topics_call(&topics.costs_beyond(&self.held_topics, &self.socket))
    }

    /// Records that a subscription's topics have their room.
    pub fn hold_topics(&mut self, message: &OutboundMessage) {
        let is_counted = !self.socket.topic.is_empty() || !self.socket.distinct.is_empty();
        if is_counted && let Change::Added(topics) = &message.change {
            self.held_topics.restore(topics);
        }
    }

    /// Stops holding the topics that are no longer subscribed, and returns whether there were any.
    pub fn release_topics(&mut self) -> bool {
        self.held_topics.keep_only(&self.topics)
    }

    /// The call whose permit replaces all those of the connection's topics. `None` if they hold nothing.
    pub fn topics_renewal(&self) -> Option<Call> {
        self.topics_call(&self.held_topics.costs_beyond(&Topics::default(), &self.socket))
            .map(needing_no_room)
    }

    fn topics_call(&self, costs: &Costs) -> Option<Call> {
        self.urgent_call("topics", costs, Priority::Cancel).map(|call| call.max_wait(SLOT_WAIT))
    }

    /// The call for a ping frame, if the venue counts those.
    pub fn ping(&self) -> Option<Call> {
        let SocketRule { ping, message, .. } = &*self.socket;
        let is_own = |name: &String| ping.iter().any(|(pool, _)| pool.name == *name);
        let as_message = message.iter().filter(|(pool, _)| self.has_unasked_pongs && !is_own(&pool.name));
        let costs = ping.iter().chain(as_message.filter(|_| !ping.is_empty())).cloned().collect();
        self.urgent_call("ping", &costs, self.heartbeat_priority())
    }

    /// The call for a pong frame, if the venue counts those.
    pub fn pong(&self) -> Option<Call> {
        self.urgent_call("pong", &self.socket.ping, Priority::Cancel)
    }

    /// Declares that the client library sends pongs without asking for a permit. Pings then must not use the room that
    /// is kept for pongs, whether that is a floor or what one pool has beyond another.
    pub fn expect_unasked_pongs(&mut self) {
        self.has_unasked_pongs = true;
    }

    /// Only a cancel's priority may spend a pool's floor, so a lower one leaves the floor to the pongs.
    pub(crate) fn heartbeat_priority(&self) -> Priority {
        if self.has_unasked_pongs { Priority::Order } else { Priority::Cancel }
    }

    /// The message that keeps the connection alive, or `None` for a ping frame, and how often to send it.
    pub fn heartbeat(&self) -> (Option<&str>, Duration) {
        (self.venue.streams.heartbeat.as_deref(), self.venue.streams.heartbeat_every.duration())
    }

    /// A free call on the connection's pools, against which to report a refusal that answers no particular message.
    pub(crate) fn connection_call(&self) -> Call {
        let own = self.venue.streams.pools.iter().filter(|pool| pool.per.contains(&Scope::Connection));
        let shared = self.socket.message.iter().chain(&self.socket.unlisted).map(|(pool, _)| pool);
        self.stream_call("refusal", summed(own.chain(shared).map(|pool| (Arc::clone(pool), Units::ZERO))))
    }

    pub(crate) fn urgent_call(&self, what: &str, costs: &Costs, priority: Priority) -> Option<Call> {
        let call = || self.stream_call(what, costs.clone()).priority(priority).max_wait(HEARTBEAT_WAIT);
        (!costs.is_empty()).then(call)
    }

    /// A call that has no REST route. `what` comes from the venue's file, never from a message, so the name is safe to
    /// log.
    pub(crate) fn stream_call(&self, what: &str, costs: Costs) -> Call {
        let name = format!("WS {} {what}", self.socket.name);
        self.on_socket(Call::named(name), false, costs, self.key.clone())
    }

    pub(crate) fn on_socket(
        &self,
        mut call: Call,
        has_rest_route: bool,
        costs: Costs,
        key: Option<String>,
    ) -> Call {
        // A public message is given no account, so that a block on the account does not stop its market data.
        let is_private = |(pool, _): &(Arc<PoolRule>, Units)| pool.is_private();
        call.account =
            key.filter(|_| has_rest_route || costs.iter().any(is_private)).map(Account::Fingerprint);
        call.bot.clone_from(&self.bot);
        let costs = costs.into_iter().map(|(pool, cost)| (pool.name.clone(), cost)).collect();
        let on_socket = OnSocket { connection: self.connection, has_rest_route, costs, is_renewal: false };
        call.on_socket = Some(Box::new(on_socket));
        call
    }
}

/// Makes a call that is charged even if its pools are full.
pub(crate) fn needing_no_room(mut call: Call) -> Call {
    if let Some(on_socket) = &mut call.on_socket {
        on_socket.is_renewal = true;
    }
    call
}

/// Adds up the costs, so that each pool has one entry.
pub(crate) fn summed(costs: impl IntoIterator<Item = (Arc<PoolRule>, Units)>) -> Costs {
    let mut sums = Costs::new();
    for (pool, cost) in costs {
        match sums.iter_mut().find(|(known, _)| known.name == pool.name) {
            Some((_, sum)) => *sum += cost,
            None => sums.push((pool, cost)),
        }
    }
    sums
}

impl<T> fmt::Debug for Session<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session({} {})", self.venue.name, self.socket.name)
    }
}
