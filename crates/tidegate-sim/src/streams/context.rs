//! Defines [`MessageContext`], through which a venue replies to a WebSocket message, counts it and acts on it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::{Frame, Meters, Rate, Socket, SocketId, StreamStats};
use crate::json::unquoted;
use crate::market::{COINS, Coin};
use crate::{Exchange, Request, Response};

/// A request extension that marks a call as coming from a WebSocket. It holds the key that the socket authenticated
/// with.
#[derive(Clone, Debug)]
struct OverSocket(Option<String>);

/// Returns `None` for a REST call. For a call from a WebSocket, returns the key that it authenticated with, if any.
pub(crate) fn socket_identity(request: &Request) -> Option<Option<&str>> {
    request.extensions().get::<OverSocket>().map(|OverSocket(key)| key.as_deref())
}

pub(crate) struct MessageContext<'a> {
    pub(crate) now_ms: u64,
    pub(crate) socket: &'a mut Socket,
    pub(super) other_sockets: &'a BTreeMap<SocketId, Socket>,
    pub(super) exchange: &'a mut dyn Exchange,
    pub(super) ip_meters: &'a mut Meters,
    pub(super) stats: &'a mut StreamStats,
    pub(super) out: Vec<Frame>,
}

impl MessageContext<'_> {
    pub(crate) fn send(&mut self, message: Value) {
        self.out.push(Frame::Text(unquoted(&message)));
    }

    pub(crate) fn close(&mut self, code: u16, reason: &'static str) {
        self.out.push(Frame::Close(code, reason));
    }

    /// Charges the message to a limit of its socket, and returns whether it fits. If not, it is recorded as refused.
    pub(crate) fn take(&mut self, name: &'static str, rate: Rate) -> bool {
        let fits = self.socket.meters.take(name, rate, self.now_ms);
        self.allow(fits)
    }

    /// Charges the message to a limit that all sockets of the IP address share, and returns whether it fits.
    pub(crate) fn take_for_ip(&mut self, name: &'static str, rate: Rate) -> bool {
        let fits = self.ip_meters.take(name, rate, self.now_ms);
        self.allow(fits)
    }

    /// Returns `fits`, and records the message as refused if that is false.
    pub(crate) fn allow(&mut self, fits: bool) -> bool {
        self.stats.refused += u64::from(!fits);
        fits
    }

    /// Subscribes to all of `topics` or to none. `fits` is given every topic that the socket would then have, and
    /// decides.
    pub(crate) fn subscribe(&mut self, topics: &[Value], fits: impl FnOnce(&[Value]) -> bool) -> bool {
        let before = self.socket.topics.len();
        for topic in topics {
            if !self.socket.topics.contains(topic) {
                self.socket.topics.push(topic.clone());
            }
        }
        let fits = fits(&self.socket.topics);
        if !fits {
            self.socket.topics.truncate(before);
        }
        self.allow(fits)
    }

    pub(crate) fn unsubscribe(&mut self, topics: &[Value]) {
        self.socket.topics.retain(|topic| !topics.contains(topic));
    }

    /// Makes the REST call that a message stands for, as the owner of `key`. Returns the reply and its parsed body.
    pub(crate) fn call(
        &mut self,
        request: http::request::Builder,
        key: Option<&str>,
        body: impl ToString,
    ) -> (Response, Value) {
        let request =
            request.extension(OverSocket(key.map(str::to_owned))).body(body.to_string().into_bytes());
        let reply = self.exchange.handle(Duration::from_millis(self.now_ms), &request.unwrap_or_default());
        let json = serde_json::from_slice(reply.body()).unwrap_or_default();
        (reply, json)
    }
}

/// Returns the coin whose name starts a symbol. Any topic is accepted, so an unknown symbol gets the first coin.
pub(crate) fn coin_in(name: &str) -> &'static Coin {
    let name = name.to_ascii_uppercase();
    COINS.iter().find(|coin| name.starts_with(coin.name)).unwrap_or(&COINS[0])
}
