//! One call's way through the gateway: price it, wait, send it once, settle, and pass the reply on.

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request};
use http_body_util::Full;
use hyper::body::Incoming;
use tidegate::{Call, Permit, Reply};
use tokio_util::sync::CancellationToken;

use crate::address::Address;
use crate::answer::{Refusal, Response, outcome_unknown};
use crate::client::Client;
use crate::crowd::A_MOMENT;
use crate::headers;
use crate::server::State;
use crate::upstream::Sent;
use crate::venues::Door;

/// A client's hang-up, or dropping this future, withdraws a call that has not left yet.
pub(crate) async fn forward(
    request: Request<Incoming>,
    address: Address,
    client: &Client,
    door: &Arc<Door>,
    state: &Arc<State>,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    check_kind(&parts, &address)?;
    let (body, _memory) = state.bodies.read(body).await?;
    let call = describe(&parts, &address, &body, state)?;
    // What is priced must be what is sent, so a header that will be dropped is dropped first.
    headers::strip_request(&mut parts.headers, body.len());
    let call = door.venue.request_headers().fold(call, |call, name| match parts.headers.get(name) {
        Some(value) => call.header(name, String::from_utf8_lossy(value.as_bytes())),
        None => call,
    });
    parts.uri = door
        .upstream
        .url_of(&address.target)
        .ok_or_else(|| Refusal::bad_request("its target is not a URL"))?;
    parts.version = http::Version::HTTP_11;

    let hung_up = || Refusal::bad_request("its client has hung up");
    let (permit, route) = tokio::select! {
        admitted = wait(call, door, state) => admitted?,
        () = client.gone() => return Err(hung_up()),
    };
    if client.has_gone() {
        permit.not_sent();
        return Err(hung_up());
    }
    let client_gone = CancellationToken::new();
    let _hang_up = client_gone.clone().drop_guard();
    let request = Request::from_parts(parts, Full::new(body));
    // A task of its own reads the reply even if the client goes: it may carry a ban.
    let exchange =
        state.tasks.spawn(exchange(request, permit, route, Arc::clone(door), Arc::clone(state), client_gone));
    let unknown = |cause| Ok(outcome_unknown(&door.venue.answers, cause));
    tokio::select! {
        ended = exchange => ended.unwrap_or_else(|_| unknown("the gateway was stopped")),
        () = client.gone() => unknown("its client has hung up"),
    }
}

fn check_kind(parts: &Parts, address: &Address) -> Result<(), Refusal> {
    address.check_length()?;
    if parts.method == Method::CONNECT {
        return Err(Refusal::bad_request("the gateway carries HTTP requests and WebSockets, not tunnels"));
    }
    Ok(())
}

fn describe(parts: &Parts, address: &Address, body: &Bytes, state: &State) -> Result<Call, Refusal> {
    let mut call = Call::new(parts.method.as_str(), &address.target)
        .body(&body[..])
        .max_wait(state.settings.max_wait)
        .signed();
    if let Some(bot) = &address.bot {
        call = call.bot(bot);
    }
    headers::apply_wishes(call, &parts.headers)
}

/// Gives the permit, and the route's name for the log.
async fn wait(call: Call, door: &Door, state: &State) -> Result<(Permit, String), Refusal> {
    let mut quote = door.limiter.quote(&call)?;
    drop(call);
    let route = quote.route_name().to_owned();
    let seat = quote.is_read().then(|| state.crowd.seat(quote.bot()));
    if let Some(None) = seat {
        quote.hurry(A_MOMENT.into());
    }
    match state.draining.run_until_cancelled(door.limiter.acquire_quoted(quote)).await {
        Some(permit) => Ok((permit?, route)),
        None => Err(Refusal::for_now("shutting_down", "the gateway is shutting down")),
    }
}

async fn exchange(
    request: Request<Full<Bytes>>,
    permit: Permit,
    route: String,
    door: Arc<Door>,
    state: Arc<State>,
    client_gone: CancellationToken,
) -> Result<Response, Refusal> {
    let venue = &door.venue;
    let lost = |cause: &str| {
        tracing::warn!("{} {route}: the outcome is unknown: {cause}", venue.name);
        outcome_unknown(&venue.answers, cause)
    };
    match door.upstream.send(request, state.settings.upstream_timeout, &client_gone).await {
        Sent::Never(cause) => {
            if client_gone.is_cancelled() {
                permit.not_sent()
            } else {
                permit.unreachable()
            }
            tracing::warn!("{} {route}: not sent: {cause}", venue.name);
            Err(Refusal::for_now("unreachable", format!("{} cannot be reached ({cause})", venue.name)))
        }
        Sent::Maybe(cause) => {
            permit.lost();
            Ok(lost(&cause))
        }
        Sent::Answered(mut head, body) => {
            // Even a reply that was cut off has its status and its usage headers.
            let outcome = permit.finish(Reply::new(
                head.status.as_u16(),
                &head.headers,
                body.as_deref().unwrap_or_default(),
            ));
            if outcome.retry_after().is_some() {
                // A bot that sees a ban may restart everything at once, so the store must know first.
                door.limiter.flush().await;
            }
            headers::strip_hop_by_hop(&mut head.headers);
            head.version = http::Version::HTTP_11;
            Ok(body.map_or_else(|cause| lost(&cause), |body| Response::from_parts(head, Full::new(body))))
        }
    }
}
