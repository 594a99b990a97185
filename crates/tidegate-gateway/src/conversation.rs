//! One connection: its requests, and where each goes.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::address::Address;
use crate::answer::Response;
use crate::client::Client;
use crate::forward::forward;
use crate::pages::Page;
use crate::server::State;
use crate::visitor;

/// Also how long an idle connection is kept. Closing one can race with its reuse, so it is long.
const HEADER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a drain lets a client finish a head that it has begun.
const LAST_CALL: Duration = Duration::from_millis(500);
const LARGEST_HEAD: usize = 128 << 10;

pub(crate) async fn converse(client: Client, state: Arc<State>) {
    let has_asked = AtomicBool::new(false);
    let service = service_fn(|request| async {
        has_asked.store(true, Ordering::Relaxed);
        Ok::<_, Infallible>(respond(request, &client, &state).await)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(LARGEST_HEAD)
        .preserve_header_case(true)
        .title_case_headers(true)
        // Clients take a reply's date for the venue's clock, so ours must not stand in for it.
        .auto_date_header(false)
        .serve_connection(TokioIo::new(&client), service);
    let mut connection = std::pin::pin!(connection);
    if state.draining.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        // hyper would wait for the rest of a first request's head for as long as the header timeout.
        let is_open = tokio::time::timeout(LAST_CALL, connection.as_mut()).await.is_err();
        if is_open && has_asked.load(Ordering::Relaxed) {
            let _ = connection.await;
        }
    }
}

async fn respond(request: Request<Incoming>, client: &Client, state: &Arc<State>) -> Response {
    let state = &state.latest();
    let page = Page::at(request.uri().path());
    let admitted = visitor::check(&request, client.address, page, &state.settings);
    if let Some(page) = page {
        let shown = async {
            admitted?;
            page.show(request.method(), state).await
        };
        return shown.await.unwrap_or_else(|refusal| refusal.into_response(None));
    }
    let address = Address::parse(request.uri());
    match (admitted, state.venues.find(&address.venue)) {
        (Ok(()), Ok(door)) => {
            let forwarded = forward(request, address, client, door, state).await;
            forwarded.unwrap_or_else(|refusal| refusal.into_response(Some(&door.venue.answers)))
        }
        (Err(refusal), door) => refusal.into_response(door.ok().map(|door| &door.venue.answers)),
        (Ok(()), Err(refusal)) => refusal.into_response(None),
    }
}
