//! Serves one client's HTTP connection, and routes each request to an admin page, the proxy or the WebSocket relay.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::tcp::OwnedReadHalf;

use super::client::Client;
use super::{State, auth};
use crate::admin::Page;
use crate::proxy::address::Address;
use crate::proxy::forward;
use crate::proxy::refusal::Response;
use crate::ws::{self, Tunnel};

/// How long a client may take to send a request's head, and so also how long an idle connection is kept. It is long
/// because closing a connection can race with its reuse.
const HEADER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long an evicted client has to finish a request's head that it has begun.
const EVICTION_GRACE: Duration = Duration::from_millis(500);
/// The largest head of a request, which is twice the longest target. It also bounds a connection's read buffer.
const LARGEST_HEAD: usize = 32 << 10;

type Opened = Mutex<Option<Box<Tunnel>>>;

pub(crate) async fn serve_connection(client: Client, reader: OwnedReadHalf, state: Arc<State>) {
    let (has_asked, tunnel) = (AtomicBool::new(false), Opened::default());
    let service = service_fn(|request| {
        Box::pin(async {
            has_asked.store(true, Ordering::Relaxed);
            client.socket.await_client();
            let response = respond(request, &client, &state.latest(), &tunnel).await;
            if tunnel.lock().is_none() {
                client.socket.await_client();
            }
            Ok::<_, Infallible>(response)
        })
    });
    let writer = client.writer(Some(state.settings.upstream_timeout));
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
        .serve_connection(TokioIo::new(tokio::io::join(reader, writer)), service);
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
    let opened = tunnel.lock().take();
    if let Some(tunnel) = opened {
        let http1::Parts { io, read_buf, .. } = connection.into_parts();
        Box::pin(tunnel.relay(&client, io.into_inner().into_inner().0, &read_buf, &state.draining)).await;
    }
}

/// Answers one request. If the answer opens a WebSocket, the connection to the venue is left in `tunnel`.
async fn respond(
    mut request: Request<Incoming>,
    client: &Client,
    state: &Arc<State>,
    tunnel: &Opened,
) -> Response {
    let page = Page::at(request.uri().path());
    let is_stream = page.is_none() && ws::is_asked_for(request.headers());
    if is_stream {
        ws::forget_own_origin(request.headers_mut());
    }
    let admitted = auth::check(&request, client.address, page, &state.settings);
    if let Some(page) = page {
        client.socket.serve();
        let shown = async {
            admitted?;
            page.show(request.method(), state).await
        };
        return Box::pin(shown).await.unwrap_or_else(|refusal| refusal.into_response(None));
    }
    let backend = match (admitted, state.backends.find(&Address::parse(request.uri()).venue)) {
        (Ok(()), Ok(backend)) => backend,
        (Err(refusal), backend) => {
            return refusal.into_response(backend.ok().map(|backend| &backend.venue.answers));
        }
        (Ok(()), Err(refusal)) => return refusal.into_response(None),
    };
    let answer = if is_stream {
        client.socket.serve();
        Box::pin(ws::dial(request, client, backend, state)).await.map(|(response, opened)| {
            *tunnel.lock() = opened;
            response
        })
    } else {
        forward(request, client, backend, state).await
    };
    answer.unwrap_or_else(|refusal| refusal.into_response(Some(&backend.venue.answers)))
}
