//! Carries an open socket's frames both ways.
//!
//! Nothing is read until there is room for it, so a slow end slows the other instead of filling memory.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tidegate::embed::socket::{Listener, Socket, TIMER_INTERVAL};
use tokio::io::{ReadHalf, WriteHalf};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_util::sync::CancellationToken;

use super::OpenSocket;
use super::frames::{self, Fault, Kind, Reader, Side, Unit, Writer};
use super::outbound::CLOSE_GRACE;
use crate::proxy::wait_limits::WaitLimits;
use crate::server::client::{Client, ClientIo};

/// How long the other end has to answer a close frame, and the venue to answer the calls that are out.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

type Venue = TokioIo<Upgraded>;
pub(super) type FromClient<'a> = Reader<ReadHalf<ClientIo<'a>>>;

/// Why the relay stops.
#[derive(Debug)]
pub(super) enum End {
    /// The venue has sent a close frame, and that has been passed on.
    VenueClosed,
    /// The client has sent this close frame, and it has not been passed on yet.
    ClientClosed(Bytes),
    /// That side's connection has ended with no close frame.
    Gone(Side),
    Fault(Side, Fault),
    Draining,
}

pub(super) struct Relay<'a> {
    name: &'a str,
    pub(super) socket: &'a Socket,
    pub(super) wait_limits: WaitLimits,
    pub(super) listener: Listener,
    pub(super) client: &'a Client,
    pub(super) to_client: Mutex<Writer<WriteHalf<ClientIo<'a>>>>,
    pub(super) to_venue: Mutex<Writer<WriteHalf<Venue>>>,
}

impl OpenSocket {
    /// `read_already` is what the client sent right behind its handshake.
    pub(crate) async fn relay(
        self,
        client: &Client,
        io: ClientIo<'_>,
        read_already: &[u8],
        draining: &CancellationToken,
    ) {
        let OpenSocket { name, socket, venue, counted: _counted, wait_limits } = self;
        let (from_venue, to_venue) = tokio::io::split(TokioIo::new(venue));
        client.allow_slow_reading();
        let (reader, to_client) = tokio::io::split::<ClientIo<'_>>(io);
        let (to_client, to_venue) = (Mutex::new(Writer::new(to_client)), Mutex::new(Writer::new(to_venue)));
        let relay = Relay {
            name: &name,
            socket: &socket,
            wait_limits,
            listener: Listener::default(),
            client,
            to_client,
            to_venue,
        };
        let mut from_venue = Reader::new(from_venue, Side::Venue, &[]);
        let mut from_client = Reader::new(reader, Side::Client, read_already);
        let end = tokio::select! {
            // A client that has gone must be noticed before an answer is taken to have reached it.
            biased;
            never = relay.on_timer() => match never {},
            end = relay.upstream(&mut from_client, draining) => end,
            end = relay.downstream(&mut from_venue) => end,
        };
        if !matches!(end, End::Draining) {
            relay.listener.disconnect();
        }
        relay.close(end, &mut from_client, &mut from_venue).await;
        socket.close();
        socket.flush().await;
    }
}

impl Relay<'_> {
    async fn downstream(&self, reader: &mut Reader<ReadHalf<Venue>>) -> End {
        loop {
            let mut client = self.to_client.lock().await;
            let (mut end, mut was_refused) = (None, false);
            while end.is_none() {
                match reader.next() {
                    Ok(Some(Unit { kind: Kind::Close(code), raw, .. })) => {
                        code.and_then(|code| self.socket.closed(code));
                        client.push_last(&raw);
                        end = Some(End::VenueClosed);
                    }
                    Ok(Some(unit)) => {
                        let outcome = match unit.kind {
                            Kind::Binary => self.socket.on_inbound_binary(&unit.payload),
                            _ => self.socket.on_inbound(unit.text()),
                        };
                        was_refused |= outcome.is_some_and(|outcome| outcome.states_a_limit());
                        client.push(&unit.raw);
                    }
                    Ok(None) => break,
                    Err(fault) => end = Some(End::Fault(Side::Venue, fault)),
                }
            }
            if was_refused {
                self.socket.flush_ban().await;
            }
            client.flush().await;
            drop(client);
            match end {
                Some(end) => return end,
                None if !reader.fill().await => return End::Gone(Side::Venue),
                None => {}
            }
        }
    }

    async fn on_timer(&self) -> Infallible {
        loop {
            sleep(TIMER_INTERVAL).await;
            self.socket.on_timer().await;
        }
    }

    /// Closes both ends as they would have been closed without a gateway. Messages that are still queued are dropped.
    async fn close(&self, end: End, client: &mut FromClient<'_>, venue: &mut Reader<ReadHalf<Venue>>) {
        let close_both = async |to_client: CloseCode, to_venue: CloseCode, why: &str| {
            let client = async {
                self.to_client.lock().await.close(&frames::close(to_client, why, Side::Venue)).await
            };
            let venue =
                async { self.to_venue.lock().await.close(&frames::close(to_venue, why, Side::Client)).await };
            let _ = timeout(CLOSE_TIMEOUT, join(client, venue)).await;
        };
        match end {
            End::VenueClosed => {
                if let Ok(Some(answer)) = timeout(CLOSE_TIMEOUT, client.skip_to_close()).await {
                    let _ = timeout(CLOSE_TIMEOUT, self.to_venue.lock().await.close(&answer)).await;
                }
            }
            End::ClientClosed(frame) => {
                let closing = async { self.to_venue.lock().await.close(&frame).await };
                let _ = timeout(CLOSE_TIMEOUT, join(closing, self.downstream(venue))).await;
            }
            End::Gone(Side::Venue) => {}
            End::Gone(Side::Client) => self.drain_answers(venue).await,
            End::Fault(side, Fault(code, why)) => {
                let (culprit, to_client, to_venue) = match side {
                    Side::Client => ("client", code, CloseCode::Away),
                    Side::Venue => ("venue", CloseCode::Error, code),
                };
                tracing::warn!("{}: closed with code {code}, as from the {culprit} {why}", self.name);
                if side == Side::Client {
                    self.drain_answers(venue).await;
                }
                close_both(to_client, to_venue, why).await;
                // Closing with bytes unread would reset the connection, and could take the close frame with it.
                let _ = timeout(CLOSE_TIMEOUT, client.discard_the_rest()).await;
            }
            End::Draining => {
                self.drain_answers(venue).await;
                close_both(CloseCode::Away, CloseCode::Away, "the gateway is shutting down").await;
                let _ = timeout(CLOSE_GRACE, client.skip_to_close()).await;
            }
        }
    }

    /// Goes on reading while calls are out, since their answers settle them and may carry a ban.
    async fn drain_answers(&self, venue: &mut Reader<ReadHalf<Venue>>) {
        let answered = async {
            while self.socket.awaits_calls() {
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            _ = self.downstream(venue) => {}
            _ = timeout(CLOSE_TIMEOUT, answered) => {}
        }
    }
}
