//! The one place where a request goes upstream: send it once, settle, and pass the reply on.

use bytes::Bytes;
use http::Request;
use http::response::Parts;
use http_body_util::Full;
use tidegate::embed::http::Sent;
use tidegate::{ErrorKind, Outcome, Permit, Reply};
use tokio::time::Instant;

use super::headers;
use super::refusal::{Refusal, Response, outcome_unknown};
use crate::limits::blocking_pool::is_large;
use crate::limits::fd_budget::Need;
use crate::server::State;
use crate::server::backends::Backend;
use crate::server::client::Client;

/// A request that has leave to go.
pub(crate) struct Exchange<'a> {
    pub(crate) request: Request<Full<Bytes>>,
    pub(crate) permit: Permit,
    /// The client whose hang-up withdraws it. A shared read has none, and nor has a cancel that names its order.
    pub(crate) client: Option<&'a Client>,
    pub(crate) backend: &'a Backend,
    pub(crate) state: &'a State,
}

/// The answer to a call that was sent, or may have been.
pub(crate) struct Exchanged {
    pub(crate) response: Response,
    /// What the venue's whole reply means, or why there is none.
    pub(crate) outcome: Result<Outcome, String>,
}

impl Exchange<'_> {
    /// An error means that nothing was sent. Once the call has left, its reply is read even if the client has
    /// gone, since it may carry a ban. So this must not be dropped.
    pub(crate) async fn run(self) -> Result<Exchanged, Refusal> {
        let Exchange { request, permit, client, backend, state } = self;
        keep_step().await;
        let deadline = Instant::now() + state.settings.upstream_timeout;
        let line = match backend.upstream.connections.idle() {
            Some(line) => line,
            None => {
                if let Err(refusal) = state.sockets.check(Need::of(permit.grant().quote())) {
                    permit.refuse(ErrorKind::Overloaded);
                    return Err(refusal);
                }
                match Box::pin(backend.upstream.connect(deadline, client)).await {
                    Some(Ok(line)) => line,
                    Some(Err(cause)) => return Err(unreachable(permit, &cause, backend)),
                    None => return Err(withdraw(permit)),
                }
            }
        };
        if let Err(error) = permit.leave().await {
            backend.upstream.connections.keep(line);
            permit.refuse(error.kind());
            return Err(error.into());
        }
        if client.is_some_and(Client::has_gone) {
            backend.upstream.connections.keep(line);
            return Err(withdraw(permit));
        }
        let memory =
            if permit.grant().quote().serves_exit() { &state.replies_for_exits } else { &state.replies };
        let (head, body) = match backend.upstream.send(line, request, deadline, memory).await {
            Sent::Never(cause) => return Err(unreachable(permit, &cause, backend)),
            Sent::Maybe(cause) => {
                let lost = lost(&permit, cause, backend);
                permit.lost();
                return Ok(lost);
            }
            Sent::Answered(head, body) => {
                (head, body.map_err(|cause| Box::new(lost(&permit, cause, backend))))
            }
        };
        // Even a reply that was cut off has its status and its usage headers.
        let whole = body.as_ref().cloned().unwrap_or_default();
        let (mut head, outcome) = if is_large(&whole) {
            Box::pin(state.parsing.run(move || settle(permit, head, &whole))).await
        } else {
            settle(permit, head, &whole)
        };
        if outcome.states_a_limit() {
            // A bot that sees a ban may restart everything at once, so the store must know first.
            backend.limiter.flush().await;
        }
        headers::strip_hop_by_hop(&mut head.headers);
        head.version = http::Version::HTTP_11;
        keep_step().await;
        Ok(match body {
            Ok(body) => Exchanged { response: Response::from_parts(head, body.into()), outcome: Ok(outcome) },
            Err(lost) => *lost,
        })
    }
}

/// Lets the other calls that are ready reach this point too. Under load the gateway then parses many requests, and
/// writes many, instead of one of each in turn. Its code stays in the processor's cache, and a call costs a third less.
async fn keep_step() {
    tokio::task::yield_now().await;
}

fn settle(permit: Permit, head: Parts, body: &[u8]) -> (Parts, Outcome) {
    let outcome = permit.finish(Reply::new(head.status.as_u16(), &head.headers, body));
    (head, outcome)
}

/// Refunds a call whose client has hung up.
pub(crate) fn withdraw(permit: Permit) -> Refusal {
    permit.not_sent();
    Refusal::hung_up()
}

fn unreachable(permit: Permit, cause: &str, backend: &Backend) -> Refusal {
    tracing::warn!("{} {}: not sent: {cause}", backend.venue.name, permit.grant().quote().route_name());
    permit.unreachable();
    Refusal::unreachable(&backend.venue.name, cause)
}

fn lost(permit: &Permit, cause: String, backend: &Backend) -> Exchanged {
    let route = permit.grant().quote().route_name();
    tracing::warn!("{} {route}: the outcome is unknown: {cause}", backend.venue.name);
    Exchanged { response: outcome_unknown(&backend.venue.answers, &cause), outcome: Err(cause) }
}
