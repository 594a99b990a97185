//! Serves the requests inside a CONNECT to a venue.
//!
//! hyper reads nothing while a call waits, but a TLS client may hang up with an alert and leave its socket open. So the
//! client's bytes are read here all the time, and hyper is given them through a pipe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::{Request, Uri};
use parking_lot::Mutex;
use rustls::{AlertDescription, ServerConfig};
use tidegate::embed::http::RawQuery;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::login::Login;
use super::parse::{escape_query, whole_url};
use crate::server::State;
use crate::server::client::Client;
use crate::server::connection::{LARGEST_HEAD, converse};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that checks a pin does so at once. One that hangs up later had opened a spare connection.
const TIME_TO_CHECK_A_PIN: Duration = Duration::from_secs(2);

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
        *request.uri_mut() = whole_url(&self.url, request.uri());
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
