//! What a venue's answer to one message can do.

use std::time::Duration;

use serde_json::Value;

use super::{Frame, Meters, Rate, Socket, StreamStats};
use crate::json::unquoted;
use crate::market::{COINS, Coin};
use crate::{Exchange, Request, Response};

/// Marks a call that came over a socket, with the key that the socket has proved, if any.
#[derive(Clone, Debug)]
struct OverSocket(Option<String>);

/// `None` for a REST call. For one from a socket, the key that it has proved there.
pub(crate) fn socket_identity(request: &Request) -> Option<Option<&str>> {
    request.extensions().get::<OverSocket>().map(|OverSocket(key)| key.as_deref())
}

pub(crate) struct MessageContext<'a> {
    pub(crate) now_ms: u64,
    pub(crate) socket: &'a mut Socket,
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

    /// Counts the message against a limit of its socket. One that does not fit is recorded as refused.
    pub(crate) fn take(&mut self, name: &'static str, rate: Rate) -> bool {
        let fits = self.socket.meters.take(name, rate, self.now_ms);
        self.allow(fits)
    }

    /// The same, for a limit of the whole address.
    pub(crate) fn take_for_ip(&mut self, name: &'static str, rate: Rate) -> bool {
        let fits = self.ip_meters.take(name, rate, self.now_ms);
        self.allow(fits)
    }

    /// Records the message as refused, unless it fits.
    pub(crate) fn allow(&mut self, fits: bool) -> bool {
        self.stats.refused += u64::from(!fits);
        fits
    }

    /// Adds all of the topics, if `fits` accepts all that the socket would then have.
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

    /// Makes the REST call that a message stands for, as the owner of `key`. Gives the reply and its JSON.
    pub(crate) fn call(
        &mut self,
        request: http::request::Builder,
        key: Option<&str>,
        body: String,
    ) -> (Response, Value) {
        let request = request.extension(OverSocket(key.map(str::to_owned))).body(body.into_bytes());
        let reply = self.exchange.handle(Duration::from_millis(self.now_ms), &request.unwrap_or_default());
        let json = serde_json::from_slice(reply.body()).unwrap_or_default();
        (reply, json)
    }
}

/// The coin that a topic is about. Any topic is accepted, and one that names no coin gets the first's prices.
pub(crate) fn coin_in(name: &str) -> &'static Coin {
    let name = name.to_ascii_uppercase();
    COINS.iter().find(|coin| name.starts_with(coin.name)).unwrap_or(&COINS[0])
}
