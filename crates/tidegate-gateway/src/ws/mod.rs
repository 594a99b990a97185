//! Opens a WebSocket through the gateway: waits for budget to dial, and passes the handshake on. `relay` does the rest.

mod backlog;
mod frames;
mod outbound;
mod relay;

use std::sync::Arc;

use bytes::Bytes;
use http::header::{HOST, ORIGIN, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY, UPGRADE};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Version};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use tidegate::Reply;
use tidegate::embed::http::Counted;
use tidegate::embed::socket::{Dialed, Socket};

use crate::limits::fd_budget::Need;
use crate::proxy::address::{Address, ProxiedAddress};
use crate::proxy::headers::{self, ControlHeaders};
use crate::proxy::refusal::{Refusal, Response};
use crate::proxy::upstream::Handshake;
use crate::proxy::wait_limits::WaitLimits;
use crate::server::State;
use crate::server::backends::Backend;
use crate::server::client::Client;

const WEBSOCKET: HeaderValue = HeaderValue::from_static("websocket");

/// A connection to a venue that is open, and whose client is about to get the handshake's reply.
pub(crate) struct OpenSocket {
    /// The name for the log. The URL is not used, since it may hold a listen key.
    name: String,
    socket: Socket,
    venue: Upgraded,
    counted: Counted,
    wait_limits: WaitLimits,
}

pub(crate) fn is_asked_for(headers: &HeaderMap) -> bool {
    headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Removes an Origin that is the gateway's own address, as some WebSocket libraries send. No other site's page can send
/// that.
pub(crate) fn forget_own_origin(headers: &mut HeaderMap) {
    let origin = headers.get(ORIGIN).and_then(|origin| origin.as_bytes().strip_prefix(b"http://"));
    if origin.is_some() && origin == headers.get(HOST).map(HeaderValue::as_bytes) {
        headers.remove(ORIGIN);
    }
}

/// Gives the venue's reply to the handshake, and the socket if that reply opens one.
pub(crate) async fn dial(
    request: Request<Incoming>,
    client: &Client,
    backend: &Arc<Backend>,
    state: &State,
) -> Result<(Response, Option<Box<OpenSocket>>), Refusal> {
    let (mut parts, _) = request.into_parts();
    let address = Address::of(&parts);
    address.check_length()?;
    state.fd_budget.check(Need::Read)?;
    if parts.method != Method::GET || !parts.headers.contains_key(SEC_WEBSOCKET_KEY) {
        return Err(Refusal::bad_request("WebSockets begin with a GET that has a Sec-WebSocket-Key"));
    }
    let controls = ControlHeaders::read(&parts.headers)?;
    let wait_limits = WaitLimits::new(controls.max_wait, state.settings.max_wait);
    let endpoint = match parts.extensions.get::<ProxiedAddress>().and_then(|address| address.endpoint.clone())
    {
        Some(endpoint) => endpoint,
        None => backend.venue.stream_endpoint(&address.target)?,
    };
    let socket = Socket::new(&backend.limiter, &endpoint, controls.bot.or(address.bot.as_deref()), None)?;
    let socket = if state.settings.observe { socket.without_caps() } else { socket.watched_by(&state.watch) };
    tokio::select! {
        admitted = socket.admit_dial(Some(wait_limits.usual)) => admitted?,
        () = client.gone() => return Err(Refusal::hung_up()),
        () = state.draining.cancelled() => return Err(Refusal::shutting_down()),
    }

    headers::strip_request(&mut parts.headers, 0);
    // Compressed frames could not be read.
    parts.headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    headers::ask_to_upgrade(&mut parts.headers, WEBSOCKET);
    let name = format!("{} {} socket", backend.venue.name, endpoint.name());
    let unreachable = |cause: String| {
        tracing::warn!("{name}: not opened: {cause}");
        Refusal::unreachable(&backend.venue.name, &cause)
    };
    let (request, counted) = (Request::from_parts(parts, Full::default()), state.fd_budget.count.count());
    match backend.upstream.dial(endpoint.url(), request, state.settings.upstream_timeout).await {
        Handshake::Never(cause) => {
            socket.dialed(Dialed::NotSent);
            Err(unreachable(cause))
        }
        // A socket that never opened has changed nothing, so the client may simply try again.
        Handshake::Failed(cause) => Err(unreachable(cause)),
        Handshake::Refused(mut head, body) => {
            let reply = Reply::new(head.status.as_u16(), &head.headers, &body);
            if socket.dialed(Dialed::Refused(reply)).is_some() {
                socket.flush_ban().await;
            }
            headers::strip_hop_by_hop(&mut head.headers);
            head.version = Version::HTTP_11;
            Ok((Response::from_parts(head, Full::new(body)), None))
        }
        Handshake::Open(mut head, venue) => {
            debug_assert_eq!(head.status, StatusCode::SWITCHING_PROTOCOLS);
            socket.dialed(Dialed::Open);
            headers::strip_hop_by_hop(&mut head.headers);
            headers::ask_to_upgrade(&mut head.headers, WEBSOCKET);
            let opened = Box::new(OpenSocket { name, socket, venue, counted, wait_limits });
            Ok((Response::from_parts(head, Full::new(Bytes::new())), Some(opened)))
        }
    }
}
