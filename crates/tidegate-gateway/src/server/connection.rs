//! Serves one client's HTTP connection, and routes each request: to an admin page, to a venue, or to the HTTPS proxy.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::header::PROXY_AUTHORIZATION;
use http::{Method, Request};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::tcp::OwnedReadHalf;

use super::backends::Backend;
use super::client::{Client, ClientIo, Io};
use super::{State, auth};
use crate::admin::Page;
use crate::cache::peer;
use crate::https_proxy::connect::{self, Connect};
use crate::https_proxy::passthrough::Remote;
use crate::https_proxy::{Session, request as proxied};
use crate::proxy::address::Address;
use crate::proxy::forward;
use crate::proxy::refusal::{Refusal, Response};
use crate::ws::{self, OpenSocket};

/// How long a client may take to send a request's head, and so also how long an idle connection is kept. It is long
/// because closing a connection can race with its reuse.
const HEADER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long an evicted client has to finish a request's head that it has begun.
const EVICTION_GRACE: Duration = Duration::from_millis(500);
/// The largest head of a request, which is twice the longest target. It also bounds a connection's read buffer.
pub(crate) const LARGEST_HEAD: usize = 32 << 10;

/// What a request gets.
pub(crate) enum Answer {
    Reply(http::Response<Either<Full<Bytes>, Incoming>>, Option<Upgrade>),
    /// The connection is closed with no reply.
    Drop,
}

/// What a connection carries after a reply that ends its use for HTTP.
pub(crate) enum Upgrade {
    Socket(Box<OpenSocket>),
    Tunnel(Remote),
    Connect(Connect),
}

impl From<Response> for Answer {
    fn from(response: Response) -> Answer {
        Answer::Reply(response.map(Either::Left), None)
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Answer {
        refusal.into_response(None).into()
    }
}

impl Upgrade {
    /// Carries a WebSocket or a tunnel. `received` is what the client sent right behind its request.
    pub(crate) async fn relay(self, io: ClientIo<'_>, received: &[u8], client: &Client, state: &State) {
        match self {
            Upgrade::Socket(socket) => socket.relay(client, io, received, &state.draining).await,
            Upgrade::Tunnel(remote) => remote.tunnel(io, received, client, state).await,
            // Only a client's outermost connection can have one, and `serve_connection` carries that.
            Upgrade::Connect(_) => {}
        }
    }
}

pub(crate) async fn serve_connection(client: Client, reader: OwnedReadHalf, state: Arc<State>) {
    match converse(tokio::io::join(reader, client.writer()), &client, &state, None).await {
        Some((Upgrade::Connect(connect), io, received)) => {
            client.socket.await_client();
            Box::pin(connect.carry(io, received.into(), &client, &state.latest())).await;
        }
        Some((upgrade, io, received)) => Box::pin(upgrade.relay(io, &received, &client, &state)).await,
        None => {}
    }
}

/// Answers requests until the connection ends, or is upgraded. Inside a CONNECT, `session` says where they are going.
pub(crate) async fn converse<'a>(
    io: impl Io + 'a,
    client: &Client,
    state: &Arc<State>,
    session: Option<&Session>,
) -> Option<(Upgrade, ClientIo<'a>, Bytes)> {
    let (has_asked, upgraded) = (AtomicBool::new(false), Mutex::new(None));
    let service = service_fn(|request| {
        Box::pin(async {
            has_asked.store(true, Ordering::Relaxed);
            client.socket.await_client();
            let Answer::Reply(response, upgrade) = respond(request, client, &state.latest(), session).await
            else {
                return Err(io::Error::from(io::ErrorKind::ConnectionAborted));
            };
            if upgrade.is_some() {
                *upgraded.lock() = upgrade;
            } else {
                client.socket.await_client();
                session.inspect(|session| session.await_request());
            }
            Ok(response)
        })
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(LARGEST_HEAD)
        // Calls watch for a hang-up themselves. hyper would drop one that is out, and its reply with it.
        .half_close(true)
        .preserve_header_case(true)
        .title_case_headers(true)
        // Clients take a reply's date for the venue's clock, so ours must not stand in for it.
        .auto_date_header(false)
        .serve_connection(TokioIo::new(io), service);
    let is_evicted = tokio::select! {
        biased;
        _ = &mut connection => false,
        () = client.socket.evicted().cancelled() => true,
    };
    if is_evicted {
        Pin::new(&mut connection).graceful_shutdown();
        // hyper would wait for the rest of a first request's head for as long as the header timeout.
        let is_open = tokio::time::timeout(EVICTION_GRACE, &mut connection).await.is_err();
        let may_be_reading = state.draining.is_cancelled() && has_asked.load(Ordering::Relaxed);
        if is_open && (may_be_reading || client.socket.is_being_served()) {
            let _ = (&mut connection).await;
        }
    }
    let upgrade = upgraded.lock().take()?;
    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    Some((upgrade, Box::new(io.into_inner()), read_buf))
}

async fn respond(
    mut request: Request<Incoming>,
    client: &Client,
    state: &Arc<State>,
    session: Option<&Session>,
) -> Answer {
    if let Some(session) = session {
        return Box::pin(proxied::in_session(request, session, client, state)).await;
    }
    if request.method() == Method::CONNECT {
        return match Box::pin(connect::accept(request, client, state)).await {
            Ok(connect) => {
                Answer::Reply(Response::default().map(Either::Left), Some(Upgrade::Connect(connect)))
            }
            Err(refusal) => refusal.into(),
        };
    }
    if request.uri().scheme().is_some() && request.headers().contains_key(PROXY_AUTHORIZATION) {
        return Box::pin(proxied::with_login(request, client, state)).await;
    }
    if let Some(page) = Page::at(request.uri().path()) {
        client.socket.serve();
        let admitted = auth::check(&request, client.address, Some(page), &state.settings);
        let shown = async {
            admitted?;
            page.show(request.method(), state).await
        };
        return Box::pin(shown).await.map_or_else(Answer::from, Answer::from);
    }
    let is_stream = ws::is_asked_for(request.headers());
    if is_stream {
        ws::forget_own_origin(request.headers_mut());
    }
    let venue = Address::parse(request.uri()).venue;
    if let Some(destination) = peer::destination(request.headers(), &venue, state) {
        let backend = async {
            auth::check_address(client.address, &state.settings)?;
            Ok::<_, Refusal>(state.backend_at(destination?).await?)
        };
        return match Box::pin(backend).await {
            Ok(backend) => Box::pin(to_venue(request, false, client, &backend, state)).await,
            Err(refusal) => refusal.into(),
        };
    }
    if state.role.companion().is_some() {
        let message = "this port is held by `tidegate run`, which carries only its own bot's calls; start `tidegate serve`";
        return Refusal::forbidden(message).into();
    }
    match (auth::check(&request, client.address, None, &state.settings), state.backend_named(&venue).await) {
        (Ok(()), Ok(backend)) => to_venue(request, is_stream, client, backend, state).await,
        (Err(refusal), backend) => {
            refusal.into_response(backend.ok().map(|backend| &backend.venue.answers)).into()
        }
        (Ok(()), Err(refusal)) => refusal.into(),
    }
}

/// Takes a call or a WebSocket's handshake to its venue.
pub(crate) async fn to_venue(
    request: Request<Incoming>,
    is_stream: bool,
    client: &Client,
    backend: &Arc<Backend>,
    state: &Arc<State>,
) -> Answer {
    let answer = if is_stream {
        client.socket.serve();
        let dialed = Box::pin(ws::dial(request, client, backend, state)).await;
        dialed
            .map(|(response, socket)| Answer::Reply(response.map(Either::Left), socket.map(Upgrade::Socket)))
    } else {
        forward(request, client, backend, state).await.map(Answer::from)
    };
    answer.unwrap_or_else(|refusal| refusal.into_response(Some(&backend.venue.answers)).into())
}
