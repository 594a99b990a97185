//! The task that runs one of a feed's WebSocket connections. It dials, logs in, subscribes and sends heartbeats, all
//! within the venue's rate limits, and reports what happens to the supervisor.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use hyper_util::rt::TokioIo;
use tidegate_core::{Error, GapCause, Link, Reply, StreamEndpoint, Verdict, printable};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::mailbox::Mailbox;
use crate::Limiter;
use crate::embed::http::{Connected, Connector, root_cause};
use crate::embed::socket::{Dialed, Listener, Socket, TEND_EVERY};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);
const LARGEST_MESSAGE: usize = 16 << 20;

type Wire = WebSocketStream<TokioIo<Connected>>;

/// A validated [`Source`](super::Source), with everything that is needed to connect to it.
pub(super) struct Line {
    /// The venue and the stream's name, for the log.
    pub(super) name: String,
    pub(super) limiter: Limiter,
    pub(super) place: StreamEndpoint,
    pub(super) connector: Connector,
    pub(super) logs_in: bool,
    pub(super) subscriptions: Vec<String>,
    /// The venue's heartbeat message. With `None`, a WebSocket ping is sent.
    pub(super) heartbeat: Option<String>,
    pub(super) heartbeat_every: Duration,
}

/// What a connection reports to the supervisor.
pub(super) enum News {
    Opened,
    /// Something other than data, such as a pong or an acknowledgement.
    Chatter,
    Message(String),
    Binary(Vec<u8>),
    Rejected(String),
    /// Every subscription has been sent.
    Restored,
    Lost(Loss),
}

/// Why a dial failed or a connection ended.
pub(super) struct Loss {
    pub(super) cause: GapCause,
    /// The reason, for the log. It must not quote a message, which could hold a secret.
    pub(super) why: String,
    /// How long the venue or the limiter says to wait before dialling again.
    pub(super) wait: Option<Duration>,
    /// The code to send in our close frame.
    code: CloseCode,
}

impl Loss {
    fn closed(why: impl ToString, wait: Option<Duration>) -> Loss {
        Loss { cause: GapCause::Closed, why: why.to_string(), wait, code: CloseCode::Normal }
    }

    fn refused(why: impl ToString, wait: Option<Duration>) -> Loss {
        Loss { cause: GapCause::Refused, ..Loss::closed(why, wait) }
    }
}

impl From<Error> for Loss {
    fn from(error: Error) -> Loss {
        Loss::refused(&error, error.retry_after())
    }
}

impl From<tungstenite::Error> for Loss {
    fn from(error: tungstenite::Error) -> Loss {
        let code = match error {
            tungstenite::Error::Capacity(_) => CloseCode::Size,
            tungstenite::Error::Utf8(_) => CloseCode::Invalid,
            _ => CloseCode::Protocol,
        };
        Loss { code, ..Loss::closed(root_cause(&error), None) }
    }
}

pub(super) struct Connection {
    pub(super) link: Link,
    pub(super) line: Arc<Line>,
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) news: mpsc::Sender<(Link, News)>,
}

/// A connection whose handshake has succeeded. Its methods run concurrently until one of them fails.
struct Talk<'a> {
    connection: &'a Connection,
    /// Prices and admits this connection's messages.
    socket: Socket,
    sink: Mutex<SplitSink<Wire, Message>>,
    is_logging_in: AtomicBool,
    logged_in: Notify,
    /// Signals that the WebSocket library has answered a ping by itself. That pong must still be charged.
    ponged: Notify,
}

impl Connection {
    /// Runs until the connection is lost, or the supervisor closes `heartbeats`. Each message there asks for a
    /// heartbeat.
    pub(super) async fn run(self, mut beats: mpsc::Receiver<()>) {
        let dialed = tokio::select! {
            dialed = self.dial() => dialed,
            _ = beats.recv() => return,
        };
        let (socket, (sink, stream)) = match dialed {
            Ok((socket, wire)) => (socket, wire.split()),
            Err(loss) => return self.tell(News::Lost(loss)).await,
        };
        self.tell(News::Opened).await;
        let (is_logging_in, logged_in, ponged) = (false.into(), Notify::new(), Notify::new());
        let talk = Talk { connection: &self, socket, sink: sink.into(), is_logging_in, logged_in, ponged };
        let ended = tokio::select! {
            Err(loss) = talk.listen(stream) => Err(loss),
            Err(loss) = talk.introduce() => Err(loss),
            ended = talk.beat(beats) => ended,
            never = talk.tend() => match never {},
        };
        let code = ended.as_ref().map_or_else(|loss| loss.code, |()| CloseCode::Normal);
        if let Err(loss) = ended {
            self.tell(News::Lost(loss)).await;
        }
        let _ = timeout(
            FAREWELL_TIMEOUT,
            talk.write(Message::Close(Some(CloseFrame { code, reason: "".into() }))),
        )
        .await;
    }

    async fn dial(&self) -> Result<(Socket, Wire), Loss> {
        let Line { limiter, place, connector, .. } = &*self.line;
        let socket = Socket::new(limiter, place, None, None)?.with_unasked_pongs();
        socket.admit_dial(None).await?;
        let connected = connector.connect(place.url()).await;
        let connected = connected.map_err(|cause| Loss::closed(cause, socket.dialed(Dialed::NotSent)))?;
        let url = place.url().to_string().replacen("http", "ws", 1);
        let config = WebSocketConfig::default().max_message_size(Some(LARGEST_MESSAGE));
        let handshake = client_async_with_config(url, TokioIo::new(connected), Some(config));
        match timeout(HANDSHAKE_TIMEOUT, handshake).await {
            Ok(Ok((wire, _))) => {
                socket.dialed(Dialed::Open);
                Ok((socket, wire))
            }
            Ok(Err(tungstenite::Error::Http(reply))) => {
                let (status, body) = (reply.status(), reply.body().as_deref().unwrap_or_default());
                let wait = socket.dialed(Dialed::Refused(Reply::new(status.as_u16(), reply.headers(), body)));
                Err(Loss::refused(format!("the handshake was answered with {status}"), wait))
            }
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(Loss::closed("the handshake timed out", None)),
        }
    }

    async fn tell(&self, news: News) {
        let _ = self.news.send((self.link, news)).await;
    }
}

impl Talk<'_> {
    async fn listen(&self, mut stream: SplitStream<Wire>) -> Result<Infallible, Loss> {
        loop {
            let news =
                match stream.next().await.ok_or_else(|| Loss::closed("the connection ended", None))?? {
                    Message::Text(text) => self.read(text.as_str()).await?,
                    Message::Binary(bytes) => News::Binary(bytes.into()),
                    Message::Ping(_) => {
                        self.ponged.notify_one();
                        News::Chatter
                    }
                    Message::Pong(_) | Message::Frame(_) => News::Chatter,
                    Message::Close(frame) => {
                        let (code, reason) =
                            frame.map_or((1005, "".into()), |frame| (frame.code.into(), frame.reason));
                        let why = format!("the venue closed it with code {code} {}", printable(&reason));
                        return Err(Loss::closed(why.trim_end(), self.socket.closed(code)));
                    }
                };
            self.connection.tell(news).await;
        }
    }

    /// Classifies a text message. An error ends the connection.
    async fn read(&self, text: &str) -> Result<News, Loss> {
        let outcome = self.socket.on_inbound(text);
        // Only a JSON object counts as the login's answer, since a plain `pong` may arrive first.
        let answers_login =
            text.trim_start().starts_with('{') && self.is_logging_in.swap(false, Ordering::Relaxed);
        let Some(failure) = outcome.filter(|outcome| outcome.verdict() != Verdict::Ok) else {
            if answers_login {
                self.logged_in.notify_one();
            }
            return Ok(if self.socket.is_chatter(text) {
                News::Chatter
            } else {
                News::Message(text.to_owned())
            });
        };
        if !answers_login && failure.retry_after().is_none() {
            return Ok(News::Rejected(text.to_owned()));
        }
        // The login failed or a subscription was refused for rate. Some data will never come, so reconnect.
        self.connection.tell(News::Rejected(text.to_owned())).await;
        let what = if answers_login { "the login" } else { "a message" };
        Err(Loss::refused(
            format!("the venue answered {what} with `{}`", failure.verdict()),
            failure.retry_after(),
        ))
    }

    async fn introduce(&self) -> Result<(), Loss> {
        let Connection { link, line, mailbox, .. } = self.connection;
        if line.logs_in {
            let log_in = async {
                let login = mailbox.ask_for_login(link.source).await;
                // This is set only now, or a greeting that the venue sent earlier would be taken for the answer.
                self.is_logging_in.store(true, Ordering::Relaxed);
                self.send(&login.map_err(|_| Loss::refused("no login was made", None))?).await?;
                self.logged_in.notified().await;
                Ok::<_, Loss>(())
            };
            timeout(LOGIN_TIMEOUT, log_in)
                .await
                .map_err(|_| Loss::refused("the login timed out", None))??;
        }
        for subscription in &line.subscriptions {
            self.send(subscription).await?;
        }
        self.connection.tell(News::Restored).await;
        Ok(())
    }

    async fn beat(&self, mut beats: mpsc::Receiver<()>) -> Result<(), Loss> {
        while beats.recv().await.is_some() {
            match &self.connection.line.heartbeat {
                Some(text) => self.send(text).await?,
                None => {
                    let _leave = self.socket.admit_ping().await;
                    self.write(Message::Ping(Default::default())).await?;
                }
            }
        }
        Ok(())
    }

    /// Does the socket's periodic upkeep, and charges automatic pongs.
    async fn tend(&self) -> Infallible {
        let mut ticks = tokio::time::interval(TEND_EVERY);
        loop {
            tokio::select! {
                _ = ticks.tick() => self.socket.tend().await,
                () = self.ponged.notified() => self.socket.charge_pong().await,
            }
        }
    }

    async fn send(&self, text: &str) -> Result<(), Loss> {
        let admitted =
            self.socket.admit(self.socket.on_outbound(text.as_bytes()), None, &Listener::default()).await;
        let _leave = self.socket.depart(admitted.map_err(|unsent| unsent.error)?);
        self.write(Message::text(text)).await
    }

    async fn write(&self, message: Message) -> Result<(), Loss> {
        Ok(self.sink.lock().await.send(message).await?)
    }
}
