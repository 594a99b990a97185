//! Proxies one HTTP request: prices it, and then either waits for budget and sends it, or shares another request's
//! reply.

pub(crate) mod address;
pub(crate) mod headers;
pub(crate) mod refusal;
pub(crate) mod request_body;
pub(crate) mod round_trip;
pub(crate) mod upstream;
pub(crate) mod wait_limits;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method, Request};
use http_body_util::Full;
use hyper::body::Incoming;
use tidegate::Call;
use tidegate::embed::journal::OrderAction;
use tidegate::embed::{Dispatch, Quote, Sharing};

use self::address::{Address, ProxiedAddress};
use self::headers::ControlHeaders;
use self::refusal::{Refusal, Response};
use self::round_trip::RoundTrip;
use self::wait_limits::{WaitLimits, stopped};
use crate::cache::peer;
use crate::cache::shared_read::SharedRead;
use crate::limits::blocking_pool::is_large;
use crate::limits::fd_budget::Need;
use crate::limits::read_slots::{ReadSlot, SHORT_WAIT};
use crate::server::State;
use crate::server::backends::Backend;
use crate::server::client::Client;
use crate::server::role::Role;

/// A request as it will be sent, and what the rules say of it.
struct Priced {
    request: Request<Full<Bytes>>,
    quote: Quote,
    is_named_cancel: bool,
    sharing: Option<Sharing>,
    /// For how long the client says that it has held the request.
    waited: Option<Duration>,
    order_action: Option<Box<OrderAction>>,
}

/// Answers one request. If the client hangs up before the request is sent, it is withdrawn, unless it is a cancel that
/// names its order.
pub(crate) async fn forward(
    request: Request<Incoming>,
    client: &Client,
    backend: &Arc<Backend>,
    state: &Arc<State>,
) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    if parts.method == Method::CONNECT {
        return Err(Refusal::bad_request("the gateway carries HTTP requests and WebSockets, not tunnels"));
    }
    let (body, _memory) = request_body::read(&parts, body, client, state).await?;
    client.socket.serve();
    let priced = if is_large(&body) {
        let owned = (Arc::clone(backend), Arc::clone(state));
        Box::pin(state.parsing.run(move || price(parts, body, &owned.0, &owned.1))).await?
    } else {
        price(parts, body, backend, state)?
    };
    let request_id = priced.quote.request_id().and_then(|id| HeaderValue::from_str(id).ok());
    let answer = send(priced, client, backend, state).await;
    let mut response = answer.unwrap_or_else(|refusal| refusal.into_response(Some(&backend.venue.answers)));
    if let Some(id) = request_id {
        // A reply from the sharing gateway has the id of the line that it has logged.
        response.headers_mut().entry("tidegate-request-id").or_insert(id);
    }
    Ok(response)
}

fn price(mut parts: Parts, body: Bytes, backend: &Backend, state: &State) -> Result<Box<Priced>, Refusal> {
    let address = Address::of(&parts);
    address.check_length()?;
    let call = Call::new(parts.method.as_str(), &*address.target).body(&body[..]);
    let controls = ControlHeaders::read(&parts.headers)?;
    let (wait_limits, waited) =
        (WaitLimits::new(controls.max_wait, state.settings.max_wait), controls.waited);
    let call = controls.bot.or(address.bot.as_deref()).into_iter().fold(call, Call::bot);
    let call = controls.priority.into_iter().fold(call, Call::priority);
    let call = call.max_wait(wait_limits.usual).client_timeout(wait_limits.usual).signed().deferred_send();
    let uri = backend.upstream.uri_of(&address.target);
    let is_from_peer = peer::is_from_peer(&parts.headers);
    // What is priced must be what is sent, so a header that will be dropped is dropped first.
    headers::strip_request(&mut parts.headers, body.len());
    let call = backend.venue.request_headers().fold(call, |call, name| match parts.headers.get(name) {
        Some(value) => call.header(name, String::from_utf8_lossy(value.as_bytes())),
        None => call,
    });
    parts.uri = uri.ok_or_else(|| Refusal::bad_request("its target is not a URL"))?;

    let mut quote = backend.limiter.quote(&call)?;
    let is_named_cancel = quote.is_named_cancel(&call);
    // A call with a nonce would be overtaken by its client's next one, so a longer wait would gain it nothing.
    if is_named_cancel && !quote.has_nonce_order() {
        quote.extend_wait(wait_limits.for_named_cancel.into());
    }
    state.fd_budget.check(Need::of(&quote))?;
    let sharing = state.shares_reads().then(|| quote.sharing(&call, &parts.headers)).flatten();
    if is_from_peer {
        // A peer's secret is in ccxt's debug log, so it must be good for nothing else.
        sharing
            .as_ref()
            .ok_or_else(|| Refusal::bad_request("a peer may send only reads that can be shared"))?;
        quote.mark_as_from_peer();
    }
    // Where a venue wants a key in a header, a call with none can neither place an order nor see one.
    let may_trade = backend.venue.key_header().is_none_or(|name| parts.headers.contains_key(name));
    let order_action = may_trade.then(|| state.watch.order_action(&quote, &call)).flatten().map(Box::new);
    Ok(Box::new(Priced {
        request: Request::from_parts(parts, Full::new(body)),
        quote,
        is_named_cancel,
        sharing,
        waited,
        order_action,
    }))
}

/// Waits for budget and sends. The futures of later steps are boxed, so that a waiting call takes little memory.
async fn send(
    mut priced: Box<Priced>,
    client: &Client,
    backend: &Arc<Backend>,
    state: &Arc<State>,
) -> Result<Response, Refusal> {
    let slot = priced.quote.is_read().then(|| state.read_slots.take(&priced.quote));
    if let Some(None) = slot {
        priced.quote.limit_wait(SHORT_WAIT.into());
    }
    if let Some(sharing) = priced.sharing.take() {
        let mut reading = Box::pin(share(priced, sharing, slot.flatten(), backend, state));
        return client.while_here(reading.as_mut()).await.ok_or_else(Refusal::hung_up)?;
    }
    let needed_client = (!priced.is_named_cancel).then_some(client);
    let waiting = pin!(wait(Arc::new(priced.quote), backend, state));
    let dispatch = match needed_client {
        Some(client) => client.unless_withdrawn(waiting).await.ok_or_else(Refusal::hung_up)??,
        None => waiting.await?,
    };
    drop(slot);
    let order_action = priced.order_action;
    let mut round_trip =
        RoundTrip { request: &mut priced.request, dispatch, client: needed_client, backend, state };
    let answered = Box::pin(async move {
        if let Some(action) = order_action {
            Box::pin(round_trip.journal(*action, client)).await?;
        }
        round_trip.run().await
    });
    Ok(answered.await?.response)
}

/// Answers a read that can be shared. A companion first asks the gateway that makes its store's shared reads.
async fn share(
    mut priced: Box<Priced>,
    sharing: Sharing,
    slot: Option<ReadSlot<'_>>,
    backend: &Arc<Backend>,
    state: &Arc<State>,
) -> Result<Response, Refusal> {
    let Priced { request, quote, .. } = &mut *priced;
    if let Role::Companion { peers, .. } = &*state.role
        && request.extensions().get::<ProxiedAddress>().is_some()
    {
        let asked = Instant::now();
        if let Some(response) = Box::pin(peers.read(request, quote, backend, state)).await {
            return Ok(response);
        }
        quote.limit_wait(quote.max_wait().duration().saturating_sub(asked.elapsed()).into());
    }
    SharedRead::new(priced.request, priced.quote, sharing, priced.waited, backend, state).answer(slot).await
}

/// Waits for budget, unless the gateway shuts down first. The quote and the dispatch are on the heap, because each
/// future that they pass through would otherwise keep room for a copy.
pub(crate) async fn wait(
    quote: Arc<Quote>,
    backend: &Backend,
    state: &State,
) -> Result<Box<Dispatch>, Refusal> {
    let serves_exit = quote.serves_exit();
    if state.draining.is_cancelled() && !serves_exit {
        return Err(Refusal::shutting_down());
    }
    tokio::select! {
        biased;
        admitted = Dispatch::begin(&backend.limiter, quote) => Ok(Box::new(admitted?)),
        () = stopped(&state.draining, serves_exit) => Err(Refusal::shutting_down()),
    }
}
