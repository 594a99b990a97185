//! Accepts a [`Server`]'s WebSocket handshakes, and lets a test make the sockets fail.

use std::time::Duration;

use http::StatusCode;
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use parking_lot::Mutex;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use super::control::ControlResult;
use super::{Server, ServerState};
use crate::params::Params;
use crate::{Exchange, Response, SocketId, Streams};

const MAX_STREAM_RATE: u32 = 1_000_000;

/// A way in which all of a venue's sockets fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamFault {
    /// Sockets stay open, and new ones open, but nothing is read or sent.
    Silent,
    /// Messages are executed but not answered.
    Unanswered,
    /// New sockets are refused with a 503.
    Unavailable,
}

/// The settings that a test has chosen for all of a server's WebSockets.
#[derive(Clone, Copy, Debug)]
pub(super) struct StreamControls {
    pub(super) fault: Option<StreamFault>,
    /// How many data messages each socket gets in a second.
    pub(super) rate: u32,
    /// How many times a test has cut all sockets. A socket ends when this changes.
    pub(super) cuts: u64,
}

impl Default for StreamControls {
    fn default() -> Self {
        Self { fault: None, rate: 10, cuts: 0 }
    }
}

impl Server {
    /// Ends every WebSocket at once, with no close frame.
    pub fn cut_streams(&self) {
        self.state.controls.send_modify(|controls| controls.cuts += 1);
    }

    /// Makes the WebSockets fail, or with `None` work again.
    pub fn set_stream_fault(&self, fault: Option<StreamFault>) {
        self.state.controls.send_modify(|controls| controls.fault = fault);
    }

    /// Sets how many messages of data each WebSocket gets in a second. The default is 10.
    pub fn set_stream_rate(&self, rate: u32) {
        self.state.controls.send_modify(|controls| controls.rate = rate.min(MAX_STREAM_RATE));
    }
}

impl ServerState {
    /// Runs `act` with the streams and the exchange locked. Returns `None` if the venue has no WebSockets.
    pub(super) fn with_streams<T>(
        &self,
        act: impl FnOnce(&mut Streams, &mut dyn Exchange, Duration) -> T,
    ) -> Option<T> {
        let mut exchange = self.exchange.lock();
        Some(act(self.streams.lock().as_mut()?, &mut **exchange, self.now()))
    }

    pub(super) async fn open_socket(
        &self,
        mut request: http::Request<Incoming>,
        opened: &Mutex<Option<(SocketId, OnUpgrade)>>,
    ) -> Response {
        self.simulate_delay(Duration::ZERO).await;
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let mut dialed = self.with_streams(|streams, exchange, now| streams.dial(exchange, now, target));
        if let (Some(Ok(id)), Some(StreamFault::Unavailable)) = (dialed, self.controls.borrow().fault) {
            dialed = self.with_streams(|streams, _, _| streams.remove(id)).map(|()| Err(503));
        }
        let reply = match dialed.unwrap_or(Err(404)) {
            Ok(id) => {
                *opened.lock() = Some((id, hyper::upgrade::on(&mut request)));
                let accept = derive_accept_key(request.headers()[SEC_WEBSOCKET_KEY].as_bytes());
                let reply = http::Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
                let reply = reply.header(CONNECTION, "Upgrade").header(UPGRADE, "websocket");
                reply.header(SEC_WEBSOCKET_ACCEPT, accept).body(Vec::new()).unwrap_or_default()
            }
            Err(status) => self.error_reply(status, "no socket was opened"),
        };
        self.simulate_delay(Duration::ZERO).await;
        reply
    }

    pub(super) fn control_streams(&self, params: &Params) -> ControlResult {
        let mut requested = *self.controls.borrow();
        match (params.get("fault"), params.parsed("rate")) {
            (Some("silent"), _) => requested.fault = Some(StreamFault::Silent),
            (Some("unanswered"), _) => requested.fault = Some(StreamFault::Unanswered),
            (Some("unavailable"), _) => requested.fault = Some(StreamFault::Unavailable),
            (Some("none"), _) => requested.fault = None,
            (Some("cut"), _) => requested.cuts += 1,
            (None, Some(rate @ 0..=MAX_STREAM_RATE)) => requested.rate = rate,
            _ => {
                let choices =
                    "give ?fault=cut, silent, unanswered, unavailable or none; or ?rate= up to 1000000";
                return Err(choices.into());
            }
        }
        self.controls.send_replace(requested);
        Ok(self.stats_json())
    }
}
