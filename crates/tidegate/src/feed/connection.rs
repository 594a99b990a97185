//! The task that runs one of a feed's WebSocket connections. It dials, logs in, subscribes and sends heartbeats, all
//! within the venue's rate limits, and reports what happens to the supervisor.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use tidegate_core::{ConnectionId, Error, GapCause, Reply, StreamEndpoint, Verdict, printable};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::mailbox::Mailbox;
use crate::Limiter;
use crate::embed::http::{Connected, Connector, root_cause};
use crate::embed::socket::{Dialed, Listener, Socket, TIMER_INTERVAL};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const LARGEST_MESSAGE: usize = 16 << 20;

type WebSocket = WebSocketStream<TokioIo<Connected>>;

/// A validated [`Source`](super::Source), with everything that is needed to connect to it.
pub(super) struct Target {
    /// The venue and the stream's name, for the log.
    pub(super) name: String,
    pub(super) limiter: Limiter,
    pub(super) endpoint: StreamEndpoint,
    pub(super) connector: Connector,
    pub(super) logs_in: bool,
    pub(super) subscriptions: Vec<String>,
    /// The venue's heartbeat message. With `None`, a WebSocket ping is sent.
    pub(super) heartbeat: Option<String>,
    pub(super) heartbeat_every: Duration,
}

/// What a connection reports to the supervisor.
pub(super) enum ConnectionEvent {
    Opened,
    /// Something other than data, such as a pong or an acknowledgement.
    Control,
    Message(String),
    Binary(Vec<u8>),
    Rejected(String),
    /// Every subscription has been sent.
    Restored,
    Lost(Disconnect),
}

/// Why a dial failed or a connection ended.
pub(super) struct Disconnect {
    pub(super) cause: GapCause,
    /// The reason, for the log. It must not quote a message, which could hold a secret.
    pub(super) why: String,
    /// How long the venue or the limiter says to wait before dialling again.
    pub(super) wait: Option<Duration>,
    /// The code to send in our close frame.
    code: CloseCode,
}

impl Disconnect {
    fn closed(why: impl ToString, wait: Option<Duration>) -> Disconnect {
        Disconnect { cause: GapCause::Closed, why: why.to_string(), wait, code: CloseCode::Normal }
    }

    fn refused(why: impl ToString, wait: Option<Duration>) -> Disconnect {
        Disconnect { cause: GapCause::Refused, ..Disconnect::closed(why, wait) }
    }
}

impl From<Error> for Disconnect {
    fn from(error: Error) -> Disconnect {
        Disconnect::refused(&error, error.retry_after())
    }
}

impl From<tungstenite::Error> for Disconnect {
    fn from(error: tungstenite::Error) -> Disconnect {
        let code = match error {
            tungstenite::Error::Capacity(_) => CloseCode::Size,
            tungstenite::Error::Utf8(_) => CloseCode::Invalid,
            _ => CloseCode::Protocol,
        };
        Disconnect { code, ..Disconnect::closed(root_cause(&error), None) }
    }
}

pub(super) struct Connection {
    pub(super) id: ConnectionId,
    pub(super) target: Arc<Target>,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) events: mpsc::Sender<(ConnectionId, ConnectionEvent)>,
}

/// A connection whose handshake has succeeded. Its methods run concurrently until one of them fails.
struct OpenConnection<'a> {
    connection: &'a Connection,
    /// Prices and admits this connection's messages.
    socket: Socket,
    sink: Mutex<SplitSink<WebSocket, Message>>,
    is_logging_in: AtomicBool,
    logged_in: Notify,
    /// Signals that the WebSocket library has answered a ping by itself. That pong must still be charged.
    ponged: Notify,
}

impl Connection {
    /// Runs until the connection is lost, or the supervisor closes `heartbeats`. Each message there asks for a
    /// heartbeat.
    pub(super) async fn run(self, mut heartbeats: mpsc::Receiver<()>) {
        let dialed = tokio::select! {
            dialed = self.dial() => dialed,
            _ = heartbeats.recv() => return,
        };
        let (socket, (sink, stream)) = match dialed {
            Ok((socket, websocket)) => (socket, websocket.split()),
            Err(disconnect) => return self.report(ConnectionEvent::Lost(disconnect)).await,
        };
        self.report(ConnectionEvent::Opened).await;
        let (is_logging_in, logged_in, ponged) = (false.into(), Notify::new(), Notify::new());
        let open =
            OpenConnection { connection: &self, socket, sink: sink.into(), is_logging_in, logged_in, ponged };
        let ended = tokio::select! {
            Err(disconnect) = open.listen(stream) => Err(disconnect),
            Err(disconnect) = open.log_in_and_subscribe() => Err(disconnect),
            ended = open.send_heartbeats(heartbeats) => ended,
            never = open.maintain() => match never {},
        };
        let code = ended.as_ref().map_or_else(|disconnect| disconnect.code, |()| CloseCode::Normal);
        if let Err(disconnect) = ended {
            self.report(ConnectionEvent::Lost(disconnect)).await;
        }
        let _ =
            timeout(CLOSE_TIMEOUT, open.write(Message::Close(Some(CloseFrame { code, reason: "".into() }))))
                .await;
    }

    async fn dial(&self) -> Result<(Socket, WebSocket), Disconnect> {
        let Target { limiter, endpoint, connector, .. } = &*self.target;
        let socket = Socket::new(limiter, endpoint, None, None)?.with_unasked_pongs();
        socket.admit_dial(None).await?;
        let connected = connector.connect(endpoint.url()).await.map_err(|error| error.cause);
        let connected =
            connected.map_err(|cause| Disconnect::closed(cause, socket.dialed(Dialed::NotSent)))?;
        let url = endpoint.url().to_string().replacen("http", "ws", 1);
        let config = WebSocketConfig::default().max_message_size(Some(LARGEST_MESSAGE));
        let handshake = client_async_with_config(url, TokioIo::new(connected), Some(config));
        match timeout(HANDSHAKE_TIMEOUT, handshake).await {
            Ok(Ok((websocket, _))) => {
                socket.dialed(Dialed::Open);
                Ok((socket, websocket))
            }
            Ok(Err(tungstenite::Error::Http(reply))) => {
                let (status, body) = (reply.status(), reply.body().as_deref().unwrap_or_default());
                let wait = socket.dialed(Dialed::Refused(Reply::new(status.as_u16(), reply.headers(), body)));
                Err(Disconnect::refused(format!("the handshake was answered with {status}"), wait))
            }
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(Disconnect::closed("the handshake timed out", None)),
        }
    }

    async fn report(&self, event: ConnectionEvent) {
        let _ = self.events.send((self.id, event)).await;
    }
}

impl OpenConnection<'_> {
    async fn listen(&self, mut stream: SplitStream<WebSocket>) -> Result<Infallible, Disconnect> {
        loop {
            let event = match stream
                .next()
                .await
                .ok_or_else(|| Disconnect::closed("the connection ended", None))??
            {
                Message::Text(text) => self.read(text.as_str()).await?,
                Message::Binary(bytes) => match self.socket.gunzip(&bytes, LARGEST_MESSAGE) {
                    Some(text) => self.read(&text).await?,
                    None => ConnectionEvent::Binary(bytes.into()),
                },
                Message::Ping(_) => {
                    self.ponged.notify_one();
                    ConnectionEvent::Control
                }
                Message::Pong(_) | Message::Frame(_) => ConnectionEvent::Control,
                Message::Close(frame) => {
                    let (code, reason) =
                        frame.map_or((1005, "".into()), |frame| (frame.code.into(), frame.reason));
                    let why = format!("the venue closed it with code {code} {}", printable(&reason));
                    return Err(Disconnect::closed(why.trim_end(), self.socket.closed(code)));
                }
            };
            self.connection.report(event).await;
        }
    }

    /// Classifies a text message, and answers it if it is a ping. An error ends the connection.
    async fn read(&self, text: &str) -> Result<ConnectionEvent, Disconnect> {
        if let Some(pong) = self.socket.pong_for(text) {
            return self.send(&pong).await.map(|()| ConnectionEvent::Control);
        }
        let outcome = self.socket.on_inbound(text);
        // Only a JSON object counts as the login's answer, since a plain `pong` may arrive first.
        let answers_login =
            text.trim_start().starts_with('{') && self.is_logging_in.swap(false, Ordering::Relaxed);
        let Some(failure) = outcome.filter(|outcome| outcome.verdict() != Verdict::Ok) else {
            if answers_login {
                self.logged_in.notify_one();
            }
            return Ok(if self.socket.is_control(text) {
                ConnectionEvent::Control
            } else {
                ConnectionEvent::Message(text.to_owned())
            });
        };
        if !answers_login && failure.retry_after().is_none() {
            return Ok(ConnectionEvent::Rejected(text.to_owned()));
        }
        // The login failed or a subscription was refused for rate. Some data will never come, so reconnect.
        self.connection.report(ConnectionEvent::Rejected(text.to_owned())).await;
        let what = if answers_login { "the login" } else { "a message" };
        Err(Disconnect::refused(
            format!("the venue answered {what} with `{}`", failure.verdict()),
            failure.retry_after(),
        ))
    }

    async fn log_in_and_subscribe(&self) -> Result<(), Disconnect> {
        let Connection { id, target, mailbox, .. } = self.connection;
        if target.logs_in {
            let log_in = async {
                let login = mailbox.ask_for_login(id.source).await;
                // This is set only now, or a greeting that the venue sent earlier would be taken for the answer.
                self.is_logging_in.store(true, Ordering::Relaxed);
                self.send(&login.map_err(|_| Disconnect::refused("no login was made", None))?).await?;
                self.logged_in.notified().await;
                Ok::<_, Disconnect>(())
            };
            timeout(LOGIN_TIMEOUT, log_in)
                .await
                .map_err(|_| Disconnect::refused("the login timed out", None))??;
        }
        for subscription in &target.subscriptions {
            self.send(subscription).await?;
        }
        self.connection.report(ConnectionEvent::Restored).await;
        Ok(())
    }

    async fn send_heartbeats(&self, mut heartbeats: mpsc::Receiver<()>) -> Result<(), Disconnect> {
        while heartbeats.recv().await.is_some() {
            match &self.connection.target.heartbeat {
                Some(text) => self.send(text).await?,
                None => {
                    let _permit = self.socket.admit_ping().await;
                    self.write(Message::Ping(Default::default())).await?;
                }
            }
        }
        Ok(())
    }

    /// Does the socket's periodic upkeep, and charges automatic pongs.
    async fn maintain(&self) -> Infallible {
        let mut ticks = tokio::time::interval(TIMER_INTERVAL);
        loop {
            tokio::select! {
                _ = ticks.tick() => self.socket.on_timer().await,
                () = self.ponged.notified() => self.socket.charge_pong().await,
            }
        }
    }

    async fn send(&self, text: &str) -> Result<(), Disconnect> {
        let admitted =
            self.socket.admit(self.socket.on_outbound(text.as_bytes()), None, &Listener::default()).await;
        let _permit = self.socket.depart(admitted.map_err(|unsent| unsent.error)?);
        self.write(Message::text(text)).await
    }

    async fn write(&self, message: Message) -> Result<(), Disconnect> {
        Ok(self.sink.lock().await.send(message).await?)
    }
}
