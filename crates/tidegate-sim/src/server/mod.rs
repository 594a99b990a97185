//! Serves an [`Exchange`] on a TCP port in real time, with network delays and injected faults.

mod control;
mod faults;
mod gzip;
mod socket_task;
mod sockets;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{fmt, io};

use bytes::Bytes;
use http::header::SEC_WEBSOCKET_KEY;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

pub use self::faults::Fault;
use self::faults::{Delivery, Effects, Faults, ReplyOverride};
use self::sockets::StreamControls;
pub use self::sockets::StreamFault;
use crate::exchange::{Lag, json_reply, set_header};
use crate::time::millis;
use crate::{Exchange, Network, Outage, Request, Response, Stats, Streams, is_silence};

/// The listen backlog. It is deep enough that a burst of new connections does not wait for TCP's one-second retry.
const BACKLOG: u32 = 1024;
const MAX_BODY_BYTES: usize = 2 << 20;
/// How long the connection of an unanswered call stays open.
const MAX_SILENCE: Duration = Duration::from_secs(120);
const ACCEPT_RETRY: Duration = Duration::from_millis(20);

/// A [`Server`]'s address, network delay, clock offset and compression.
#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// The address to listen on. The default is a free port on 127.0.0.1.
    pub listen: SocketAddr,
    /// The source of the delay that each call gets on its way in, and again on its way out.
    pub network: Option<Network>,
    /// How far the venue's clock is ahead of this machine's.
    pub clock_offset_ms: i64,
    /// Whether to compress the venue's replies to requests that accept gzip.
    pub gzip: bool,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 0).into(), network: None, clock_offset_ms: 0, gzip: false }
    }
}

/// Serves an [`Exchange`] over HTTP/1.1 and WebSockets until it is dropped.
///
/// Each reply carries `X-Sim-Held-Us`, the time that the call spent here, simulated delay included. The
/// routes under `/_sim/`, which `docs/simulator.md` lists, are neither counted nor delayed.
pub struct Server {
    address: SocketAddr,
    state: Arc<ServerState>,
    listener: JoinHandle<()>,
}

impl Server {
    /// Starts serving on the current tokio runtime.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub async fn start(exchange: impl Exchange + 'static, options: ServerOptions) -> io::Result<Self> {
        Self::start_boxed(Box::new(exchange), options).await
    }

    /// Does what [`start`](Self::start) does, for an exchange that is chosen at run time.
    ///
    /// # Errors
    ///
    /// If the address cannot be bound.
    pub async fn start_boxed(exchange: Box<dyn Exchange>, options: ServerOptions) -> io::Result<Self> {
        let socket = if options.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this option would let two servers share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(options.listen)?;
        let listener = socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;
        let state = Arc::new(ServerState {
            streams: Mutex::new(Streams::of(&*exchange)),
            controls: watch::Sender::default(),
            faults: Mutex::default(),
            exchange: Mutex::new(exchange),
            network: options.network.map(Mutex::new),
            clock_offset_ms: options.clock_offset_ms,
            gzip: options.gzip,
        });
        Ok(Self { address, listener: tokio::spawn(accept(listener, Arc::clone(&state))), state })
    }

    /// Returns the base URL, such as `http://127.0.0.1:8419`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Returns what the venue has counted up to the present.
    pub fn stats(&self) -> Stats {
        self.state.stats().1
    }

    /// Injects a fault, as `POST /_sim/faults` does.
    ///
    /// # Errors
    ///
    /// If there are 1,000 faults already.
    pub fn add_fault(&self, fault: Fault) -> Result<(), String> {
        self.state.faults.lock().add(fault)
    }

    /// Returns the time on the venue's clock, since the Unix epoch.
    pub fn now(&self) -> Duration {
        self.state.now()
    }

    /// Begins an outage, or with `None` ends it. Returns false if the venue has no outages.
    pub fn set_outage(&self, outage: Option<Outage>) -> bool {
        self.state.exchange.lock().set_outage(outage)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

async fn accept(listener: TcpListener, state: Arc<ServerState>) {
    // Aborting this task drops the set, which closes every connection.
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(serve_connection(stream, Arc::clone(&state)))),
            // The likely cause is a lack of file descriptors, which ends as connections close.
            Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn serve_connection(stream: TcpStream, state: Arc<ServerState>) {
    let _ = stream.set_nodelay(true);
    let opened = Mutex::new(None);
    let service = service_fn(|request: http::Request<Incoming>| async {
        let arrived = Instant::now();
        let delivery = match request.headers().contains_key(SEC_WEBSOCKET_KEY) {
            true => Delivery::Reply(Box::new(state.open_socket(request, &opened).await)),
            false => state.respond(request).await,
        };
        // An error makes hyper close the connection with no reply.
        let mut reply = match delivery {
            Delivery::Reply(reply) => *reply,
            Delivery::Close => return Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
            Delivery::Silence => {
                tokio::time::sleep(MAX_SILENCE).await;
                return Err(io::Error::from(io::ErrorKind::TimedOut));
            }
        };
        set_header(&mut reply, "x-sim-held-us", arrived.elapsed().as_micros() as u64);
        Ok(reply.map(|body| Full::new(Bytes::from(body))))
    });
    // With half-close allowed, hyper finishes a call after its client has gone, as a real venue does. A connection
    // error concerns only the client, so it is ignored.
    let connection = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), service);
    let _ = connection.with_upgrades().await;
    if let Some((id, upgrade)) = opened.into_inner() {
        if let Ok(upgraded) = upgrade.await {
            socket_task::run(upgraded, id, &state).await;
        }
        state.with_streams(|streams, _, _| streams.remove(id));
    }
}

struct ServerState {
    exchange: Mutex<Box<dyn Exchange>>,
    /// Code that needs both locks takes `exchange` first.
    streams: Mutex<Option<Streams>>,
    controls: watch::Sender<StreamControls>,
    faults: Mutex<Faults>,
    network: Option<Mutex<Network>>,
    clock_offset_ms: i64,
    gzip: bool,
}

impl ServerState {
    fn now(&self) -> Duration {
        let local = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let offset = Duration::from_millis(self.clock_offset_ms.unsigned_abs());
        if self.clock_offset_ms < 0 { local.saturating_sub(offset) } else { local.saturating_add(offset) }
    }

    fn stats(&self) -> (Duration, Stats) {
        let mut exchange = self.exchange.lock();
        let now = self.now();
        exchange.advance(now);
        let streams = self.streams.lock().as_ref().map(Streams::stats).unwrap_or_default();
        (now, Stats { streams, intercepted: self.faults.lock().intercepted, ..exchange.stats() })
    }

    async fn respond(&self, request: http::Request<Incoming>) -> Delivery {
        let (head, body) = request.into_parts();
        let read = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let reply = match read.map(|body| Request::from_parts(head, body.to_bytes().into())) {
            Ok(request) if request.uri().path().starts_with("/_sim/") => self.control(&request),
            Ok(request) => return self.forward(request).await,
            Err(error) if error.is::<LengthLimitError>() => self.error_reply(413, "the body is over 2 MiB"),
            Err(_) => self.error_reply(400, "the body could not be read"),
        };
        Delivery::Reply(Box::new(reply))
    }

    /// Passes a call to the exchange and returns its reply, applying the network delays and the faults.
    async fn forward(&self, mut request: Request) -> Delivery {
        let Effects { delay, reply_delay, lag_ms, reply_override } = self.faults.lock().apply(&request);
        if lag_ms > 0 {
            request.extensions_mut().insert(Lag(lag_ms));
        }
        self.simulate_delay(delay).await;
        let execute = || self.exchange.lock().handle(self.now(), &request);
        let delivery = match reply_override {
            Some(ReplyOverride { executes, delivery }) => {
                if executes {
                    execute();
                }
                delivery
            }
            None => match execute() {
                reply if is_silence(&reply) => Delivery::Silence,
                reply if self.gzip => Delivery::Reply(Box::new(gzip::compress(&request, reply))),
                reply => Delivery::Reply(Box::new(reply)),
            },
        };
        self.simulate_delay(reply_delay).await;
        delivery
    }

    fn delay(&self) -> Duration {
        self.network.as_ref().map_or(Duration::ZERO, |network| network.lock().delay())
    }

    async fn simulate_delay(&self, extra: Duration) {
        let delay = self.delay().saturating_add(extra);
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }

    fn error_reply(&self, status: u16, message: &str) -> Response {
        json_reply(millis(self.now()), status, json!({ "error": message }))
    }
}
