//! One connection: its requests, and where each goes.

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

/// Also how long an idle connection is kept. Closing one can race with its reuse, so it is long.
const HEADER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a client that is dismissed has to finish a head that it has begun.
const LAST_CALL: Duration = Duration::from_millis(500);
/// Twice the longest target. It is also the most that a connection's buffer keeps.
const LARGEST_HEAD: usize = 32 << 10;

type Opened = Mutex<Option<Box<Tunnel>>>;

pub(crate) async fn converse(client: Client, reader: OwnedReadHalf, state: Arc<State>) {
    let (has_asked, tunnel) = (AtomicBool::new(false), Opened::default());
    let service = service_fn(|request| {
        Box::pin(async {
            has_asked.store(true, Ordering::Relaxed);
            client.visit.await_client();
            let response = respond(request, &client, &state.latest(), &tunnel).await;
            if tunnel.lock().is_none() {
                client.visit.await_client();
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
    let is_dismissed = tokio::select! {
        biased;
        _ = &mut connection => false,
        () = client.visit.dismissed().cancelled() => true,
    };
    if is_dismissed {
        Pin::new(&mut connection).graceful_shutdown();
        // hyper would wait for the rest of a first request's head for as long as the header timeout.
        let is_open = tokio::time::timeout(LAST_CALL, &mut connection).await.is_err();
        let may_be_reading = state.draining.is_cancelled() && has_asked.load(Ordering::Relaxed);
        if is_open && (may_be_reading || client.visit.is_being_served()) {
            let _ = (&mut connection).await;
        }
    }
    let opened = tunnel.lock().take();
    if let Some(tunnel) = opened {
        let http1::Parts { io, read_buf, .. } = connection.into_parts();
        Box::pin(tunnel.relay(&client, io.into_inner().into_inner().0, &read_buf, &state.draining)).await;
    }
}

/// A reply that opens a WebSocket leaves its other end in `tunnel`.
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
        client.visit.serve();
        let shown = async {
            admitted?;
            page.show(request.method(), state).await
        };
        return Box::pin(shown).await.unwrap_or_else(|refusal| refusal.into_response(None));
    }
    let backend = match (admitted, state.venues.find(&Address::parse(request.uri()).venue)) {
        (Ok(()), Ok(backend)) => backend,
        (Err(refusal), backend) => {
            return refusal.into_response(backend.ok().map(|backend| &backend.venue.answers));
        }
        (Ok(()), Err(refusal)) => return refusal.into_response(None),
    };
    let answer = if is_stream {
        client.visit.serve();
        Box::pin(ws::dial(request, client, backend, state)).await.map(|(response, opened)| {
            *tunnel.lock() = opened;
            response
        })
    } else {
        forward(request, client, backend, state).await
    };
    answer.unwrap_or_else(|refusal| refusal.into_response(Some(&backend.venue.answers)))
}
