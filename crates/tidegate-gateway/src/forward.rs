//! One call's way through the gateway: price it, then wait and send it, or share another's reply.

use std::sync::Arc;

use bytes::Bytes;
use http::header::UPGRADE;
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use tidegate::{Call, Permit};
use tidegate_core::Quote;
use tokio_util::sync::CancellationToken;

use crate::address::Address;
use crate::answer::{Refusal, Response, outcome_unknown};
use crate::client::Client;
use crate::crowd::{A_MOMENT, Seat};
use crate::exchange::Outbound;
use crate::headers;
use crate::server::State;
use crate::shared_read;
use crate::venues::Door;
use crate::watched::watched;

const LONGEST_TARGET: usize = 16 << 10;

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

    let mut quote = door.limiter.quote(&call)?;
    let request_id = quote.request_id().and_then(|id| HeaderValue::from_str(id).ok());
    let seat = quote.is_read().then(|| state.crowd.seat(quote.bot()));
    if let Some(None) = seat {
        quote.hurry(A_MOMENT.into());
    }
    let sharing = state.shares_reads().then(|| quote.sharing(&call, &parts.headers));
    // Where a venue wants a key in a header, a call with none can neither place an order nor see one.
    let may_trade = door.venue.key_header().is_none_or(|name| parts.headers.contains_key(name));
    let concern = may_trade.then(|| quote.concern(&call)).flatten();
    // A long wait need not keep the body in memory twice.
    let (request, call) = (Request::from_parts(parts, Full::new(body)), call.body(Vec::new()));
    let outbound = Outbound { request, call, concern };
    let answer = match sharing.flatten() {
        Some(sharing) => tokio::select! {
            answer = shared_read::read(outbound, quote, sharing, seat.flatten(), door, state) => answer,
            () = client.gone() => Err(hung_up()),
        },
        None => send_alone(outbound, quote, seat.flatten(), client, door, state).await,
    };
    let mut response = answer.unwrap_or_else(|refusal| refusal.into_response(Some(&door.venue.answers)));
    if let Some(id) = request_id {
        response.headers_mut().insert("tidegate-request-id", id);
    }
    Ok(response)
}

async fn send_alone(
    outbound: Outbound,
    quote: Quote,
    seat: Option<Seat<'_>>,
    client: &Client,
    door: &Arc<Door>,
    state: &Arc<State>,
) -> Result<Response, Refusal> {
    let permit = tokio::select! {
        admitted = wait(quote, door, state) => admitted?,
        () = client.gone() => return Err(hung_up()),
    };
    drop(seat);
    if client.has_gone() {
        permit.not_sent();
        return Err(hung_up());
    }
    let client_gone = CancellationToken::new();
    let _hang_up = client_gone.clone().drop_guard();
    // A task of its own reads the reply even if the client goes: it may carry a ban.
    let exchange =
        state.tasks.spawn(watched(outbound, permit, Arc::clone(door), Arc::clone(state), client_gone));
    let unknown = |cause| Ok(outcome_unknown(&door.venue.answers, cause));
    tokio::select! {
        ended = exchange => ended.unwrap_or_else(|_| unknown("the gateway was stopped")),
        () = client.gone() => unknown("its client has hung up"),
    }
}

pub(crate) fn hung_up() -> Refusal {
    Refusal::bad_request("its client has hung up")
}

fn check_kind(parts: &Parts, address: &Address) -> Result<(), Refusal> {
    if address.target.len() > LONGEST_TARGET {
        return Err(Refusal::invalid(
            StatusCode::URI_TOO_LONG,
            "too_large",
            "its target is longer than 16 KiB",
        ));
    }
    let wants_websocket =
        parts.headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    if wants_websocket || parts.method == Method::CONNECT {
        return Err(Refusal::bad_request("the gateway carries HTTP requests, not tunnels or WebSockets"));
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

pub(crate) async fn wait(quote: Quote, door: &Door, state: &State) -> Result<Permit, Refusal> {
    let admitted = state.draining.run_until_cancelled(door.limiter.acquire_quoted(quote)).await;
    Ok(admitted.ok_or_else(Refusal::shutting_down)??)
}
