//! Serves the requests inside a CONNECT to a venue.
//!
//! hyper reads nothing while a call waits, but a TLS client may hang up with an alert and leave its socket open. So the
//! client's bytes are read here all the time, and hyper is given them through a pipe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::{Request, Uri};
use parking_lot::Mutex;
use percent_encoding::percent_encode_byte;
use rustls::{AlertDescription, ServerConfig};
use tidegate::embed::http::RawQuery;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::login::Login;
use crate::server::State;
use crate::server::client::Client;
use crate::server::connection::{LARGEST_HEAD, converse};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that checks a pin does so at once. One that hangs up later had opened a spare connection.
const TIME_TO_CHECK_A_PIN: Duration = Duration::from_secs(2);
/// The characters that clients send raw in a query, and that hyper refuses there.
const REFUSED_IN_QUERY: &[u8] = b"\"<>";

/// One CONNECT to a venue.
pub(crate) struct Session {
    /// The origin that the client has connected to.
    pub(super) url: Uri,
    pub(super) login: Login,
    /// Whether the client's next bytes begin a request.
    awaits_request: AtomicBool,
    /// The query of a request that hyper has yet to parse: as hyper will see it, and as the client wrote it.
    raw_query: Mutex<Option<(Vec<u8>, RawQuery)>>,
    _open: TaskTrackerToken,
}

/// How a client left.
pub(super) enum End {
    /// It gave no sign of rejecting the certificate.
    Served,
    Refused,
    HungUpInHandshake,
    /// It finished the handshake, and left at once with no request.
    HungUp,
}

pub(super) async fn serve_tls(
    session: &Session,
    tls: &Arc<ServerConfig>,
    io: impl AsyncRead + AsyncWrite + Unpin + Send,
    client: &Client,
    state: &Arc<State>,
    on_first_bytes: impl FnOnce() + Send,
) -> End {
    let handshake = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(Arc::clone(tls)).accept(io));
    match client.socket.evicted().run_until_cancelled(Box::pin(handshake)).await {
        Some(Ok(Ok(stream))) => serve(session, stream, client, state, on_first_bytes).await,
        Some(Ok(Err(error))) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            None
            | Some(rustls::Error::AlertReceived(
                AlertDescription::CloseNotify | AlertDescription::UserCanceled,
            )) => End::HungUpInHandshake,
            Some(_) => End::Refused,
        },
        _ => End::Served,
    }
}

pub(super) async fn serve(
    session: &Session,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send,
    client: &Client,
    state: &Arc<State>,
    on_first_bytes: impl FnOnce() + Send,
) -> End {
    let (mut from_client, to_client) = tokio::io::split(stream);
    let (from_pipe, mut to_pipe) = tokio::io::duplex(LARGEST_HEAD);
    let (opened, mut on_first_bytes, mut end) = (Instant::now(), Some(on_first_bytes), End::Served);
    let reading = async {
        let mut bytes = Vec::with_capacity(16 << 10);
        while let Ok(1..) = from_client.read_buf(&mut bytes).await {
            if let Some(callback) = on_first_bytes.take() {
                callback();
            }
            if session.awaits_request.swap(false, Relaxed) {
                *session.raw_query.lock() = escape_query(&mut bytes);
            }
            let _ = to_pipe.write_all(&bytes).await;
            bytes.clear();
        }
        if on_first_bytes.is_some() && opened.elapsed() < TIME_TO_CHECK_A_PIN {
            end = End::HungUp;
        }
        client.mark_gone();
        let _ = to_pipe.shutdown().await;
        std::future::pending().await
    };
    let serving = async {
        let io = tokio::io::join(from_pipe, to_client);
        if let Some((upgrade, io, received)) = converse(io, client, state, Some(session)).await {
            Box::pin(upgrade.relay(io, &received, client, state)).await;
        }
    };
    tokio::select! {
        biased;
        () = reading => {}
        () = serving => {}
    }
    end
}

impl Session {
    pub(super) fn new(url: Uri, login: Login) -> Session {
        Session {
            _open: login.proxy.sessions.token(),
            url,
            login,
            awaits_request: true.into(),
            raw_query: Mutex::default(),
        }
    }

    /// Gives a request its whole URL, and its query as the client wrote it.
    pub(super) fn complete<B>(&self, request: &mut Request<B>) {
        let mut url = self.url.clone().into_parts();
        url.path_and_query = request.uri().path_and_query().cloned().or(url.path_and_query);
        *request.uri_mut() = Uri::from_parts(url).unwrap_or_default();
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let own = self.raw_query.lock().take_if(|(escaped, _)| escaped == query);
        if let Some((_, raw)) = own {
            request.extensions_mut().insert(raw);
        }
    }

    pub(crate) fn await_request(&self) {
        self.awaits_request.store(true, Relaxed);
    }
}

/// Escapes what hyper would refuse in the query of the request that `bytes` begins. Returns the query as it is and as
/// it was, if that has changed it.
fn escape_query(bytes: &mut Vec<u8>) -> Option<(Vec<u8>, RawQuery)> {
    let line = bytes.split(|byte| byte.is_ascii_control()).next()?;
    let start = line.iter().position(|byte| *byte == b'?')? + 1;
    let end = start + line[start..].iter().position(|byte| *byte == b' ')?;
    let query = line[start..end]
        .iter()
        .any(|byte| REFUSED_IN_QUERY.contains(byte))
        .then(|| line[start..end].to_vec())?;
    let mut escaped = Vec::new();
    for byte in &query {
        if REFUSED_IN_QUERY.contains(byte) {
            escaped.extend(percent_encode_byte(*byte).bytes());
        } else {
            escaped.push(*byte);
        }
    }
    bytes.splice(start..end, escaped.iter().copied());
    Some((escaped, RawQuery(query)))
}
